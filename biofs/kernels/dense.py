"""A few columns as a dense block, and filling and standardising them."""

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


def blocks(length: int, width: int) -> Iterator[slice]:
    """Slices along an axis of `length`, each small enough to hold densely at `width` values apiece."""
    step = max(1, BLOCK_VALUES // max(1, width))
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def column_blocks(X: Matrix) -> Iterator[tuple[slice, Floats]]:
    """Every column of a matrix, a dense block at a time."""
    by_column = X.tocsc() if sparse.issparse(X) else X
    return ((columns, dense_columns(by_column, columns)) for columns in blocks(X.shape[1], X.shape[0]))


@dataclass(frozen=True)
class Scaling:
    """Median fill, then standardisation. A constant or wholly missing column becomes 0."""

    fill: Floats
    mean: Floats
    scale: Floats

    @classmethod
    def learn(cls, values: Floats) -> Self:
        missing = np.isnan(values)
        # Missing values sort last. np.nanmedian costs ten times as much on so few columns.
        ordered, known, columns = np.sort(values, axis=0), len(values) - missing.sum(axis=0), np.arange(values.shape[1])
        fill = np.where(known > 0, (ordered[(known - 1) // 2, columns] + ordered[known // 2, columns]) / 2, 0.0)
        values = np.where(missing, fill, values)
        varies = (values != fill).any(axis=0)
        return cls(fill, np.where(varies, values.mean(axis=0), fill), np.where(varies, values.std(axis=0), 1.0))

    def apply(self, values: Floats) -> Floats:
        return (np.where(np.isnan(values), self.fill, values) - self.mean) / self.scale


def standardised(values: Floats) -> Floats:
    return Scaling.learn(values).apply(values)


def residuals(centred: Floats, adjusters: Floats | None) -> Floats:
    """What is left of centred columns after least squares on centred adjusters."""
    if adjusters is None:
        return centred
    return np.asarray(centred - adjusters @ (np.linalg.pinv(adjusters, rtol=1e-10) @ centred))
