"""numba's cache must never serve a build of other sources."""

import gc
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba import njit

import biofs
from biofs.kernels.linking import allocating_kernel, kernel

PACKAGE = Path(biofs.__file__).parent
OUTER = """
from numba import njit
import biofs.kernels
from biofs.{} import inner

@njit(cache=True)
def outer():
    return inner()

print(outer(), len(outer.stats.cache_hits))
"""
INNER = "from numba import njit\n\n@njit\ndef inner():\n    return {}\n"


@pytest.mark.parametrize("module", ["kernels.added", "added"])
def test_an_edit_of_a_called_file_is_compiled(module, tmp_path, monkeypatch):
    copy = shutil.copytree(PACKAGE, tmp_path / "biofs", ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "outer.py").write_text(OUTER.format(module))
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)

    def run(value):
        (copy / f"{module.replace('.', '/')}.py").write_text(INNER.format(value))
        command = [sys.executable, "-B", "-c", "import biofs.outer"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.strip()

    assert [run(1), run(2), run(2)] == ["1 0", "2 0", "2 1"]
    assert len(list(copy.rglob("*.nbi"))) == 1


def test_every_cached_kernel_is_defined_after_the_cache_is_keyed():
    for file in set(PACKAGE.rglob("*.py")) - set(PACKAGE.glob("kernels/**/*.py")):
        source = file.read_text("utf-8")
        assert not re.search(r"jit\(.*cache=True", source) or "biofs.kernels" in source, file


@kernel
def summed(values):
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total


@allocating_kernel
def ones(count):
    return np.ones(count)


def test_a_linked_kernel_follows_each_callers_arithmetic():
    loose, strict = (njit(fastmath=flags)(lambda values: summed(values)) for flags in ({"reassoc"}, False))
    values = np.r_[1e16, np.ones(999)]
    assert loose(values) > strict(values) == 1e16


def test_a_linked_kernel_hands_on_its_arrays_and_errors():
    def outer(count):
        return ones(count)

    outer.__module__ = "biofs.kernels"
    compiled = njit(outer)
    assert compiled(3).tolist() == [1, 1, 1]
    with pytest.raises(MemoryError):
        compiled(1 << 59)
    assert gc.isenabled()
