"""Gram matrices of parts of a tall matrix's rows. They hold all that least squares needs to know of those rows."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from biofs.base.types import Floats, Ints
from biofs.kernels.columns import units
from biofs.kernels.dense import blocks
from biofs.kernels.enet_folds import make_fold
from biofs.kernels.enet_lanes import aligned_zeros, padded
from biofs.kernels.linking import entry_kernel
from biofs.kernels.once import once

_BLOCK_VALUES = 1 << 24  # multiplied at a time
_CACHED_VALUES = 1 << 17  # prepared at a time
_TYPICAL_ROWS = 100  # their median is near enough to the mean
_LEAST_KEPT = 0.05  # a subtraction that leaves less of a sum of squares has lost too many digits


class Extent(NamedTuple):
    """What all of a matrix's rows say about its features. Neither alters a result."""

    factor: Floats  # a power of two
    gaps: Ints  # the features with missing values

    @classmethod
    def of(cls, X: Floats) -> "Extent":
        low, high = X.min(axis=0), X.max(axis=0)
        if len(gaps := np.flatnonzero(np.isnan(low))):
            low, high = np.fmin.reduce(X), np.fmax.reduce(X)
        precision = np.result_type(X.dtype, np.float32)
        return cls(units(low.astype(precision), high.astype(precision))[1], gaps)


class Table:
    """The features, then a basis of the intercept and covariates, then some targets, in units that suit float32.

    Medians and the basis are learnt on `rows`. Covariates and targets are as in `cross_validate`.
    """

    def __init__(self, X: Floats, extent: Extent, covariates: Floats, targets: Floats, rows: Ints) -> None:
        self.X, self.n_features, self._extent = X, X.shape[1], extent
        # Products are taken about a median, so that centring them cancels little and a missing value becomes 0.
        self._centre = _medians(X, rows[:: max(1, len(rows) // _TYPICAL_ROWS)], np.arange(self.n_features))
        self._centre[extent.gaps] = _medians(X, rows, extent.gaps)
        weights = (np.bincount(rows, minlength=padded(len(X))) / len(rows)).astype(np.float32)
        basis = _basis(weights, covariates)
        self.terms = slice(self.n_features, self.n_features + len(basis))
        self._others = np.vstack([basis, targets]).T.astype(np.float32, order="C")
        self._width = padded(self.terms.stop + len(targets))
        self._cached_rows = max(16, _CACHED_VALUES // self._width)

    def gram(self, rows: Ints) -> Floats:
        """The sums over `rows` of the products of every two columns, padded with zeros."""
        gram, step = aligned_zeros(self._width, self._width), _BLOCK_VALUES // self._width
        values = aligned_zeros(min(step, len(rows)), self._width)
        for start in range(0, len(rows), step):
            block = values[: len(rows) - start]
            for at in range(0, len(block), self._cached_rows):
                part = block[at : at + self._cached_rows]
                self._read(rows[start + at :][: len(part)], part)
            if start:
                gram += block.T @ block
            else:
                np.matmul(block.T, block, out=gram)
        return gram

    def gram_times(self, rows: Ints, vector: Floats) -> Floats:
        """`gram(rows) @ vector` from the rows themselves, which is more exact where large terms cancel."""
        product, values = np.zeros(self._width), aligned_zeros(self._cached_rows, self._width)
        for start in range(0, len(rows), len(values)):
            block = values[: len(rows) - start]
            self._read(rows[start : start + len(block)], block)
            product += (block @ vector.astype(np.float32)) @ block
        return product

    def _read(self, rows: Ints, out: Floats) -> None:
        values = self.X[rows].astype(self._centre.dtype, copy=False)
        values -= self._centre
        if len(self._extent.gaps):
            values[np.isnan(values)] = 0
        np.multiply(values, self._extent.factor, out=out[:, : self.n_features])
        out[:, self.n_features : self.n_features + self._others.shape[1]] = self._others[rows]


class SharedGrams:
    """The Gram matrices of the parts of all rows, from which each training fold takes away the few that it lacks."""

    def __init__(self, table: Table, parts: Sequence[Ints]) -> None:
        self.table, self._parts = table, parts
        self._wholes = [once(partial(table.gram, part)) for part in parts]

    def within(self, rows: Ints, turn: int) -> list[Floats] | None:
        """Each part's Gram matrix over `rows`, or `None` if the other rows' values are so large as to blur it."""
        for at in range(len(self._parts)):  # threads with different turns begin on different parts
            self._wholes[(turn + at) % len(self._parts)]()
        wholes = [whole() for whole in self._wholes]
        lacking = (self.table.gram(np.setdiff1d(part, rows, assume_unique=True)) for part in self._parts)
        grams = [np.subtract(whole, gram, out=gram) for whole, gram in zip(wholes, lacking, strict=True)]
        kept, before = (sum(gram.diagonal() for gram in each) for each in (grams, wholes))
        return grams if np.all(kept >= _LEAST_KEPT * before) else None


@entry_kernel
def _basis(weights: Floats, covariates: Floats) -> Floats:
    return make_fold(weights, weights, covariates).basis


def _medians(X: Floats, rows: Ints, features: Ints) -> Floats:
    """Of the values present in `rows`, or 0."""
    medians = np.zeros(len(features), np.result_type(X.dtype, np.float32))
    for some in blocks(len(features), len(X)):
        first, last = features[some][[0, -1]]
        values = np.empty((last + 1 - first, len(rows)), medians.dtype)
        for start in range(0, len(rows), 256):
            values[:, start : start + 256] = X[rows[start : start + 256], first : last + 1].T
        values = values if len(values) == len(features[some]) else values[features[some] - first]
        values.sort()  # missing values go last
        known, each = len(rows) - np.isnan(values).sum(axis=1), np.arange(len(values))
        medians[some] = np.where(known > 0, values[each, (known - 1) // 2] / 2 + values[each, known // 2] / 2, 0)
    return medians
