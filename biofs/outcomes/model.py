"""The model that is scored in nested cross-validation and frozen in a panel."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from biofs.base.types import Floats, Ints
from biofs.kernels.dense import Scaling, blocks
from biofs.outcomes.base import QUICK_PENALTY, Outcome
from biofs.outcomes.calibration import calibrate
from biofs.outcomes.classes import Multiclass
from biofs.outcomes.cohort import Cohort

PENALTIES = (1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0)
SAME_LOSS = 1 + 1e-12
COVARIATE_PENALTY = 1.0
BATCH_PENALTY = 0.01
SURE = 12.0  # log odds
TUNING_FOLDS = 5


@dataclass(frozen=True)
class LinearModel:
    """Inputs are the markers' transformed values, then the covariates."""

    kind: type[Outcome]
    scaling: Scaling
    low: Floats  # each input's range in training
    high: Floats
    intercept: Floats  # per target
    coefficients: Floats  # standardised inputs x targets
    threshold: float | None
    penalty: float | None = None
    out_of_sample: Floats | None = field(default=None, repr=False)  # the predictions that set the threshold

    def predict(self, inputs: Floats) -> Floats:
        # One wild value must not carry a linear model far past anything that it has seen.
        standardised = self.scaling.apply(inputs.clip(self.low, self.high))
        linear = self.intercept + standardised @ self.coefficients
        if np.isinf(self.high).any() and issubclass(self.kind, Multiclass):
            # Probabilities that round to 1 would lose the samples' order.
            held = linear.clip(-SURE, SURE)
            linear = held + np.sign(linear) * np.log1p(np.abs(linear - held))
        return self.kind.link(linear)

    def unbounded(self) -> "LinearModel":
        """For a cohort that lies outside the training range, where holding it within would give everyone one score."""
        return replace(self, low=np.full_like(self.low, -np.inf), high=np.full_like(self.high, np.inf))


class InnerFold(NamedTuple):
    """Markers that were chosen without the `test` rows, best first, with their values in every sample."""

    test: Ints
    markers: Floats


@dataclass(frozen=True)
class _Design:
    """Intercept, covariates, batch and markers, in that order. Batch is fitted, then left out of predictions."""

    columns: Floats  # one to a row
    n_covariates: int
    n_fixed: int  # the columns before the markers
    scaling: Scaling  # this and the range are of a model's inputs
    range: Floats

    @classmethod
    def of(cls, markers: Floats, cohort: Cohort) -> Self:
        inputs, size = cohort.with_covariates(markers), markers.shape[1]
        scaling = Scaling.learn(inputs)
        batches, n_covariates = cohort.batch_columns().T, inputs.shape[1] - size
        n_fixed = 1 + n_covariates + len(batches)
        columns = np.ones((n_fixed + size, len(cohort)))
        columns[1 + n_covariates : n_fixed] = batches
        for rows in blocks(*inputs.shape):
            scaled = scaling.apply(inputs[rows]).T
            columns[1 : 1 + n_covariates, rows], columns[n_fixed:, rows] = scaled[size:], scaled[:size]
        ends = np.array([np.fmin.reduce(inputs), np.fmax.reduce(inputs)])
        ends = np.where(np.isnan(ends), scaling.fill, ends)
        return cls(columns, n_covariates, n_fixed, scaling, ends)

    @property
    def n_markers(self) -> int:
        return len(self.columns) - self.n_fixed

    def take(self, markers: Ints) -> Self:
        columns = self.columns[np.concatenate([np.arange(self.n_fixed), self.n_fixed + markers])]
        inputs = np.concatenate([markers, np.arange(self.n_markers, self.n_markers + self.n_covariates)])
        return type(self)(columns, self.n_covariates, self.n_fixed, self.scaling.take(inputs), self.range[:, inputs])

    def penalties(self, of_markers: float | Floats) -> Floats:
        """Of each column; a row for each, if the markers have several."""
        of_markers = np.asarray(of_markers)[..., None]
        each = of_markers.repeat(len(self.columns), axis=-1)
        each[..., 0] = 0.0
        each[..., 1 : self.n_fixed] = BATCH_PENALTY
        each[..., 1 : 1 + self.n_covariates] = COVARIATE_PENALTY
        return each

    def fit(self, outcome: Outcome, penalty: float) -> LinearModel:
        fitted, (low, high) = outcome.ridge(self.columns.T, self.penalties(float(penalty))), self.range
        coefficients = np.concatenate([fitted[self.n_fixed :], fitted[1 : 1 + self.n_covariates]])
        return LinearModel(type(outcome), self.scaling, low, high, fitted[0], coefficients, None, penalty)


class _Trial:
    """One inner fold, at each of `sizes` and under each penalty.

    If `strict`, its test rows are treated as the whole model will treat new samples.
    """

    def __init__(self, design: _Design, test: Ints, surrogate: Outcome, sizes: list[int], strict: bool) -> None:
        self.design, self.test, self.train = design, test, np.delete(np.arange(len(surrogate)), test)
        self.surrogate, self.sizes, self.strict = surrogate, sizes, strict
        self.widths = design.n_fixed + np.minimum(sizes, design.n_markers)
        # The same penalty per sample keeps the coefficients on the scale of the whole model's.
        self.penalties = design.penalties(np.multiply(PENALTIES, len(self.train) / len(surrogate) if strict else 1))
        training, self.testing = design.columns.take(self.train, axis=1).T, design.columns[:, test].T
        if strict:
            self.testing = self.testing.clip(training.min(axis=0), training.max(axis=0))
        self.fits = surrogate.take(self.train).ridge_paths(training, self.penalties, self.widths)
        self.losses = surrogate.take(test).loss(self.testing @ self.fits)

    def lightened(self, outcome: Outcome) -> Self:
        """Without the training values, unless `linear` must fit again."""
        if outcome is self.surrogate:
            self.design = replace(self.design, columns=self.design.columns[:, :0].copy())
        return self

    def linear(self, outcome: Outcome, size: int, best: int) -> Floats:
        """The test rows' linear predictor without the batch; if `strict`, only the markers' part."""
        design, at = self.design, self.sizes.index(size)
        fitted = self.fits[at, best, : (width := self.widths[at])]
        if outcome is not self.surrogate:
            training = design.columns[:width, self.train].T
            fitted = outcome.take(self.train).ridge(training, self.penalties[best, :width])
        kept = np.r_[: 0 if self.strict else 1 + design.n_covariates, design.n_fixed : width]
        return np.asarray(self.testing[:, kept] @ fitted[kept])


class Models:
    """The outcome kind's ridge model on panels of several `sizes`, whose markers are among the columns of `values`.

    Penalty, calibration and threshold come from the `inner` folds, each cut to the panel's size. These test each sample
    once. Without them there is no calibration, and the penalty and the threshold are cross-validated as if the markers
    had been given.
    """

    def __init__(
        self, values: Floats, cohort: Cohort, rng: np.random.Generator, inner: Iterable[InnerFold], sizes: Iterable[int]
    ) -> None:
        self._design, self._cohort, self._rng = _Design.of(values, cohort), cohort, rng
        self._surrogate, ordered = cohort.outcome.surrogate(), sorted(set(sizes))
        designs = ((_Design.of(markers[:, : ordered[-1]], cohort), test) for test, markers in inner)
        self._inner = [
            _Trial(*each, self._surrogate, ordered, strict=True).lightened(cohort.outcome) for each in designs
        ]

    def fit(self, markers: Ints, only_to_score: bool = False) -> LinearModel:
        """The model on these columns. `only_to_score`, it lacks whatever cannot change the outcome's metric."""
        design, cohort, outcome, size = self._design.take(markers), self._cohort, self._cohort.outcome, len(markers)
        trials = self._inner or [_Trial(design, test, self._surrogate, [size], strict=False) for test in self._tests]
        losses = np.add.reduce([trial.losses[trial.sizes.index(size)] for trial in trials])
        best = len(losses) - 1 - int((losses[::-1] <= losses.min() * SAME_LOSS).argmax())  # of equals, the lightest
        model, linear = design.fit(outcome, PENALTIES[best]), np.zeros((len(cohort), len(outcome.target_names)))
        # A calibration reorders samples only by weighing the markers against covariates, or one class against another.
        keeps_order = outcome.is_ranked and not design.n_covariates and linear.shape[1] == 1
        if only_to_score and (keeps_order or not self._inner):
            return model
        for trial in trials:
            linear[trial.test] = trial.linear(outcome, size, best)
        if not self._inner:
            predictions = outcome.link(linear)
            return replace(model, threshold=outcome.threshold(predictions, cohort.batch), out_of_sample=predictions)
        model, predictions = _calibrated(model, design, cohort, linear)
        return replace(model, threshold=outcome.threshold(predictions, None, True), out_of_sample=predictions)

    @cached_property
    def _tests(self) -> list[Ints]:
        return [test for _, test in self._cohort.folds(TUNING_FOLDS, self._rng)]


def fit_model(
    markers: Floats, cohort: Cohort, rng: np.random.Generator, inner: Sequence[InnerFold] | None = None
) -> LinearModel:
    """`Models` for one panel."""
    return Models(markers, cohort, rng, inner or (), markers.shape[1:]).fit(np.arange(markers.shape[1]))


def _calibrated(model: LinearModel, design: _Design, cohort: Cohort, parts: Floats) -> tuple[LinearModel, Floats]:
    """The model, calibrated on what the markers add to each unseen sample (`parts`), and those samples' predictions."""
    size, fixed = design.n_markers, design.columns[1 : design.n_fixed].T
    covariates, batches = fixed[:, : design.n_covariates], fixed[:, design.n_covariates :]
    penalties, targets = design.penalties(0.0)[1 : design.n_fixed], cohort.outcome.per_target()
    fits = [calibrate(each, parts[:, at], covariates, batches, penalties) for at, each in enumerate(targets)]
    coefficients = [np.r_[fit.slope * model.coefficients[:size, at], fit.coefficients] for at, fit in enumerate(fits)]
    linear = np.column_stack([fit.apply(parts[:, at], covariates) for at, fit in enumerate(fits)])
    intercept = np.array([fit.intercept for fit in fits])
    return replace(model, intercept=intercept, coefficients=np.column_stack(coefficients)), model.kind.link(linear)


def quick_model(markers: Floats, cohort: Cohort, penalty: float = QUICK_PENALTY) -> LinearModel:
    """The same model at a fixed penalty and with no threshold, for searches that need only its ranking of samples."""
    return _Design.of(markers, cohort).fit(cohort.outcome.surrogate(), penalty)
