"""Ridge forward selection, sized by held-out folds."""

from collections.abc import Callable
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from biofs.base.options import Seed, seed_of, stream
from biofs.base.types import Matrix
from biofs.kernels.columns import as_columns
from biofs.kernels.forward import forward_paths
from biofs.outcomes import Cohort
from biofs.selectors.account import Account, Statistic
from biofs.selectors.base import Selector, with_fields
from biofs.selectors.candidates import panel_size
from biofs.selectors.sizing import HOW_SIZED, Samples, most_markers

FOLDS = 5
SAMPLES_PER_MARKER, SIZE_LIMITS = 20, (15, 30)  # for the largest size that is tried
# With few samples, what a feature adds to others is mostly noise. Set on half of the panel sets.
AMPLE_SAMPLES = 600


def penalty(n_samples: int) -> float:
    """The ridge penalty per sample, on standardised features."""
    return 1 + (AMPLE_SAMPLES / n_samples) ** 2


class ForwardAccount(Account):
    step_name = "step"

    def reason(self, row: pd.Series | None, selected: bool) -> str:
        if row is None:
            return f"at each of {len(self.steps())} steps, another feature added more"
        added = f"it added most at step {row['step']:.0f}"
        if selected:
            return added
        why = "as was asked" if self.run.params["n_markers"] else "the size that held-out folds chose"
        return f"{added}, but the selection stops at step {self.run.facts['size']}, {why}"

    def why_empty(self) -> str:
        return "no feature varies, once covariates and batch are accounted for"

    def paragraph(self, cite: Callable[[str], str], mark: str) -> str:
        text = (
            f"Markers were selected by {self.run.label}{mark}: each step added the standardised feature that most "
            "lowered the loss of a heavily penalised ridge regression. "
        )
        if size := self.run.params["n_markers"]:
            text += f"The number of markers was set to {size} by the analyst."
        else:
            folds = f"{self.run.facts['n_folds']} folds, for up to {len(self.steps())} steps"
            text += f"The selection was repeated in {folds}. Of these sizes, {HOW_SIZED}"
        target = self.run.kind.selection_target
        return text + (target and f" Markers were selected {target}.")

    def figures(self) -> tuple[str, ...]:
        return ("size_curve",) if self.run.facts["size"] else ()

    def steps(self) -> list[float]:
        return list(range(1, len(self.run.tables["size_curve"]) + 1))

    def chosen_step(self) -> int:
        return max(int(self.run.facts["size"]) - 1, 0)

    def members(self) -> pd.DataFrame:
        features = self.run.tables["features"]["feature"].to_numpy()
        step, added = np.tril_indices(len(self.steps()))
        return pd.DataFrame({"feature": features[added], "step": step + 1})


@with_fields
class Forward(Selector):
    """Add, one at a time, the feature that most lowers the loss of a heavily penalised ridge regression.

    The penalty keeps the choice close to the strongest single features, and so stable, while a feature that repeats
    the chosen ones gives way to one that adds something. Several classes take turns.

    Parameters
    ----------
    n_markers
        How many features to choose. By default the selection is repeated in 5 folds, and the size is the smallest
        that predicts their held-out samples about as well as the best.
    random_state
        Seeds the folds, and so can change the size but never the order.

    Attributes
    ----------
    order_
        The chosen columns, in order of choice.
    fold_rankings_
        For each fold, its test rows and the columns that the other rows added, in order.
    """

    label = "ridge forward selection"
    statistics = {
        "step": Statistic("step", "the step that added it", ".0f", shown=False),
        "gain": Statistic("gain", "the share of the ridge loss that adding it removed", ".1%"),
    }
    account = ForwardAccount

    n_markers: int | None = None
    random_state: Seed = 0

    def _select(self, X: Matrix, cohort: Cohort) -> None:
        wanted, samples = panel_size(self.n_markers, None), Samples(as_columns(X), cohort)
        splits = cohort.folds(FOLDS, stream(seed_of(self.random_state)))
        sets = [*(train for train, _ in splits), np.arange(len(cohort))]
        weights, ridge = np.array([samples.weights(rows) for rows in sets]), penalty(len(cohort))
        most = max(most_markers(cohort, int(np.clip(len(cohort) // SAMPLES_PER_MARKER, *SIZE_LIMITS))), wanted or 0)
        steps = min(max(most, most_markers(cohort)), X.shape[1])  # a few more, as runners-up
        paths, gains = forward_paths(samples.columns, samples.adjusters, samples.targets, weights, ridge, steps)
        *rankings, ranking = (path[path >= 0] for path in paths)
        self.fold_rankings_ = [(test, each) for (_, test), each in zip(splits, rankings, strict=True)]
        curves = (samples.curve(train, each, len(ranking)) for train, each in zip(sets, rankings, strict=False))
        self._curve = reduce(add, curves).up_to(most)
        size = wanted or self._curve.size(1)
        self.choose(ranking, size, step=np.arange(len(ranking)) + 1.0, gain=gains[-1, : len(ranking)])

    def facts(self) -> dict[str, Any]:
        return {"size": len(self.order_), "n_folds": len(self.fold_rankings_ or ())}

    def tables(self) -> dict[str, pd.DataFrame]:
        return super().tables() | {"size_curve": self._curve.table()}
