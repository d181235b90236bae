"""A result in plain words."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from biofs.evaluation.operating import percent
from biofs.record.store import read_run
from biofs.record.types import Evaluation, Run
from biofs.study import Finding, Settings

HIGH_STABILITY, LOW_STABILITY = 0.75, 0.4
GLOBAL_CHANGE = (
    "The samples' overall level and share of non-detects may earn credit (global_change), so depth or loading could "
    "pass for signal."
)


def verdict(adata: AnnData, key: str | None = None) -> list[str]:
    """Sentences that say how far to trust the markers. The first is the headline.

    Returns
    -------
    A list of strings.
    """
    record = read_run(adata, key)
    if record.settings.leaks:
        sentences = unsound(record.settings.leaks)
    elif record.evaluation is None:
        sentences = ["No held-out score: without an evaluation, nothing says whether these markers are real."]
    else:
        sentences = _held_out(record, record.evaluation)
    return [sentences[0], *waivers(record.settings), *emptiness(record), *sentences[1:]]


def unsound(leaks: Sequence[Finding]) -> list[str]:
    """Each leak that could not be closed, with its remedy."""
    first, *others = (f"{leak.finding} {leak.advice}" for leak in leaks)
    return [f"Unsound, so there is no score. {first}", *others]


def waivers(settings: Settings) -> list[str]:
    """The leaks that were left open at the user's word."""
    admitted = [GLOBAL_CHANGE] * settings.global_change
    return [f"Waived: {finding}" for finding in (*(each.finding for each in settings.waived), *admitted)]


def interval(figures: Mapping[str, Any], name: str, sign: str = "") -> str:
    """One of `performance`'s figures with its interval, as every result words it.

    Returns
    -------
    Text such as "0.82 (95% interval 0.64 to 0.95)".
    """
    low, high = figures[f"{name}_low"], figures[f"{name}_high"]
    return f"{figures[name]:{sign}.2f} (95% interval {low:{sign}.2f} to {high:{sign}.2f})"


def share(figures: Mapping[str, Any], name: str, between: str = " to ") -> str:
    """A share with its interval in brackets. Rounding never makes it 0 or 100%."""

    def decimals(value: float, nearest: float) -> int:
        gap = min(value, 1 - value)
        return 0 if gap < 1e-9 else sum(gap < nearest / 10**power for power in range(4))

    if np.isnan(figures[name]):
        return "undefined"
    values, least = (
        [figures[each] for each in (name, f"{name}_low", f"{name}_high") if each in figures],
        decimals(figures[name], 0.02),
    )
    value, *ends = (f"{100 * each:.{max(least, decimals(each, 0.006))}f}" for each in values)
    return f"{value}% ({between.join(ends)})" if ends else f"{value}%"


def gain_sentences(figures: Mapping[str, Any]) -> list[str]:
    if "gain" not in figures:
        return []
    alone, gain = interval(figures, "covariates_score"), interval(figures, "gain", "+")
    return [f"The covariates alone reach {alone}; the markers add {gain}."]


def _held_out(record: Run, evaluation: Evaluation) -> list[str]:
    figures, label, chance = evaluation.figures, record.kind.metric_label, record.kind.chance
    score = f"{label} {interval(figures, 'score')}"
    if "n_studies" in figures:
        score += f", leaving out each of {figures['n_studies']} studies"
    elif (compared := figures.get("n_compared")) is not None:
        within = " for a pair of samples from one patient" if figures.get("scored_for") == "pair" else " within batches"
        score += within + f", on {compared:,} of {record.n_samples:,} samples" * (compared < record.n_samples)
    if figures["score_low"] <= chance:
        sentences = [f"No evidence of signal: held-out {score}, and chance is {chance:g}."]
        if record.markers:
            sentences.append("Markers like these also turn up in random data, so do not report them as findings.")
    elif record.status == "no_signal":
        sentences = [f"No evidence that the markers add to the covariates: together they reach a held-out {score}."]
    else:
        sentences = [f"Held-out {score}{', covariates included' if 'gain' in figures else ''}; chance is {chance:g}."]
    sentences += [
        *_given_lists(record),
        *_pairing(figures, label),
        *gain_sentences(figures),
        *block_sentences(figures, label),
    ]
    if "n_studies" in figures:
        low, high, within = figures["new_study_low"], figures["new_study_high"], figures["within_score"]
        own = "" if np.isnan(within) else f" Cross-validation within single studies gives {within:.2f}."
        sentences.append(f"In a new study, expect {low:.2f} to {high:.2f}.{own}")
    if "p_value" in figures:
        sentences.append(f"Against {figures['permutations']:,} shuffles of the outcome, p = {figures['p_value']:.2g}.")
    if "sensitivity" in figures and record.markers:
        sentences.append(
            f"Held-out sensitivity is {share(figures, 'sensitivity')} and specificity {share(figures, 'specificity')}"
            + (f", at a threshold set for {percent(aim.level)} {aim.rate}." if (aim := evaluation.aim) else ".")
        )
        weighted = [figures.get(f"{name}_within_batches", np.nan) for name in ("sensitivity", "specificity")]
        if sum(weighted) < figures["sensitivity"] + figures["specificity"] - 0.05:
            sentences.append("The batches flatter these: within batches they are {:.0%} and {:.0%}.".format(*weighted))
    if "correlation" in figures:
        sentences.append(f"Held-out predictions correlate with the outcome at {figures['correlation']:.2f}.")
    if record.status == "signal" and not np.isnan(slope := figures.get("calibration_slope", np.nan)):
        sentences.append(f"The held-out calibration slope is {slope:.2f}, where 1 is right and less is too sure.")
    if not np.isnan(stability := figures["stability"]):
        others = (
            "much the same"
            if stability >= HIGH_STABILITY
            else "mostly other"
            if stability < LOW_STABILITY
            else "partly other"
        )
        sentences.append(
            f"Stability is {interval(figures, 'stability')}: leaving some patients out gives {others} markers."
        )
    sizes = evaluation.tables["sizes"]
    better = sizes[(sizes["gain_low"] > 0) & (sizes["size"] > figures["n_markers"]) & (sizes["score_low"] > chance)]
    if len(better):
        size = better["size"].iloc[0]
        sentences.append(
            f"A larger panel is clearly better: {size} markers add {interval(better.iloc[0], 'gain', '+')}. "
            f"Ask for them with n_markers={size} (--n-markers {size})."
        )
    return sentences


def block_sentences(figures: Mapping[str, Any], label: str) -> list[str]:
    if "best_block" not in figures:
        return []
    best = f"the best one alone ({figures['best_block']!r}, {label} {figures['best_block_score']:.2f})"
    gain = interval(figures, "gain_over_best", "+")
    if figures["gain_over_best_low"] > 0:
        return [f"The blocks together beat {best}, by {gain}."]
    if figures["gain_over_best_high"] < 0:
        return [f"The blocks together do worse than {best}: the difference is {gain}."]
    return [f"No evidence that the blocks together beat {best}: the difference is {gain}."]


def _given_lists(record: Run) -> list[str]:
    if source := record.facts.get("list_from"):
        return [f"This score is optimistic: most of the given list is what {source} chose with these same samples."]
    if record.settings.include or record.settings.candidates:
        return [
            "A list of markers was given. If it was chosen by looking at these same samples, it flatters the score."
        ]
    return []


def _pairing(figures: Mapping[str, Any], label: str) -> list[str]:
    if figures.get("scored_for") == "pair":
        return ["That score needs the patient's other sample. Without batch= (--batch), it is for one sample alone."]
    if "paired_score" not in figures:
        return []
    return [
        "That score is for one sample on its own. For a pair of samples from one patient, set against each other, "
        f"the {label} is {interval(figures, 'paired_score')}."
    ]


def emptiness(record: Run) -> list[str]:
    """Why the panel is empty, if it is.

    Returns
    -------
    Sentences; none if the panel has markers.
    """
    return [] if record.markers else [f"The panel is empty: {record.account.why_empty()}."]
