"""What all of biofs's selectors share: input checks, and the account that they give of a fit."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from biofs.base.errors import InputError
from biofs.base.threads import serial_blas
from biofs.base.types import Bools, Floats, Ints, Matrix
from biofs.outcomes import Cohort, parse_outcome
from biofs.outcomes.cohort import FEWEST_PEOPLE, group_codes
from biofs.outcomes.columns import MOST_CODES
from biofs.selectors.account import Account, Statistic
from biofs.selectors.registry import HOMES, METHODS

Subclass = TypeVar("Subclass", bound="Selector")


@dataclass_transform()
def with_fields(selector: type[Subclass]) -> type[Subclass]:
    """Give a selector the `__init__` that scikit-learn wants, from its fields."""
    return dataclass(eq=False, repr=False)(selector)


class Selector(SelectorMixin, BaseEstimator):
    """A selection method. A subclass implements `_select`, which ends by calling `choose`.

    Its options are the arguments of `__init__`. Defining the class is enough to run, evaluate and compare it.
    """

    method: ClassVar[str]  # its name in records and on the command line; by default the class's, in lower case
    label: ClassVar[str]  # its name in a sentence; by default the class's
    citation: ClassVar[str] = ""
    statistics: ClassVar[Mapping[str, Statistic]] = {}  # what it gives to `choose`
    account: ClassVar[type[Account]] = Account
    bounds_errors: ClassVar[bool] = False  # it bounds its false markers, so none may be added for a block's sake
    # A calibration repeats the selection in inner folds. A slow method names a quick one to do that for it.
    stand_in: ClassVar[str] = ""
    # Or it has done so itself: each fold's test rows, and the ranking that was made without them.
    fold_rankings_: list[tuple[Ints, Ints]] | None = None
    order_: Ints

    def __init_subclass__(cls, *, listed: bool = True) -> None:
        super().__init_subclass__()
        # A name is never inherited, or a run would be evaluated as its parent's.
        cls.method, cls.label = vars(cls).get("method", cls.__name__.lower()), vars(cls).get("label", cls.__name__)
        if cls.method in HOMES and cls.__module__.partition(".")[0] != "biofs":
            cls.method = f"own_{cls.method}"
        if listed:
            METHODS[cls.method] = cls

    def fit(self, X: Any, y: Any = None, groups: Any = None, covariates: Any = None) -> Self:
        """Choose features.

        Parameters
        ----------
        X
            Samples x features, dense or sparse. Missing values are NaN.
        y
            Class labels, measurements, or two columns of time and event. Up to ten distinct whole numbers are classes.
        groups
            An id for each sample, such as its patient. Samples with one id share a fold.
        covariates
            Numeric columns that are in every model, so that features are chosen for what they add.
        """
        with serial_blas():
            self._select(*self._validate(X, y, groups, covariates))
        if not isinstance(y, Cohort):  # a run counts its included markers too, and tells of that itself
            self.notes_ += self.shortfall(len(self.order_), getattr(self, "n_markers", None))
        return self

    def shortfall(self, size: int, wanted: int | None) -> list[str]:
        """A note, if a panel is smaller than was asked for."""
        has = f"The panel has {size} marker{'s' * (size != 1)}, fewer than the {wanted} asked for"
        return [f"{has}: {self.label} had no more to offer."] * bool(wanted and size < wanted)

    def refit(self, X: Matrix, cohort: Cohort) -> None:
        """Fit inside cross-validation, where only the choice and the notes are read."""
        self.fit(X, cohort)

    @abstractmethod
    def _select(self, X: Matrix, cohort: Cohort) -> None: ...

    def choose(self, ranking: Ints, size: int | None = None, **statistics: Floats) -> None:
        """Make the first `size` columns of `ranking` the panel. Each statistic has a value for each ranked column."""
        self.ranking_, self.order_, self._statistics = ranking, ranking[:size], statistics

    def panel_of(self, size: int) -> Ints:
        """The columns that this fit would offer for a panel of `size`; fewer if it has no more to offer."""
        return getattr(self, "ranking_", self.order_)[:size]

    def nearest(self, size: int) -> Ints:
        """About `size` columns that are in the panel or came closest to it."""
        return self.panel_of(size)

    def facts(self) -> dict[str, Any]:
        """Plain values about the fit, for the run record."""
        return {}

    def tables(self) -> dict[str, pd.DataFrame]:
        """Tables about the fit, for the run record. A column `feature` holds positions, which become names there.

        The table `features` holds the statistics, for `var` and `get.markers`.
        """
        ranked = self.ranking_ if self._statistics else self.order_
        return {"features": pd.DataFrame({"feature": ranked, **self._statistics})}

    def _validate(self, X: Any, y: Any, groups: Any, covariates: Any) -> tuple[Matrix, Cohort]:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        self.notes_: list[str] = []  # sentences about this fit that users should read
        self._statistics = {}
        y, groups, covariates = (_in_order_of(X, each) for each in (y, groups, covariates))
        X = validate_data(
            self,
            X,
            accept_sparse=("csr", "csc"),
            dtype=(np.float64, np.float32),
            ensure_all_finite="allow-nan",
            ensure_min_samples=4,
        )
        cohort = y if isinstance(y, Cohort) else _cohort(y, groups, covariates)
        for part in (cohort.outcome, cohort.groups, cohort.covariates):
            if part is not None and len(part) != X.shape[0]:
                raise InputError(f"X has {X.shape[0]} samples, but y, groups or covariates has {len(part)}.")
        if groups is not None:
            cohort.require(FEWEST_PEOPLE, "cross-validate")
        return X, cohort.with_fixed_spread()

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self, "order_")
        mask = np.zeros(self.n_features_in_, dtype=bool)
        mask[self.order_] = True
        return mask

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _in_order_of(X: Any, given: Any) -> Any:
    """A labelled column in the order of a labelled `X`."""
    if not isinstance(X, pd.DataFrame) or not isinstance(given, pd.Series | pd.DataFrame):
        return given
    shared = given.index.isin(X.index)
    if given.index.equals(X.index) or len(given) != len(X) or not shared.any():
        return given
    are_numbered = [each.equals(pd.RangeIndex(len(each))) for each in (X.index, given.index)]
    if shared.all() and given.index.is_unique and not any(are_numbered):
        return given.loc[X.index]
    if not shared.all() and any(are_numbered):
        return given
    raise InputError(
        "The indexes of X and of y, groups or covariates differ, so it is unclear which samples belong together. "
        "Match them by name with y.loc[X.index], or by position with y.to_numpy()."
    )


def _cohort(y: Any, groups: Any, covariates: Any) -> Cohort:
    values = np.asarray(y)
    columns = pd.DataFrame(values).add_prefix("y")
    kind = None
    if values.dtype.names:  # scikit-survival's records put the event first
        columns = columns[sorted(columns, key=lambda name: columns[name].dtype == bool)]
    elif columns.shape[1] == 1:
        columns.columns = ["y"]
        distinct = columns["y"].dropna().unique()
        if len(distinct) <= MOST_CODES and not any(
            isinstance(each, float | np.floating) and each % 1 for each in distinct
        ):
            kind = "multiclass"
    outcome, rows = parse_outcome(columns, kind)
    if len(rows) < len(columns):
        raise InputError(f"y is missing for {len(columns) - len(rows)} samples. Leave them out before fitting.")
    if covariates is not None:
        covariates = np.asarray(covariates, dtype=np.float64).reshape(len(covariates), -1)
        if np.isinf(covariates).any():
            raise InputError("The covariates hold infinite values. Correct them, or make them NaN.")
    return Cohort(outcome, None if groups is None else group_codes(groups), covariates)
