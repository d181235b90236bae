"""Selection across blocks, whatever the method. See docs/omics.md for the rule and its reasons.

Blocks of a like width compete on equal terms. Beside a much narrower one, a block offers only the features that are
too strong to be the luck of its width, and the narrow block may claim a few places.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import betainc

from biofs.base.types import Bools, Floats, Ints, Matrix
from biofs.evaluation.associations.base import q_values
from biofs.evaluation.scope import Scope
from biofs.kernels.correlations import Correlations, sub_matrix
from biofs.kernels.dense import standardised
from biofs.outcomes import Cohort

# These were set on single real studies with blocks added to them.
WIDER = 5  # times as many features
LEVEL = 0.1  # of the q-value within a block
NARROW_FAVOUR = 0.25  # where no block shows a signal, their evidence is weighed by this power of their widths
PLACES, ADDS = 3, 0.05  # for a narrow block, and the p-value at which a feature adds to the other blocks' markers
LEADERS = 7  # the markers that it must add to
FEWEST_FAVOURED = 20  # features; a smaller block with no signal must not be all that there is to choose from


@dataclass(frozen=True, eq=False)
class Balance:
    """What some training rows say of the blocks. Features go by their position in `X`."""

    X: Matrix
    cohort: Cohort
    rows: Ints
    admitted: Bools
    rankings: dict[str, Ints]  # each block's open features, the strongest first
    claims: dict[str, Ints]  # of narrow blocks: the features with a signal of their own
    _known: dict[tuple[str, bytes], Ints] = field(default_factory=dict)

    def with_claims(self, panel: Ints, offered: Ints, size: int | None) -> Ints:
        """The panel with what the narrow blocks add to it: in place of its last markers, if it has a set size."""
        places, owed = PLACES if size is None else min(PLACES, size // (len(self.claims) + 2)), [panel[:0]]
        for name, claims in self.claims.items():
            if len(claims) and (left := places - np.isin(panel, self.rankings[name]).sum()) > 0:
                adding = self._adding(name, offered[~np.isin(offered, self.rankings[name])][:LEADERS])
                owed.append(adding[~np.isin(adding, panel)][:left])
        if size is not None and (excess := len(panel) + sum(map(len, owed)) - size) > 0:
            is_spare = ~np.isin(panel, np.concatenate([panel[:0], *self.claims.values()]))
            panel = np.delete(panel, np.flatnonzero(is_spare)[::-1][:excess])
        return np.concatenate([panel, *owed])[:size]

    def _adding(self, block: str, leaders: Ints) -> Ints:
        """The block's claims that add to these markers of other blocks."""
        if (key := (block, leaders.tobytes())) not in self._known:
            known, claims = self.cohort.take(self.rows), self.claims[block][: 10 * PLACES]
            others = known.with_covariates(np.c_[sub_matrix(self.X, self.rows, leaders), known.batch_columns()])
            adjusters = standardised(others) if others.size else None
            columns = Correlations(sub_matrix(self.X, self.rows, claims), None, adjusters)
            p_values = _p_values(columns.against(known.outcome.targets()), known.freedom() - columns.n_adjusters)
            self._known[key] = claims[p_values <= ADDS]
        return self._known[key]

    def within_budget(self, offered: Ints, chosen: Ints, budget: dict[str, int], size: int | None) -> Ints:
        """Each budget, filled from what the method offers and then by strength; and its choice from other blocks."""
        taken, is_free = [], np.ones(len(offered), dtype=bool)
        for name, count in budget.items():
            is_own, ranking = np.isin(offered, self.rankings[name]), self.rankings[name][:count]
            taken.append(np.r_[offered[is_own], ranking[~np.isin(ranking, offered)]][:count])
            is_free &= ~is_own
        free = offered[is_free & np.isin(offered, chosen)] if size is None else offered[is_free]
        panel = np.concatenate([*taken, free[: None if size is None else max(size - sum(budget.values()), 0)]])
        return np.r_[offered[np.isin(offered, panel)], panel[~np.isin(panel, offered)]]  # type: ignore[no-any-return]


def is_uneven(scope: Scope, is_open: Bools) -> bool:
    """Whether these blocks need more than equal terms."""
    widths = [width for each in scope.blocks.values() if (width := is_open[each].sum())]
    return bool(scope.budget) or (len(widths) > 1 and max(widths) >= WIDER * min(widths))


def balances(
    X: Matrix, cohort: Cohort, scope: Scope, is_open: Bools, trainings: Sequence[Ints], least: int
) -> list[Balance]:
    """One for each set of training rows, from one pass over the matrix. Each admits `least` features if it can."""
    columns, targets = Correlations(X, None, cohort.adjusters()), []
    for rows in trainings:  # 0 outside the rows, whose outcomes so have no say
        targets.append(np.zeros((len(cohort), len(cohort.outcome.target_names))))
        targets[-1][rows] = standardised(cohort.take(rows).outcome.targets())
    members = {name: each[(is_open & columns.varies)[each]] for name, each in scope.blocks.items()}
    freedom = cohort.freedom() - columns.n_adjusters
    return [
        _balance(X, cohort, rows, correlations, freedom, members, scope, least)
        for rows, correlations in zip(
            trainings, np.hsplit(columns.against(np.hstack(targets)), len(targets)), strict=True
        )
    ]


def _balance(
    X: Matrix,
    cohort: Cohort,
    rows: Ints,
    correlations: Floats,
    freedom: int,
    members: dict[str, Ints],
    scope: Scope,
    least: int,
) -> Balance:
    strength, rankings, passed, evidence = np.abs(correlations).max(axis=1), {}, {}, {}
    for name, own in members.items():
        # A feature whose z is under 1.6 cannot pass, and there are many.
        count = max(1, int(np.sum(strength[own] > 1.6 / np.sqrt(len(cohort)))))
        rankings[name] = own[_strongest_first(strength[own], count + max(least, scope.budget.get(name, 0)))]
        likely = rankings[name][:count]
        q = q_values(_p_values(correlations[likely], freedom) * len(own) / max(len(likely), 1))
        if len(own) and name not in scope.budget:
            passed[name], evidence[name] = likely[q <= LEVEL], min(q.min(), 1)
    weighed = {name: each * len(members[name]) ** NARROW_FAVOUR for name, each in evidence.items()}
    pairs = [
        (wide, narrow)
        for wide in evidence
        for narrow in evidence
        if len(members[wide]) >= WIDER * len(members[narrow])
        and (evidence[narrow] <= LEVEL or (weighed[narrow] < weighed[wide] and len(members[narrow]) >= FEWEST_FAVOURED))
    ]
    guarded, admitted = dict.fromkeys(wide for wide, _ in pairs), np.zeros(X.shape[1], dtype=bool)
    for name, own in members.items():
        admitted[passed[name] if name in guarded else own] = True
    if (short := least - admitted.sum()) > 0 and guarded:
        rest = np.concatenate([rankings[name][len(passed[name]) :][:short] for name in guarded])
        admitted[rest[np.argsort(-strength[rest], kind="stable")[:short]]] = True
    return Balance(X, cohort, rows, admitted, rankings, {narrow: passed[narrow] for _, narrow in pairs})


def _strongest_first(strength: Floats, count: int) -> Ints:
    """Every position. Only the first `count` are sure to be in order."""
    weakness = -strength.round(10)
    is_top = weakness <= (np.partition(weakness, count)[count] if count < len(weakness) else np.inf)
    top = np.flatnonzero(is_top)
    return np.concatenate([top[np.argsort(weakness[top], kind="stable")], np.flatnonzero(~is_top)])


def _p_values(correlations: Floats, freedom: int) -> Floats:
    """Of each feature's largest correlation, allowing for the number of targets."""
    largest = np.abs(correlations).max(axis=1)
    return np.asarray(np.minimum(betainc(max(freedom - 1, 1) / 2, 0.5, 1 - largest**2) * correlations.shape[1], 1))
