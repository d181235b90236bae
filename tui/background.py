"""Work on another thread, awaited from a Textual worker.

Textual's own thread workers are joined when the app ends, so quitting would wait for a kernel or a download.
"""

import asyncio
import gc
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from importlib import import_module
from typing import TypeVar

from biofs.base import progress

Result = TypeVar("Result")
THREAD_NAME = "biofs job"
_importing = threading.Lock()


class Cancelled(BaseException):
    """Ends a job at its next progress report. No `except Exception` on the way can swallow it."""


async def in_background(work: Callable[[], Result], listener: progress.Listener | None = None) -> Result:
    """The result of `work`. If the caller is cancelled, the work stops when it next reports, and its result is lost."""
    outcome: Future[Result] = Future()
    abandoned = threading.Event()

    def listen(task: str, done: float, total: float | None) -> None:
        if abandoned.is_set():
            raise Cancelled
        if listener:
            listener(task, done, total)

    def attempt() -> None:
        if not outcome.set_running_or_notify_cancel():
            return
        try:
            with progress.listening(listen):
                outcome.set_result(work())
        except Cancelled:
            pass
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, name=THREAD_NAME, daemon=True).start()
    try:
        return await asyncio.wrap_future(outcome)
    finally:
        abandoned.set()


def is_working() -> bool:
    return any(thread.name == THREAD_NAME for thread in threading.enumerate())


@cache
def import_libraries() -> None:
    """Load the scientific stack, which takes seconds, so that the first screen need not wait for it."""
    with _importing:
        for name in ("biofs.tui.screens.run", "biofs.tui.screens.study"):
            import_module(name)
        for package in map(import_module, ("biofs.get", "biofs.tl")):
            for name in package.__all__:
                getattr(package, name)
    gc.freeze()  # or each full collection would walk those modules, and hold up a key
