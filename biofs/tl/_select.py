"""Selecting markers in an AnnData."""

import logging
import time
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

from anndata import AnnData

from biofs.base import progress
from biofs.base.memory import matrix_bytes, require_memory
from biofs.base.options import Seed, seed_of
from biofs.base.types import Matrix
from biofs.evaluation.methods import as_selector
from biofs.evaluation.procedure import configured
from biofs.record import Run, write_run
from biofs.record.params import encode
from biofs.record.preselection import is_preselected
from biofs.selectors.base import Selector
from biofs.selectors.iteration import Iteration
from biofs.selectors.stackfeat import StackFeat
from biofs.study import load_study
from biofs.tl._markers import marker_table
from biofs.tl._shared import announce, destination, named, split_options, with_study_docs

logger = logging.getLogger("biofs")
PRESELECTED = "These features were already selected for this outcome, so this run can have no held-out score."


@with_study_docs
def stackfeat(
    adata: AnnData,
    outcome: str | Sequence[str],
    *,
    rng: Seed = 0,
    key_added: str = "stackfeat",
    copy: bool = False,
    **options: Any,
) -> AnnData | None:
    """Select markers that are both strong and often chosen in repeated elastic-net cross-validation.

    Takes the options of :class:`biofs.StackFeat`, such as `n_markers` and `n_jobs`, besides these.

    Parameters
    ----------
    outcome
        Column of `obs` to predict; for survival, the pair `("time", "event")`.
    {study}

    Returns
    -------
    The annotated copy if `copy=True`, otherwise `None`. Writes `.var["{key_added}_selected"]`, `_weight` and
    `_frequency`, `.varm["{key_added}_weights"]` (features x iterations, sparse) and `.uns[key_added]`.
    """
    return select(adata, outcome, "stackfeat", rng=rng, key_added=key_added, copy=copy, **options)


@with_study_docs
def hcvr(
    adata: AnnData,
    outcome: str | Sequence[str],
    *,
    rng: Seed = 0,
    key_added: str = "hcvr",
    copy: bool = False,
    **options: Any,
) -> AnnData | None:
    """Select markers by correlation-aware voting.

    Takes the options of :class:`biofs.HCVR`, such as `threshold` and `vote`, besides these.

    Parameters
    ----------
    outcome
        Column of `obs` to predict; for survival, the pair `("time", "event")`.
    {study}

    Returns
    -------
    The annotated copy if `copy=True`, otherwise `None`. Writes `.var["{key_added}_selected"]`, `_relevance` and
    `_votes`, and `.uns[key_added]`.
    """
    return select(adata, outcome, "hcvr", rng=rng, key_added=key_added, copy=copy, **options)


def select(
    adata: AnnData,
    outcome: str | Sequence[str],
    method: Any,
    *,
    rng: Seed = 0,
    key_added: str | None = None,
    copy: bool = False,
    **options: Any,
) -> AnnData | None:
    """Select markers with any method: a name as in :func:`compare`, or a scikit-learn selector.

    The options and results are those of :func:`stackfeat`. `key_added` defaults to the method's name.
    """
    started = time.perf_counter()
    job = _Selection(adata, outcome, method, rng, key_added, copy, options)
    if isinstance(job.selector, StackFeat):
        next(step for step in job.iterations(job.selector) if step.final)
    else:
        progress.report("Selecting markers", 0, None)
        job.selector.fit(job.transformed(), job.study.cohort)
    run = job.store()
    announce(run.facts.get("notes", []))
    logger.debug("Chose %d markers in %.1f s; see uns[%r].", len(run.markers), time.perf_counter() - started, job.key)
    return job.adata if copy else None


def stackfeat_steps(
    adata: AnnData, outcome: str | Sequence[str], *, rng: Seed = 0, key_added: str = "stackfeat", **options: Any
) -> Iterator[Iteration]:
    """Run :func:`stackfeat` one iteration at a time, without end.

    After each iteration `adata` holds the run so far, and no evaluation. At the first step that is `final` it holds
    exactly what :func:`stackfeat` would store.
    """
    job = _Selection(adata, outcome, "stackfeat", rng, key_added, False, options)
    assert isinstance(job.selector, StackFeat)
    ended = False
    for step in job.iterations(job.selector):
        # A run that stops where the rule would not is another procedure, and must be evaluated as that.
        job.store(None if step.final and not ended else step.number)
        ended |= step.final
        yield step


class _Selection:
    def __init__(
        self, adata: AnnData, outcome: Any, method: Any, rng: Seed, key: str | None, copy: bool, options: dict[str, Any]
    ) -> None:
        selector = as_selector(method)
        settings, params = split_options(outcome, options, [*selector.get_params(), "n_jobs"])
        self.key = key or selector.method
        self.adata = destination(adata, self.key, copy)
        self.seed = seed_of(params.pop("random_state", rng))
        n_jobs = params.pop("n_jobs", getattr(selector, "n_jobs", None))
        self.selector: Selector = configured(selector, self.seed, n_jobs).set_params(**params)
        self.study = load_study(self.adata, settings)
        self.is_preselected = is_preselected(self.adata, self.study)
        self.notes = self.study.notes + [PRESELECTED] * self.is_preselected
        logger.debug("Outcome %s: %s.", self.study.settings.outcome, self.study.cohort.outcome.describe())
        announce(self.notes)

    def transformed(self) -> Matrix:
        copies = 1.3 + (self.study.settings.transform != "none")
        require_memory(copies * matrix_bytes(self.study.X), "Selection")
        return self.study.transform.apply(self.study.X)

    def iterations(self, selector: StackFeat) -> Iterator[Iteration]:
        progress.report("StackFeat iterations", 0, selector.n_iter)
        for step in selector.iterate(self.transformed(), self.study.cohort):
            progress.report("StackFeat iterations", step.number, step.number if step.final else selector.n_iter)
            yield step

    def store(self, n_iter: int | None = None) -> Run:
        study, selector, outcome = self.study, self.selector, self.study.cohort.outcome
        params = {name: value for name, value in selector.get_params(deep=False).items() if name != "n_jobs"}
        tables, facts = selector.tables(), selector.facts()
        run = Run(
            method=selector.method,
            params=encode(params if n_iter is None else params | {"n_iter": n_iter}),
            settings=study.settings,
            seed=self.seed,
            classes=list(outcome.names),
            targets=list(outcome.target_names),
            description=outcome.describe(),
            n_samples=len(outcome),
            n_features=len(study.features),
            fingerprint=study.fingerprint,
            markers=study.features[selector.order_].tolist(),
            notes=[*self.notes, *facts.get("notes", [])],
            facts=facts | ({"preselected": True} if self.is_preselected else {}),
            versions=_versions(),
            tables=named(
                tables | {"markers": marker_table(self.adata, study, selector, tables.get("features"))}, study
            ),
        )
        write_run(self.adata, self.key, run)
        return run


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("biofs", "anndata", "numpy", "scipy", "scikit-learn", "numba")}
