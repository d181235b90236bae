"""What a clinician asks of held-out predictions: operating points, net benefit and subgroups."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError
from biofs.base.options import proper_fraction
from biofs.evaluation import operating
from biofs.evaluation.operating import RATES, Aim, percent, require_two_classes
from biofs.evaluation.statistics import Scored, share_interval, with_interval
from biofs.evaluation.subgroups import subgroup_scores
from biofs.get._record import evaluation_of
from biofs.get._verdict import share
from biofs.record.held_out import scored_of, tested_rows
from biofs.record.replay import study_of
from biofs.record.store import read_run
from biofs.record.types import Evaluation
from biofs.study.subgroups import subgroups_of

USUAL_AIMS = [Aim(rate, level) for rate in RATES for level in (0.9, 0.95)]
LEVEL = 0.05


def _scored(adata: AnnData, key: str | None, what: str, prevalence: float | None) -> tuple[Evaluation, Scored, float]:
    record = read_run(adata, key)
    require_two_classes(record.kind, what)
    evaluation = evaluation_of(record)
    scored = scored_of(evaluation, study_of(adata, record))
    if prevalence is None:
        prevalence = evaluation.options.get("prevalence") or scored.cohort.outcome.values.mean()
    return evaluation, scored, proper_fraction("prevalence", prevalence)


def operating_point(
    adata: AnnData,
    key: str | None = None,
    *,
    specificity: float | None = None,
    sensitivity: float | None = None,
    prevalence: float | None = None,
) -> dict[str, Any]:
    """Held-out sensitivity at a `specificity`, or the reverse; with neither, both at the panel's own threshold.

    Parameters
    ----------
    prevalence
        The share of cases where the test would be used. By default the one given to `tl.evaluate`, or the study's.

    Returns
    -------
    `sensitivity`, `specificity`, `ppv` and `npv`, each with `_low` and `_high` ends of a 95% interval over patients;
    `prevalence`; and `notes`. To freeze a point as the panel's threshold, give it to `tl.evaluate`.
    """
    return _point(Aim.of(specificity, sensitivity), *_scored(adata, key, "an operating point", prevalence))


def _point(aim: Aim | None, evaluation: Evaluation, scored: Scored, prevalence: float) -> dict[str, Any]:
    if aim:
        return operating.point_at(scored, aim, prevalence)
    figures, rates = evaluation.figures, dict[str, float]()
    for rate in RATES[::-1]:  # the first release stored no intervals
        low, high = share_interval(figures[rate], operating.people_of(scored.cohort, rate))
        rates |= with_interval(
            rate, (figures[rate], figures.get(f"{rate}_low", low), figures.get(f"{rate}_high", high))
        )
    return rates | operating.predictive_values(rates, prevalence) | {"notes": []}


def operating_points(adata: AnnData, key: str | None = None, *, prevalence: float | None = None) -> pd.DataFrame:
    """:func:`operating_point` at the panel's threshold, and at 90 and 95% of each rate where the cohort allows that.

    Returns
    -------
    A row per point, with the figures of :func:`operating_point` as columns.
    """
    evaluation, scored, prevalence = _scored(adata, key, "operating points", prevalence)
    aims = [aim for aim in USUAL_AIMS if not aim.shortage(scored.cohort)]
    names = ["panel threshold", *(f"{percent(aim.level)} {aim.rate}" for aim in aims)]
    rows = [_point(None, evaluation, scored, prevalence), *operating.points_at(scored, aims, prevalence)]
    return pd.DataFrame(rows, pd.Index(names, name="point")).drop(columns="notes")


def decision_curve(
    adata: AnnData,
    key: str | None = None,
    *,
    prevalence: float | None = None,
    thresholds: Sequence[float] | None = None,
) -> pd.DataFrame:
    """By the risk from which one would treat: the held-out `net_benefit` with its interval, and that of `treat_all`.

    Net benefit is true positives per patient, less false positives weighted by the threshold's odds. Treating nobody
    has 0. `prevalence` is as in :func:`operating_point`, and the predicted risks are shifted to suit it.

    Returns
    -------
    A row per risk in `thresholds`, by default 90 of them. `.attrs["prevalence"]` is the prevalence that was used.
    """
    _, scored, prevalence = _scored(adata, key, "a decision curve", prevalence)
    if "calibration" not in read_run(adata, key).curves:
        raise InputError("The evaluated model gives no probabilities, so it has no decision curve.")
    usual = np.arange(1, 91) / 100 * min(1, 10 * prevalence)
    cuts = usual if thresholds is None else np.array([proper_fraction("A threshold", each) for each in thresholds])
    table = operating.decision_curve(scored, prevalence, cuts)
    table.attrs["prevalence"] = prevalence
    return table


def subgroups(adata: AnnData, column: str, key: str | None = None) -> pd.DataFrame:
    """The held-out score within each subgroup of a column of `obs`. A measurement is cut at its median.

    Returns
    -------
    A row per subgroup: `n_samples`, `n_patients`, `score`, and its `difference` from the largest subgroup's, each with
    `_low` and `_high` ends of a 95% interval over patients. `p_value` tests whether all the scores are equal.
    A subgroup with fewer than five patients in a class, or with an event, has no score.
    """
    record = read_run(adata, key)
    evaluation, study = evaluation_of(record), study_of(adata, record)
    return subgroup_scores(scored_of(evaluation, study), subgroups_of(study, column)[tested_rows(evaluation, study)])


def predictive_sentence(point: Mapping[str, Any]) -> str:
    ppv, npv = share(point, "ppv"), share(point, "npv")
    return f"At a prevalence of {100 * point['prevalence']:.3g}%, PPV is {ppv} and NPV {npv}."


def subgroup_sentence(table: pd.DataFrame, column: str) -> str:
    """What the test of a table of subgroups found."""
    small = table["score"].isna().sum()
    few = f" Too few patients for a score in {small} of the {len(table)} subgroups." if small else ""
    if (p_values := table["p_value"].dropna()).empty:
        return f"The scores cannot be compared by {column!r}.{few}"
    if (p_value := p_values.iloc[0]) < LEVEL:
        return f"The score differs by {column!r} (p = {p_value:.2g}, for this column alone).{few}"
    return f"No evidence that the score differs by {column!r} (p = {p_value:.2g}), which does not rule it out.{few}"
