"""Ridge logistic regression by Newton's method, for many penalties and panel sizes in one call."""

import math

import numpy as np
from numba import njit

from biofs.base.types import Floats, Ints
from biofs.kernels.blas import add_products
from biofs.kernels.linking import kernel

_SPAN = 256  # samples at a time: they stay in cache, and a product of so many numbers up to 2 cannot overflow
_BAND = 96  # rows of the Hessian at a time
_SETTLED = 1e-7  # a step that promises less is the last
_JITTER = 1e-9
_MOST_STEPS, _MOST_HALVINGS = 100, 30


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def logistic_paths(columns: Floats, y: Floats, penalties: Floats, widths: Ints, found: Floats) -> None:
    """Minimise the summed log loss plus `penalty / 2` times each squared coefficient.

    `columns` has one to a row. `found[w, p]` gets the fit of the first `widths[w]`, which rise, under `penalties[p]`.
    Each fit starts from the last, so the heaviest penalties should come first.
    """
    k = len(columns)
    weighted, sums, work = np.empty((k + 1, _SPAN)), np.empty((k + 1, k)), np.empty((k + 3, k))
    point, step, factor = work[0], work[1], work[2:]
    for size in range(len(widths)):
        width = widths[size]
        for j in range(k):
            point[j] = found[size - 1, 0, j] if size else 0.0
        loss, is_stale = 0.0, True
        for row in range(len(penalties)):
            penalty, best, halvings = penalties[row], math.inf, 0
            for _ in range(_MOST_STEPS):
                if is_stale:  # the sums do not depend on the penalty, so the next one starts with them
                    loss, is_stale = _measure(columns, y, point, width, weighted, sums), False
                value = loss
                for j in range(width):
                    value += 0.5 * penalty[j] * point[j] * point[j]
                if value > best * (1 + 1e-12) and halvings < _MOST_HALVINGS:
                    halvings += 1
                    for j in range(width):
                        step[j] *= 0.5
                        point[j] += step[j]
                        found[size, row, j] = point[j]
                else:
                    best, halvings, gain = value, 0, _newton_step(sums, penalty, point, width, factor, step)
                    for j in range(width):
                        found[size, row, j] = point[j] - step[j]
                    if gain < _SETTLED:
                        break
                    for j in range(width):
                        point[j] -= step[j]
                is_stale = True


@kernel
def _measure(columns: Floats, y: Floats, point: Floats, width: int, weighted: Floats, sums: Floats) -> float:
    """The loss at `point`. Its Hessian goes to the first `width` rows of `sums`, and its gradient to the next."""
    for j in range(width + 1):
        for other in range(width):
            sums[j, other] = 0.0
    loss, weights, errors = 0.0, weighted[0], weighted[width]
    for start in range(0, len(y), _SPAN):
        part, wanted = columns[:, start:], y[start : start + _SPAN]
        count, product = len(wanted), 1.0
        for i in range(count):
            errors[i] = 0.0
        for j in range(width):
            column, coefficient = columns[j, start:], point[j]
            for i in range(count):
                errors[i] += coefficient * column[i]
        for i in range(count):
            weights[i] = math.exp(-abs(errors[i]))
        for i in range(count):
            linear, odds = errors[i], weights[i]
            likelier = 1 / (1 + odds)
            product *= 1 + odds
            loss += ((linear > 0) - wanted[i]) * linear
            errors[i] = (likelier if linear > 0 else odds * likelier) - wanted[i]
            weights[i] = odds * likelier * likelier
        loss += math.log(product)
        for j in range(width - 1, -1, -1):  # the first row holds the weights
            column, out = columns[j, start:], weighted[j]
            for i in range(count):
                out[i] = weights[i] * column[i]
        for first in range(0, width + 1, _BAND):  # only the lower triangle is read
            rows = min(_BAND, width + 1 - first)
            add_products(weighted[first:], part, sums[first:], (rows, min(first + rows, width), count))
    return loss


@kernel
def _newton_step(sums: Floats, penalty: Floats, point: Floats, width: int, factor: Floats, step: Floats) -> float:
    """Solve for the step by Cholesky's method, and return its product with the gradient.

    As one more row of the factor, the gradient gets its forward substitution on the way.
    """
    gain = 0.0
    for j in range(width):
        own, pivot = factor[j], sums[j, j] + penalty[j] + _JITTER
        for earlier in range(j):
            pivot -= own[earlier] * own[earlier]
        own[j] = inverse = 1 / math.sqrt(pivot) if pivot > 0 else 0.0
        for later in range(j + 1, width + 1):
            other, left = factor[later], sums[later, j]
            for earlier in range(j):
                left -= own[earlier] * other[earlier]
            other[j] = left * inverse
        factor[width, j] += penalty[j] * point[j] * inverse
        step[j] = factor[width, j]
        gain += step[j] * step[j]
    for j in range(width - 1, -1, -1):
        own = factor[j]
        step[j] = solved = step[j] * own[j]
        for earlier in range(j):
            step[earlier] -= own[earlier] * solved
    return gain
