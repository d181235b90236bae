"""The same outer folds with fewer training patients, and the size of a cohort that could validate a score."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
import pandas as pd

from biofs.base.options import stream
from biofs.base.types import Floats, Ints, Split
from biofs.evaluation.splitters import Splitter
from biofs.evaluation.statistics import Scored, resamples
from biofs.kernels.meta import Z_95
from biofs.outcomes import Cohort

SHARES = (0.25, 0.35, 0.5, 0.7)  # of a training fold's patients
FEWEST_TO_VALIDATE = 10  # in each class, or with an event


def count_people(cohort: Cohort) -> int:
    return len(cohort if cohort.groups is None else np.unique(cohort.groups))


def part_of(cohort: Cohort, share: float, rng: np.random.Generator) -> Ints:
    """The rows of a share of the patients, balanced on outcome and batch. With one seed, parts are nested."""
    person = np.arange(len(cohort)) if cohort.groups is None else pd.factorize(cohort.groups)[0]
    strata = pd.Series(cohort.outcome.strata()).groupby(person).agg(["min", "max"]).sum(axis=1)
    batch = pd.Series(0 * person if cohort.batch is None else cohort.batch).groupby(person).min()
    draws = pd.Series(rng.random(len(strata))).groupby([strata, batch])
    places = (draws.rank() - rng.random()) / draws.transform("size")
    return np.flatnonzero(places.to_numpy()[person] <= share)


@dataclass(frozen=True)
class Given(Splitter):
    """Splits that were made beforehand, with the labels and the interval of another splitter."""

    like: Splitter
    given: list[Split]

    def splits(self, cohort: Cohort, rng: np.random.Generator) -> list[Split]:
        return self.given

    def labels(self) -> pd.DataFrame:
        return self.like.labels()

    def replicates(self, tested: Cohort, rng: np.random.Generator) -> list[Ints]:
        return self.like.replicates(tested, rng)

    def across(self, values: Floats) -> tuple[float, float, float]:
        return self.like.across(values)

    def spread(self, values: Floats) -> tuple[float, float, int]:
        return self.like.spread(values)


def patients_to_validate(scored: Scored, score: float, precision: float) -> int:
    """How many patients, mixed as in this cohort, give a 95% interval that is twice `precision` wide."""
    cohort, people, counts = scored.cohort, count_people(scored.cohort), list(scored.cohort.people().values())
    draws = scored.in_turn(resamples(cohort, stream(0)))
    variance = np.mean([np.nanvar(draws[at :: len(scored.repeats)]) for at in range(len(scored.repeats))])

    def is_enough(size: int) -> bool:
        outcome = cohort.outcome.take(np.arange(size * len(cohort) // people) % len(cohort))
        low, high = outcome.least_interval(score, [-(-count * size // people) for count in counts])
        return high - low <= 2 * precision

    least = max(people * variance * (Z_95 / precision) ** 2, FEWEST_TO_VALIDATE * people / min(counts))
    sizes = range(int(np.ceil(least)), 4 * int(least) + int(20 * people / min(counts) / precision))
    return sizes.start + bisect_left(sizes, True, key=is_enough)
