"""The held-out score of a run."""

import logging
from dataclasses import replace
from typing import Any

import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError
from biofs.base.files import PathLike
from biofs.base.options import Seed, as_list, proper_fraction, seed_of, whole
from biofs.evaluation import summary
from biofs.evaluation.blocks import block_figures, block_table
from biofs.evaluation.nested import NestedCV, Runner
from biofs.evaluation.operating import Aim, require_two_classes
from biofs.evaluation.procedure import Model
from biofs.evaluation.splitters import LeaveStudyOut
from biofs.evaluation.studies import study_figures, study_table
from biofs.record.replay import refuse_preselected, selector_of, study_of
from biofs.record.store import read_run, resolve_key, write_run
from biofs.record.types import Evaluation, Run
from biofs.selectors.adapted import Adapted, Method, as_selector
from biofs.selectors.base import Selector
from biofs.selectors.registry import HOMES
from biofs.study import Study
from biofs.study.settings import Names
from biofs.study.subgroups import subgroups_of
from biofs.tl._select import Selection
from biofs.tl._shared import announce, destination, named, procedure_on, splitter_on

logger = logging.getLogger("biofs")


def evaluate(
    adata: AnnData,
    key: str | None = None,
    *,
    permutations: int = 0,
    selector: Method | None = None,
    model: Model = "ridge",
    specificity: float | None = None,
    sensitivity: float | None = None,
    prevalence: float | None = None,
    subgroups: Names = None,
    folds: int = 5,
    repeats: int = 2,
    studies: str | None = "auto",
    by_block: bool = True,
    n_jobs: int | None = None,
    rng: Seed = None,
    resume: PathLike | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Score a run on held-out samples, by repeating the whole procedure inside cross-validation.

    Parameters
    ----------
    key
        The run; by default the only one, or else `"stackfeat"`.
    permutations
        Test the whole procedure against up to this many shuffles of the outcome.
    selector
        Use this selector on the run's study. It selects afresh and replaces the run, so that the markers and the
        score always belong together. To keep both, use :func:`select` with another key.
    model
        What is scored on the markers: `"ridge"` (the model of a frozen panel), `"ensemble"` (the StackFeat paper's),
        `"forest"`, `"signs"` (the mean of the markers that go up less those that go down), or a scikit-learn estimator.
    specificity, sensitivity
        For two classes, set the decision threshold to give one of these, such as 0.95. It is learnt in each training
        fold, and is frozen with the panel.
    prevalence, subgroups
        For the report: the share of cases at which to give PPV and NPV, and the columns to give subgroups of.
    folds, repeats
        The outer cross-validation. Fewer folds are used when a class has fewer patients.
    studies
        Column of `obs` whose studies are each left out in turn, in place of those folds. By default the run's own,
        if it has any; `None` keeps the folds.
    by_block
        With several blocks, also score each one alone and the others without it, for `get.blocks`.
    n_jobs
        Threads; by default every core. Inside `joblib.parallel_config(backend="dask")`, the cluster does the work.
    rng
        Seeds the outer folds; by default the run's seed.
    resume
        A folder that keeps finished folds, so that a killed job with the same data and settings carries on.

    Returns
    -------
    The annotated copy if `copy=True`, otherwise `None`. Writes `.uns[key]["evaluation"]` and
    `.var["{key}_outer_frequency"]`; read them with `get.performance`, `get.predictions` and `get.markers`.
    A run whose design has a leak that cannot be closed gets no score: its status is `"unsound"`.
    """
    key = resolve_key(adata, key)
    adata = destination(adata, key, copy)
    run, permutations = read_run(adata, key), whole("permutations", permutations, 0)
    study = study_of(adata, run)
    refuse_preselected(study)
    if run.settings.leaks:
        announce(f"There is no score. {leak.finding} {leak.advice}" for leak in run.settings.leaks)
        return adata if copy else None
    aim = Aim.of(specificity, sensitivity)
    asked = questions(study, model, aim, prevalence, subgroups)
    if selector is None:
        chosen = selector_of(run)
        _require_same_markers(run, study, chosen, n_jobs)
    else:
        if (chosen := as_selector(selector)).method != run.method:
            logger.warning("The run %r is replaced by one of %s.", key, chosen.method)
        run = Selection(study, chosen, key, run.seed, n_jobs).run()
    procedure = replace(procedure_on(study, chosen, (model,)), by_size=True, aim=aim)
    splitter, seed = splitter_on(study, folds, repeats, studies), run.seed if rng is None else seed_of(rng)
    cv = NestedCV(study.X, study.cohort, (procedure,), splitter, seed)
    announce(notes := splitter.notes() + (aim.shortage(study.cohort) if aim else []))
    with Runner(cv, n_jobs, resume) as runner:
        (results,) = runner.held_out()
        figures, tables = summary.performance(cv, procedure, results), summary.tables(cv, results)
        if isinstance(splitter, LeaveStudyOut):
            tables["studies"] = study_table(cv, splitter, results, n_jobs)
            figures |= study_figures(tables["studies"], run.kind.lowest)
        if by_block and len(study.scope.blocks) > 1:
            tables["blocks"] = block_table(cv, results, n_jobs, resume)
            figures |= block_figures(tables["blocks"])
        if permutations:
            figures["p_value"], null_scores = runner.permutation_test(results, permutations)
            figures["permutations"] = len(null_scores)
            tables["permutations"] = pd.DataFrame({"score": null_scores})
    options: dict[str, Any] = splitter.options() | {"model": model_name(model), "seed": seed, "studies": studies}
    if run.evaluation and options.items() <= run.evaluation.options.items():  # the same folds, so it still holds
        tables |= {name: table for name, table in run.evaluation.tables.items() if name == "learning_curve"}
    options |= asked | {"permutations": permutations, "notes": notes} | ({} if by_block else {"by_block": False})
    evaluation = Evaluation(figures, options, named(tables, study))
    write_run(adata, key, replace(run, evaluation=evaluation))
    return adata if copy else None


def questions(
    study: Study, model: Model, aim: Aim | None, prevalence: float | None, subgroups: Names
) -> dict[str, Any]:
    """Those of `QUESTIONS` that were asked, checked before any work."""
    asked: dict[str, Any] = {aim.rate: aim.level} if aim else {}
    if prevalence is not None:
        asked["prevalence"] = proper_fraction("prevalence", prevalence)
    if asked:
        require_two_classes(type(study.cohort.outcome), "an operating point")
    if aim and model != "ridge":
        raise InputError(f"Only the panel's own model can be set to a {aim.rate}.", "Leave out model=.")
    if aim and not study.settings.calibrate:
        raise InputError(f"This run has no inner folds from which to set a {aim.rate}.", "Select again.")
    for column in as_list(subgroups):
        subgroups_of(study, column)
    return asked | ({"subgroups": as_list(subgroups)} if as_list(subgroups) else {})


def _require_same_markers(run: Run, study: Study, selector: Selector, n_jobs: int | None) -> None:
    """A user's class is found again by its name alone, and may since have been redefined."""
    if run.method in HOMES or run.method == Adapted.method:
        return
    again = procedure_on(study, selector).panel(study.X, study.cohort, run.seed, n_jobs)
    if set(study.features[again]) != set(run.markers):
        raise InputError(
            f"{run.label} no longer chooses this run's markers, so its score would not be theirs. Select again, and "
            "draw any random numbers from the selector's random_state."
        )


def model_name(model: Model) -> str:
    return model if isinstance(model, str) else type(model).__name__
