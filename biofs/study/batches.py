"""Finding the technical units of a study, and the way to keep each from earning credit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from biofs.base.types import Ints
from biofs.base.vocabulary import BATCHES, vocabulary, words
from biofs.outcomes import Cohort
from biofs.outcomes.base import varied_batches
from biofs.outcomes.cohort import FEWEST_PEOPLE, group_codes
from biofs.study.columns import Column
from biofs.study.copies import joined
from biofs.study.evidence import explained, resemble
from biofs.study.settings import PROBLEM, Finding, Source
from biofs.study.sources import UNIT_PARTS, Samples, ordered, splits

MOST_BATCHES = 500
CONFOUNDED, LEANING = 0.005, 0.1  # levels of the test against the outcome
LEAST_ALONE, LEAST_CROSSED = 6, 10  # the mean size below which batches leave too few pairs to compare in a test fold
CLINICAL_LEVELS = vocabulary(
    "yes no y n true false positive negative pos neg high low mild moderate severe present absent mutant mut wt "
    "normal male female m f i ii iii iv current former never pre post before after treated untreated"
)


@dataclass
class Batches:
    adjusted: list[Source] = field(default_factory=list)
    whole: list[Source] = field(default_factory=list)  # too small to adjust for, so folds keep them whole
    leaks: list[Finding] = field(default_factory=list)
    confounded: list[Source] = field(default_factory=list)


def find_batches(samples: Samples, people: Ints, given: Sequence[Source] = ()) -> Batches:
    """Adjust for as many technical units as leave samples to compare, the most confounded first."""
    found, outcome = Batches(list(given)), samples.outcome
    units = {source: each for source, each in _units(samples, people) if each.is_measured or splits(each.codes, people)}
    if outcome is None:
        return Batches([*dict.fromkeys([*given, *(source for source, each in units.items() if each.is_crowded)])])
    plain = Cohort(outcome, people)
    for source in sorted(units, key=lambda source: -explained(units[source], plain, 1.0)):
        column, before = units[source], samples.batch(found.adjusted)
        if before is not None and pd.Series(column.codes).groupby(before).nunique().max() == 1:
            continue
        cohort = Cohort(outcome, people, None, before)
        is_confounded = bool(explained(column, cohort, CONFOUNDED)) or _coincides(column, cohort)
        is_leaning = is_confounded or bool(explained(column, cohort, LEANING))
        is_ordered = column.is_measured and (not column.is_crowded or column.has_fractions)
        chosen = Source(source.column, "blocks") if is_ordered else source
        batch = np.asarray(samples.batch([*found.adjusted, chosen]))
        size, compared = len(batch) / (batch.max() + 1), varied_batches(outcome.values, batch).mean()
        is_possible = samples.fewest(people, batch) > FEWEST_PEOPLE and batch.max() < MOST_BATCHES and size >= 4
        is_cheap = size >= (LEAST_ALONE if before is None or is_leaning else LEAST_CROSSED) and compared >= 0.5
        found.confounded += [source] * is_confounded
        if is_ordered and explained(column, Cohort(outcome, people, None, batch), CONFOUNDED / 5):
            found.leaks += [inseparable(source)] * is_confounded
        elif is_possible and (is_confounded or (is_cheap and (is_leaning or not is_ordered))):
            found.adjusted.append(chosen)
        elif is_ordered and not is_confounded:
            continue
        elif size < LEAST_ALONE and samples.allows(people, wider := joined(people, group_codes(samples.ids(source)))):
            found.whole.append(source)
            people = wider
        elif is_confounded:
            found.leaks.append(inseparable(source))
    return found


def lacking_blocks(samples: Samples, people: Ints) -> list[Source]:
    """Which blocks a sample has counts as its batch, if that goes with the outcome at all."""
    if samples.outcome is None:
        return []
    cohort, columns = Cohort(samples.outcome, people), (Column("", each) for each in samples.lacking)
    return [Source(None, "lacking")] * any(explained(each, cohort, LEANING) for each in columns)


def _units(samples: Samples, people: Ints) -> Iterator[tuple[Source, Column]]:
    """Columns that name a technical unit, and those whose confounded levels differ as batches do."""
    hidden = [Source(text, part) for text in samples.rich_texts for part in (*UNIT_PARTS, "ranges")] + [
        Source(None, "gaps")
    ]
    for source, column in [
        *((Source(each.name), each) for each in samples.columns),
        *((source, Column("", pd.factorize(samples.ids(source))[0])) for source in hidden),
    ]:
        if column.n_levels == 1:  # a batch that is written down only where it is the odd one
            column = Column(column.name, pd.factorize(column.codes)[0])
        if column.n_levels < 2 or column.names_people:
            continue
        levels = [str(each) for each in samples.ids(source).dropna().unique()[:50]] if column.numbers is None else []
        is_unit = [len(each) <= 4 and each & BATCHES for each in map(words, levels)]  # as "plate 2" is, and no sentence
        if column.names_batches or (len(levels) > 1 and all(is_unit)):
            if _spell_classes(levels, column, samples):
                continue
            if source.part == "whole" and source.column and column.numbers is None and not column.is_crowded:
                dates = ordered(samples.obs[source.column])
                column = column if np.isnan(dates).mean() > 0.5 else Column(column.name, column.codes, dates)
            yield source, column
        elif samples.outcome is not None and _could_be_batch(column, levels):
            cohort = Cohort(samples.outcome, people)
            is_mixed = samples.fewest(people, column.codes) > FEWEST_PEOPLE
            if (
                is_mixed
                and explained(column, cohort, LEANING)
                and resemble(column.codes, samples.values, samples.outcome)
            ):
                yield source, column


def _could_be_batch(column: Column, levels: list[str]) -> bool:
    is_clinical = column.names_biology or any(words(level) & CLINICAL_LEVELS for level in levels)
    return not is_clinical and not column.is_measured and LEAST_ALONE * column.n_levels <= column.n_known


def _spell_classes(levels: list[str], column: Column, samples: Samples) -> bool:
    """A "cohort" that holds "cases" and "controls" is the outcome under another name."""
    if (
        samples.outcome is None
        or not samples.outcome.has_classes
        or varied_batches(samples.outcome.values, column.codes).any()
    ):
        return False
    names = [name.casefold() for name in samples.outcome.names]
    return len(levels) == len(names) and all(
        any(level.casefold().removesuffix("s") == name.removesuffix("s") for name in names) for level in levels
    )


def _coincides(column: Column, cohort: Cohort) -> bool:
    """Whether a few large units each hold one outcome, which a test on so small a study may miss."""
    return (
        LEAST_ALONE * column.n_levels <= len(cohort) and not varied_batches(cohort.outcome.values, column.codes).any()
    )


def inseparable(source: Source) -> Finding:
    return Finding(
        "batch",
        PROBLEM,
        f"Batch and outcome cannot be told apart: {source} goes with the outcome, and too few samples of one batch "
        "differ in it. Any marker could be a batch effect.",
        "Measure samples of each outcome together or choose other classes; or use batch=None (--batch none) if that "
        "column is no technical batch.",
    )
