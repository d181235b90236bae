"""The panel, the runners-up, and why any feature is in or out."""

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.errors import unknown
from biofs.base.options import whole
from biofs.get._record import feature_blocks, readable, symbols, table_of, with_symbols
from biofs.record.store import read_run
from biofs.record.types import Run
from biofs.study.scale import LEFT_OUT
from biofs.tl._associations import MARKER_FIGURES


def markers(adata: AnnData, key: str | None = None, *, runners_up: int = 0) -> pd.DataFrame:
    """The markers, best first, indexed by feature.

    Parameters
    ----------
    runners_up
        Also list this many (at most 20) of the features that came closest; `selected` tells them apart.

    Returns
    -------
    `symbol` and `block` where known; `direction` and `effect`, which come from the samples that chose the markers and
    so are optimistic; `log_fold_change`, `auc` (or `c_index`), `p_value` and `q_value`, as in `tl.associations`;
    the selector's own figures, as in :func:`features`; and after an evaluation `outer_frequency`, the share
    of outer folds that chose the feature. Where any has non-detects, `detected_<class>` is the share of each class in
    which it was detected (`detected`, for an outcome without classes).
    """
    record = read_run(adata, key)
    runners_up = whole("runners_up", runners_up, 0)
    table = readable(record.tables["markers"].head(len(record.markers) + runners_up), record).set_index("feature")
    table = table[
        [
            name
            for name in ("symbol", "block", "direction", "effect", *MARKER_FIGURES, *record.detection_columns)
            if name in table
        ]
    ]
    table = table.rename(columns=record.detection_columns)
    if "features" in record.tables:
        own = record.tables["features"]
        own = readable(own[own["feature"].isin(table.index)], record).set_index("feature")
        table = table.join(own.drop(columns=table.columns, errors="ignore"))
    table = _with_outer_frequency(_with_significance(table, record), record)
    return table.assign(selected=np.arange(len(table)) < len(record.markers)) if runners_up else table


def features(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """The selector's figures for every feature that it has any for, the markers first.

    For StackFeat: `weight` (the mean coefficient over all folds), `frequency` (the share of folds that chose it), their
    ranks, `sign_consistency` and `borderline`. For HCVR: `relevance` and `votes`. Also `selected` and, after an
    evaluation, `outer_frequency`.

    Returns
    -------
    A table indexed by feature, with `symbol` and `block` where known.
    """
    record = read_run(adata, key)
    table = _with_significance(readable(table_of(record, "features"), record).set_index("feature"), record)
    return with_symbols(_with_outer_frequency(table.assign(selected=table.index.isin(record.markers)), record), adata)


def _with_significance(table: pd.DataFrame, record: Run) -> pd.DataFrame:
    if "associations" not in record.tables:
        return table
    tests = record.tables["associations"]
    tests = readable(tests[tests["feature"].isin(table.index)], record).set_index("feature")
    return table.join(tests.drop(columns=table.columns, errors="ignore"))


def _with_outer_frequency(table: pd.DataFrame, record: Run) -> pd.DataFrame:
    if record.evaluation is None:
        return table
    chosen = record.evaluation.tables["panels"]["feature"].astype(object).value_counts()
    return table.assign(
        outer_frequency=chosen.reindex(table.index, fill_value=0) / len(record.evaluation.tables["folds"])
    )


def marker_lists(adata: AnnData, key: str | None = None) -> dict[str, list[str]]:
    """The markers by direction, in the form that `sc.pl.dotplot` and `sc.pl.heatmap` take.

    Returns
    -------
    A dict from each direction to its markers' ids, best first.
    """
    table = markers(adata, key)
    return {str(direction): list(rows.index) for direction, rows in table.groupby("direction")}


def search(adata: AnnData, text: str, most: int = 50) -> pd.DataFrame:
    """The features whose id or gene symbol contains `text`, in any letter case; exact matches first.

    Returns
    -------
    Up to `most` rows indexed by feature, with `symbol`, and `block` where there are several.
    """
    wanted = text.strip().lower()
    columns = [pd.Series(adata.var_names)] + [adata.var[name] for name in ("symbol",) if name in adata.var]
    folded = [column.astype(object).fillna("").astype(str).str.lower() for column in columns]
    found = np.flatnonzero(np.any([each.str.contains(wanted, regex=False) for each in folded], axis=0))
    inexact = np.all([each.iloc[found] != wanted for each in folded], axis=0)
    names = adata.var_names[found[np.argsort(inexact, kind="stable")[:most]]].rename("feature")
    return with_symbols(pd.DataFrame({"symbol": symbols(adata, names)}, index=names), adata)


def explain(adata: AnnData, feature: str, key: str | None = None) -> str:
    """Why a feature is in the panel or not, in a sentence.

    Returns
    -------
    Text that starts with "In the panel" or "Not in the panel".
    """
    return ": ".join(explanation(adata, feature, key))


def explanation(adata: AnnData, feature: str, key: str | None = None) -> tuple[str, str]:
    """The two halves of :func:`explain`: in or out, and why.

    Returns
    -------
    Two strings, without the colon between them.
    """
    record = read_run(adata, key)
    own = record.tables.get("features", pd.DataFrame({"feature": []}))
    rows, selected = own[own["feature"] == feature], feature in record.markers
    if rows.empty and feature not in adata.var_names:
        raise unknown("feature", feature, adata.var_names[:100_000])
    reason = record.account.reason(None if rows.empty else rows.iloc[0], selected)
    if feature in (record.settings.include or ()):
        reason = "it is on the list to include"
    elif feature in (record.settings.exclude or ()):
        reason = "it is on the list to exclude"
    elif feature not in (record.settings.candidates or [feature]):
        reason = "it is not among the candidates"
    elif feature in record.facts.get("for_blocks", ()):
        why = "to fill that block's budget" if record.settings.budget else "as it adds to a far wider block's markers"
        reason = f"it is among the strongest of its block, and was taken {why}"
    elif record.settings.blocks and feature_blocks(adata, [feature])[0] not in record.settings.used_blocks:
        reason = "its block was left out"
    elif feature in record.facts.get("displaced", ()):
        reason = f"{record.label} chose it, but its place went to another block"
    elif feature in record.settings.set_aside:
        reason = "it was set aside as a clinical column; features= (--features) makes it a feature"
    elif "left_out" in record.tables and (record.tables["left_out"]["feature"] == feature).any():
        reason = LEFT_OUT
    return f"{'In' if selected else 'Not in'} the panel", f"{reason}."


def marker_stability(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """How often each marker was chosen, as far as the run can tell.

    `seeds` is the share of StackFeat's own folds, which reshuffle the same patients. `patients` is the share of outer
    folds, which each leave some patients out.

    Returns
    -------
    A table indexed by marker, with those of the two columns that the run has.
    """
    table = markers(adata, key).rename(columns={"frequency": "seeds", "outer_frequency": "patients"})
    return table[[name for name in ("seeds", "patients") if name in table]]
