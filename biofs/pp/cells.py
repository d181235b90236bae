"""From single cells to one sample for each donor."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from biofs.base.errors import InputError, listing, unknown
from biofs.base.memory import require_memory
from biofs.base.options import as_list, whole
from biofs.base.types import Ints
from biofs.kernels.dense import tally
from biofs.outcomes.classes import MOST_CLASSES
from biofs.outcomes.columns import labels
from biofs.pp.shared import pooled, require_one_block
from biofs.scales.detection import detect_transform, is_whole
from biofs.study.annotation import column_name
from biofs.study.columns import Column
from biofs.study.matrix import DECLARED, load_matrix
from biofs.study.patients import named_patients
from biofs.study.sources import Samples

log = logging.getLogger("biofs")
METHODS = ("sum", "mean")


def pseudobulk(
    adata: AnnData,
    donor: str = "auto",
    *,
    by: str | Sequence[str] | None = None,
    min_cells: int = 10,
    method: str = "sum",
    layer: str | None = None,
) -> AnnData:
    """Sum each donor's cells, so that the samples are people and not cells.

    Parameters
    ----------
    donor
        Column of `obs` that names the donor. `"auto"` finds it as `groups="auto"` does.
    by
        Further columns to keep apart within a donor, such as condition and cell type.
    min_cells
        Samples of fewer cells are left out, as are cells without a donor or without a value in `by`.
    method
        `"sum"` takes raw counts. `"mean"` takes values on any scale.
    layer
        Layer to use instead of `X`, such as the one that holds the counts.

    Returns
    -------
    A new, dense AnnData. Its `obs` has `n_cells` and each column that is constant within every sample. A donor column
    that `groups="auto"` would not know by name is repeated as `donor`.
    """
    require_one_block(adata)
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    least, obs = whole("min_cells", min_cells), adata.obs
    X = load_matrix(adata, layer)
    if method == "sum" and not is_whole(X) and detect_transform(X) != "counts":
        layers = [name for name in adata.layers if name not in (None, layer)]
        choice = f" ({listing(layers)})" if layers else ""
        raise InputError(
            f"The values are not raw counts, so their sums would mean little. Name the layer of counts with layer="
            f"{choice}, or use method='mean'."
        )
    name = (
        next((each.column for each in named_patients(Samples(obs, None, None))), None)
        if donor == "auto"
        else column_name(obs, donor)
    )
    if name is None:
        raise InputError(f"No column is named like a donor's id. Name it with donor=: {listing(obs.columns, 12)}.")
    columns = list(dict.fromkeys([name, *(column_name(obs, each) for each in as_list(by))]))
    keys = pd.DataFrame({each: labels(obs[each]).to_numpy() for each in columns})
    samples = keys.groupby(columns).indices
    members = [rows for rows in samples.values() if len(rows) >= least]
    if not members:
        raise InputError(
            f"No combination of {listing(columns)} has {least:,} cells. Lower min_cells, or split by fewer columns."
        )
    if left_out := len(obs) - sum(map(len, members)):
        log.warning(
            "Left out %s cells that lack a value in %s or are in a sample of fewer than %s cells.",
            *(f"{left_out:,}", listing(columns), least),
        )
    require_memory(len(members) * X.shape[1] * X.dtype.itemsize, "Pseudobulk")
    values = np.empty((len(members), X.shape[1]), dtype=X.dtype)
    for position, rows in enumerate(members):
        totals, missing, _ = tally(X[rows], 0)
        values[position] = pooled(totals, len(rows) - missing, method)
    annotation = _annotation(obs, keys, members)
    if not any(Column.of(annotation[each]).names_person for each in annotation):
        annotation["donor"] = annotation[name]
    uns = {DECLARED: adata.uns[DECLARED]} if method == "mean" and layer is None and DECLARED in adata.uns else None
    return AnnData(values, obs=annotation, var=adata.var.copy(), uns=uns)


def _annotation(obs: pd.DataFrame, keys: pd.DataFrame, members: list[Ints]) -> pd.DataFrame:
    first, sizes = [rows[0] for rows in members], [len(rows) for rows in members]
    cells, leaders = np.concatenate(members), np.repeat(first, sizes)
    kept, mixed = {}, []
    for name, column in obs.items():
        codes, distinct = pd.factorize(column)
        if name in keys:
            kept[name] = pd.Categorical(keys[name].iloc[first])
        elif (codes[cells] == codes[leaders]).all():
            kept[name] = column.iloc[first].array
        elif len(distinct) <= MOST_CLASSES:
            mixed.append(name)
    if mixed:
        log.warning("Each sample mixes cells of different %s. To keep those apart, use by=.", listing(mixed))
    names = pd.Index(["_".join(parts) for parts in keys.iloc[first].to_numpy()], dtype=object)
    table = pd.DataFrame(kept, index=make_index_unique(names)).assign(n_cells=sizes)
    for name in table.select_dtypes("category"):
        table[name] = table[name].cat.remove_unused_categories()
    return table
