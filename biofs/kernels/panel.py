"""The few columns of a panel: Cox regression, and the pairs behind Harrell's concordance index."""

import math

import numpy as np

from biofs.base.types import Array, Floats, Ints
from biofs.kernels.blas import add_products
from biofs.kernels.linking import entry_kernel


@entry_kernel
def count_pairs(samples: Ints, copies: Array, tree: Array, found: Floats) -> None:
    """Add to `found` the concordant pairs and all comparable pairs (2 x resamples), in n log n.

    `samples` has a row for each: its batch, its step, its event, its rank and its row of `copies`. A sample with an
    event is set against those of the earlier steps of its batch. Steps rise, and an earlier batch has higher ranks.
    `tree` is zero, with two rows more than the samples. It becomes a Fenwick tree of the copies seen, by rank.
    """
    n, width, top, start = len(samples), copies.shape[1], len(tree) - 1, 0
    ordered, pairs, seen, below = found[0], found[1], tree[0], tree[top]
    for stop in range(1, n + 1):
        if stop < n and samples[stop, 1] == samples[start, 1]:
            continue
        for i in range(start, stop if samples[start, 2] else start):
            own = copies[samples[i, 4]]
            for node in range(samples[i, 3], samples[i, 3] + 2):  # without its ties and with them, so they count half
                while node:
                    sums, node = tree[node], node & (node - 1)
                    for r in range(width):
                        below[r] += sums[r]
            for r in range(width):
                ordered[r] += 0.5 * own[r] * below[r]
                pairs[r] += 1.0 * own[r] * seen[r]
                below[r] = 0
        for i in range(start, stop):
            own, node = copies[samples[i, 4]], samples[i, 3] + 1
            while node < top:
                sums, node = tree[node], node + (node & -node)
                for r in range(width):
                    sums[r] += own[r]
            for r in range(width):
                seen[r] += own[r]
        if stop < n and samples[stop, 0] != samples[start, 0]:
            for r in range(width):
                seen[r] = 0
        start = stop


@entry_kernel
def cox_derivatives(time: Floats, event: Floats, design: Floats, coefficients: Floats) -> tuple[float, Floats, Floats]:
    """Cox's log partial likelihood, its gradient and its information, with Efron's ties. The latest time is first."""
    n, k = design.shape
    by_sample, by_column, information = np.zeros((3, n)), np.zeros((3, k)), np.zeros((k, k))
    risk, share, later = by_sample[0], by_sample[1], by_sample[2]
    gradient, at_risk_sum, dying_sum = by_column[0], by_column[1], by_column[2]
    columns, highest, likelihood = np.empty((k, n)), -math.inf, 0.0
    for i in range(n):
        for j in range(k):
            risk[i] += design[i, j] * coefficients[j]
        highest = risk[i] if risk[i] > highest else highest
    at_risk, start, n_deaths = 0.0, 0, 0
    while start < n:
        stop, deaths, dying = start, 0, 0.0
        while stop < n and time[stop] == time[start]:
            likelihood += event[stop] * (risk[stop] - highest)
            risk[stop] = math.exp(risk[stop] - highest)
            at_risk += risk[stop]
            deaths += event[stop] > 0
            dying += event[stop] * risk[stop]
            for j in range(k):
                at_risk_sum[j] += risk[stop] * design[stop, j]
                dying_sum[j] += event[stop] * risk[stop] * design[stop, j]
                gradient[j] += event[stop] * design[stop, j]
            stop += 1
        spared = 0.0  # tied deaths leave the risk set bit by bit
        for death in range(deaths):
            total = at_risk - death / deaths * dying
            total = total if total > 1e-300 else 1e-300
            likelihood -= math.log(total)
            later[stop - 1] += 1 / total
            spared += death / deaths / total
            for j in range(k):  # the mean of those at risk
                columns[j, n_deaths] = (at_risk_sum[j] - death / deaths * dying_sum[j]) / total
                gradient[j] -= columns[j, n_deaths]
            n_deaths += 1
        for j in range(k):
            dying_sum[j] = 0.0
        for i in range(start, stop):
            share[i] = -event[i] * spared
        start = stop
    add_products(columns, columns, information, (k, k, n_deaths))
    for j in range(k):
        for other in range(k):
            information[j, other] = -information[j, other]
    hazard = 0.0
    for i in range(n - 1, -1, -1):
        hazard += later[i]
        root = math.sqrt((hazard + share[i]) * risk[i])
        for j in range(k):
            columns[j, i] = root * design[i, j]
    add_products(columns, columns, information, (k, k, n))
    return likelihood, gradient, information
