"""Calls into R, which lives in one child process: a crash, a hang or R's signal handlers cannot reach ours."""

import atexit
import contextlib
import os
import pickle
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from biofs.base.errors import InputError
from biofs.base.types import Array

TIMEOUT = 600.0
FROM_BIOCONDUCTOR = frozenset({"SummarizedExperiment"})


class RError(InputError):
    """R is missing, lacks a package, or failed. The message says what to do."""


class Session:
    """R starts at the first call and is reused. After a crash or a timeout, the next call starts it afresh."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None

    def call(self, name: str, packages: tuple[str, ...], timeout: float, **arguments: Any) -> dict[str, Array]:
        """Run a function of `functions.R`. Arguments travel as data, never as R code."""
        if not timeout > 0:
            raise InputError(f"timeout must be a number of seconds above 0, not {timeout!r}.")
        with self._lock:
            status, result = self._exchange((name, packages, arguments), timeout)
            if status == "start":
                self.stop()
        if status == "start":
            raise RError(f"rpy2 could not start R ({result}). Reinstall biofs's extra `r`, with this R on the PATH.")
        if status == "package":
            installer = "BiocManager::install" if result in FROM_BIOCONDUCTOR else "install.packages"
            raise RError(f'R lacks the package {result}. In R, run {installer}("{result}").')
        if status == "error":
            raise RError(f"R's {packages[0]} stopped with: {' '.join(result.split())}")
        return dict(result)

    def _exchange(self, request: Any, timeout: float) -> Any:
        child = self._running()

        def ask() -> Any:
            assert child.stdin and child.stdout
            pickle.dump(request, child.stdin, protocol=5)
            child.stdin.flush()
            return pickle.load(child.stdout)

        with ThreadPoolExecutor(1) as pool:
            try:
                return pool.submit(ask).result(timeout)
            except BaseException as error:  # Ctrl-C too, or the answer would be taken for the next call's
                self.stop()
                if isinstance(error, TimeoutError):
                    raise RError(f"R gave no answer in {timeout:g} s. Use fewer features, or raise timeout=.") from None
                if isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                    raise RError(
                        f"R crashed (exit status {child.returncode}), most likely for lack of memory. "
                        "Use fewer features, or a method that does not need R."
                    ) from None
                raise

    def _running(self) -> "subprocess.Popen[bytes]":
        if self._child is None or self._child.poll() is not None:
            self.stop()
            if not (shutil.which("R") or os.environ.get("R_HOME")):
                raise RError("This needs R, which is not on the PATH. Install R (r-project.org), or set R_HOME.")
            if find_spec("rpy2") is None:
                raise RError("This needs rpy2. Install biofs with its extra `r`: in its folder, pip install '.[r]'.")
            self._child = subprocess.Popen(
                [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        return self._child

    def stop(self) -> None:
        """End R now."""
        if self._child is not None:
            child, self._child = self._child, None
            child.kill()
            with contextlib.suppress(OSError), child:  # closes the pipes, and waits
                pass


SESSION = Session()
atexit.register(SESSION.stop)
