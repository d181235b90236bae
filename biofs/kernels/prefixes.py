"""How well the first 1, 2, 3... features of a ranking predict the samples that a fold leaves out."""

import numpy as np

from biofs.base.types import Floats, Ints
from biofs.kernels.columns import Columns, add_column, standardise
from biofs.kernels.enet_folds import Fold, adjust, make_fold, weighted_product
from biofs.kernels.enet_lanes import aligned_zeros, copy
from biofs.kernels.linking import allocating_kernel, entry_kernel, kernel


@entry_kernel
def prefix_sums(
    columns: Columns, covariates: Floats, targets: Floats, train: Floats, ranking: Ints, penalty: float
) -> Floats:
    """Over the samples outside `train`, the sums of prediction x target, prediction² and target²: 3 x `ranking`.

    The predictions are a ridge regression's. Features and targets are freed of the covariates and scaled as in the
    training samples. A -1 in `ranking` adds nothing. The other arguments are as in `forward_paths`.
    """
    n_samples, sums = covariates.shape[1], np.zeros((3, len(ranking)))
    test = aligned_zeros(1, n_samples)[0]
    for i in range(n_samples):
        test[i] = train[i] == 0
    fold, rows = make_fold(train, test, covariates), rows_of(train)
    wanted, predicted = aligned_zeros(len(targets), n_samples), aligned_zeros(len(targets), n_samples)
    for target in range(len(targets)):
        copy(targets[target], wanted[target])
        to_unit_residual(fold, wanted[target])
    directions, values = aligned_zeros(len(ranking), n_samples), aligned_zeros(1, n_samples)[0]
    for step, feature in enumerate(ranking):
        if feature >= 0:
            _read(columns, feature, rows, fold, values)
            orthogonalise(fold, values, directions, step, penalty)
        for target in range(len(targets)):
            coefficient = weighted_product(directions[step], wanted[target], train)
            for i in range(n_samples):
                predicted[target, i] += coefficient * directions[step, i]
            sums[0, step] += weighted_product(predicted[target], wanted[target], test)
            sums[1, step] += weighted_product(predicted[target], predicted[target], test)
            sums[2, step] += weighted_product(wanted[target], wanted[target], test)
    return sums


@allocating_kernel
def rows_of(weights: Floats) -> Ints:
    """As `np.flatnonzero`, which is slow to compile."""
    rows, count = np.empty(len(weights), np.int64), 0
    for i in range(len(weights)):
        rows[count] = i
        count += weights[i] != 0
    return rows[:count]


@allocating_kernel
def _read(columns: Columns, feature: int, rows: Ints, fold: Fold, values: Floats) -> None:
    """One feature, held within its training range as a panel's model holds it, and then as a unit residual."""
    dense, starts = columns.dense[feature : feature + 1], columns.starts[feature : feature + 2]
    alone = Columns(dense, columns.stripes[:0], starts, columns.samples, columns.values, columns.is_dense, 1)
    for i in range(len(values)):
        values[i] = 0
    add_column(standardise(alone, rows, fold.train), 0, np.float32(1), values)
    low = high = values[rows[0]]
    for row in rows:
        low, high = min(low, values[row]), max(high, values[row])
    for i in range(len(values)):
        values[i] = min(max(values[i], low), high)
    to_unit_residual(fold, values)


@kernel
def to_unit_residual(fold: Fold, vector: Floats) -> None:
    """Remove the training samples' intercept and covariates, and scale the rest to unit variance there, or to 0."""
    before = weighted_product(vector, vector, fold.train)
    adjust(fold, vector)
    adjust(fold, vector)  # what rounding left
    after = weighted_product(vector, vector, fold.train)
    factor = 1 / np.sqrt(after) if after > 1e-10 * before else 0
    for i in range(len(vector)):
        vector[i] *= factor


@kernel
def orthogonalise(fold: Fold, values: Floats, directions: Floats, step: int, penalty: float) -> None:
    """Set `directions[step]` to what a feature adds to the earlier ones: a step of the ridge system's Cholesky."""
    direction, length = directions[step], weighted_product(values, values, fold.train) + penalty
    copy(values, direction)
    for earlier in range(step):
        share = weighted_product(values, directions[earlier], fold.train)
        length -= share * share
        for i in range(len(direction)):
            direction[i] -= share * directions[earlier, i]
    factor = 1 / np.sqrt(max(length, penalty))
    for i in range(len(direction)):
        direction[i] *= factor
