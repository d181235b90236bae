"""The options that several commands share, defined once. Nothing heavy is imported until they are used."""

import ast
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from cyclopts import Group, Parameter

import biofs as bf
from biofs.base import progress
from biofs.base.errors import InputError, listing, unknown

if TYPE_CHECKING:
    from anndata import AnnData

    from biofs.datasets.source import Source
    from biofs.panel import Panel

POOLING = ("sheets", "platforms", "outcomes", "relabel")
OF_SOURCE = ("event", "pattern", "where", "reading", "block", "for_block", "on", *POOLING)

# The panels of the help, in their order.
(
    MAIN,
    APPLYING,
    OUTCOME,
    DESIGN,
    SCALE,
    FEATURES,
    STUDIES,
    OMICS,
    READING,
    QUESTIONS,
    EVALUATION,
    SELECTOR,
    COMPUTING,
) = (
    Group(title, sort_key=place)
    for place, title in enumerate(
        [
            "Main options",
            "Applying the panel",
            "The outcome and the samples",
            "Patients and batches",
            "The scale of the values",
            "Which features may be chosen",
            "Several studies",
            "Several omics",
            "Reading the data",
            "Further questions",
            "The held-out score",
            "The selector (defaults are the method's own)",
            "Running",
        ]
    )
)

T = TypeVar("T")
Main = Annotated[T, Parameter(group=MAIN)]
OfDesign = Annotated[T, Parameter(group=DESIGN)]
OfScale = Annotated[T, Parameter(group=SCALE)]
OfFeatures = Annotated[T, Parameter(group=FEATURES)]
OfStudies = Annotated[T, Parameter(group=STUDIES)]
OfOmics = Annotated[T, Parameter(group=OMICS)]
Hidden = Annotated[T, Parameter(show=False)]
Several = Annotated[list[str] | None, Parameter(consume_multiple=True)]
Data = Annotated[
    str, Parameter(help="A file, a GEO accession, or an example (leukemia, spambase).", show_default=False)
]
Others = Annotated[str, Parameter(help="More studies, to pool with the first.")]
Overwrite = Annotated[
    bool, Parameter(help="Replace an earlier result.", group=COMPUTING, negative=(), show_default=False)
]


@Parameter(name="*", group=READING, negative=())
@dataclass(frozen=True, kw_only=True)
class Reading:
    samples: Main[str | None] = None
    "A sample sheet, joined by name; or a folder or a quoted pattern of several."
    sample_id: str | None = None
    "The column that names the samples."
    orientation: Literal["samples-in-rows", "samples-in-columns"] | None = None
    "For a table whose names do not tell."
    platform: str | None = None
    "A GPL accession to choose, or a platform file for gene symbols."
    supplement: str | None = None
    "The supplementary file of a GEO series to take the values from."
    item: str | None = None
    "The worksheet, the object in an .rda file, or the file in a folder."
    annotation: Several = None
    "Numeric columns of a table that describe the samples, and so are no features."
    features: Several = None
    "Columns or rows that are features, although they are named like annotation or controls."
    decimal: Literal["point", "comma"] | None = None
    "The decimal mark, where 1.234 could as well have a thousands separator."
    missing: Several = None
    "More words or codes for a missing value, such as failed or -999."
    values: str | None = None
    "The quantity to read where each sample has several, such as iBAQ or TPM; or 'all'."
    long: Several = None
    "SAMPLE FEATURE VALUE: the columns of a table with a row for each sample and feature."
    transcripts: str | None = None
    "A table of transcripts and their genes, or a GTF file, by which to sum to genes."
    rank: Literal["kingdom", "phylum", "class", "order", "family", "genus", "species", "strain"] | None = None
    "The taxonomic rank of the features; species by default for MetaPhlAn."
    taxonomy: str | None = None
    "QIIME's taxonomy of the features."

    def given(self) -> dict[str, Any]:
        return _given(self)


@Parameter(name="*", group=OUTCOME, negative=())
@dataclass(frozen=True, kw_only=True)
class StudyOptions:
    outcome: Main[str | None] = None
    "The column to predict; for survival, the time."
    event: str | None = None
    "For survival, the column that says whether the event happened; or COL=VALUE."
    pattern: str | None = None
    "A regular expression that takes the class from the outcome's text, such as 'tumor|normal'."
    classes: Main[Several] = None
    "CASE CONTROL. Merge classes with commas; other samples are left out."
    kind: Literal["binary", "multiclass", "continuous", "survival"] | None = None
    "The kind of outcome; inferred by default."
    where: list[str] | None = None
    "COL=VALUE keeps some samples. May be repeated."
    groups: OfDesign[str | None] = None
    "The column of patients, whose samples share a fold, or 'none'. Found by default."
    ungroup: OfDesign[Several] = None
    "Patient ids that are placeholders for different people."
    covariates: Main[Several] = None
    "Columns that are in every model, such as age."
    batch: OfDesign[Several] = None
    "The columns to adjust for, or 'none'. By default every technical unit that is found."
    layer: OfScale[str | None] = None
    "The layer to use instead of X."
    transform: OfScale[list[str] | None] = None
    "auto (the default), counts, log2, log, concentrations, proportions, beta, ct or none; or BLOCK=NAME, repeated."
    references: OfScale[Several] = None
    "Housekeeping features by which each sample is scaled."
    gaps: OfScale[Literal["auto", "undetected", "random"] | None] = None
    "Whether a missing value was too low to be seen; by default the values tell."
    global_change: OfScale[bool | None] = None
    "Let a sample's overall level and its share of non-detects count as signal."
    include: OfFeatures[Several] = None
    "Markers that must be in the panel: ids or symbols, or a file of them."
    exclude: OfFeatures[Several] = None
    "Features that may not be chosen."
    candidates: OfFeatures[Several] = None
    "The only features that may be chosen."
    duplicates: OfFeatures[Annotated[bool | None, Parameter(negative=())]] = None
    "Let exact copies of a feature each take a place in the panel."
    paired: OfDesign[Annotated[bool | None, Parameter(negative="--no-paired")]] = None
    "Choose markers by the differences within patients; by default, where most give both classes."
    calibrate: Annotated[bool | None, Parameter(group=EVALUATION, negative="--no-calibrate")] = None
    "Shrink the predictions to what held-out samples bear out; on by default."
    studies: OfStudies[str | None] = None
    "The column that names each sample's study, or 'none'. Found by default."
    sheets: OfStudies[Several] = None
    "STUDY=FILE, each one's sample sheet. A study is named after its file."
    platforms: OfStudies[Several] = None
    "STUDY=FILE or STUDY=GPL, each one's platform."
    outcomes: OfStudies[Several] = None
    "STUDY=COL where the outcome has another name; STUDY=TIME,EVENT for survival."
    relabel: OfStudies[Several] = None
    "OLD=NEW renames a class, and STUDY:OLD=NEW does so in one."
    block: Main[list[str] | None] = None
    "NAME=FILE, repeated, in place of DATA: several assays on the same samples."
    for_block: OfOmics[list[str] | None] = None
    "NAME:OPTION=VALUE reads one block in its own way, as in rna:values=TPM or rna:samples=sheet.csv."
    on: OfOmics[Several] = None
    "The columns that identify a sample in every block, or BLOCK=COL; by default its name or its patient."
    blocks: OfOmics[str | None] = None
    "The column of var that names each feature's block, or 'none'. Found by default."
    budget: OfOmics[Several] = None
    "BLOCK=N: how many markers to take from a block; 0 leaves it out."
    reading: Reading = Reading()

    @property
    def files(self) -> list[str | None]:
        """The inputs that the options name."""
        named = (*(self.sheets or ()), *(self.platforms or ()), *(self.block or ()), *(self.for_block or ()))
        return [self.reading.samples, *(each.partition("=")[2] for each in named)]

    def source(self, data: str, *others: str) -> "Source":
        from biofs.datasets.source import Source, pairs_in

        if bool(data) == bool(self.block):
            raise InputError("Give either the data, or each assay with --block NAME=FILE.")
        if (self.for_block or self.on) and not self.block:
            raise InputError("--for-block and --on are for several assays. Give each with --block NAME=FILE.")
        if (self.pattern or self.event) and not self.outcome:
            raise InputError("--pattern and --event go with --outcome. Name the outcome's column too.")
        pattern = (self.outcome, self.pattern) if self.outcome and self.pattern else None
        pooling = {name: value for name, value in _given(self).items() if name in POOLING}
        blocks = pairs_in(self.block or (), "block", None)
        reading = self.reading.given() | self._block_reading(blocks)
        return Source(data, reading, self.where or (), pattern, others or (), pooling, blocks, self.on or ())

    def _block_reading(self, blocks: dict[str, str]) -> dict[str, Any]:
        from biofs.datasets.source import pairs_in

        found: dict[str, Any] = {}
        for key, value in pairs_in(self.for_block or (), "for-block", None).items():
            block, _, option = key.rpartition(":")
            for what, name, known in (
                ("block", block, blocks),
                ("option of reading", option.replace("-", "_"), vars(self.reading)),
            ):
                if name not in known:
                    raise unknown(what, name, known)
            found[f"{block}:{name}"] = value.split(",") if Reading.__annotations__[name] == Several else value
        return found

    def settings(self, source: "Source") -> dict[str, Any]:
        """The options that were given, as the `tl` functions take them."""
        from biofs.datasets.source import pairs_in

        given = {name: value for name, value in _given(self).items() if name not in OF_SOURCE}
        if self.transform:
            is_one = len(self.transform) == 1 and "=" not in self.transform[0]
            given["transform"] = self.transform[0] if is_one else pairs_in(self.transform, "transform", None)
        if self.budget:
            counts = pairs_in(self.budget, "budget", None)
            given["budget"] = {name: int(text) if text.isdecimal() else text for name, text in counts.items()}
        given |= {
            name: None
            for name in ("groups", "batch", "studies", "blocks")
            if given.get(name) in ("none", "None", ["none"], ["None"])
        }
        given |= {"batch": "auto"} if self.batch == ["auto"] else {}
        if self.event or self.pattern:
            given["outcome"] = source.pattern_column or (self.outcome, self.event)
        return given

    def load(self, data: str | Sequence[str], annotation: tuple[str, ...] = ()) -> tuple["AnnData", dict[str, Any]]:
        from biofs.base.options import as_list

        settings = self.settings(source := self.source(*as_list(data)))
        return source.load(self.named(annotation), as_list(settings.get("outcome"))), settings

    def named(self, others: Sequence[str]) -> list[str]:
        """The columns that are annotation, even if they are numbers."""
        named = [self.outcome, self.event, self.groups, self.studies, *(self.covariates or ()), *(self.batch or ())]
        return [name for name in (*named, *others) if name and name not in ("none", "auto")]

    def load_with_outcome(
        self, data: Sequence[str], annotation: tuple[str, ...] = ()
    ) -> tuple["AnnData", dict[str, Any]]:
        progress.report("Reading the data", 0, None)
        adata, settings = self.load(data, annotation)
        if "outcome" not in settings:
            candidates = bf.tl.outcomes(adata).index
            advice = (
                f"The candidates are {listing(candidates, 12)}." if len(candidates) else "Add a sheet with --samples."
            )
            raise InputError(f"Name the column to predict with --outcome. {advice}")
        return adata, settings


@dataclass(frozen=True, kw_only=True)
class CohortOptions(StudyOptions):
    # A panel brings its own. They stay out of the help, and are still parsed so that the refusal can say why.
    kind: Hidden[Literal["binary", "multiclass", "continuous", "survival"] | None] = None
    covariates: Hidden[Several] = None
    references: Hidden[Several] = None
    gaps: Hidden[Literal["auto", "undetected", "random"] | None] = None
    include: Hidden[Several] = None
    exclude: Hidden[Several] = None
    candidates: Hidden[Several] = None
    duplicates: Hidden[Annotated[bool | None, Parameter(negative=())]] = None
    paired: Hidden[Annotated[bool | None, Parameter(negative="--no-paired")]] = None
    calibrate: Hidden[Annotated[bool | None, Parameter(negative="--no-calibrate")]] = None
    studies: Hidden[str | None] = None
    blocks: Hidden[str | None] = None
    budget: Hidden[Several] = None


@Parameter(name="*", group=SELECTOR, negative=())
@dataclass(frozen=True, kw_only=True)
class SelectorOptions:
    size: Literal["auto", "paper"] | None = None
    "StackFeat, HCVR: size the panel by held-out folds, or by the paper's rule."
    stop: Literal["panel", "auc"] | None = None
    "StackFeat: wait for the panel to settle, or stop by the paper's rule."
    max_iter: int | None = None
    "StackFeat: the most iterations."
    n_iter: int | None = None
    "StackFeat: exactly this many iterations."
    n_folds: int | None = None
    "StackFeat: folds per iteration."
    l1_ratio: float | None = None
    "StackFeat: the lasso's share of the penalty."
    fraction: float | None = None
    "StackFeat: m as a fraction of the features per fold."
    tol: float | None = None
    "StackFeat: the tolerance on the selection AUC."
    threshold: float | None = None
    "HCVR: the correlation threshold; tuned by default."
    step: float | None = None
    "HCVR: the spacing of the thresholds tried."
    vote: Literal["majority", "veto"] | None = None
    "HCVR: veto also removes redundant features on wide data."
    pair_threshold: float | None = None
    "HCVR: with veto, the correlation from which two features are redundant."
    fdr: float | None = None
    "ipss: the share of false markers to allow."

    def given(self, method: str, others: dict[str, str]) -> dict[str, Any]:
        """With the options that have no entry here, such as --shortlist, as numbers where they are."""
        from biofs.selectors.adapted import as_selector

        params, known = _given(self), as_selector(method).get_params()
        for name, text in others.items():
            if name not in known:
                raise InputError(f"There is no option --{name.replace('_', '-')}. See biofs run --help.")
            try:
                params[name] = ast.literal_eval(text)
            except (ValueError, SyntaxError):
                params[name] = text
        return params


@Parameter(name="*", group=COMPUTING, negative=())
@dataclass(frozen=True, kw_only=True)
class Computing:
    folds: Annotated[int, Parameter(group=EVALUATION)] = 5
    "Outer folds of the evaluation."
    repeats: Annotated[int, Parameter(group=EVALUATION)] = 2
    "Repeats of the outer folds."
    seed: int = 0
    "Seeds every shuffle."
    jobs: int | None = None
    "Threads; by default every core that is allowed."
    scheduler: str | None = None
    "The address of a Dask scheduler to spread the folds over."

    def cluster(self) -> AbstractContextManager[None]:
        from biofs.cli.session import cluster

        return cluster(self.scheduler)

    def evaluation(self) -> dict[str, Any]:
        from biofs.base.files import cache_folder, is_writable

        folder = cache_folder() / "folds"
        resume = folder if is_writable(folder / "fold.json") else None  # a read-only home must not stop a run
        return {"folds": self.folds, "repeats": self.repeats, "n_jobs": self.jobs, "resume": resume}


@Parameter(name="*", group=QUESTIONS, negative=())
@dataclass(frozen=True, kw_only=True)
class Questions:
    specificity: float | None = None
    "Give the sensitivity at this specificity, such as 0.95. In biofs run it sets the panel's threshold."
    sensitivity: float | None = None
    "The reverse."
    prevalence: float | None = None
    "The share of cases at which to give PPV and NPV; by default the study's."
    subgroups: Several = None
    "Columns, such as sex, to break the score down by."

    @property
    def has_aim(self) -> bool:
        return self.specificity is not None or self.sensitivity is not None

    def given(self) -> dict[str, Any]:
        return _given(self)


@Parameter(name="*", group=APPLYING, negative=())
@dataclass(frozen=True, kw_only=True)
class Applying:
    align: bool | None = None
    "For another platform: put the cohort on the panel's scale. It assumes a like mix of cases."
    align_on: Several = None
    "Align on reference samples instead, such as known controls: COL=VALUE, or their names."
    align_as: str | None = None
    "The panel's class that those samples are; by default the control."
    allow_absent: bool | None = None
    "Score on the other markers if some are absent."
    check_scale: Annotated[bool, Parameter(negative="--no-check-scale")] = True
    "Refuse data that seem to be on another scale than the panel's."
    match_patients: Annotated[bool, Parameter(negative="--no-match-patients")] = True
    "Take a patient id of the training study to mean the same person."

    def options(self, study: StudyOptions, *data: str) -> tuple[Any, dict[str, Any]]:
        """The outcome, and the options as a panel's methods take them."""
        settings = study.settings(study.source(*data))
        usable = ("outcome", "classes", "groups", "ungroup", "batch", "layer", "transform", "global_change")
        if others := [name for name in settings if name not in usable]:
            flag = others[0].replace("_", "-")
            raise InputError(f"A panel brings its own kind, covariates, references and markers. Leave out --{flag}.")
        return settings.pop("outcome", None), _given(self) | settings

    def columns(self, panel: "Panel", questions: Questions) -> tuple[str, ...]:
        """The annotation that scoring and validating read."""
        file, conditions = panel.contents, (each for each in self.align_on or () if "=" in each)
        return (
            *file.outcome.columns,
            *(each.column for each in file.covariates),
            *(questions.subgroups or ()),
            *conditions,
        )


def _given(options: Any) -> dict[str, Any]:
    return {name: value for name, value in asdict(options).items() if value is not None}
