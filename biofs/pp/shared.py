"""What the preparing functions have in common."""

from collections.abc import Iterator

import numpy as np
from anndata import AnnData
from scipy import sparse

from biofs.base.errors import InputError
from biofs.base.types import Floats, Matrix
from biofs.kernels.dense import blocks
from biofs.study.matrix import require_anndata


def editable(adata: AnnData, copy: bool) -> AnnData:
    """The AnnData to change: a copy, or the user's own. Changing it never reaches a file or a view's parent."""
    require_anndata(adata)
    if copy:
        return adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    if adata.isbacked:
        raise InputError("A backed file cannot be changed in place. Use copy=True, or .to_memory() first.")
    if adata.is_view:
        adata._init_as_actual(adata.copy())  # as Scanpy does
    return adata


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


def pooled(totals: Floats, known: Floats, method: str) -> Floats:
    """The `"sum"` or the `"mean"` of so many known values; NaN where there are none."""
    return np.where(known > 0, totals / (np.maximum(known, 1) if method == "mean" else 1), np.nan)


def tally(X: Matrix, axis: int, least: float | None = None) -> tuple[Floats, Floats, Floats]:
    """Along an axis: the sum of the known values, how many are missing, and how many are non-zero or reach `least`."""
    found = np.zeros((3, X.shape[1 - axis]))
    for rows in row_blocks(X):
        filled, gaps = without_gaps(X[rows])
        detected = filled != 0 if least is None else filled >= least
        found[:, rows if axis else slice(None)] += [each.sum(axis=axis) for each in (filled, gaps, detected)]
    return found[0], found[1], found[2]
