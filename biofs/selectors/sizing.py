"""How large a panel should be, judged by samples that took no part in choosing it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from biofs.base.errors import InputError
from biofs.base.types import Floats, Ints
from biofs.kernels.columns import Columns
from biofs.kernels.correlations import DECIMALS
from biofs.kernels.enet_lanes import padded
from biofs.kernels.prefixes import prefix_sums
from biofs.outcomes import Cohort

# These two are on the scale of a correlation, and were set on half of the panel sets.
AS_GOOD = 0.03
LUCK = 200.0
MOST_MARKERS = 20
MORE_PER_CLASS = 5
MODEL_PENALTY = 50.0  # of the ridge regression that scores each size
HOW_SIZED = (
    "the panel's was the smallest at which the folds predicted their held-out samples about as well as at the "
    "best, after a discount for very small panels that grew with the noise of those scores."
)


def is_auto(size: str) -> bool:
    if size not in ("auto", "paper"):
        raise InputError(
            f"size must be 'auto' or 'paper', not {size!r}.", "For a number of markers, use n_markers= (--n-markers)."
        )
    return size == "auto"


def smallest_good(sizes: Ints, scores: Floats, error: float, chance: float | None) -> int:
    """The position of the smallest size that scores about as well as the best. Of equal sizes, the first.

    `error` is a score's standard error. A perfect score is 1, unless `chance` is `None` for one of unknown scale.
    """
    scores, tolerance = np.nan_to_num(scores, nan=-np.inf), error
    if chance is not None:
        if scores.max() <= chance:
            return int(np.argmin(sizes))
        span, no_larger = 1 - chance, sizes <= sizes[:, None]
        is_beaten = scores < np.where(no_larger, scores, -np.inf).max(axis=1) - error
        # On a noisy curve a very small panel often leads by luck, and does worse in new samples.
        luck = span * min(LUCK * (error / span) ** 2, 1) / np.clip(sizes, 1, MOST_MARKERS)
        scores = np.where(is_beaten, -np.inf, scores - luck)
        tolerance = min(error, AS_GOOD * span)
    good = np.flatnonzero(scores >= scores.max() - tolerance - 10.0**-DECIMALS)
    return int(good[np.argmin(sizes[good])])


def most_markers(cohort: Cohort, usual: int = MOST_MARKERS) -> int:
    """The largest size that is tried."""
    return usual + MORE_PER_CLASS * (len(cohort.outcome.target_names) - 1)


@dataclass(frozen=True)
class SizeCurve:
    """How well the first 1, 2, 3... of each fold's own choices predict the samples that the fold left out."""

    sums: Floats  # as `prefix_sums` gives them, over all folds
    n_samples: int

    def __add__(self, other: Self) -> Self:
        return type(self)(self.sums + other.sums, self.n_samples)

    @property
    def scores(self) -> Floats:
        """The correlation of predictions and outcome, both freed of covariates and batch."""
        return np.asarray(self.sums[0] / np.sqrt(np.maximum(self.sums[1] * self.sums[2], 1e-300)))

    @property
    def error(self) -> float:
        return float((1 - self.scores.max(initial=0) ** 2) / np.sqrt(self.n_samples))

    def up_to(self, size: int) -> Self:
        return type(self)(self.sums[:, :size], self.n_samples)

    def size(self, least: int) -> int:
        """The size to use, from `least` up."""
        sizes, scores = np.arange(self.sums.shape[1] + 1)[least:], np.r_[-np.inf, self.scores][least:]
        return int(sizes[smallest_good(sizes, scores, self.error, 0.0)]) if len(sizes) else least

    def table(self) -> pd.DataFrame:
        return pd.DataFrame({"size": np.arange(self.sums.shape[1]) + 1, "correlation": self.scores, "se": self.error})


class Samples:
    """A matrix and its cohort as the kernels read them."""

    def __init__(self, columns: Columns, cohort: Cohort) -> None:
        self.columns, self._count = columns, len(cohort)
        adjusters, targets = cohort.adjusters(), cohort.outcome.targets()
        self.adjusters = np.zeros((0, len(cohort))) if adjusters is None else np.ascontiguousarray(adjusters.T)
        self.targets = np.zeros((targets.shape[1], padded(len(cohort))), np.float32)
        self.targets[:, : len(cohort)] = targets.T

    def weights(self, rows: Ints) -> Floats:
        weights = np.zeros(padded(self._count), np.float32)
        weights[rows] = 1 / len(rows)
        return weights

    def curve(self, train: Ints, ranking: Ints, most: int) -> SizeCurve:
        """Score up to `most` of a ranking that was made from `train`, on all the other samples."""
        steps = np.full(most, -1)
        steps[: len(ranking)] = ranking[:most]
        weights, penalty = self.weights(train), MODEL_PENALTY / len(train)
        return SizeCurve(prefix_sums(self.columns, self.adjusters, self.targets, weights, steps, penalty), self._count)
