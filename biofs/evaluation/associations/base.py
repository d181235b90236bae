"""What the tests of every outcome kind share: their independent units, and their results."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from biofs.base.threads import serial_blas
from biofs.base.types import Array, Floats, Ints, Matrix
from biofs.kernels.dense import standardised, without_gaps
from biofs.kernels.single import concordances
from biofs.outcomes import Cohort, Survival
from biofs.outcomes.base import batches

CACHED_VALUES = 1 << 17  # in a block of columns: several passes over it then cost little more than one
MOST_PAIRS = 2_000_000  # of an event and a sample. Beyond these, sorting a feature is quicker than comparing them all


def q_values(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's, over the p-values that are not NaN."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    found = np.full(len(p_values), np.nan)
    found[order] = np.minimum.accumulate((p_values[order] * len(order) / np.arange(1, len(order) + 1))[::-1])[::-1]
    return found


def members(codes: Ints) -> Matrix:
    """A row for each code, with 1 in the columns that have it."""
    return sparse.csr_array((np.ones(len(codes)), (np.unique(codes, return_inverse=True)[1], np.arange(len(codes)))))


def blocks_of(X: Matrix, stay_sparse: bool = False) -> Iterator[Matrix]:
    """The columns, a small block at a time. A block may be a view."""
    X = X.tocsc() if (is_sparse := sparse.issparse(X)) else X
    height = X.nnz // max(X.shape[1], 1) // 8 + 1 if is_sparse and stay_sparse else X.shape[0]
    step = max(16, CACHED_VALUES // height)
    for start in range(0, max(X.shape[1], 1), step):
        block = X[:, start : start + step]
        yield block.toarray() if is_sparse and not stay_sparse else block


def concordance(values: Matrix, time: Floats, event: Floats, batch: Ints | None) -> Floats:
    """Each column's C-index, from the pairs of one batch in which it is known."""
    if event.sum() * len(time) > MOST_PAIRS:
        columns = (column for block in blocks_of(values) for column in block.T)
        return np.array([_sorted_concordance(column, time, event, batch) for column in columns])
    parts = [(rows, time[rows], event[rows]) for rows in batches(batch, len(time))]
    ordered, pairs = np.hstack(
        [
            sum(concordances(own, events, np.ascontiguousarray(block[rows])) for rows, own, events in parts)
            for block in blocks_of(values)
        ]
    )
    return np.asarray(ordered / np.where(pairs, pairs, np.nan))


def _sorted_concordance(column: Floats, time: Floats, event: Floats, batch: Ints | None) -> float:
    known = np.flatnonzero(~np.isnan(column))
    outcome = Survival(np.c_[time[known], event[known]], ())
    return outcome.score(column[known, None], None if batch is None else batch[known])


@dataclass(frozen=True, eq=False)
class Units:
    """The rows that a test takes for independent. Each is the mean of one or more samples of a patient."""

    codes: Ints  # of each sample, from 0 up in order of appearance

    @classmethod
    def of(cls, cohort: Cohort, by_outcome: bool) -> Self:
        """A unit for each patient; or, `by_outcome`, for each outcome that a patient has."""
        if cohort.groups is None or len(np.unique(cohort.groups)) == len(cohort):
            return cls(np.arange(len(cohort)))
        keys = pd.DataFrame(np.c_[cohort.groups, cohort.outcome.values] if by_outcome else cohort.groups)
        return cls(keys.groupby(list(keys), sort=False).ngroup().to_numpy())

    @property
    def first(self) -> Ints:
        """A sample of each unit."""
        return np.unique(self.codes, return_index=True)[1]

    def means(self, values: Matrix) -> Matrix:
        """The mean of each unit's known values."""
        if self.codes[-1] == len(self.codes) - 1:
            return values
        summing, (filled, gaps) = members(self.codes), without_gaps(values)
        sums, missing = (
            each.toarray() if sparse.issparse(each) else each for each in (summing @ filled, summing @ gaps)
        )
        with np.errstate(invalid="ignore"):
            return sums / (np.bincount(self.codes)[:, None] - missing)

    def adjustment(self, cohort: Cohort) -> tuple[Ints, Floats]:
        """Each unit's stratum, and the columns to adjust for. Batches are strata unless a unit spans several."""
        batch = np.zeros(len(cohort), dtype=np.intp) if cohort.batch is None else cohort.batch
        strata = batch[self.first]
        columns: Floats = np.empty((len(cohort), 0))
        if (strata[self.codes] != batch).any():
            strata, columns = 0 * strata, cohort.batch_columns()
        return strata, self.means(standardised(cohort.with_covariates(columns)))


class Associations(ABC):
    """`p_value` and `q_value` of every feature; NaN for one that cannot be tested. The rest comes on request."""

    p_value: Floats
    description: str  # of the test, for a paper's methods

    def __init__(self, X: Matrix, cohort: Cohort, trend: bool) -> None:
        self.cohort, self.trend = cohort, trend
        self._test(X)
        self.q_value = q_values(self._cautious())

    def _cautious(self) -> Floats:
        """The p-values that q-values are taken from."""
        return self.p_value

    @abstractmethod
    def _test(self, X: Matrix) -> None: ...

    @abstractmethod
    def figures(self, values: Matrix, columns: Ints) -> dict[str, Array]:
        """For these columns, whose `values` are given: `effect` with its interval and more, each columns x targets."""

    def table(self, values: Matrix, columns: Ints, target: Ints | None = None) -> pd.DataFrame:
        """A row for each of `columns`, with the figures of a `target`: by default that of its largest effect."""
        with serial_blas():
            figures = self.figures(values, columns)
        target = np.nan_to_num(np.abs(figures["effect"])).argmax(axis=1) if target is None else target
        chosen = {name: each[np.arange(len(columns)), target] for name, each in figures.items()}
        return pd.DataFrame(
            {"target": target} | chosen | {"p_value": self.p_value[columns], "q_value": self.q_value[columns]}
        )
