"""How often each feature is in the elastic net, at each of some penalties, over subsets of the rows."""

from biofs.base.types import Array, Floats, Ints
from biofs.kernels.columns import Columns, Standardised, multiply_all, standardise
from biofs.kernels.enet_descent import descend, empty_net, extrapolate, list_nonzero, rewind
from biofs.kernels.enet_folds import make_fold
from biofs.kernels.enet_lanes import LANES, copy
from biofs.kernels.enet_path import Task, find_residual
from biofs.kernels.enet_screen import empty_screen, renew, violation
from biofs.kernels.linking import entry_kernel

_STRIDE = 3  # penalties between two checks of all the features
_TOLERANCE, _MISSED = 2e-3, 1e-2


@entry_kernel
def standardised_columns(columns: Columns, rows: Ints, weights: Floats) -> Standardised:
    return standardise(columns, rows, weights)


@entry_kernel
def count_supports(task: Task, covariates: Floats, subsets: Floats, grid: Floats, most: float, counts: Array) -> int:
    """Fill `counts` (penalties x features), for a falling geometric `grid` and a row of weights for each subset.

    Returns how many penalties were done: the rest are left once the fits hold more than `most` features on average.
    """
    folds = [make_fold(weights, weights, covariates) for weights in subsets]
    nets = [empty_net(4 * LANES) for _ in range(len(folds))]
    screen = empty_screen(task.matrix.columns, len(folds), len(task.target))
    for f in range(len(folds)):
        find_residual(nets[f], task, folds[f], screen.residuals[f])
    multiply_all(task.matrix, screen.features, screen.residuals, screen.correlations)
    screen.penalties[:] = grid[0]
    start, repeating = 0, False
    while start < len(grid):
        end, support = min(start + _STRIDE, len(grid)), 0
        counts[start:end] = 0
        for f in range(len(folds)):
            renew(nets, task.matrix, folds[f], screen, f, grid[end - 1])
            net = nets[f]
            if repeating:
                rewind(net)
            copy(net.coefficients, net.verified)
            for k in range(start, end):
                extrapolate(net, grid[1] / grid[0])
                descend(net, grid[k], task.ridge * grid[k], _TOLERANCE)
                for slot in net.slots[: list_nonzero(net, net.coefficients)]:
                    counts[k, net.features[slot]] += 1
            support += find_residual(net, task, folds[f], screen.residuals[f])[1]
        multiply_all(task.matrix, screen.features, screen.residuals, screen.correlations)
        repeating = False
        for f in range(len(folds)):
            repeating |= violation(nets[f], screen, f) > _MISSED
        if not repeating:
            start = end
            if support > most * len(folds):
                break
    return start
