"""Pearson and partial correlations of a matrix's columns, without a copy of it and without a p x p matrix."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import orth

from biofs.base.types import Array, Floats, Ints, Matrix
from biofs.kernels.dense import blocks, dense_columns, medians, standardised
from biofs.kernels.linking import entry_kernel

Positions: TypeAlias = Ints | slice
Between: TypeAlias = Callable[[Positions, Positions], Floats]

STRIP = 1024  # columns whose running sums stay in the fastest cache
HELD_VALUES = 16_000_000
EXPLAINED = 1e-10  # with no more than this share of its variance left, a column only repeats the adjusters
DECIMALS = 12  # beyond these, correlations differ by rounding alone


@entry_kernel
def _dense_sums(X: Array, rows: Ints, fill: Floats, shift: Floats, vectors: Floats, sums: Floats) -> None:
    shifted = np.empty(STRIP)
    for start in range(0, X.shape[1], STRIP):
        strip = slice(start, start + STRIP)
        fills, shifts, total, squares = fill[strip], shift[strip], sums[0, strip], sums[1, strip]
        for i, row in enumerate(rows):
            values = X[row, strip]
            for j in range(len(values)):
                value = np.float64(values[j])
                shifted[j] = (fills[j] if np.isnan(value) else value) - shifts[j]
            for j in range(len(values)):
                total[j] += shifted[j]
                squares[j] += shifted[j] * shifted[j]
            for k in range(vectors.shape[1]):
                products, weight = sums[2 + k, strip], vectors[i, k]
                for j in range(len(values)):
                    products[j] += weight * shifted[j]


@entry_kernel
def _sparse_sums(
    parts: tuple[Array, Ints, Ints],
    by_row: bool,
    position: Ints,
    fill: Floats,
    shift: Floats,
    vectors: Floats,
    sums: Floats,
) -> None:
    data, indices, pointers = parts
    stored = np.zeros(len(fill))
    for major in range(len(pointers) - 1):
        for entry in range(pointers[major], pointers[major + 1]):
            minor = np.int64(indices[entry])
            i, j = (position[major], minor) if by_row else (position[minor], major)
            if i >= 0:
                value = fill[j] if np.isnan(data[entry]) else np.float64(data[entry])
                stored[j] += 1
                sums[0, j] += value - shift[j]
                sums[1, j] += (value - shift[j]) * (value - shift[j])
                for k in range(vectors.shape[1]):
                    sums[2 + k, j] += vectors[i, k] * value
    for j in range(len(fill)):
        sums[0, j] -= (len(vectors) - stored[j]) * shift[j]
        sums[1, j] += (len(vectors) - stored[j]) * (shift[j] * shift[j])


class Correlations:
    """The columns of a dense or sparse matrix, median-filled, centred, freed of the adjusters and of unit length.

    Parameters
    ----------
    X
        Samples x features. It is read in place.
    rows
        The distinct samples to use; all by default.
    adjusters
        Centred columns, a row for each of `rows`. With them, every correlation is a partial one.

    Attributes
    ----------
    varies
        Whether each column has any variance of its own. The others correlate 0 with everything.
    fill, mean
        Each column's median (only where it has missing values) and mean.
    deviation, spread
        Each column's standard deviation, before and after adjustment.
    """

    def __init__(self, X: Matrix, rows: Ints | None = None, adjusters: Floats | None = None) -> None:
        if sparse.issparse(X) and not (X.format in ("csr", "csc") and X.has_canonical_format):
            X = X.tocsr(copy=True)
            X.sum_duplicates()
        self._X = X
        self._rows = np.arange(X.shape[0]) if rows is None else np.asarray(rows, dtype=np.intp)
        self.n_samples = n = len(self._rows)
        self._basis = np.empty((n, 0)) if adjusters is None else orth(adjusters, rcond=1e-10)
        self.n_adjusters = self._basis.shape[1]
        # Sums are taken around a value of the column itself: they lose no digits, and a constant gives exactly 0.
        self._shift = dense_columns(X[self._rows[:1]], slice(None))[0]
        self.fill = np.full(X.shape[1], np.nan)
        sums = self._sums(self._basis)
        if len(gaps := np.flatnonzero(np.isnan(sums[0]))):
            for block in blocks(len(gaps), n):
                self.fill[gaps[block]] = medians(sub_matrix(X, self._rows, gaps[block]))
            self._shift[gaps] = self.fill[gaps]
            sums = self._sums(self._basis)
        self.mean, self._loadings = self._shift + sums[0] / n, sums[2:].T
        total = sums[1] - sums[0] ** 2 / n
        left = total - (self._loadings**2).sum(axis=1)
        self.varies = left > EXPLAINED * np.abs(total)
        self.deviation = np.sqrt(np.abs(total) / n)
        self.spread = np.sqrt(np.where(self.varies, left / n, 0.0))
        self._scale = 1 / np.sqrt(np.where(self.varies, left, np.inf))

    def _sums(self, vectors: Floats) -> Floats:
        """Each column's shifted sum, its sum of squares, and its product with each centred vector."""
        X, vectors = self._X, np.ascontiguousarray(vectors)
        sums = np.zeros((2 + vectors.shape[1], X.shape[1]))
        if sparse.issparse(X):
            position = np.full(X.shape[0], -1)
            position[self._rows] = np.arange(self.n_samples)
            parts = (X.data, X.indices, X.indptr)
            _sparse_sums(parts, X.format == "csr", position, self.fill, self._shift, vectors, sums)
        else:
            _dense_sums(X, self._rows, self.fill, self._shift, vectors, sums)
        return sums

    def against(self, vectors: Floats) -> Floats:
        """Each column's correlation with each vector: features x vectors."""
        centred = standardised(np.asarray(vectors, dtype=np.float64).reshape(self.n_samples, -1))
        left = centred - self._basis @ (self._basis.T @ centred)
        squares = (left**2).sum(axis=0)
        unit = left / np.sqrt(np.where(squares > EXPLAINED * len(left), squares, np.inf))
        return np.asarray(np.clip(self._sums(unit)[2:].T * self._scale[:, None], -1, 1))

    def unit(self, columns: Ints, part: Positions = slice(None)) -> Floats:
        """Some columns as unit vectors, whose products are their correlations: samples (or a `part`) x columns."""
        values = sub_matrix(self._X, self._rows[part], columns)
        np.copyto(values, self.fill[columns], where=np.isnan(values))
        values -= self.mean[columns]
        if self._basis.size:
            values -= self._basis[part] @ self._loadings[columns].T
        values *= self._scale[columns]
        return values

    def held(self, columns: Ints) -> Floats | None:
        """The unit vectors as columns x samples, unless they would take too much memory."""
        if self.n_samples * len(columns) > HELD_VALUES:
            return None
        held = np.empty((len(columns), self.n_samples))
        for block in blocks(*held.shape):
            held[block] = self.unit(columns[block]).T
        return held

    def among(self, columns: Ints) -> Between:
        """A function from two sets of positions in `columns` to the correlations between them."""
        if (held := self.held(columns)) is not None:
            return lambda first, second: held[first] @ held[second].T

        def between(first: Positions, second: Positions) -> Floats:
            left, right = columns[first], columns[second]
            total = np.zeros((len(left), len(right)))
            for part in blocks(self.n_samples, len(left) + len(right)):
                total += self.unit(left, part).T @ self.unit(right, part)
            return total

        return between


def sub_matrix(X: Matrix, rows: Ints, columns: Ints) -> Floats:
    """A dense float64 copy of some rows of some columns."""
    if not sparse.issparse(X):
        return np.asarray(X[np.ix_(rows, columns)], dtype=np.float64)
    # Cut first along the axis that leaves less to copy.
    if len(rows) * X.shape[1] < len(columns) * X.shape[0]:
        return dense_columns(X[rows], columns)
    return dense_columns(X[:, columns][rows], slice(None))
