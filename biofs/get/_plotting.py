"""Summaries that only the figures need."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.get._markers import markers
from biofs.get._matrix import values
from biofs.get._performance import predictions
from biofs.get._record import symbols
from biofs.get._steps import iteration
from biofs.record import read_run

QUANTILES = {"lowest": 0.05, "lower": 0.25, "median": 0.5, "upper": 0.75, "highest": 0.95}


def gene_symbols(adata: AnnData, features: Sequence[str]) -> list[str]:
    """Each feature's gene symbol; an empty string where it has none, or none that differs from its id."""
    found = symbols(adata, pd.Index(features, dtype=object))
    return ["" if symbol == feature else symbol for feature, symbol in zip(features, found, strict=True)]


def marker_stability(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """How often each marker was chosen, as far as the run can tell.

    `seeds` is the share of StackFeat's own folds, which reshuffle the same patients. `patients` is the share of outer
    folds, which each leave some patients out.
    """
    table = markers(adata, key).rename(columns={"frequency": "seeds", "outer_frequency": "patients"})
    return table[[name for name in ("seeds", "patients") if name in table]]


def cutoffs(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """For each target, the absolute `weight` and the `frequency` of the last feature in StackFeat's final top lists."""
    record = read_run(adata, key)
    lists = iteration(adata, record.facts.get("n_iter", 1), key).lists
    lists = lists.assign(
        target=lists.get("target", record.targets[0]),
        weight=lists["weight"].abs().where(lists["top_weight"]),
        frequency=lists["frequency"].where(lists["top_count"]),
    )
    return lists.groupby("target")[["weight", "frequency"]].min()


def mean_predictions(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """Each sample's `observed` value and its out-of-fold `score`, averaged over the repeats."""
    return predictions(adata, key).groupby(level=0, sort=False)[["observed", "score"]].mean()


def distributions(adata: AnnData, features: Sequence[str], key: str | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Standardised values by group of the outcome, and their quantiles.

    The groups are the classes, the thirds of a continuous outcome, or an event by the median event time against none.

    Returns
    -------
    Samples x features, indexed by group; and the 5, 25, 50, 75 and 95% quantiles, indexed by group and feature.
    """
    table, outcome = values(adata, features, key)
    table = (table - table.mean()) / table.std().replace(0, 1)
    groups = _groups(outcome)
    table = table.set_axis(pd.CategoricalIndex(groups, name="group"))[groups.notna().to_numpy()]
    by_group = table.groupby(level=0, observed=True)
    return table, pd.DataFrame({name: by_group.quantile(q).stack() for name, q in QUANTILES.items()})


def _groups(outcome: pd.DataFrame) -> pd.Series:
    observed = outcome["observed"]
    if isinstance(observed.dtype, pd.CategoricalDtype):
        return observed
    if "event" in outcome:
        # Someone censored before the landmark could belong to either group, and so is in neither.
        landmark = observed[outcome["event"]].median()
        codes = np.where(observed > landmark, 0, np.where(outcome["event"], 1, -1))
        return pd.Series(
            pd.Categorical.from_codes(codes, [f"{s} by time {landmark:.4g}" for s in ("no event", "event")])
        )
    ranges = observed.groupby((observed.rank() - 0.5) * 3 // len(observed))
    names = [
        f"{low:.6g}" if low == high else f"{low:.4g} to {high:.4g}" for low, high in ranges.agg(["min", "max"]).values
    ]
    text = np.array(names, dtype=object)[ranges.ngroup()]
    return pd.Series(pd.Categorical(text, list(dict.fromkeys(names))))
