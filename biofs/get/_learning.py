"""Whether more patients would help, and how many a validation needs."""

from typing import Any

import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError
from biofs.base.options import proper_fraction
from biofs.evaluation.learning import count_people, patients_to_validate
from biofs.get._record import evaluation_of
from biofs.get._verdict import interval
from biofs.record.held_out import scored_of
from biofs.record.replay import study_of
from biofs.record.store import read_run

SLIGHT = 0.02  # a gain in the score that is not worth doubling a study for
PRECISION, FINEST = 0.05, 0.005


def learning_curve(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """The table that `tl.learning_curve` stored.

    Returns
    -------
    A table indexed by the `share` of the training patients, with the columns that `tl.learning_curve` describes.
    """
    if (table := evaluation_of(read_run(adata, key)).tables.get("learning_curve")) is None:
        raise InputError("This run has no learning curve yet.", "Get one with bf.tl.learning_curve(adata).")
    return table.set_index("share")


def validation_size(adata: AnnData, key: str | None = None, *, precision: float = PRECISION) -> dict[str, Any]:
    """The size of a new cohort whose 95% interval for the score would be about ± `precision`.

    Returns
    -------
    `n_patients` and `n_samples`, for a cohort that is mixed like this one and gives the held-out `score`; `n_by_class`,
    the patients in each class or with an event; and `precision`.
    """
    if proper_fraction("precision", precision) < FINEST:
        raise InputError(f"These data cannot plan for a precision finer than {FINEST:g}.", "Ask for less.")
    record = read_run(adata, key)
    evaluation, study = evaluation_of(record), study_of(adata, record)
    score, scored = evaluation.figures["score"], scored_of(evaluation, study)
    people, cohort = patients_to_validate(scored, score, precision), scored.cohort
    times = people / count_people(cohort)
    return {
        "n_patients": people,
        "n_samples": round(times * len(cohort)),
        "n_by_class": {name: round(times * count) for name, count in cohort.people().items()},
        "score": score,
        "precision": precision,
    }


def learning_verdict(adata: AnnData, key: str | None = None, *, precision: float = PRECISION) -> list[str]:
    """In words: whether more patients would help, on what grounds, and the size of a validation cohort.

    Returns
    -------
    Sentences, the headline first. The size of a validation cohort is given only where there is a signal.
    """
    record, table = read_run(adata, key), learning_curve(adata, key)
    half, whole, label = table[table.index >= 0.5].iloc[0], table.iloc[-1], record.kind.metric_label
    if whole["score_low"] <= record.kind.chance:
        headline = "These data cannot say whether more patients would help: there is no evidence of signal to grow."
    elif whole["score"] > 1 - SLIGHT:
        headline = "More patients could add little to the score, which is near its ceiling."
    elif half["gain_low"] > 0 and half["gain"] >= SLIGHT:
        headline = "More patients would probably help: the score is still rising."
    elif half["gain_high"] < SLIGHT * 1.5:
        headline = "More patients would probably add little: the score has levelled off."
    elif half["gain"] >= SLIGHT:
        headline = "More patients may help: the score seems to be rising, but that could be chance."
    else:
        headline = "It is unclear whether more patients would help: the score barely rose, but is too noisy to tell."
    grounds = (
        f"From {half['n_patients']:,.0f} to {whole['n_patients']:,.0f} training patients, the held-out {label} "
        f"changed by {interval(half, 'gain', '+')}. Such curves flatten, so expect less from another step as large; "
        "beyond that, these data say nothing."
    )
    return [headline, grounds, *([validation_sentence(adata, key, precision)] if record.status == "signal" else [])]


def validation_sentence(adata: AnnData, key: str | None, precision: float) -> str:
    size, kind = validation_size(adata, key, precision=precision), read_run(adata, key).kind
    parts = [f"{count:,} in {name}" for name, count in size["n_by_class"].items() if count < size["n_patients"]]
    overlap = "; a patient can be in several" * (sum(size["n_by_class"].values()) > 1.1 * size["n_patients"] + 2)
    of_which = f" ({', '.join(parts)}{overlap * kind.has_classes})" if parts else ""
    return (
        f"To measure the {kind.metric_label} to within ±{precision:g}, a validation cohort like this one needs about "
        f"{size['n_patients']:,} patients{of_which}, and more if the score there "
        f"is below {size['score']:.2f}."
    )
