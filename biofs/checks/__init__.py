"""What in a study's design would stop a run, flatter its score or mislead about its markers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import pandas as pd

from biofs.checks.confounding import annotation, batches, measurement
from biofs.checks.samples import duplicates, patients
from biofs.checks.values import date_names, empty_samples, floored, scale
from biofs.scales.blocks import PerBlock
from biofs.study.design import Design
from biofs.study.settings import PROBLEM, Finding
from biofs.study.values import Values


def findings(design: Design) -> pd.DataFrame:
    """A row for each finding, problems first."""
    found = sorted(_findings(design), key=lambda each: each.level != PROBLEM)
    return pd.DataFrame(found, columns=list(Finding._fields), dtype=object)


def _findings(design: Design) -> Iterator[Finding]:
    yield from (*design.faults, *design.settings.leaks, *design.settings.waived)
    if not len(design.obs):
        return
    values, cohort, refused = (
        design.samples.values,
        design.cohort,
        {each.check for each in (*design.faults, *design.settings.leaks)},
    )
    yield from patients(design)
    yield from (each for each in batches(design) if each.check not in refused)
    if values is not None:
        yield from duplicates(design, values)
        for name, own in _by_block(design, values):
            yield from (each._replace(finding=f"In {name!r}: " * bool(name) + each.finding) for each in _of_values(own))
    if cohort is not None:
        yield from annotation(design, cohort)
    yield from date_names(design.adata)


def _by_block(design: Design, values: Values) -> Iterator[tuple[str, Design]]:
    """Each block in use as a design of its own, in the samples that have it."""
    if not isinstance(design.transform, PerBlock):
        yield "", replace(design, values=values)
        return
    for (name, (rows, _, own)), transform in zip(values.parts.items(), design.transform.parts, strict=True):
        if name in design.settings.used_blocks and transform and len(rows):
            cohort, settings = design.cohort and design.cohort.take(rows), design.settings.of_block(name)
            yield (
                name,
                replace(
                    design, obs=design.obs.iloc[rows], cohort=cohort, values=own, settings=settings, transform=transform
                ),
            )


def _of_values(design: Design) -> Iterator[Finding]:
    values = cast(Values, design.values)
    yield from empty_samples(design, values)
    yield from () if design.settings.studies else list(scale(design, values)) or floored(design, values)
    if design.cohort is not None:
        yield from measurement(design, design.cohort, values)
