"""Time and peak memory of default selections on wide, tall and sparse studies, and at a tenth of their features."""

import logging
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

import biofs as bf
from biofs.base.memory import GB, matrix_bytes

STUDIES = {"wide": (500, 850_000), "tall": (5000, 20_000), "cells": (100_000, 5000)}


def cells(n, p):
    """Counts at 5% density from 40 donors. Five genes are counted four times as often in the cases' cells."""
    rng, donor, planted = np.random.default_rng(0), np.arange(n) * 40 // n, np.arange(p) < 5
    blocks = []
    for each in range(40):
        density = np.where(planted & (each % 2 == 1), 0.2, 0.05)
        block = sparse.csr_array(rng.random(((donor == each).sum(), p), dtype=np.float32) < density, dtype=np.float32)
        block.data += rng.poisson(0.5, block.nnz)
        blocks.append(block)
    obs = pd.DataFrame({"label": donor % 2, "donor": donor}).rename(index=str)
    return AnnData(sparse.vstack(blocks, format="csr"), obs, pd.DataFrame({"planted": planted}).rename(index=str))


def measure(study, n, p, method):
    logging.disable(logging.WARNING)
    bf.tl.select(bf.datasets.simulate(), "label", method)  # loads the kernels
    adata = cells(n, p) if study == "cells" else bf.datasets.simulate(n, p)
    started = time.perf_counter()
    bf.tl.select(adata, "label", method)
    seconds, run = time.perf_counter() - started, bf.get.run(adata)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    found = f"{adata.var['planted'][run.markers].sum()} in {len(run.markers)}"
    return seconds, run.facts.get("n_iter", ""), peak / GB, 2.5 * matrix_bytes(adata.X) / GB + 1, found


def main():
    print("| Study | Method | Seconds | Iterations | Peak GB | Allowed GB | Planted in markers | Time ratio |")
    print("|---" * 8 + "|")
    for study in sys.argv[1:] or STUDIES:
        n, p = STUDIES[study]
        for method in ("stackfeat", "hcvr"):
            with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
                small, (seconds, iterations, peak, allowed, found) = (
                    pool.submit(measure, study, n, width, method).result() for width in (p // 10, p)
                )
            print(
                f"| {study}, {n:,} x {p:,} | {method} | {seconds:.0f} | {iterations} | {peak:.2f} | {allowed:.2f} "
                f"| {found} | {seconds / small[0]:.1f}x |",
                flush=True,
            )


if __name__ == "__main__":
    main()
