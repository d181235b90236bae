"""Which features a fold's net works on: those in its fit, and those forecast to join before the next check."""

import numpy as np

from biofs.base.types import Floats, Ints
from biofs.kernels.columns import Columns, Scaling, add_column, multiply
from biofs.kernels.enet_descent import Net, empty_net
from biofs.kernels.enet_folds import Fold, adjust, keep_training
from biofs.kernels.enet_lanes import (
    LANES,
    aligned_zeros,
    allocating_kernel,
    any_lane,
    kernel,
    load,
    padded,
    repeat,
    store,
    total,
    where,
)

_NEAR = 0.95  # a feature is worth a slot when its forecast correlation reaches this share of the L1 penalty
_ROOM = 24
_BATCH = 48  # newcomers whose Gram rows are computed together: whole tiles for both dense and sparse columns


@kernel
def violation(net: Net, correlations: Floats, l1: float, outside: Floats) -> float:
    """The length of the excess over `l1` among the correlations outside the working set, as a share of `l1`."""
    for i in range(0, len(outside), LANES):
        store(outside, i, load(correlations, i))
    for slot in range(net.size[0]):
        outside[net.features[slot]] = 0
    squares = repeat(0)
    for i in range(0, len(outside), LANES):
        excess = abs(load(outside, i)) - l1
        squares += where(excess > 0, excess * excess, 0)
    return float(np.sqrt(total(squares)) / l1)


@kernel
def forecast(correlations: Floats, before: Floats, reach: float, l1: float, next_l1: float, scores: Floats) -> None:
    """Score each feature by the larger of its correlation now and `reach` times its last change further on.

    Each is a share of the L1 penalty at that point, so a feature enters the fit at a score of 1.
    """
    for i in range(0, len(scores), LANES):
        now = load(correlations, i)
        present, future = abs(now) * (1 / l1), abs(now + (now - load(before, i)) * reach) * (1 / next_l1)
        store(scores, i, where(future > present, future, present))


@allocating_kernel
def renew(
    net: Net, columns: Columns, scaling: Scaling, fold: Fold, correlations: Floats, scores: Floats, evict: bool
) -> Net:
    """Admit the best-scoring features, into the slots of idle ones if `evict`. Spoils `scores`."""
    size = net.size[0]
    room = _ROOM + size // 2
    numbers = np.zeros((2, size + room + 1), np.uint32)
    newcomers, slots = numbers[0], numbers[1]
    vacant = 0
    for slot in range(size):
        feature = net.features[slot]
        net.correlations[slot] = correlations[feature]
        slots[vacant] = slot
        vacant += evict and net.coefficients[slot] == 0 and scores[feature] < _NEAR
        scores[feature] = 0
    count = _best_scores(scores, room, newcomers)
    for k in range(vacant, count):
        slots[k] = size + k - vacant
    size += max(0, count - vacant)
    if size > len(net.gram):
        net = _enlarged(net, padded(min(size + size // 2, columns.n_features)))
    net.size[0] = size
    for k in range(count):
        net.features[slots[k]] = newcomers[k]
        net.correlations[slots[k]] = correlations[newcomers[k]]
        net.earlier[slots[k]] = 0
    for first in range(0, count, _BATCH):
        batch = slots[first : min(count, first + _BATCH)]
        vectors, rows = aligned_zeros(len(batch), len(fold.train)), aligned_zeros(len(batch), size)
        for k in range(len(batch)):
            add_column(columns, scaling, np.int64(net.features[batch[k]]), np.float32(1), vectors[k])
            adjust(fold, vectors[k])
            keep_training(fold, vectors[k])
        multiply(columns, scaling, net.features[:size], vectors, rows)
        _insert_rows(net, batch, rows)
    return net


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
def _insert_rows(net: Net, slots: Ints, rows: Floats) -> None:
    for k in range(len(slots)):
        for i in range(0, net.size[0], LANES):
            store(net.gram, (slots[k], i), load(rows, (k, i)))
    for other in range(net.size[0]):
        for k in range(len(slots)):
            net.gram[other, slots[k]] = rows[k, other]


@allocating_kernel
def _enlarged(net: Net, capacity: int) -> Net:
    larger = empty_net(capacity)
    for slot in range(net.size[0]):
        larger.features[slot] = net.features[slot]
        larger.coefficients[slot], larger.correlations[slot] = net.coefficients[slot], net.correlations[slot]
        larger.earlier[slot], larger.verified[slot] = net.earlier[slot], net.verified[slot]
        for i in range(0, net.size[0], LANES):
            store(larger.gram, (slot, i), load(net.gram, (slot, i)))
    return larger
