"""Cross-validated elastic nets on subsets of the rows of one matrix."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.linear_model import enet_path

from biofs.base.threads import thread_map
from biofs.base.types import Floats, Ints, Matrix, Split


@dataclass(frozen=True)
class Problem:
    """One elastic-net CV."""

    rows: Ints
    targets: Floats
    splits: Sequence[Split]


@dataclass(frozen=True)
class Fit:
    """The elastic net of one target, at its best penalty."""

    alpha: float
    features: Ints
    coefficients: Floats


class Engine:
    """Solves elastic-net CVs on one matrix."""

    def __init__(self, X: Matrix, covariates: Floats | None = None, l1_ratio: float = 0.5) -> None:
        self._X = X.tocsr() if sparse.issparse(X) else X
        ones = np.ones((X.shape[0], 1))
        self._design = ones if covariates is None else np.column_stack([ones, covariates])
        self._l1_ratio = l1_ratio

    def solve(self, problems: Sequence[Problem], n_jobs: int | None = 1) -> list[list[Fit]]:
        """Give one fit for each target of each problem."""
        with warnings.catch_warnings(action="ignore"):
            return thread_map(self._solve, problems, n_jobs)

    def _solve(self, problem: Problem) -> list[Fit]:
        X = self._X[problem.rows]
        X = np.array(X.toarray() if sparse.issparse(X) else X, dtype=float)
        X = np.where(np.isnan(X), np.nan_to_num(np.nanmedian(X, axis=0)), X)
        Z = (X - X.mean(axis=0)) / np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)
        return [self._fit(np.column_stack([Z, y]), problem) for y in problem.targets.T]

    def _fit(self, table: Floats, problem: Problem) -> Fit:
        design = self._design[problem.rows]
        whole = table - design @ np.linalg.lstsq(design, table)[0]
        largest = np.abs(whole[:, -1] @ whole[:, :-1]).max() / len(whole) / self._l1_ratio
        if largest < 1e-10:
            return Fit(0.0, np.empty(0, np.int64), np.empty(0))
        alphas = largest * np.geomspace(1, 1e-3, 100)
        errors = np.zeros(100)
        for train, test in problem.splits:
            rest = table - design @ np.linalg.lstsq(design[train], table[train])[0]
            path = enet_path(rest[train, :-1], rest[train, -1], l1_ratio=self._l1_ratio, alphas=alphas)[1]
            errors += np.mean((rest[test, :-1] @ path - rest[test, -1:]) ** 2, axis=0)
        best = errors.argmin()
        path = enet_path(
            whole[:, :-1], whole[:, -1], l1_ratio=self._l1_ratio, alphas=alphas[[best]], tol=1e-8, max_iter=100_000
        )[1]
        features = np.flatnonzero(np.abs(path[:, 0]) > 1e-12)
        return Fit(float(alphas[best]), features, path[features, 0])
