"""What an annotation column holds, and what its name suggests."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from biofs.base.types import Floats, Ints
from biofs.base.vocabulary import (
    BATCHES,
    CLINICAL,
    DEMOGRAPHICS,
    ENDPOINTS,
    IDS,
    OUTCOMES,
    PEOPLE,
    PERSONS,
    SCORES,
    vocabulary,
    words,
)
from biofs.outcomes.columns import MOST_CODES, is_numeric, labels

# Words that may stand beside a batch word without changing its meaning, as "tumor" does in "tumor site".
BATCH_DETAILS = vocabulary(
    "date day order model version type position seq rna dna library prep collection recruitment clinical sample "
    "submission ms lc tmt ch of origin source data medical assay analysis measurement acquisition sampling collecting "
    "enrolling enrollment enrolment recruiting contributing original year month week hyb label "
    "time duration interval hours hrs days years post freeze cycles cold fresh method score index"
)
ALWAYS_BATCHES = vocabulary("batch plate flowcell sentrix lane scanner sequencer operator technician freezer shipment")


@dataclass(frozen=True, eq=False)
class Column:
    """`codes` number the distinct values, with -1 where one is missing. `numbers` is None for text."""

    name: str
    codes: Ints
    numbers: Floats | None = None

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        name = str(column.name)
        if column.dtype.kind in "fiuM":
            values = column.rank() if column.dtype.kind == "M" else column
            numbers = values.to_numpy(dtype=np.float64, na_value=np.nan)
            numbers = np.where(np.isfinite(numbers), numbers, np.nan)
            return cls(name, pd.factorize(numbers)[0], numbers)
        # Text is tidied once for each distinct value, not once for each cell.
        raw, distinct = pd.factorize(column.astype(str).where(column.notna()))
        text = labels(pd.Series(distinct, dtype=object))
        codes = np.append(pd.factorize(text)[0], -1)[raw]
        if not is_numeric(text.head(1000)):
            return cls(name, codes)
        return cls(name, codes, np.append(pd.to_numeric(text, errors="coerce"), np.nan)[raw])

    @property
    def n_levels(self) -> int:
        return int(self.codes.max(initial=-1)) + 1

    @property
    def n_known(self) -> int:
        return int((self.codes >= 0).sum())

    @property
    def words(self) -> frozenset[str]:
        return words(self.name.partition("@")[0])  # "run@rna" is one block's "run"

    @property
    def is_crowded(self) -> bool:
        """Whether its values repeat, as batches do and a run order or a measurement does not."""
        return 3 * self.n_levels <= self.n_known

    @property
    def is_measured(self) -> bool:
        return self.numbers is not None and self.n_levels > MOST_CODES

    @property
    def has_fractions(self) -> bool:
        return self.numbers is not None and bool((self.numbers % 1 > 0).any())

    @property
    def names_ids(self) -> bool:
        is_bare = bool(self.words) and self.words <= IDS | {"sample", "specimen"}
        return is_bare or bool(self.words & {"id", "ids", "barcode", "accession", "uuid", "unnamed"})

    @property
    def names_person(self) -> bool:
        """Whether it is called something like "patient" or "Donor ID"."""
        return bool(self.words & PERSONS) and self.words <= PERSONS | IDS

    @property
    def names_people(self) -> bool:
        """The same, or something like "Pt", "mouse" or "bcr_patient_barcode", but not "donor sex"."""
        rest, is_id = self.words - IDS, bool(self.words & (IDS - {"no", "num", "number", "index"}))
        is_named = bool(rest & PEOPLE) and (rest <= PEOPLE | {"matched"} or is_id) and not rest & DEMOGRAPHICS
        is_known = rest in ({"orig", "ident"}, {"case", "submitter"}, {"matched", "set"})
        is_case = rest == {"case"} and (rest != self.words or self.n_levels > MOST_CODES)
        return self.names_person or ((is_named or is_known or is_case) and self.n_levels > 2)

    @property
    def names_batches(self) -> bool:
        rest = self.words - IDS
        is_named = bool(rest & (BATCHES | {"date", "collection"})) and rest <= BATCHES | BATCH_DETAILS
        return is_named or bool(rest & ALWAYS_BATCHES) or rest == {"tissue", "source", "site"}

    @property
    def names_biology(self) -> bool:
        return bool(self.words & (CLINICAL | DEMOGRAPHICS | ENDPOINTS | OUTCOMES | SCORES))
