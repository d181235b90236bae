"""From an AnnData and its settings to a checked study."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError, listing, unknown
from biofs.base.types import Ints, Matrix
from biofs.model.transform import SCALES, Transform, detect_transform, learn_transform
from biofs.outcomes import Cohort, parse_outcome
from biofs.outcomes.cohort import FEWEST_PEOPLE
from biofs.outcomes.parse import labels, spelt
from biofs.study.copies import with_copies
from biofs.study.design import Covariate, batch_codes, column_name, find_batches, find_patients, patient_codes
from biofs.study.matrix import DECLARED, fingerprint, load_matrix, require_anndata, require_unique
from biofs.study.settings import Settings, as_list

MOST_BATCHES = 500
TRANSFORM_NOTES = {
    "counts": "The values are counts: barely detected features are dropped, each sample is scaled, and log2(x + 1) "
    "is taken.",
    "log2": "The values are linear intensities: log2(x + 1) is taken, with negative values raised to 0.",
}


@dataclass(frozen=True, eq=False)
class Study:
    """The samples that have an outcome. `X` is untransformed, and `notes` say what was decided for the user."""

    X: Matrix
    cohort: Cohort
    obs: pd.DataFrame
    features: pd.Index
    settings: Settings
    covariates: list[Covariate]
    references: Ints | None
    notes: list[str]

    @cached_property
    def fingerprint(self) -> str:
        used = [*as_list(self.settings.groups), *as_list(self.settings.covariates), *as_list(self.settings.batch)]
        columns = [*as_list(self.settings.outcome), *used]
        annotation = pd.DataFrame({position: labels(self.obs[name]) for position, name in enumerate(columns)})
        return fingerprint(self.X, annotation, self.features)

    @cached_property
    def transform(self) -> Transform:
        """The transform learnt from all the samples."""
        return learn_transform(self.X, str(self.settings.transform), self.references)


def load_study(adata: AnnData, settings: Settings) -> Study:
    """Check everything once, and resolve each `"auto"`."""
    require_anndata(adata)
    require_unique(adata.obs_names, "sample", "Give each sample its own name; a column named patient can link them.")
    require_unique(adata.var_names, "feature", "Rename or merge them; in Python, adata.var_names_make_unique() does.")
    cohort, rows, settings, covariates, notes = load_cohort(adata.obs, settings)
    obs = adata.obs.iloc[rows]
    require_enough(cohort, obs, settings)
    X = load_matrix(adata, settings.layer, rows)
    if settings.copies:
        people = np.arange(len(rows)) if cohort.groups is None else cohort.groups
        if merged := people.max() - (groups := with_copies(X, people)).max():
            notes.append(
                f"Samples that are exact or near copies share a fold, which leaves {merged:,} fewer independent ones."
            )
            cohort = replace(cohort, groups=groups)
            cohort.require(FEWEST_PEOPLE, "cross-validate, with copies of a sample counted once")
    transform = "none" if settings.transform is None else settings.transform
    names = [str(name) for name in as_list(settings.references)]
    if transform == "auto":
        declared = adata.uns.get(DECLARED) if settings.layer is None else None
        transform = "counts" if names else declared or detect_transform(X)
    if transform not in SCALES:
        raise unknown("transform", transform, ("auto", *SCALES))
    if names and transform != "counts":
        raise InputError("references= (--references) scale counts. Leave them out, or use transform='counts'.")
    notes += [TRANSFORM_NOTES[transform]] if transform in TRANSFORM_NOTES else []
    references = feature_positions(adata.var, names) if names else None
    settings = replace(settings, transform=transform, references=names or None)
    return Study(X, cohort, obs, adata.var_names, settings, covariates, references, notes)


def feature_positions(var: pd.DataFrame, names: list[str]) -> Ints:
    """Where these features are, by id or else by a gene symbol that only one feature has."""
    positions = var.index.get_indexer(names)
    for index in np.flatnonzero(positions < 0):
        matches = np.flatnonzero(var["symbol"] == names[index]) if "symbol" in var else positions[:0]
        if len(matches) > 1:
            raise InputError(f"{names[index]!r} is the symbol of {listing(var.index[matches])}. Name one of these.")
        if not len(matches):
            raise unknown("feature", names[index], var.index[:100_000])
        positions[index] = matches[0]
    return np.asarray(pd.unique(positions))


def load_cohort(obs: pd.DataFrame, settings: Settings) -> tuple[Cohort, Ints, Settings, list[Covariate], list[str]]:
    """The cohort, its rows in `obs`, the settings resolved so far, the covariates' coding, and notes."""
    columns = [column_name(obs, name) for name in as_list(settings.outcome)]
    if not columns:
        raise InputError(f"Name the outcome (--outcome). The annotation columns are {listing(obs.columns, 12)}.")
    outcome, rows = parse_outcome(obs[columns], settings.kind, settings.classes)
    notes = []
    if left_out := len(obs) - len(rows):
        why = "no outcome" if settings.classes is None else "no outcome or another class"
        notes.append(f"Left out {left_out:,} of {len(obs):,} samples, which have {why}.")
    obs = obs.iloc[rows]
    others = obs.drop(columns=columns)

    def annotation(names: object, role: str) -> list[str]:
        found = list(dict.fromkeys(column_name(obs, name) for name in as_list(names)))
        if both := set(found) & set(columns):
            raise InputError(f"{listing(both)} is the outcome, so it cannot also be {role}.")
        return found

    covariates = [Covariate.of(obs[name]) for name in annotation(settings.covariates, "a covariate")]
    patient = (
        find_patients(others)
        if settings.groups == "auto"
        else next(iter(annotation(settings.groups, "the groups")), None)
    )
    ungroup = [spelt(each) for each in as_list(settings.ungroup)]
    groups = None if patient is None else patient_codes(obs[patient], ungroup)
    if groups is not None:
        notes.append(f"Folds keep each of the {groups.max() + 1:,} patients in {patient!r} whole.")
    free = others.drop(columns=[each.column for each in covariates])
    batches = (
        find_batches(free)
        if isinstance(settings.batch, str) and settings.batch == "auto"
        else annotation(settings.batch, "the batch")
    )
    batch = batch_codes(obs[batches]) if batches else None
    if batch is not None:
        notes.append(
            f"Selection adjusts for the {batch.max() + 1:,} batches in {listing(batches)}, "
            "and scores compare only samples of the same batch."
        )
    values = np.hstack([each.encode(obs) for each in covariates]) if covariates else None
    classes = (
        None if settings.classes is None else [[spelt(name) for name in as_list(entry)] for entry in settings.classes]
    )
    resolved = replace(
        settings,
        outcome=columns,
        kind=outcome.kind,
        classes=classes,
        groups=patient,
        copies=settings.groups_copies,
        ungroup=ungroup or None,
        covariates=[each.column for each in covariates] or None,
        batch=batches or None,
    )
    return Cohort(outcome, groups, values, batch).anchored(), rows, resolved, covariates, notes


def require_enough(cohort: Cohort, obs: pd.DataFrame, settings: Settings) -> None:
    unbatched = replace(cohort, batch=None)
    if cohort.groups is not None:
        for name, members in cohort.outcome.essentials(None).items():
            if members.sum() >= FEWEST_PEOPLE and len(np.unique(cohort.groups[members])) == 1:
                placeholder = str(obs[settings.groups][members].iloc[0])
                raise InputError(
                    f"All {members.sum():,} samples of {name} have the id {placeholder!r} in {settings.groups!r}, so "
                    "they cannot be spread over folds. If that is a placeholder and they are different people, "
                    f"ungroup them with ungroup={placeholder!r} (--ungroup {placeholder})."
                )
    unbatched.require(FEWEST_PEOPLE, "cross-validate")
    if cohort.batch is None:
        return
    name, count = min(cohort.people().items(), key=lambda item: item[1])
    if count < FEWEST_PEOPLE:
        raise InputError(
            f"Batch and outcome cannot be told apart, so there is no score: {name} has {count} samples in a batch of "
            f"{listing(as_list(settings.batch))} that also holds another outcome. Any marker could be a batch effect. "
            "Choose other classes, or use batch=None (--batch none) if that column is no technical batch."
        )
    if cohort.batch.max() >= MOST_BATCHES:
        raise InputError(
            f"{listing(as_list(settings.batch))} has {cohort.batch.max() + 1:,} batches; the limit is {MOST_BATCHES}. "
            "Merge them, or use batch=None (--batch none)."
        )
