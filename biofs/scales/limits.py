"""What stands for a non-detect, and which features lie where only some samples could detect them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from biofs.base.types import Bools, Floats, Ints
from biofs.kernels.dense import quantile

OFTEN = 0.03  # a share of the samples
FEWEST_TIED = 3  # features of one sample


def is_limit(end: Floats, count: Ints, n_samples: int) -> Bools:
    """Whether a feature's least or highest value is the end of the scale. Rounded values also tie by chance."""
    return np.asarray((end == 0) | (count > max(1, OFTEN * n_samples)))


def floor_of(values: Floats, fills: Floats) -> Floats:
    """What stands for each feature's non-detects, or NaN.

    That is what its gaps were filled with, which need not be its least value; or else that, if it is a limit.
    """
    least = np.fmin.reduce(values, axis=0)
    is_floor = is_limit(least, np.count_nonzero(values == least, axis=0), len(values))
    return np.where((values == fills).any(axis=0), fills, np.where(is_floor, least, np.nan))


@dataclass(frozen=True)
class DetectionLimit:
    common: float  # nearly every sample has detected something down to this
    stand_ins: Floats  # each sample's least value where it repeats, as a limit written for its non-detects does

    @classmethod
    def of(cls, values: Floats, undetected: Bools) -> Self:
        least = np.fmin.reduce(values, axis=1, where=~undetected, initial=np.inf)
        repeats = np.count_nonzero(values == least[:, None], axis=1) >= FEWEST_TIED
        common = float(quantile(known, 0.9)) if len(known := least[least < np.inf]) else -np.inf
        return cls(common, np.where(repeats, least, np.nan))

    def faint(self, values: Floats, undetected: Bools) -> Bools:
        """The detected values under the common limit, in the features that often do so and are often cut off."""
        under, cut = (values < self.common) & ~undetected, undetected | (values == self.stand_ins[:, None])
        return np.asarray(under & (under.mean(axis=0) > OFTEN) & (cut.mean(axis=0) > OFTEN))
