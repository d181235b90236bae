"""Moving through a run, and computing the iterations that it does not have yet."""

import asyncio
from typing import ClassVar

from biofs.tui.runs import Plan, Snapshot, Stream
from biofs.tui.screens.base import Page
from biofs.tui.screens.dialogs import Confirm
from biofs.tui.widgets.timeline import Timeline
from textual.binding import Binding, BindingType

PLAY_SECONDS = 0.6
STEP = Binding.Group("Step", compact=True)


class Player(Page):
    """Holds the run and the position in it. A subclass draws them."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "step(-1)", "Back", priority=True, group=STEP),
        Binding("right", "step(1)", "Forward", priority=True, group=STEP),
        Binding("home", "jump(0)", show=False, priority=True),
        Binding("end", "end", show=False, priority=True),
        Binding("space", "play", "Play", priority=True),
    ]

    def __init__(self, start: Plan | Snapshot) -> None:
        super().__init__()
        self.start = start
        self.run = start if isinstance(start, Snapshot) else None
        self.position = self.run.result if self.run else 0
        self.playing = False
        self._stream: Stream | None = None
        self._iterating = False

    def draw(self) -> None:
        raise NotImplementedError

    def on_mount(self) -> None:
        if isinstance(self.start, Plan):
            self._begin(self.start)

    def _begin(self, plan: Plan) -> None:
        if plan.method == "stackfeat":
            self.playing = not plan.paused
            self.spawn(self._iterate)
        else:
            self.spawn(self._select, plan)

    async def _select(self, plan: Plan) -> None:
        self.run = await self.compute("Selecting markers", plan.selected, self.biofs.n_jobs)
        self.action_jump(self.run.result)

    async def _iterate(self) -> None:
        """Compute one iteration, and while playing go on until the stop rule holds."""
        # The stream is put back only after a clean end, because a cancelled one may still be running.
        stream, self._stream = self._stream or Stream(self.run or self.start, self.biofs.n_jobs), None
        self._iterating = True
        try:
            while True:
                done = len(self.run.steps) if self.run else 0
                self.run = await self.compute(f"Computing iteration {done + 1}", stream.advance)
                if self.position >= done - 1:
                    self.position = done
                if not self.playing or self.run.stop is not None:
                    break
                self.draw()
            self._stream = stream
        finally:
            self._iterating = self.playing = False
            self.call_later(self.draw)

    def replace_run(self, run: Snapshot) -> None:
        """Adopt the same iterations with more results, which the stream's copy lacks."""
        self.run, self._stream = run, None
        self.draw()

    def action_jump(self, position: int) -> None:
        if not self._iterating:
            self._pause()
        self.position = max(min(position, len(self.run.steps) - 1), 0) if self.run else 0
        self.draw()

    def on_timeline_jumped(self, event: Timeline.Jumped) -> None:
        self.action_jump(event.position)

    def action_step(self, by: int) -> None:
        run = self.run
        if run is None or not run.iterates or self.position + by < len(run.steps):
            self.action_jump(self.position + by)
        elif not self.is_busy:
            self._pause()
            self.spawn(self._carry_on, run, False)

    def action_end(self) -> None:
        if run := self.run:
            self.action_jump(len(run.steps) - 1)
            if run.stop is None and not self.is_busy:
                self.spawn(self._carry_on, run, True)

    async def _carry_on(self, run: Snapshot, to_the_stop: bool) -> None:
        reasons = [f"The run ended by its own rule at iteration {len(run.steps)}."] * (run.stop == run.result)
        if run.record.evaluation:
            reasons.append("Another iteration discards the evaluation, which would no longer fit the run.")
        question = Confirm("Carry on?", " ".join(reasons), {"n": "Stay here", "y": "Carry on"})
        if not reasons or await self.app.push_screen_wait(question) == "y":
            self.playing = to_the_stop
            self.draw()
            await self._iterate()

    def action_play(self) -> None:
        if self.playing:
            self._pause()
        elif self._iterating:
            self.playing = True
        elif self.run is None:
            if isinstance(self.start, Plan) and not self.is_busy:
                self._begin(self.start)
        elif self.run.steps:
            if self.position == len(self.run.steps) - 1 and self.run.stop is not None:
                self.position = 0
            self.playing = True
            self.spawn(self._replay, group="replay")
        self.draw()

    async def _replay(self) -> None:
        while self.run and self.position < len(self.run.steps) - 1:
            await asyncio.sleep(PLAY_SECONDS)
            self.position += 1
            self.draw()
        self.playing = False
        if self.run and self.run.stop is None and not self.is_busy:
            self.spawn(self._carry_on, self.run, True)
        self.draw()

    def _pause(self) -> None:
        self.playing = False
        self.workers.cancel_group(self, "replay")
