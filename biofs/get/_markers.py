"""The panel, the runners-up, and why any feature is in or out."""

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.errors import unknown
from biofs.base.options import whole
from biofs.get._record import readable, symbols, table_of, with_symbols
from biofs.record import Run, read_run

CONSISTENT_SIGN = 0.9


def markers(adata: AnnData, key: str | None = None, *, runners_up: int = 0) -> pd.DataFrame:
    """The markers, best first, indexed by feature.

    Parameters
    ----------
    runners_up
        Also list this many (at most 20) of the features that came closest; `selected` tells them apart.

    Returns
    -------
    `symbol` where known; `direction` and `effect`, which come from the samples that chose the markers and so are
    optimistic; the selector's own figures, as in :func:`features`; and after an evaluation `outer_frequency`, the share
    of outer folds that chose the feature.
    """
    record = read_run(adata, key)
    runners_up = whole("runners_up", runners_up, 0)
    table = readable(record.tables["markers"].head(len(record.markers) + runners_up), record).set_index("feature")
    table = table[[name for name in ("symbol", "direction", "effect") if name in table]]
    if "features" in record.tables:
        own = record.tables["features"]
        own = readable(own[own["feature"].isin(table.index)], record).set_index("feature")
        table = table.join(own.drop(columns=table.columns, errors="ignore"))
    table = _with_outer_frequency(table, record)
    return table.assign(selected=np.arange(len(table)) < len(record.markers)) if runners_up else table


def features(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """The selector's figures for every feature that it has any for, the markers first.

    For StackFeat: `weight` (the mean coefficient over all folds), `frequency` (the share of folds that chose it), their
    ranks, `sign_consistency` and `borderline`. For HCVR: `relevance` and `votes`. Also `selected` and, after an
    evaluation, `outer_frequency`.
    """
    record = read_run(adata, key)
    table = readable(table_of(record, "features"), record).set_index("feature")
    return with_symbols(_with_outer_frequency(table.assign(selected=table.index.isin(record.markers)), record), adata)


def _with_outer_frequency(table: pd.DataFrame, record: Run) -> pd.DataFrame:
    if record.evaluation is None:
        return table
    chosen = record.evaluation.tables["panels"]["feature"].astype(object).value_counts()
    return table.assign(
        outer_frequency=chosen.reindex(table.index, fill_value=0) / len(record.evaluation.tables["folds"])
    )


def marker_lists(adata: AnnData, key: str | None = None) -> dict[str, list[str]]:
    """The markers by direction, in the form that `sc.pl.dotplot` and `sc.pl.heatmap` take."""
    table = markers(adata, key)
    return {str(direction): list(rows.index) for direction, rows in table.groupby("direction")}


def search(adata: AnnData, text: str, most: int = 50) -> pd.DataFrame:
    """The features whose id or gene symbol contains `text`, in any letter case; exact matches first."""
    wanted = text.strip().lower()
    columns = [pd.Series(adata.var_names)] + [adata.var[name] for name in ("symbol",) if name in adata.var]
    folded = [column.astype(object).fillna("").astype(str).str.lower() for column in columns]
    found = np.flatnonzero(np.any([each.str.contains(wanted, regex=False) for each in folded], axis=0))
    inexact = np.all([each.iloc[found] != wanted for each in folded], axis=0)
    names = adata.var_names[found[np.argsort(inexact, kind="stable")[:most]]].rename("feature")
    return pd.DataFrame({"symbol": symbols(adata, names)}, index=names)


def explain(adata: AnnData, feature: str, key: str | None = None) -> str:
    """Why a feature is in the panel or not, in a sentence."""
    record = read_run(adata, key)
    own = record.tables.get("features", pd.DataFrame({"feature": []}))
    rows = own[own["feature"] == feature]
    if rows.empty and feature not in adata.var_names:
        raise unknown("feature", feature, adata.var_names[:100_000])
    selected = feature in record.markers
    row = None if rows.empty else rows.iloc[0]
    if "lists" in record.tables:
        reason = "no fold ever chose it" if row is None else _stackfeat_reason(row, record, selected)
    elif "sweep" in record.tables:
        reason = "it does not vary" if row is None else _hcvr_reason(row, record, selected)
    else:
        reason = f"{record.method} {'chose' if selected else 'did not choose'} it"
    return f"{'In' if selected else 'Not in'} the panel: {reason}."


def _stackfeat_reason(row: pd.Series, record: Run, selected: bool) -> str:
    lists = record.tables["lists"]
    m = lists.loc[(lists["iteration"] == record.facts["n_iter"]) & (lists["target"] == row["target"]), "m"].max()
    ranks = f"rank {row['weight_rank']} by weight and {row['count_rank']} by count, with m = {m}"
    strong, frequent = row["weight_rank"] <= m, row["count_rank"] <= m
    if strong and frequent:
        is_sized = record.params["n_markers"] is not None
        why_not = "trimmed to the size asked for" if is_sized else "not in most resamples of the iterations"
        reason = "both strong and often chosen" if selected else f"in both top lists, but {why_not}"
    elif selected:
        reason = "just outside a top list, but in both in most resamples of the iterations"
        reason += ", or the best marker of its class" * (len(record.targets) > 1)
    elif strong:
        reason = f"infrequent: its weight is large, but others were chosen more often than its {row['frequency']:.0%}"
    elif frequent and row["sign_consistency"] < CONSISTENT_SIGN:
        reason = "sign-inconsistent: it is often chosen, but its signs differ and its weights cancel"
    elif frequent:
        reason = "often chosen with a steady sign, but its weight is too small"
    else:
        reason = "neither strong enough nor chosen often enough"
    return f"{reason} ({ranks}{'; borderline' if row['borderline'] else ''})"


def _hcvr_reason(row: pd.Series, record: Run, selected: bool) -> str:
    threshold, votes = record.facts["threshold"], record.tables["votes"]
    relevance = f"its relevance of {row['relevance']:.3f}"
    if row["relevance"] < threshold and not selected:
        return f"{relevance} is below the threshold of {threshold:g}"
    is_kept = votes.loc[(votes["threshold"] == threshold) & (votes["feature"] == row["feature"]), "kept"].any()
    if selected:
        return f"{relevance} reaches the threshold of {threshold:g}, and it won the vote"
    if is_kept:
        return "it won the vote, but was trimmed to the number of markers allowed"
    return f"redundant: {relevance} reaches the threshold, but it lost the vote to stronger features that it resembles"
