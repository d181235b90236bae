"""Intervals that the size of a cohort allows, and the stability of selection."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from biofs.base.types import Floats, Ints
from biofs.kernels.meta import Z_95
from biofs.outcomes import Cohort
from biofs.outcomes.pairs import pairs_are_batches
from biofs.outcomes.resampling import Resamples, draw

RESAMPLES = 1000


class Scored(NamedTuple):
    """Predictions for every sample of a cohort: from each repeat of a cross-validation, or once from a frozen panel."""

    cohort: Cohort
    repeats: list[Floats]

    def take(self, rows: Ints) -> "Scored":
        return Scored(self.cohort.take(rows), [each[rows] for each in self.repeats])

    def in_turn(self, resamples: Resamples) -> Floats:
        """Each resample's score, against its own spread. The repeats take turns, so their disagreement counts."""
        outcome, count = self.cohort.outcome.with_own_spread(), len(self.repeats)
        scores = np.empty(resamples.copies.shape[1])
        for at, predictions in enumerate(self.repeats[: len(scores)]):
            scores[at::count] = outcome.resampled_scores(predictions, self.cohort.batch, resamples.every(count, at))
        return scores


def with_interval(name: str, values: tuple[float, float, float]) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))


def share_interval(share: float, count: int) -> tuple[float, float]:
    """Wilson's 95% interval for a share of `count` people."""
    pull = Z_95**2 / count
    margin = (pull * share * (1 - share) + pull**2 / 4) ** 0.5
    low, high = ((share + pull / 2 + each) / (1 + pull) for each in (-margin, margin))
    return min(max(low, 0.0), share), max(min(high, 1.0), share)


def widened(score: float, low: float, high: float, cohort: Cohort) -> tuple[float, float, float]:
    """An interval no narrower than the cohort's size allows, and within the metric's range."""
    least_low, least_high = cohort.outcome.least_interval(score, list(cohort.people().values()))
    if cohort.outcome.is_ranked and pairs_are_batches(cohort):  # a share of so many pairs, for which Wilson's holds
        least_low, least_high = share_interval(score, min(cohort.people().values()))
    return score, max(min(low, least_low), cohort.outcome.lowest), min(max(high, least_high), 1.0)


def resamples(cohort: Cohort, rng: np.random.Generator) -> Resamples:
    """Bootstrap samples of whole patients."""
    person = np.arange(len(cohort)) if cohort.groups is None else np.unique(cohort.groups, return_inverse=True)[1]
    return Resamples(draw(person.max() + 1, RESAMPLES, rng), person)


def bootstrap_interval(cohort: Cohort, predictions: Floats, rng: np.random.Generator) -> tuple[float, float, float]:
    """The score of fixed predictions, with a 95% interval from resampling whole patients."""
    scores = cohort.outcome.resampled_scores(predictions, cohort.batch, resamples(cohort, rng))
    low, high = np.nanquantile(scores, [0.025, 0.975]).tolist()
    return widened(cohort.score(predictions), low, high, cohort)


def bootstrap_gain(
    cohort: Cohort, ours: Floats, theirs: Floats, rng: np.random.Generator
) -> tuple[float, float, float]:
    """The same for the difference between two sets of predictions."""
    drawn = resamples(cohort, rng)
    first, second = (cohort.outcome.resampled_scores(each, cohort.batch, drawn) for each in (ours, theirs))
    low, high = np.nanquantile(first - second, [0.025, 0.975]).tolist()
    return cohort.score(ours) - cohort.score(theirs), low, high


def stability(panels: Sequence[Sequence[int]], n_features: int) -> tuple[float, float, float]:
    """Nogueira's index with its 95% interval; NaN when nothing, or everything, was selected."""
    sizes = np.array([len(panel) for panel in panels]) / n_features
    share, runs = sizes.mean(), len(panels)
    if share in (0, 1):
        return np.nan, np.nan, np.nan
    frequency = {feature: n / runs for feature, n in Counter(f for panel in panels for f in panel).items()}
    variance = share * (1 - share)
    index = 1 - runs / (runs - 1) * sum(p * (1 - p) for p in frequency.values()) / n_features / variance
    popularity = np.array([sum(frequency[feature] for feature in panel) for panel in panels]) / n_features
    influence = (popularity - sizes * share + index / 2 * (2 * share * sizes - sizes - share + 1)) / variance
    margin = Z_95 * 2 * np.sqrt(influence.var() / runs)
    return float(index), float(index - margin), float(min(index + margin, 1.0))


def jaccard(first: Sequence[int], second: Sequence[int]) -> float:
    either = len({*first, *second})
    return len({*first} & {*second}) / either if either else 1.0
