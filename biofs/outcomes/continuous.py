"""A measured quantity."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from biofs.base.errors import InputError
from biofs.base.types import Bools, Floats, Ints
from biofs.outcomes.base import Outcome, batches, varied_batches
from biofs.outcomes.columns import numbers
from biofs.outcomes.resampling import Resamples

STRATA = 5
ROUNDING = 1e-12  # of a sum of squares


def fixed_spread(values: Floats) -> Floats:
    """One target with the spread of a balanced 0/1 outcome, so that units do not matter."""
    return np.asarray(0.5 * (values - values.mean()) / (values.std() or 1.0))[:, None]


@dataclass(frozen=True, eq=False)
class Continuous(Outcome):
    variance: float | None = None  # of the whole cohort. That of a small test fold can be near 0

    kind = "continuous"
    metric = "r2"
    metric_label = "R²"
    effect_label = "correlation"
    model_label = "ridge regression"
    chance = 0.0
    lowest = -np.inf
    is_ranked = False
    curves = ("predicted",)
    glmnet_family = "gaussian"
    metric_meaning = (
        "is the share of the variation in “{0}” that the predictions account for: 0 is no better than guessing the "
        "average, 1 is perfect, and below 0 is worse than the average."
    )
    effect_meaning = " with the outcome"
    selection_target = "on the scaled outcome"

    @classmethod
    def parse(cls, columns: pd.DataFrame, classes: Sequence[object] | None) -> tuple[Outcome, Ints]:
        values, name = numbers(columns.iloc[:, 0]), str(columns.columns[0])
        rows = np.flatnonzero(~np.isnan(values))
        if len(np.unique(values[rows])) < 2:
            raise InputError(f"{name!r} does not vary, so there is nothing to predict. Choose another outcome.")
        return cls(values[rows], (name,)), rows

    def describe(self) -> str:
        return f"continuous, from {self.values.min():.4g} to {self.values.max():.4g}"

    def table(self) -> pd.DataFrame:
        return pd.DataFrame({"observed": self.values})

    def groups(self) -> pd.Categorical:
        observed = pd.Series(self.values)
        thirds = observed.groupby((observed.rank() - 0.5) * 3 // len(observed))
        names = [f"{a:.6g}" if a == b else f"{a:.4g} to {b:.4g}" for a, b in thirds.agg(["min", "max"]).values]
        return pd.Categorical(np.array(names, dtype=object)[thirds.ngroup()], list(dict.fromkeys(names)))

    def strata(self) -> Ints:
        return np.sort(self.values).searchsorted(self.values) * STRATA // len(self)

    def required_sets(self, batch: Ints | None) -> dict[str, Bools]:
        return {"the study": varied_batches(self.values, batch)}

    def targets(self) -> Floats:
        return fixed_spread(self.values)

    def _ridge_paths(self, design: Floats, penalties: Floats, widths: Ints) -> Floats:
        systems = design.T @ design + penalties[:, None] * np.eye(design.shape[1])
        products, found = design.T @ self.values[:, None], np.zeros((len(widths), *penalties.shape, 1))
        for fits, k in zip(found, widths, strict=True):
            fits[:, :k] = np.linalg.solve(systems[:, :k, :k], products[None, :k])
        return found

    def intercept(self, linear: Floats) -> float:
        return float((self.values - linear).mean())

    def _centred(self, values: Floats, batch: Ints | None) -> Floats:
        centred = values.astype(np.float64)
        for rows in batches(batch, len(self)):
            centred[rows] -= centred[rows].mean()
        return centred

    def _mean_square(self, values: Floats, batch: Ints | None) -> float:
        """About 0, or about each batch's own mean."""
        if batch is None:
            return float(np.mean(values**2))
        freedom = len(self) - len(np.unique(batch))
        return float((self._centred(values, batch) ** 2).sum() / freedom) if freedom else np.nan

    def with_fixed_spread(self, batch: Ints | None) -> Self:
        return replace(self, variance=self._mean_square(self.values - self.values.mean(), batch))

    def with_own_spread(self) -> Self:
        return replace(self, variance=None)

    def score(self, predictions: Floats, batch: Ints | None = None) -> float:
        variance = self.variance or self.with_fixed_spread(batch).variance
        return 1 - self._mean_square(self.values - predictions[:, 0], batch) / variance if variance else np.nan

    def resampled_scores(self, predictions: Floats, batch: Ints | None, resamples: Resamples) -> Floats:
        errors = self.values - predictions[:, 0]
        errors, observed = errors if batch is None else self._centred(errors, batch), self._centred(self.values, batch)
        bins = np.zeros(len(self), np.intp) if batch is None else np.unique(batch, return_inverse=True)[1]
        values, scores = np.array([np.ones(len(self)), errors, observed, errors**2, observed**2]), []
        for sums in resamples.sums(values, bins, bins.max() + 1):
            counts, squares = sums[0], sums[3:].sum(axis=1)
            left = squares - (sums[1:3] ** 2 / np.maximum(counts, 1)).sum(axis=1)
            left[left <= ROUNDING * squares] = 0
            freedom = counts.sum(axis=0) - (0 if batch is None else (counts > 0).sum(axis=0))
            total = self.variance * freedom if self.variance else left[1]
            scores.append(1 - (squares if batch is None else left)[0] / np.where(total, total, np.nan))
        return np.concatenate(scores)

    def details(self, predictions: Floats, threshold: float | None, batch: Ints | None = None) -> dict[str, float]:
        observed, predicted = self._centred(self.values, batch), self._centred(predictions[:, 0], batch)
        norms = np.linalg.norm(observed) * np.linalg.norm(predicted) if np.ptp(predictions) else 0.0
        return {"correlation": float(observed @ predicted / norms) if norms else 0.0}

    def effects(self, values: Floats) -> Floats:
        return np.asarray(2 * values.T @ self.targets() / len(self))

    def effect_variances(self, values: Floats, effects: Floats) -> Floats:
        return (1 - effects**2) ** 2 / (len(self) - 1)

    def direction(self, effect: float, target: int) -> str:
        return f"{'rises' if effect > 0 else 'falls'} with {self.names[0]}"
