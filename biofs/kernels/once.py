"""A costly array that is made only if it is needed, by the first thread that asks."""

from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import TypeVar

Result = TypeVar("Result")


def once(make: Callable[[], Result]) -> Callable[[], Result]:
    lock, kept = Lock(), cache(make)

    def get() -> Result:
        with lock:
            return kept()

    return get
