"""Compiled kernels: say when they are being built, and keep them for exactly the sources that they came from."""

import gc
import hashlib
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import config, event
from numba.core.caching import CacheImpl

_KERNELS = Path(__file__).parent
_locators: list[Any] = CacheImpl._locator_classes


class _Notice(event.Listener):
    said = False

    def on_start(self, compilation: Any) -> None:
        if not self.said and _is_ours(compilation.data["dispatcher"].py_func):
            self.said = True
            logging.getLogger("biofs").warning(
                "Compiling biofs's kernels. This takes under a minute, once for each kind of job."
            )

    def on_end(self, compilation: Any) -> None:
        pass


class _Uncollected(event.Listener):
    """Rests the garbage collector, whose searches of every loaded library would add a sixth to the wait."""

    depth = 0  # of the compilations under way, from the outermost of ours; numba's lock lets one thread in

    def on_start(self, compilation: Any) -> None:
        if self.depth or (gc.isenabled() and _is_ours(compilation.data["dispatcher"].py_func)):
            self.depth += 1
            gc.disable()

    def on_end(self, compilation: Any) -> None:
        if self.depth == 1:
            gc.enable()
        self.depth = max(self.depth - 1, 0)


class _KeyedLocator:
    """Puts our kernels in a subfolder of numba's cache that is named after all their sources.

    numba itself watches only a kernel's own file, and not those of the functions that it calls.
    """

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Any:
        if not _is_ours(function):
            return None
        found = (each.from_function(function, file) for each in _locators if each is not cls)
        if locator := next(filter(None, found), None):
            folder = _current_build(locator.get_cache_path())
            locator.get_cache_path = lambda: folder
        return locator


def _is_ours(function: Callable[..., Any]) -> bool:
    return str(function.__module__).startswith("biofs.")


@cache
def _sources_digest() -> str:
    """Of this package, and of every other module that imports numba."""
    digest = hashlib.sha256()
    for file in sorted(_KERNELS.parent.rglob("[!.]*.py")):
        source = file.read_bytes()
        if _KERNELS in file.parents or re.search(rb"(?:from|import) numba", source):
            digest.update(source)
    return digest.hexdigest()[:16]


@cache
def _current_build(parent: str) -> str:
    """The folder for today's sources. Those of other sources are removed."""
    current = Path(parent, f"kernels-{_sources_digest()}")
    for stale in set(Path(parent).glob("kernels-*")) - {current}:
        shutil.rmtree(stale, ignore_errors=True)
    return str(current)


def prepare_compiler() -> None:
    event.register("numba:compile", _Notice())
    event.register("numba:compile", _Uncollected())
    _locators.insert(0, _KeyedLocator)
    # numba caches beside the source, or else under the home folder, and refuses to import when it can do neither.
    if not getattr(config, "CACHE_DIR", "") and not any(os.access(place, os.W_OK) for place in (_KERNELS, Path.home())):
        setattr(config, "CACHE_DIR", tempfile.mkdtemp(prefix="biofs-"))  # noqa: B010
