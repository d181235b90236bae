"""Methods, or panels, on the same outer folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd
from anndata import AnnData
from statsmodels.stats.multitest import multipletests

from biofs.base.errors import InputError
from biofs.base.files import PathLike
from biofs.base.options import Seed, as_list, seed_of
from biofs.evaluation import summary
from biofs.evaluation.nested import NestedCV, Runner
from biofs.evaluation.procedure import Fold, Model, Procedure
from biofs.evaluation.scope import Scope
from biofs.evaluation.statistics import jaccard, with_interval
from biofs.record.replay import refuse_preselected, selector_of, study_of
from biofs.record.store import read_run, run_keys, write_comparison
from biofs.record.types import Comparison
from biofs.selectors.adapted import Method, as_selector
from biofs.selectors.base import Selector
from biofs.selectors.filters import Fixed
from biofs.selectors.registry import DEFAULT_METHODS
from biofs.study import Study, StudyOptions, load_study
from biofs.study.matrix import feature_positions
from biofs.tl._evaluate import model_name
from biofs.tl._shared import announce, destination, procedure_on, split_options, splitter_on, with_options


@with_options()
def compare(
    adata: AnnData,
    outcome: str | Sequence[str],
    methods: Sequence[Method] | Mapping[str, Method] = DEFAULT_METHODS,
    *,
    n_markers: int | None = None,
    model: Model = "ridge",
    folds: int = 5,
    repeats: int = 2,
    n_jobs: int | None = None,
    rng: Seed = 0,
    resume: PathLike | None = None,
    key_added: str = "compare",
    **options: Unpack[StudyOptions],
) -> pd.DataFrame:
    """Score several selectors by nested cross-validation on identical outer folds.

    Parameters
    ----------
    methods
        Names such as `"stackfeat"`, `"lasso"` or `"r:glmnet"`, or scikit-learn selectors; a mapping gives them labels.
        The others are tested against the first. `"random"` draws panels as large as the first method's.
    n_markers
        Hold every method to this panel size.
    model, folds, repeats, n_jobs, resume
        As in :func:`evaluate`.
    {study}

    Returns
    -------
    A row per method, with the figures of `get.performance`, `seconds` per selection, and against the first method:
    `overlap` (Jaccard), `difference` with its interval, `p_value` of the corrected paired t-test, and `p_adjusted`
    (Holm). It is also stored in `.uns[key_added]`.
    """
    destination(adata, key_added, copy=False)
    study = load_study(adata, split_options(outcome, options)[0])
    return Contest(study, [model], folds, repeats, seed_of(rng), n_jobs, resume).methods(methods, n_markers, key_added)


@with_options()
def compare_panels(
    adata: AnnData,
    outcome: str | Sequence[str],
    panels: Mapping[str, Sequence[str] | Method],
    *,
    protocol: Literal["nested", "paper"] = "nested",
    models: Sequence[Model] = ("ensemble", "forest"),
    folds: int = 10,
    repeats: int = 10,
    n_jobs: int | None = None,
    rng: Seed = 0,
    resume: PathLike | None = None,
    key_added: str = "compare_panels",
    **options: Unpack[StudyOptions],
) -> pd.DataFrame:
    """Score marker panels against each other, as in the StackFeat paper's Figure 4.

    Parameters
    ----------
    panels
        A label for each panel. A list of features (ids or gene symbols) is a panel from elsewhere. The key of a stored
        run, or a method's name, is a panel of ours. The others are tested against the first.
    protocol
        `"nested"` selects our panels again inside each fold. `"paper"` keeps them as chosen on all the samples, which
        gives them an unfair lead; those rows are marked `optimistic`.
    models, folds, repeats, n_jobs, resume
        As in :func:`evaluate`, with a row for each model.
    {study}

    Returns
    -------
    A row per panel and model, indexed by panel, with the columns of :func:`compare` and `optimistic`.
    It is also stored in `.uns[key_added]`.
    """
    destination(adata, key_added, copy=False)
    if protocol not in ("nested", "paper"):
        raise InputError(f"protocol must be 'nested' or 'paper', not {protocol!r}.")
    runs = {key: read_run(adata, key) for key in run_keys(adata)}
    ours = [runs[panel] for panel in panels.values() if isinstance(panel, str) and panel in runs]
    for run in ours:
        study_of(adata, run)  # refuses a subset of features
    request = split_options(outcome, options)[0]
    if ours and ours[0].settings.outcome == as_list(outcome):
        request = split_options(
            outcome, {k: v for k, v in ours[0].settings.options().items() if k != "outcome"} | options
        )[0]
    study, seed = load_study(adata, request), seed_of(rng)
    job = Contest(study, as_list(models), folds, repeats, seed, n_jobs, resume)
    procedures: dict[str, Procedure] = {}
    optimistic = []
    for label, panel in _labelled(panels).items():
        stored = runs.get(panel) if isinstance(panel, str) else None
        if not isinstance(panel, str) and not hasattr(panel, "fit"):
            columns = feature_positions(adata.var, [str(name) for name in panel])
            is_ours = any(2 * study.features[columns].isin(run.markers).sum() > len(columns) for run in runs.values())
        elif protocol == "nested":
            procedures[label] = job.procedure(selector_of(stored) if stored else as_selector(panel))
            continue
        elif stored:
            columns, is_ours = feature_positions(adata.var, stored.markers), True
        else:
            columns, is_ours = job.procedure(as_selector(panel)).panel(study.X, study.cohort, seed, n_jobs), True
        procedures[label] = job.procedure(Fixed(), Scope(columns))
        if is_ours:
            optimistic.append(label)
            job.note(
                f"The score of {label!r} is optimistic: most of its markers were chosen with the samples that score it."
            )
    return job.store(key_added, "panel", job.run(procedures), {"protocol": protocol}, optimistic)


def _labelled(methods: Sequence[Any] | Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(methods, Mapping):
        given = [methods] if isinstance(methods, str) or hasattr(methods, "fit") else list(methods)
        names = [each if isinstance(each, str) else getattr(each, "method", type(each).__name__) for each in given]
        numbered = [
            f"{name} {names[: i + 1].count(name)}" if names.count(name) > 1 else name for i, name in enumerate(names)
        ]
        methods = dict(zip(numbered, given, strict=True))
    if not methods:
        raise InputError("There is nothing to compare. Name at least one method or panel.")
    return {str(label): method for label, method in methods.items()}


@dataclass
class Contest:
    """Selectors on one study's outer folds."""

    study: Study
    models: Sequence[Model] = ("ridge",)
    folds: int = 5
    repeats: int = 2
    seed: int = 0
    n_jobs: int | None = None
    resume: PathLike | None = None

    def __post_init__(self) -> None:
        refuse_preselected(study := self.study)
        for leak in study.settings.leaks:
            raise InputError(f"No method can be scored. {leak.finding}", leak.advice)
        self.cv = NestedCV(study.X, study.cohort, (), splitter_on(study, self.folds, self.repeats), self.seed)
        self.notes: list[str] = []
        self.procedures: dict[str, Procedure] = {}
        self.note(*study.notes, *self.cv.splitter.notes())

    def methods(self, methods: Sequence[Method] | Mapping[str, Method], size: int | None, key: str) -> pd.DataFrame:
        selectors = {label: as_selector(method, n_markers=size) for label, method in _labelled(methods).items()}
        # The floor can be drawn only once the first method's size is known.
        floors = [label for label, each in [*selectors.items()][1:] if each.method == "random" and not each.n_markers]
        results = self.run({label: self.procedure(each) for label, each in selectors.items() if label not in floors})
        sizes = [len(fold.panel) for fold in next(iter(results.values()))]
        first = max(1 + len(self.study.scope.included), round(np.mean(sizes)))
        results |= self.run({label: self.procedure(as_selector(selectors[label], n_markers=first)) for label in floors})
        results = {label: results[label] for label in selectors}
        return self.store(key, "method", results, {"n_markers": size}).drop(columns="model")

    def note(self, *notes: str) -> None:
        self.notes += notes
        announce(notes)

    def procedure(self, selector: Selector, scope: Scope | None = None) -> Procedure:
        return procedure_on(self.study, selector, self.models, scope)

    def run(self, procedures: Mapping[str, Procedure]) -> dict[str, list[Fold]]:
        if not procedures:
            return {}
        self.procedures |= procedures
        with Runner(replace(self.cv, procedures=tuple(procedures.values())), self.n_jobs, self.resume) as runner:
            results = dict(zip(procedures, runner.held_out(), strict=True))
        for label, folds in results.items():
            self.note(*(f"{label}: {note}" for note in folds[0].notes if all(note in fold.notes for fold in folds)))
        return results

    def store(
        self,
        key: str,
        index: str,
        results: Mapping[str, list[Fold]],
        options: dict[str, Any],
        optimistic: list[str] | None = None,
    ) -> pd.DataFrame:
        table = pd.concat([self._rows(results, model) for model in range(len(self.models))]).rename_axis(index)
        if optimistic is not None:
            table["optimistic"] = table.index.isin(optimistic)
        scores = pd.DataFrame(
            (label, model_name(model), split, fold.scores[position])
            for position, model in enumerate(self.models)
            for label, folds in results.items()
            for split, fold in enumerate(folds)
        ).set_axis([index, "model", "split", "score"], axis=1)
        options = options | self.cv.splitter.options() | {"seed": self.cv.seed}
        description, tables = self.cv.cohort.outcome.describe(), {"summary": table.reset_index(), "scores": scores}
        write_comparison(
            self.study.adata, key, Comparison(self.study.settings, description, options, self.notes, tables)
        )
        self.study.show_blocks()
        return table

    def _rows(self, results: Mapping[str, list[Fold]], model: int) -> pd.DataFrame:
        first, rows = next(iter(results.values())), []
        for label, folds in results.items():
            figures = summary.performance(self.cv, self.procedures[label], folds, model)
            row = {"model": model_name(self.models[model]), **figures}
            row["seconds"] = np.mean([fold.seconds for fold in folds])
            row["overlap"] = np.mean([jaccard(a.panel, b.panel) for a, b in zip(folds, first, strict=True)])
            differences = summary.estimates(folds, model) - summary.estimates(first, model)
            row |= with_interval("difference", self.cv.splitter.interval(differences))
            rows.append(row | {"p_value": np.nan if folds is first else self.cv.splitter.p_value(differences)})
        p_values = [row["p_value"] for row in rows[1:]]
        adjusted = multipletests(p_values, method="holm")[1] if p_values else []
        return pd.DataFrame(rows, index=list(results)).assign(p_adjusted=[np.nan, *adjusted])
