"""Integrated path stability selection: a panel with a bound on its share of false markers."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from biofs.base.options import Seed, proper_fraction, seed_of, stream, whole
from biofs.base.progress import report
from biofs.base.types import Floats, Matrix
from biofs.kernels.enet import SUBSETS_AT_ONCE, Engine
from biofs.outcomes import Cohort
from biofs.selectors.account import Account, Statistic
from biofs.selectors.base import Selector, with_fields
from biofs.selectors.candidates import Candidates, panel_size

L1_RATIO = 0.5
PENALTIES = 1.5 * 0.88 ** np.arange(27)  # times the one at which the fit on all samples is just empty
MOST_PER_HALF, MOST_PER_SAMPLE = 40, 0.6
CUTOFF = 0.05  # the path ends where the integrated bound reaches this
# The bound takes every feature to be as likely a false choice as any other. In a wide, correlated matrix far fewer are.
MOST_RIVALS = 500


def expected_false(frequencies: Floats, sizes: Floats, penalties: Floats, n_features: int, n_pairs: int) -> Floats:
    """For each feature, the bound on the expected number of false ones among those that are at least as stable.

    `frequencies` (penalties x features) and `sizes` say how often it, and how many in all, a half-sample chose.
    """
    weights = (sizes > 0) / penalties
    if not weights.any():
        return np.full(frequencies.shape[1], np.inf)
    bounds = sizes**2 / (n_pairs * n_features) + (n_pairs - 1) * sizes**4 / (n_pairs * n_features**3)
    integrals = np.cumsum(weights * bounds)
    end = max(int((integrals <= CUTOFF * np.cumsum(weights)).cumprod().sum()), int(weights.nonzero()[0][0]) + 1)
    with np.errstate(divide="ignore"):
        return np.asarray(integrals[end - 1] / (weights[:end] @ np.maximum(2 * frequencies[:end] - 1, 0) ** 2))


class IpssAccount(Account):
    def reason(self, row: pd.Series | None, selected: bool) -> str:
        if row is None:
            return "the half-samples seldom or never chose it"
        q_value, fdr = float(row["selection_q_value"]), float(self.run.params["fdr"])
        found = f"its q-value for what it adds is {q_value:.2g}, {'within' if q_value <= fdr else 'above'} fdr={fdr:g}"
        return found + ", but the size of the panel was set" * (selected != (q_value <= fdr))

    def why_empty(self) -> str:
        return f"no feature could be chosen at a false discovery rate of {self.run.params['fdr']:.0%}"

    def paragraph(self, cite: Callable[[str], str], mark: str) -> str:
        params = self.run.params
        rule = f"at a false discovery rate of {params['fdr']:g}"
        return (
            f"Markers were selected by {self.run.label}{mark}, "
            f"{rule if params['n_markers'] is None else 'taking a set number of the most stable'}. It used "
            f"{params['n_pairs']} pairs of half-samples, least-squares elastic nets, the quadratic bound, and at most "
            f"{MOST_RIVALS} as the number of features in that bound."
        )


@with_fields
class IPSS(Selector):
    """Keep the features that elastic nets on half-samples choose steadily, all along their path of penalties.

    Parameters
    ----------
    fdr
        The share of false markers to allow. The panel may well be empty.
    n_pairs
        How often the samples are cut into two halves, balanced on the outcome and with each patient whole.
    n_markers
        Keep this many of the most stable features instead, whatever their q-values.

    Attributes
    ----------
    q_values_
        For each feature, the lowest `fdr` at which it is in the panel.
    """

    method, label = "ipss", "integrated path stability selection"
    citation = (
        "Melikechi O, Miller JW (2025). Integrated path stability selection. "
        "Journal of the American Statistical Association. doi:10.1080/01621459.2025.2525589"
    )
    account, bounds_errors = IpssAccount, True
    statistics = {
        "selection_q_value": Statistic(
            "selection q",
            "the share of false markers to expect in a panel that reaches down to this one. Unlike the q-value, it "
            "asks what a feature adds to the others",
            ".2g",
            otherwise=1.0,
        ),
        "expected_false": Statistic("expected false", "that share as a number of markers", ".2g", shown=False),
    }

    fdr: float = 0.1
    n_pairs: int = 50
    n_markers: int | None = None
    n_jobs: int | None = None
    random_state: Seed = 0

    def _select(self, X: Matrix, cohort: Cohort) -> None:
        proper_fraction("fdr", self.fdr)
        wanted, (false, chosen) = panel_size(self.n_markers, None), self._stabilities(X, cohort)
        ranking = np.lexsort((-chosen, false))[: np.count_nonzero(chosen)]
        shares = false[ranking] / np.arange(1, len(ranking) + 1)
        self.q_values_ = np.ones(X.shape[1])
        self.q_values_[ranking] = np.minimum.accumulate(np.minimum(shares, 1)[::-1])[::-1]
        n_passed = int((self.q_values_ <= self.fdr).sum())
        self.choose(
            ranking,
            n_passed if wanted is None else wanted,
            selection_q_value=self.q_values_[ranking],
            expected_false=np.minimum(false[ranking], X.shape[1]),
        )
        if len(self.order_) > n_passed:
            self.notes_.append(f"Only the first {n_passed} markers pass fdr={self.fdr:g}; the others fill the panel.")
        elif n_passed:
            self.notes_.append(
                f"Up to about {self.fdr:.0%} of such markers are expected to be false. 'Selection q' is for what a "
                "marker adds to the others, and 'q-value' for the marker on its own."
            )

    def _stabilities(self, X: Matrix, cohort: Cohort) -> tuple[Floats, Floats]:
        """Each feature's `expected_false`, and how often it was chosen anywhere on the paths."""
        n_pairs, seed = whole("n_pairs", self.n_pairs), seed_of(self.random_state)
        halves = [rows for pair in range(n_pairs) for rows in cohort.folds(2, stream(seed, pair))[0]]
        candidates, engine = Candidates(X, cohort), Engine(X, cohort.adjusters(), L1_RATIO)
        false, chosen, targets = np.full(X.shape[1], np.inf), np.zeros(X.shape[1]), cohort.outcome.targets().T
        tops, rivals = candidates.relevance.max(axis=0) * candidates.targets().std(axis=0), len(candidates.features)
        for at in np.flatnonzero(tops > 1e-6).tolist():
            most, counts, done = min(MOST_PER_HALF, MOST_PER_SAMPLE * len(cohort)), None, at * len(halves)
            for part in engine.supports(targets[at], halves, tops[at] * PENALTIES, most, self.n_jobs):
                counts = part.astype(np.min_scalar_type(len(halves))) if counts is None else counts + part
                done = min(done + SUBSETS_AT_ONCE, (at + 1) * len(halves))
                report("Fitting half-samples", done, len(targets) * len(halves))
            assert counts is not None
            seen = np.flatnonzero(counts.any(axis=0) & candidates.columns.varies)
            frequencies = counts[:, seen] / len(halves)
            own = expected_false(
                frequencies, frequencies.sum(axis=1), PENALTIES[: len(counts)], min(rivals, MOST_RIVALS), n_pairs
            )
            false[seen] = np.minimum(false[seen], len(targets) * own)  # each class can add false markers
            chosen[seen] += frequencies.sum(axis=0)
        return false, chosen
