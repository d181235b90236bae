"""The samples' side of a study, and how it is split into folds."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from biofs.base.errors import InputError
from biofs.base.types import Floats, Ints, Split
from biofs.kernels.dense import standardised
from biofs.outcomes.base import Outcome

FEWEST_PEOPLE = 3  # a training fold then has 2, for the inner folds


@dataclass(frozen=True, eq=False)
class Cohort:
    """An outcome with its design: who the samples came from, their covariates (NaN allowed) and their batch."""

    outcome: Outcome
    groups: Ints | None = None
    covariates: Floats | None = None
    batch: Ints | None = None
    centred: bool = False  # the features that go with it have lost each patient's mean

    def __len__(self) -> int:
        return len(self.outcome)

    def take(self, rows: Ints) -> Self:
        design = (None if each is None else each[rows] for each in (self.groups, self.covariates, self.batch))
        return type(self)(self.outcome.take(rows), *design, centred=self.centred)  # type: ignore[arg-type, misc]

    def with_fixed_spread(self) -> Self:
        return replace(self, outcome=self.outcome.with_fixed_spread(self.batch))

    def with_covariates(self, values: Floats) -> Floats:
        """A model's inputs: these columns, then the covariates."""
        return values if self.covariates is None else np.c_[values, self.covariates]

    def batch_columns(self) -> Floats:
        """One centred indicator per batch."""
        if self.batch is None:
            return np.empty((len(self), 0))
        indicators = self.batch[:, None] == np.unique(self.batch)
        return np.asarray(indicators - indicators.mean(axis=0))

    def adjusters(self) -> Floats | None:
        """What selection adjusts for: covariates and batch, filled and standardised."""
        columns = self.with_covariates(self.batch_columns())
        return standardised(columns) if columns.shape[1] else None

    def freedom(self) -> int:
        """The degrees of freedom that a feature has left once it is centred."""
        return len(self) - (len(np.unique(self.groups)) if self.centred and self.groups is not None else 1)

    def score(self, predictions: Floats) -> float:
        return self.outcome.score(predictions, self.batch)

    def people(self) -> dict[str, int]:
        """How many independent people each of the outcome's required sets holds."""
        return {
            name: int(np.count_nonzero(members)) if self.groups is None else len(np.unique(self.groups[members]))
            for name, members in self.outcome.required_sets(self.batch).items()
        }

    def require(self, least: int, purpose: str) -> None:
        """Refuse a cohort with fewer than `least` people in an required set."""
        name, count = min(self.people().items(), key=lambda item: item[1])
        if count < least:
            unit = ("sample" if self.groups is None else "patient") + "s" * (count != 1)
            where = "" if self.batch is None else " in batches where the outcome varies"
            ungrouped = (
                "; groups=None (--groups none) treats the samples as independent, and the score then says nothing "
                "about other people"
            ) * (self.groups is not None)
            raise InputError(
                f"Cannot {purpose}: {name} has only {count} {unit}{where}, and {least} are needed.",
                f"Add samples, or merge or leave out a small class with classes= (--classes){ungrouped}.",
            )

    def n_folds(self, wanted: int) -> int:
        """`wanted`, or fewer where some test fold could not be scored otherwise."""
        people = self.people()
        # A lone set, such as a continuous outcome's, needs two members a fold to have anything to compare.
        return max(2, min(wanted, min(people.values()) // (2 if len(people) == 1 else 1)))

    def folds(self, wanted: int, rng: np.random.Generator) -> list[Split]:
        """Shuffled folds that keep each person whole and are balanced on the outcome, then on batch."""
        strata, batch = self.outcome.strata(), self.batch
        person = np.arange(len(self))
        if self.groups is not None:
            _, first, person = np.unique(self.groups, return_index=True, return_inverse=True)
            low, high = strata[first], strata[first]
            np.minimum.at(low, person, strata)
            np.maximum.at(high, person, strata)
            # People who are in two classes sort between those who are in one, so each class stays contiguous.
            strata, batch = low + high, None if batch is None else batch[first]
        count = min(self.n_folds(wanted), len(strata))
        if count < 2:
            raise InputError("Cannot cross-validate samples that all come from one patient. More patients are needed.")
        shuffle = rng.random(len(strata))
        order = np.lexsort((shuffle, strata) if batch is None else (shuffle, batch, strata))
        dealt = np.empty(len(order), dtype=np.intp)
        dealt[order] = np.arange(len(order)) % count
        fold = dealt[person]
        return [((~tested).nonzero()[0], tested.nonzero()[0]) for tested in fold == np.arange(count)[:, None]]


def group_codes(ids: ArrayLike) -> Ints:
    """A code per id, in order of appearance. Each sample without an id is a group of its own."""
    codes, known = pd.factorize(np.asarray(ids, dtype=object).ravel())
    codes[codes < 0] = len(known) + np.arange((codes < 0).sum())
    return np.asarray(codes)
