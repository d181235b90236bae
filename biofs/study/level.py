"""Whether the samples' overall level, or their share of non-detects, could pass for signal.

Like a batch, this is read once from the whole design. What is then removed is learnt in each training fold.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from biofs.base.options import stream
from biofs.base.types import Bools, Floats, Matrix
from biofs.kernels.dense import dense_columns, residuals, standardised, tally
from biofs.outcomes import Cohort
from biofs.scales import Transform
from biofs.scales.limits import DetectionLimit, floor_of

FEWEST_FEATURES = 20  # with fewer, a shift of them all cannot be told from markers
WIDEST_TARGETED = 200  # features
MOST_SAMPLES, MOST_FEATURES = 2000, 1500
CHANCE = 0.05
DOMINANT = 0.7  # the level's spread, against a typical feature's
STRONG_TIE = 0.55  # a correlation
SHUFFLES = 200


@dataclass(frozen=True, eq=False)
class Drift:
    """Transformed values of some features, beside the outcome that is left after adjustment."""

    values: Floats
    undetected: Bools
    targets: Floats
    adjusters: Floats | None
    is_narrow: bool

    @classmethod
    def of(cls, X: Matrix, transform: Transform, cohort: Cohort) -> Self:
        if len(cohort) > MOST_SAMPLES:
            rows = np.sort(stream(0).choice(len(cohort), MOST_SAMPLES, replace=False))
            X, cohort = X[rows], cohort.take(rows)
        totals, _, nonzero = tally(X, 0)
        columns = np.flatnonzero(nonzero >= max(2, len(cohort) / 20))
        columns = columns[np.argsort(totals[columns], kind="stable")][:: -(-len(columns) // MOST_FEATURES) or 1]
        transformed = (fitted := transform.fit(X)).apply(X, columns)
        values = dense_columns(transformed, slice(None))
        undetected = values == floor_of(values, fitted.fills(transformed, columns))
        varies = np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)
        adjusters = cohort.adjusters()
        targets = standardised(np.round(residuals(standardised(cohort.outcome.targets()), adjusters), 9))
        return cls(values[:, varies], undetected[:, varies], targets, adjusters, X.shape[1] <= WIDEST_TARGETED)

    @cached_property
    def level_tie(self) -> float:
        """The level's correlation with the outcome; 0 if chance or a few markers explain it."""
        return self._tie(self.values)

    @cached_property
    def detection_tie(self) -> float:
        """The same for the share of non-detects or, if that is strong, of values that some samples could not detect."""
        faint = DetectionLimit.of(self.values, self.undetected).faint(self.values, self.undetected)
        missed, beyond = (self._tie(each[:, each.mean(axis=0) > 0.02] * 1.0) for each in (self.undetected, faint))
        return max(missed, beyond * (beyond > STRONG_TIE))

    @property
    def range_differs(self) -> bool:
        """Whether the outcome mostly stretches the values: the higher a feature lies, the further it moves."""
        if self.values.shape[1] < 2 * FEWEST_FEATURES:
            return False
        shifts = (self._adjusted(standardised(self.values)) * np.nanstd(self.values, axis=0)).T @ self.targets
        ranks = standardised(np.c_[np.nanmean(self.values, axis=0), shifts].argsort(axis=0).argsort(axis=0) * 1.0)
        return bool(np.abs(ranks[:, 0] @ ranks[:, 1:]).max() / len(ranks) > STRONG_TIE)

    @property
    def level_dominates(self) -> bool:
        """Whether loading is most of what varies, and so drowns the markers."""
        if self.is_narrow or self.values.shape[1] < FEWEST_FEATURES:
            return False
        return bool(np.median(standardised(self.values), axis=1).std() > DOMINANT)

    @property
    def is_targeted(self) -> bool:
        """Whether some of a narrow panel's features stand still while most move. Loading would move them all."""
        if not self.is_narrow or not self.level_tie:
            return False
        values = self.values[:, self.undetected.mean(axis=0) < 0.1]
        if values.shape[1] < max(FEWEST_FEATURES, self.values.shape[1]) / 2:
            return False
        values = self._adjusted(standardised(values)) * np.nanstd(values, axis=0)
        shifts = values.T @ self.targets / len(values)
        strongest = np.abs(np.median(shifts, axis=0)).argmax()
        target = self.targets[:, strongest] * np.sign(np.median(shifts[:, strongest]))
        shifts = values.T @ target / len(values)
        if np.quantile(shifts, 0.1) > np.median(shifts) / 2:
            return False
        rng, rest = stream(0), values - np.median(values, axis=1, keepdims=True)
        shuffled = np.column_stack([target, *(rng.permutation(target) for _ in range(SHUFFLES))])
        scores = standardised(rest).T @ shuffled / np.sqrt(len(values))
        # A feature that plainly moves the other way is a marker, and says nothing about the rest.
        scores = scores[shifts > -2.5 * values.std(axis=0) / np.sqrt(len(values))]
        lag = ((scores - np.median(scores, axis=0)).clip(-3, 0) ** 2).mean(axis=0)
        return bool((lag >= lag[0]).mean() < CHANCE / 2)

    def _adjusted(self, standard: Floats) -> Floats:
        return np.round(residuals(standard, self.adjusters), 9)

    def _tie(self, values: Floats) -> float:
        n, p = values.shape
        if p < FEWEST_FEATURES:
            return 0.0
        values = standardised(self._adjusted(standardised(values)))
        needed = -special.ndtri(CHANCE / 2 / self.targets.shape[1]) / np.sqrt(n)
        ties = [0.0]
        for target in self.targets.T:
            each = values.T @ target / n
            distance = np.abs(each - np.median(each))
            # Markers are the few that stand apart. If many do, they are the change itself.
            apart = max(4 * np.median(distance), 2.5 / np.sqrt(n), np.sort(distance)[-1 - max(8, p // 20)])
            ordinary = distance <= apart
            common = standardised(values[:, ordinary].mean(axis=1, keepdims=True))[:, 0]
            # Below this much in each feature, even twenty of them add up to nothing.
            is_material = abs(each[ordinary].mean()) > min(0.04, 0.35 / np.sqrt(n))
            ties.append(is_material * abs(common @ target) / n)
        return max(ties) if max(ties) > needed else 0.0

    def decision(self) -> str:
        """What becomes of the level, as `Settings.level` says it."""
        if self.range_differs:
            return "strict"
        if self.is_targeted:
            return "targeted"
        if (tie := max(self.level_tie, self.detection_tie)) > STRONG_TIE:
            return "strict"
        return "removed" if tie or self.level_dominates else "kept"
