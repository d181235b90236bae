"""The elastic-net CV of a tall matrix, from the Gram matrix of each fold's test part."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from biofs.base.types import Floats, Ints
from biofs.kernels.enet_descent import Net, descend, empty_net, extrapolate
from biofs.kernels.enet_lanes import copy
from biofs.kernels.enet_path import CROWD, FINAL_TOLERANCE, N_PENALTIES, NOISE, RATIO, judge
from biofs.kernels.grams import Table
from biofs.kernels.linking import entry_kernel

_STRIDE = 3  # penalties between two looks at the error
_TOLERANCE = 2e-3  # of the folds; with so many samples the error curve is smooth
_ROWS = 32  # of a Gram matrix, adjusted at a time
_ROUNDING = 1e-5  # this share of a sum of squares cannot be told from nothing
_LARGE = 500  # coefficients longer than so many penalties magnify the rounding of the Gram matrix too much
_LEAST_ERROR = 1e-3  # as a share of the target's squares; smaller errors are too blurred to be compared


class _Fold(NamedTuple):
    """Means over the training rows, after the intercept and covariates are projected out."""

    n_rows: float
    gram: Floats  # of the standardised features
    products: Floats  # of each target with them
    squares: Floats  # of each target
    fitted_features: Floats  # terms x features: the coefficients of the projection
    fitted_targets: Floats


def solve_on_grams(
    table: Table, grams: list[Floats], targets: Ints, rows: Ints, ridge: float
) -> tuple[Floats, Floats] | None:
    """As `cross_validate`, or `None` where float32 sums cannot tell the penalties apart. It overwrites `grams`.

    The test parts must make up `rows`. `targets` are positions among those of the table.
    """
    total, columns = sum(grams[1:], start=grams[0].copy()), table.terms.stop + targets
    raw, terms = total.diagonal().astype(float), total[table.terms, table.terms].astype(float)
    scale = _scale(table, total)
    for gram in grams:
        np.subtract(total, gram, out=gram)
    *folds, whole = (_adjusted(table, gram, scale, columns) for gram in (*grams, total))
    penalties, coefficients = np.zeros(len(targets)), np.zeros((len(targets), len(scale)), np.float32)
    for t, squares in enumerate(raw[columns] / whole.n_rows):
        grid = float(np.abs(whole.products[t]).max()) * RATIO ** np.arange(N_PENALTIES)
        if not grid[0] > NOISE * np.sqrt(squares):
            continue
        best, error, start = _follow_path(folds, whole, terms, t, grid, ridge)
        if not error > _LEAST_ERROR * squares:
            return None
        penalties[t] = grid[best]
        if best:
            check = partial(_checked, table, rows, whole, scale, t, columns[t])
            coefficients[t] = _final_fit(whole, t, start, grid[best], ridge, check)
            _share_among_copies(table.X, rows, whole.gram, coefficients[t])
    return penalties, coefficients


def _projection(table: Table, gram: Floats) -> tuple[Floats, Floats]:
    """Every column's products with the terms, and its least-squares coefficients on them."""
    products = gram[table.terms].astype(float)
    return products, np.linalg.pinv(products[:, table.terms], _ROUNDING, hermitian=True) @ products


def _scale(table: Table, total: Floats) -> Floats:
    """1 / SD for a feature; 0 for one that the terms explain, and for the other columns."""
    squares, (products, fitted) = total.diagonal().astype(float), _projection(table, total)
    sums, count = products[0], products[0, table.terms.start]
    varies = squares - (products * fitted).sum(axis=0) > _ROUNDING * squares
    varies[table.n_features :] = False
    return np.asarray(np.where(varies, (squares - sums**2 / count) / count, np.inf) ** -0.5)


def _adjusted(table: Table, gram: Floats, scale: Floats, targets: Ints) -> _Fold:
    products, fitted = _projection(table, gram)
    count = products[0, table.terms.start]
    left = (gram[targets] - products[:, targets].T @ fitted) / count
    factor = scale / np.sqrt(count)
    removed, share, factor = (each.astype(np.float32) for each in (products.T, fitted, factor))
    for start in range(0, len(gram), _ROWS):
        block = gram[start : start + _ROWS]
        block -= np.dot(removed[start : start + _ROWS], share)
        block *= factor[start : start + _ROWS, None]
        block *= factor
    return _Fold(count, gram, left * scale, left[:, targets].diagonal(), fitted * scale, fitted[:, targets])


def _net(fold: _Fold, t: int) -> Net:
    net = empty_net(len(fold.gram))._replace(gram=fold.gram)
    net.size[0], net.correlations[:] = len(fold.gram), fold.products[t]
    return net


def _follow_path(
    folds: Sequence[_Fold], whole: _Fold, terms: Floats, t: int, grid: Floats, ridge: float
) -> tuple[int, float, Floats]:
    """The place of the best penalty, the folds' mean error there, and their mean coefficients."""
    nets, usable = [_net(fold, t) for fold in folds], np.count_nonzero(whole.gram.diagonal())
    paths = np.zeros((len(folds), len(grid), len(whole.gram)), np.float32)
    pulls = np.zeros((len(folds), _STRIDE, len(whole.gram)), np.float32)
    errors, sizes = np.zeros((2, len(grid)))
    for start in range(0, len(grid), _STRIDE):
        now = slice(start, start + _STRIDE)
        for net, path, pull in zip(nets, paths, pulls, strict=True):
            _walk(net, grid[now], ridge, _TOLERANCE, path[now], pull)
        found = paths[:, now]
        curved = (found.reshape(-1, found.shape[2]) @ whole.gram).reshape(found.shape)
        for fold, coefficients, pull, curve in zip(folds, found.astype(float), pulls, curved, strict=True):
            # The test rows' squared error is that of all rows, less that of the training rows.
            own = fold.squares[t] - (coefficients * (fold.products[t] + pull[: len(curve)])).sum(axis=1)
            every = whole.squares[t] - (coefficients * (2 * whole.products[t] - curve)).sum(axis=1)
            shift = (fold.fitted_targets - whole.fitted_targets)[:, t]
            shift = shift - coefficients @ (fold.fitted_features - whole.fitted_features).T
            summed = every * whole.n_rows + (shift @ terms * shift).sum(axis=1) - own * fold.n_rows
            errors[now] += summed / (whole.n_rows - fold.n_rows)
        sizes[now] = np.count_nonzero(found, axis=(0, 2))
        with np.errstate(all="ignore"):
            best, _, finished = judge(errors[: now.stop], sizes, len(folds))
        # Once most features have joined to no avail, those still outside are weaker than noise.
        joined, left_out = (sizes[now][-1] - sizes[best]) / len(folds), usable - sizes[best] / len(folds)
        if finished or not errors[best] > 0 or (best < start and joined > max(CROWD, left_out / 2)):
            break
    return best, errors[best] / len(folds), paths[:, best].mean(axis=0)


def _final_fit(
    whole: _Fold, t: int, start: Floats, penalty: float, ridge: float, check: Callable[[Floats], Floats]
) -> Floats:
    net, found = _net(whole, t), np.zeros((2, 1, len(start)), np.float32)
    net.coefficients[:] = start
    for again in (False, True):  # the second descent starts free of the rounding that the first gathered
        now = net.earlier[:] = net.coefficients
        is_blurred = again and np.linalg.norm(now) > _LARGE * penalty
        net.correlations[:] = check(now) if is_blurred else whole.products[t] - whole.gram @ now
        _walk(net, np.array([penalty]), ridge, FINAL_TOLERANCE, found[0], found[1])
    return net.coefficients


def _checked(table: Table, rows: Ints, whole: _Fold, scale: Floats, t: int, column: int, fit: Floats) -> Floats:
    """The features' correlations with the residual of a fit, from a pass over the samples."""
    residual = -fit * scale
    residual[table.terms], residual[column] = whole.fitted_features @ fit - whole.fitted_targets[:, t], 1
    products = table.gram_times(rows, residual)
    return np.asarray(products * scale - products[table.terms] @ whole.fitted_features) / whole.n_rows


@entry_kernel
def _walk(net: Net, penalties: Floats, ridge: float, tolerance: float, path: Floats, pulls: Floats) -> None:
    """Solve at each penalty in turn, and keep the coefficients and the correlations with the residual."""
    for k in range(len(penalties)):
        extrapolate(net, RATIO)
        descend(net, penalties[k], ridge * penalties[k], tolerance)
        copy(net.coefficients, path[k])
        copy(net.correlations, pulls[k])


def _share_among_copies(X: Floats, rows: Ints, gram: Floats, coefficients: Floats) -> None:
    squares, shared = gram.diagonal().copy(), set()
    for feature in np.flatnonzero(coefficients):
        alike = np.flatnonzero(squares + squares[feature] - 2 * gram[feature] < 10 * _ROUNDING)
        if len(alike) > 1 and feature not in shared:
            values = X[rows, feature]
            copies = [other for other in alike if np.array_equal(X[rows, other], values, equal_nan=True)]
            coefficients[copies] = coefficients[copies].mean()
            shared.update(copies)
