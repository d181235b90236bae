"""StackFeat's bookkeeping: what the folds chose, the two rankings, and the panel where they meet."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from biofs.base.types import Bools, Floats, Ints
from biofs.kernels.enet import Fit

NEVER = 2**30  # the rank of a feature that no fold chose


@dataclass(frozen=True)
class Votes:
    """Sums over some folds. The arrays are targets x `features`, the columns that at least one of the folds chose."""

    features: Ints
    weights: Floats
    counts: Floats
    positives: Floats  # folds in which the coefficient was positive
    per_fold: Ints  # targets x folds: how many features each chose

    @classmethod
    def of_folds(cls, folds: Sequence[Sequence[Fit]]) -> Self:
        features = np.unique(np.concatenate([fit.features for fits in folds for fit in fits]))
        coefficients = np.zeros((len(folds[0]), len(folds), len(features)))
        for fold, fits in enumerate(folds):
            for target, fit in enumerate(fits):
                coefficients[target, fold, features.searchsorted(fit.features)] = fit.coefficients
        chosen = coefficients != 0
        counts, positives = chosen.sum(axis=1, dtype=float), (coefficients > 0).sum(axis=1, dtype=float)
        return cls(features, coefficients.sum(axis=1), counts, positives, chosen.sum(axis=2))

    def __add__(self, other: Self) -> Self:
        features = np.union1d(self.features, other.features)
        weights, counts, positives = sums = np.zeros((3, len(self.weights), len(features)))
        for each in (self, other):
            sums[:, :, features.searchsorted(each.features)] += each.weights, each.counts, each.positives
        return type(self)(features, weights, counts, positives, np.hstack([self.per_fold, other.per_fold]))


class Ranking:
    """Features ranked from 0 by absolute weight and by count. Arrays are (...,) targets x features."""

    def __init__(self, weights: Floats, counts: Floats) -> None:
        # Rounding lets exact copies of a feature tie, and so fall back on column order.
        self.strength = np.abs(weights).round(9)
        self.by_weight = self._ranks(np.lexsort((-counts, -self.strength)), counts)
        self.by_count = self._ranks(np.lexsort((-self.strength, -counts)), counts)
        self.entry = np.maximum(self.by_weight, self.by_count)  # in both top lists once m is past this
        if weights.shape[-2] > 1 and weights.shape[-1]:
            # With several classes, each keeps its best marker whatever m is.
            best = self.entry.min(axis=-1, keepdims=True)
            self.entry = np.where((self.entry == best) & (best < NEVER), 0, self.entry)

    @staticmethod
    def _ranks(order: Ints, counts: Floats) -> Ints:
        ranks = np.empty_like(order)
        np.put_along_axis(ranks, order, np.arange(order.shape[-1]), axis=-1)
        return np.where(counts > 0, ranks, NEVER)

    def smallest_m(self, size: int) -> Ints:
        """The smallest m, the same for each target, whose intersections hold `size` features, or all that there are."""
        entries = np.sort(self.entry.min(axis=-2))[..., :size]
        m = np.where(entries < NEVER, entries + 1, 0).max(axis=-1, initial=0)
        return np.broadcast_to(m[..., None], self.entry.shape[:-1])

    def intersection(self, m: Ints) -> Bools:
        return np.asarray(self.entry < m[..., None])

    def consensus(self, m: Ints, membership: Floats) -> Bools:
        """The intersection, corrected to the features that are in it in most resamples. Each class keeps its best."""
        nearest = self.entry - m[:, None] == (self.entry - m[:, None]).min(axis=0)
        protected = (self.entry == 0) & (len(m) > 1)
        return np.asarray((self.intersection(m) | nearest) & (membership > 0.5) | protected)

    def grown(self, inside: Bools, m: Ints, size: int) -> Bools:
        """`inside`, filled up to `size` with the features that are nearest to being in both top lists."""
        target, order = self.nearest(m)
        outside = order[~inside[:, order].any(axis=0)]
        added = outside[: max(size - (len(order) - len(outside)), 0)]
        grown = inside.copy()
        grown[target[added], added] = True
        return grown

    def nearest(self, m: Ints) -> tuple[Ints, Ints]:
        """The target for which each feature ranks best, and the features in order of entry there."""
        target = np.lexsort((self.by_weight, self.entry - m[:, None]), axis=0)[0]
        cells = target, np.arange(len(target))
        return target, np.lexsort((self.by_weight[cells], self.entry[cells]))

    def places(self, inside: Bools, size: int | None = None) -> Ints:
        """Each feature's place in the panel, best weight first and at most `size` of them; `NEVER` outside it."""
        # Ranks within each target's own intersection, so that trimming takes from the classes in turn.
        within = np.where(inside, np.where(inside, self.by_weight, NEVER).argsort().argsort(), NEVER).min(axis=-2)
        places = np.lexsort((-np.where(inside, self.strength, 0).max(axis=-2), within)).argsort()
        return np.where((within < NEVER) & (places < (size or NEVER)), places, NEVER)


def in_order(features: Ints, places: Ints) -> Ints:
    return features[places.argsort()[: (places < NEVER).sum()]]


def dynamic_m(features_per_fold: Floats, fraction: float) -> Ints:
    """The length of the top lists: a fraction of the mean features per fold, and at least 1 if there were any."""
    return np.maximum(np.floor(features_per_fold * fraction + 1e-9), features_per_fold > 0).astype(np.intp)


def resampled_panels(
    history: Sequence[Votes], features: Ints, fraction: float, size: int | None, draws: Floats
) -> Bools:
    """Which of `features` are in the panel when the iterations are weighted by each row of `draws`."""
    ranking = Ranking(*(np.tensordot(draws, each, axes=1) for each in _stacked(history, features)))
    if size:
        return ranking.places(ranking.intersection(ranking.smallest_m(size)), size) < NEVER
    per_fold = draws @ np.mean([votes.per_fold for votes in history], axis=2) / draws.sum(axis=1, keepdims=True)
    return np.asarray(ranking.intersection(dynamic_m(per_fold, fraction)).any(axis=-2))


def _stacked(history: Sequence[Votes], features: Ints) -> Floats:
    """The weights and the counts of these ascending columns, each iterations x targets x features."""
    chosen = np.concatenate([votes.features for votes in history])
    iteration = np.repeat(np.arange(len(history)), [len(votes.features) for votes in history])
    found = np.array([np.hstack([votes.weights for votes in history]), np.hstack([votes.counts for votes in history])])
    position = features.searchsorted(chosen)
    known = np.append(features, -1)[position] == chosen
    sums = np.zeros((2, len(history), found.shape[1], len(features)))
    sums.swapaxes(1, 2)[:, :, iteration[known], position[known]] = found[:, :, known]
    return sums
