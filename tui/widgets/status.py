"""The lines at the top and the bottom of a screen."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from textual.content import Content
from textual.reactive import reactive
from textual.widget import Widget

from biofs.base.progress import Listener
from biofs.tui.text import ACCENT, KEY, MUTED, bar, line

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


def spread(left: Content, right: Content, width: int) -> Content:
    """One line, in which the left part gives way."""
    return line(left.truncate(max(width - right.cell_length - 1, 1), ellipsis=True, pad=True), " ", right)


class TitleBar(Widget):
    subject = reactive("")
    state = reactive(Content(""), always_update=True)

    def __init__(self, subject: str = "") -> None:
        super().__init__()
        self.set_reactive(TitleBar.subject, subject)

    def render(self) -> Content:
        return spread(line(("biofs", KEY), "  ", self.subject), self.state, self.size.width)


@dataclass
class _Task:
    label: str
    progress: tuple[str, float, float | None] = ("", 0, None)
    started: float = field(default_factory=time.monotonic)

    def listen(self, task: str, done: float, total: float | None) -> None:
        self.progress = task, done, total  # from the job's thread; the bar reads it at its own pace


class StatusBar(Widget):
    """The progress of the job, or else a hint at what to do next."""

    hint = reactive(Content(""), always_update=True)
    cancellable = True
    _task_shown: _Task | None = None

    def on_mount(self) -> None:
        self.set_interval(0.125, lambda: self._task_shown and self.refresh())

    @contextmanager
    def showing(self, label: str) -> Iterator[Listener]:
        self._task_shown = task = _Task(label)
        self.refresh()
        try:
            yield task.listen
        finally:
            if self._task_shown is task:
                self._task_shown = None
                self.refresh()

    def render(self) -> Content:
        if (task := self._task_shown) is None:
            return self.hint
        (name, done, total), seconds = task.progress, time.monotonic() - task.started
        left = line((SPINNER[int(8 * time.monotonic()) % len(SPINNER)], ACCENT), " ", task.label)
        right = line((f"{seconds:.0f} s" if seconds >= 2 else "", MUTED))
        if total and done < total:
            left = line(left, (f" · {name}", MUTED))
            right = line("▕", bar(done / total, 12, ACCENT), f"▏{done / total:4.0%}  ", right)
        return spread(left, line(right, "  ", ("esc", KEY), " cancels") if self.cancellable else right, self.size.width)
