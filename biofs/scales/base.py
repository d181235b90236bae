"""What every transform provides: a scale, then a low value for what was not detected, then an even level."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from biofs.base.types import Floats, Ints, Matrix
from biofs.scales.gaps import Gaps
from biofs.scales.level import Level


@dataclass(frozen=True)
class Transform:
    """Learns from training samples in `fit`, and replays that on each sample by itself in `apply`.

    This class leaves the scale as it is. A subclass changes it in `fit_scale` and `rescaled`.
    """

    references: Ints = field(default_factory=lambda: np.empty(0, dtype=np.intp))  # features that scale counts
    gaps: Gaps | None = None
    level: Level | None = None

    name: ClassVar[str] = "none"
    suits: ClassVar[str] = "values on a log or similar scale"
    action: ClassVar[str] = ""  # what is done to them
    paragraph: ClassVar[str] = "Values were used on the scale supplied."  # for a paper's methods

    @classmethod
    def note(cls) -> str:
        return f"The values are {cls.suits}: {cls.action}."

    @property
    def copies(self) -> bool:
        """Whether `apply` makes a new matrix."""
        return bool(self.action or self.gaps or self.level)

    def on(self, rows: Ints) -> Self:
        """The same transform for a matrix of just these of the study's rows."""
        return self

    def fit(self, X: Matrix) -> Self:
        fitted = replace(self.fit_scale(X), gaps=None, level=None)
        if self.gaps:
            fitted = replace(fitted, gaps=self.gaps.fit(fitted.apply(X)))
        if self.level:
            fitted = replace(fitted, level=self.level.fit(values := fitted.apply(X), fitted.fills(values)))
        return fitted

    def apply(self, X: Matrix, columns: Ints | None = None) -> Matrix:
        """The transformed matrix, or some of its columns. `X` is never changed, and may be what is returned."""
        values = self._filled(X, columns)
        return self.level.apply(values, columns, self._filled(X, self.level.references)) if self.level else values

    def fills(self, values: Matrix, columns: Ints | None = None) -> Floats:
        """What the non-detects among these transformed values were given; NaN for a feature that has none."""
        if self.gaps is None or self.gaps.floors is None:
            return np.full(values.shape[1], np.nan)
        return (self.gaps.floors if columns is None else self.gaps.floors[columns]).astype(values.dtype)

    def _filled(self, X: Matrix, columns: Ints | None) -> Matrix:
        values = self.rescaled(X, columns)
        return self.gaps.apply(values, columns) if self.gaps else values

    def fit_scale(self, X: Matrix) -> Self:
        return self

    def rescaled(self, X: Matrix, columns: Ints | None) -> Matrix:
        return X if columns is None else X[:, columns]

    def learnt(self, columns: Ints) -> dict[str, Any]:
        """The scale's own fields, as plain values, that replay it on a matrix of just these columns."""
        return {}

    def sizes(self, X: Matrix) -> Floats:
        """What each sample is divided by; NaN for one that cannot be scaled."""
        return np.ones(X.shape[0])
