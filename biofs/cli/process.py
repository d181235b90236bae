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
    """Keep the garbage collector from searching the libraries, which hold nearly all objects and no garbage."""
    global _is_owned
    _is_owned = True
    gc.set_threshold(2000, 10, 100)
    atexit.register(gc.freeze)


@contextmanager
def loading() -> Iterator[None]:
    """Around the first import of the numerical libraries."""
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
        gc.enable()
        for name in hidden:
            del sys.modules[name]
