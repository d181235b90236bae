"""MRMR against the package mrmr-selection (`pip install mrmr-selection`), on all_bcrabl and one thread."""

import sys
import time
import timeit

import pandas as pd
from sets import benchmark_set
from threadpoolctl import threadpool_limits

from biofs import MRMR

SIZE = 10


def main() -> None:
    sys.path.append(sys.path.pop(0))  # this script has the package's name
    from mrmr import mrmr_classif

    X, y, _ = benchmark_set("all_bcrabl")
    table, labels = pd.DataFrame(X), pd.Series(y)
    with threadpool_limits(1):
        ours = min(timeit.repeat(lambda: MRMR(SIZE).fit(table, labels), timer=time.process_time, number=1, repeat=5))
        started = time.process_time()
        chosen = mrmr_classif(table, labels, SIZE, n_jobs=1, show_progress=False)
        theirs = time.process_time() - started
    # Its criterion is another (F statistic over mean correlation), so the panels need not be equal.
    shared = len(set(chosen) & set(MRMR(SIZE).fit(table, labels).order_))
    print("| Markers | `MRMR` (CPU s) | mrmr-selection (CPU s) | Ratio | Markers in common |\n|---|---|---|---|---|")
    print(f"| {SIZE} | {ours:.3f} | {theirs:.1f} | {theirs / ours:,.0f}x | {shared} |")


if __name__ == "__main__":
    main()
