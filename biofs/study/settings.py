"""The options that say what a study is."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, NamedTuple, Self, TypeAlias, TypedDict

Names: TypeAlias = str | Sequence[str] | None
Features: TypeAlias = str | PathLike[str] | Iterable[str] | None
PROBLEM, NOTE = "problem", "note"
REMOVED = ("removed", "strict")  # the values of `Settings.level` by which it earns no credit

DOCS = """classes
        The case and then the control; either may be a list to merge, and other samples are left out. By default the
        case is the class that is no control word, else the rarer one. Three or more entries name several classes.
    kind
        `"binary"`, `"multiclass"`, `"continuous"` or `"survival"`; inferred by default.
    groups
        Column of `obs`, such as patient, whose samples must share a fold. `"auto"` finds patients by names and
        resemblance; `None` opts out.
    ungroup
        Ids in that column that are placeholders: each of their samples counts as a person of its own.
    copies
        Whether exact and near copies of a sample share a fold too. By default they do, unless `groups` is `None`.
    covariates
        Columns of `obs` that are in every model and in the panel, so that markers are chosen for what they add.
    batch
        Column of `obs` to adjust for, which earns no credit. `"auto"` takes every technical unit, such as
        plate, site or study; `None` opts out.
    layer
        Layer to use instead of `X`.
    transform
        `"auto"`, `"counts"`, `"log2"`, `"log"`, `"concentrations"`, `"proportions"`, `"beta"`, `"ct"` or `"none"`; or
        one for each block, as in `{"rna": "counts"}`. It is learnt in each training fold and never changes `X`.
    references
        Housekeeping features by which each sample is scaled.
    gaps
        What a missing value means: `"undetected"` (low), `"random"` (the median), or `"auto"` to let the values tell.
    global_change
        Let a sample's overall level and its share of non-detects count as signal, as loss of methylation should.
    include, exclude, candidates
        Features that must be in the panel, that may not be, and the only ones that may be chosen: ids or symbols, or a
        file of them. The transform still sees the whole matrix, and `n_markers` counts those included.
    duplicates
        Let exact copies of a feature each take a place in the panel.
    paired
        Whether markers are chosen by the differences within patients; by default, where most give several classes.
    calibrate
        Shrink the model's predictions to what samples that did not choose the markers bear out.
    features
        Features that are measurements, although they look like clinical columns or repeat the outcome.
    studies
        Column of `obs` that names each sample's study. Each study then keeps its own scale, and is left out in turn.
        `"auto"` takes that of `pp.pool`, or one named study or dataset; `None` opts out.
    blocks
        Column of `var` that names each feature's assay. Each block then keeps its own scale. `"auto"` takes that of
        `pp.stack`, or else splits a matrix whose features are on plainly different scales; `None` opts out.
    budget
        How many markers to take from a block, as in `{"rna": 6, "protein": 4}`; 0 leaves a block out."""


class Finding(NamedTuple):
    check: str
    level: str
    finding: str
    advice: str


class Source(NamedTuple):
    """Where the ids of patients or batches are read: a column, or else the samples' names."""

    column: str | None
    part: str = "whole"  # a rule in `sources.PARTS`

    def __str__(self) -> str:
        place = "the sample names" if self.column is None else repr(self.column)
        return {
            "whole": place,
            "id": place,
            "alike": "their resemblance",
            "gaps": "the features that the samples lack",
            "lacking": "the blocks that the samples lack",
            "across": "their match in another study",
        }.get(self.part, f"part of {place}")


def both(sources: Sequence[Source]) -> str:
    return " and ".join(dict.fromkeys(map(str, sources)))


class StudyOptions(TypedDict, total=False):
    """The keywords that make a `Request`."""

    classes: Sequence[object] | None
    kind: str | None
    groups: str | None
    ungroup: Names
    copies: bool | None
    covariates: Names
    batch: Names
    layer: str | None
    transform: str | Mapping[str, str] | None
    references: Names
    gaps: str
    global_change: bool
    include: Features
    exclude: Features
    candidates: Features
    duplicates: bool
    paired: bool | None
    calibrate: bool
    features: Names
    studies: str | None
    blocks: str | None
    budget: Mapping[str, int] | None


@dataclass(frozen=True)
class Request:
    """What the user asked for. Each field is described in `DOCS`."""

    outcome: Names = None
    classes: Sequence[object] | None = None
    kind: str | None = None
    groups: str | None = "auto"
    ungroup: Names = None
    copies: bool | None = None
    covariates: Names = None
    batch: Names = "auto"
    layer: str | None = None
    transform: str | Mapping[str, str] | None = "auto"
    references: Names = None
    gaps: str = "auto"
    global_change: bool = False
    include: Features = None
    exclude: Features = None
    candidates: Features = None
    duplicates: bool = False
    paired: bool | None = None
    calibrate: bool = True
    features: Names = None
    studies: str | None = "auto"
    blocks: str | None = "auto"
    budget: Mapping[str, int] | None = None


@dataclass(frozen=True)
class Settings:
    """What `read_design` made of a request, with nothing left to guess. A record keeps these."""

    outcome: list[str]
    classes: list[list[str]] | None
    kind: str | None
    groups: str | None
    ungroup: list[str] | None
    copies: bool
    covariates: list[str] | None
    batch: list[str] | None
    layer: str | None
    transform: str
    references: list[str] | None
    gaps: str = "random"  # as asked
    filling: str = "random"  # or a `Gaps.nature`
    zeros_are_gaps: bool = False
    global_change: bool = False
    level: str = "kept"  # in `REMOVED`; "references"; or "targeted" if kept because a panel's features move unevenly
    include: list[str] | None = None
    exclude: list[str] | None = None
    candidates: list[str] | None = None
    duplicates: bool = True
    paired: bool | None = False  # `None` where the design is not paired
    calibrate: bool = False
    features: list[str] | None = None
    studies: str | None = None
    scales: dict[str, dict[str, Any]] = field(default_factory=dict)  # by study: its values of the fields on scale
    blocks: str | None = None
    budget: dict[str, int] | None = None
    block_names: list[str] = field(default_factory=list)
    block_scales: dict[str, dict[str, Any]] = field(default_factory=dict)  # as `scales`, by block
    block_transforms: dict[str, str] = field(default_factory=dict)  # those that were asked for
    unusable_blocks: list[str] = field(default_factory=list)  # too few patients of some outcome have these
    has_copies: bool = True  # false once a search has found none, which spares the next
    patient_ids: list[Source] = field(default_factory=list)  # `groups` is the first column among them
    batch_ids: list[Source] = field(default_factory=list)  # `batch` lists their columns
    set_aside: list[str] = field(default_factory=list)  # clinical columns among the features
    found: list[str] = field(default_factory=list)  # the options that were "auto"
    leaks: list[Finding] = field(default_factory=list)  # these could not be closed, so there is no score
    waived: list[Finding] = field(default_factory=list)  # these were left open at the user's word

    def options(self) -> dict[str, Any]:
        """The keywords that ask for this study again."""
        given = {name: value for name, value in vars(self).items() if name in Request.__annotations__}
        given |= dict.fromkeys(self.found, "auto")
        return given | ({"transform": self.block_transforms} if self.block_transforms else {})

    @property
    def used_blocks(self) -> list[str]:
        """Those that may supply markers."""
        barred = [*self.unusable_blocks, *(name for name, count in (self.budget or {}).items() if not count)]
        return [name for name in self.block_names if name not in barred]

    def of_block(self, name: str) -> "Settings":
        """With a block's own fields on scale. The empty name stands for a matrix without blocks."""
        return replace(self, **self.block_scales.get(name, {}))

    def of_study(self, name: str) -> Self:
        return replace(self, **self.scales[name])
