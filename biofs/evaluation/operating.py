"""Where a two-class model is used: its sensitivity and specificity, what a call then means, and its net benefit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from biofs.base.errors import InputError
from biofs.base.options import proper_fraction, stream
from biofs.base.types import Floats, Ints
from biofs.evaluation.statistics import Scored, share_interval, with_interval
from biofs.outcomes import Cohort, Outcome
from biofs.outcomes.classes import Binary
from biofs.outcomes.model import LinearModel
from biofs.outcomes.resampling import Resamples, draw

RESAMPLES = 2000
MOST_CUTS = 100
RATES = ("specificity", "sensitivity")  # of the classes 0 and 1
Interval = tuple[float, float, float]


def require_two_classes(kind: type[Outcome], what: str) -> None:
    if not kind.has_threshold:
        raise InputError(
            f"Only two classes have {what}, and this outcome is {kind.kind}.", "Choose two with classes= (--classes)."
        )


def people_of(cohort: Cohort, rate: str) -> int:
    """How many patients the class behind a rate has."""
    members = cohort.outcome.values == RATES.index(rate)
    return int(members.sum()) if cohort.groups is None else len(np.unique(cohort.groups[members]))


@dataclass(frozen=True)
class Aim:
    """The specificity or the sensitivity that a threshold is to give."""

    rate: str
    level: float

    @classmethod
    def of(cls, specificity: float | None = None, sensitivity: float | None = None) -> Self | None:
        given = {name: each for name, each in zip(RATES, (specificity, sensitivity), strict=True) if each is not None}
        if len(given) > 1:
            raise InputError("One threshold cannot be set for both specificity and sensitivity.", "Give one of them.")
        return next((cls(name, proper_fraction(name, each)) for name, each in given.items()), None)

    def threshold(self, model: LinearModel, cohort: Cohort) -> float:
        """From the risks out of sample. A new value falls below the k-th of n with a chance of k / (n + 1)."""
        code = RATES.index(self.rate)
        own = cast(Floats, model.out_of_sample)[cohort.outcome.values == code, 0]
        cut = np.quantile(own, 1 - self.level if code else self.level, method="weibull")
        return float(cut if code else np.nextafter(cut, np.inf))  # a risk at the threshold is a case

    def shortage(self, cohort: Cohort) -> list[str]:
        """A sentence, if too few patients lie beyond such a threshold to place it."""
        needed, people = int(np.ceil(self.level / (1 - self.level) - 1e-9)), people_of(cohort, self.rate)
        name = cohort.outcome.names[RATES.index(self.rate)]
        return [
            f"A {self.rate} of {percent(self.level)} takes at least {needed:,} patients of {name!r} to establish, and "
            f"there are {people:,}. Expect about {people / (people + 1):.0%} at most."
        ] * (people < needed)


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"


class _Resampled:
    """The weight of each sample: as it is, and then in bootstrap samples of patients that keep the classes' sizes."""

    def __init__(self, cohort: Cohort) -> None:
        outcome, rng = cast(Binary, cohort.outcome), stream(0)
        weights = np.ones(len(cohort)) if cohort.batch is None else outcome.weights(cohort.batch)
        self._weights = weights * (outcome.values == np.array([[0], [1]]))
        person = np.arange(len(cohort)) if cohort.groups is None else pd.factorize(cohort.groups)[0]
        kinds = sum((np.bincount(person, each) > 0) << code for code, each in enumerate(self._weights))
        copies = np.ones((person.max() + 1, 1 + RESAMPLES), dtype=np.uint8)
        for kind in np.unique(kinds):
            members = np.flatnonzero(kinds == kind)
            copies[members, 1:] = draw(len(members), RESAMPLES, rng)
        self._resamples = Resamples(copies, person)

    def called(self, risks: Floats, cuts: Floats) -> tuple[Floats, Floats]:
        """The shares of controls and of cases whose risk reaches each cut: resamples x cuts."""
        descending, position = np.unique(-cuts, return_inverse=True)
        parts = self._resamples.sums(self._weights, descending.searchsorted(-risks), len(descending) + 1)
        sums = np.concatenate(list(parts), axis=2).cumsum(axis=1)
        controls, cases = sums[:, position] / sums[:, -1:]
        return controls.T, cases.T

    def at_aim(self, risks: Floats, aim: Aim) -> Floats:
        """The other rate, where each resample's ROC curve has the wanted one."""

        def curves(cuts: Floats) -> tuple[Floats, Floats]:
            false, true = self.called(risks, cuts)
            return (false, true) if aim.rate == "specificity" else (1 - true, 1 - false)

        cuts = np.r_[np.inf, np.unique(risks)[::-1]][:: 1 if aim.rate == "specificity" else -1]
        if len(cuts) > MOST_CUTS:  # a coarse curve tells the short stretch in which every resample has that point
            coarse = np.linspace(0, len(cuts) - 1, MOST_CUTS).astype(np.intp)
            left = _last_before(curves(cuts[coarse])[0], 1 - aim.level)
            cuts = cuts[coarse[left.min()] : coarse[left.max() + 1] + 1]
        return _height(*curves(cuts), 1 - aim.level)


def _percentiles(draws: Floats) -> tuple[Floats, Floats, Floats]:
    """From repeats x resamples x figures. The repeats are pooled, so their disagreement widens the interval."""
    low, high = np.quantile(draws[:, 1:], [0.025, 0.975], axis=(0, 1))
    value = draws[:, 0].mean(axis=0)
    return value, np.minimum(low, value), np.maximum(high, value)


def _rate_interval(draws: Floats, people: int) -> Interval:
    value, low, high = map(float, _percentiles(draws))
    if low <= 0 or high >= 1:  # a bootstrap cannot draw the errors that it has not seen
        least = share_interval(value, people)
        low, high = min(low, least[0]), max(high, least[1])
    return value, low, high


def rates_at_threshold(cohort: Cohort, risks: Floats, threshold: float) -> dict[str, float]:
    """The plain sensitivity and specificity of fixed predictions, with intervals."""
    controls, cases = (each.T for each in _Resampled(replace(cohort, batch=None)).called(risks, np.array([threshold])))
    found: dict[str, float] = {}
    for rate, draws in (("sensitivity", cases), ("specificity", 1 - controls)):
        found |= with_interval(rate, _rate_interval(draws, people_of(cohort, rate)))
    return found


def rates_at_aim(scored: Scored, aim: Aim, resampled: _Resampled | None = None) -> dict[str, float]:
    """The point of the ROC curve that has the wanted rate, as pROC reads it off."""
    resampled, other = resampled or _Resampled(scored.cohort), RATES[1 - RATES.index(aim.rate)]
    draws = [resampled.at_aim(predictions[:, 0], aim) for predictions in scored.repeats]
    found = _rate_interval(np.array(draws), people_of(scored.cohort, other))
    # The threshold that seems to give the wanted rate gives a little more or less in new patients.
    wanted = aim.level, *share_interval(aim.level, people_of(scored.cohort, aim.rate))
    return with_interval(other, found) | with_interval(aim.rate, wanted)


def _last_before(x: Floats, at: float) -> Ints:
    """In each rising row, where the stretch that holds `at` begins."""
    return np.asarray(np.minimum((x <= at + 1e-12).sum(axis=1), x.shape[1] - 1) - 1)


def _height(x: Floats, y: Floats, at: float) -> Floats:
    """Of rising curves, one to a row. On an upright stretch it is that of the top."""
    rows, left = np.arange(len(x)), _last_before(x, at)
    share = np.clip((at - x[rows, left]) / (x[rows, left + 1] - x[rows, left]), 0, 1)
    return np.asarray(y[rows, left] + share * (y[rows, left + 1] - y[rows, left]))


def predictive_values(rates: Mapping[str, Any], prevalence: float) -> dict[str, float]:
    """PPV and NPV, with intervals that allow for the uncertainty of both rates."""
    found = {"prevalence": prevalence}
    sensitivity, specificity = ((rates[name], rates[f"{name}_low"], rates[f"{name}_high"]) for name in RATES[::-1])
    odds = prevalence / (1 - prevalence)
    for name, right, other, prior in (
        ("ppv", sensitivity, specificity, odds),
        ("npv", specificity, sensitivity, 1 / odds),
    ):
        wrong = 1 - other[0], 1 - other[2], 1 - other[1]
        low, inverse = _lowest_ratio(right, wrong), _lowest_ratio(wrong, right)
        total = prior * right[0] + wrong[0]
        value = prior * right[0] / total if total else np.nan
        found |= with_interval(name, (value, prior * low / (1 + prior * low), prior / (prior + inverse)))
    return found


def _lowest_ratio(top: Interval, bottom: Interval) -> float:
    """The lower limit of a ratio from the limits of its parts (MOVER)."""
    product, reach = top[0] * bottom[0], top[1] * (2 * top[0] - top[1])
    root = np.sqrt(max(product**2 - reach * bottom[2] * (2 * bottom[0] - bottom[2]), 0))
    return float(reach / (product + root)) if reach > 0 else 0.0


def decision_curve(scored: Scored, prevalence: float, thresholds: Floats) -> pd.DataFrame:
    """The net benefit of treating those whose risk, once shifted to this prevalence, reaches each threshold."""
    resampled, harm = _Resampled(scored.cohort), (1 - prevalence) * thresholds / (1 - thresholds)
    shift = logit(scored.cohort.outcome.values.mean()) - logit(prevalence)
    cuts = expit(logit(thresholds) + shift) if shift else thresholds
    rates = (resampled.called(each[:, 0], cuts) for each in scored.repeats)
    draws = [prevalence * true - harm * false for false, true in rates]
    columns = dict(
        zip(("net_benefit", "net_benefit_low", "net_benefit_high"), _percentiles(np.array(draws)), strict=True)
    )
    return pd.DataFrame(columns | {"treat_all": prevalence - harm}, pd.Index(thresholds, name="threshold"))


def points_at(scored: Scored, aims: Sequence[Aim], prevalence: float) -> list[dict[str, Any]]:
    resampled = _Resampled(scored.cohort)
    return [point_at(scored, aim, prevalence, resampled) for aim in aims]


def point_at(scored: Scored, aim: Aim, prevalence: float, resampled: _Resampled | None = None) -> dict[str, Any]:
    rates, notes = rates_at_aim(scored, aim, resampled), aim.shortage(scored.cohort)
    if scored.cohort.batch is not None:
        notes.append("The classes are weighted to the same mix of batches, so that a batch earns no credit.")
    return rates | predictive_values(rates, prevalence) | {"notes": notes}
