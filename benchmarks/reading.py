"""Series matrices against GEOquery, and the memory that a large table needs.

    python benchmarks/reading.py

Uses the series matrices in $BIOFS_TEST_DATA/geo, and R's GEOquery. Times are CPU seconds on one thread, the best
of three, without start-up.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from biofs.io import read

SERIES = ["GSE68951", "GSE14520-GPL571", "GSE4107", "GSE42872", "GSE46806-GPL96", "GSE25302"]
SAMPLES, FEATURES = 1_000, 60_000
GEOQUERY = """
suppressMessages(library(GEOquery)); data.table::setDTthreads(1)
for (file in commandArgs(TRUE))
  cat(min(replicate(3, sum(system.time(suppressMessages(getGEO(filename = file, getGPL = FALSE)))[1:2]))), "\\n")
"""


def timed(path: Path) -> float:
    start = time.process_time()
    read(path)
    return time.process_time() - start


def series_matrices() -> None:
    paths = [Path(os.environ["BIOFS_TEST_DATA"], "geo", f"{name}_series_matrix.txt.gz") for name in SERIES]
    theirs = subprocess.run(["Rscript", "-e", GEOQUERY, *paths], capture_output=True, text=True, check=True).stdout
    print("| Series matrix | Samples x probes | GEOquery | biofs | Ratio |\n|---|---|---|---|---|")
    ratios = []
    for name, path, rival in zip(SERIES, paths, map(float, theirs.split()), strict=True):
        adata, ours = read(path), min(timed(path) for _ in range(3))
        ratios.append(rival / ours)
        print(f"| {name} | {adata.n_obs} x {adata.n_vars:,} | {rival:.2f} s | {ours:.3f} s | {ratios[-1]:.1f}x |")
    print(f"| Geometric mean | | | | {np.exp(np.log(ratios).mean()):.1f}x |")


def write_table(path: Path, in_rows: bool) -> None:
    samples, genes = [f"sample{n}" for n in range(SAMPLES)], [f"gene{n}" for n in range(FEATURES)]
    down, across = (samples, genes) if in_rows else (genes, samples)
    rng = np.random.default_rng(0)
    lines = [",".join(map(str, rng.normal(8, 2, len(across)).round(4))) for _ in range(10)]
    with path.open("w") as file:
        print("", *across, sep=",", file=file)
        for number, name in enumerate(down):
            print(name, lines[number % 10], sep=",", file=file)


def measure(path: Path) -> None:
    """Run in a fresh process, whose peak is then that of the reading."""
    before = psutil.Process().memory_info().rss
    seconds = timed(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) - before
    print(f"{seconds:.1f} s | {peak / 1e6:.0f} MB | {peak / (4 * SAMPLES * FEATURES):.2f}x")


def large_tables() -> None:
    print(f"\n| CSV of {SAMPLES:,} x {FEATURES:,} | Time | Peak above start | Of its float32 size |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for side in ("rows", "columns"):
            write_table(path := Path(folder, "table.csv"), side == "rows")
            child = subprocess.run([sys.executable, __file__, path], capture_output=True, text=True, check=True)
            print(f"| Samples in {side} | {child.stdout.strip()} |")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(Path(sys.argv[1]))
    else:
        series_matrices()
        large_tables()
