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
        if missing.any():
            fill = np.nanmedian(np.where(missing.all(axis=0), 0.0, values), axis=0)
            values = np.where(missing, fill, values)
        else:
            ordered = np.sort(values, axis=0)
            fill = (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2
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
