"""HCVR's speed against NumPy's correlation matrix, and its time and memory on wide, tall and sparse data.

Every figure is for one thread. Each large case runs in a process of its own, so that its peak memory is its own.
"""

import multiprocessing
import resource
import time
import timeit

import numpy as np
from scipy import sparse
from sets import benchmark_set
from threadpoolctl import threadpool_limits

from biofs import HCVR
from biofs.base.memory import GB, matrix_bytes

# samples, features, density, options
CASES = (
    (200, 60_000, 1.0, {"threshold": 0.0}),
    (200, 60_000, 1.0, {"threshold": 0.02}),
    (200, 60_000, 1.0, {"threshold": 0.02, "vote": "veto"}),
    (200, 60_000, 1.0, {}),
    (500, 85_000, 1.0, {}),
    (500, 850_000, 1.0, {}),
    (5_000, 2_000, 1.0, {}),
    (5_000, 20_000, 1.0, {}),
    (100_000, 500, 0.05, {}),
    (100_000, 5_000, 0.05, {}),
)
PLANTED, DONORS = 5, 40


def simulated(n: int, p: int, density: float) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """float32 noise whose first columns are shifted in cases. Sparse data comes as cells of 40 donors."""
    rng, y = np.random.default_rng(0), np.arange(n) % 2
    if density == 1:
        X = rng.standard_normal((n, p), dtype=np.float32)
        X[:, :PLANTED] += y[:, None]
        return X, y, None
    chance = np.full((2, p), density, dtype=np.float32)
    chance[1, :PLANTED] *= 5
    parts = []
    for labels in np.array_split(y, 100):
        present = rng.random((len(labels), p), dtype=np.float32) < chance[labels]
        parts.append(sparse.csr_matrix(present, dtype=np.float32))
    return sparse.vstack(parts, format="csr"), y, np.arange(n) % DONORS


def large_case(n: int, p: int, density: float, options: dict[str, object]) -> str:
    X, y, donors = simulated(n, p, density)
    HCVR(n_jobs=1, **options).fit(X[:40, :20].copy(), y[:40])  # loads the compiled kernels
    started = time.process_time()
    fitted = HCVR(n_jobs=1, **options).fit(X, y, groups=donors)
    seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    settings = ", ".join(f"{name}={value!r}" for name, value in options.items()) or "defaults"
    return (
        f"| {n:,} x {p:,}{', sparse' * (density < 1)} | {settings} | {seconds:.2f} | {matrix_bytes(X) / GB:.2f} "
        f"| {peak / GB:.2f} | {len(fitted.order_):,} | {fitted.get_support()[:PLANTED].sum()} |"
    )


def against_numpy() -> None:
    X, y, _ = benchmark_set("all_bcrabl")
    work = (lambda: HCVR(0.02, n_jobs=1).fit(X, y), lambda: np.corrcoef(X, rowvar=False))
    with threadpool_limits(1):
        ours, theirs = (min(timeit.repeat(each, timer=time.process_time, number=1, repeat=5)) for each in work)
    print("\n| all_bcrabl | HCVR at threshold 0.02 (s) | `np.corrcoef` alone (s) | Ratio |\n|---|---|---|---|")
    print(f"| {X.shape[0]} x {X.shape[1]:,} | {ours:.3f} | {theirs:.3f} | {theirs / ours:.1f}x |")


def main() -> None:
    print(f"| Matrix | Settings | CPU s | Matrix (GB) | Peak of the process (GB) | Kept | Of {PLANTED} planted |")
    print("|---|---|---|---|---|---|---|")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for case in CASES:
            print(pool.apply(large_case, case), flush=True)
    against_numpy()  # last, because a child inherits its parent's peak


if __name__ == "__main__":
    main()
