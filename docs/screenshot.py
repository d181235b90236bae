"""Make docs/images/tui.svg from the real app, on the built-in leukaemia study: `python docs/screenshot.py`."""

import asyncio
import re
from pathlib import Path

from biofs.datasets.source import Source
from biofs.tui import BiofsApp

PICTURE = Path(__file__).parent / "images" / "tui.svg"
SIZE = (136, 42)
KEYS = ("enter", "e", "1", "home", "right", "right")  # run, evaluate, and go back to the third iteration


async def screenshot() -> str:
    app = BiofsApp(Source("leukemia"))
    async with app.run_test(size=SIZE) as pilot:
        for key in (*KEYS, None):
            await pilot.pause(1)
            while any(worker.node is app.screen for worker in app.workers):
                await pilot.pause(1)
            if key:
                await pilot.press(key)
        return app.export_screenshot(title="biofs tui leukemia")


def self_contained(svg: str) -> str:
    """With the reader's own monospace font in place of one from the web."""
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    return svg.replace("Fira Code", "DejaVu Sans Mono, Menlo, Consolas")


if __name__ == "__main__":
    PICTURE.parent.mkdir(exist_ok=True)
    PICTURE.write_text(self_contained(asyncio.run(screenshot())), "utf-8")
    print(f"Wrote {PICTURE}")
