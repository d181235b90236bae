"""Drives the app by keys. Tests wait for states, never for time."""

import asyncio
from contextlib import asynccontextmanager

import numpy as np
import pytest

import biofs as bf
from biofs.datasets.source import Source
from biofs.tui import BiofsApp
from biofs.tui.screens.dialogs import Dialog

PATIENCE_SECONDS = 300  # reached only by a test that fails


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return self.app.screen

    async def until(self, condition):
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not condition():
                await asyncio.sleep(0.01)
        await self.pilot.pause(0)

    def _is_idle(self):
        # Work that waits for the answer to a dialog is idle.
        working = [worker for worker in self.app.workers if not worker.is_finished and worker.name != "_loader"]
        return not any(worker.node is self.screen or not isinstance(self.screen, Dialog) for worker in working)

    async def _drawn(self):
        drawn, screen = asyncio.Event(), self.screen
        screen.call_after_refresh(drawn.set)
        await self.until(lambda: drawn.is_set() or screen is not self.screen)

    async def settle(self):
        """Wait until the work has ended, and with it any that its end started."""
        while True:
            screen = self.screen
            await self.until(self._is_idle)
            for _ in range(2):  # a layout may resize a widget, which then draws itself again
                await self._drawn()
            if self._is_idle() and screen is self.screen and not screen._layout_required:
                break
        assert getattr(self.screen, "heading", "") != "biofs failed", self.screen.message.plain

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self.settle()

    async def fill(self, text, selector="Input"):
        field = self.screen.query_one(selector)
        field.value = text
        field.focus()
        await self.settle()

    def sees(self, selector=None):
        """The text that is drawn, on the whole screen or within one widget."""
        lines = self.screen._compositor.render_strips()
        region = (self.screen.query_one(selector) if selector else self.screen).region
        return "\n".join(line.crop(region.x, region.right).text for line in lines[region.y : region.bottom])

    def reads(self, selector=None):
        """As `sees`, with borders and line breaks taken out."""
        return " ".join(self.sees(selector).translate(dict.fromkeys(map(ord, "│┃"), " ")).split())

    def rows(self, selector):
        """The words of each row that a table draws."""
        table = self.screen.query_one(selector)
        return [table.row_text(row).plain.split() for row in table.rows if "rule" not in row]


@pytest.fixture
def session(tmp_path, monkeypatch):
    """`async with session(data) as user` runs the app in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("biofs.tui.screens.player.PLAY_SECONDS", 0)
    monkeypatch.setattr("biofs.tui.widgets.view.SETTLE_SECONDS", 0)
    monkeypatch.setattr("biofs.tui.screens.study.SETTLE_SECONDS", 0)

    @asynccontextmanager
    async def start(data=None, settings=None, *, size=(80, 24), seed=0):
        if data is not None and not isinstance(data, str):
            bf.io.write_h5ad(data, "study.h5ad")
            data = "study.h5ad"
        app = BiofsApp(data and Source(data), settings, seed=seed, n_jobs=1)
        app.animation_level = "none"
        async with app.run_test(size=size) as pilot:
            user = User(pilot)
            await pilot.pause(0)
            await user.settle()
            yield user

    return start


@pytest.fixture
def study():
    adata = bf.datasets.simulate(48, 40, 5, shift=1.4)
    adata.X[:, 1] = adata.X[:, 0] + 0.4 * adata.X[:, 1]  # a twin of a planted marker
    adata.var["symbol"] = [f"SYM{at + 1}" if at % 2 else "" for at in range(adata.n_vars)]
    adata.obs["stage"] = np.arange(adata.n_obs) % 3 + 1
    return adata


@pytest.fixture
def evaluated(study):
    """A short run, as `biofs run` would save it."""
    bf.tl.stackfeat(study, "label", max_iter=4, fraction=0.5, size="paper", rng=2, n_jobs=1)
    bf.tl.evaluate(study, folds=3, repeats=1, n_jobs=1)
    return study
