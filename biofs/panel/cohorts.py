"""Validation in one or several cohorts, and what they add up to."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from biofs.base.errors import listing
from biofs.get._verdict import interval
from biofs.kernels.meta import Z_95, random_effects
from biofs.outcomes import KINDS
from biofs.panel.recognition import telling_names
from biofs.panel.schema import PanelFile
from biofs.panel.scoring import own_status
from biofs.panel.validation import Validation
from biofs.record.types import status_of

FORMAT_VERSION = 1
MEANS = ("score", "sensitivity", "specificity", "balanced_accuracy")


def summary(file: PanelFile, cohorts: Mapping[str, Validation]) -> dict[str, Any]:
    """The contents of `summary.json`, apart from the options and versions."""
    each = {name: cohort.figures for name, cohort in cohorts.items()}
    if len(each) == 1:
        (only,) = each.values()
        overall = {name: only[name] for name in ("status", "verdict", "score", "score_low", "score_high")}
    else:
        overall = _pooled(file, each)
        overall["verdict"] += _shared_samples(cohorts)
    panel = {"markers": [term.name for term in file.markers], "status": own_status(file), "verdict": file.verdict}
    return {
        "format": "biofs validation",
        "format_version": FORMAT_VERSION,
        "metric": KINDS[file.outcome.kind].metric,
        **overall,
        "cohorts": each,
        "panel": panel | {"performance": file.performance, "provenance": file.provenance},
    }


def figure_table(cohorts: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    """A row for each cohort that has a score."""
    return pd.DataFrame.from_dict({name: each for name, each in cohorts.items() if each["score"] is not None}, "index")


def _pooled(file: PanelFile, cohorts: dict[str, dict[str, Any]]) -> dict[str, Any]:
    kind, table = KINDS[file.outcome.kind], figure_table(cohorts)
    unsound = [name for name in cohorts if name not in table.index]
    left_out = [f"Unsound, and so without a score: {listing(unsound)}."] * bool(unsound)
    if table.empty:
        return {"status": "unsound", "verdict": left_out} | dict.fromkeys(["score", "score_low", "score_high"])
    if len(table) == 1:
        only = cohorts[table.index[0]]
        headline = f"In {table.index[0]} alone. {only['verdict'][0]}"
        kept = {name: only[name] for name in ("status", "score", "score_low", "score_high")}
        return kept | {"verdict": [headline, *left_out, *only["verdict"][1:]]}
    from biofs.evaluation.studies import pooled_score  # its module loads scikit-learn

    figures: dict[str, Any] = pooled_score(table, kind.lowest) | {"n_samples": int(table["n_samples"].sum())}
    figures |= {
        f"mean_{name}": float(table[name].mean()) for name in MEANS if name in table and table[name].notna().all()
    }
    # Pooling on the logit scale tends to come out above the plain mean, so neither is given alone.
    score = f"mean {kind.metric_label} {figures['mean_score']:.2f}, pooled {interval(figures, 'score')}"
    sentences = [
        f"The cohorts range from {table['score'].min():.2f} to {table['score'].max():.2f}. In a further one, expect "
        f"{figures['new_study_low']:.2f} to {figures['new_study_high']:.2f} (I² {figures['heterogeneity']:.0%})."
    ]
    if "gain" in table:
        figures |= _ends(pooled_score(table, -np.inf, "gain"), "gain")
        sentences.append(f"The markers add {interval(figures, 'gain', '+')} to the covariates alone.")
    if "hazard_ratio" in table:
        ratios = table[["hazard_ratio", "hazard_ratio_low", "hazard_ratio_high"]].dropna()
        if len(ratios) > 1:
            figures |= _pooled_ratio(ratios)
            some = f", in the {len(ratios)} cohorts that have one" * (len(ratios) < len(table))
            sentences.append(f"The pooled hazard ratio at the frozen cut is {interval(figures, 'hazard_ratio')}{some}.")
    if "mean_balanced_accuracy" in figures:
        sentences.append(
            "At the frozen threshold, the mean sensitivity is {mean_sensitivity:.0%} and the mean specificity "
            "{mean_specificity:.0%}.".format(**figures)
        )
    status, where = status_of(figures, kind), f"{len(table)} cohorts of {figures['n_samples']:,} samples"
    if status == "no_signal" and (table["status"] == "signal").all():
        # A few cohorts that differ give a wide summary, however clear each one is.
        status, headline = "signal", f"A signal in each of {where}, but of unlike strength: {score}."
    elif figures["score_low"] <= kind.chance:
        headline = f"No evidence of signal in {where}: {score}."
    elif status == "no_signal":
        headline = f"No evidence that the markers add to the covariates in {where}: together they reach a {score}."
    else:
        headline = f"External validation in {where}: {score}{', covariates included' * ('gain' in figures)}."
    return figures | {"status": status, "verdict": [headline, *left_out, *sentences, *by_cohort(cohorts, "caveats")]}


def _ends(figures: dict[str, float], name: str) -> dict[str, float]:
    return {each: figures[each] for each in (name, f"{name}_low", f"{name}_high")}


def _pooled_ratio(ratios: pd.DataFrame) -> dict[str, float]:
    effect, low, high = np.log(ratios.to_numpy(dtype=float)).T
    pooled = random_effects(effect, ((high - low) / 2 / Z_95) ** 2)
    return dict(zip(ratios.columns, np.exp([pooled.effect, *pooled.interval()]).tolist(), strict=True))


def by_cohort(cohorts: Mapping[str, Mapping[str, Any]], part: str) -> list[str]:
    """Each of the cohorts' `"caveats"` or `"notes"` once, with the cohorts that it concerns."""
    told: dict[str, list[str]] = {}
    for name, figures in cohorts.items():
        for sentence in figures[part]:
            told.setdefault(sentence, []).append(name)
    return [text if len(names) == len(cohorts) else f"{', '.join(names)}: {text}" for text, names in told.items()]


def _shared_samples(cohorts: Mapping[str, Validation]) -> list[str]:
    names = {name: set(each.scores.index[telling_names(each.scores.index)]) for name, each in cohorts.items()}
    return [
        f"{first} and {second} share {len(shared):,} sample names. If these are the same patients, the pooled interval "
        "is too narrow."
        for first, second in combinations(names, 2)
        if (shared := names[first] & names[second])
    ]
