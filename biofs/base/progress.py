"""Long work reports here, and whichever interface is in charge listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

Listener: TypeAlias = Callable[[str, float, float | None], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(task: str, done: float, total: float | None) -> None:
    """Say that `done` of `total` (`None` if unknown) is finished. A listener may raise to cancel the work."""
    if listener := _listener.get():
        listener(task, done, total)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send this thread's reports to `listener` for the length of the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
