"""The design as a run would see it, with the faults that a run refuses turned into findings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError, listing
from biofs.base.types import Ints
from biofs.outcomes import Cohort
from biofs.study import Settings
from biofs.study.design import column_name, find_batches, find_patients, patient_codes
from biofs.study.load import load_cohort, require_enough
from biofs.study.settings import as_list
from biofs.tl._check_columns import Column

PROBLEM, NOTE = "problem", "note"
NAME_PREFIX = r"^([^\W_]+)[\W_]"


class Finding(NamedTuple):
    check: str
    level: str
    finding: str
    advice: str


def refusal(check: str, error: InputError) -> Finding:
    """An error as a finding. Its last sentence says what to do."""
    cause, _, advice = str(error).rpartition(". ")
    return Finding(check, PROBLEM, f"{cause}." if cause else advice, advice if cause else "Correct the data.")


@dataclass(frozen=True, eq=False)
class Design:
    """The samples that a run would use: `obs` holds these `rows`. `cohort` is None until an outcome is named."""

    obs: pd.DataFrame
    rows: Ints
    settings: Settings
    groups: Ints | None
    cohort: Cohort | None = None
    disagreement: InputError | None = None  # between columns that could each name the patient

    @property
    def people(self) -> Ints:
        """Codes that folds keep whole."""
        return np.arange(len(self.obs)) if self.groups is None else self.groups

    @cached_property
    def columns(self) -> list[Column]:
        """The annotation that varies, other than the outcome and the patients."""
        taken = [*as_list(self.settings.outcome), self.settings.groups]
        found = (Column.of(column) for name, column in self.obs.items() if name not in taken)
        return [column for column in found if column.n_levels > 1]

    def name_parts(self, pattern: str) -> Column:
        """What a pattern's group takes from each sample's name, as if it were annotation."""
        parts = self.obs.index.astype(str).str.extract(pattern, expand=False)
        return Column("sample names", pd.factorize(parts)[0])


def read_design(obs: pd.DataFrame, settings: Settings) -> Design:
    """Resolve the settings as a run does. Only a mistake in them is an error."""
    settings = replace(settings, copies=settings.groups_copies)
    try:
        return _resolved(obs, settings)
    except InputError as error:
        if settings.groups != "auto":
            raise
        # Any other mistake is raised again by this second try.
        return replace(_resolved(obs, replace(settings, groups=None)), disagreement=error)


def _resolved(obs: pd.DataFrame, settings: Settings) -> Design:
    if as_list(settings.outcome):
        cohort, rows, settings, _, _ = load_cohort(obs, settings)
        return Design(obs.iloc[rows], rows, settings, cohort.groups, cohort)
    if settings.groups == "auto":
        settings = replace(settings, groups=find_patients(obs) if len(obs) else None)
    patient = None if settings.groups is None else column_name(obs, settings.groups)
    covariates = [column_name(obs, name) for name in as_list(settings.covariates)]
    if isinstance(settings.batch, str) and settings.batch == "auto":
        batches = find_batches(obs.drop(columns=covariates))
    else:
        batches = [column_name(obs, name) for name in as_list(settings.batch)]
    groups = None if patient is None else patient_codes(obs[patient], as_list(settings.ungroup))
    settings = replace(settings, groups=patient, covariates=covariates, batch=batches)
    return Design(obs, np.arange(len(obs)), settings, groups)


def refusals(design: Design) -> Iterator[Finding]:
    if design.disagreement is not None:
        yield refusal("patient_columns", design.disagreement)
    if design.cohort is None:
        return
    try:
        require_enough(replace(design.cohort, batch=None), design.obs, design.settings)
    except InputError as error:
        yield refusal("placeholder_id" if "--ungroup" in str(error) else "too_few", error)
        return
    try:
        require_enough(design.cohort, design.obs, design.settings)
    except InputError as error:
        yield refusal("batch", error)


def duplicate_names(adata: AnnData) -> Iterator[Finding]:
    for what, names, advice in (
        ("sample", adata.obs_names, "Give each sample its own name; a column named patient can link them."),
        ("feature", adata.var_names, "Rename or merge them; in Python, adata.var_names_make_unique() does."),
    ):
        if not names.is_unique:
            repeated = listing(names[names.duplicated()].unique())
            finding = f"Some {what} names occur twice ({repeated}), so results could not say which is meant."
            yield Finding("duplicate_names", PROBLEM, finding, advice)
