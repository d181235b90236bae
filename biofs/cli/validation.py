"""The commands that take a frozen panel to a new cohort."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import biofs as bf
from biofs import cli
from biofs.base import progress
from biofs.base.errors import InputError
from biofs.cli.options import (
    Applying,
    CohortOptions,
    Data,
    Overwrite,
    Questions,
)

PanelPath = Annotated[Path, Parameter(help="A panel.json, or the folder of a run.")]


def predict(
    panel: PanelPath,
    data: Data = "",
    /,
    *,
    study: CohortOptions = CohortOptions(),
    out: Path,
    overwrite: Overwrite = False,
    applying: Applying = Applying(),
    questions: Questions = Questions(),
) -> None:
    """Score a new cohort with a frozen panel, and validate it if --outcome is given.

    Parameters
    ----------
    out
        The CSV file for the scores.
    """
    from biofs.panel import scoring, validation

    with bf.results.reserve([out], overwrite, [file := panel_file(panel), data, *study.files]):
        frozen = bf.Panel.load(file)
        if questions.given() and not study.outcome:
            raise InputError("Operating points and subgroups need the true outcomes. Name their column with --outcome.")
        outcome, options = applying.options(study, data)
        adata, _ = study.load(data, applying.columns(frozen, questions))
        asked, others = validation.parted(options | questions.given())
        scores, figures = scoring.score(frozen.contents, adata, asked), None
        if outcome and not scores.table["in_training"].all():
            figures = validation.validate(scores, outcome, **others).figures
        bf.io.write_csv(scores.table, out)
    cli.panels.predictions(frozen, scores.table, figures)
    cli.review.of_validation(figures or {}, questions, frozen.kind.metric_label)
    cli.show.written([out])


def validate(
    panel: PanelPath,
    data: Data = "",
    /,
    *others: Annotated[str, Parameter(help="More cohorts. Each is scored by itself.")],
    study: CohortOptions = CohortOptions(),
    out: Path,
    horizon: float | None = None,
    overwrite: Overwrite = False,
    applying: Applying = Applying(),
    questions: Questions = Questions(),
) -> None:
    """Validate a frozen panel in one or several cohorts, and write scores, figures and a report.

    Parameters
    ----------
    out
        The folder for scores.csv, summary.json, report.html and the figures.
    horizon
        For survival, the time by which to compare expected and observed events.
    """
    from biofs.results.validation import validation_files, write_validation

    frozen = bf.Panel.load(file := panel_file(panel))
    paths = validation_files(frozen, out)
    with bf.results.reserve(paths, overwrite, [file, data, *others, *study.files]):
        outcome, options = applying.options(study, data, *others)
        options |= questions.given() | ({} if horizon is None else {"horizon": horizon})
        progress.report("Reading the data", 0, None)
        cohorts, renaming = study.source(data, *others).each(study.named(applying.columns(frozen, questions)))
        summary = write_validation(frozen, cohorts, outcome, paths, **renaming, **options)
    cli.panels.validation(frozen, summary, questions)
    cli.show.written(paths)


def recalibrate(
    panel: PanelPath,
    data: Data = "",
    /,
    *,
    study: CohortOptions = CohortOptions(),
    out: Path,
    specificity: float | None = None,
    sensitivity: float | None = None,
    seed: int = 0,
    overwrite: Overwrite = False,
    applying: Applying = Applying(),
) -> None:
    """Fit a frozen panel's slope, intercept and threshold to a local cohort, and save that as a new panel.

    Parameters
    ----------
    out
        The new panel's JSON file.
    specificity
        Set the threshold for this specificity; by default it is set as the old one was.
    sensitivity
        Or for this sensitivity.
    seed
        Seeds the folds of the new panel's own score.
    """
    with bf.results.reserve([out], overwrite, [file := panel_file(panel), data, *study.files]):
        frozen, (outcome, options) = bf.Panel.load(file), applying.options(study, data)
        adata, _ = study.load(data, applying.columns(frozen, Questions()))
        local = frozen.recalibrate(
            adata, outcome, rng=seed, specificity=specificity, sensitivity=sensitivity, **options
        )
        local.save(out)
    cli.panels.recalibrated(local)
    cli.show.written([out])


def panel_file(panel: Path) -> Path:
    return panel / "panel.json" if panel.is_dir() else panel
