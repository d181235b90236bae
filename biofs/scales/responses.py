"""How far each feature moves with the samples' level and with their share of non-detects.

A feature's own slope would take in its tie to the outcome wherever the level has one too. So it gets the slope of the
features that are like it: in mean, in spread, and in how often they are undetected.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from biofs.base.types import Bools, Floats, Ints, Matrix
from biofs.kernels.dense import column_blocks, standardised

FEATURES_PER_KNOT, MOST_KNOTS = 30, 8
LIMITED_STRATA = (0.02, 0.25, 0.6, np.inf)  # shares of values at a limit
SWAMPED = 0.7  # what the drift moves a feature by, against the rest of its spread
FEW = 5  # features
CAUTION = 1.5  # on the part of a slope that is the feature's own, which is itself an estimate


def at_floor(values: Floats) -> Bools:
    """The values that stand for a non-detect: a feature's least value, if that is 0 or is repeated."""
    least = np.fmin.reduce(values, axis=0)
    lowest = values == least
    return np.asarray(lowest & _is_limit(least, np.count_nonzero(lowest, axis=0)))


def _is_limit(end: Floats, count: Ints) -> Bools:
    return np.asarray((end == 0) | (count > 1))


def movable(values: Floats) -> Bools:
    """Zeros and gaps stay as they are."""
    return np.asarray((values != 0) & ~np.isnan(values))


def drifts(values: Floats) -> Floats:
    """Standardised columns: each sample's level and, if there are non-detects, what their share adds to that."""
    level, undetected = standardised(standardised(values).mean(axis=1, keepdims=True)), at_floor(values)
    if (undetected.mean(axis=0) > 0.05).mean() <= 0.02:
        return level
    share = standardised(undetected.mean(axis=1, keepdims=True))
    return np.hstack([level, standardised(np.round(share - level * (level.T @ share) / len(level), 9))])


def _centred(block: Floats) -> tuple[Floats, Floats, Floats]:
    """Less each column's mean and with 0 for a gap, in place; those means; and how many values each is from."""
    gaps = np.isnan(block)
    known = np.maximum(len(block) - np.count_nonzero(gaps, axis=0), 1)
    np.copyto(block, 0, where=gaps)
    block -= (mean := block.sum(axis=0) / known)
    np.copyto(block, 0, where=gaps)
    return block, mean, known


def moments(X: Matrix, drift: Floats) -> tuple[Floats, Floats]:
    """Each feature's slopes on the drifts, and the standard error of one."""
    slopes, errors = np.empty((X.shape[1], drift.shape[1])), np.empty(X.shape[1])
    for columns, block in column_blocks(X):
        centred = _centred(block)[0]
        slopes[columns], variance = centred.T @ drift / len(drift), np.einsum("ij,ij->j", centred, centred) / len(drift)
        errors[columns] = np.maximum(variance - (slopes[columns] ** 2).sum(axis=1), variance / 20 + 1e-30)
    return slopes, np.sqrt(errors / len(drift))


@dataclass(frozen=True)
class Features:
    """What makes features alike."""

    mean: Floats
    spread: Floats  # 0 for a constant
    undetected: Floats  # the share of values at the floor
    limited: Floats  # at the floor or the ceiling
    movable: Floats
    jump: Floats  # from the floor up to the mean

    @classmethod
    def of(cls, X: Matrix) -> Self:
        parts = np.empty((6, X.shape[1]))
        for columns, block in column_blocks(X):
            least, highest = np.nan_to_num(np.fmin.reduce(block, axis=0)), np.fmax.reduce(block, axis=0)
            floors, ceilings = (np.count_nonzero(block == end, axis=0) for end in (least, highest))
            floors, ceilings = floors * _is_limit(least, floors), ceilings * _is_limit(highest, ceilings)
            moving = np.maximum(np.count_nonzero(movable(block), axis=0), 1)
            centred, mean, known = _centred(block)
            parts[:, columns] = (
                mean,
                np.sqrt(np.einsum("ij,ij->j", centred, centred) / known) * (highest > least),
                floors / known,
                floors / known + ceilings / known,
                moving / known,
                np.where(floors > 0, mean - least, 0),
            )
        return cls(*parts)

    @property
    def varies(self) -> Bools:
        return self.spread > 0

    def terms(self, X: Matrix, drift: Floats) -> Floats:
        """Features x ways of moving, for each movable value: by loading, with each drift, and by loss at random."""
        free = self._free
        loading = np.where(self.limited > 0.05, np.minimum(free / self.movable, 1), 1)
        terms = [loading, *(self._smooth(*moments(X, drift)) / self.movable[:, None]).T]
        if drift.shape[1] > 1:
            # The features that are always detected must not be moved to make the others fit.
            terms += [free**8, self.jump / self.movable]
        # On a bounded scale, a change can be in proportion to the mean, or be largest in the middle.
        if self.mean.min() >= 0 and self.mean.max() <= 1:
            terms += [self.mean, self.mean**2]
        # A feature that never varies must not come to carry the level.
        return np.asarray(np.column_stack(terms) * self.varies[:, None])

    def remaining(self, X: Matrix, corrected: Matrix, drift: Floats) -> tuple[Floats, Bools]:
        """The slopes that are left, and the features that are past correcting.

        Where features near a limit differ beyond chance, each also gets part of its own slope. If the drift is most of
        what varies in one, any error in it would still tell the classes apart.
        """
        before, noise = moments(X, drift)
        sizes = np.linalg.norm(self._smooth(before, noise), axis=1) / noise / np.sqrt(len(drift))
        slopes, errors = moments(corrected, drift)
        smooth = self._smooth(slopes, errors)
        squares, own = np.minimum(((slopes - smooth) / errors[:, None]) ** 2, 16), np.zeros_like(slopes)
        strata = np.where(self._on_or_off, 0, np.searchsorted(LIMITED_STRATA, self.limited))
        for stratum in range(1, len(LIMITED_STRATA)):
            if (members := self.varies & (strata == stratum)).sum() >= 3:
                own[members] = np.minimum(CAUTION * (1 - 1 / np.maximum(squares[members].mean(axis=0), 1)), 1)
                sizes[members] = np.maximum(sizes[members], np.median(sizes[members]))
        is_lost = (strata > 1) & (sizes > SWAMPED)
        return (smooth + own * (slopes - smooth)) * (self.varies / self.movable)[:, None], is_lost

    @property
    def _on_or_off(self) -> Bools:
        """The few features that are often absent, and yet abundant where present. No detection limit explains them."""
        present = self.mean + self.jump * self.undetected / np.maximum(1 - self.undetected, 1e-9)
        found = self.varies & (self.undetected > LIMITED_STRATA[1])
        if found.sum() > FEW:
            found &= present > np.median(self.mean[self._typical])
        return np.asarray(found & (found.sum() <= max(FEW, len(self._typical) / 100)))

    @property
    def _free(self) -> Floats:
        return np.asarray(np.clip(1 - self.limited, 0.02, 1))

    @cached_property
    def _typical(self) -> Ints:
        return np.flatnonzero(self.varies & (self.undetected <= 0.9))

    @cached_property
    def _basis(self) -> Floats:
        """Piecewise linear in the mean, linear in the spread, and smooth in the share of non-detects."""
        typical = self._typical
        count = int(np.clip(len(typical) // FEATURES_PER_KNOT, 2, MOST_KNOTS))
        knots = np.unique(np.quantile(self.mean[typical], 0.5 - 0.49 * np.cos(np.linspace(0, np.pi, count))))
        columns = [np.interp(self.mean, knots, each) * self._free for each in np.eye(len(knots))]
        if count > 3:
            spread = self.spread.clip(*np.quantile(self.spread[typical], [0.02, 0.9]))
            columns += [each * spread for each in columns]
        if (self.undetected[typical] > 0.05).mean() > 0.02:
            columns += [self.jump * self.undetected**power for power in (0, 0.5, 1, 2)]
        return np.column_stack(columns)

    def _smooth(self, slopes: Floats, errors: Floats) -> Floats:
        """By least squares, and once more with less weight on the features that stand out, as markers do."""
        basis, errors = self._basis[self.varies], errors[self.varies]
        plain = np.maximum(self.spread[self.varies], np.median(self.spread[self._typical]) / 10) ** -2.0

        def solved(slope: Floats, weights: Floats) -> Floats:
            weighted = basis.T * weights
            return np.linalg.lstsq(weighted @ basis, weighted @ slope, rcond=1e-12)[0]

        def robust(slope: Floats) -> Floats:
            scores = np.abs(slope - basis @ solved(slope, plain)) / errors
            return solved(slope, plain / np.maximum(1, scores / 2))

        return np.asarray(self._basis @ np.column_stack([robust(slope) for slope in slopes[self.varies].T]))
