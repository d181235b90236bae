"""Cross-validated elastic nets on subsets of the rows of one matrix. See docs/engine.md for the method."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from biofs.base.errors import InputError
from biofs.base.threads import serial_blas, thread_count, thread_map
from biofs.base.types import Array, Floats, Ints, Matrix, Split
from biofs.kernels.columns import as_columns
from biofs.kernels.enet_lanes import padded
from biofs.kernels.enet_path import Task, cross_validate
from biofs.kernels.enet_supports import count_supports, standardised_columns
from biofs.kernels.enet_tall import solve_on_grams
from biofs.kernels.grams import Extent, SharedGrams, Table
from biofs.kernels.once import once

SUBSETS_AT_ONCE = 6  # they share each read of the matrix
_FEWEST_ROWS, _FEWEST_FEATURES = 5000, 100  # a smaller matrix does not repay whole Gram matrices
_GRAM_VALUES = 1 << 26  # those of one problem may hold this many values, plus half as many as its rows do
_GLIMPSE, _GLIMPSED_ROWS = 20, 500  # one row in 20 shows most diffuse signals, if that gives so many
_NARROW, _FEW = 1200, 1 / 15  # Gram matrices are slower while a fit holds under this share of the features past so many


@dataclass(frozen=True)
class Problem:
    """One elastic-net CV.

    Attributes
    ----------
    rows
        The training rows of the matrix, sorted. Medians, means and SDs are learnt on these alone.
    targets
        `len(rows)` x targets. Each target gets its own grid of penalties, best penalty and coefficients.
    splits
        Inner (train, test) pairs, as positions within `rows`.
    shared
        From `Engine.sharing`: the products that it shares with other problems, and the place of its first target.
    """

    rows: Ints
    targets: Floats
    splits: Sequence[Split]
    shared: tuple[Callable[[], SharedGrams], int] | None = None


@dataclass(frozen=True)
class Fit:
    """The elastic net of one target on all the rows of its problem.

    Attributes
    ----------
    alpha
        The penalty with the lowest CV error, as scikit-learn defines it; 0 when there was nothing to fit.
    features
        The columns with a non-zero coefficient, ascending.
    coefficients
        Their coefficients, on the standardised scale.
    """

    alpha: float
    features: Ints
    coefficients: Floats


class Engine:
    """Solves any number of elastic-net CVs on one matrix.

    Parameters
    ----------
    X
        Samples x features, dense or sparse. Missing values (NaN) are allowed; infinities are not.
    covariates
        Samples x covariates, fitted without a penalty. They may be collinear or constant.
    l1_ratio
        The L1 share of the penalty, in (0, 1].
    """

    def __init__(self, X: Matrix, covariates: Floats | None = None, l1_ratio: float = 0.5) -> None:
        if not 0 < l1_ratio <= 1:
            raise InputError(f"The L1 ratio must be above 0 and at most 1, not {l1_ratio}.")
        self.X, self._l1_ratio, self._ridge = X, float(l1_ratio), (1 - l1_ratio) / float(l1_ratio)
        self._n_samples = X.shape[0]
        self.columns = once(partial(as_columns, X))
        self._extent = once(partial(Extent.of, X))
        self._covariates = (
            np.zeros((0, self._n_samples)) if covariates is None else np.array(covariates.T, float, order="C")
        )

    def solve(self, problems: Sequence[Problem], n_jobs: int | None = 1) -> list[list[Fit]]:
        """Give one fit for each target of each problem. The result does not depend on `n_jobs`."""
        return thread_map(self.solve_one, problems, n_jobs)

    def solve_one(self, problem: Problem) -> list[Fit]:
        """One fit for each target. Several threads may call this at once."""
        if len(problem.splits) == 0 or any(len(part) == 0 for split in problem.splits for part in split):
            raise InputError("Cross-validation needs at least one split, each with both training and test samples.")
        found = None
        if problem.shared or (self.is_tall(len(problem.rows), len(problem.splits)) and _is_partition(problem)):
            found = self._if_few(problem) or self._on_grams(problem)
        found = found or self._on_samples(problem, np.inf)
        assert found is not None
        chosen = [np.flatnonzero(row != 0) for row in found[1]]
        return [
            Fit(float(penalty / self._l1_ratio), features, row[features].astype(float))
            for penalty, row, features in zip(*found, chosen, strict=True)
        ]

    def can_share(self, n_parts: int) -> bool:
        """Whether `sharing` saves work. Missing values rule it out, since each problem fills them in its own way."""
        return self.is_tall(self._n_samples, n_parts) and not len(self._extent().gaps)

    def sharing(self, trainings: Sequence[Ints], targets: Sequence[Floats], parts: Sequence[Ints]) -> list[Problem]:
        """A problem for each set of training rows, with its targets. Its inner folds test its rows in each of `parts`.

        `parts` must hold each row once.
        """

        @once
        def shared() -> SharedGrams:
            spread = np.vstack([self._spread(*each) for each in zip(trainings, targets, strict=True)])
            return SharedGrams(
                Table(self.X, self._extent(), self._covariates, spread, np.arange(self._n_samples)), parts
            )

        problems, first = [], 0
        for rows, own in zip(trainings, targets, strict=True):
            tested = [np.isin(rows, part) for part in parts]
            splits = [(np.flatnonzero(~each), np.flatnonzero(each)) for each in tested]
            problems.append(Problem(rows, own, splits, (shared, first)))
            first += own.shape[1]
        return problems

    def is_tall(self, n_rows: int, n_splits: int) -> bool:
        """Whether such a problem may be solved on Gram matrices, and so with no copy of the matrix."""
        n_features = self.X.shape[1]
        if sparse.issparse(self.X) or n_rows < max(_FEWEST_ROWS, 2 * n_features) or n_features < _FEWEST_FEATURES:
            return False
        return bool((n_splits + 1) * n_features**2 <= _GRAM_VALUES + n_rows * n_features / 2)

    def _spread(self, rows: Ints, targets: Floats) -> Floats:
        """Targets x padded samples."""
        spread = np.zeros((targets.shape[1], padded(self._n_samples)), np.float32)
        spread[:, rows] = (targets - targets[0]).T
        return spread

    def _if_few(self, problem: Problem) -> tuple[Floats, Floats] | None:
        """The fits, if they hold so few features that they are found sooner without the products of all the others."""
        few = (self.X.shape[1] - _NARROW) * _FEW
        if problem.shared or few < 1:
            return None
        if len(problem.rows) >= _GLIMPSE * _GLIMPSED_ROWS:  # a glimpse can spare the copy of the matrix
            split = tuple(part[part % _GLIMPSE == 0] // _GLIMPSE for part in problem.splits[0])
            rows, targets = problem.rows[::_GLIMPSE], problem.targets[::_GLIMPSE]
            glimpse = Engine(self.X[rows], self._covariates.T[rows], self._l1_ratio)
            if all(map(len, split)) and not glimpse._on_samples(Problem(np.arange(len(rows)), targets, [split]), few):
                return None
        return self._on_samples(problem, few)

    def _on_samples(self, problem: Problem, most: float) -> tuple[Floats, Floats] | None:
        rows = np.array(problem.rows, np.int64)
        train, test = np.zeros((2, len(problem.splits) + 1, padded(self._n_samples)), np.float32)
        for fold, split in enumerate(problem.splits):
            for weights, positions in zip((train, test), split, strict=True):
                weights[fold] = np.bincount(rows[positions], minlength=weights.shape[1]) / len(positions)
        train[-1, rows] = 1 / len(rows)
        targets = self._spread(rows, problem.targets)
        found = cross_validate(self.columns(), self._covariates, rows, targets, train, test, self._ridge, most)
        return None if np.isnan(found[0]).any() else found

    def _on_grams(self, problem: Problem) -> tuple[Floats, Floats] | None:
        rows, targets = problem.rows, np.arange(problem.targets.shape[1])
        with serial_blas():
            if problem.shared:
                shared, first = problem.shared[0](), problem.shared[1]
                if grams := shared.within(rows, turn=first // len(targets)):
                    return solve_on_grams(shared.table, grams, first + targets, rows, self._ridge)
            table = Table(self.X, self._extent(), self._covariates, self._spread(rows, problem.targets), rows)
            grams = [table.gram(rows[test]) for _, test in problem.splits]
            return solve_on_grams(table, grams, targets, rows, self._ridge)

    def supports(
        self, target: Floats, subsets: Sequence[Ints], penalties: Floats, most: float, n_jobs: int | None = 1
    ) -> Iterator[Array]:
        """For a few subsets of the rows at a time: in how many each feature is chosen, as penalties x features.

        Features are standardised on all the rows. `penalties` are L1 penalties that fall geometrically; they are cut
        short where the first subsets choose more than `most` features on average.
        """
        n = self._n_samples

        def weights(parts: Sequence[Ints]) -> Floats:
            return np.array([np.bincount(rows, minlength=padded(n)) / len(rows) for rows in parts], np.float32)

        def count(first: int, grid: Floats, limit: float = np.inf) -> Array:
            counts = np.zeros((len(grid), self.X.shape[1]), np.uint8)
            some = weights(subsets[first : first + SUBSETS_AT_ONCE])
            return counts[: count_supports(task, self._covariates, some, grid, limit, counts)]

        matrix = standardised_columns(self.columns(), np.arange(n), weights([np.arange(n)])[0])
        task = Task(matrix, np.pad(target - target[0], (0, padded(n) - n)).astype(np.float32), self._ridge)
        yield (pilot := count(0, penalties, float(most)))
        starts, threads = range(SUBSETS_AT_ONCE, len(subsets), SUBSETS_AT_ONCE), thread_count(n_jobs)
        for at in range(0, len(starts), threads):
            yield from thread_map(partial(count, grid=penalties[: len(pilot)]), starts[at : at + threads], n_jobs)


def _is_partition(problem: Problem) -> bool:
    """Whether each row is tested once, by a fold that trains once on each of the others."""
    tests = np.concatenate([test for _, test in problem.splits])
    every = (tests, *map(np.concatenate, problem.splits))
    return all(np.array_equal(np.sort(each), np.arange(len(problem.rows))) for each in every)
