"""The commands."""

import sys
from collections.abc import Callable, Sequence
from functools import wraps
from itertools import count
from pathlib import Path
from typing import Annotated, ParamSpec

from cyclopts import App, CycloptsError, Group, Parameter

import biofs as bf
from biofs import cli
from biofs.base import progress
from biofs.base.errors import InputError
from biofs.cli.options import Applying, Computing, Questions, Reading, SelectorOptions, Several, StudyOptions

app = App(
    name="biofs",
    help="Fast biomarker selection with an honest score.",
    version=bf.__version__,
    help_format="plaintext",
    result_action="return_value",
    group_arguments=Group("Arguments", sort_key=-1),
    group_parameters=Group("Options", sort_key=0),
)
Options = ParamSpec("Options")
_order = count()
Data = Annotated[
    str, Parameter(help="A file, a GEO accession, or an example (leukemia, spambase).", show_default=False)
]
Others = Annotated[str, Parameter(help="More studies, to pool with the first.")]
LearningCurve = Annotated[
    bool,
    Parameter(
        help="Repeat the evaluation with fewer patients, to see if more would help.", negative=(), show_default=False
    ),
]
PanelPath = Annotated[Path, Parameter(help="A panel.json, or the folder of a run.")]
Overwrite = Annotated[bool, Parameter(help="Replace an earlier result.", negative=(), show_default=False)]


def command(work: Callable[Options, None]) -> Callable[Options, None]:
    """A command that shows its progress and answers Ctrl-C. Its imports wait until it runs, so that help is quick."""

    @wraps(work)
    def attend(*arguments: Options.args, **options: Options.kwargs) -> None:
        from biofs.cli.session import attended

        def job() -> None:
            from biofs.study import same_data

            with same_data():
                work(*arguments, **options)

        attended(job)

    app.command(attend, sort_key=next(_order))
    return work


@command
def demo(*, out: Path | None = None, overwrite: Overwrite = False, computing: Computing = Computing()) -> None:
    """Select and validate markers on the built-in leukaemia study.

    Parameters
    ----------
    out
        A folder for the result files; without it nothing is written.
    """
    run("leukemia", out=out, overwrite=overwrite, study=StudyOptions(outcome="label"), computing=computing)


@command
def info(data: Data = "", /, *others: Others, study: StudyOptions = StudyOptions()) -> None:
    """Show a study's shape, scale, candidate outcomes and design findings."""
    cli.show.study(*study.load([data, *others]))


@command
def run(
    data: Data = "",
    /,
    *others: Others,
    out: Path | None,
    method: str = "stackfeat",
    n_markers: int | None = None,
    permutations: int = 0,
    evaluate: bool = True,
    by_block: bool = True,
    learning_curve: LearningCurve = False,
    overwrite: Overwrite = False,
    study: StudyOptions = StudyOptions(),
    computing: Computing = Computing(),
    selector: SelectorOptions = SelectorOptions(),
    questions: Questions = Questions(),
    **option: Annotated[str, Parameter(help="Any other option of the method, by its name in Python.", show=False)],
) -> None:
    """Select markers, score them on held-out samples, and write the results.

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


@command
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


@command
def associations(
    data: Data = "",
    /,
    *others: Others,
    out: Path | None = None,
    top: int = 20,
    overwrite: Overwrite = False,
    study: StudyOptions = StudyOptions(),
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


@command
def compare(
    data: Data = "",
    /,
    *others: Others,
    methods: Several = None,
    n_markers: int | None = None,
    out: Path | None = None,
    overwrite: Overwrite = False,
    study: StudyOptions = StudyOptions(),
    computing: Computing = Computing(),
) -> None:
    """Score several methods on the same folds, each against the first.

    Parameters
    ----------
    methods
        Any of stackfeat, hcvr, forward, mrmr, lasso, elasticnet, stability, anova, mutual_info, rfe, sfs, genetic,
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


@command
def predict(
    panel: PanelPath,
    data: Data = "",
    /,
    *,
    out: Path,
    overwrite: Overwrite = False,
    applying: Applying = Applying(),
    study: StudyOptions = StudyOptions(),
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


@command
def validate(
    panel: PanelPath,
    data: Data = "",
    /,
    *others: Annotated[str, Parameter(help="More cohorts. Each is scored by itself.")],
    out: Path,
    horizon: float | None = None,
    overwrite: Overwrite = False,
    applying: Applying = Applying(),
    study: StudyOptions = StudyOptions(),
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


@command
def recalibrate(
    panel: PanelPath,
    data: Data = "",
    /,
    *,
    out: Path,
    specificity: float | None = None,
    sensitivity: float | None = None,
    seed: int = 0,
    overwrite: Overwrite = False,
    applying: Applying = Applying(),
    study: StudyOptions = StudyOptions(),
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


@command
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


@app.command(sort_key=next(_order))
def tui(
    data: str | None = None,
    /,
    *others: Others,
    seed: int = 0,
    jobs: int | None = None,
    study: StudyOptions = StudyOptions(),
) -> None:
    """Step through a run in the terminal, and see which markers hold.

    Parameters
    ----------
    data
        A study as for biofs run, or a saved run or its folder.
    seed
        Seeds every shuffle.
    jobs
        Threads; by default every core that is allowed.
    """
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("biofs tui needs a terminal. In a script or a batch job, use biofs run.")
    from biofs.tui import launch

    source = study.source(data or "", *others) if data or study.block else None
    launch(source, study.settings(source) if source else {}, seed=seed, n_jobs=jobs)


def main(arguments: Sequence[str] | None = None) -> None:
    from biofs.cli.session import complain, escape_unprintable

    escape_unprintable()
    try:
        app(arguments, exit_on_error=False)
    except CycloptsError:
        raise SystemExit(2) from None
    except InputError as error:
        complain(str(error))
        raise SystemExit(2) from None
