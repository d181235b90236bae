"""What all of biofs's selectors share: input checks, and the account that they give of a fit."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from biofs.base.errors import InputError
from biofs.base.threads import serial_blas
from biofs.base.types import Bools, Ints, Matrix
from biofs.outcomes import Cohort, parse_outcome
from biofs.outcomes.cohort import FEWEST_PEOPLE
from biofs.outcomes.parse import MOST_CODES


class Selector(SelectorMixin, BaseEstimator):
    """A subclass implements `_select`, which sets `order_`: the chosen columns, best first."""

    method: ClassVar[str]  # its name in records, tables and on the command line
    order_: Ints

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
        return self

    def refit(self, X: Matrix, cohort: Cohort) -> None:
        """Fit inside cross-validation, where only the choice and the notes are read."""
        self.fit(X, cohort)

    @abstractmethod
    def _select(self, X: Matrix, cohort: Cohort) -> None: ...

    def panel_of(self, size: int) -> Ints:
        """The columns that this fit would offer for a panel of `size`; fewer if it has no more to offer."""
        return self.order_[:size]

    def facts(self) -> dict[str, Any]:
        """Plain values about the fit, for the run record. `notes` lists sentences that users should read."""
        return {}

    def tables(self) -> dict[str, pd.DataFrame]:
        """Tables about the fit, for the run record. A column `feature` holds positions, which become names there.

        The table `features` has a row for each feature that there is something to say about; it feeds `var` and
        `get.markers`.
        """
        return {}

    def _validate(self, X: Any, y: Any, groups: Any, covariates: Any) -> tuple[Matrix, Cohort]:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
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
        return X, cohort.anchored()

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


def group_codes(ids: Any) -> Ints:
    """A code per id, in order of appearance. Each sample without an id is a group of its own."""
    codes, known = pd.factorize(np.asarray(ids, dtype=object).ravel())
    codes[codes < 0] = len(known) + np.arange((codes < 0).sum())
    return np.asarray(codes)
