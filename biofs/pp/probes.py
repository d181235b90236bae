"""From probes to genes."""

import logging

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from biofs.base.errors import InputError, unknown
from biofs.base.types import Floats, Ints, Matrix
from biofs.io.symbols import tidy_symbols
from biofs.kernels.dense import row_blocks, tally, without_gaps
from biofs.outcomes.columns import spelt
from biofs.pp.shared import pooled, require_one_block
from biofs.study.annotation import column_name
from biofs.study.matrix import DECLARED, load_matrix

log = logging.getLogger("biofs")
SEPARATOR = " /// "
CHOICES = {"method": ("highest", "mean", "sum"), "shared": ("drop", "keep", "first"), "unannotated": ("drop", "keep")}


def collapse_probes(
    adata: AnnData,
    by: str = "symbol",
    *,
    method: str = "highest",
    shared: str = "drop",
    unannotated: str = "drop",
    layer: str | None = None,
) -> AnnData:
    """Make one feature of each gene's probes, without looking at the outcome.

    Parameters
    ----------
    by
        Column of `var` that names each probe's gene.
    method
        `"highest"` takes the probe with the highest mean, preferring those measured in half the samples or more.
        `"mean"` and `"sum"` (for counts) combine the probes' known values.
    shared
        A probe of several genes (`"A /// B"`) is dropped, kept as a feature of that name, or given to the `"first"`.
    unannotated
        A probe without a gene is dropped, or kept under its own id.
    layer
        Layer to use instead of `X`.

    Returns
    -------
    A new AnnData with the same `obs`, and `.var["probes"]` (the ids used) and `.var["n_probes"]` (the gene's number).
    """
    require_one_block(adata)
    for name, value in (("method", method), ("shared", shared), ("unannotated", unannotated)):
        if value not in CHOICES[name]:
            raise unknown(f"choice for {name}=", value, CHOICES[name])
    if by == "symbol" and by not in adata.var:
        raise InputError(
            "The features have no gene symbols. Read the data with platform= (--platform), or name the column of var "
            "that holds the genes with by=."
        )
    X = load_matrix(adata, layer)
    symbols = _symbols(adata.var[column_name(adata.var, by)], shared)
    ids = np.asarray(adata.var_names, dtype=object)
    used = np.flatnonzero(symbols.notna() & ((symbols != "") | (unannotated == "keep")))
    if not (symbols.fillna("") != "").any():
        raise InputError(f"No probe has one gene in {by!r}. Name another column with by=, or use shared='keep'.")
    codes, genes = pd.factorize(symbols.where(symbols != "", ids).to_numpy()[used])
    n_probes = np.bincount(codes)
    if method == "highest":
        totals, missing, _ = (each[used] for each in tally(X, 0))
        means = totals / np.maximum(X.shape[0] - missing, 1)
        order = np.lexsort((-means, missing == X.shape[0], missing > X.shape[0] / 2, codes))
        used, codes = used[order[n_probes.cumsum() - n_probes]], np.arange(len(genes))
        values = X[:, used]
    else:
        values = _combined(X, used, codes, method)
    probes = pd.DataFrame({"probes": ids[used], "symbol": symbols.to_numpy()[used]}).groupby(codes)
    var = probes.agg({"symbol": "first", "probes": SEPARATOR.join}).assign(n_probes=n_probes)
    log.info("Made %s features of %s of the %s probes.", f"{len(genes):,}", f"{n_probes.sum():,}", f"{len(ids):,}")
    return AnnData(
        sparse.csr_matrix(values) if sparse.issparse(values) else values,
        obs=adata.obs.copy(),
        var=var.set_axis(pd.Index(genes, dtype=object)),
        uns={DECLARED: adata.uns[DECLARED]} if layer is None and DECLARED in adata.uns else None,
    )


def _symbols(column: pd.Series, shared: str) -> pd.Series:
    """Each probe's gene: empty where it has none, and missing where it is dropped for having several."""
    cells = column.astype(object).map(spelt, na_action="ignore")
    symbols = pd.Series([tidy_symbols(cell) for cell in cells.fillna("")], dtype=object)
    if shared == "first":
        return symbols.str.partition(SEPARATOR)[0].astype(object)
    return symbols if shared == "keep" else symbols.mask(symbols.str.contains(SEPARATOR))


def _combined(X: Matrix, used: Ints, codes: Ints, method: str) -> Matrix:
    n_probes = np.bincount(codes)
    members = sparse.csr_array((np.ones(len(used)), (used, codes)), shape=(X.shape[1], len(n_probes)))
    parts = []
    for rows in row_blocks(X):
        totals, missing = (each @ members for each in without_gaps(X[rows]))
        if sparse.issparse(X):
            # Only the stored sums and the gaps can differ from 0.
            places = (abs(totals) + missing).nonzero()
            values: Floats = np.empty(0)
            if len(places[0]):
                values = pooled(totals[places], n_probes[places[1]] - missing[places], method)
            parts.append(sparse.csr_array((values, places), shape=totals.shape, dtype=X.dtype))
        else:
            parts.append(pooled(totals, n_probes - missing, method).astype(X.dtype))
    return sparse.vstack(parts, format="csr") if sparse.issparse(X) else np.vstack(parts)
