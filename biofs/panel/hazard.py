"""Survival: the cut and the baseline hazard that a panel holds, and how they fare in a new cohort."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from biofs.base.errors import InputError
from biofs.base.options import stream
from biofs.base.types import Floats, Ints
from biofs.evaluation.statistics import resamples
from biofs.kernels.meta import Z_95
from biofs.kernels.panel import cox_derivatives
from biofs.outcomes import Cohort, Outcome, Survival
from biofs.outcomes.base import batches
from biofs.panel.schema import Baseline, PanelFile

STEPS = 100
FOLLOWED = 0.9  # the quantile of the times past which too few are at risk to tell a hazard
OTHER_UNIT = 6  # months against years make 12, and cohorts' follow-up differs too
GROUPS = 4


def baseline_of(outcome: Outcome, predictions: Floats) -> Baseline | None:
    """The median score, and Breslow's cumulative hazard. `predictions` are of samples that the model had not seen."""
    if not isinstance(outcome, Survival):
        return None
    scores, end = predictions[:, 0], max(float(np.quantile(outcome.time, FOLLOWED)), 1e-9)
    times, position = np.unique(outcome.time, return_inverse=True)
    at_risk = np.bincount(position, np.exp(scores))[::-1].cumsum()[::-1]
    hazards = np.r_[0, (np.bincount(position, outcome.event) / at_risk).cumsum()]
    steps = hazards[times.searchsorted(np.linspace(0, end, STEPS + 1), "right")]
    return Baseline(cut=float(np.median(scores)), end=end, hazards=steps.round(6).tolist())


def cut_of(file: PanelFile) -> float:
    """Version 1 held no cut; there a score of 0 is the mean training patient."""
    return file.baseline.cut if file.baseline else 0.0


def risks(baseline: Baseline, scores: Floats, horizon: float) -> Floats:
    """The chance of the event by that time."""
    hazard = np.interp(horizon, np.linspace(0, baseline.end, len(baseline.hazards)), baseline.hazards)
    return np.asarray(-np.expm1(-hazard * np.exp(scores.clip(None, 100))))


def survival_figures(
    file: PanelFile, cohort: Cohort, scores: Floats, horizon: float | None
) -> tuple[dict[str, Any], list[str]]:
    """Hazard ratios and calibration, with notes on what could not be given."""
    outcome = cohort.outcome
    if not isinstance(outcome, Survival):
        if horizon is not None:
            raise InputError("horizon= (--horizon) is a time, and applies to survival alone. Leave it out.")
        return {}, []
    is_high = scores > cut_of(file)
    figures = {"cut": cut_of(file), "n_high_risk": int(is_high.sum()), "n_events": int(outcome.event.sum())}
    figures |= _hazard_ratio("hazard_ratio", cohort, is_high.astype(float))
    figures |= _hazard_ratio("hazard_ratio_per_sd", cohort, scores / (scores.std() or 1))
    notes = ["One side of the frozen cut has no events to compare, so there is no hazard ratio."] * bool(
        np.isnan(figures["hazard_ratio"])
    )
    if (baseline := file.baseline) is None:
        return figures, [
            *notes,
            "This panel holds no baseline hazard, so it gives no risks to calibrate, and its cut is the mean training "
            "patient. Freezing its run again would add both.",
        ]
    end = float(np.quantile(outcome.time, FOLLOWED))
    if not 1 / OTHER_UNIT < end / baseline.end < OTHER_UNIT:
        return figures, [
            *notes,
            f"Nine in ten times are below {end:.3g} here and were below {baseline.end:.3g} in training, so their unit "
            "seems to differ, and the risks are not calibrated. Give the times in the unit of training.",
        ]
    latest = min(baseline.end, float(outcome.time.max()))
    if horizon is None:
        horizon = _round_down(min(baseline.end, float(np.quantile(outcome.time, 0.75)) or end))
    elif not 0 < horizon <= latest:
        raise InputError(f"The horizon must be above 0 and at most {latest:.4g}: both cohorts must reach it.")
    expected = risks(baseline, scores, horizon)
    figures |= {"horizon": float(horizon), "expected_share": float(expected.mean())}
    figures["observed_share"] = observed_risk(outcome, horizon)[0]
    return figures, notes


def calibration_groups(outcome: Survival, expected: Floats, horizon: float) -> pd.DataFrame:
    """Samples in equal groups by risk, with the columns of `get.calibration`."""
    group = (pd.Series(expected).rank(method="min").to_numpy() - 1) * GROUPS // len(expected)
    rows = [
        (expected[each].mean(), *observed_risk(outcome.take(each), horizon), len(each))
        for each in batches(group.astype(np.intp), len(group))
    ]
    return pd.DataFrame(rows, columns=["predicted", "observed", "observed_low", "observed_high", "n"])


def observed_risk(outcome: Survival, horizon: float) -> tuple[float, float, float]:
    """One less Kaplan and Meier's survival, with a log-log 95% interval. NaN if follow-up ended earlier."""
    times, position, leaving = np.unique(outcome.time, return_inverse=True, return_counts=True)
    deaths, at_risk = (
        each[times <= horizon] for each in (np.bincount(position, outcome.event), leaving[::-1].cumsum()[::-1])
    )
    survival = float(np.prod(1 - deaths / at_risk))
    if survival > 0 and times[-1] < horizon:
        return np.nan, np.nan, np.nan
    if survival in (0, 1):  # the exact interval of a share
        reach = 0.025 ** (1 / (int((outcome.time >= horizon).sum()) if survival else deaths.sum()))
        return (0.0, 0.0, 1 - reach) if survival else (1.0, reach, 1.0)
    power = np.exp(Z_95 * np.sqrt((deaths / at_risk / (at_risk - deaths)).sum()) / -np.log(survival))
    return 1 - survival, float(1 - survival ** (1 / power)), float(1 - survival**power)


def _round_down(time: float) -> float:
    unit = 10 ** np.floor(np.log10(time))
    return float(time // unit * unit)


def _hazard_ratio(name: str, cohort: Cohort, values: Floats) -> dict[str, float]:
    """Cox's, within batches, with Wald's interval. Where patients repeat, the error is from resampling them."""
    batch = np.zeros(len(cohort), np.intp) if cohort.batch is None else cohort.batch
    order = np.lexsort((-cohort.outcome.values[:, 0], batch))
    table, batch = np.vstack([cohort.outcome.values.T, values])[:, order], batch[order]
    effect, error = _cox(table, batch, 0.0)
    if cohort.groups is not None and len(np.unique(cohort.groups)) < len(cohort) and np.isfinite(effect):
        drawn = resamples(cohort, stream(0)).take(order).rows()
        error = max(error, float(np.nanstd([_cox(table.take(rows, axis=1), batch[rows], effect)[0] for rows in drawn])))
    ratios = np.exp(effect + Z_95 * error * np.array([0, -1, 1])).tolist()
    names = (name, f"{name}_low", f"{name}_high", f"{name}_p_value")
    return dict(zip(names, (*ratios, float(2 * ndtr(-abs(effect) / error))), strict=True))


def _cox(table: Floats, batch: Ints, effect: float) -> tuple[float, float]:
    """The log hazard ratio, from `effect` on, and its standard error; NaN where no finite one fits.

    The table's rows are times, events and values. The samples are sorted by batch, and then latest first.
    """
    time, event, values = np.ascontiguousarray(table)
    edges = [0, *(np.flatnonzero(np.diff(batch)) + 1), len(batch)]
    strata = [(time[a:b], event[a:b], values[a:b].reshape(-1, 1)) for a, b in pairwise(edges)]
    for _ in range(12):  # it takes about five, and a ratio without bound never settles
        found = [cox_derivatives(*each, np.array([effect])) for each in strata]
        gradient, information = sum(each[1][0] for each in found), sum(each[2][0, 0] for each in found)
        if information < 1e-9:
            break
        effect += float(np.clip(gradient / information, -1.5, 1.5))
        if abs(gradient / information) < 1e-6:
            return effect, float(information**-0.5)
    return np.nan, np.nan
