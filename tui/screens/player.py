"""Moving through a run, and computing the iterations that it does not have yet."""

import asyncio
from typing import ClassVar

from textual.binding import Binding, BindingType

from biofs.tui.runs import Plan, Snapshot, Stream
from biofs.tui.screens.base import Page
from biofs.tui.screens.dialogs import Confirm
from biofs.tui.widgets.timeline import Timeline

PLAY_SECONDS = 0.6


class Player(Page):
    """Holds the run and the position in it. A subclass draws them."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "step(-1)", show=False, priority=True),
        Binding("right", "step(1)", "Step", key_display="←→", priority=True),
        Binding("home", "jump(0)", show=False, priority=True),
        Binding("end", "end", show=False, priority=True),
        Binding("space", "play", "Play", priority=True),
    ]

    def __init__(self, start: Plan | Snapshot) -> None:
        super().__init__()
        self.start = start
        self.run = start if isinstance(start, Snapshot) else None
        self.position = self.run.result if self.run else 0
        self._stream: Stream | None = None
        self._replaying = False  # a step at a time, slowly enough to watch
        self._hurrying = False  # computing until the stop rule holds

    @property
    def playing(self) -> bool:
        return self._replaying or self._hurrying

    def draw(self) -> None:
        raise NotImplementedError

    def show_steps(self) -> None:
        """Bring up a view in which a step can be seen."""
        raise NotImplementedError

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("step", "play", "jump", "end") or self.run is None or bool(self.run.steps)

    def on_mount(self) -> None:
        self.call_later(self.draw)
        if isinstance(self.start, Plan):
            self._begin(self.start)

    def _begin(self, plan: Plan) -> None:
        if plan.method == "stackfeat":
            self.spawn(self._iterate, not plan.paused)
        else:
            self.spawn(self._select, plan)

    async def _select(self, plan: Plan) -> None:
        self.run = await self.compute("Selecting markers", plan.selected, self.biofs.n_jobs)
        self.position = self.run.result
        self.draw()

    async def _iterate(self, to_the_stop: bool) -> None:
        """Compute one iteration, or all until the stop rule holds. The position follows if it was at the end."""
        # The stream is put back only after a clean end, because a cancelled one may still be running.
        stream, self._stream = self._stream or Stream(self.run or self.start, self.biofs.n_jobs), None
        self._hurrying = to_the_stop
        try:
            while True:
                self.draw()
                done = len(self.run.steps) if self.run else 0
                self.run = await self.compute(f"Computing iteration {done + 1}", stream.advance)
                if self.position >= done - 1:
                    self.position = done
                if not self._hurrying or self.run.stop is not None:
                    break
            self._stream = stream
        finally:
            self._hurrying = False
            if self._stream is None:
                self._pause()
            self.call_later(self.draw)

    def replace_run(self, run: Snapshot) -> None:
        """Adopt the same iterations with more results, which the stream's copy lacks."""
        self.run, self._stream = run, None
        self.draw()

    def action_jump(self, position: int) -> None:
        self._end_replay()
        self.position = max(min(position, len(self.run.steps) - 1), 0) if self.run else 0
        self.show_steps()

    def on_timeline_jumped(self, event: Timeline.Jumped) -> None:
        self.action_jump(event.position)

    def action_step(self, by: int) -> None:
        run, wanted = self.run, self.position + by
        self.action_jump(wanted)
        if run and run.iterates and wanted == len(run.steps) and not self.is_busy:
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
        question = Confirm("Carry on?", " ".join(reasons), {"y": "Carry on"})
        if not reasons or await self.app.push_screen_wait(question) == "y":
            await self._iterate(to_the_stop)

    def action_play(self) -> None:
        if self.playing:
            self._pause()
        elif self.run is None:
            if isinstance(self.start, Plan) and not self.is_busy:
                self._begin(self.start)
        elif self.run.steps:
            if self.position == len(self.run.steps) - 1 and not _can_grow(self.run):
                self.position = 0
            self._replaying = True
            self.spawn(self._replay, group="replay")
        self.show_steps()

    async def _replay(self) -> None:
        while self.run and (self.position < len(self.run.steps) - 1 or _can_grow(self.run)):
            await asyncio.sleep(PLAY_SECONDS)
            if self.position < len(self.run.steps) - 1:
                self.position += 1
                self.draw()
            elif _can_grow(self.run) and not self.is_busy:
                self.spawn(self._iterate, False)
        self._replaying = False
        self.draw()

    def _end_replay(self) -> None:
        self._replaying = False
        self.workers.cancel_group(self, "replay")

    def _pause(self) -> None:
        self._hurrying = False
        self._end_replay()


def _can_grow(run: Snapshot) -> bool:
    """Whether playing may compute more iterations, which it does only where nothing is lost by that."""
    return run.stop is None and run.record.evaluation is None
