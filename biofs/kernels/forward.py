"""Ridge forward selection in several training sets at once, at one pass over the matrix per step.

The chosen features are orthogonalised as they come, which is the Cholesky factorisation of their ridge system. A
feature's product with each new direction is then all that is needed to update what adding it would gain.
"""

from typing import NamedTuple

import numpy as np

from biofs.base.types import Floats, Ints
from biofs.kernels.columns import Columns, Standardised, add_column, multiply_all, standardise
from biofs.kernels.enet_folds import Fold, keep_training, make_fold
from biofs.kernels.enet_lanes import LANES, aligned_zeros, any_lane, copy, load
from biofs.kernels.linking import allocating_kernel, entry_kernel, kernel
from biofs.kernels.prefixes import orthogonalise, rows_of, to_unit_residual

_EXPLAINED = 1e-4  # with no more than this share of its variance left, a feature only repeats the covariates


class _Search(NamedTuple):
    """One training set's progress. Features and targets are adjusted for the covariates, and of unit variance."""

    fold: Fold
    matrix: Standardised  # with this set's medians, on the whole matrix's scale
    scale: Floats  # from the whole matrix's standardisation to this set's; 0 for a feature that cannot be chosen
    products: Floats  # targets x features, with the present residuals
    lengths: Floats  # each feature's penalised variance, less what the chosen ones account for
    directions: Floats  # steps x samples


def forward_paths(
    columns: Columns, covariates: Floats, targets: Floats, train: Floats, penalty: float, steps: int
) -> tuple[Ints, Floats]:
    """The features that each training set adds, and the share of its target's ridge loss that each removes.

    Both are sets x steps, with -1 and 0 once a set has no feature left. `covariates`, `targets` and `train` have a
    column per sample, and the last two are padded. Each row of `train` holds weights that sum to 1, and its last row
    covers all the others. The penalty is in units of a feature's variance. The targets take turns.
    """
    has_gaps = bool(np.isnan(columns.dense.min(initial=0) + columns.values.min(initial=0)))
    order, gains = np.full((len(train), steps), -1), np.zeros((len(train), steps))
    _paths(columns, np.arange(columns.n_features), has_gaps, covariates, targets, train, penalty, order, gains)
    return order, gains


@entry_kernel
def _paths(
    columns: Columns,
    features: Ints,
    has_gaps: bool,
    covariates: Floats,
    targets: Floats,
    train: Floats,
    penalty: float,
    order: Ints,
    gains: Floats,
) -> None:
    matrix, steps = standardise(columns, rows_of(train[-1]), train[-1]), order.shape[1]
    searches = [
        _begin(matrix, features, covariates, targets, train[each], penalty, steps) for each in range(len(train))
    ]
    weighted, shared = aligned_zeros(len(train), train.shape[1]), aligned_zeros(len(train), len(features))
    raised, if_raised = _with_raised_gaps(matrix), aligned_zeros(len(train) * has_gaps, len(features))
    for step in range(steps):
        for each, search in enumerate(searches):
            best, gains[each, step] = _best(search, step % len(targets))
            order[each, step] = best
            if best >= 0:
                _add(search, best, step, penalty, weighted[each])
        if step + 1 < steps:
            multiply_all(matrix, features, weighted, shared)
            if has_gaps:
                multiply_all(raised, features, weighted, if_raised)
                for each, search in enumerate(searches):
                    _refill(matrix, search.matrix.fill, if_raised[each], shared[each])
            for each, search in enumerate(searches):
                if order[each, step] >= 0:
                    _update(search, order[each, step], shared[each])


@allocating_kernel
def _with_raised_gaps(matrix: Standardised) -> Standardised:
    """Each missing value one standard deviation higher."""
    fill = aligned_zeros(1, matrix.columns.n_features)[0]
    for feature in range(len(fill)):
        fill[feature] = matrix.fill[feature] + (1 / matrix.factor[feature] if matrix.factor[feature] > 0 else 0)
    return Standardised(matrix.columns, fill, matrix.centre, matrix.factor)


@kernel
def _refill(matrix: Standardised, fill: Floats, if_raised: Floats, products: Floats) -> None:
    """A product is linear in what fills the gaps, so two passes give it for each set's own medians."""
    for feature in range(len(products)):
        rise = (fill[feature] - matrix.fill[feature]) * matrix.factor[feature]
        products[feature] += rise * (if_raised[feature] - products[feature])


@allocating_kernel
def _begin(
    whole: Standardised, features: Ints, covariates: Floats, targets: Floats, train: Floats, penalty: float, steps: int
) -> _Search:
    fold, count = make_fold(train, train, covariates), whole.columns.n_features
    own = standardise(whole.columns, rows_of(train), train)
    matrix = Standardised(whole.columns, own.fill, whole.centre, whole.factor)
    vectors = aligned_zeros(len(targets) + len(fold.basis) - 1, len(train))
    for row in range(len(vectors)):
        if row < len(targets):
            copy(targets[row], vectors[row])
            to_unit_residual(fold, vectors[row])
        else:
            copy(fold.basis[1 + row - len(targets)], vectors[row])
        keep_training(fold, vectors[row])
    products, table = aligned_zeros(len(vectors), count), aligned_zeros(2, count)
    multiply_all(matrix, features, vectors, products)
    for feature in range(count):
        table[1, feature] = 1 + penalty
        if own.factor[feature] > 0 and matrix.factor[feature] > 0:
            spread = matrix.factor[feature] / own.factor[feature]
            left = variance = spread * spread
            for row in range(len(targets), len(vectors)):
                left -= products[row, feature] * products[row, feature]
            table[0, feature] = 1 / np.sqrt(left) if left > _EXPLAINED * variance else 0
        for row in range(len(targets)):
            products[row, feature] *= table[0, feature]
    return _Search(fold, matrix, table[0], products[: len(targets)], table[1], aligned_zeros(steps, len(train)))


@kernel
def _best(search: _Search, target: int) -> tuple[int, float]:
    best, most = -1, np.float32(-1)
    products, lengths = search.products[target], search.lengths
    for start in range(0, len(lengths), LANES):
        block = load(products, start)
        if any_lane(block * block > load(lengths, start) * most):
            for feature in range(start, start + LANES):
                square = products[feature] * products[feature]
                # Both tests, so that of exact copies rounding cannot prefer the later.
                if square > most * lengths[feature] and search.scale[feature] > 0 and square / lengths[feature] > most:
                    best, most = feature, square / lengths[feature]
    return best, max(np.float64(most), np.float64(0))


@kernel
def _add(search: _Search, feature: int, step: int, penalty: float, weighted: Floats) -> None:
    """Make the feature's direction, and put it in `weighted`, ready to be multiplied."""
    for i in range(len(weighted)):
        weighted[i] = 0
    add_column(search.matrix, feature, np.float32(1), weighted)
    to_unit_residual(search.fold, weighted)
    orthogonalise(search.fold, weighted, search.directions, step, penalty)
    copy(search.directions[step], weighted)
    keep_training(search.fold, weighted)


@kernel
def _update(search: _Search, chosen: int, shared: Floats) -> None:
    """Take the new direction out of every feature, given their products with it."""
    scale, lengths = search.scale, search.lengths
    scale[chosen] = 0
    for products in search.products:
        coefficient = products[chosen] / np.sqrt(lengths[chosen])
        for feature in range(len(lengths)):
            products[feature] -= coefficient * shared[feature] * scale[feature]
    for feature in range(len(lengths)):
        share = shared[feature] * scale[feature]
        lengths[feature] -= share * share
