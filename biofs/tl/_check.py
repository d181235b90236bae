"""Checking a study's design before anything is fitted."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError, unknown
from biofs.model.transform import SCALES
from biofs.study.load import feature_positions
from biofs.study.matrix import DECLARED, load_matrix, require_anndata
from biofs.study.settings import as_list
from biofs.tl._check_confounding import annotation, batches, measurement
from biofs.tl._check_design import PROBLEM, Design, Finding, duplicate_names, read_design, refusal, refusals
from biofs.tl._check_leaks import leaks
from biofs.tl._check_outcomes import outcomes
from biofs.tl._check_samples import duplicates, patients, single_cells
from biofs.tl._check_values import Values, date_names, empty_samples, scale
from biofs.tl._shared import split_options, with_study_docs

__all__ = ["check", "outcomes"]


@with_study_docs
def check(adata: AnnData, outcome: str | Sequence[str] | None = None, **study_options: Any) -> pd.DataFrame:
    """Find what in a study's design would stop a run, flatter its score or mislead about its markers.

    Faults in the design are reported, not raised. A mistake in the options is an error. `adata` is not changed.

    Parameters
    ----------
    outcome
        Column of `obs` to predict, or `("time", "event")`. Without it, the checks that need none are made.
    {study}

    Returns
    -------
    A row for each finding, problems first, and none for a clean study: `check` (a stable name), `level`
    (`"problem"` or `"note"`), `finding` (what it means for the result) and `advice`.
    """
    require_anndata(adata)
    settings, _ = split_options(as_list(outcome), study_options)
    if settings.transform not in (None, "auto", *SCALES):
        raise unknown("transform", settings.transform, ("auto", *SCALES))
    layers = [name for name in adata.layers if name is not None]
    if settings.layer not in (None, *layers):
        raise unknown("layer", settings.layer, layers)
    if settings.references is not None and adata.n_vars and adata.var_names.is_unique:
        feature_positions(adata.var, [str(name) for name in as_list(settings.references)])
    findings = sorted(_findings(adata, read_design(adata.obs, settings)), key=lambda each: each.level != PROBLEM)
    return pd.DataFrame(findings, columns=list(Finding._fields), dtype=object)


def _findings(adata: AnnData, design: Design) -> Iterator[Finding]:
    refused = list(refusals(design))
    yield from refused
    yield from duplicate_names(adata)
    values, cohort, layer = None, design.cohort, design.settings.layer
    if not adata.n_obs or not adata.n_vars or (adata.X is None and not len(adata.layers)):
        yield Finding(
            "no_values",
            PROBLEM,
            "The data hold no values, so only the annotation was checked and no markers can be chosen.",
            "Read the table of values too; for a GEO series, pick its file with supplement= (--supplement).",
        )
    else:
        try:
            values = Values(load_matrix(adata, layer, design.rows), adata.var_names)
        except InputError as error:
            yield refusal("unusable_values", error)
    if not len(design.obs):
        return
    yield from single_cells(design, values)
    yield from patients(design, values)
    is_refused = any(each.check == "batch" for each in refused)
    yield from (each for each in batches(design) if not (is_refused and each.check == "batch"))
    if values is not None:
        yield from duplicates(design, values)
        yield from empty_samples(design, values)
        yield from scale(design, values, adata.uns.get(DECLARED) if layer is None else None)
    if cohort is not None:
        if values is not None:
            yield from leaks(cohort.outcome, values)
            yield from measurement(design, cohort, values)
        yield from annotation(design, cohort)
    yield from date_names(adata)
