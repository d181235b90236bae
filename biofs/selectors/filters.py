"""Baselines that judge each feature alone, and the random panel that any method should beat."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression

from biofs.base.options import Seed, seed_of, stream
from biofs.base.types import Ints, Matrix
from biofs.outcomes import Cohort
from biofs.selectors.base import Selector
from biofs.selectors.candidates import USUAL_SIZE, Candidates, panel_size
from biofs.selectors.ranking import by_score
from biofs.selectors.trial import has_classes, thinned


class _Filter(Selector):
    """Keeps the head of a ranking."""

    n_markers: int | None

    def _keep(self, ranking: Ints, **scores: Any) -> None:
        self._ranking, self.order_ = ranking, ranking[: panel_size(self.n_markers)]
        self._table = pd.DataFrame({"feature": ranking, **scores})

    def panel_of(self, size: int) -> Ints:
        return self._ranking[:size]

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"features": self._table if self._table.shape[1] > 1 else self._table[: len(self.order_)]}


class Anova(_Filter):
    """The `n_markers` features with the largest F statistic, as `SelectKBest` with `f_classif` or `f_regression`.

    Several classes are each tested against the rest, and take turns. With covariates or batch the F is partial.
    """

    method = "anova"

    def __init__(self, n_markers: int | None = USUAL_SIZE) -> None:
        self.n_markers = n_markers

    def _select(self, X: Matrix, cohort: Cohort) -> None:
        candidates = Candidates(X, cohort)
        explained = candidates.relevance[candidates.ranking].max(axis=1) ** 2
        freedom = len(cohort) - 2 - candidates.columns.n_adjusters
        self._keep(candidates.ranking, f_statistic=freedom * explained / np.maximum(1 - explained, 1e-12))


class MutualInformation(_Filter):
    """The `n_markers` features with the most mutual information, by scikit-learn's nearest-neighbour estimate.

    Parameters
    ----------
    shortlist
        Estimate it for only this many features, those most correlated with the outcome; `None` for all.
    random_state
        Seeds the noise that breaks ties between samples.
    """

    method = "mutual_info"

    def __init__(
        self, n_markers: int | None = USUAL_SIZE, shortlist: int | None = 1000, random_state: Seed = 0
    ) -> None:
        self.n_markers = n_markers
        self.shortlist = shortlist
        self.random_state = random_state

    def _select(self, X: Matrix, cohort: Cohort) -> None:
        candidates = Candidates(X, cohort)
        features, self._notes = candidates.shortlist(self.shortlist, panel_size(self.n_markers))
        rows = thinned(np.arange(len(cohort)), cohort)
        targets, is_adjusted = candidates.targets()[rows], candidates.columns.n_adjusters > 0
        scores = np.zeros((len(features), targets.shape[1]))
        if len(features):
            values, seed = candidates.columns.unit(features, rows), seed_of(self.random_state)
            estimate = mutual_info_regression
            if has_classes(cohort) and not is_adjusted:
                estimate, targets = mutual_info_classif, np.sign(targets)
            scores = np.column_stack([estimate(values, target, random_state=seed) for target in targets.T])
        order = by_score(scores, np.ones(len(features), dtype=bool))
        self._keep(features[order], mutual_information=scores[order].max(axis=1))
        if len(rows) < len(cohort):
            self._notes.append(f"Mutual information was estimated on {len(rows):,} of the samples.")

    def facts(self) -> dict[str, Any]:
        return {"notes": self._notes}


class RandomPanel(_Filter):
    """`n_markers` features drawn at random from those that vary. By default 10, or in a comparison the first's size."""

    method = "random"

    def __init__(self, n_markers: int | None = None, random_state: Seed = 0) -> None:
        self.n_markers = n_markers
        self.random_state = random_state

    def _select(self, X: Matrix, cohort: Cohort) -> None:
        self._keep(stream(seed_of(self.random_state)).permutation(Candidates(X, cohort).features))
