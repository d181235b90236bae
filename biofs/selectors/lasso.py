"""The lasso, once and as stability selection."""

from typing import Any

import numpy as np

from biofs.base.errors import InputError
from biofs.base.options import Seed, fraction, seed_of, stream, whole
from biofs.base.progress import report
from biofs.base.types import Ints, Matrix
from biofs.kernels.correlations import Correlations
from biofs.kernels.enet import Engine, Fit, Problem
from biofs.outcomes import Cohort
from biofs.selectors.account import Statistic
from biofs.selectors.base import Selector, with_fields
from biofs.selectors.candidates import Candidates, interleaved, panel_size
from biofs.selectors.elasticnet import ElasticNetSelector

INNER_FOLDS = 5
PAIRS_AT_ONCE = 5


class LassoSelector(ElasticNetSelector):
    """`ElasticNetSelector` with the lasso's penalty alone."""

    method, label = "lasso", "the lasso"
    citation, l1_ratio = "", 1.0

    def __init__(self, cv: Any = 5, n_markers: int | None = None, random_state: Seed = 0) -> None:
        self.cv = cv
        self.n_markers = n_markers
        self.random_state = random_state


def false_selections(per_half: int, n_features: int, threshold: float) -> float:
    """Meinshausen and Bühlmann's bound on the expected number of false selections."""
    return per_half**2 / (n_features * (2 * threshold - 1))


def _strongest_first(X: Matrix, cohort: Cohort, problem: Problem, fits: list[Fit]) -> Ints:
    """The chosen features by their correlation in the half, which is about the order in which they enter the lasso.

    The sizes of the coefficients vary far more from half to half.
    """
    adjusters, rankings = cohort.take(problem.rows).adjusters(), []
    for fit, target in zip(fits, problem.targets.T, strict=True):
        relevance = np.abs(Correlations(X[:, fit.features], problem.rows, adjusters).against(target))[:, 0]
        rankings.append(fit.features[np.argsort(-relevance, kind="stable")])
    return interleaved(rankings)


@with_fields
class StabilitySelection(Selector):
    """Keep the features that a cross-validated lasso chooses in most half-samples.

    Each half contributes only the lasso's strongest features: as many as keep the bound at `expected_false`.

    Parameters
    ----------
    threshold
        The share of halves that must choose a feature; above 0.5.
    expected_false
        The wanted bound on the expected number of false selections.
    n_pairs
        How often the samples are cut into two halves, balanced on the outcome and with each patient whole.
    n_markers
        Keep this many of the most often chosen features instead. The bound covers only those that reach `threshold`.

    Attributes
    ----------
    frequencies_
        The share of halves that chose each feature.
    bound_
        The bound in force.
    """

    method, label = "stability", "stability selection"
    citation = (
        "Meinshausen N, Bühlmann P (2010). Stability selection. "
        "Journal of the Royal Statistical Society, Series B 72(4), 417–473."
    )
    stand_in, bounds_errors = "lasso", True
    statistics = {"half_samples": Statistic("half-samples", "the share of half-samples that chose it", ".0%")}

    threshold: float = 0.6
    expected_false: float = 1.0
    n_pairs: int = 50
    n_markers: int | None = None
    n_jobs: int | None = None
    random_state: Seed = 0

    def _select(self, X: Matrix, cohort: Cohort) -> None:
        if fraction("threshold", self.threshold) <= 0.5 or not 0 < self.expected_false < np.inf:
            raise InputError("Stability selection needs a threshold above 0.5 and an expected_false above 0.")
        wanted = panel_size(self.n_markers, None)
        n_features = max(1, len(Candidates(X, cohort).features))
        self._per_half = max(1, int((self.expected_false / false_selections(1, n_features, self.threshold)) ** 0.5))
        self.bound_ = false_selections(self._per_half, n_features, self.threshold)
        # A panel of a set size needs enough features in each half to fill it, whatever that does to the bound.
        if wanted is not None and wanted > self._per_half:
            self._per_half, self.bound_ = wanted, false_selections(wanted, n_features, self.threshold)

        choices = self._choices(X, cohort)
        chosen = np.concatenate(choices)
        self.frequencies_ = np.bincount(chosen, minlength=X.shape[1]) / len(choices)
        places = np.bincount(chosen, np.concatenate([np.arange(len(each)) for each in choices]), X.shape[1])
        ranking = np.lexsort((places, -self.frequencies_))[: np.count_nonzero(self.frequencies_)]
        n_stable = int(np.count_nonzero(self.frequencies_ >= self.threshold))
        self.choose(ranking, n_stable if wanted is None else wanted, half_samples=self.frequencies_[ranking])
        self.notes_.append(
            f"Among the features chosen in {self.threshold:.0%} of half-samples or more, at most {self.bound_:.2f} "
            "are expected to be false."
        )
        if len(self.order_) > n_stable:
            self.notes_.append("The panel was filled with less stable features, which this bound does not cover.")

    def _choices(self, X: Matrix, cohort: Cohort) -> list[Ints]:
        """Each half-sample's features, strongest first."""
        n_pairs, seed = whole("n_pairs", self.n_pairs), seed_of(self.random_state)
        engine, choices = Engine(X, cohort.adjusters(), 1.0), []
        for start in range(0, n_pairs, PAIRS_AT_ONCE):
            problems = []
            for pair in range(start, min(start + PAIRS_AT_ONCE, n_pairs)):
                rng = stream(seed, pair)
                for rows in cohort.folds(2, rng)[0]:
                    half = cohort.take(rows)
                    problems.append(Problem(rows, half.outcome.targets(), half.folds(INNER_FOLDS, rng)))
            for problem, fits in zip(problems, engine.solve(problems, self.n_jobs), strict=True):
                choices.append(_strongest_first(X, cohort, problem, fits)[: self._per_half])
            report("Fitting half-samples", len(choices), 2 * n_pairs)
        return choices

    def facts(self) -> dict[str, Any]:
        return {"bound": self.bound_, "per_half": self._per_half}
