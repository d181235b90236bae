"""The held-out score of a run."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError
from biofs.base.files import PathLike
from biofs.base.options import Seed, seed_of, whole
from biofs.evaluation import summary
from biofs.evaluation.methods import as_selector
from biofs.evaluation.nested import NestedCV, Runner
from biofs.evaluation.procedure import Procedure
from biofs.record import Evaluation, read_run, resolve_key, write_run
from biofs.record.preselection import refuse_preselected
from biofs.record.replay import selector_of, study_of
from biofs.study import Study
from biofs.tl._select import select
from biofs.tl._shared import announce, destination, named

logger = logging.getLogger("biofs")


def evaluate(
    adata: AnnData,
    key: str | None = None,
    *,
    permutations: int = 0,
    selector: Any = None,
    model: Any = "ridge",
    folds: int = 5,
    repeats: int = 2,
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
        `"forest"`, or a scikit-learn estimator.
    folds, repeats
        The outer cross-validation. Fewer folds are used when a class has fewer patients.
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
    """
    key = resolve_key(adata, key)
    adata = destination(adata, key, copy)
    run, permutations = read_run(adata, key), whole("permutations", permutations, 0)
    study = study_of(adata, run)
    refuse_preselected(adata, study)
    if selector is not None:
        selector = as_selector(selector)
        if selector.method != run.method:
            logger.warning("The run %r is replaced by one of %s.", key, selector.method)
        select(adata, method=selector, rng=run.seed, key_added=key, n_jobs=n_jobs, **asdict(run.settings))
        run = read_run(adata, key)
    procedure = procedure_on(study, selector_of(run) if selector is None else selector, (model,), by_size=True)
    cv, notes = nested_cv(study, [procedure], folds, repeats, run.seed if rng is None else seed_of(rng))
    announce(notes)
    with Runner(cv, n_jobs, resume) as runner:
        (results,) = runner.held_out()
        figures, tables = summary.performance(cv, results), summary.tables(cv, results)
        if permutations:
            figures["p_value"], null_scores = runner.permutation_test(results, permutations)
            figures["permutations"] = len(null_scores)
            tables["permutations"] = pd.DataFrame({"score": null_scores})
    options = {"folds": cv.n_folds, "repeats": cv.repeats, "model": model_name(model), "permutations": permutations}
    evaluation = Evaluation(figures, options | {"seed": cv.seed, "notes": notes}, named(tables, study))
    write_run(adata, key, replace(run, evaluation=evaluation))
    return adata if copy else None


def procedure_on(study: Study, selector: Any, models: Sequence[Any] = ("ridge",), by_size: bool = False) -> Procedure:
    return Procedure(selector, str(study.settings.transform), study.references, tuple(models), by_size)


def nested_cv(
    study: Study, procedures: Sequence[Procedure], folds: int, repeats: int, seed: int
) -> tuple[NestedCV, list[str]]:
    """The outer cross-validation, and a note if it has fewer folds than were asked for."""
    cv = NestedCV(study.X, study.cohort, tuple(procedures), whole("folds", folds, 2), whole("repeats", repeats), seed)
    if cv.n_folds * cv.repeats < 3:
        raise InputError("An interval needs at least 3 test folds. Raise folds or repeats.")
    fewer = f"The evaluation used {cv.n_folds} outer folds instead of {folds}, so that each can be scored."
    return cv, [fewer] if cv.n_folds < folds else []


def model_name(model: Any) -> str:
    return model if isinstance(model, str) else type(model).__name__
