"""The first run after an install: say that kernels are compiling, and have somewhere to keep them."""

import logging
import os
import tempfile
from pathlib import Path
from typing import Any

from numba.core import config, event


class _Notice(event.Listener):
    said = False

    def on_start(self, compilation: Any) -> None:
        if not self.said and compilation.data["dispatcher"].py_func.__module__.startswith("biofs."):
            self.said = True
            logging.getLogger("biofs").warning(
                "Compiling biofs's kernels. This takes under a minute, once for each kind of job."
            )

    def on_end(self, compilation: Any) -> None:
        pass


def prepare_compiler() -> None:
    event.register("numba:compile", _Notice())
    # numba caches beside the source, or else under the home folder, and refuses to import when it can do neither.
    places = (Path(__file__).parent, Path.home())
    if not getattr(config, "CACHE_DIR", "") and not any(os.access(place, os.W_OK) for place in places):
        setattr(config, "CACHE_DIR", tempfile.mkdtemp(prefix="biofs-"))  # noqa: B010
