"""Forward selection with its nested evaluation, against binomial cv.glmnet on the same 11 training sets. One thread.

Needs BIOFS_TEST_DATA, and R with glmnet.
"""

import logging
import os
import subprocess
import tempfile
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from enet import folds, print_header, print_row, seconds, standardised
from scipy.stats import gmean
from sets import benchmark_sets

import biofs as bf
from biofs.base.threads import serial_blas

INNER_FOLDS = 5  # as forward selection has; cv.glmnet's own default of 10 would take it twice as long


def study(X, y, groups):
    obs = pd.DataFrame({"label": np.where(y, "case", "control")}, index=[f"s{row}" for row in range(len(y))])
    return anndata.AnnData(X, obs if groups is None else obs.assign(patient=[f"p{each}" for each in groups]))


def select_and_evaluate(adata):
    bf.tl.select(adata, "label", "forward", n_jobs=1)
    bf.tl.evaluate(adata, n_jobs=1)
    return adata


def training_sets(evaluated):
    """The rows of all the samples, then those of each outer fold."""
    tested = bf.get.predictions(evaluated).groupby(["repeat", "fold"]).groups.values()
    return [np.arange(len(evaluated)), *(np.flatnonzero(~evaluated.obs_names.isin(names)) for names in tested)]


def glmnet_seconds(X, y, groups, sets):
    fold_ids = np.zeros((len(sets), len(y)))
    for ids, rows in zip(fold_ids, sets, strict=True):
        splits = folds(INNER_FOLDS, y[rows], None if groups is None else groups[rows], 0)
        for number, (_, test) in enumerate(splits, start=1):
            ids[rows[test]] = number
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table")
        np.vstack([fold_ids, y, standardised(X).T]).tofile(table)
        command = ["Rscript", Path(__file__).with_suffix(".R"), table, str(len(y)), str(len(sets))]
        one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        return float(subprocess.run(command, env=one_thread, check=True, stdout=subprocess.PIPE, text=True).stdout)


def measure():
    """For each benchmark set by name, the CPU seconds of biofs and of cv.glmnet."""
    taken = {}
    for name, (X, y, groups) in benchmark_sets().items():
        with serial_blas():
            sets = training_sets(select_and_evaluate(study(X, y, groups)))
            # A new AnnData each time, so that nothing is remembered from the last.
            ours = seconds(lambda data=(X, y, groups): select_and_evaluate(study(*data)))
        taken[name] = ours, glmnet_seconds(X, y, groups, sets)
    return taken


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    results = measure()
    print_header("Set", "biofs", "cv.glmnet")
    for name, (ours, theirs) in results.items():
        print_row(name, f"{ours:.3f} s", f"{theirs:.2f} s ({theirs / ours:.1f}x)")
    print_row("Geometric mean", "", f"{gmean([theirs / ours for ours, theirs in results.values()]):.1f}x")
