"""The one reading of a study's design. A run acts on it, and the check reports on it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError, listing, unknown
from biofs.base.options import as_list
from biofs.base.types import Ints
from biofs.evaluation.scope import Scope
from biofs.kernels.dense import blanked, dense_columns
from biofs.outcomes import Cohort, parse_outcome
from biofs.outcomes.cohort import FEWEST_PEOPLE
from biofs.outcomes.columns import spelt
from biofs.scales import Transform
from biofs.study.annotation import Covariate, column_name
from biofs.study.blocks import block_notes, lacking, members_of, notes_on_scale, read_transform
from biofs.study.columns import Column
from biofs.study.copies import with_copies
from biofs.study.grouping import shortage, with_sources
from biofs.study.matrix import feature_positions, layer_names, load_matrix, require_anndata, require_unique
from biofs.study.outcome import columns_of, outcome_table, resolved_outcome
from biofs.study.pairing import PAIRED, read_pairing
from biofs.study.scope import read_lists
from biofs.study.screening import screened
from biofs.study.settings import PROBLEM, Finding, Request, Settings, both
from biofs.study.sources import Samples
from biofs.study.studies import (
    read_scales,
    require_outcomes,
    require_shared_classes,
    study_column,
    study_labels,
    study_notes,
)
from biofs.study.values import Values


@dataclass(frozen=True, eq=False)
class Design:
    """The samples that have an outcome, or all if none is named. `notes` say what was decided for the user."""

    adata: AnnData
    obs: pd.DataFrame
    samples: Samples
    settings: Settings
    patients: Ints | None  # by their ids alone; the cohort's groups also join copies
    cohort: Cohort | None
    covariates: list[Covariate]
    values: Values | None
    transform: Transform  # unfitted
    scope: Scope  # the features that are included, and those that may not be chosen
    notes: list[str]
    faults: list[Finding]  # what stops a run

    @property
    def people(self) -> Ints:
        return np.arange(len(self.obs)) if self.patients is None else self.patients

    @property
    def studies(self) -> pd.Categorical | None:
        return study_labels(self.obs, self.settings.studies) if self.settings.studies else None

    @property
    def columns(self) -> list[Column]:
        """The annotation that varies, other than the outcome and the patients."""
        taken = [source.column for source in self.settings.patient_ids if source.part == "id"]
        return [column for column in self.samples.columns if column.n_levels > 1 and column.name not in taken]


def read_design(adata: AnnData, asked: Request | Settings) -> Design:
    """Resolve each `"auto"`. A mistake in the options is an error; a fault in the design is kept in `faults`."""
    require_anndata(adata)
    faults: list[Finding] = []

    @contextmanager
    def noting(check: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            faults.append(Finding(check, PROBLEM, error.cause, error.advice or "Correct the data."))

    for names, what, remedy in (
        (adata.obs_names, "sample", "Give each sample its own name; a column named patient can link them."),
        (adata.var_names, "feature", "Rename or merge them; in Python, adata.var_names_make_unique() does."),
    ):
        with noting("duplicate_names"):
            require_unique(names, what, remedy)
    is_stored = isinstance(asked, Settings)
    settings = asked if isinstance(asked, Settings) else _spelt_out(adata, asked)
    columns = [each for name in settings.outcome for each in columns_of(adata.obs, name)]
    outcome, rows, values = None, np.arange(adata.n_obs), None
    if columns:
        require_outcomes(adata, columns)
        outcome, rows = parse_outcome(outcome_table(adata.obs, settings.outcome), asked.kind, asked.classes)
    obs, lists = adata.obs.iloc[rows], read_lists(adata.var, asked)
    covariates = [Covariate.of(obs[column_name(obs, name)]) for name in settings.covariates or ()]
    with noting("unusable_values" if 0 not in adata.shape and adata.X is not None else "no_values"):
        values = Values(load_matrix(adata, asked.layer, rows), adata.var_names)
    studies = study_labels(obs, settings.studies) if settings.studies and values else None
    if studies is None or len(studies.categories) < 2:
        studies, settings = None, replace(settings, studies=None)
    elif outcome is not None:
        require_shared_classes(outcome, studies)
    if values is not None and isinstance(asked, Request):
        settings, values = screened(replace(settings, **lists.settings), asked, adata, values, obs, outcome, studies)
    elif values is not None and settings.blocks:
        values = replace(values, blocks=_stored_blocks(adata, settings))
    if values is not None and settings.set_aside:
        obs, values = _without_clinical_columns(obs, values, settings)
    gaps = lacking(values, settings.used_blocks, lists.scope.included) if values else []
    samples = Samples(obs.drop(columns=columns), outcome, values, settings.ungroup or (), lacking=gaps)
    if studies is not None and values is not None:
        pooled, scales = read_scales(adata, asked, values, outcome, studies)
        aligned = Values(pooled.fit(values.X).apply(values.X), values.features)
        samples, settings = replace(samples, values=aligned, studies=pooled.studies), replace(settings, scales=scales)
    if not is_stored:
        settings = with_sources(settings, samples) if len(obs) else replace(settings, groups=None, batch=None)
    patients, cohort = samples.people(settings.patient_ids) if settings.patient_ids else None, None
    if outcome is not None:
        encoded = np.hstack([each.encode(obs) for each in covariates]) if covariates else None
        cohort = Cohort(outcome, patients, encoded, samples.batch(settings.batch_ids)).with_fixed_spread()
        faults += shortage(cohort, samples, settings)[:1]
    if studies is None:
        transform, scale = read_transform(adata, asked, values, None if faults else cohort)
    else:
        transform, scale = pooled, {}
    if isinstance(asked, Request) and (settings.studies or settings.blocks):
        scale |= _asked_of_each(settings, asked)
    settings = replace(settings, kind=None if outcome is None else outcome.kind, **scale)
    settings = replace(settings, paired=read_pairing(asked.paired, cohort))
    if cohort is not None and samples.values is not None and settings.copies and settings.has_copies and not faults:
        people = np.arange(len(rows)) if patients is None else patients
        groups = with_copies(samples.values, people)
        settings = settings if is_stored else replace(settings, has_copies=bool(groups.max() < people.max()))
        if groups.max() < people.max():
            cohort = replace(cohort, groups=groups)
            with noting("too_few"):
                cohort.require(FEWEST_PEOPLE, "cross-validate, with copies of a sample counted once")
    parts = (
        obs,
        samples,
        settings,
        patients,
        cohort,
        covariates,
        values,
        transform,
        _scope(lists.scope, settings, values),
    )
    design = Design(adata, *parts, [], faults)
    return replace(design, notes=[*_notes(design), *lists.notes])


def _stored_blocks(adata: AnnData, settings: Settings) -> dict[str, Ints]:
    members = members_of(adata.var, str(settings.blocks)) if settings.blocks in adata.var else {}
    if not members or not set(members) <= set(settings.block_names):
        raise InputError(f"The blocks in var[{settings.blocks!r}] have changed since the run. Select again.")
    return {name: members[name] for name in settings.block_names if name in members}


def _without_clinical_columns(obs: pd.DataFrame, values: Values, settings: Settings) -> tuple[pd.DataFrame, Values]:
    """They are blanked, and those that name patients or batches join the annotation."""
    aside = values.features.isin(settings.set_aside)
    new = np.flatnonzero(aside & ~values.features.isin(obs.columns))
    strays = pd.DataFrame(dense_columns(values.X, new), obs.index, values.features[new])
    obs = obs.assign(**{str(name): each for name, each in strays.items() if _names_design(Column.of(each))})
    return obs, replace(values, X=blanked(values.X, np.flatnonzero(aside)))


def _scope(lists: Scope, settings: Settings, values: Values | None) -> Scope:
    if not (values and values.blocks):
        return lists
    budget = {name: count for name, count in (settings.budget or {}).items() if name in settings.used_blocks}
    return replace(lists, blocks=values.blocks, budget=budget).among(settings.used_blocks, keeps_included=True)


def _names_design(column: Column) -> bool:
    return column.names_batches or column.names_people


def _spelt_out(adata: AnnData, asked: Request) -> Settings:
    """The request with its names checked and in lists. What must be read from the data is filled in later."""
    outcome = resolved_outcome(adata.obs, as_list(asked.outcome))

    def named(names: object, role: str) -> list[str]:
        found = list(dict.fromkeys(column_name(adata.obs, name) for name in as_list(names)))
        if twice := set(found) & {each for name in outcome for each in columns_of(adata.obs, name)}:
            raise InputError(f"{listing(twice)} is the outcome, so it cannot also be {role}.")
        return found

    if asked.layer not in (None, *layer_names(adata)):
        raise unknown("layer", asked.layer, layer_names(adata))
    declared = [str(name) for name in as_list(asked.features)]
    return Settings(
        outcome=outcome,
        classes=None if asked.classes is None else [list(map(spelt, as_list(entry))) for entry in asked.classes],
        kind=asked.kind,
        groups="auto" if asked.groups == "auto" else next(iter(named(asked.groups, "the groups")), None),
        ungroup=[spelt(each) for each in as_list(asked.ungroup)] or None,
        copies=asked.groups is not None if asked.copies is None else asked.copies,
        covariates=named(asked.covariates, "a covariate") or None,
        batch=["auto"] if as_list(asked.batch) == ["auto"] else named(asked.batch, "the batch"),
        layer=asked.layer,
        transform="none",
        references=None,
        calibrate=asked.calibrate,
        studies=study_column(adata, asked),
        found=[name for name in ("studies", "blocks") if getattr(asked, name) == "auto"],
        features=adata.var_names[feature_positions(adata.var, declared)].tolist() if declared else None,
    )


def _asked_of_each(settings: Settings, asked: Request) -> dict[str, Any]:
    """The options on scale as they were given. The scales have what each study or block made of them."""
    is_open = asked.transform == "auto" or isinstance(asked.transform, Mapping)
    given = {"gaps": asked.gaps, "global_change": asked.global_change, "references": as_list(asked.references) or None}
    return given | ({"found": [*settings.found, "transform"]} if is_open else {"transform": asked.transform or "none"})


def cohort_notes(design: Design) -> Iterator[str]:
    """Which samples take part, and which of them count as one."""
    settings, cohort, n = design.settings, design.cohort, design.adata.n_obs
    if left_out := n - len(design.obs):
        why = "no outcome" if settings.classes is None else "no outcome or another class"
        yield f"Left out {left_out:,} of {n:,} samples, which have {why}."
    studies = design.samples.studies
    if studies is not None and (twice := (pd.Series(studies).groupby(design.people).nunique() > 1).sum()):
        yield f"{twice:,} patients are in more than one study. When a study is left out, so are their other samples."
    if design.patients is not None:
        yield f"Folds keep each of the {design.patients.max() + 1:,} patients whole, by {both(settings.patient_ids)}."
    if cohort is not None and cohort.groups is not None and (merged := design.people.max() - cohort.groups.max()):
        yield f"Samples that are exact or near copies share a fold, which leaves {merged:,} fewer independent ones."


def _notes(design: Design) -> Iterator[str]:
    settings, cohort = design.settings, design.cohort
    yield from cohort_notes(design)
    if cohort is not None and cohort.batch is not None and settings.batch != [settings.studies]:
        yield (
            f"Selection adjusts for the {cohort.batch.max() + 1:,} batches in {both(settings.batch_ids)}, "
            "and scores compare only samples of the same batch."
        )
    if settings.paired:
        yield PAIRED
    if settings.set_aside:
        yield (
            f"Set aside as clinical columns or controls, which are no markers: {listing(settings.set_aside)}. "
            "If one is a feature, name it in features= (--features)."
        )
    if settings.blocks and design.values:
        yield from block_notes(settings, design.values)
    yield from study_notes(settings) if settings.studies else notes_on_scale(settings)
