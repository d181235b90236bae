"""A run across several assays: what each supplies, and what it is worth."""

import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError
from biofs.record.store import read_run

FIGURES = [f"{name}{end}" for name in ("score", "loss", "gain") for end in ("", "_low", "_high")]


def blocks(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """A row per block of a run on several assays.

    Returns
    -------
    `n_features`, `n_samples` (those that have the block), `n_markers` and the list of its `markers`. After an
    evaluation, on the same folds and each with `_low` and `_high` ends of a 95% interval: `score`, held out, of the
    whole procedure on this block alone; `loss`, by which the score of all the blocks falls without it; and `gain`, by
    which all the blocks beat it alone. These are NaN before that, and for a block that was left out.
    """
    record = read_run(adata, key)
    if "blocks" not in record.tables:
        raise InputError("This run has one block of features.", "Join several assays with bf.pp.stack (--block).")
    table = record.tables["blocks"].astype({"block": object}).set_index("block")
    chosen = record.tables["markers"].head(len(record.markers))
    markers = [chosen["feature"][chosen["block"] == name].tolist() for name in table.index]
    table = table.assign(n_markers=list(map(len, markers)), markers=markers)
    if record.evaluation and "blocks" in record.evaluation.tables:
        table = table.join(record.evaluation.tables["blocks"].astype({"block": object}).set_index("block"))
    return table.reindex(columns=["n_features", "n_samples", "n_markers", "markers", *FIGURES])
