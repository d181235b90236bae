"""Several studies in one matrix, each on a scale of its own."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse

from biofs.base.types import Bools, Floats, Ints, Matrix
from biofs.kernels.dense import Scaling, blocks, dense_columns
from biofs.scales.base import Transform


@dataclass(frozen=True)
class PerStudy(Transform):
    """Each study's own transform, then standardisation within that study.

    A study that took no part in `fit` is brought to this scale from its own values, as a new cohort is by `align`.
    """

    parts: tuple[Transform, ...] = ()  # unfitted
    studies: Ints = field(default_factory=lambda: np.empty(0, dtype=np.intp))  # of each row, as positions in `parts`
    rows: Ints | slice = field(default_factory=lambda: slice(None))  # those that the matrix at hand holds
    fitted: dict[int, tuple[Transform, Scaling]] = field(default_factory=dict)
    # What is learnt from a whole study is the same in every fold. Copies of this transform share it.
    whole: dict[int, tuple[Transform, Scaling]] = field(default_factory=dict, compare=False, repr=False)

    suits = "several studies"
    action = "each gets its own transform, and is then standardised by itself"

    def on(self, rows: Ints) -> Self:
        return replace(self, rows=rows)

    def fit(self, X: Matrix) -> Self:
        studies = self.studies[self.rows]
        return replace(self, fitted={each: self._learn(each, X, studies == each) for each in set(studies)})

    def apply(self, X: Matrix, columns: Ints | None = None) -> Matrix:
        chosen = np.arange(X.shape[1]) if columns is None else columns
        result = np.empty((X.shape[0], len(chosen)), X.dtype)
        for study in set(studies := self.studies[self.rows]):
            rows = np.flatnonzero(studies == study)
            transform, scaling = self.fitted.get(study) or self._learn(study, X, studies == study)
            values = transform.apply(X[rows], columns)
            values = values.toarray() if sparse.issparse(values) else values
            fill, mean, scale = (each[chosen].astype(X.dtype) for each in (scaling.fill, scaling.mean, scaling.scale))
            values = np.where(np.isnan(values), fill, values)
            values -= mean
            result[rows] = np.divide(values, scale, out=values)
        return result

    def stay_missing(self, X: Matrix, columns: Ints) -> Bools:
        """The gaps that their own study's transform does not take for non-detects."""
        found = np.empty((X.shape[0], len(columns)), dtype=bool)
        for study, (transform, _) in self.fitted.items():
            rows = np.flatnonzero(self.studies[self.rows] == study)
            found[rows] = np.isnan(dense_columns(transform.apply(X[rows], columns), slice(None)))
        return found

    def units(self) -> Floats:
        """Each feature's mean standard deviation within studies, which brings it back to their log scale."""
        sizes = np.bincount(self.studies[self.rows])[list(self.fitted)]
        return np.asarray(np.average([scaling.scale for _, scaling in self.fitted.values()], axis=0, weights=sizes))

    def _learn(self, study: int, X: Matrix, members: Bools) -> tuple[Transform, Scaling]:
        is_whole = members.sum() == (self.studies == study).sum()
        if is_whole and study in self.whole:
            return self.whole[study]
        transform = self.parts[study].fit(X := X[members])
        values = transform.apply(X)
        parts = [Scaling.learn(dense_columns(values, block)) for block in blocks(X.shape[1], X.shape[0])]
        scaling = Scaling(*map(np.concatenate, zip(*((s.fill, s.mean, s.scale) for s in parts), strict=True)))
        return self.whole.setdefault(study, (transform, scaling)) if is_whole else (transform, scaling)
