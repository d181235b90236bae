"""The course of a StackFeat run: from each iteration's votes to its panel, and whether to stop."""

from dataclasses import dataclass, field

import numpy as np

from biofs.base.options import stream
from biofs.base.types import Bools, Floats, Ints, Matrix, Split
from biofs.kernels.dense import Scaling, dense_columns
from biofs.kernels.enet import Engine, Problem
from biofs.outcomes import Cohort
from biofs.selectors.sizing import SizeCurve, most_markers
from biofs.selectors.stackfeat.iteration import Iteration
from biofs.selectors.stackfeat.tally import NEVER, Ranking, Votes, dynamic_m, in_order, resampled_panels

INNER_FOLDS = 5
FEWEST_TO_SHARE = 100  # people in each class
RESAMPLES = 200
FEWEST_ITERATIONS = 10  # resampling fewer understates the noise
# Disagreement falls as 1 / sqrt(iterations), so another iteration gains in proportion to disagreement / iterations.
SETTLED = 0.003
GROWTH = 1.5  # a large panel can grow to this multiple of the paper's
TRACKED_SAMPLES = 2000  # the selection score only steers the stop, so a huge fold is subsampled for it


@dataclass
class Course:
    X: Matrix
    cohort: Cohort
    seed: int
    n_folds: int
    fraction: float
    tol: float
    size: int | None
    grows: bool  # from the paper's panel, to the size that the folds' held-out samples choose
    last: int
    settles: bool  # wait for the panel to settle, and let resamples decide its toss-ups
    may_stop: bool  # before `last`
    scored: bool  # otherwise the selection score is worked out only where the stop depends on it
    history: list[Iteration] = field(default_factory=list)
    _panels: list[Ints] = field(default_factory=list)
    _curve: SizeCurve | None = None
    _scores: dict[int, float] = field(default_factory=dict)

    def add(self, votes: Votes, curve: SizeCurve | None) -> Iteration:
        number, total = len(self.history) + 1, self.history[-1].total + votes if self.history else votes
        ranking, per_fold = Ranking(total.weights, total.counts), (total if self.settles else votes).per_fold
        m = ranking.smallest_m(self.size) if self.size else dynamic_m(per_fold.mean(axis=1), self.fraction)
        every = [*(step.votes for step in self.history), votes]
        resampled = self._resampled(every, total, ranking, m, self.size)
        membership = resampled.mean(axis=0)
        inside = ranking.consensus(m, membership) if self.settles and not self.size else ranking.intersection(m)
        places = ranking.places(inside, self.size)
        self._panels.append(in_order(total.features, places))
        agreement = _overlap(resampled, places < NEVER)
        paper_rule, converged = self._stop_rules(number, agreement)
        score = self._score(number) if self.scored else np.nan
        final = number >= self.last or (converged and self.may_stop)
        paper_size = len(self._panels[-1])
        if curve is not None:
            self._curve = self._curve + curve if self._curve else curve
            curve = self._curve.up_to(min(max(most_markers(self.cohort), int(GROWTH * paper_size)), len(places)))
            if self.grows and (size := curve.size(paper_size)) > paper_size:
                places = ranking.places(inside := ranking.grown(inside, m, size))
                if self.scored:
                    wider = self._resampled(every, total, ranking, ranking.smallest_m(size), size)
                    membership = (wider | resampled).mean(axis=0)
        standing = ranking, m, inside, places, membership, agreement, paper_size, curve
        self.history.append(Iteration(number, votes, total, *standing, score, paper_rule, converged, final))
        return self.history[-1]

    def _stop_rules(self, number: int, agreement: float) -> tuple[bool, bool]:
        """Whether the paper's rule holds, and whether the run's own does."""
        settled = not self.settles or (number >= FEWEST_ITERATIONS and (1 - agreement) / number <= SETTLED)
        changes = (abs(self._score(each) - self._score(each - 1)) for each in (number, number - 1))
        paper_rule = (self.scored or settled) and number >= 3 and all(change < self.tol for change in changes)
        return paper_rule, paper_rule and settled

    def _score(self, number: int) -> float:
        if number not in self._scores:
            markers = dense_columns(self.X, self._panels[number - 1])
            self._scores[number] = selection_score(markers, self.cohort, self.n_folds, self.seed, number)
        return self._scores[number]

    def _resampled(self, every: list[Votes], total: Votes, ranking: Ranking, m: Ints, size: int | None) -> Bools:
        """The panels of resampled iterations: resamples x the features of `total`. Only those near the top get in."""
        near = np.asarray((np.minimum(ranking.by_weight, ranking.by_count) < 2 * m[:, None] + 10).any(axis=0))
        n = len(every)
        draws = stream(self.seed, n, 1).multinomial(n, np.full(n, 1 / n), RESAMPLES).astype(np.float64)
        panels = np.zeros((RESAMPLES, len(near)), dtype=np.bool_)
        panels[:, near] = resampled_panels(every, total.features[near], self.fraction, size, draws)
        return panels


def draw_folds(cohort: Cohort, n_folds: int, seed: int, number: int) -> tuple[list[Split], list[Problem]]:
    """The folds of one iteration, and the elastic-net CV of each training fold."""
    rng = stream(seed, number, 0)
    folds, problems = cohort.folds(n_folds, rng), []
    for train, _ in folds:
        known = cohort.take(train)
        problems.append(Problem(train, known.outcome.targets(), known.folds(INNER_FOLDS, rng)))
    return folds, problems


def shares_folds(engine: Engine, cohort: Cohort) -> bool:
    """Whether to use `draw_shared_folds`. Among few people its inner folds would be uneven."""
    return engine.can_share(INNER_FOLDS) and min(cohort.people().values()) >= FEWEST_TO_SHARE


def draw_shared_folds(engine: Engine, cohort: Cohort, n_folds: int, seed: int, number: int) -> list[Problem]:
    """As `draw_folds`, but all the training folds take their inner folds from one more shuffle of the whole cohort."""
    rng = stream(seed, number, 0)
    trainings = [train for train, _ in cohort.folds(n_folds, rng)]
    targets = [cohort.outcome.take(train).targets() for train in trainings]
    return engine.sharing(trainings, targets, [test for _, test in cohort.folds(INNER_FOLDS, rng)])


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


def _overlap(panels: Bools, panel: Bools) -> float:
    """The mean Jaccard index of `panels` with `panel`."""
    shared, either = (panels & panel).sum(axis=1), (panels | panel).sum(axis=1)
    return float(np.where(either > 0, shared / np.maximum(either, 1), 1.0).mean())
