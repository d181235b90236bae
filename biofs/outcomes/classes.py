"""Two classes, and several classes as each against the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit

from biofs.base.errors import InputError, listing
from biofs.base.types import Bools, Floats, Ints
from biofs.kernels.ensemble import ensemble
from biofs.kernels.logistic import logistic_paths
from biofs.outcomes.base import Outcome, batches, pair_share_interval, varied_batches
from biofs.outcomes.columns import class_members, labels
from biofs.outcomes.resampling import Resamples, concordance

MOST_CLASSES = 50


def auc(cases: Bools, scores: Floats, batch: Ints | None = None) -> float:
    """The share of case-control pairs of one batch that the scores put in order. A tie counts half."""
    ordered, pairs = 0.0, 0
    for rows in batches(batch, len(cases)):
        own, is_case = scores[rows], cases[rows]
        # Values that come in order are found several times sooner.
        higher, lower = np.sort(own.compress(is_case)), np.sort(own.compress(~is_case))
        ordered += (lower.searchsorted(higher, "left").sum() + lower.searchsorted(higher, "right").sum()) / 2
        pairs += len(higher) * len(lower)
    return float(ordered / pairs) if pairs else np.nan


@dataclass(frozen=True, eq=False)
class Multiclass(Outcome):
    """`values` are positions in `names`."""

    kind = "multiclass"
    metric = "macro_auc"
    metric_label = "macro AUC"
    effect_label = "Cohen's d"
    model_label = "one ridge logistic regression per class"
    has_classes = True
    curves: ClassVar[tuple[str, ...]] = ("roc", "confusion")
    glmnet_family = "multinomial"
    metric_meaning = (
        "is the chance that a sample scores higher for its own class than a sample of another class does, averaged "
        "over the classes: 0.5 is a coin toss, and 1 is perfect."
    )
    effect_meaning = ", the gap between the groups in standard deviations"
    selection_target = "for each class against the rest"

    @classmethod
    def parse(cls, columns: pd.DataFrame, classes: Sequence[object] | None) -> tuple[Outcome, Ints]:
        text, column, most = labels(columns.iloc[:, 0]), str(columns.columns[0]), 2 if cls is Binary else MOST_CLASSES
        counts = text.value_counts().sort_index()
        members = class_members(counts, classes, column)
        if len(members) < 2:
            found = f"only one class, {members[0][0]!r}" if members else "no values"
            raise InputError(f"{column!r} has {found}. Choose an outcome with at least two classes.")
        if len(members) > most:
            raise InputError(
                f"{column!r} has {len(members):,} classes ({listing(counts.index)}); the limit is {most}. "
                "Name those to compare with classes= (--classes CASE CONTROL)."
            )
        codes = text.map({name: code for code, names in enumerate(members) for name in names}).to_numpy(dtype=float)
        rows, names = np.flatnonzero(~np.isnan(codes)), tuple(" + ".join(names) for names in members)
        return (Binary if len(members) == 2 else Multiclass)(codes[rows].astype(np.intp), names), rows

    @property
    def target_names(self) -> tuple[str, ...]:
        return self.names

    def _counted(self) -> list[str]:
        counts = np.bincount(self.values, minlength=len(self.names))
        return [f"{name} ({count:,})" for name, count in zip(self.names, counts, strict=True)]

    def describe(self) -> str:
        return f"{len(self.names)} classes: {', '.join(self._counted())}"

    def table(self) -> pd.DataFrame:
        return pd.DataFrame({"observed": self.groups()})

    def groups(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.values, list(self.names))

    def strata(self) -> Ints:
        return self.values

    def required_sets(self, batch: Ints | None) -> dict[str, Bools]:
        comparable = varied_batches(self.values, batch)
        return {f"class {name!r}": (self.values == code) & comparable for code, name in enumerate(self.names)}

    def targets(self) -> Floats:
        codes = np.arange(len(self.names) - len(self.target_names), len(self.names))
        return np.asarray(self.values[:, None] == codes, dtype=np.float64)

    def _ridge_paths(self, design: Floats, penalties: Floats, widths: Ints) -> Floats:
        columns, targets, penalties = (np.ascontiguousarray(a, float) for a in (design.T, self.targets().T, penalties))
        found = np.zeros((len(targets), len(widths), *penalties.shape))
        for y, fits in zip(targets, found, strict=True):
            logistic_paths(columns, y, penalties, widths, fits)
        return found.transpose(1, 2, 3, 0)

    @staticmethod
    def link(linear: Floats) -> Floats:
        each = expit(np.maximum(linear, -700))
        return np.asarray(each / each.sum(axis=1, keepdims=True))

    @staticmethod
    def report(predictions: Floats, names: Sequence[str], threshold: float | None) -> pd.DataFrame:
        best = {"score": predictions.max(axis=1), "predicted": np.take(names, predictions.argmax(axis=1))}
        return pd.DataFrame(best | {f"score_{name}": each for name, each in zip(names, predictions.T, strict=True)})

    def per_target(self) -> Sequence[Outcome]:
        each = zip(self.targets().T, self.target_names, strict=True)
        return [Binary(y.astype(np.intp), ("the rest", name)) for y, name in each]

    def loss(self, linear: Floats) -> Floats:
        each = np.log1p(np.exp(-np.abs(linear))) + ((linear > 0) - self.targets()) * linear
        return np.asarray(each.sum(axis=(-2, -1)))

    def tracked_predictions(self, train: Floats, test: Floats, rng: np.random.Generator) -> Floats:
        return np.column_stack([ensemble(train, y, test, rng) for y in self.targets().T])

    def forest(self) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier()

    def predictions_of(self, estimator: Any, train: Floats, test: Floats) -> Floats:
        estimator.fit(train, self.values)
        respond = getattr(estimator, "predict_proba", None) or getattr(
            estimator, "decision_function", estimator.predict
        )
        return np.asarray(respond(test), dtype=np.float64).reshape(len(test), -1)[:, -len(self.target_names) :]

    def score(self, predictions: Floats, batch: Ints | None = None) -> float:
        each = [auc(y > 0, scores, batch) for y, scores in zip(self.targets().T, predictions.T, strict=True)]
        known = [value for value in each if not np.isnan(value)]
        return sum(known) / len(known) if known else np.nan

    def resampled_scores(self, predictions: Floats, batch: Ints | None, resamples: Resamples) -> Floats:
        # An AUC is the concordance of a study in which the cases have an event, all at one time.
        time, targets = np.zeros(len(self)), zip(self.targets().T, predictions.T, strict=True)
        each = [concordance(time, y, scores, batch, resamples) for y, scores in targets]
        known = np.isfinite(each).sum(axis=0)
        return np.asarray(np.nansum(each, axis=0) / np.where(known, known, np.nan))

    def details(self, predictions: Floats, threshold: float | None, batch: Ints | None = None) -> dict[str, float]:
        # Pooled over batches, accuracy would earn credit from them.
        return {"accuracy": float((predictions.argmax(axis=1) == self.values).mean())} if batch is None else {}

    def calibration(self, predictions: Floats) -> dict[str, float]:
        # Separated classes have no finite slope, and one score for everyone has none at all.
        if not 0 < self.score(predictions) < 1 or not np.ptp(predictions, axis=0).any():
            return {"calibration_slope": np.nan}
        # One slope for all the classes, each against the rest and with an intercept of its own.
        odds = logit(predictions.clip(1e-9, 1 - 1e-9))
        odds -= odds.mean(axis=0)
        design = np.c_[odds.T.ravel() / odds.std(), np.eye(odds.shape[1]).repeat(len(self), axis=0)]
        fitted = Binary(self.targets().T.ravel(), self.names[:2]).ridge(design, np.zeros(design.shape[1]))
        return {"calibration_slope": float(fitted[0, 0] / odds.std())}

    def least_interval(self, score: float, counts: list[int]) -> tuple[float, float]:
        cases = sum(counts) / len(counts) if len(counts) > 2 else counts[0]
        return pair_share_interval(score, cases, sum(counts) - cases)

    def effects(self, values: Floats) -> Floats:
        sizes = []
        for y in self.targets().T:
            inside, outside = values[y > 0], values[y == 0]
            pooled = (len(inside) * inside.var(axis=0) + len(outside) * outside.var(axis=0)) / (len(values) - 2)
            sizes.append((inside.mean(axis=0) - outside.mean(axis=0)) / np.sqrt(np.maximum(pooled, 1e-4)))
        return np.column_stack(sizes)

    def effect_variances(self, values: Floats, effects: Floats) -> Floats:
        inside = self.targets().sum(axis=0)
        return np.asarray(1 / inside + 1 / (len(self) - inside) + effects**2 / (2 * len(self)))

    def direction(self, effect: float, target: int) -> str:
        return f"{'higher' if effect > 0 else 'lower'} in {self.names[target]}"


@dataclass(frozen=True, eq=False)
class Binary(Multiclass):
    """`values` are 1 for a case and 0 for a control; `names` are the control's, then the case's."""

    kind = "binary"
    metric = "auc"
    metric_label = "AUC"
    model_label = "ridge logistic regression"
    has_threshold = True
    curves = ("roc", "calibration", "confusion")
    glmnet_family = "binomial"
    metric_meaning = (
        "is the chance that a sample of “{1}” gets a higher score than a sample of “{0}”: 0.5 is a coin toss, and 1 "
        "is perfect."
    )
    selection_target = ""

    @property
    def target_names(self) -> tuple[str, ...]:
        return self.names[1:]

    def describe(self) -> str:
        roles = zip(("control", "case"), self.names, self._counted(), strict=True)
        control, case = (text if name.casefold() == role else f"{role} {text}" for role, name, text in roles)
        return f"{case} against {control}"

    @staticmethod
    def link(linear: Floats) -> Floats:
        return np.asarray(expit(linear))

    @staticmethod
    def report(predictions: Floats, names: Sequence[str], threshold: float | None) -> pd.DataFrame:
        risk = predictions[:, 0]
        return pd.DataFrame({"score": risk, "predicted": np.where(risk >= (threshold or 0), names[1], names[0])})

    def intercept(self, linear: Floats) -> float:
        share = np.clip(self.values.mean(), 1e-6, 1 - 1e-6)
        reach = np.abs(linear).max() + 20
        return float(brentq(lambda shift: expit(shift + linear).mean() - share, -reach, reach))

    def weights(self, batch: Ints | None) -> Floats:
        """Weights that give both classes the same mix of batches, so that a batch earns no credit."""
        weights = np.zeros(len(self))
        for rows in batches(batch, len(self)):
            weights[rows] = np.abs(self.values[rows] - self.values[rows].mean())
        return weights

    def threshold(self, predictions: Floats, batch: Ints | None, calibrated: bool = False) -> float:
        if calibrated:  # Youden's index peaks where a true probability is the base rate; a search only adds noise
            return float(predictions.mean())
        # Youden's index, with the cut halfway between two observed scores.
        scores, position = np.unique(predictions[:, 0], return_inverse=True)
        if len(scores) < 2:
            return 0.5
        youden = np.bincount(position, self.weights(batch) * (1 - 2.0 * self.values)).cumsum()[:-1]
        best = np.flatnonzero(youden >= youden.max() - 1e-9)
        cut = best[len(best) // 2]
        return float(scores[cut : cut + 2].mean())

    def details(self, predictions: Floats, threshold: float | None, batch: Ints | None = None) -> dict[str, float]:
        if threshold is None:
            return {}
        cases = self.values > 0
        right = (predictions[:, 0] >= threshold) == cases
        # The plain shares are what a panel's user gets. The weighted ones tell how much of that is owed to the batches.
        weightings = {"": np.ones(len(self))} | ({} if batch is None else {"_within_batches": self.weights(batch)})
        return {
            name + suffix: float(np.average(right[members], weights=weights[members]))
            for suffix, weights in weightings.items()
            for name, members in (("sensitivity", cases), ("specificity", ~cases))
            if weights[members].any()
        }

    def calibration(self, predictions: Floats) -> dict[str, float]:
        risk = predictions[:, 0]
        return {
            "brier": float(np.mean((risk - self.values) ** 2)),
            **super().calibration(predictions),
            "expected_share": float(risk.mean()),
            "observed_share": float(self.values.mean()),
        }

    def direction(self, effect: float, target: int) -> str:
        return f"higher in {self.names[int(effect > 0)]}"
