"""Replaying a run: StackFeat's iterations, HCVR's thresholds, and the curve that sized a panel."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError
from biofs.get._record import readable, table_of, with_symbols
from biofs.record.store import read_run


@dataclass(frozen=True)
class Step:
    """One StackFeat iteration."""

    summary: pd.Series  # its row of `iterations`
    lists: pd.DataFrame  # the features in a top list, by weight, with `top_weight`, `top_count` and `selected`
    panel: list[str]
    entered: list[str]
    left: list[str]
    features_per_fold: list[int]  # summed over the targets


def iterations(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """A row per StackFeat iteration.

    `selection_score` comes from the samples that chose the markers and is no estimate of performance; `change` is its
    absolute change. `paper_rule` and `converged` say where the stop rules held, and `agreement` how well the panel
    survives resampling of the iterations so far. All these are about the paper's panel, of `paper_size` markers.

    Returns
    -------
    A table indexed by iteration, from 1.
    """
    table = table_of(read_run(adata, key), "iterations").set_index("iteration")
    return table.assign(change=table["selection_score"].diff().abs())


def _summary(adata: AnnData, number: int, key: str | None) -> pd.Series:
    summaries = iterations(adata, key)
    if number not in summaries.index:
        raise InputError(f"The run has iterations 1 to {len(summaries)}, not {number}.")
    return summaries.iloc[number - 1]


def iteration(adata: AnnData, number: int, key: str | None = None) -> Step:
    """Iteration `number`, counted from 1: both top lists, the panel, and what entered and left it.

    Returns
    -------
    A `Step`: `summary`, `lists`, `panel`, `entered`, `left` and `features_per_fold`.
    """
    record, summary = read_run(adata, key), _summary(adata, number, key)
    lists, folds = record.tables["lists"], record.tables["folds"]

    def panel(at: int) -> list[str]:
        rows = lists[(lists["iteration"] == at) & (lists["place"] > 0)]
        return list(dict.fromkeys(rows.sort_values("place")["feature"]))

    rows = readable(lists[lists["iteration"] == number].sort_values(["target", "weight_rank"]), record)
    rows = rows.assign(
        top_weight=rows["weight_rank"] <= rows["m"],
        top_count=rows["count_rank"] <= rows["m"],
        selected=rows["place"] > 0,
    )
    now, before = panel(number), panel(number - 1)
    return Step(
        summary=summary,
        lists=with_symbols(rows.drop(columns=["iteration", "place"]).set_index("feature"), adata),
        panel=now,
        entered=[name for name in now if name not in before],
        left=[name for name in before if name not in now],
        features_per_fold=folds[folds["iteration"] == number].groupby("fold")["n_features"].sum().tolist(),
    )


def survival(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """Whether each feature was in the panel at each iteration: the final markers, then any that ever were.

    Returns
    -------
    A table of booleans, features x iterations.
    """
    table_of(record := read_run(adata, key), "lists")
    return record.account.presence()


def history(adata: AnnData, feature: str, key: str | None = None) -> pd.DataFrame:
    """One feature over the iterations: its summed `weight` and `count`, their means per fold so far, and `selected`.

    With several classes these are for the class that it marks best.

    Returns
    -------
    A table indexed by iteration: `weight`, `count`, `mean_weight`, `frequency` and `selected`.
    """
    record = read_run(adata, key)
    choices, own, lists = table_of(record, "choices"), record.tables["features"], record.tables["lists"]
    target = own.loc[own["feature"] == feature, "target"]
    rows = choices[(choices["feature"] == feature) & choices["target"].isin(target)].set_index("iteration")
    numbers = pd.RangeIndex(1, record.facts["n_iter"] + 1, name="iteration")
    table = rows[["weight", "count"]].reindex(numbers, fill_value=0).cumsum()
    folds = numbers * record.facts["n_folds"]
    selected = numbers.isin(lists.loc[(lists["feature"] == feature) & (lists["place"] > 0), "iteration"])
    return table.assign(mean_weight=table["weight"] / folds, frequency=table["count"] / folds, selected=selected)


def size_curve(adata: AnnData, key: str | None = None, *, iteration: int | None = None) -> pd.DataFrame:
    """A row per panel size that StackFeat or forward selection tried: `correlation`, its `se`, and `chosen`.

    Each of the method's own folds predicts the samples that it left out from its own first few choices; `correlation`
    is that of these predictions with the outcome. It sets the size, so it is optimistic: see `sizes` for a fair curve.
    For StackFeat it is the curve after `iteration`, by default the last.

    Returns
    -------
    A table indexed by size.
    """
    record = read_run(adata, key)
    if "size_curve" not in record.tables:
        raise InputError("This run has no size curve. Make a new run of StackFeat or of forward selection.")
    table, size = record.tables["size_curve"].set_index("size"), record.facts["size"]
    if "iteration" in table or iteration is not None:
        step = _summary(adata, record.facts.get("n_iter", 1) if iteration is None else iteration, key)
        table, size = table[table["iteration"] == step.name].drop(columns="iteration"), step["n_markers"]
    return table.assign(chosen=table.index == size)


def sweep(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """A row per HCVR threshold: `n_features`, `chosen`, and where it was tuned `cv_score` and `cv_se`.

    The best `cv_score` chose the threshold, so it is optimistic.

    Returns
    -------
    A table indexed by threshold.
    """
    record = read_run(adata, key)
    table = table_of(record, "sweep").set_index("threshold")
    return table.assign(chosen=table.index == record.facts["threshold"])


def votes(adata: AnnData, threshold: float | None = None, key: str | None = None) -> pd.DataFrame:
    """The features that reach a threshold of the sweep (by default the chosen one): `relevance`, `votes`, `kept`.

    Returns
    -------
    A table indexed by feature.
    """
    record = read_run(adata, key)
    table, swept = table_of(record, "votes"), record.tables["sweep"]["threshold"]
    threshold = record.facts["threshold"] if threshold is None else threshold
    if not np.isclose(swept, threshold).any():
        raise InputError(f"The run did not try the threshold {threshold:g}. See get.sweep for those that it did.")
    rows, own = table[np.isclose(table["threshold"], threshold)], record.tables["features"]
    rows = readable(rows.drop(columns="threshold"), record).set_index("feature")
    if "relevance" not in rows:
        own = readable(own[own["feature"].isin(rows.index)], record).set_index("feature")
        rows.insert(0, "relevance", own["relevance"])
    return with_symbols(rows, adata)


def cutoffs(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """For each target, the absolute `weight` and the `frequency` of the last feature in StackFeat's final top lists.

    Returns
    -------
    A table indexed by target.
    """
    record = read_run(adata, key)
    lists = iteration(adata, record.facts.get("n_iter", 1), key).lists
    lists = lists.assign(
        target=lists.get("target", record.targets[0]),
        weight=lists["weight"].abs().where(lists["top_weight"]),
        frequency=lists["frequency"].where(lists["top_count"]),
    )
    return lists.groupby("target")[["weight", "frequency"]].min()


def kept(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """Whether HCVR keeps each feature at each threshold: the markers, then any that some threshold keeps.

    Returns
    -------
    A table of booleans, features x thresholds.
    """
    table_of(record := read_run(adata, key), "votes")
    return record.account.presence()
