"""Each feature on its own: the pairs behind its AUC and C-index, and its Cox regression."""

import numpy as np
from numba import njit

from biofs.base.types import Array, Floats, Ints
from biofs.kernels.linking import entry_kernel
from biofs.kernels.panel import cox_derivatives

_MOST_STEPS = 30
_SINGULAR = 1e-9  # information below this, for standardised inputs, is rounding


def concordances(time: Floats, event: Floats, values: Array) -> Floats:
    """Concordant and comparable pairs for each column at once, among the samples in which it is known: 2 x columns."""
    found = np.zeros((2, values.shape[1]))
    _add_pairs(time, event, values, np.empty((3, values.shape[1]), np.int32), found)
    return found


@entry_kernel
def _add_pairs(time: Floats, event: Floats, values: Array, counts: Ints, found: Floats) -> None:
    width, not_below, not_above, missing = values.shape[1], counts[0], counts[1], counts[2]
    for i in range(len(event)):
        if not event[i]:
            continue
        for k in range(width):
            not_below[k] = not_above[k] = missing[k] = 0
        own, later = values[i], 0
        for j in range(len(time)):
            if time[j] > time[i] or (time[j] == time[i] and not event[j]):
                other, later = values[j], later + 1
                for k in range(width):
                    not_below[k] += own[k] >= other[k]
                    not_above[k] += own[k] <= other[k]
                    missing[k] += other[k] != other[k]
        for k in range(width):
            if own[k] == own[k]:
                found[0, k] += (later - missing[k] + not_below[k] - not_above[k]) / 2
                found[1, k] += later - missing[k]


@njit(cache=True, nogil=True)
def cox_each(time: Floats, event: Floats, strata: Ints, covariates: Floats, features: Floats) -> Floats:
    """For each row of `features`: its coefficient, that one's variance, and the likelihood ratio statistic.

    Samples are sorted by stratum and then latest first. Those that lack the feature are left out.
    """
    found = np.full((3, len(features)), np.nan)
    design = np.zeros((len(time), covariates.shape[1] + 1))
    design[:, :-1] = covariates
    edges = _edges(strata)
    without, start, _ = _cox(time, event, edges, design, np.zeros(design.shape[1]))
    for row in range(len(features)):
        known = ~np.isnan(features[row])
        if known.all():
            design[:, -1] = features[row]
            base = without
            best, coefficients, variance = _cox(time, event, edges, design, start)
        elif event[known].any():
            part, own_edges = design[known], _edges(strata[known])
            part[:, -1] = 0
            base, coefficients, _ = _cox(time[known], event[known], own_edges, part, start)
            part[:, -1] = features[row][known]
            best, coefficients, variance = _cox(time[known], event[known], own_edges, part, coefficients)
        else:
            continue
        found[0, row], found[1, row], found[2, row] = coefficients[-1], variance, 2 * max(best - base, 0.0)
    return found


@njit(cache=True, nogil=True)
def _edges(strata: Ints) -> Ints:
    return np.array([at for at in range(len(strata) + 1) if at in (0, len(strata)) or strata[at] != strata[at - 1]])


@njit(cache=True, nogil=True)
def _cox(time: Floats, event: Floats, edges: Ints, design: Floats, start: Floats) -> tuple[float, Floats, float]:
    """The highest log likelihood, the coefficients, and the variance of the last."""
    k = design.shape[1]
    step: Floats = np.zeros(k)
    coefficients, best, variance = start.copy(), -np.inf, np.inf
    for _ in range(_MOST_STEPS):
        likelihood, gradient, information = 0.0, np.zeros(k), np.zeros((k, k))
        for stratum in range(len(edges) - 1):
            rows = slice(edges[stratum], edges[stratum + 1])
            own, slope, curvature = cox_derivatives(time[rows], event[rows], design[rows], coefficients)
            likelihood += own
            gradient += slope
            information += curvature
        if not likelihood >= best - 1e-9:
            step /= 2
            coefficients -= step
            continue
        best = likelihood
        step, variance = _solved(information, gradient.copy())
        gain = (step * gradient).sum()
        coefficients += step
        if gain < 1e-7:
            break
    return best, coefficients, variance


@njit(cache=True, nogil=True)
def _solved(matrix: Floats, vector: Floats) -> tuple[Floats, float]:
    """Gaussian elimination in place, which skips redundant columns. Also the last diagonal entry of the inverse."""
    k = len(vector)
    for pivot in range(k):
        if matrix[pivot, pivot] < _SINGULAR:
            matrix[pivot, pivot] = np.inf
        for row in range(k):
            if row != pivot:
                share = matrix[row, pivot] / matrix[pivot, pivot]
                vector[row] -= share * vector[pivot]
                for column in range(pivot + 1, k):
                    matrix[row, column] -= share * matrix[pivot, column]
    return vector / np.diag(matrix), 1 / matrix[-1, -1]
