"""StackFeat: markers that are both strong and often chosen in repeated elastic-net cross-validation."""

from collections.abc import Iterator
from functools import cache
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from biofs.base.errors import unknown
from biofs.base.options import Seed, fraction, seed_of, stream, whole
from biofs.base.threads import map_ahead, serial_blas
from biofs.base.types import Bools, Floats, Ints, Matrix, Split
from biofs.kernels.dense import Scaling, dense_columns
from biofs.kernels.enet import Engine, Problem
from biofs.outcomes import Cohort
from biofs.selectors.base import Selector
from biofs.selectors.iteration import Iteration, tables
from biofs.selectors.tally import NEVER, Ranking, Votes, dynamic_m, in_order, resampled_panels

INNER_FOLDS = 5
RESAMPLES = 200
FEWEST_ITERATIONS = 10  # resampling fewer understates the noise
# Disagreement falls as 1 / sqrt(iterations), so another iteration gains in proportion to disagreement / iterations.
SETTLED = 0.003
TRACKED_SAMPLES = 2000  # the selection score only steers the stop, so a huge fold is subsampled for it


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

    Attributes
    ----------
    order_
        The chosen columns, best first.
    n_iter_, converged_, history_
        The number of iterations, whether the stop rule held at the last, and the record of each.
    """

    method = "stackfeat"

    def __init__(
        self,
        n_folds: int = 10,
        l1_ratio: float = 0.5,
        fraction: float = 0.25,
        tol: float = 0.02,
        stop: str = "panel",
        max_iter: int = 50,
        n_markers: int | None = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
        n_iter: int | None = None,
    ) -> None:
        self.n_folds = n_folds
        self.l1_ratio = l1_ratio
        self.fraction = fraction
        self.tol = tol
        self.stop = stop
        self.max_iter = max_iter
        self.n_markers = n_markers
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.n_iter = n_iter

    def iterate(self, X: Any, y: Any, groups: Any = None, covariates: Any = None) -> Iterator[Iteration]:
        """Fit one iteration at a time, without end. After each, the selector is fitted as of that iteration."""
        return self._iterations(*self._validate(X, y, groups, covariates))

    def _select(self, X: Matrix, cohort: Cohort, scored: bool = True) -> None:
        next(step for step in self._iterations(X, cohort, scored) if step.final)

    def refit(self, X: Matrix, cohort: Cohort) -> None:
        self._select(*self._validate(X, cohort, None, None), scored=False)

    def _iterations(self, X: Matrix, cohort: Cohort, scored: bool = True) -> Iterator[Iteration]:
        """Unless `scored`, the selection score is worked out only where the stop depends on it."""
        if self.stop not in ("panel", "auc"):
            raise unknown("stop rule", self.stop, ("panel", "auc"))
        n_folds, seed = whole("n_folds", self.n_folds, 2), seed_of(self.random_state)
        share, tol = fraction("fraction", self.fraction), fraction("tol", self.tol)
        size = None if self.n_markers is None else whole("n_markers", self.n_markers)
        last = whole("max_iter", self.max_iter) if self.n_iter is None else whole("n_iter", self.n_iter)
        engine = Engine(X, cohort.adjusters(), fraction("l1_ratio", self.l1_ratio))
        batches = (draw_folds(cohort, n_folds, seed, number)[1] for number in count(1))
        history: list[Iteration] = []
        panels: list[Ints] = []

        @cache
        def score(number: int) -> float:
            return selection_score(dense_columns(X, panels[number - 1]), cohort, n_folds, seed, number)

        for number, fits in enumerate(map_ahead(engine.solve_one, batches, self.n_jobs), 1):
            with serial_blas():
                votes = Votes.of_folds(fits)
                total = history[-1].total + votes if history else votes
                ranking = Ranking(total.weights, total.counts)
                counted = votes if self.stop == "auc" else total
                m = ranking.smallest_m(size) if size else dynamic_m(counted.per_fold.mean(axis=1), share)
                every = [*(step.votes for step in history), votes]
                resampled = _resampled(every, total, ranking, m, share, size, stream(seed, number, 1))
                membership = resampled.mean(axis=0)
                inside = (
                    ranking.consensus(m, membership) if self.stop == "panel" and not size else ranking.intersection(m)
                )
                places = ranking.places(inside, size)
                panels.append(in_order(total.features, places))
                agreement = _overlap(resampled, places < NEVER)
                settled = self.stop == "auc" or (number >= FEWEST_ITERATIONS and (1 - agreement) / number <= SETTLED)
                changes = (abs(score(each) - score(each - 1)) for each in (number, number - 1))
                paper_rule = (scored or settled) and number >= 3 and all(change < tol for change in changes)
                converged = paper_rule and settled
                step = Iteration(
                    number=number,
                    votes=votes,
                    total=total,
                    ranking=ranking,
                    m=m,
                    inside=inside,
                    places=places,
                    membership=membership,
                    agreement=agreement,
                    score=score(number) if scored else np.nan,
                    paper_rule=paper_rule,
                    converged=converged,
                    final=number >= last or (converged and self.n_iter is None),
                )
            history.append(step)
            self.history_, self.order_, self.n_iter_, self.converged_ = history, panels[-1], number, converged
            yield step

    def panel_of(self, size: int) -> Ints:
        features, ranking = self.history_[-1].total.features, self.history_[-1].ranking
        return in_order(features, ranking.places(ranking.intersection(ranking.smallest_m(size)), size))

    def tables(self) -> dict[str, pd.DataFrame]:
        return tables(self.history_)

    def facts(self) -> dict[str, Any]:
        step = self.history_[-1]
        n_folds, notes = step.votes.per_fold.shape[1], []
        if n_folds < self.n_folds:
            notes.append(f"StackFeat used {n_folds} folds instead of {self.n_folds}, so that each can be scored.")
        if not step.converged and self.n_iter is None and step.number == self.max_iter:
            notes.append(f"StackFeat reached its limit of {step.number} iterations before its stop rule held.")
        if self.n_markers and len(self.order_) < self.n_markers:
            notes.append(
                f"The folds chose only {len(self.order_)} features, fewer than the {self.n_markers} asked for."
            )
        return {
            "n_iter": step.number,
            "n_folds": n_folds,
            "converged": step.converged,
            "paper_stop": next((each.number for each in self.history_ if each.paper_rule), None),
            "notes": notes,
        }


def draw_folds(cohort: Cohort, n_folds: int, seed: int, number: int) -> tuple[list[Split], list[Problem]]:
    """The folds of one iteration, and the elastic-net CV of each training fold."""
    rng = stream(seed, number, 0)
    folds, problems = cohort.folds(n_folds, rng), []
    for train, _ in folds:
        known = cohort.take(train)
        problems.append(Problem(train, known.outcome.targets(), known.folds(INNER_FOLDS, rng)))
    return folds, problems


def selection_score(markers: Floats, cohort: Cohort, n_folds: int, seed: int, number: int) -> float:
    """A panel's mean score over one iteration's own folds."""
    inputs, rng, scores = cohort.with_covariates(markers), stream(seed, number, 2), []
    for fold in cohort.folds(n_folds, stream(seed, number, 0)) if inputs.shape[1] else []:
        train, test = (
            rng.choice(rows, TRACKED_SAMPLES, False) if len(rows) > TRACKED_SAMPLES else rows for rows in fold
        )
        scaling = Scaling.learn(inputs[train])
        known, unseen = scaling.apply(inputs[train]), scaling.apply(inputs[test])
        scores.append(cohort.take(test).score(cohort.outcome.take(train).tracked_predictions(known, unseen, rng)))
    return cohort.outcome.chance if np.isnan(scores).all() else float(np.nanmean(scores))


def _resampled(
    history: list[Votes],
    total: Votes,
    ranking: Ranking,
    m: Ints,
    share: float,
    size: int | None,
    rng: np.random.Generator,
) -> Bools:
    """The panels of resampled iterations: resamples x the features of `total`. Only those near the top can get in."""
    near: Any = (np.minimum(ranking.by_weight, ranking.by_count) < 2 * m[:, None] + 10).any(axis=0)
    draws = rng.multinomial(len(history), np.full(len(history), 1 / len(history)), RESAMPLES).astype(np.float64)
    panels = np.zeros((RESAMPLES, len(near)), dtype=np.bool_)
    panels[:, near] = resampled_panels(history, total.features[near], share, size, draws)
    return panels


def _overlap(panels: Bools, panel: Bools) -> float:
    """The mean Jaccard index of `panels` with `panel`."""
    shared, either = (panels & panel).sum(axis=1), (panels | panel).sum(axis=1)
    return float(np.where(either > 0, shared / np.maximum(either, 1), 1.0).mean())
