"""What a process that exists for one command can spare itself. A program that calls biofs is left as it is."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# anndata imports each of these that is installed, to recognise its arrays. No file that a command reads gives one.
UNUSED_ARRAYS = ("dask", "xarray", "cupy")
_is_owned = False


def own() -> None:
    """Say that the process ends with the command. The exit then skips a last search for garbage."""
    global _is_owned
    _is_owned = True
    atexit.register(gc.freeze)


@contextmanager
def loading() -> Iterator[None]:
    """Around the first import of the numerical libraries. They hold nearly all objects, and no garbage to collect."""
    if not _is_owned:
        yield
        return
    hidden = [name for name in UNUSED_ARRAYS if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes a module count as absent
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(2000, 10, 100)  # scikit-learn and matplotlib are still to come
        gc.enable()
        for name in hidden:
            del sys.modules[name]
