"""Matrices and AnnData objects, as R takes them."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse

from biofs.base.errors import InputError
from biofs.base.files import PathLike, atomic
from biofs.base.types import Matrix
from biofs.r.session import SESSION, TIMEOUT

if TYPE_CHECKING:
    from anndata import AnnData

LARGEST_INTEGER = 2**31 - 1


def packed(matrix: Matrix) -> Any:
    """A dense matrix as it is; a sparse one as the parts of a dgCMatrix."""
    if not sparse.issparse(matrix):
        return np.asarray(matrix)
    matrix = matrix.tocsc()
    return {"values": matrix.data, "indices": matrix.indices, "pointers": matrix.indptr, "shape": matrix.shape}


def _text(values: Any) -> Any:
    return np.array([None if pd.isna(each) is True else str(each) for each in values], dtype=object)


def _column(column: pd.Series) -> dict[str, Any]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels, codes = _text(column.cat.categories), column.cat.codes.to_numpy(dtype=np.int64)
        return {"type": "factor", "values": codes + 1, "levels": levels, "ordered": column.cat.ordered}
    if not types.is_numeric_dtype(column):
        return {"type": "character", "values": _text(column)}
    values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    is_integer = types.is_integer_dtype(column) and not (np.abs(values) > LARGEST_INTEGER).any()
    return {
        "type": "logical" if types.is_bool_dtype(column) else "integer" if is_integer else "double",
        "values": values,
    }


def _frame(table: pd.DataFrame) -> dict[str, Any]:
    columns = [_column(column) for _, column in table.items()]
    return {"rows": _text(table.index), "names": _text(table.columns), "columns": columns}


def to_summarized_experiment(adata: "AnnData", path: PathLike, *, timeout: float = TIMEOUT) -> None:
    """Save an AnnData as a SummarizedExperiment that R's `readRDS` opens.

    `X` becomes the assay `X` and each layer an assay of its name, features x samples, and sparse if it was. `obs`
    becomes `colData`, and `var`, with any selection results, `rowData`. No name is rewritten.

    Parameters
    ----------
    path
        The .rds file to write.
    timeout
        The seconds that R may take.
    """
    adata = adata.to_memory() if adata.isbacked else adata
    assays = {name: layer for name, layer in adata.layers.items() if name is not None}
    if adata.X is not None:
        if "X" in assays:
            raise InputError("A layer is named 'X', which is the main matrix's name in R. Rename the layer.")
        assays = {"X": adata.X} | assays
    with atomic(path) as draft:
        SESSION.call(
            "summarized_experiment",
            ("SummarizedExperiment",),
            timeout,
            assays=[packed(matrix.T) for matrix in assays.values()],
            assay_names=_text(assays),
            samples=_frame(adata.obs),
            features=_frame(adata.var),
            path=str(draft.resolve()),
        )
