"""Sequencing counts, scaled by each sample's depth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from biofs.base.errors import InputError
from biofs.base.types import Bools, Floats, Ints, Matrix
from biofs.kernels.dense import BLOCK_VALUES, dense_columns, medians, stored_values
from biofs.scales.logs import Log2

WELL_EXPRESSED = 10  # the mean count of a reference feature
FEWEST_REFERENCES, MOST_REFERENCES, MOST_CANDIDATES = 10, 100, 2000


@dataclass(frozen=True)
class Counts(Log2):
    """A sample's size is the median of its positive `count / level` over the references, or, when `library` is set,
    its total over the references divided by that. Without references, `fit` finds some.
    """

    levels: Sequence[float] = ()
    library: float | None = None
    undetected: Bools | None = None  # these become 0, so that they are never chosen

    name = "counts"
    suits = "raw counts"
    action = "barely detected features are dropped, each sample is scaled, and log2(x + 1) is taken"
    paragraph = (
        "Barely detected features were dropped, and each sample’s counts were scaled by their median ratio over "
        "reference features (or by library size where there were too few of those) and transformed to log2(x + 1)."
    )

    def fit_scale(self, X: Matrix) -> Self:
        if any((part < 0).any() for part in stored_values(X)):
            raise InputError("The matrix has negative values, so it does not hold counts. Use another transform.")
        # The level has references of its own, and makes up for a rougher size.
        most = MOST_REFERENCES // 5 if self.level else MOST_REFERENCES
        references = self.references if len(self.references) else _steady_features(X, most)
        # Bulk data have reads to spare; in shallow data such as single cells any count is a detection.
        level = 5 if len(references) else 1
        undetected = _column_sums(level <= X) < np.clip(X.shape[0] // 20, 2, 10)
        if len(references):
            levels = _levels(dense_columns(X, references)).tolist()
            return replace(self, references=references, levels=levels, undetected=undetected)
        references = np.flatnonzero(~undetected)
        typical = float(np.median(_totals(X, references))) or 1.0
        return replace(self, references=references, library=typical, undetected=undetected)

    def learnt(self, columns: Ints) -> dict[str, Any]:
        return {"levels": list(self.levels), "library": self.library}

    def sizes(self, X: Matrix) -> Floats:
        if self.library is None:
            return _median_ratios(dense_columns(X, self.references), np.array(self.levels))
        totals = _totals(X, self.references)
        return np.where(totals > 0, totals / self.library, np.nan)

    def rescaled(self, X: Matrix, columns: Ints | None) -> Matrix:
        part = super().rescaled(X, columns)
        if self.undetected is not None:
            dropped = self.undetected if columns is None else self.undetected[columns]
            if sparse.issparse(part):
                part.data[dropped[part.indices]] = 0
                part.eliminate_zeros()
            else:
                part[:, dropped] = 0
        return part


def _column_sums(X: Matrix) -> Floats:
    return np.asarray(X.sum(axis=0, dtype=np.float64)).ravel()


def _totals(X: Matrix, columns: Ints) -> Floats:
    """Each sample's, over nearly all features. It goes by parts, so as never to copy the whole matrix."""
    step = max(-(-X.shape[0] // 8), BLOCK_VALUES // X.shape[1])
    return np.concatenate([_row_sums(X[at : at + step][:, columns]) for at in range(0, max(X.shape[0], 1), step)])


def _row_sums(X: Matrix) -> Floats:
    if sparse.issparse(X):
        X = X.copy()
        X.data[np.isnan(X.data)] = 0
        return _column_sums(X.T)
    return np.asarray(np.nansum(X, axis=1, dtype=np.float64))


def _levels(counts: Floats) -> Floats:
    """Each column's geometric mean over its positive counts."""
    positive = counts > 0
    logs = np.log(np.where(positive, counts, 1.0))
    return np.asarray(np.exp(logs.sum(axis=0) / np.maximum(positive.sum(axis=0), 1)))


def _median_ratios(counts: Floats, levels: Floats) -> Floats:
    ratios = medians(np.where(counts > 0, counts / levels, np.nan).T)
    return np.where(ratios > 0, ratios, np.nan)


def _steady_features(X: Matrix, most: int) -> Ints:
    """The well-expressed features that follow the samples' sizes most closely; none if there are too few."""
    means = np.nan_to_num(_column_sums(X)) / X.shape[0]
    # One failed library must not empty the set.
    candidates = np.flatnonzero((_column_sums(X > 0) >= 0.95 * X.shape[0]) & (means >= WELL_EXPRESSED))
    if len(candidates) < FEWEST_REFERENCES:
        return candidates[:0]
    candidates = candidates[means[candidates] >= np.sort(means[candidates])[-MOST_CANDIDATES:][0]]
    counts = dense_columns(X, candidates)
    sizes = np.nan_to_num(_median_ratios(counts, _levels(counts)), nan=1.0)
    spread = np.log((counts + 0.5) / sizes[:, None]).std(axis=0)
    return np.sort(candidates[np.argsort(spread, kind="stable")[:most]])
