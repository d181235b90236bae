"""StackFeat: markers that are both strong and often chosen in repeated elastic-net cross-validation."""

from collections.abc import Iterator
from functools import reduce
from itertools import count
from operator import add
from typing import Any, Literal

import numpy as np
import pandas as pd

from biofs.base.errors import unknown
from biofs.base.options import Seed, fraction, seed_of, whole
from biofs.base.progress import report
from biofs.base.threads import map_ahead, serial_blas
from biofs.base.types import Ints, Matrix
from biofs.kernels.columns import as_columns
from biofs.kernels.enet import Engine, Fit, Problem
from biofs.outcomes import Cohort
from biofs.selectors.account import Statistic
from biofs.selectors.base import Selector, with_fields
from biofs.selectors.candidates import interleaved, panel_size
from biofs.selectors.sizing import Samples, SizeCurve, is_auto, most_markers
from biofs.selectors.stackfeat.account import StackFeatAccount
from biofs.selectors.stackfeat.course import INNER_FOLDS, Course, draw_folds, draw_shared_folds, shares_folds
from biofs.selectors.stackfeat.iteration import Iteration, tables
from biofs.selectors.stackfeat.tally import Votes, in_order

LONGEST_CURVE = 3  # in multiples of the usual largest size


@with_fields
class StackFeat(Selector):
    """Select the features that rank in the top `m` both by summed elastic-net weight and by how often they are chosen.

    Each iteration reshuffles the samples into folds and tunes an elastic net on every training fold
    (StackFeat: a convergent algorithm for optimal predictor selection in genomic data).

    Parameters
    ----------
    n_folds
        Folds per iteration; fewer are used when a class has fewer patients.
    l1_ratio
        The lasso's share of the elastic net's penalty.
    fraction
        `m` is this fraction of the mean number of features that a fold chooses.
    tol
        The paper's rule holds when the selection AUC changes by less than this twice in a row.
    stop
        `"auc"` stops by the paper's rule. `"panel"` also waits until the panel has settled, and settles toss-ups by
        resampling the iterations.
    max_iter
        Stop here at the latest.
    n_markers
        Choose `m` to give this many markers; fewer if the folds chose fewer.
    n_jobs
        Threads; by default every core. The result does not depend on it.
    random_state
        Seeds the folds.
    n_iter
        Run exactly this many iterations, whatever the stop rule says.
    size
        `"paper"` keeps the features that are in both top lists. `"auto"` adds the nearest others, up to a size
        that the folds' held-out samples choose. Both run the same iterations; `n_markers` overrides both.

    Attributes
    ----------
    order_
        The chosen columns, best first.
    n_iter_, converged_, history_
        The number of iterations, whether the stop rule held at the last, and the record of each.
    """

    citation = "StackFeat: a convergent algorithm for optimal predictor selection in genomic data."
    statistics = {
        "weight": Statistic("weight", "its mean coefficient over all folds", shown=False, otherwise=0.0),
        "frequency": Statistic("selection folds", "the share of the method’s own folds that chose it", ".0%", True, 0),
    }
    account, stand_in = StackFeatAccount, "elasticnet"

    n_folds: int = 10
    l1_ratio: float = 0.5
    fraction: float = 0.25
    tol: float = 0.02
    stop: Literal["panel", "auc"] = "panel"
    max_iter: int = 50
    n_markers: int | None = None
    n_jobs: int | None = None
    random_state: Seed = 0
    n_iter: int | None = None
    size: Literal["auto", "paper"] = "auto"

    def iterate(self, X: Any, y: Any, groups: Any = None, covariates: Any = None) -> Iterator[Iteration]:
        """Fit one iteration at a time, without end. After each, the selector is fitted as of that iteration."""
        return self._iterations(*self._validate(X, y, groups, covariates))

    def _select(self, X: Matrix, cohort: Cohort, scored: bool = True) -> None:
        next(step for step in self._iterations(X, cohort, scored) if step.final)

    def refit(self, X: Matrix, cohort: Cohort) -> None:
        self._select(*self._validate(X, cohort, None, None), scored=False)

    def _iterations(self, X: Matrix, cohort: Cohort, scored: bool = True) -> Iterator[Iteration]:
        if self.stop not in ("panel", "auc"):
            raise unknown("stop rule", self.stop, ("panel", "auc"))
        course = Course(
            X,
            cohort,
            seed=seed_of(self.random_state),
            n_folds=whole("n_folds", self.n_folds, 2),
            fraction=fraction("fraction", self.fraction),
            tol=fraction("tol", self.tol),
            size=panel_size(self.n_markers, None),
            grows=is_auto(self.size) and self.n_markers is None,
            last=whole("max_iter", self.max_iter) if self.n_iter is None else whole("n_iter", self.n_iter),
            settles=self.stop == "panel",
            may_stop=self.n_iter is None,
            scored=scored,
        )
        engine = Engine(X, cohort.adjusters(), fraction("l1_ratio", self.l1_ratio))
        shares, longest = shares_folds(engine, cohort), LONGEST_CURVE * most_markers(cohort)
        samples = None if engine.is_tall(len(cohort), INNER_FOLDS) else Samples(engine.columns(), cohort)

        def solve(problem: Problem) -> tuple[list[Fit], SizeCurve | None]:
            fits = engine.solve_one(problem)
            if not (course.grows or scored):
                return fits, None
            ranking = interleaved([fit.features[np.argsort(-np.abs(fit.coefficients), kind="stable")] for fit in fits])
            if samples:
                return fits, samples.curve(problem.rows, ranking, longest)
            top = ranking[:longest]  # the engine may never copy the matrix, and the curve needs only these columns
            return fits, Samples(as_columns(X[:, top]), cohort).curve(problem.rows, np.arange(len(top)), longest)

        def draw(number: int) -> list[Problem]:
            settings = cohort, course.n_folds, course.seed, number
            return draw_shared_folds(engine, *settings) if shares else draw_folds(*settings)[1]

        report("StackFeat iterations", 0, self.n_iter)
        for folds in map_ahead(solve, map(draw, count(1)), self.n_jobs):
            curves = [curve for _, curve in folds if curve]
            with serial_blas():
                step = course.add(Votes.of_folds([fits for fits, _ in folds]), reduce(add, curves) if curves else None)
            self.history_, self.order_ = course.history, step.panel
            self.n_iter_, self.converged_, self.notes_ = step.number, step.converged, list(self._notes(step))
            report("StackFeat iterations", step.number, step.number if step.final else self.n_iter)
            yield step

    def _notes(self, step: Iteration) -> Iterator[str]:
        if (n_folds := step.votes.per_fold.shape[1]) < self.n_folds:
            yield f"StackFeat used {n_folds} folds instead of {self.n_folds}, so that each can be scored."
        if not step.converged and self.n_iter is None and step.number == self.max_iter:
            yield f"StackFeat reached its limit of {step.number} iterations before its stop rule held."

    def nearest(self, size: int) -> Ints:
        return self.history_[-1].feature_rows()["feature"][:size]

    def panel_of(self, size: int) -> Ints:
        features, ranking = self.history_[-1].total.features, self.history_[-1].ranking
        return in_order(features, ranking.places(ranking.intersection(ranking.smallest_m(size)), size))

    def tables(self) -> dict[str, pd.DataFrame]:
        return tables(self.history_)

    def facts(self) -> dict[str, Any]:
        return {
            "size": len(self.order_),
            "paper_size": None if self.n_markers else self.history_[-1].paper_size,
            "n_iter": self.n_iter_,
            "n_folds": self.history_[-1].votes.per_fold.shape[1],
            "converged": self.converged_,
            "paper_stop": next((each.number for each in self.history_ if each.paper_rule), None),
        }
