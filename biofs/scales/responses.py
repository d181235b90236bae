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
from biofs.scales.limits import DetectionLimit, floor_of, is_limit

FEATURES_PER_KNOT, MOST_KNOTS = 30, 8
GAPPY = 0.25  # this and the strata are shares of values at a limit
LIMITED_STRATA = (0.02, GAPPY, 0.6, np.inf)
SWAMPED = 0.7  # what the drift moves a feature by, against the rest of its spread
RARELY_SEEN = 0.9  # a share of non-detects
MOST_FAINT = 0.7  # a share of the features
FEW = 5  # features
CAUTION = 1.5  # on the part of a slope that is the feature's own, which is itself an estimate


def movable(values: Floats) -> Bools:
    """Zeros and gaps stay as they are."""
    return np.asarray((values != 0) & ~np.isnan(values))


def drifts(values: Floats, undetected: Bools) -> Floats:
    """Standardised columns: each sample's level and, if there are non-detects, what their share adds to that."""
    level = standardised(standardised(values).mean(axis=1, keepdims=True))
    if (undetected.mean(axis=0) > 0.05).mean() <= 0.02:
        return level
    share = standardised(undetected.mean(axis=1, keepdims=True))
    return np.hstack([level, standardised(np.round(share - level * (level.T @ share) / len(level), 9))])


def evenly(items: Ints, most: int) -> Ints:
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(np.intp)]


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
    floor: Floats
    undetected: Floats  # the share of values at the floor
    limited: Floats  # at the floor or the ceiling
    movable: Floats
    jump: Floats  # from the floor up to the mean

    @classmethod
    def of(cls, X: Matrix, fills: Floats) -> Self:
        parts = np.empty((7, X.shape[1]))
        for columns, block in column_blocks(X):
            least, highest = np.fmin.reduce(block, axis=0), np.fmax.reduce(block, axis=0)
            floor = floor_of(block, fills[columns])
            floors, ceilings = (np.count_nonzero(block == end, axis=0) for end in (floor, highest))
            ceilings *= is_limit(highest, ceilings, len(block))
            moving = np.maximum(np.count_nonzero(movable(block), axis=0), 1)
            centred, mean, known = _centred(block)
            parts[:, columns] = (
                mean,
                np.sqrt(np.einsum("ij,ij->j", centred, centred) / known) * (highest > least),
                floor,
                floors / known,
                floors / known + ceilings / known,
                moving / known,
                np.where(floors > 0, mean - floor, 0),
            )
        return cls(*parts)

    @property
    def varies(self) -> Bools:
        return self.spread > 0

    def evenly(self, most: int) -> Ints:
        """Some typical features, from the faintest to the most abundant."""
        typical = self.typical
        return evenly(typical[np.lexsort((self.mean[typical], -self.undetected[typical].round(1)))], most)

    def faint(self, X: Matrix, limit: DetectionLimit) -> Bools:
        """The features that this limit cuts through. A few such are markers; if most are, they are sparse counts."""
        parts = (limit.faint(block, block == self.floor[columns]) for columns, block in column_blocks(X))
        found = np.concatenate([each.any(axis=0) for each in parts])
        return np.asarray(found & (2 * FEW < found.sum() < MOST_FAINT * len(self.typical)))

    def terms(self, X: Matrix, drift: Floats) -> Floats:
        """Features x ways of moving, for each movable value: by loading, with each drift, and by loss at random."""
        free = self._free
        loading = np.where(self.limited > 0.05, np.minimum(free / self.movable, 1), 1)
        terms = [loading, *(self._smooth(*moments(X, drift), self.varies) / self.movable[:, None]).T]
        if drift.shape[1] > 1:
            # The features that are always detected must not be moved to make the others fit.
            terms += [free**8, self.jump / self.movable]
        # On a bounded scale, a change can be in proportion to the mean, or be largest in the middle.
        if self.mean.min() >= 0 and self.mean.max() <= 1:
            terms += [self.mean, self.mean**2]
        # A feature that hardly varies must not come to carry the level. Zeros never move, but other floors do.
        is_moved = self.varies & ((self.undetected <= RARELY_SEEN) | (self.floor == 0))
        return np.asarray(np.column_stack(terms) * is_moved[:, None])

    def remaining(self, X: Matrix, corrected: Matrix, drift: Floats, is_faint: Bools) -> tuple[Floats, Bools]:
        """The slopes that are left, and the features that are past correcting.

        Where features near a limit differ beyond chance, each also gets part of its own slope. If the drift is most of
        what varies in one, any error in it would still tell the classes apart.
        """
        before, noise = moments(X, drift)
        sizes = np.linalg.norm(self._smooth(before, noise, self.varies), axis=1) / noise / np.sqrt(len(drift))
        strata = np.where(self._on_or_off, 0, np.searchsorted(LIMITED_STRATA, self.limited))
        every = (self.varies & (strata == stratum) for stratum in range(1, len(LIMITED_STRATA)))
        groups = [members for members in every if members.sum() >= 3]
        for members in groups:
            sizes[members] = np.maximum(sizes[members], np.median(sizes[members]))
        is_lost = is_faint | ((strata > 1) & (sizes > SWAMPED))
        slopes, errors = moments(corrected, drift)
        smooth = self._smooth(slopes, errors, self.varies & ~is_lost)
        squares, own = np.minimum(((slopes - smooth) / errors[:, None]) ** 2, 16), np.zeros_like(slopes)
        for members in (each & ~is_lost for each in groups):
            if members.any():
                own[members] = np.minimum(CAUTION * (1 - 1 / np.maximum(squares[members].mean(axis=0), 1)), 1)
        return (smooth + own * (slopes - smooth)) * (self.varies / self.movable)[:, None], is_lost

    @property
    def _on_or_off(self) -> Bools:
        """The few features that are often absent, and yet abundant where present. No detection limit explains them."""
        present = self.mean + self.jump * self.undetected / np.maximum(1 - self.undetected, 1e-9)
        found = self.varies & (self.undetected > GAPPY)
        if found.sum() > FEW:
            found &= present > np.median(self.mean[self.typical])
        return np.asarray(found & (found.sum() <= max(FEW, len(self.typical) / 100)))

    @property
    def _free(self) -> Floats:
        return np.asarray(np.clip(1 - self.limited, 0.02, 1))

    @cached_property
    def typical(self) -> Ints:
        return np.flatnonzero(self.varies & (self.undetected <= RARELY_SEEN))

    @cached_property
    def _basis(self) -> Floats:
        """Piecewise linear in the mean, linear in the spread, and smooth in the share of non-detects."""
        typical = self.typical
        count = int(np.clip(len(typical) // FEATURES_PER_KNOT, 2, MOST_KNOTS))
        knots = np.unique(np.quantile(self.mean[typical], 0.5 - 0.49 * np.cos(np.linspace(0, np.pi, count))))
        columns = [np.interp(self.mean, knots, each) * self._free for each in np.eye(len(knots))]
        if count > 3:
            spread = self.spread.clip(*np.quantile(self.spread[typical], [0.02, 0.9]))
            columns += [each * spread for each in columns]
        if (self.undetected[typical] > 0.05).mean() > 0.02:
            columns += [self.jump * self.undetected**power for power in (0, 0.5, 1, 2)]
        return np.column_stack(columns)

    def _smooth(self, slopes: Floats, errors: Floats, among: Bools) -> Floats:
        """By least squares, and once more with less weight on the features that stand out, as markers do."""
        basis, errors = self._basis[among], errors[among]
        plain = np.maximum(self.spread[among], np.median(self.spread[self.typical]) / 10) ** -2.0

        def solved(slope: Floats, weights: Floats) -> Floats:
            weighted = basis.T * weights
            return np.linalg.lstsq(weighted @ basis, weighted @ slope, rcond=1e-12)[0]

        def robust(slope: Floats) -> Floats:
            scores = np.abs(slope - basis @ solved(slope, plain)) / errors
            return solved(slope, plain / np.maximum(1, scores / 2))

        return np.asarray(self._basis @ np.column_stack([robust(slope) for slope in slopes[among].T]))
