"""The elastic net at one penalty, on the Gram matrix of a working set: conjugate gradients that stop at zero.

The objective is `b'Gb / 2 - c'b + l1 |b| + l2 b'b / 2`. While no sign changes it is a quadratic, and the steps are
those of plain conjugate gradients. Each takes one vectorised product with G, at a fraction of the cost of a sweep of
coordinate descent, whose updates must wait for one another.
"""

from typing import NamedTuple

import numpy as np

from biofs.base.types import Floats, Ints
from biofs.kernels.enet_lanes import LANES, aligned_zeros, any_lane, copy, load, repeat, store, total, where
from biofs.kernels.linking import allocating_kernel, inline_kernel, kernel

BATCH = 48  # newcomers whose Gram rows are computed together: whole tiles for both dense and sparse columns
_MAX_STEPS = 2_000
_FLAT = 1e-7  # curvature below this is float32 rounding


class Net(NamedTuple):
    """One fold's fit. Each feature of its working set has a slot; the slots from `size[0]` on are all zero."""

    size: Ints
    features: Ints
    gram: Floats
    coefficients: Floats
    correlations: Floats  # c - Gb: each feature's mean product with the residual
    earlier: Floats  # the coefficients one penalty back
    verified: Floats  # the coefficients when all features were last checked
    downhill: Floats  # the rest is scratch space
    step: Floats
    gram_step: Floats
    new_rows: Floats
    slots: Ints


@allocating_kernel
def empty_net(capacity: int) -> Net:
    """A net with no features, and room for a whole number of blocks of them."""
    size, numbers = np.zeros(1, np.int64), np.zeros((2, capacity), np.uint32)
    gram, v = aligned_zeros(capacity, capacity), aligned_zeros(7 + BATCH, capacity)
    return Net(size, numbers[0], gram, v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7:], numbers[1])


@allocating_kernel
def enlarged(net: Net, capacity: int) -> Net:
    """A copy with more room."""
    larger = empty_net(capacity)
    larger.size[0] = net.size[0]
    copy(net.coefficients, larger.coefficients)
    copy(net.correlations, larger.correlations)
    copy(net.earlier, larger.earlier)
    copy(net.verified, larger.verified)
    for slot in range(net.size[0]):
        larger.features[slot] = net.features[slot]
        copy(net.gram[slot], larger.gram[slot])
    return larger


@inline_kernel
def list_nonzero(net: Net, vector: Floats) -> int:
    """Put the slots where `vector` is not zero at the front of `net.slots`, and count them."""
    count = 0
    for slot in range(net.size[0]):
        net.slots[np.uint64(count)] = slot
        count += vector[slot] != 0
    return count


@kernel
def _gram_times(net: Net, vector: Floats, out: Floats) -> None:
    """Set `out` to `G vector`, reading only the rows for non-zero entries, four at a time."""
    size, gram, slots = net.size[0], net.gram, net.slots
    count = list_nonzero(net, vector)
    for i in range(0, size, LANES):
        store(out, i, 0)
    for k in range(0, count - 3, 4):
        a, b, c, d = slots[k], slots[k + 1], slots[k + 2], slots[k + 3]
        times_a, times_b, times_c, times_d = vector[a], vector[b], vector[c], vector[d]
        for i in range(0, size, LANES):
            block = load(gram, (a, i)) * times_a + load(gram, (b, i)) * times_b
            store(out, i, load(out, i) + (block + load(gram, (c, i)) * times_c + load(gram, (d, i)) * times_d))
    for k in range(count - count % 4, count):
        _add_gram_row(net, slots[k], vector[slots[k]], out)


@inline_kernel
def _add_gram_row(net: Net, slot: int, amount: np.float32, out: Floats) -> None:
    for i in range(0, net.size[0], LANES):
        store(out, i, load(out, i) + load(net.gram, (slot, i)) * amount)


@inline_kernel
def _take_step(net: Net, length: float) -> None:
    for i in range(0, net.size[0], LANES):
        store(net.coefficients, i, load(net.coefficients, i) + load(net.step, i) * length)
        store(net.correlations, i, load(net.correlations, i) - load(net.gram_step, i) * length)


@kernel
def extrapolate(net: Net, ratio: float) -> None:
    """Start the next penalty by repeating `ratio` times the last change, since the path is nearly straight."""
    for i in range(0, net.size[0], LANES):
        now = load(net.coefficients, i)
        change = (now - load(net.earlier, i)) * ratio
        store(net.earlier, i, now)
        store(net.step, i, where((now + change) * now > 0, change, 0 - now))
    _gram_times(net, net.step, net.gram_step)
    _take_step(net, 1.0)


@kernel
def rewind(net: Net) -> None:
    """Go back to the verified coefficients."""
    for i in range(0, net.size[0], LANES):
        store(net.step, i, load(net.verified, i) - load(net.coefficients, i))
        store(net.earlier, i, load(net.verified, i))
    _gram_times(net, net.step, net.gram_step)
    _take_step(net, 1.0)


@kernel
def descend(net: Net, l1: float, l2: float, tolerance: float) -> None:
    """Minimise until the `imbalance` is within `tolerance`."""
    for i in range(0, net.size[0], LANES):
        store(net.step, i, 0)
        store(net.gram_step, i, 0)
    for _ in range(_MAX_STEPS):
        if not imbalance(net, l1, l2) > tolerance:
            return
        _choose_direction(net, l2)
        _gram_times(net, net.step, net.gram_step)
        slope, length = _line_minimum(net, l2)
        _step_to_zero(net, l2, slope, length)


@inline_kernel
def imbalance(net: Net, l1: float, l2: float) -> float:
    """The length of the steepest slope, as a share of `l1` for each feature in the fit. Sets `downhill`."""
    squares = support = repeat(0)
    for i in range(0, net.size[0], LANES):
        coefficient = load(net.coefficients, i)
        pull = load(net.correlations, i) - coefficient * l2
        at_zero = where(abs(pull) > l1, where(pull > 0, l1, -l1), pull)
        downhill = pull - where(coefficient > 0, l1, where(coefficient < 0, -l1, at_zero))
        store(net.downhill, i, downhill)
        squares += downhill * downhill
        support += where(coefficient != 0, 1, 0)
    return float(np.sqrt(total(squares) / (1 + total(support))) / l1)


@inline_kernel
def _choose_direction(net: Net, l2: float) -> None:
    """Turn `step` downhill, keeping it conjugate to what it was (Hestenes and Stiefel) if that still descends."""
    squares = slopes = mixes = curves = repeat(0)
    for i in range(0, net.size[0], LANES):
        downhill, last = load(net.downhill, i), load(net.step, i)
        curved = load(net.gram_step, i) + last * l2
        squares += downhill * downhill
        slopes += downhill * last
        mixes += downhill * curved
        curves += last * curved
    curve = total(curves)
    momentum = -total(mixes) / curve if curve > 0 else np.float32(0)
    if not -momentum * total(slopes) < 0.9 * total(squares):
        momentum = np.float32(0)
    for i in range(0, net.size[0], LANES):
        store(net.step, i, load(net.downhill, i) + load(net.step, i) * momentum)


@inline_kernel
def _line_minimum(net: Net, l2: float) -> tuple[float, float]:
    """How fast the objective falls along `step`, and the best length if no sign changes."""
    slopes = curves = squares = repeat(0)
    for i in range(0, net.size[0], LANES):
        step = load(net.step, i)
        slopes += step * load(net.downhill, i)
        curves += step * load(net.gram_step, i)
        squares += step * step
    slope, square = total(slopes), total(squares)
    return slope, slope / max(total(curves) + l2 * square, _FLAT * square)


@inline_kernel
def _step_to_zero(net: Net, l2: float, slope: float, best_length: float) -> None:
    """Take the step, but leave at zero the coefficients that would cross it. Shorten it until that is a descent."""
    length = best_length
    count = _list_crossings(net, length)
    while count and _cost_of_stopping(net, l2, length, count) > abs(slope * length * (1 - length / best_length / 2)):
        length /= 2
        count = _list_crossings(net, length)
    _take_step(net, length)
    for slot in net.slots[:count]:
        _add_gram_row(net, slot, net.coefficients[slot], net.correlations)
        _add_gram_row(net, slot, -net.step[slot], net.gram_step)
        net.coefficients[slot] = net.step[slot] = 0


@inline_kernel
def _list_crossings(net: Net, length: float) -> int:
    """As `list_nonzero`, for the coefficients whose sign a step of this length would change."""
    count = 0
    for i in range(0, net.size[0], LANES):
        coefficient = load(net.coefficients, i)
        if any_lane((coefficient + load(net.step, i) * length) * coefficient < 0):
            for slot in range(i, i + LANES):
                net.slots[count] = slot
                count += (net.coefficients[slot] + net.step[slot] * length) * net.coefficients[slot] < 0
    return count


@kernel
def _cost_of_stopping(net: Net, l2: float, length: float, count: int) -> float:
    """What holding the listed coefficients at zero adds to the quadratic, against letting them cross."""
    cost = 0.0
    for slot in net.slots[:count]:
        excess = net.coefficients[slot] + length * net.step[slot]
        force = net.downhill[slot] - length * (net.gram_step[slot] + l2 * net.step[slot]) + l2 * excess / 2
        for other in net.slots[:count]:
            force += net.gram[slot, other] * (net.coefficients[other] + length * net.step[other]) / 2
        cost += force * excess
    return cost
