"""Which features a fold's net works on: those in its fit, and those forecast to join before the next check."""

from typing import NamedTuple

import numpy as np

from biofs.base.types import Floats, Ints
from biofs.kernels.columns import Columns, Standardised, add_column, multiply, sparse_scratch
from biofs.kernels.enet_descent import BATCH, Net, enlarged, list_nonzero
from biofs.kernels.enet_folds import Fold, adjust, keep_training
from biofs.kernels.enet_lanes import LANES, aligned_zeros, any_lane, copy, load, padded, repeat, store, total, where
from biofs.kernels.linking import allocating_kernel, kernel

_NEAR = 0.98  # a feature is worth a slot when its forecast correlation reaches this share of the penalty
_ROOM = 32  # at most this many more newcomers in a round than there are features in the fit


class Screen(NamedTuple):
    """What is known of all the features. The first five have a row or an entry for each fold."""

    residuals: Floats  # weighted, and zero outside the training samples
    correlations: Floats  # of the features with the residuals, at the last check
    penalties: Floats  # at which the residuals were taken
    past_correlations: Floats  # as they were at the penalties before
    past_penalties: Floats
    features: Ints
    scores: Floats  # the rest is scratch space
    newcomers: Ints  # two rows: the features that are to join a working set, and their slots
    vectors: Floats
    by_sample: Floats


@allocating_kernel
def empty_screen(columns: Columns, n_folds: int, n_samples: int) -> Screen:
    """A screen of zeros."""
    n_features = columns.n_features
    numbers, penalties = np.zeros((3, n_features + 1), np.uint32), np.zeros((2, n_folds))
    for feature in range(n_features):
        numbers[0, feature] = feature
    now, past = aligned_zeros(n_folds, n_features), aligned_zeros(n_folds, n_features)
    known = aligned_zeros(n_folds, n_samples), now, penalties[0], past, penalties[1], numbers[0, :n_features]
    scores, vectors = aligned_zeros(1, n_features)[0], aligned_zeros(BATCH, n_samples)
    return Screen(*known, scores, numbers[1:], vectors, sparse_scratch(columns, n_samples))


@kernel
def violation(net: Net, screen: Screen, f: int) -> float:
    """How far the features outside fold `f`'s working set break the optimality conditions, on the scale of `imbalance`.

    The net also takes over the checked correlations of its own features.
    """
    correlations, penalty = screen.correlations[f], screen.penalties[f]
    for slot in range(net.size[0]):
        net.correlations[slot] = correlations[net.features[slot]]
        correlations[net.features[slot]] = 0
    squares = repeat(0)
    for i in range(0, len(correlations), LANES):
        excess = abs(load(correlations, i)) - penalty
        squares += where(excess > 0, excess * excess, 0)
    for slot in range(net.size[0]):
        correlations[net.features[slot]] = net.correlations[slot]
    return float(np.sqrt(total(squares) / (1 + list_nonzero(net, net.coefficients))) / penalty)


@allocating_kernel
def renew(nets: list[Net], matrix: Standardised, fold: Fold, screen: Screen, f: int, ahead: float) -> None:
    """Ready fold `f`'s working set for the way to the penalty `ahead`. Its net is replaced if it has to grow."""
    count, size = _shortlist(nets[f], screen, f, ahead)
    if size > len(nets[f].gram):
        nets[f] = enlarged(nets[f], padded(min(size + size // 3 + LANES, len(screen.features))))
    _admit(nets[f], matrix, fold, screen, f, count, size)


@kernel
def _shortlist(net: Net, screen: Screen, f: int, ahead: float) -> tuple[int, int]:
    """List the newcomers. Returns their number, and the size of the working set with them.

    They take the slots of idle features, but not while the penalty stands still, so that retries come to an end.
    """
    moving = ahead != screen.penalties[f]
    _forecast(screen, f, ahead)
    size, room = net.size[0], _ROOM + list_nonzero(net, net.coefficients)
    slots, vacant = screen.newcomers[1], 0
    for slot in range(size):
        slots[vacant] = slot
        vacant += moving and net.coefficients[slot] == 0 and screen.scores[net.features[slot]] < _NEAR
        screen.scores[net.features[slot]] = 0
    count = _best_scores(screen.scores, room, screen.newcomers[0])
    for k in range(vacant, count):
        slots[k] = size
        size += 1
    return count, size


@kernel
def _admit(net: Net, matrix: Standardised, fold: Fold, screen: Screen, f: int, count: int, size: int) -> None:
    newcomers, slots = screen.newcomers[0], screen.newcomers[1]
    net.size[0] = size
    for k in range(count):
        net.features[slots[k]] = newcomers[k]
    for slot in range(size):  # this also clears the rounding that the net's own correlations have gathered
        net.correlations[slot] = screen.correlations[f, net.features[slot]]
    for first in range(0, count, BATCH):
        batch = slots[first : min(count, first + BATCH)]
        _expand(net, matrix, fold, batch, screen.vectors)
        multiply(matrix, net.features[:size], screen.vectors[: len(batch)], net.new_rows, screen.by_sample)
        _insert_rows(net, batch)


@kernel
def _forecast(screen: Screen, f: int, ahead: float) -> None:
    """Score each feature by its correlation as a share of the penalty, now or ahead. It enters the fit at 1.

    Correlations are nearly linear in the penalty while the support stays the same, so the last two checks give a line.
    """
    correlations, before = screen.correlations[f], screen.past_correlations[f]
    now, past = screen.penalties[f], screen.past_penalties[f]
    reach = (now - ahead) / (past - now) if past > now else 0.0
    for i in range(0, len(correlations), LANES):
        correlation = load(correlations, i)
        present = abs(correlation) * (1 / now)
        future = abs(correlation + (correlation - load(before, i)) * reach) * (1 / ahead)
        store(screen.scores, i, where(future > present, future, present))
    if ahead != now:
        copy(correlations, before)
        screen.past_penalties[f], screen.penalties[f] = now, ahead


@kernel
def _best_scores(scores: Floats, room: int, best: Ints) -> int:
    """List up to `room` features, best first, so that slots and sums do not depend on the order of the columns."""
    count, bar = 0, np.float32(_NEAR)
    for i in range(0, len(scores), LANES):
        if not any_lane(load(scores, i) > bar):
            continue
        for feature in range(i, i + LANES):
            if scores[feature] > bar:
                place = count
                while place > 0 and scores[best[place - 1]] < scores[feature]:
                    best[place] = best[place - 1]
                    place -= 1
                best[place] = feature
                count = min(count + 1, room)
                if count == room:
                    bar = scores[best[room - 1]]
    return count


@kernel
def _expand(net: Net, matrix: Standardised, fold: Fold, slots: Ints, vectors: Floats) -> None:
    """Write out the features in `slots` so that their products with any feature are entries of the Gram matrix."""
    for k in range(len(slots)):
        for i in range(0, vectors.shape[1], LANES):
            store(vectors, (k, i), 0)
        add_column(matrix, net.features[slots[k]], np.float32(1), vectors[k])
        adjust(fold, vectors[k])
        keep_training(fold, vectors[k])


@kernel
def _insert_rows(net: Net, slots: Ints) -> None:
    rows = net.new_rows
    for k in range(len(slots)):
        copy(rows[k][: net.size[0]], net.gram[slots[k]])
    for other in range(net.size[0]):
        for k in range(len(slots)):
            net.gram[other, slots[k]] = rows[k, other]
