"""The ids of patients and batches, read from a column, from a part of its text, or from the samples' names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from biofs.base.types import Ints
from biofs.base.vocabulary import GAPS, PEOPLE
from biofs.outcomes import Cohort, Outcome
from biofs.outcomes.cohort import group_codes
from biofs.outcomes.columns import labels
from biofs.study.annotation import column_name
from biofs.study.columns import Column
from biofs.study.copies import joined
from biofs.study.evidence import alike_samples, shared_gaps
from biofs.study.overlap import agree_across, matches_across, study_profiles
from biofs.study.settings import Source
from biofs.study.values import Values

# A token is a word, a number, or a word with its number: "P01T2_tumor" has three.
_TOKEN, _GAP = r"(?:[^\W\d_]*+\d++|[^\W\d_]++)", r"[\W_]*+"
_NEXT, _END = rf"(?:{_TOKEN}{_GAP})", r"(?:(?<=\d)(?!\d)|(?<=[^\W_])(?![^\W_]))"
# What each rule takes from an id. Records name these rules, so a rule never changes.
PARTS = {
    "id": r"^(.*?)(?:(?<=\d)[-_ .]?[A-Za-z])?$",  # LCS-333A and LCS-333B are one patient
    "barcode": r"(?i)^((?:TCGA|TARGET)\W\w\w\W[a-z\d]{4,6}|GTEX\W[a-z\d]{4,5}|C3[LN]\W\d{5})\b",
    "person": rf"(?i)(?<![a-z])(?:{'|'.join(sorted(PEOPLE))}|p)[\W_]*(?:(?:id|no|nr|number)[\W_]*)?0*(\d+)",
    **{f"all but the last {k}": rf"^(.*?){_END}{_GAP}{_NEXT}{{{k}}}$" for k in (1, 2)},
    **{f"first {k}": rf"^{_GAP}({_NEXT}{{{k - 1}}}{_TOKEN})" for k in (3, 2, 1)},
    "all but the first": rf"^{_GAP}{_NEXT}(.+)",
    **{f"token {k}": rf"^{_GAP}{_NEXT}{{{k - 1}}}({_TOKEN})" for k in (2, 3)},
    "last": rf"^{_GAP}{_NEXT}*?({_TOKEN}){_GAP}$",
    "source site": r"(?i)^TCGA\W(\w\w)\W",
    "folder": r"^(.*)[/\\]",
}
PEOPLE_PARTS, UNIT_PARTS = tuple(PARTS)[:-2], ("source site", "folder", "first 1", "token 2", "token 3", "last")
WORLDWIDE = r"(gsm|[sed]r[rsx]|sam[nde]a?)\d{4}|tcga\W|target\W|gtex\W"
LONGEST_ID, MOST_TEXTS = 200, 6
BLOCK_SIZE, MOST_BLOCKS = 12, 8  # into which a run order or a date is cut


@dataclass(frozen=True, eq=False)
class Samples:
    """What the search for patients and batches looks at. `obs` lacks the outcome and the covariates."""

    obs: pd.DataFrame
    outcome: Outcome | None
    values: Values | None
    placeholders: Sequence[str] = ()
    studies: Ints | None = None
    lacking: Sequence[Ints] = ()  # for each block that some samples lack, 1 in those

    @cached_property
    def columns(self) -> list[Column]:
        return [Column.of(column) for _, column in self.obs.items()]

    @cached_property
    def rich_texts(self) -> list[str | None]:
        """The samples' names (`None`), and the columns whose text is worth taking apart."""
        texts = [each for each in self.columns if each.numbers is None and not each.names_batches]
        texts = [each for each in texts if each.names_people or each.n_levels > len(self.obs) / 2]
        return [None, *(each.name for each in sorted(texts, key=lambda each: not each.names_people)[:MOST_TEXTS])]

    def text(self, column: str | None) -> pd.Series:
        if column not in self._made:
            given = self.obs.index.to_series() if column is None else self.obs[column_name(self.obs, column)]
            self._made[column] = labels(given)
        return self._made[column]

    @cached_property
    def _made(self) -> dict[object, pd.Series]:
        """Texts and ids, which the searches for patients and for batches both ask for."""
        return {}

    def ids(self, source: Source) -> pd.Series:
        """Each sample's id; NaN where it has none. "Patient 1" of two studies are two people."""
        if source.part == "across":
            return pd.Series(self._across(), self.obs.index)
        if source not in self._made:
            self._made[source] = self._as_written(source)
        ids = self._made[source]
        if self.studies is None or source.part in ("whole", "blocks", "gaps", "lacking"):
            return ids
        return (ids.astype(str) + pd.Series(self.studies, ids.index).map(" in {}".format)).where(ids.notna())

    def _across(self) -> Ints:
        """Codes that link a patient's samples in different studies, by a worldwide id or by their values."""
        studies, profiles = (
            np.asarray(self.studies),
            None if self.values is None else study_profiles(self.values, self.studies),
        )
        people = np.arange(len(studies)) if profiles is None else matches_across(profiles, studies)
        named = [each.name for each in self.columns if each.names_people or each.names_ids]
        for source in (Source(column, part) for column in (None, *named) for part in ("id", "barcode")):
            codes = pd.factorize(ids := self._as_written(source).map(str.casefold, na_action="ignore"))[0]
            if splits(codes, studies):
                is_worldwide = ids.dropna().str.match(WORLDWIDE).mean() > 0.5
                if is_worldwide or (profiles is not None and agree_across(codes, profiles, studies)):
                    people = joined(people, group_codes(ids))
        return people

    def _as_written(self, source: Source) -> pd.Series:
        if source.part == "alike":
            return pd.Series(alike_samples(self.values, self.outcome), self.obs.index)
        if source.part == "blocks":
            rank = pd.Series(ordered(self.obs[column_name(self.obs, str(source.column))])).rank()
            return (rank - 0.5) * np.clip(rank.count() // BLOCK_SIZE, 2, MOST_BLOCKS) // rank.count()
        if source.part == "gaps":
            return pd.Series(shared_gaps(self.values, len(self.obs)), self.obs.index)
        if source.part == "lacking":
            return pd.Series(sum(each << at for at, each in enumerate(self.lacking)), self.obs.index)
        text = self.text(source.column)
        if source.part == "whole":
            return text
        if source.part == "ranges":
            return _ranges(text)
        text = self._known_text(source.column, source.part == "version 1")
        if source.part == "version 1" and not text.dropna().is_unique:
            return text
        search = re.compile(PARTS["id" if source.part == "version 1" else source.part]).search
        ids = {each: match[1] for each in text.dropna().unique() if (match := search(each[:LONGEST_ID]))}
        if source.part != "version 1":  # "Ann" goes with "Ann.1", which is how R and pandas part repeated names
            ids = {each: id_.casefold() for each, id_ in (ids | {id_: id_ for id_ in ids.values()}).items()}
        return pd.Series([ids.get(each, np.nan) for each in text.to_numpy()], text.index, object)

    def _known_text(self, column: str | None, keeps_gaps: bool) -> pd.Series:
        """Without the placeholders."""
        if (column, keeps_gaps) not in self._made:
            nobody = {each.casefold() for each in self.placeholders} | (set() if keeps_gaps else GAPS)
            text = self.text(column)
            self._made[column, keeps_gaps] = text.mask([str(each).casefold() in nobody for each in text.to_numpy()])
        return self._made[column, keeps_gaps]

    def people(self, sources: Sequence[Source]) -> Ints:
        """A code for each set of samples that any of these ids link."""
        codes = [group_codes(self.ids(source)) for source in sources]
        return reduce(joined, codes) if codes else np.arange(len(self.obs))

    def batch(self, sources: Sequence[Source]) -> Ints | None:
        """A code for each combination. Samples of unknown batch form one."""
        codes = [pd.factorize(self.ids(source), use_na_sentinel=False)[0] for source in sources]
        return np.asarray(pd.MultiIndex.from_arrays(codes).factorize()[0]) if codes else None

    def fewest(self, people: Ints, batch: Ints | None = None) -> int:
        """How many people the rarest class has, in batches where the outcome varies."""
        if self.outcome is None:
            return int(people.max(initial=-1)) + 1
        return min(Cohort(self.outcome, people, None, batch).people().values())

    def allows(self, before: Ints, after: Ints) -> bool:
        """Whether folds are as many and about as even with the coarser grouping."""
        is_even = np.bincount(after).max() <= max(len(after) / 4, np.bincount(before).max())
        return bool(is_even and self.fewest(after) >= min(4, self.fewest(before)))


def _ranges(text: pd.Series) -> pd.Series:
    """Accessions that were issued together, as GSM310001 and GSM310002 were, and GSM1250007 was not."""
    numbers = pd.to_numeric(text.astype(str).str.extract(r"^[A-Z]{3,5}(\d{4,12})\b")[0])
    known = np.sort(numbers.dropna())
    starts = known[1:][np.diff(known) > 10 * len(known)]
    return pd.Series(np.searchsorted(starts, numbers, "right"), text.index).where(numbers.notna())


def ordered(column: pd.Series) -> np.ndarray:
    """A column of numbers or dates as numbers; NaN for anything else."""
    if (numbers := Column.of(column).numbers) is not None:
        return numbers
    text = labels(column)
    text = text.where(text.astype(str).str.contains(r"\d[-/. ]\w+[-/. ]\d|[A-Za-z]{3} \d+,? \d{4}"))
    return np.asarray(pd.to_datetime(text, errors="coerce", format="mixed", utc=True).rank())


def splits(codes: Ints, people: Ints) -> bool:
    """Whether folds could part two samples with the same code. -1 is no code."""
    known = codes >= 0
    return len(pd.unique(codes[known] * len(people) + people[known])) > len(pd.unique(codes[known]))
