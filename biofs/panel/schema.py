"""The layout of `panel.json`."""

from typing import Annotated, Any, Final, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from biofs.outcomes import KINDS
from biofs.scales import TRANSFORMS

FORMAT_VERSION: Final = 2
LARGEST = 1e100  # far past any real value, and small enough that no product overflows
Number = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
Positive = Annotated[float, Field(ge=1 / LARGEST, le=LARGEST)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Term(Strict):
    """One input: it adds `coefficients * (value - mean) / scale`, its value filled or held within `low` to `high`."""

    name: str
    symbol: str | None = None
    block: str | None = None
    fill: Number
    low: Number
    high: Number
    mean: Number
    scale: Positive
    coefficients: list[Number]  # per target
    class_means: list[Number] = []  # of a marker, in the order of the outcome's `names`
    class_spreads: list[Number] = []


class CovariateTerms(Strict):
    column: str
    levels: list[str] | None  # the first is the baseline, and each other one has a term
    terms: list[Term]


class FrozenGaps(Strict):
    zeros: bool  # a 0 is a gap too
    floors: dict[str, Number]  # by feature: the transformed value of a non-detect


class FrozenLevel(Strict):
    references: list[str]
    centres: list[Number]
    spreads: list[Positive]
    responses: list[list[Number]]  # per reference and term
    profiles: dict[str, list[Number]]  # by marker, per term

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        lengths = {len(each) for each in (*self.responses, *self.profiles.values())}
        counts = {len(self.references), len(self.centres), len(self.spreads), len(self.responses)}
        if counts != {len(set(self.references))}:
            raise ValueError("each reference needs one centre, one spread and one response")
        if len(lengths) > 1 or not lengths <= set(range(1, 20)):
            raise ValueError("responses and profiles need one length, from 1 to 19")
        return self


class Landmark(Strict):
    mean: Number
    spread: Positive


class FrozenTransform(Strict):
    name: str
    detected: str  # what `transform="auto"` makes of the training matrix
    references: list[str]
    levels: list[Positive] = []
    library: Positive | None = None
    units: dict[str, Positive] = {}  # by feature
    gaps: FrozenGaps | None = None
    level: FrozenLevel | None = None
    landmarks: dict[str, Landmark] = {}  # they check a new cohort's scale if it has them, and are never needed

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if not {self.name, self.detected} <= set(TRANSFORMS):
            raise ValueError("the transform is unknown")
        if self.name == "counts" and not self.references:
            raise ValueError("counts need references")
        if self.library is None and len(self.levels) != len(self.references):
            raise ValueError("each reference needs a level")
        return self


class FrozenOutcome(Strict):
    kind: str
    columns: list[str]
    classes: list[list[str]] | None  # as `classes=` takes them
    names: list[str]
    targets: list[str]
    counts: list[int] = []  # the training samples of each class


class Baseline(Strict):
    """What turns a log hazard ratio into a risk group and a risk."""

    cut: Number  # a higher score is high risk
    end: Positive  # the time up to which enough training patients were followed
    hazards: list[Number] = Field(min_length=2)  # cumulative, at a score of 0 and at even steps from time 0 to `end`


class Redundancy(Strict):
    """How far the markers stand in for each other."""

    markers: list[str]
    correlations: list[list[Number]]  # in training
    # Per target, in held-out samples: the covariances of what each marker and the covariates add, and of the outcome.
    held_out: list[list[list[Number]]]

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        k = len(self.markers)
        for table, size in [(self.correlations, k), *((each, k + 2) for each in self.held_out)]:
            if {len(table), *map(len, table)} != {size}:
                raise ValueError("a table does not match the markers")
        return self


class Training(Strict):
    """Digests, separated by spaces."""

    names: str  # each with one more digit, for its band
    values: str
    patient_column: str | None
    patients: str


class PanelFile(Strict):
    format: Literal["biofs panel"]
    format_version: Literal[1, 2]
    outcome: FrozenOutcome
    status: Literal["signal", "no_signal", "unsound"] | None = None  # of its own study; None without an evaluation
    verdict: list[str]
    waived: list[str] = []  # the sentences of the verdict that name a check that was switched off
    performance: dict[str, float | str | None] | None
    markers: list[Term]
    covariates: list[CovariateTerms]
    intercept: list[Number]
    threshold: Number | None
    transform: FrozenTransform
    blocks: dict[str, FrozenTransform] = {}  # those of the markers, in place of `transform` and by their own ids
    platforms: dict[str, str] = {}  # the GEO platform of each block's ids; without blocks, under the empty name
    studies: list[str] = []  # if it was trained on several, each was standardised by itself, and so must new data be
    baseline: Baseline | None = None  # for survival
    redundancy: Redundancy | None = None
    provenance: dict[str, Any]
    training: Training

    @property
    def terms(self) -> list[Term]:
        return [*self.markers, *(term for covariate in self.covariates for term in covariate.terms)]

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        outcome = self.outcome
        if (kind := KINDS.get(outcome.kind)) is None:
            raise ValueError("the kind of outcome is unknown")
        n_targets = len(kind(np.empty(0), tuple(outcome.names)).target_names)
        faults = {
            "a term's low is above its high": any(term.low > term.high for term in self.terms),
            "each target needs one intercept, and one coefficient in each term": not n_targets
            or any(
                count != n_targets
                for count in (len(outcome.targets), len(self.intercept), *(len(t.coefficients) for t in self.terms))
            ),
            "a threshold belongs to exactly two classes": (self.threshold is not None) != kind.has_threshold
            or (kind.has_threshold and len(outcome.names) != 2),
            "a marker needs a mean and a spread for every class, or for none": any(
                {len(term.class_means), len(term.class_spreads)} not in ({0}, {len(outcome.names)})
                for term in self.markers
            )
            or len(outcome.counts) not in (0, len(outcome.names)),
            "a marker occurs twice": len({term.name for term in self.markers}) < len(self.markers),
            "a covariate's terms do not match its levels": any(
                len(each.terms) != (1 if each.levels is None else len(each.levels) - 1) for each in self.covariates
            ),
            "a marker's block has no transform": any(
                term.block not in (self.blocks or [None]) for term in self.markers
            ),
        }
        for fault, found in faults.items():
            if found:
                raise ValueError(fault)
        return self
