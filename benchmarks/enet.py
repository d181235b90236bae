"""Elastic-net CV against its rivals, side by side on one thread; or, with --agreement, against scikit-learn's answers.

Needs BIOFS_TEST_DATA, and R with glmnet. skglm and adelie are timed too where they can be imported.
"""

import argparse
import os
import subprocess
import tempfile
import time
import timeit
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from cohorts import SHAPES, biobank
from scipy.stats import gmean
from sets import benchmark_sets
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import ElasticNet, ElasticNetCV
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.preprocessing import StandardScaler

from biofs.base.threads import serial_blas
from biofs.kernels.enet import Engine, Problem

REPEATS = 3  # each CPU time is the best of these, which also leaves out compiling


def folds(count, y, groups, seed):
    splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
    return list(splitter(count, shuffle=True, random_state=seed).split(y, y, groups))


def training_folds(y, groups):
    """The ten problems of one StackFeat iteration."""
    return [
        Problem(rows, y[rows, None].astype(float), folds(5, y[rows], None if groups is None else groups[rows], seed))
        for seed, (rows, _) in enumerate(folds(10, y, groups, 0))
    ]


def standardised(X):
    return StandardScaler().fit_transform(SimpleImputer(strategy="median").fit_transform(X.astype(float)))


def seconds(work):
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=REPEATS))


def glmnet_seconds(Z, y, splits, repeats=REPEATS):
    fold_ids = np.zeros(len(y))
    for number, (_, test) in enumerate(splits, start=1):
        fold_ids[test] = number
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table")
        np.vstack([fold_ids, y, Z.T]).tofile(table)
        command = ["Rscript", Path(__file__).with_suffix(".R"), table, str(len(y)), str(repeats)]
        one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        return float(subprocess.run(command, env=one_thread, check=True, stdout=subprocess.PIPE, text=True).stdout)


def skglm_seconds(Z, y, splits):
    """Its path solver on the folds alone, with glmnet's shorter grid: no scoring and no final fit."""
    import skglm

    alphas = np.abs(Z.T @ y).max() / len(y) / 0.5 * np.geomspace(1, 1e-2, 100)
    parts = [(np.asfortranarray(Z[train] - Z[train].mean(axis=0)), y[train] - y[train].mean()) for train, _ in splits]
    model = skglm.ElasticNet(l1_ratio=0.5, fit_intercept=False)
    return seconds(lambda: [model.path(*part, alphas) for part in parts])


def adelie_seconds(Z, y, splits):
    """Its own CV with its own defaults, which draws the folds itself."""
    import adelie

    Z = np.asfortranarray(Z)
    options = {"alpha": 0.5, "n_folds": len(splits), "seed": 0, "progress_bar": False}
    return seconds(lambda: adelie.cv_grpnet(Z, adelie.glm.gaussian(y), **options))


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles):
    print_row(*titles)
    print_row(*["---"] * len(titles))


def first_training_folds():
    """For each benchmark set: its name, the first training fold's matrix, and the CV of all that matrix."""
    for name, (X, y, groups) in benchmark_sets().items():
        problem = training_folds(y, groups)[0]
        yield name, X[problem.rows], Problem(np.arange(len(problem.rows)), problem.targets, problem.splits)


def our_seconds(X, problem):
    return seconds(lambda: Engine(X).solve([problem]))


def measure():
    """For each benchmark set by name, the CPU seconds of biofs and of cv.glmnet."""
    return {
        name: (our_seconds(X, whole), glmnet_seconds(standardised(X), whole.targets[:, 0], whole.splits))
        for name, X, whole in first_training_folds()
    }


def measure_tall(shapes=SHAPES):
    """As `measure`, for tall cohorts with a diffuse signal. cv.glmnet runs once on each."""
    taken = {}
    for n, p in shapes:
        X, y = biobank(n, p)
        whole = Problem(np.arange(n), y[:, None].astype(float), folds(5, y, None, 0))
        taken[f"{n:,} x {p:,}"] = our_seconds(X, whole), glmnet_seconds(standardised(X), y, whole.splits, repeats=1)
    return taken


def tall():
    print_header("Cohort", "biofs", "cv.glmnet")
    for name, (ours, theirs) in measure_tall().items():
        print_row(name, f"{ours:.2f} s", f"{theirs:.1f} s ({theirs / ours:.0f}x)")


def speed():
    optional = {"skglm": skglm_seconds, "adelie": adelie_seconds}
    rivals = {"cv.glmnet": glmnet_seconds} | {name: timer for name, timer in optional.items() if find_spec(name)}
    print_header("Training fold of", "Shape", "biofs", *rivals)
    ratios = []
    for name, X, whole in first_training_folds():
        ours = our_seconds(X, whole)
        theirs = [timer(standardised(X), whole.targets[:, 0], whole.splits) for timer in rivals.values()]
        ratios.append(np.divide(theirs, ours))
        cells = [f"{1e3 * taken:,.0f} ms ({taken / ours:.0f}x)" for taken in theirs]
        print_row(name, f"{X.shape[0]} x {X.shape[1]:,}", f"{1e3 * ours:.1f} ms", *cells)
    print_row("Geometric mean", "", "", *(f"{ratio:.0f}x" for ratio in gmean(ratios)))


def disagreement(X, problem, fit):
    """The chosen penalty's CV error above ElasticNetCV's best, and the largest coefficient error, both as shares."""
    Z, y = standardised(X[problem.rows]), problem.targets[:, 0]
    search = ElasticNetCV(cv=problem.splits).fit(Z, y)
    errors = search.mse_path_.mean(axis=1)
    excess = errors[np.isclose(search.alphas_, fit.alpha, rtol=1e-4)].item() / errors.min() - 1
    exact = ElasticNet(alpha=fit.alpha, tol=1e-10, max_iter=1_000_000).fit(Z, y).coef_
    ours = np.zeros_like(exact)
    ours[fit.features] = fit.coefficients
    return excess, np.abs(ours - exact).max() / max(np.abs(exact).max(), 1e-4)  # the floor serves empty fits


def agreement(n_fits):
    print_header("Set", "Fits", "CV error within 1% of the best", "Largest excess", "Largest coefficient error")
    for name, (X, y, groups) in benchmark_sets().items():
        problems = training_folds(y, groups)[:n_fits]
        fits = Engine(X).solve(problems)
        excess, error = np.transpose([disagreement(X, p, fit) for p, (fit,) in zip(problems, fits, strict=True)])
        print_row(name, len(fits), np.sum(excess <= 0.01), f"{excess.max():.2%}", f"{error.max():.4%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agreement", action="store_true", help="compare answers, not times")
    parser.add_argument("--tall", action="store_true", help="time simulated biobanks, not the benchmark sets")
    parser.add_argument("--fits", type=int, default=4, help="training folds of each set for --agreement (up to 10)")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    with serial_blas():
        agreement(arguments.fits) if arguments.agreement else tall() if arguments.tall else speed()
