"""Refusing a job that cannot fit, before it starts."""

import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from biofs.base.errors import InputError

if TYPE_CHECKING:  # this module must load where NumPy has no room to
    from biofs.base.types import Matrix

GB = 2**30
ADVICE = "Ask for more memory, store the matrix as float32 or sparse, or drop features that barely vary."


def matrix_bytes(X: "Matrix") -> int:
    return int(X.data.nbytes + X.indices.nbytes if hasattr(X, "indices") else X.nbytes)


def _address_room() -> int:
    """What `ulimit -v` leaves. Only Linux enforces it."""
    if psutil.LINUX and (cap := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        return int(cap - psutil.Process().memory_info().vms)
    return sys.maxsize


def require_room_to_start() -> None:
    """OpenBLAS hangs if it is loaded without room for its buffers."""
    if _address_room() < 1.25 * GB:
        raise InputError("ulimit -v leaves too little memory to load biofs's libraries. Allow at least 2 GB.")


def is_out_of_memory(error: BaseException) -> bool:
    """Close to `ulimit -v`, a library that cannot be loaded or a thread that cannot start is the same failure."""
    is_symptom = isinstance(error, ImportError | OSError | RuntimeError)
    return isinstance(error, MemoryError) or (is_symptom and _address_room() < GB / 4)


def available_bytes() -> int:
    """Free memory, or less where a container, a batch scheduler or `ulimit -v` sets a limit."""
    rooms = [limit - psutil.Process().memory_info().rss for limit in _group_limits()]
    return int(min(psutil.virtual_memory().available, _address_room(), *rooms))


@cache
def _group_limits() -> set[int]:
    limits, membership = set(), Path("/proc/self/cgroup")
    for line in membership.read_text().splitlines() if membership.exists() else []:
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for folder in (group, *group.parents):
            for file in (
                Path("/sys/fs/cgroup", folder, "memory.max"),
                Path("/sys/fs/cgroup/memory", folder, "memory.limit_in_bytes"),
            ):
                if file.exists() and (limit := file.read_text().strip()).isdigit():
                    limits.add(int(limit))
    return limits


def require_memory(need: float, job: str) -> None:
    if need > (free := available_bytes()):
        raise InputError(
            f"{job} needs about {need / GB:.1f} GB of memory beyond what is in use, and {max(free, 0) / GB:.1f} GB is "
            f"free. {ADVICE}"
        )
