"""A fold as weights on the samples, and the removal of its intercept and covariates."""

from typing import Any, NamedTuple

import numpy as np

from biofs.base.types import Floats
from biofs.kernels.enet_lanes import LANES, aligned_zeros, load, repeat, store, total
from biofs.kernels.linking import allocating_kernel, kernel

_COLLINEAR = 1e-6  # a covariate is dropped when earlier ones leave less than this share of its spread


class Fold(NamedTuple):
    """Vectors over all the padded samples. Each set of weights sums to 1."""

    train: Floats
    test: Floats
    basis: Floats  # spans the intercept and covariates, and is orthonormal under the training weights


@allocating_kernel
def make_fold(train: Floats, test: Floats, covariates: Floats) -> Fold:
    """Orthonormalise the intercept and the covariates (one to a row) on the training samples, by Gram-Schmidt."""
    n_covariates, n_samples = covariates.shape
    exact = np.zeros((1 + n_covariates, n_samples))
    basis = aligned_zeros(1 + n_covariates, n_samples)
    first = 0
    while train[first] == 0:
        first += 1
    rank = 0
    for term in range(1 + n_covariates):
        vector = exact[rank]
        for i in range(n_samples):
            vector[i] = covariates[term - 1, i] - covariates[term - 1, first] if term else 1.0
        before = _mean_product(vector, vector, train)
        for earlier in range(rank):
            share = _mean_product(vector, exact[earlier], train)
            for i in range(n_samples):
                vector[i] -= share * exact[earlier, i]
        after = _mean_product(vector, vector, train)
        if after > _COLLINEAR**2 * before:
            for i in range(n_samples):
                vector[i] /= np.sqrt(after)
                basis[rank, i] = vector[i]
            rank += 1
    return Fold(train, test, basis[:rank])


@kernel
def _mean_product(left: Floats, right: Floats, weights: Floats) -> float:
    result = 0.0
    for i in range(len(left)):
        result += weights[i] * left[i] * right[i]
    return result


@kernel
def weighted_product(left: Floats, right: Floats, weights: Floats) -> Any:
    """The weighted mean of `left * right`."""
    sums = repeat(0)
    for i in range(0, len(weights), LANES):
        sums += load(weights, i) * load(left, i) * load(right, i)
    return total(sums)


@kernel
def adjust(fold: Fold, vector: Floats) -> None:
    """Subtract, from all samples, the least-squares fit of the intercept and covariates on the training samples."""
    for term in range(len(fold.basis)):
        direction = fold.basis[term]
        share = weighted_product(vector, direction, fold.train)
        for i in range(0, len(vector), LANES):
            store(vector, i, load(vector, i) - load(direction, i) * share)


@kernel
def keep_training(fold: Fold, vector: Floats) -> None:
    """Weight a vector, so that a plain product with it is a mean over the training samples."""
    for i in range(0, len(vector), LANES):
        store(vector, i, load(vector, i) * load(fold.train, i))
