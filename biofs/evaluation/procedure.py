"""Everything that is learnt from samples, as one unit that can be repeated on a training fold."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, clone

from biofs.base.errors import unknown
from biofs.base.options import seed_of, stream
from biofs.base.threads import serial_blas
from biofs.base.types import Floats, Ints, Matrix, Split
from biofs.evaluation.choice import Choice
from biofs.evaluation.operating import Aim
from biofs.evaluation.scope import Scope
from biofs.kernels.dense import Scaling, dense_columns
from biofs.outcomes import Cohort
from biofs.outcomes.model import InnerFold, LinearModel, Models
from biofs.outcomes.pairs import pair_codes
from biofs.scales import Transform
from biofs.selectors.base import Selector
from biofs.selectors.scoring import seeded

Model: TypeAlias = str | BaseEstimator  # a name in `MODELS`, or a scikit-learn estimator
MODELS = ("ridge", "ensemble", "forest", "signs")
SIZES = (1, 2, 3, 5, 8, 12, 20, 30, 50)


@dataclass(frozen=True)
class Fold:
    """What one outer fold found, in plain values. `predictions` and `details` are the first model's."""

    panel: list[int]
    scores: list[float]  # per model
    predictions: list[list[float]]
    threshold: float | None
    details: dict[str, float]
    covariates_score: float | None
    size_scores: list[float | None]  # for each of `SIZES` that the selector can fill
    seconds: float  # of selection
    notes: list[str] = field(default_factory=list)
    # On parts of the test set: for each, the models' scores, then the covariates', the sizes' and the pairs'.
    replicates: list[list[float]] = field(default_factory=list)
    paired_score: float | None = None


@dataclass(frozen=True)
class Procedure:
    """Transform, select, then fit each of `models`."""

    selector: Selector
    transform: Transform  # unfitted
    models: tuple[Model, ...] = ("ridge",)
    by_size: bool = False
    scope: Scope = field(default_factory=Scope)
    calibrated: bool = True
    aim: Aim | None = None  # of the threshold
    paired: bool = False

    def __post_init__(self) -> None:
        for model in self.models:
            if isinstance(model, str) and model not in MODELS:
                raise unknown("model", model, MODELS)

    def start(self, X: Matrix, cohort: Cohort, seed: int, n_jobs: int | None, compact: bool = False) -> Choice:
        """A selection on the transformed `X`, with a fresh selector that is still to be fitted."""
        return Choice(configured(self.selector, seed, n_jobs), X, cohort, self.scope, self.paired, seed, compact)

    def panel(self, X: Matrix, cohort: Cohort, seed: int, n_jobs: int | None) -> Ints:
        """The markers, when every sample takes part."""
        choice = self.start(self.transform.fit(X).apply(X), cohort, seed, n_jobs)
        choice.selector.fit(choice.X, choice.cohort)
        return choice.panel

    def test(
        self, X: Matrix, cohort: Cohort, split: Split, seed: int, n_jobs: int | None, parts: Sequence[Ints] = ()
    ) -> Fold:
        """Learn from the training rows alone, and score the test rows."""
        train, test = split
        known, unseen = cohort.take(train), cohort.take(test)
        with serial_blas():
            transform = self.transform.on(train).fit(training := X[train])
            choice = self.start(training := transform.apply(training), known, seed, n_jobs, compact=True)
            started = time.perf_counter()
            choice.selector.refit(choice.X, choice.cohort)
            seconds = time.perf_counter() - started
            sized = {size: panel for size in SIZES if self.by_size and (panel := choice.panel_of(size)) is not None}
            used = np.unique(np.concatenate([choice.panel, *sized.values()]))
            before, after = (
                dense_columns(training, used),
                dense_columns(transform.on(test).apply(X[test], used), slice(None)),
            )

            panels = [None if cohort.covariates is None else used[:0], *map(sized.get, SIZES)]
            sizes = [len(panel) for panel in (choice.panel, *panels) if panel is not None]
            ridge = _Ridges(choice if self.calibrated else None, training, before, known, seed, sizes)

            def predict(model: Model, panel: Ints, only_to_score: bool = False) -> tuple[Floats, float | None]:
                position = used.searchsorted(panel)
                inputs = unseen.with_covariates(after[:, position])
                if model != "ridge" and inputs.shape[1]:
                    return _predict(model, before[:, position], known, inputs, seed)
                fitted = ridge.fit(position, only_to_score)
                threshold = self.aim.threshold(fitted, known) if self.aim and not only_to_score else fitted.threshold
                return fitted.predict(inputs), threshold

            each = [predict(model, choice.panel) for model in self.models]
            predictions, threshold = each[0]
            others = [None if panel is None else predict(self.models[0], panel, True)[0] for panel in panels]
            alone, *by_size = (None if predicted is None else unseen.score(predicted) for predicted in others)
            every = [*(predicted for predicted, _ in each), *others]
            pairs = replace(unseen, batch=pair_codes(unseen)) if self.paired else None

            def replicate(rows: Ints) -> list[float]:
                scores = [np.nan if one is None else unseen.take(rows).score(one[rows]) for one in every]
                return [*scores, pairs.take(rows).score(predictions[rows]) if pairs else np.nan]

            return Fold(
                panel=choice.panel.tolist(),
                scores=[unseen.score(predicted) for predicted, _ in each],
                predictions=predictions.tolist(),
                threshold=threshold,
                details=unseen.outcome.details(predictions, threshold, unseen.batch),
                covariates_score=alone,
                size_scores=by_size,
                seconds=seconds,
                notes=list(choice.notes()),
                replicates=[replicate(rows) for rows in parts],
                paired_score=pairs.score(predictions) if pairs else None,
            )


@dataclass(frozen=True)
class _Ridges:
    """One training set's ridge models, on columns of `values`. Without a `choice`, they are not calibrated."""

    choice: Choice | None
    training: Matrix
    values: Floats
    cohort: Cohort
    seed: int
    sizes: list[int]

    def fit(self, markers: Ints, only_to_score: bool) -> LinearModel:
        size, own = len(markers), self.choice.inner_panels(len(markers)) if self.choice else []
        # As a rule an inner fold's smaller panels begin its largest, and all can then be fitted together.
        pairs = zip(own, self._largest, strict=True)
        is_nested = all(panel.tolist() == largest[:size].tolist() for (_, panel), (_, largest) in pairs)
        return (self._nested if is_nested else self._models(own, [size])).fit(markers, only_to_score)

    @cached_property
    def _largest(self) -> list[tuple[Ints, Ints]]:
        return self.choice.inner_panels(max(self.sizes)) if self.choice else []

    @cached_property
    def _nested(self) -> Models:
        return self._models(self._largest, self.sizes)

    def _models(self, panels: list[tuple[Ints, Ints]], sizes: list[int]) -> Models:
        inner = (InnerFold(rows, dense_columns(self.training, columns)) for rows, columns in panels)
        return Models(self.values, self.cohort, stream(self.seed), inner, sizes)


def configured(selector: Selector, seed: int, n_jobs: int | None) -> Selector:
    """An unfitted copy with this thread count. It follows this seed, unless it was given one of its own."""
    wanted = {"n_jobs": n_jobs} | ({} if getattr(selector, "random_state", 0) else {"random_state": seed})
    copy: Selector = clone(selector)
    copy.set_params(**{name: wanted[name] for name in wanted.keys() & selector.get_params().keys()})
    return copy


def _predict(model: Model, markers: Floats, known: Cohort, inputs: Floats, seed: int) -> tuple[Floats, float | None]:
    rng = stream(seed)
    scaling = Scaling.learn(known.with_covariates(markers))
    train, test = scaling.apply(known.with_covariates(markers)), scaling.apply(inputs)
    if model == "signs":  # the mean of the markers that go up, less that of those that go down
        signs = np.sign(known.outcome.effects(train))
        shares = np.where(
            signs > 0, 1 / np.maximum((signs > 0).sum(axis=0), 1), -1 / np.maximum((signs < 0).sum(axis=0), 1)
        )
        return test @ shares, 0.0 if known.outcome.has_threshold else None
    if model == "ensemble":
        return known.outcome.tracked_predictions(train, test, rng), 0.5 if known.outcome.has_threshold else None
    estimator = seeded(known.outcome.forest() if model == "forest" else model, seed_of(rng))
    predictions = known.outcome.predictions_of(estimator, train, test)
    has_decision_scores = hasattr(estimator, "decision_function") and not hasattr(estimator, "predict_proba")
    return predictions, (0.0 if has_decision_scores else 0.5) if known.outcome.has_threshold else None
