"""One elastic-net CV, from the raw rows to the final coefficients, in one compiled call that frees the GIL.

The folds go down the path of penalties in rounds. In a round each solves a few penalties on its working set, and then
one pass over the matrix checks all features for all folds. The fit on all rows rides along as a last fold, and always
aims at the best penalty so far. "Penalty" here means the L1 penalty; the L2 penalty is `ridge` times that.
"""

from typing import NamedTuple

import numpy as np

from biofs.base.types import Floats, Ints
from biofs.kernels.columns import Columns, Standardised, add_column, are_copies, multiply_all, standardise
from biofs.kernels.enet_descent import Net, descend, empty_net, extrapolate, imbalance, list_nonzero, rewind
from biofs.kernels.enet_folds import Fold, adjust, keep_training, make_fold, weighted_product
from biofs.kernels.enet_lanes import LANES, aligned_zeros, copy
from biofs.kernels.enet_screen import Screen, empty_screen, renew, violation
from biofs.kernels.linking import allocating_kernel, entry_kernel, kernel

N_PENALTIES = 100
RATIO = 1e-3 ** (1 / (N_PENALTIES - 1))  # of each penalty to the one before
# Tolerances bound the `imbalance`. The folds get a tenth of their error's rise above its best, within these limits.
_FINEST, _COARSEST = 5e-4, 2e-2
_ROUGH_TOLERANCE = 1e-2  # for the final fit, while the best penalty is still moving
FINAL_TOLERANCE = 1e-6
_CONFIRMED, _MAX_POLISHES = 1e-4, 20  # a check has rounding of its own, and cannot confirm the final tolerance
_MISSED = 10  # a round is repeated when the features that it left out break its tolerance this many times over
CROWD = 300  # so many more features than at the best error are a sign that it will not be bettered
NOISE = 1e-5  # correlations below this share of the target's spread are rounding
_EXPLAINED = 1e-8  # and so is this share of a feature's variance, if it is all that the covariates leave


class Task(NamedTuple):
    """What all the folds fit."""

    matrix: Standardised
    target: Floats
    ridge: float


@entry_kernel
def cross_validate(
    columns: Columns,
    covariates: Floats,
    rows: Ints,
    targets: Floats,
    train: Floats,
    test: Floats,
    ridge: float,
    most: float,
) -> tuple[Floats, Floats]:
    """Each target's best penalty, and its coefficients (targets x features).

    Targets and weights span all the padded samples. The last row of `train` weighs all of `rows`. The work is given
    up, with a penalty of NaN, once the best fits so far hold more than `most` features on average.
    """
    matrix = standardise(columns, rows, train[-1])
    folds = [make_fold(train[f], test[f], covariates) for f in range(len(train))]
    penalties, coefficients = np.zeros(len(targets)), aligned_zeros(len(targets), columns.n_features)
    for t in range(len(targets)):
        penalties[t] = _follow_path(Task(matrix, targets[t], ridge), folds, most, coefficients[t])
        if np.isnan(penalties[t]):
            break
    return penalties, coefficients


@allocating_kernel
def _follow_path(task: Task, folds: list[Fold], most: float, out: Floats) -> float:
    """Write the final coefficients to `out`, and return their penalty."""
    matrix, final = task.matrix, len(folds) - 1
    nets = [empty_net(4 * LANES) for _ in range(len(folds))]
    screen = empty_screen(matrix.columns, len(folds), len(task.target))
    for f in range(len(folds)):
        find_residual(nets[f], task, folds[f], screen.residuals[f])
    multiply_all(matrix, screen.features, screen.residuals, screen.correlations)
    grid = np.zeros(N_PENALTIES)
    if not _lay_grid(task, folds[final], screen, grid):
        return 0.0

    errors, sizes = np.zeros(N_PENALTIES), np.zeros(N_PENALTIES)  # summed over the folds
    start = end = best = 0
    finished = repeating = False
    tolerance, rise = _FINEST, 0.0
    settled, polishes = True, 1  # the final fit starts exact: it is empty at the largest penalty
    while repeating or not (finished and settled):
        if repeating or not finished:
            if not repeating:
                start, end = end, min(end + _stride(matrix.columns, sizes[max(end - 1, 0)] / final), N_PENALTIES)
                tolerance = min(max(rise / 10, _FINEST), _COARSEST)
            errors[start:end] = sizes[start:end] = 0
            for f in range(final):
                renew(nets, matrix, folds[f], screen, f, grid[end - 1])
                net = nets[f]
                if repeating:
                    rewind(net)
                _walk(
                    net, task, folds[f], grid[start:end], tolerance, screen.residuals[f], errors[start:], sizes[start:]
                )
            best, rise, finished = judge(errors[:end], sizes, final)
            if not finished and sizes[best] > most * final:
                return np.nan

        if not settled or grid[best] != screen.penalties[final]:
            polishes = polishes + 1 if grid[best] == screen.penalties[final] else 0
            renew(nets, matrix, folds[final], screen, final, grid[best])
            net = nets[final]
            descend(net, grid[best], task.ridge * grid[best], FINAL_TOLERANCE if polishes else _ROUGH_TOLERANCE)
            find_residual(net, task, folds[final], screen.residuals[final])

        multiply_all(matrix, screen.features, screen.residuals, screen.correlations)
        settled = _is_settled(nets[final], screen, task.ridge, polishes)
        repeating = False
        for f in range(final):
            repeating |= violation(nets[f], screen, f) > _MISSED * tolerance

    _write_coefficients(nets[final], matrix, folds[final], screen.residuals, out)
    return float(grid[best])


@kernel
def _lay_grid(task: Task, whole: Fold, screen: Screen, grid: Floats) -> bool:
    """Start the grid where the fit on all rows is just empty, and put the folds there. False if nothing correlates."""
    for correlation in screen.correlations[-1]:
        grid[0] = max(grid[0], abs(correlation))
    for k in range(1, len(grid)):
        grid[k] = grid[k - 1] * RATIO
    screen.penalties[:] = grid[0]
    return bool(grid[0] > NOISE * np.sqrt(weighted_product(task.target, task.target, whole.train)))


@kernel
def _stride(columns: Columns, support: float) -> int:
    """Penalties in a round. Long rounds save passes over a wide matrix, but need larger working sets."""
    cost = 5 if len(columns.stripes) else 7  # of a pass
    return min(max(int(1 + cost * np.sqrt(columns.n_features) / (60 + support)), 3), 8)


@kernel
def _walk(
    net: Net,
    task: Task,
    fold: Fold,
    penalties: Floats,
    tolerance: float,
    residual: Floats,
    errors: Floats,
    sizes: Floats,
) -> None:
    """Solve at each penalty in turn, adding the test error and the size of the support to `errors` and `sizes`."""
    copy(net.coefficients, net.verified)
    for k in range(len(penalties)):
        extrapolate(net, RATIO)
        descend(net, penalties[k], task.ridge * penalties[k], tolerance)
        error, support = find_residual(net, task, fold, residual)
        errors[k] += error
        sizes[k] += support


@kernel
def find_residual(net: Net, task: Task, fold: Fold, residual: Floats) -> tuple[float, int]:
    """Set the weighted training residual. Returns the mean squared test error and the size of the support."""
    copy(task.target, residual)
    support = list_nonzero(net, net.coefficients)
    for slot in net.slots[:support]:
        add_column(task.matrix, net.features[slot], -net.coefficients[slot], residual)
    adjust(fold, residual)
    error: float = weighted_product(residual, residual, fold.test)
    keep_training(fold, residual)
    return error, support


@kernel
def judge(errors: Floats, sizes: Floats, n_folds: int) -> tuple[int, float, bool]:
    """The best penalty so far, the last error's rise above it, and whether the rest of the path can be left."""
    best, last = 0, len(errors) - 1
    for k in range(len(errors)):
        if errors[k] < errors[best] * (1 - 1e-6):  # a tie within rounding goes to the larger penalty
            best = k
    past, rise = last - best, errors[last] / errors[best] - 1
    rising = past >= 10 and past * rise > 1  # 10% worse after 10 penalties, 5% after 20
    crowded = (
        past >= 3 and sizes[last] > 2 * sizes[best] + CROWD * n_folds
    )  # large data: the curve is smooth and costly
    return best, rise, rising or crowded or past >= 30 or last == N_PENALTIES - 1


@kernel
def _is_settled(net: Net, screen: Screen, ridge: float, polishes: int) -> bool:
    """Whether the last check confirms the final fit.

    On nearly collinear features, rounding in the Gram matrix misleads a long descent; another from the checked
    correlations corrects it.
    """
    if polishes == 0 or violation(net, screen, len(screen.penalties) - 1) > FINAL_TOLERANCE:
        return False
    penalty = screen.penalties[-1]
    return polishes >= _MAX_POLISHES or imbalance(net, penalty, ridge * penalty) < _CONFIRMED


@kernel
def _write_coefficients(net: Net, matrix: Standardised, whole: Fold, scratch: Floats, out: Floats) -> None:
    """Copies of one feature get exactly equal shares; features that the covariates explain get none."""
    for slot in range(net.size[0]):
        if net.gram[slot, slot] < _EXPLAINED:
            continue
        shared, copies = 0.0, 0
        for other in range(net.size[0]):
            if other == slot or are_copies(matrix, net.features[slot], net.features[other], whole.train, scratch):
                shared += net.coefficients[other]
                copies += 1
        out[net.features[slot]] = shared / copies
