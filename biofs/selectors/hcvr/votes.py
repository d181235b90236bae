"""HCVR's votes, counted without the table of all pairs.

A feature below the threshold gets no vote. Any other gets one from every pair, except that it loses to each stronger
feature that it is correlated with. So only pairs of relevant features need a correlation.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from biofs.base.progress import report
from biofs.base.threads import thread_count, thread_map
from biofs.base.types import Bools, Floats, Ints
from biofs.kernels.correlations import DECIMALS, Between, Correlations
from biofs.kernels.linking import entry_kernel
from biofs.selectors.candidates import interleaved

SLACK = 10.0**-DECIMALS
TILE = 512
SHOWN_WORK = 4e10  # samples x features², up to which votes that cannot change the result are counted all the same
SHOWN_LEAST = 1000
_FLOAT32_STEP = 2.0**-24


@entry_kernel
def _count_losses(
    tile: Floats, corner: tuple[int, int], exact: Floats, relevance: Floats, thresholds: Floats, losses: Floats
) -> None:
    """Add the losses in a tile of correlations whose first row and column have the ranks in `corner`.

    A float32 tile comes with the `exact` unit vectors, which settle each correlation that rounding could have moved
    across a threshold.
    """
    top, left = corner
    doubt = (exact.shape[1] + 4) * _FLOAT32_STEP if exact.size else 0.0
    for i in range(len(tile)):
        stronger = tile[i, : top + i - left]
        for t, threshold in enumerate(thresholds):
            if relevance[top + i] < threshold:
                continue
            certain, possible = 0, 0
            for j in range(len(stronger)):
                certain += abs(stronger[j]) >= threshold + doubt
                possible += abs(stronger[j]) >= threshold - doubt
            if possible > certain:
                for j in range(len(stronger)):
                    if threshold - doubt <= abs(stronger[j]) < threshold + doubt:
                        product = 0.0
                        for sample in range(exact.shape[1]):
                            product += exact[top + i, sample] * exact[left + j, sample]
                        certain += abs(product) >= threshold
            losses[top + i, t] += certain


@dataclass(frozen=True)
class Tally:
    """The result at one threshold."""

    features: Ints  # those that reach it, strongest first
    votes: Floats
    kept: Ints


class Ballot:
    """The paper's majority vote, for one target."""

    def __init__(self, columns: Correlations, relevance: Floats, n_jobs: int | None) -> None:
        self._columns, self._n_jobs = columns, n_jobs
        varying = np.flatnonzero(columns.varies)
        self.order = varying[np.argsort(-relevance[varying], kind="stable")]
        self.relevance = relevance[self.order]
        self._pairs = len(varying) - 1
        self._fatal = max(1, len(varying) // 2)  # so many losses leave no majority

    def _reaching(self, threshold: float) -> int:
        return int(np.count_nonzero(self.relevance >= threshold - SLACK))

    def sure(self, count: int) -> Ints:
        """The ranks of up to `count` features that are kept at any threshold that they reach."""
        return np.arange(min(count, self._fatal, len(self.order)))

    def tallies(self, thresholds: Floats) -> list[Tally]:
        reaching = [self._reaching(threshold) for threshold in thresholds]
        losses = self._losses(max(reaching, default=0), thresholds)
        return [
            self._tally(count, lost[:count], ~(lost[:count] >= self._fatal))
            for count, lost in zip(reaching, losses.T, strict=True)
        ]

    def _tally(self, count: int, losses: Floats, kept: Bools) -> Tally:
        return Tally(self.order[:count], self._pairs - losses, self.order[:count][kept])

    def _tiles(self, features: Ints) -> tuple[Between, Floats]:
        """Their correlations, in float32 and so twice as fast where the exact unit vectors can be held beside them."""
        exact = self._columns.held(features)
        if exact is None:
            return self._columns.among(features), np.empty((0, 0))
        rough = exact.astype(np.float32)
        return lambda first, second: rough[first] @ rough[second].T, exact

    def _losses(self, count: int, thresholds: Floats) -> Floats:
        """Ranks x thresholds; NaN for features that are safe anyway and too many to count for show."""
        shown = max(SHOWN_LEAST, int((SHOWN_WORK / self._columns.n_samples) ** 0.5))
        needed = count if count > self._fatal else min(count, shown)
        between, exact = self._tiles(self.order[:needed])
        side = TILE if exact.size else 4 * TILE  # columns that are fetched anew should do more work
        losses = np.full((count, len(thresholds)), np.nan)

        def count_block(start: int) -> None:
            block = slice(start, min(start + side, needed))
            losses[block] = 0
            for first in range(0, block.stop, side):
                tile = between(block, slice(first, min(first + side, needed)))
                _count_losses(tile, (start, first), exact, self.relevance, thresholds - SLACK, losses)

        starts = [start for start in range(0, needed, side) if start < shown or start + side > self._fatal]
        batch = 4 * thread_count(self._n_jobs)
        for done in range(0, len(starts), batch):
            if done:
                report("Counting votes", done, len(starts))
            thread_map(count_block, starts[done : done + batch], self._n_jobs)
        return losses


class VetoBallot(Ballot):
    """One lost pair against a kept feature discards. Pairs are judged by a threshold of their own."""

    def __init__(self, columns: Correlations, relevance: Floats, pair_threshold: float) -> None:
        super().__init__(columns, relevance, 1)
        self._pair_threshold = pair_threshold - SLACK
        self._vetoes = np.empty(0)  # for each rank judged so far

    def _judge_more(self, stop: int) -> None:
        kept, start = np.flatnonzero(self._vetoes == 0), len(self._vetoes)
        ranks = np.arange(start, min(start + max(TILE // 4, min(start, 4 * TILE)), stop))
        between = self._columns.among(self.order[np.r_[ranks, kept]])
        new, vetoes = slice(0, len(ranks)), np.zeros(len(ranks))
        for first in range(len(ranks), len(ranks) + len(kept), 4 * TILE):
            vetoes += (np.abs(between(new, slice(first, first + 4 * TILE))) >= self._pair_threshold).sum(axis=1)
        for i, close in enumerate(np.abs(between(new, new)) >= self._pair_threshold):
            if not vetoes[i]:
                vetoes[i + 1 :] += close[i + 1 :]
        self._vetoes = np.r_[self._vetoes, vetoes]

    def sure(self, count: int) -> Ints:
        while len(self._vetoes) < len(self.order) and (self._vetoes == 0).sum() < count:
            self._judge_more(len(self.order))
        return np.flatnonzero(self._vetoes == 0)[:count]

    def tallies(self, thresholds: Floats) -> list[Tally]:
        reaching = [self._reaching(threshold) for threshold in thresholds]
        while len(self._vetoes) < max(reaching, default=0):
            self._judge_more(max(reaching))
        return [self._tally(count, self._vetoes[:count], self._vetoes[:count] == 0) for count in reaching]


class Voting:
    """One ballot per target. A feature is kept when any target keeps it."""

    def __init__(
        self, columns: Correlations, targets: Floats, pair_threshold: float | None, n_jobs: int | None = 1
    ) -> None:
        each = np.abs(columns.against(targets)).round(DECIMALS)
        self.relevance: Floats = each.max(axis=1)
        self._ballots = [
            Ballot(columns, relevance, n_jobs)
            if pair_threshold is None
            else VetoBallot(columns, relevance, pair_threshold)
            for relevance in each.T
        ]

    def sure(self, count: int) -> Ints:
        """Up to `count` features that no vote can discard, strongest first."""
        return interleaved([ballot.order[ballot.sure(count)] for ballot in self._ballots])[:count]

    def crowded(self, most: int) -> float:
        """At this threshold and below, more than `most` features are certain to be kept."""
        extra = [ballot.relevance[ballot.sure(most + 1)[most:]] for ballot in self._ballots]
        return float(np.concatenate(extra).max(initial=-1.0))

    def tallies(self, thresholds: Floats) -> list[Tally]:
        each = [ballot.tallies(thresholds) for ballot in self._ballots]
        return each[0] if len(each) == 1 else [self._merged(tallies) for tallies in zip(*each, strict=True)]

    def _merged(self, tallies: Sequence[Tally]) -> Tally:
        if not any(len(tally.kept) for tally in tallies):
            return tallies[0]
        # A small class correlates less with its markers, so one that has none at this threshold keeps its strongest.
        kept = interleaved(
            [
                tally.kept if len(tally.kept) else ballot.order[:1][ballot.relevance[:1] > 0]
                for tally, ballot in zip(tallies, self._ballots, strict=True)
            ]
        )
        features = np.unique(np.concatenate([kept, *(tally.features for tally in tallies)]))
        votes = np.zeros(len(features))
        for tally in tallies:
            where = features.searchsorted(tally.features)
            votes[where] = np.maximum(votes[where], tally.votes)
        order = np.argsort(-self.relevance[features], kind="stable")
        return Tally(features[order], votes[order], kept)
