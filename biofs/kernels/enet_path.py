"""One elastic-net CV, from the raw rows to the final coefficients, in one compiled call that frees the GIL.

The folds go down the path of penalties in rounds. In a round each solves a few penalties on its working set, and then
one pass over the matrix checks all features for all folds. The fit on all rows rides along as a last fold, and always
aims at the best penalty so far.
"""

import numpy as np
from numba import njit

from biofs.base.types import Floats, Ints
from biofs.kernels.columns import Columns, Scaling, add_column, learn_scaling, multiply
from biofs.kernels.enet_descent import Net, descend, empty_net, extrapolate, rewind
from biofs.kernels.enet_folds import Fold, adjust, keep_training, make_fold, weighted_product
from biofs.kernels.enet_lanes import LANES, aligned_zeros, allocating_kernel, kernel, load, store
from biofs.kernels.enet_screen import forecast, renew, violation

N_PENALTIES = 100
_RATIO = 1e-3 ** (1 / (N_PENALTIES - 1))  # of each penalty to the one before
_STRIDE = 4  # penalties in a round
_LOOSE, _TIGHT = 3e-3, 1e-6  # tolerances of the folds and of the final fit, as shares of the L1 penalty
_MISSED = 1e-2  # a round is repeated when the features that it left out break the conditions by more
_NOISE = 1e-5  # correlations below this share of the target's spread are rounding
_EXPLAINED = 1e-8  # and so is this share of a feature's variance, if it is all that the covariates leave


@njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
def cross_validate(
    columns: Columns, covariates: Floats, rows: Ints, targets: Floats, train: Floats, test: Floats, l1_ratio: float
) -> tuple[Floats, Floats]:
    """Each target's best penalty, and its coefficients (targets x features).

    Targets, covariates and weights span all the padded samples. The last row of `train` weighs all of `rows`.
    """
    scaling = learn_scaling(columns, rows, train[-1])
    folds = [make_fold(train[f], test[f], covariates) for f in range(len(train))]
    alphas, coefficients = np.zeros(len(targets)), aligned_zeros(len(targets), columns.n_features)
    for t in range(len(targets)):
        alphas[t] = (
            _follow_path(columns, scaling, folds, targets[t], (1 - l1_ratio) / l1_ratio, coefficients[t]) / l1_ratio
        )
    return alphas, coefficients


@allocating_kernel
def _follow_path(
    columns: Columns, scaling: Scaling, folds: list[Fold], target: Floats, ridge: float, out: Floats
) -> float:
    """Write the final coefficients to `out`, and return their L1 penalty. The L2 penalty is `ridge` times that."""
    n_features, final = columns.n_features, len(folds) - 1
    everything = np.zeros(n_features, np.uint32)
    for feature in range(n_features):
        everything[feature] = feature
    nets = [empty_net(4 * LANES) for _ in range(len(folds))]
    residuals = aligned_zeros(len(folds), len(target))
    correlations, before = aligned_zeros(len(folds), n_features), aligned_zeros(len(folds), n_features)
    scores = aligned_zeros(1, n_features)[0]
    for f in range(len(folds)):
        _find_residual(nets[f], columns, scaling, folds[f], target, residuals[f])
    multiply(columns, scaling, everything, residuals, correlations)
    largest = 0.0
    for feature in range(n_features):
        largest = max(largest, abs(correlations[final, feature]))
    if not largest > _NOISE * np.sqrt(weighted_product(target, target, folds[final].train)):
        return 0.0

    penalties, errors, sizes = np.zeros(N_PENALTIES), np.zeros((final, N_PENALTIES)), np.zeros((final, N_PENALTIES))
    for k in range(N_PENALTIES):
        penalties[k] = largest * _RATIO**k
    # How many penalties each fold has solved, and how many of those have passed a check.
    solved, verified = np.zeros(final, np.int64), np.zeros(final, np.int64)
    aim, polished = 0, True
    while True:
        common = N_PENALTIES
        for f in range(final):
            if solved[f] > verified[f]:
                missed = violation(nets[f], correlations[f], penalties[solved[f] - 1], scores)
                if not missed > _MISSED * np.sqrt(1 + sizes[f, solved[f] - 1]):
                    verified[f] = solved[f]
            common = min(common, verified[f])
        best, finished = _judge(errors, sizes, common)

        for f in range(final):
            if finished or verified[f] == N_PENALTIES or verified[f] > common + _STRIDE:
                continue
            repeating = solved[f] > verified[f]
            now = penalties[max(solved[f] - 1, 0)]
            if repeating:
                forecast(correlations[f], correlations[f], 0.0, now, now, scores)
            else:
                solved[f] = min(solved[f] + _STRIDE, N_PENALTIES)
                ahead = penalties[solved[f] - 1]
                reach = (now - ahead) / (now / _RATIO**_STRIDE - now) if verified[f] else 0.0
                forecast(correlations[f], before[f], reach, now, ahead, scores)
                _copy(nets[f].coefficients, nets[f].verified)
            _copy(correlations[f], before[f])
            net = nets[f] = renew(nets[f], columns, scaling, folds[f], correlations[f], scores, not repeating)
            if repeating:
                rewind(net)
            for k in range(verified[f], solved[f]):
                extrapolate(net, _RATIO)
                descend(net, penalties[k], ridge * penalties[k], _LOOSE)
                errors[f, k], sizes[f, k] = _find_residual(net, columns, scaling, folds[f], target, residuals[f])

        l1 = penalties[best]
        settled = best == aim and polished and not violation(nets[final], correlations[final], l1, scores) > 10 * _TIGHT
        if settled and finished:
            break
        if not settled:
            polished, aim = best == aim, best
            forecast(correlations[final], correlations[final], 0.0, l1, l1, scores)
            net = nets[final] = renew(
                nets[final], columns, scaling, folds[final], correlations[final], scores, not polished
            )
            descend(net, l1, ridge * l1, _TIGHT if polished else 10 * _LOOSE)
            _find_residual(net, columns, scaling, folds[final], target, residuals[final])
        multiply(columns, scaling, everything, residuals, correlations)

    _write_coefficients(nets[final], scaling, out)
    return l1


@kernel
def _copy(source: Floats, out: Floats) -> None:
    for i in range(0, len(out), LANES):
        store(out, i, load(source, i))


@kernel
def _find_residual(
    net: Net, columns: Columns, scaling: Scaling, fold: Fold, target: Floats, residual: Floats
) -> tuple[float, int]:
    """Set the weighted training residual. Returns the mean squared test error and the number of features in the fit."""
    _copy(target, residual)
    support = 0
    for slot in range(net.size[0]):
        if net.coefficients[slot] != 0:
            add_column(columns, scaling, np.int64(net.features[slot]), -net.coefficients[slot], residual)
            support += 1
    adjust(fold, residual)
    error = weighted_product(residual, residual, fold.test)
    keep_training(fold, residual)
    return error, support


@kernel
def _judge(errors: Floats, sizes: Floats, known: int) -> tuple[int, bool]:
    """The best of the first `known` penalties, and whether the rest of the path can be left."""
    best, lowest, best_size = 0, np.inf, 0.0
    for k in range(known):
        error = size = 0.0
        for f in range(len(errors)):
            error += errors[f, k]
            size += sizes[f, k] / len(errors)
        if error < lowest * (1 - 1e-6):
            best, lowest, best_size = k, error, size
        past = k - best
        if (
            past >= 30
            or (past >= 10 and past * (error - lowest) > lowest)
            or (past >= 3 and size > 2 * best_size + 300)
        ):
            return best, True
    return best, known == N_PENALTIES


@kernel
def _write_coefficients(net: Net, scaling: Scaling, out: Floats) -> None:
    """Copies of one feature get exactly equal shares; features that the covariates explain get none."""
    for slot in range(net.size[0]):
        feature, variance = net.features[slot], net.gram[slot, slot]
        if variance < _EXPLAINED:
            continue
        shared, copies = 0.0, 0
        for other in range(net.size[0]):
            alike = net.gram[slot, other] == variance and net.gram[other, other] == variance
            if alike and scaling.factor[net.features[other]] == scaling.factor[feature]:
                shared += net.coefficients[other]
                copies += 1
        out[feature] = shared / copies
