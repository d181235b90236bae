"""One selection, whatever its method: within the user's scope, and repeated in inner folds for the calibration."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest

import numpy as np
from scipy import sparse
from sklearn.base import clone

from biofs.base.errors import InputError
from biofs.base.options import stream
from biofs.base.types import Ints, Matrix, Split
from biofs.evaluation.balance import Balance, balances, is_uneven
from biofs.evaluation.scope import Scope
from biofs.kernels.correlations import Correlations
from biofs.kernels.dense import blanked, dense_columns
from biofs.outcomes import Cohort
from biofs.outcomes.pairs import within_patients
from biofs.selectors.base import Selector
from biofs.selectors.registry import HOMES, METHODS
from biofs.selectors.scoring import thinned

FALLBACK = "elasticnet"
FEW_SAMPLES = 300


class Choice:
    """Fit `selector` on `X` and `cohort` as they are kept here, then read the panel from this object.

    If `compact`, the selector is handed only the features that it may choose, so its own positions are not the study's.
    """

    def __init__(
        self,
        selector: Selector,
        X: Matrix,
        cohort: Cohort,
        scope: Scope,
        paired: bool,
        seed: int,
        compact: bool = False,
    ) -> None:
        self.selector, self.scope, self.included, self.seed = selector, scope, scope.included, seed
        self.wanted = scope.size(selector.n_markers) if hasattr(selector, "n_markers") else None
        if self.wanted is not None and (len(self.included) or scope.budget):
            selector.set_params(n_markers=self._places_left(self.wanted))
        self._open = scope.open(X.shape[1])
        self._open[scope.copies(columns := Correlations(X))] = False
        self.varies = columns.varies
        # Dropped genes are constant, and often most of the matrix. A user's selector may count them in a percentile.
        self._worth_handing = columns.varies | (selector.method not in HOMES)
        if len(self.included):  # like covariates, so that the others are chosen for what they add
            cohort = replace(cohort, covariates=cohort.with_covariates(dense_columns(X, self.included)))
        self._whole, self.cohort = within_patients(X, cohort) if paired else (X, cohort)
        self._balance: Balance | None = None
        self._inner_balances: list[Balance] = []
        if is_uneven(scope, self._open) and (scope.budget or selector.method not in ("random", "fixed")):
            trainings = [np.arange(len(cohort)), *(train for train, _ in self._inner_folds)]
            found = balances(self._whole, self.cohort, scope, self._open, trainings, self.wanted or 0)
            self._balance, *self._inner_balances = found
        self.X, self._columns = self._offered(self._balance, compact)

    def _places_left(self, wanted: int) -> int:
        if wanted <= len(self.included):
            raise InputError(
                f"n_markers={wanted} counts the {len(self.included)} included markers, and leaves no place to fill.",
                "Raise it, or use the method 'fixed' (--method fixed) for the included markers alone.",
            )
        return wanted - len(self.included)

    def _offered(self, balance: Balance | None, compact: bool) -> tuple[Matrix, Ints]:
        """The matrix for a selector, and each of its columns' position in the study."""
        is_open = self._open if balance is None else balance.admitted
        if compact and 0 < len(handed := np.flatnonzero(is_open & self._worth_handing)) < len(is_open):
            return compacted(self._whole, handed), handed
        return blanked(self._whole, np.flatnonzero(~is_open)), np.arange(len(is_open))

    @property
    def panel(self) -> Ints:
        """The included markers, then the chosen ones, best first."""
        offered = self.selector.panel_of(self.X.shape[1]) if self.scope.budget else self.selector.order_
        return self._balanced(self._own(self.selector.order_), self._own(offered), self._balance, self.wanted)

    def completed(self, chosen: Ints) -> Ints:
        """The included markers, then these of the selector's columns."""
        return np.concatenate([self.included, self._own(chosen)])

    def _own(self, chosen: Ints) -> Ints:
        columns = self._columns[np.asarray(chosen, dtype=np.intp)]
        return columns[self._open[columns]]

    def _balanced(self, chosen: Ints, offered: Ints, balance: Balance | None, size: int | None) -> Ints:
        """The included markers, then `chosen` with each block's due. `size` counts them all."""
        left = None if size is None else size - len(self.included)
        if balance and self.scope.budget:
            chosen = balance.within_budget(offered, chosen, self.scope.budget_left(), left)
        elif balance and not self.selector.bounds_errors:
            chosen = balance.with_claims(chosen, offered, left)
        return np.concatenate([self.included, chosen])

    def panel_of(self, size: int) -> Ints | None:
        """The panel that this fit would offer at another size, if it can fill one. A budget allows no other."""
        if (left := size - len(self.included)) <= 0 or self.scope.budget:
            return self.included if left == 0 else None
        chosen, own = self._own(self.selector.panel_of(left)), self._own(self.selector.order_)
        return panel if len(panel := self._balanced(chosen, own, self._balance, size)) == size else None

    def notes(self) -> Iterator[str]:
        yield from self.selector.notes_
        yield from self.selector.shortfall(len(self.panel), self.wanted)
        for name, members in self.scope.blocks.items():
            if self._balance and (count := self._balance.admitted[members].sum()) < 0.5 * self._open[members].sum():
                offered = f"only its {count:,} strongest" if count else "none, since none is stronger than such luck"
                yield (
                    f"The block {name!r} is far wider than another, so its luckiest features would crowd that one "
                    f"out. It offered {offered}."
                )

    def inner_panels(self, size: int) -> list[tuple[Ints, Ints]]:
        """For each inner fold: its test rows, and a panel of up to `size` that was chosen without them."""
        left, folds = max(size - len(self.included), 0), zip_longest(self._inner_rankings, self._inner_balances)
        return [(test, self._balanced(ranking[:left], ranking, own, size)[:size]) for (test, ranking), own in folds]

    @cached_property
    def _inner_folds(self) -> list[Split]:
        # Without a fifth of few samples a panel is clearly worse, which would make the whole model too timid. A user's
        # own selector may be slow, and is spared the further folds; so is one that has its own five.
        is_quick = self.selector.method in HOMES and self.selector.method != "forward"
        folds = self.cohort.folds(10 if len(self.cohort) < FEW_SAMPLES and is_quick else 5, stream(self.seed))
        return [(thinned(train, self.cohort), test) for train, test in folds]

    @cached_property
    def _inner_rankings(self) -> list[tuple[Ints, Ints]]:
        if self.selector.fold_rankings_ is not None and self._balance is None:
            return [(test, self._own(ranking)) for test, ranking in self.selector.fold_rankings_]
        folds = zip_longest(self._inner_folds, self._inner_balances)
        return [(test, self._ranking(train, balance)) for (train, test), balance in folds]

    def _ranking(self, rows: Ints, balance: Balance | None) -> Ints:
        X, columns = (self.X, self._columns) if balance is None else self._offered(balance, compact=True)
        for name in (self.selector.stand_in, FALLBACK):
            selector: Selector = METHODS[name]() if name else clone(self.selector)
            if name:
                given = {"random_state": self.seed, "n_markers": self.wanted}
                selector.set_params(**{each: given[each] for each in given.keys() & selector.get_params().keys()})
            try:
                selector.refit(X[rows], self.cohort.take(rows))
            except (ValueError, IndexError):  # too few samples for it, or options that name the rows
                continue
            ranking = columns[selector.panel_of(X.shape[1])]
            return ranking[self._open[ranking]]
        return self.included[:0]


def compacted(X: Matrix, columns: Ints) -> Matrix:
    return X[:, columns] if sparse.issparse(X) else X.take(columns, axis=1)
