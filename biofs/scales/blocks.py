"""Several assays in one matrix, each on a scale of its own."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from biofs.base.types import Ints, Matrix
from biofs.kernels.dense import dense_columns, tally
from biofs.scales.base import Transform


def measured_rows(block: Matrix) -> Ints:
    """The samples that have this block. In the others it is all missing, but for any columns that were blanked."""
    width, has = block.shape[1], np.ones(block.shape[0], dtype=bool)
    some = dense_columns(block, np.linspace(0, width - 1, 5).astype(np.intp))
    if len(suspects := np.flatnonzero(np.isnan(some).any(axis=1))):
        _, missing, nonzero = tally(block[suspects], 1)
        has[suspects] = (nonzero > 0) | (2 * missing <= width)
    return np.flatnonzero(has)


def columns_of_block(X: Matrix, columns: Ints) -> Matrix:
    """Ascending columns. Where they are adjacent, a dense result is a view."""
    return X[:, columns[0] : columns[-1] + 1] if columns[-1] - columns[0] == len(columns) - 1 else X[:, columns]


@dataclass(frozen=True)
class PerBlock(Transform):
    """Each block's own transform, learnt from the samples that have that block. In the others it stays missing."""

    parts: tuple[Transform | None, ...] = ()  # `None` once fitted on samples that all lack the block
    members: tuple[Ints, ...] = ()  # the ascending columns of each

    suits = "several blocks"
    action = "each gets its own transform"

    @property
    def copies(self) -> bool:
        return any(part is None or part.copies for part in self.parts)

    def fit(self, X: Matrix) -> Self:
        def fitted(part: Transform | None, columns: Ints) -> Transform | None:
            if part is None or not part.copies:
                return part
            rows = measured_rows(block := columns_of_block(X, columns))
            return part.fit(block if len(rows) == X.shape[0] else block[rows]) if len(rows) > 1 else None

        return replace(self, parts=tuple(map(fitted, self.parts, self.members)))

    def apply(self, X: Matrix, columns: Ints | None = None) -> Matrix:
        if not self.copies or (columns is not None and not len(columns)):
            return self.rescaled(X, columns)
        wanted, places, pieces = np.arange(X.shape[1]) if columns is None else columns, [], []
        for part, members in zip(self.parts, self.members, strict=True):
            if len(at := np.flatnonzero(np.isin(wanted, members))):
                own = None if columns is None else members.searchsorted(wanted[at])
                places.append(at)
                pieces.append(_applied(part, columns_of_block(X, members), own))
        if sparse.issparse(X):
            joined = sparse.hstack([sparse.csr_array(each, dtype=X.dtype) for each in pieces], format="csr")
        else:
            joined = np.hstack(pieces)
        order = np.concatenate(places)
        return joined if (np.diff(order) > 0).all() else joined[:, order.argsort()]


def _applied(part: Transform | None, block: Matrix, columns: Ints | None) -> Matrix:
    rows, n = measured_rows(block), block.shape[0]
    if part is None or not len(rows):
        return np.full((n, block.shape[1] if columns is None else len(columns)), np.nan, block.dtype)
    if len(rows) == n or not part.copies:
        return part.apply(block, columns)
    return with_lacking(part.apply(block[rows], columns), rows, n)


def with_lacking(values: Matrix, rows: Ints, n_samples: int) -> Matrix:
    """These values in these rows, and NaN in every other."""
    gaps = np.full((n_samples - len(rows), values.shape[1]), np.nan, values.dtype)
    order = np.r_[rows, np.delete(np.arange(n_samples), rows)].argsort()
    if sparse.issparse(values):
        return sparse.vstack([sparse.csr_array(values), sparse.csr_array(gaps)], format="csr")[order]
    return np.vstack([values, gaps])[order]
