"""Selecting markers in an AnnData."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any, Literal, Unpack, cast

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.base import BaseEstimator

from biofs.base import progress
from biofs.base.errors import listing
from biofs.base.memory import matrix_bytes, require_memory
from biofs.base.options import Seed, seed_of
from biofs.base.types import Ints
from biofs.evaluation.choice import Choice
from biofs.evaluation.procedure import configured
from biofs.record.model import inner_tables
from biofs.record.params import encode
from biofs.record.replay import is_preselected, source_of_list
from biofs.record.store import write_run
from biofs.record.types import Run
from biofs.selectors.adapted import Method, as_selector
from biofs.selectors.base import Selector
from biofs.selectors.hcvr import HCVR
from biofs.selectors.stackfeat import StackFeat
from biofs.selectors.stackfeat.iteration import Iteration
from biofs.study import Study, StudyOptions, load_study
from biofs.study.blocks import block_labels, block_sizes
from biofs.study.detection import detection_rates
from biofs.study.scale import LEFT_OUT
from biofs.study.settings import Names
from biofs.tl._associations import flaws, marker_figures, significance, tested
from biofs.tl._shared import announce, destination, named, procedure_on, split_options, with_options

RUNNERS_UP = 20
PRESELECTED = "These features were already selected for this outcome, so this run can have no held-out score."


class StackFeatOptions(StudyOptions, total=False):
    n_markers: int | None
    n_folds: int
    l1_ratio: float
    fraction: float
    tol: float
    stop: Literal["panel", "auc"]
    max_iter: int
    n_iter: int | None
    size: Literal["auto", "paper"]
    n_jobs: int | None


class HcvrOptions(StudyOptions, total=False):
    n_markers: int | None
    threshold: float | Sequence[float] | Literal["auto"]
    step: float
    estimator: BaseEstimator | None
    scoring: str | Callable[..., float] | None
    vote: Literal["majority", "veto"]
    pair_threshold: float
    size: Literal["auto", "paper"]
    n_jobs: int | None


@with_options(StackFeat)
def stackfeat(
    adata: AnnData,
    outcome: str | Sequence[str],
    *,
    rng: Seed = 0,
    key_added: str = "stackfeat",
    copy: bool = False,
    **options: Unpack[StackFeatOptions],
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


@with_options(HCVR)
def hcvr(
    adata: AnnData,
    outcome: str | Sequence[str],
    *,
    rng: Seed = 0,
    key_added: str = "hcvr",
    copy: bool = False,
    **options: Unpack[HcvrOptions],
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


@with_options()
def select(
    adata: AnnData,
    outcome: str | Sequence[str],
    method: Method,
    *,
    rng: Seed = 0,
    key_added: str | None = None,
    copy: bool = False,
    **options: Any,
) -> AnnData | None:
    """Select markers with any method: a name as in :func:`compare`, or a scikit-learn selector.

    The options and results are those of :func:`stackfeat`. `key_added` defaults to the method's name.

    Returns
    -------
    The annotated copy if `copy=True`, otherwise `None`.
    """
    job = _requested(adata, outcome, method, rng, key_added, copy, options)
    job.run()
    return job.adata if copy else None


@with_options(StackFeat)
def stackfeat_steps(
    adata: AnnData,
    outcome: str | Sequence[str],
    *,
    rng: Seed = 0,
    key_added: str = "stackfeat",
    **options: Unpack[StackFeatOptions],
) -> Iterator[Iteration]:
    """Run :func:`stackfeat` one iteration at a time, without end.

    After each iteration `adata` holds the run so far, and no evaluation. At the first step that is `final` it holds
    exactly what :func:`stackfeat` would store.

    Returns
    -------
    An endless iterator, with a step for each iteration. A step has its `number`, and says whether it is `final`.
    """
    yield from _requested(adata, outcome, "stackfeat", rng, key_added, False, options).steps()


def _requested(
    adata: AnnData, outcome: Names, method: Method, rng: Seed, key: str | None, copy: bool, options: Mapping[str, Any]
) -> "Selection":
    selector = as_selector(method)
    request, params = split_options(outcome, options, [*selector.get_params(), "n_jobs"])
    adata = destination(adata, key := key or selector.method, copy)
    seed = seed_of(params.pop("random_state", None) or getattr(selector, "random_state", None) or rng)
    n_jobs = params.pop("n_jobs", getattr(selector, "n_jobs", None))
    return Selection(load_study(adata, request), selector.set_params(**params), key, seed, n_jobs)


class Selection:
    """One selector on all of a study's samples. Its results go to the study's AnnData."""

    def __init__(self, study: Study, selector: Selector, key: str, seed: int, n_jobs: int | None) -> None:
        self.study, self.adata, self.key, self.seed = study, study.adata, key, seed
        self.procedure, self.n_jobs = procedure_on(study, selector), n_jobs
        self.is_preselected = is_preselected(study)
        self.list_from = source_of_list(study)
        self.notes = study.notes + [PRESELECTED] * self.is_preselected
        announce(self.notes)

    @cached_property
    def choice(self) -> Choice:
        study = self.study
        require_memory((1.3 + study.transform.copies) * matrix_bytes(study.X), "Selection")
        tested(study, transformed := study.fitted_transform.apply(study.X))
        return self.procedure.start(transformed, study.cohort, self.seed, self.n_jobs)

    @cached_property
    def _left_out(self) -> Ints:
        """The features that the transform drops."""
        return np.flatnonzero(self.study.values.correlations.varies & ~self.choice.varies)

    def _choice_notes(self) -> Iterator[str]:
        yield from self.choice.notes()
        if len(idle := np.intersect1d(self.choice.included, self._left_out)):
            yield f"Included, but without effect on the score: {listing(self.study.features[idle])}, since {LEFT_OUT}."

    def run(self) -> Run:
        progress.report("Selecting markers", 0, None)
        self.choice.selector.fit(self.choice.X, self.choice.cohort)
        announce(self._choice_notes())
        return self._store()

    def steps(self) -> Iterator[Iteration]:
        ended = False
        for step in cast(StackFeat, self.choice.selector).iterate(self.choice.X, self.choice.cohort):
            # A run that stops where the rule would not is another procedure, and must be evaluated as that.
            self._store(**({} if step.final and not ended else {"n_iter": step.number}))
            ended |= step.final
            yield step

    def _store(self, **changed: int) -> Run:
        study, choice, selector, outcome = self.study, self.choice, self.choice.selector, self.study.cohort.outcome
        asked = configured(self.procedure.selector, self.seed, None)
        params = {name: value for name, value in asked.get_params(deep=False).items() if name != "n_jobs"}
        tables, facts = selector.tables(), selector.facts()
        tables["markers"] = self._markers(tables.get("features"))
        if not flaws(study.settings):
            tables["associations"] = significance(study, tables)
        if len(self._left_out):
            tables["left_out"] = pd.DataFrame({"feature": self._left_out})
        if self.list_from:
            facts |= {"list_from": self.list_from}
        if study.values.blocks:
            tables["blocks"] = block_sizes(study.values)
            own, panel = study.features[choice.completed(selector.order_)], study.features[choice.panel]
            facts |= {"for_blocks": panel.difference(own).tolist(), "displaced": own.difference(panel).tolist()}
        if study.settings.calibrate:
            tables = tables | inner_tables(choice.inner_panels(len(choice.panel)))
            facts |= {"stand_in": selector.stand_in}
        run = Run(
            method=selector.method,
            label=selector.label,
            citation=selector.citation,
            statistics=dict(selector.statistics),
            params=encode(params | changed | ({"random_state": self.seed} if "random_state" in params else {})),
            settings=study.settings,
            seed=self.seed,
            classes=list(outcome.names),
            targets=list(outcome.target_names),
            description=outcome.describe(),
            n_samples=len(outcome),
            n_features=len(study.features),
            fingerprint=study.fingerprint,
            markers=study.features[choice.panel].tolist(),
            notes=[*self.notes, *self._choice_notes()],
            facts=facts | ({"preselected": True} if self.is_preselected else {}),
            versions=_versions(),
            tables=named(tables, study),
        )
        write_run(self.adata, self.key, run)
        study.show_blocks()
        return run

    def _markers(self, features: pd.DataFrame | None) -> pd.DataFrame:
        """What cannot be worked out later without the matrix, for the markers and the runners-up."""
        chosen, var, outcome = self.choice.panel, self.adata.var, self.study.cohort.outcome
        wider = self.choice.completed(self.choice.selector.nearest(len(chosen) + RUNNERS_UP))
        columns = np.concatenate([chosen, wider[~np.isin(wider, chosen)][:RUNNERS_UP]]).astype(np.intp)
        sizes = self.study.effects(columns)
        target = np.abs(sizes).argmax(axis=1)
        if features is not None and "target" in features:
            own = features.set_index("feature")["target"].reindex(columns).to_numpy(dtype=np.float64)
            target = np.where(np.isnan(own), target, own).astype(np.intp)
        effect = sizes[np.arange(len(columns)), target]
        text = {"direction": [outcome.direction(*each) for each in zip(effect, target, strict=True)]}
        if "symbol" in var:
            text["symbol"] = ["" if pd.isna(symbol) else str(symbol) for symbol in var["symbol"].iloc[columns]]
        if self.study.values.blocks:
            text["block"] = list(block_labels(self.study.values)[columns])
        coded = {name: pd.Categorical(pd.Index(values, dtype=object)) for name, values in text.items()}
        return (
            pd.DataFrame({"feature": columns, "effect": effect} | coded)
            .join(detection_rates(self.study, columns))
            .join(marker_figures(self.study, columns, target))
        )


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("biofs", "anndata", "numpy", "scipy", "scikit-learn", "numba")}
