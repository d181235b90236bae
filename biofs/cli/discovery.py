"""The commands that read a study, and choose or test markers in it."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import biofs as bf
from biofs import cli
from biofs.base import progress
from biofs.base.errors import InputError
from biofs.cli.options import (
    EVALUATION,
    QUESTIONS,
    Computing,
    Data,
    Others,
    Overwrite,
    Questions,
    Reading,
    SelectorOptions,
    Several,
    StudyOptions,
)

LearningCurve = Annotated[
    bool,
    Parameter(
        help="Repeat the evaluation with fewer patients, to see if more would help.",
        group=QUESTIONS,
        negative=(),
        show_default=False,
    ),
]


def demo(*, out: Path | None = None, overwrite: Overwrite = False, computing: Computing = Computing()) -> None:
    """Select and validate markers on the built-in leukaemia study.

    Parameters
    ----------
    out
        A folder for the result files; without it nothing is written.
    """
    run("leukemia", out=out, overwrite=overwrite, study=StudyOptions(outcome="label"), computing=computing)


def info(data: Data = "", /, *others: Others, study: StudyOptions = StudyOptions()) -> None:
    """Show a study's shape, scale, candidate outcomes and design findings."""
    cli.show.study(*study.load([data, *others]))


def run(
    data: Data = "",
    /,
    *others: Others,
    study: StudyOptions = StudyOptions(),
    out: Path | None,
    method: str = "stackfeat",
    n_markers: int | None = None,
    permutations: Annotated[int, Parameter(group=EVALUATION)] = 0,
    evaluate: Annotated[bool, Parameter(group=EVALUATION)] = True,
    by_block: Annotated[bool, Parameter(group=EVALUATION)] = True,
    learning_curve: LearningCurve = False,
    overwrite: Overwrite = False,
    computing: Computing = Computing(),
    selector: SelectorOptions = SelectorOptions(),
    questions: Questions = Questions(),
    **option: Annotated[str, Parameter(help="Any other option of the method, by its name in Python.", show=False)],
) -> None:
    """Select markers, score them on held-out samples, and write the results.

    Example: biofs run data.csv --samples sheet.csv --outcome status --out run1

    Parameters
    ----------
    out
        The folder for markers.csv, summary.json, run.h5ad, panel.json and report.html.
    method
        stackfeat, hcvr, forward, or any method of biofs compare.
    n_markers
        The size of the panel; by default the method decides.
    permutations
        Test the whole procedure against up to this many shuffles of the outcome.
    evaluate
        Score the procedure by nested cross-validation.
    by_block
        With several blocks, also score each alone and the others without it.
    """
    params = selector.given(method, option)
    params |= {} if n_markers is None else {"n_markers": n_markers}
    paths = [out / name for name in bf.results.FILES] if out else []
    with bf.results.reserve(paths, overwrite, [data, *others, *study.files]):
        if permutations and not evaluate:
            raise InputError("A permutation test needs the evaluation. Leave out --no-evaluate or --permutations.")
        if (learning_curve or questions.given()) and not evaluate:
            raise InputError("These further questions need the evaluation. Leave out --no-evaluate.")
        adata, settings = study.load_with_outcome([data, *others], tuple(questions.subgroups or ()))
        with computing.cluster():
            bf.tl.select(
                adata, method=method, rng=computing.seed, n_jobs=computing.jobs, key_added=method, **settings, **params
            )
            if evaluate:
                bf.tl.evaluate(
                    adata,
                    method,
                    permutations=permutations,
                    by_block=by_block,
                    **computing.evaluation(),
                    **questions.given(),
                )
            if learning_curve and bf.get.run(adata, method).evaluation:
                bf.tl.learning_curve(adata, method, n_jobs=computing.jobs, resume=computing.evaluation()["resume"])
        findings = bf.get.findings(adata, method)
        if out:
            progress.report("Writing the results", 0, None)
            bf.results.save(adata, out, method, findings=findings, overwrite=overwrite)
    cli.show.run(adata, method, findings)
    cli.review.of_run(adata, method, questions)
    cli.show.written(paths)


def review(
    run: Path,
    /,
    *,
    learning_curve: LearningCurve = False,
    precision: float = 0.05,
    key: str | None = None,
    jobs: int | None = None,
    questions: Questions = Questions(),
) -> None:
    """Show a saved run's operating points, net benefit and subgroups, and how many patients are needed.

    Parameters
    ----------
    run
        The folder of a run, or its run.h5ad. It is not changed.
    precision
        Half the width of the interval that a validation cohort should give.
    key
        Which run, if the file holds several.
    jobs
        Threads; by default every core that is allowed.
    """
    adata = bf.io.read(run / "run.h5ad" if run.is_dir() else run)
    if learning_curve:
        bf.tl.learning_curve(adata, key, n_jobs=jobs)
    cli.review.review(adata, key, questions, precision)


def associations(
    data: Data = "",
    /,
    *others: Others,
    study: StudyOptions = StudyOptions(),
    out: Path | None = None,
    top: int = 20,
    overwrite: Overwrite = False,
) -> None:
    """Test every feature on its own, with q-values, allowing for patients, covariates and batch.

    Parameters
    ----------
    out
        A CSV file for all the features.
    top
        How many to print.
    """
    paths = [out] if out else []
    with bf.results.reserve(paths, overwrite, [data, *others, *study.files]):
        adata, settings = study.load_with_outcome([data, *others])
        table = bf.tl.associations(adata, **settings)
        if out:
            bf.io.write_csv(table, out)
    cli.review.associations(adata, settings, table, top)
    cli.show.written(paths)


def compare(
    data: Data = "",
    /,
    *others: Others,
    study: StudyOptions = StudyOptions(),
    methods: Annotated[Several, Parameter(negative=())] = None,
    n_markers: int | None = None,
    out: Path | None = None,
    overwrite: Overwrite = False,
    computing: Computing = Computing(),
) -> None:
    """Score several methods on the same folds, each against the first.

    Parameters
    ----------
    methods
        Any of stackfeat, hcvr, forward, mrmr, lasso, elasticnet, stability, anova, mutual_info, rfe, sfs, genetic, \
meta, ipss, random, r:glmnet, r:mrmre. By default a quick set.
    n_markers
        Hold every method to this panel size.
    out
        A folder for comparison.csv and comparison.svg.
    """
    from biofs.base.files import atomic_together
    from biofs.selectors.registry import DEFAULT_METHODS

    paths = [out / "comparison.csv", out / "comparison.svg"] if out else []
    with bf.results.reserve(paths, overwrite, [data, *others, *study.files]):
        adata, settings = study.load_with_outcome([data, *others])
        names = [name for each in methods or DEFAULT_METHODS for name in each.split(",") if name]
        with computing.cluster():
            table = bf.tl.compare(
                adata, methods=names, n_markers=n_markers, rng=computing.seed, **computing.evaluation(), **settings
            )
        if out:
            with atomic_together(out, [path.name for path in paths]) as (csv, figure):
                bf.io.write_csv(table, csv)
                bf.pl.comparison(adata, save=figure)
    cli.show.comparison(adata)
    cli.show.written(paths)


def geo(accession: str, /, *, out: Path, overwrite: Overwrite = False, reading: Reading = Reading()) -> None:
    """Download a GEO series or data set, and save it as .h5ad.

    Parameters
    ----------
    accession
        A GSE or GDS accession, or a file that was downloaded from GEO.
    out
        The .h5ad file to write.
    """
    with bf.results.reserve([out], overwrite, [accession, reading.samples, reading.supplement, reading.platform]):
        adata = bf.io.read(accession, **reading.given())
        bf.io.write_h5ad(adata, out)
    cli.show.study(adata, {})
    cli.show.written([out])
