"""What a step costs in the terminal UI at 300 and at 60,000 features, and how soon keys are answered during a job.

Run with `python benchmarks/tui.py`. The app is headless, so the times hold everything but the terminal's own drawing.
"""

import asyncio
import logging
import statistics
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from textual.events import Key

import biofs as bf
from biofs.datasets.source import Source
from biofs.tui import BiofsApp
from biofs.tui.screens.run import RunScreen

SAMPLES, WIDTHS, ITERATIONS, MARKERS, PRESSES = 100, (300, 60_000), 8, 8, 30
SIZE = (200, 50)


async def until(condition: Callable[[], object]) -> None:
    while not condition():
        await asyncio.sleep(0.002)


@asynccontextmanager
async def opened(path: Path) -> AsyncIterator[BiofsApp]:
    app = BiofsApp(Source(str(path)), n_jobs=1)
    async with app.run_test(size=SIZE) as pilot:
        await until(lambda: isinstance(app.screen, RunScreen))
        await pilot.pause(0.5)
        yield app


async def press(app: BiofsApp, key: str) -> float:
    """Seconds from a key until the screen that it asks for has been drawn."""
    screen, drawn = app.screen, asyncio.Event()
    before, started = screen.position, time.perf_counter()
    app.post_message(Key(key, None))
    await until(lambda: screen.position != before)
    screen.call_after_refresh(drawn.set)
    await drawn.wait()
    return time.perf_counter() - started


async def step_costs(path: Path) -> list[float]:
    """The CPU seconds of a step, in each view that follows the steps."""
    costs = []
    async with opened(path) as app:
        for view in range(3):
            app.screen.action_jump(1)
            app.screen.action_view(view)
            await asyncio.sleep(0.5)
            await until(lambda: all(each.is_finished for each in app.workers if each.node is app.screen))
            started = time.process_time()
            for turn in range(PRESSES):
                await press(app, ("left", "right")[turn % 2])
            costs.append((time.process_time() - started) / PRESSES)
    return costs


async def view_costs(path: Path) -> dict[str, float]:
    """The CPU seconds of opening a run, and then of the first sight of each view."""
    costs, started = {}, time.process_time()
    async with opened(path) as app:
        costs["Opening"] = time.process_time() - started
        for position, view in [*enumerate(app.screen.views)][::-1]:
            drawn, started = asyncio.Event(), time.process_time()
            app.screen.action_view(position)
            await asyncio.sleep(0.05)
            await until(lambda: all(each.is_finished for each in app.workers if each.node is app.screen))
            app.screen.call_after_refresh(drawn.set)
            await drawn.wait()
            costs[view.LABEL] = time.process_time() - started
    return costs


async def delays_during_a_job(path: Path) -> tuple[list[float], list[float]]:
    """Seconds to answer a key when idle, and during an evaluation."""
    async with opened(path) as app:
        idle = [await press(app, ("left", "right")[turn % 2]) for turn in range(PRESSES)]
        app.screen.action_evaluate()
        busy: list[float] = []
        while app.screen.is_busy and len(busy) < 2 * PRESSES:
            busy.append(await press(app, ("left", "right")[len(busy) % 2]))
            await asyncio.sleep(0.03)
    return idle, busy


def saved_run(folder: str, method: str, width: int) -> Path:
    adata, path = bf.datasets.simulate(SAMPLES, width), Path(folder, f"{method}{width}.h5ad")
    options = {"n_iter": ITERATIONS, "n_markers": MARKERS} if method == "stackfeat" else {}
    bf.tl.select(adata, "label", method, **options)
    bf.io.write_h5ad(adata, path)
    return path


def main() -> None:
    logging.getLogger("biofs").setLevel(logging.ERROR)
    print(f"| Method | View | Step at {WIDTHS[0]:,} features | at {WIDTHS[1]:,} | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for method, first in (("hcvr", "Thresholds"), ("stackfeat", "Iterations")):
            paths = [saved_run(folder, method, width) for width in WIDTHS]
            costs = [asyncio.run(step_costs(path)) for path in paths]
            for view, narrow, wide in zip((first, "Stability", "Marker"), *costs, strict=True):
                print(f"| {method} | {view} | {1000 * narrow:.0f} ms | {1000 * wide:.0f} ms | {wide / narrow:.2f} |")
        print(f"\n| Key to screen, {WIDTHS[1]:,} features | Keys | Median | Slowest |\n|---|---|---|---|")
        for state, delays in zip(("Idle", "While evaluating"), asyncio.run(delays_during_a_job(paths[1])), strict=True):
            median, slowest = 1000 * statistics.median(delays), 1000 * max(delays)
            print(f"| {state} | {len(delays)} | {median:.0f} ms | {slowest:.0f} ms |")


if __name__ == "__main__":
    main()
