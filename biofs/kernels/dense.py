"""Walking a matrix in dense blocks, and filling and standardising a few columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from biofs.base.types import Floats, Ints, Matrix

BLOCK_VALUES = 4_000_000


def dense_columns(X: Matrix, columns: Ints | slice) -> Floats:
    """A float64 copy of some columns of a dense or sparse matrix."""
    block = X[:, columns]
    return np.array(block.toarray() if sparse.issparse(block) else block, dtype=np.float64, order="C")


def blanked(X: Matrix, columns: Ints) -> Matrix:
    """`X` with 0 in these columns, copied if there are any. No selector chooses a constant, and positions stay."""
    if not len(columns):
        return X
    if sparse.issparse(X):
        X = sparse.csr_array(X, copy=True)
        X.data[np.isin(X.indices, columns)] = 0
        X.eliminate_zeros()
    else:
        X = X.copy()
        X[:, columns] = 0
    return X


def blocks(length: int, width: int) -> Iterator[slice]:
    """Slices along an axis of `length`, each small enough to hold densely at `width` values apiece."""
    step = max(1, BLOCK_VALUES // max(1, width))
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def column_blocks(X: Matrix) -> Iterator[tuple[slice, Floats]]:
    """Every column of a matrix, a dense block at a time."""
    by_column = X.tocsc() if sparse.issparse(X) else X
    return ((columns, dense_columns(by_column, columns)) for columns in blocks(X.shape[1], X.shape[0]))


def medians(values: Floats) -> Floats:
    """Of each column's known values; 0 if it has none."""
    # Missing values sort last. np.nanmedian costs ten times as much on a few columns.
    ordered, columns = np.sort(values, axis=0), np.arange(values.shape[1])
    known = len(values) - np.isnan(values).sum(axis=0)
    return np.where(known > 0, (ordered[(known - 1) // 2, columns] + ordered[known // 2, columns]) / 2, 0.0)


def quantile(values: Floats, share: float) -> Floats:
    """Along the last axis of values without gaps. `np.quantile` takes several times as long as this sort."""
    ordered, (below, part) = np.sort(values), divmod((values.shape[-1] - 1) * share, 1)
    low, high = ordered[..., int(below)], ordered[..., int(below) + (part > 0)]
    return np.asarray(low + part * (high - low))


@dataclass(frozen=True)
class Scaling:
    """Median fill, then standardisation. A constant or wholly missing column becomes 0."""

    fill: Floats
    mean: Floats
    scale: Floats

    @classmethod
    def learn(cls, values: Floats) -> Self:
        fill = medians(values)
        return cls(fill, *_mean_and_scale(_filled(values, fill)))

    def take(self, columns: Ints) -> Self:
        return type(self)(self.fill[columns], self.mean[columns], self.scale[columns])

    def apply(self, values: Floats) -> Floats:
        return (_filled(values, self.fill) - self.mean) / self.scale


def standardised(values: Floats) -> Floats:
    """As `Scaling` makes them. Without gaps that takes no medians."""
    values = _filled(values, medians(values)) if np.isnan(values).any() else values
    mean, scale = _mean_and_scale(values)
    return np.asarray((values - mean) / scale)


def _filled(values: Floats, fill: Floats) -> Floats:
    return np.where(gaps, fill, values) if (gaps := np.isnan(values)).any() else values


def _mean_and_scale(values: Floats) -> tuple[Floats, Floats]:
    varies = (values != values[:1]).any(axis=0)
    centred = values - (mean := np.where(varies, values.sum(axis=0) / len(values), values[0]))
    return mean, np.where(varies, np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(values)), 1.0)


def residuals(centred: Floats, adjusters: Floats | None) -> Floats:
    """What is left of centred columns after least squares on centred adjusters."""
    if adjusters is None:
        return centred
    return np.asarray(centred - adjusters @ (np.linalg.pinv(adjusters, rtol=1e-10) @ centred))


def stored_values(X: Matrix) -> list[Floats]:
    """Views that together hold every stored value, each small enough to make temporaries of."""
    values = X.data[:, None] if sparse.issparse(X) else X
    return [values[rows] for rows in blocks(*values.shape)]


def row_blocks(X: Matrix) -> Iterator[slice]:
    """Slices of rows that each hold a moderate number of stored values."""
    return blocks(X.shape[0], X.nnz // X.shape[0] if sparse.issparse(X) else X.shape[1])


def without_gaps(block: Matrix) -> tuple[Matrix, Matrix]:
    """A float64 copy with 0 for each missing value, and a matrix with 1 where those were."""
    filled = block.astype(np.float64, copy=True)
    stored = filled.data if sparse.issparse(block) else filled
    gaps = np.isnan(stored)
    stored[gaps] = 0
    if sparse.issparse(block):
        return filled, sparse.csr_array((gaps.astype(np.float32), filled.indices, filled.indptr), shape=block.shape)
    return filled, gaps


def column_means(X: Matrix, columns: Ints) -> Floats:
    """The mean of each of these columns' known values; NaN if it has none."""
    totals, missing, _ = tally(X[:, columns], 0)
    return np.where(missing < X.shape[0], totals / np.maximum(X.shape[0] - missing, 1), np.nan)


def tally(X: Matrix, axis: int, least: float | None = None) -> tuple[Floats, Floats, Floats]:
    """Along an axis: the sum of the known values, how many are missing, and how many are non-zero or reach `least`."""
    found = np.zeros((3, X.shape[1 - axis]))
    for rows in row_blocks(X):
        block, into = X[rows], found[:, rows if axis else slice(None)]
        if sparse.issparse(block) or np.isnan(totals := block.sum(axis=axis, dtype=np.float64)).any():
            block, gaps = without_gaps(block)
            totals = block.sum(axis=axis)
            into[1] += gaps.sum(axis=axis)
        into[0] += totals
        into[2] += (block != 0 if least is None else block >= np.float64(least)).sum(axis=axis, dtype=np.int32)
    return found[0], found[1], found[2]
