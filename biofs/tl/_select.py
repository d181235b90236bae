"""Selecting markers in an AnnData."""

import logging
import time
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base import progress
from biofs.base.memory import matrix_bytes, require_memory
from biofs.base.options import Seed, seed_of
from biofs.base.types import Matrix
from biofs.evaluation.methods import as_selector
from biofs.evaluation.procedure import configured
from biofs.record import Run, read_run, run_keys, write_run
from biofs.record.params import encode
from biofs.selectors.base import Selector
from biofs.selectors.iteration import Iteration
from biofs.selectors.stackfeat import StackFeat
from biofs.study import Study, load_study
from biofs.study.effects import effects
from biofs.tl._shared import announce, destination, named, split_options, with_study_docs

logger = logging.getLogger("biofs")
RUNNERS_UP = 20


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
        self.notes = [*self.study.notes, *_preselection_notes(self.adata, self.study)]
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
            facts=facts,
            versions=_versions(),
            tables=named(tables | {"markers": self._markers(tables.get("features"))}, study),
        )
        write_run(self.adata, self.key, run)
        return run

    def _markers(self, features: pd.DataFrame | None) -> pd.DataFrame:
        """The panel and the runners-up, with what cannot be worked out later without the matrix."""
        chosen, outcome = self.selector.order_, self.study.cohort.outcome
        wider = self.selector.panel_of(len(chosen) + RUNNERS_UP)
        if isinstance(self.selector, StackFeat) and features is not None:
            wider = features["feature"].to_numpy()  # already in order of how near each came
        columns = np.concatenate([chosen, wider[~np.isin(wider, chosen)][:RUNNERS_UP]]).astype(np.intp)
        sizes = effects(self.study, columns)
        target = np.abs(sizes).argmax(axis=1)
        if features is not None and "target" in features:
            target = features.set_index("feature")["target"].reindex(columns).fillna(0).to_numpy(dtype=np.intp)
        effect = sizes[np.arange(len(columns)), target]
        table = pd.DataFrame({"feature": columns, "effect": effect})
        table["direction"] = pd.Categorical([outcome.direction(*each) for each in zip(effect, target, strict=True)])
        if "symbol" in self.adata.var:
            table["symbol"] = pd.Categorical(self.adata.var["symbol"].iloc[columns].astype(object).fillna("").map(str))
        return table.astype(
            {name: pd.CategoricalDtype(pd.Index([], dtype=object)) for name in table.columns[2:]} if table.empty else {}
        )


def _preselection_notes(adata: AnnData, study: Study) -> list[str]:
    """A warning for features that are left over from a selection on this same outcome."""
    for key in run_keys(adata):
        earlier = read_run(adata, key)
        is_same_question = earlier.settings.outcome == study.settings.outcome and earlier.n_features > adata.n_vars
        if is_same_question and study.features.isin(earlier.tables["markers"]["feature"]).mean() > 0.5:
            return [
                f"These features were already selected for this outcome by the run {key!r}. If that used these "
                "samples, any score from here is optimistic: start from all the features."
            ]
    return []


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("biofs", "anndata", "numpy", "scipy", "scikit-learn", "numba")}
