"""What every kind of outcome provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from biofs.base.types import Array, Bools, Floats, Ints
from biofs.outcomes.resampling import Resamples

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

QUICK_PENALTY = 10.0


@dataclass(frozen=True, eq=False)
class Outcome(ABC):
    """The outcome of each sample.

    Predictions are samples x targets. `batch`, where a method takes it, restricts comparisons to samples of one batch.
    """

    values: Array
    names: tuple[str, ...]  # the classes (of two, the control first), or the outcome's columns

    kind: ClassVar[str]
    metric: ClassVar[str]
    metric_label: ClassVar[str]
    effect_label: ClassVar[str]
    model_label: ClassVar[str]
    chance: ClassVar[float] = 0.5
    lowest: ClassVar[float] = 0.0
    n_columns: ClassVar[tuple[int, ...]] = (1,)
    has_classes: ClassVar[bool] = False
    has_threshold: ClassVar[bool] = False
    is_ranked: ClassVar[bool] = True  # its metric reads the order of the predictions, and not their size
    curves: ClassVar[tuple[str, ...]]  # the figures of its held-out predictions, as `pl` names them; the main one first
    glmnet_family: ClassVar[str]
    metric_meaning: ClassVar[str]  # follows the metric's label; `{0}` and so on are `names`
    effect_meaning: ClassVar[str]  # follows the effect's label
    selection_target: ClassVar[str] = ""  # how a method that was published for two classes is extended

    @classmethod
    @abstractmethod
    def parse(cls, columns: pd.DataFrame, classes: Sequence[object] | None) -> tuple["Outcome", Ints]:
        """The outcome in the user's columns, and the rows that have one."""

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Ints) -> Self:
        return replace(self, values=self.values[rows])

    def with_fixed_spread(self, batch: Ints | None) -> Self:
        """The same outcome, with its parts scored on the scale of all these samples."""
        return self

    def with_own_spread(self) -> Self:
        """The same outcome, with each part scored on its own scale."""
        return self

    @property
    def target_names(self) -> tuple[str, ...]:
        return self.names[:1]

    @abstractmethod
    def describe(self) -> str:
        """The outcome in a few words, with its counts."""

    @abstractmethod
    def table(self) -> pd.DataFrame:
        """The outcome as users know it: a column `observed`, and `event` for survival."""

    @abstractmethod
    def groups(self) -> pd.Categorical:
        """A few named groups of samples, by which to plot a marker."""

    @abstractmethod
    def strata(self) -> Ints:
        """Codes that folds are balanced on."""

    @abstractmethod
    def required_sets(self, batch: Ints | None) -> dict[str, Bools]:
        """The named sets of samples that every test fold needs a member of to be scored."""

    @abstractmethod
    def targets(self) -> Floats:
        """What the elastic net and the correlations aim at: samples x targets, with a spread of about 0.5."""

    def ridge(self, design: Floats, penalties: Floats) -> Floats:
        """The coefficients (columns x targets) of this kind's model. The design's first column holds ones."""
        return np.asarray(self.ridge_paths(design, penalties[None], np.array([design.shape[1]]))[0, 0])

    def ridge_paths(self, design: Floats, penalties: Floats, widths: Ints) -> Floats:
        """`ridge` on the first so many columns, under each row of `penalties`: widths x rows x columns x targets.

        The widths rise, and the heaviest penalties come first.
        """
        n, found = len(design), np.zeros((len(widths), *penalties.shape, len(self.target_names)))
        first = 0  # of the last columns, which share their penalty
        if widths[-1] > n:
            first = 1 + np.flatnonzero(((penalties != penalties[:, -1:]) | (penalties == 0)).any(axis=0))[-1]
        if narrow := widths.searchsorted(first + n, "right"):
            k = widths[narrow - 1]
            found[:narrow, :, :k] = self._ridge_paths(design[:, :k], penalties[:, :k], widths[:narrow])
        for fits, k in zip(found[narrow:], widths[narrow:], strict=True):
            # The coefficients of such columns lie in the span of the samples, so n directions stand for them exactly.
            directions, scores = np.linalg.qr(design[:, first:k].T)
            fewer = np.hstack([design[:, :first], scores.T])
            (own,) = self._ridge_paths(fewer, penalties[:, : first + n], np.array([first + n]))
            fits[:, :first], fits[:, first:k] = own[:, :first], directions @ own[:, first:]
        return found

    @abstractmethod
    def _ridge_paths(self, design: Floats, penalties: Floats, widths: Ints) -> Floats:
        """`ridge_paths`, at a cost that may grow with the cube of the columns."""

    @staticmethod
    def link(linear: Floats) -> Floats:
        """Turn a model's linear predictor into its prediction."""
        return linear

    @staticmethod
    def report(predictions: Floats, names: Sequence[str], threshold: float | None) -> pd.DataFrame:
        """Predictions as users get them."""
        return pd.DataFrame({"score": predictions[:, 0]})

    def surrogate(self) -> "Outcome":
        """An outcome that ranks samples as this one does, and whose model is cheap enough to fit many times."""
        return self

    def per_target(self) -> Sequence["Outcome"]:
        """Each target as an outcome of its own."""
        return [self]

    def intercept(self, linear: Floats) -> float:
        """What to add to one target's linear predictor, for its predictions to be right on average."""
        return -float(linear.mean())

    def loss(self, linear: Floats) -> Floats:
        """The loss by which the penalty is chosen, summed over the last two axes: samples and targets."""
        return np.asarray(((self.values[:, None] - linear) ** 2).sum(axis=(-2, -1)))

    def threshold(self, predictions: Floats, batch: Ints | None, calibrated: bool = False) -> float | None:
        """The decision threshold from out-of-sample predictions, for a kind that has one."""
        return None

    def tracked_predictions(self, train: Floats, test: Floats, rng: np.random.Generator) -> Floats:
        """Predict `test` from standardised `train` with the model behind StackFeat's selection score."""
        penalties = np.r_[0.0, np.full(train.shape[1], QUICK_PENALTY)]
        coefficients = self.surrogate().ridge(np.c_[np.ones(len(train)), train], penalties)
        return np.asarray(coefficients[0] + test @ coefficients[1:])

    def forest(self) -> "BaseEstimator":
        """A random forest that suits this kind."""
        from sklearn.ensemble import RandomForestRegressor

        return RandomForestRegressor()

    def predictions_of(self, estimator: "BaseEstimator", train: Floats, test: Floats) -> Floats:
        """Fit a scikit-learn estimator on `train`, and predict `test`."""
        return np.asarray(estimator.fit(train, self.surrogate().values).predict(test), dtype=np.float64)[:, None]

    @abstractmethod
    def score(self, predictions: Floats, batch: Ints | None = None) -> float:
        """This kind's metric; NaN where no two samples can be compared."""

    @abstractmethod
    def resampled_scores(self, predictions: Floats, batch: Ints | None, resamples: Resamples) -> Floats:
        """`score` in each resample."""

    def details(self, predictions: Floats, threshold: float | None, batch: Ints | None = None) -> dict[str, float]:
        """Further figures that readers of this kind of result expect."""
        return {}

    def calibration(self, predictions: Floats) -> dict[str, float]:
        """How well the size of the predictions matches the outcome. A slope of 1 is right, and less is too sure."""
        scores = predictions[:, 0]
        if not np.ptp(scores) or (self.score(predictions) in (self.lowest, 1) and self.is_ranked):
            return {"calibration_slope": np.nan}
        design = np.c_[np.ones(len(self)), (scores - scores.mean()) / scores.std()]
        return {"calibration_slope": float(self.ridge(design, np.array([0, 1e-9]))[1, 0] / scores.std())}

    def least_interval(self, score: float, counts: list[int]) -> tuple[float, float]:
        """The 95% interval that so few people (per required set) leave, however well the folds agree."""
        return score, score

    @abstractmethod
    def effects(self, values: Floats) -> Floats:
        """Each standardised column's own effect size: columns x targets."""

    @abstractmethod
    def effect_variances(self, values: Floats, effects: Floats) -> Floats:
        """The sampling variance of each of `effects`, for a meta-analysis."""

    @abstractmethod
    def direction(self, effect: float, target: int) -> str:
        """An effect's sign in words."""


def batches(batch: Ints | None, n: int) -> list[Ints]:
    """The rows of each batch."""
    if batch is None:
        return [np.arange(n)]
    order = np.argsort(batch, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(batch[order])) + 1) if n else []


def varied_batches(values: Array, batch: Ints | None) -> Bools:
    """Whether each sample shares its batch with another value of the outcome."""
    varied = np.ones(len(values), dtype=bool)
    if batch is not None:
        for rows in batches(batch, len(values)):
            varied[rows] = (values[rows] != values[rows[0]]).any()
    return varied


def pair_share_interval(score: float, cases: float, controls: float) -> tuple[float, float]:
    """Newcombe's 95% score interval for an AUC, on the Hanley-McNeil variance. It does not collapse at 1."""

    def excess(true: float) -> float:
        spread = 1 + ((cases + controls) / 2 - 1) * ((1 - true) / (2 - true) + true / (1 + true))
        return (true - inner) ** 2 - 1.96**2 * true * (1 - true) * spread / (cases * controls)

    inner = min(max(score, 1e-9), 1 - 1e-9)
    return min(score, brentq(excess, 0, inner)), max(score, brentq(excess, inner, 1))
