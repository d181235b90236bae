"""What the preparing functions have in common."""

import numpy as np
from anndata import AnnData

from biofs.base.errors import InputError, listing
from biofs.base.types import Floats
from biofs.study.blocks import block_column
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


def pooled(totals: Floats, known: Floats, method: str) -> Floats:
    """The `"sum"` or the `"mean"` of so many known values; NaN where there are none."""
    return np.where(known > 0, totals / (np.maximum(known, 1) if method == "mean" else 1), np.nan)


def require_one_block(adata: AnnData) -> None:
    require_anndata(adata)
    if (column := block_column(adata.var)) and adata.var[column].nunique() > 1:
        raise InputError(
            f"These data hold several blocks ({listing(adata.var[column].unique())}), and this step would mix them up.",
            "Apply it to a block before stacking.",
        )
