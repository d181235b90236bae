"""Time to an event, with censoring."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import digamma

from biofs.base.errors import InputError, listing
from biofs.base.types import Bools, Floats, Ints
from biofs.base.vocabulary import vocabulary, words
from biofs.kernels.panel import cox_derivatives
from biofs.outcomes.base import Outcome, pair_share_interval, varied_batches
from biofs.outcomes.columns import labels, numbers
from biofs.outcomes.continuous import Continuous, fixed_spread
from biofs.outcomes.resampling import Resamples, concordance

EVENT_WORDS = dict.fromkeys(["1", "true", "yes", "y", "dead", "died", "death", "deceased", "event", "1:deceased"], 1.0)
EVENT_WORDS |= dict.fromkeys(["0", "false", "no", "n", "alive", "living", "censored", "0:living"], 0.0)

EVENT_WORDS |= dict.fromkeys(
    ["relapse", "relapsed", "recurred", "progressed", "1:progression", "1:recurred/progressed"], 1.0
)
EVENT_WORDS |= dict.fromkeys(["censor", "diseasefree", "0:censored", "0:diseasefree"], 0.0)
ANSWERS = frozenset(["1", "0", "true", "false", "yes", "no", "y", "n"])
# A yes in a column of such a name says that there was no event. With the second kind, both meanings are in use.
NO_EVENT, EITHER = vocabulary("censored cnsr alive living survived survivor free"), vocabulary("censor censoring cens")


def events(column: pd.Series) -> Floats:
    """1 where the event happened, 0 where the time is censored, and NaN where that is not known."""
    text, name = labels(column).map(str.casefold, na_action="ignore"), str(column.name)
    seen, hints = set(text.dropna()), frozenset() if "=" in name else words(name)
    how = f"Give the time first, and name the value that means the event, as in '{name}={max(seen, default=1)}'."
    if stray := sorted(seen - set(EVENT_WORDS)):
        raise InputError(f"{name!r} should say whether the event happened, but holds {listing(stray)}. {how}")
    if seen <= ANSWERS and (hints & EITHER or (hints & NO_EVENT and hints & {"dead", "death", "status", "survival"})):
        raise InputError(f"In {name!r}, a 1 or a yes could mean an event or a censored time. {how}")
    happened = text.map(EVENT_WORDS).to_numpy(dtype=np.float64)
    return np.asarray(1 - happened if seen <= ANSWERS and hints & NO_EVENT else happened)


def _ridge_cox(time: Floats, event: Floats, inputs: Floats, penalties: Floats) -> Floats:
    """Newton's method. The latest time is first."""
    coefficients, diagonal = np.zeros(inputs.shape[1]), np.diag(penalties)
    for _ in range(50):
        _, gradient, information = cox_derivatives(time, event, inputs, coefficients)
        gradient -= penalties * coefficients
        step = np.linalg.solve(diagonal + information, gradient)
        coefficients += step / max(1.0, (inputs @ step).std())  # a full step can overshoot
        if step @ gradient < 1e-6:
            break
    return coefficients


@dataclass(frozen=True, eq=False)
class Survival(Outcome):
    """`values` has two columns: the time, and 1 for an event or 0 for censoring. Predictions are log hazard ratios."""

    kind = "survival"
    metric = "c_index"
    metric_label = "C-index"
    effect_label = "log hazard ratio per SD"
    model_label = "ridge Cox regression"
    n_columns = (2,)
    curves = ("kaplan_meier",)
    glmnet_family = "cox"
    metric_meaning = (
        "is the chance that, of two patients, the one who has the event first was given the higher risk: 0.5 is a "
        "coin toss, and 1 is perfect."
    )
    effect_meaning = " (standard deviation)"
    selection_target = "on Cox residuals"

    @classmethod
    def parse(cls, columns: pd.DataFrame, classes: Sequence[object] | None) -> tuple[Outcome, Ints]:
        time, event = columns.iloc[:, 0], columns.iloc[:, 1]
        values = np.c_[numbers(time), events(event)]
        if (values[:, 0] < 0).any():
            raise InputError(f"{time.name!r} holds negative times. Correct them, or make them missing.")
        rows = np.flatnonzero(~np.isnan(values).any(axis=1))
        for happened, who in ((0, "without"), (1, "with")):
            if len(lacking := np.isnan(values[values[:, 1] == happened, 0])) > 2 and lacking.mean() > 0.8 and len(rows):
                raise InputError(
                    f"{time.name!r} is missing for {lacking.sum():,} of the {len(lacking):,} samples {who} the event, "
                    "and leaving those out would bias the result. Join it to the column that has their times, the "
                    "event's first: 'time_to_event+follow_up'."
                )
        return cls(values[rows], (str(time.name), str(event.name))), rows

    @property
    def time(self) -> Floats:
        return self.values[:, 0]

    @property
    def event(self) -> Floats:
        return self.values[:, 1]

    @property
    def target_names(self) -> tuple[str, ...]:
        return ("risk",)

    def describe(self) -> str:
        return f"survival, with {int(self.event.sum()):,} events and {int((self.event == 0).sum()):,} censored"

    def table(self) -> pd.DataFrame:
        return pd.DataFrame({"observed": self.time, "event": self.event > 0})

    def groups(self) -> pd.Categorical:
        # Someone censored before the landmark could belong to either group, and so is in neither.
        landmark = np.median(self.time[self.event > 0])
        codes = np.where(self.time > landmark, 0, np.where(self.event, 1, -1))
        return pd.Categorical.from_codes(codes, [f"{each} by time {landmark:.4g}" for each in ("no event", "event")])

    def strata(self) -> Ints:
        return self.event.astype(np.intp)

    def required_sets(self, batch: Ints | None) -> dict[str, Bools]:
        return {"the group with an event": (self.event > 0) & varied_batches(self.time, batch)}

    def targets(self) -> Floats:
        # Martingale residuals of the null Cox model. They depend on the order of the times alone.
        _, position, leaving = np.unique(self.time, return_inverse=True, return_counts=True)
        deaths, at_risk = np.bincount(position, self.event), leaving[::-1].cumsum()[::-1]
        # Efron: the k-th of d tied deaths meets k fewer at risk, and those who die take 1 - k / d of its hazard.
        step = digamma(at_risk + 1) - digamma(at_risk - deaths + 1)
        spared = (at_risk * step - deaths) / np.maximum(deaths, 1)
        return fixed_spread(self.event - step.cumsum()[position] + self.event * spared[position])

    def surrogate(self) -> Outcome:
        return Continuous(self.targets()[:, 0], self.target_names)

    def _ridge_paths(self, design: Floats, penalties: Floats, widths: Ints) -> Floats:
        found, order = np.zeros((len(widths), *penalties.shape, 1)), np.argsort(-self.time)
        time, event = self.time[order], self.event[order]
        for fits, k in zip(found, widths, strict=True):
            if k > 1 and event.any():
                inputs = np.ascontiguousarray(design[order, 1:k], float)
                # Penalties are tuned on the surrogate, where a sample informs as much as an event does here.
                fits[:, 1:k, 0] = [_ridge_cox(time, event, inputs, each[1:k] * event.mean()) for each in penalties]
        return found

    def score(self, predictions: Floats, batch: Ints | None = None) -> float:
        return float(self.resampled_scores(predictions, batch, Resamples.once(len(self)))[0])

    def resampled_scores(self, predictions: Floats, batch: Ints | None, resamples: Resamples) -> Floats:
        return concordance(self.time, self.event, predictions[:, 0], batch, resamples)

    def least_interval(self, score: float, counts: list[int]) -> tuple[float, float]:
        return pair_share_interval(score, counts[0], len(self))

    def effects(self, values: Floats) -> Floats:
        ones, slight = np.ones(len(self)), np.array([0.0, 0.01])
        return np.array([self.ridge(np.c_[ones, column], slight)[1] for column in values.T]).reshape(-1, 1)

    def effect_variances(self, values: Floats, effects: Floats) -> Floats:
        order = np.argsort(-self.time)
        time, event, columns = self.time[order], self.event[order], values[order].T
        information = [
            cox_derivatives(time, event, x[:, None].copy(), b)[2][0, 0] for x, b in zip(columns, effects, strict=True)
        ]
        return 1 / np.maximum(information, 1e-12).reshape(-1, 1)

    def direction(self, effect: float, target: int) -> str:
        return f"{'higher' if effect > 0 else 'lower'} risk when high"
