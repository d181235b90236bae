"""Taking the matrix out of an AnnData, and a fingerprint of what was taken."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from biofs.base.errors import InputError, listing, unknown
from biofs.base.memory import require_memory
from biofs.base.types import Array, Ints, Matrix
from biofs.kernels.dense import blocks, stored_values
from biofs.study.matching import match_features

DECLARED = "biofs_transform"  # in `uns`: the transform that X needs


def require_anndata(adata: Any) -> None:
    if not isinstance(adata, AnnData):
        advice = "Join its assays with biofs.pp.stack." if hasattr(adata, "mod") else "Load the data with biofs.read."
        raise InputError(f"Expected an AnnData, not {type(adata).__name__}. {advice}")
    if not (isinstance(adata.obs, pd.DataFrame) and isinstance(adata.var, pd.DataFrame)):
        raise InputError("This AnnData is lazy: its annotation is still on disk. Load it with .to_memory() first.")


def layer_names(adata: AnnData) -> list[str]:
    return [name for name in adata.layers if name is not None]  # anndata 0.13 lists X too, under None


def load_matrix(adata: AnnData, layer: str | None = None, rows: Ints | None = None) -> Matrix:
    """The matrix in memory, as floats, without infinities. It is the user's own where that needs no copy."""
    layers = layer_names(adata)
    if layer is not None and layer not in layers:
        raise unknown("layer", layer, layers)
    X: Any = adata.X if layer is None else adata.layers[layer]
    if X is None or 0 in adata.shape:
        advice = "Read the table of values too; for a GEO series, pick its file with supplement= (--supplement)."
        advice = f"Choose a layer with layer= (--layer): {listing(layers)}." if layers else advice
        raise InputError(f"The data hold no values: {adata.n_obs:,} samples, {adata.n_vars:,} features.", advice)
    if hasattr(X, "to_memory"):
        X = X.to_memory()
    elif hasattr(X, "compute"):  # Dask, whose chunks may be sparse
        if not sparse.issparse(X._meta):
            require_memory(X.nbytes, "Loading the matrix")
        X = X.compute()
    if not sparse.issparse(X):
        if not isinstance(X, np.ndarray):
            require_memory(X.size * X.dtype.itemsize, "Loading the matrix")
        X = np.asarray(X)
    if rows is not None and len(rows) < X.shape[0]:
        X = X[rows]
    if X.dtype.kind not in "biuf":
        raise InputError(
            f"The matrix holds {X.dtype} values.", "Convert it to numbers, with NaN where they are missing."
        )
    if X.dtype not in (np.float32, np.float64):
        X = X.astype(np.float32)
    if sparse.issparse(X) and not (X := sparse.csr_array(X)).has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    if any(np.isinf(part).any() for part in stored_values(X)):
        features = adata.var_names[np.unique((abs(X) == np.inf).nonzero()[1])]
        raise InputError(
            f"The matrix has infinite values, in {listing(features)}.",
            "They often come from the log of 0: take the log with an offset, or make them missing.",
        )
    return X


def require_unique(names: pd.Index, what: str, remedy: str) -> None:
    if not names.is_unique:
        raise InputError(f"Some {what} names occur twice: {listing(names[names.duplicated()].unique())}.", remedy)


def fingerprint(X: Matrix, annotation: pd.DataFrame, features: pd.Index) -> str:
    """A digest of the values, the samples with their annotation, and the features, whatever their order or storage."""
    by_sample = pd.util.hash_pandas_object(annotation.astype(str).fillna("nan").astype(object)).to_numpy() | np.uint64(
        1
    )
    by_feature = pd.util.hash_array(features.to_numpy(dtype=object), categorize=False) | np.uint64(1)
    # Sums that wrap around at 2**64 are exact, so they do not depend on order.
    if sparse.issparse(X):
        per_row = sparse.csr_array((value_bits(X.data), X.indices, X.indptr), shape=X.shape) @ by_feature
    else:
        per_row = np.concatenate([value_bits(X[rows]) @ by_feature for rows in blocks(*X.shape)])
    sums = np.array([per_row @ by_sample, by_sample.sum(), by_feature.sum()], dtype="<u8")
    return hashlib.sha256(sums.tobytes()).hexdigest()[:16]


def value_bits(values: Array) -> Array:
    single = np.add(values, 0.0, dtype=np.float32)  # adding 0 turns -0 into 0
    single[np.isnan(single)] = np.inf
    return single.view(np.uint32).astype(np.uint64)


def feature_positions(var: pd.DataFrame, names: list[str]) -> Ints:
    """Where these features are, by id or else by a gene symbol that only one feature has."""
    if var.index.is_unique and (positions := var.index.get_indexer(names)).min(initial=0) >= 0:
        return np.asarray(pd.unique(positions))
    match = match_features(var, names)
    for at, several in match.fitting.items():
        raise InputError(f"{names[at]!r} is the symbol of {listing(var.index[several])}. Name one of these.")
    for name in match.absent:
        raise unknown("feature", name, var.index[:100_000])
    return np.asarray(pd.unique(match.positions))
