"""The matrix of the samples in use, and summaries of it that are each made once."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from biofs.base.types import Floats, Ints, Matrix
from biofs.kernels.correlations import Correlations
from biofs.kernels.dense import dense_columns, standardised, tally
from biofs.scales import TRANSFORMS, detect_transform
from biofs.scales.blocks import columns_of_block, measured_rows

MOST_PROFILES = 2000  # comparing every pair of samples stops here
FEWEST_IN_PROFILE, MOST_FEATURES = 8, 1000
FEWEST_FEATURES = 50  # to judge a single sample by


@dataclass(frozen=True, eq=False)
class Values:
    X: Matrix  # untransformed
    features: pd.Index
    blocks: Mapping[str, Ints] = field(default_factory=dict)  # the ascending columns of each, if there are several

    def take(self, rows: Ints) -> Self:
        return replace(self, X=self.X[rows])

    @property
    def parts(self) -> dict[str, "Part"]:
        """Each block in the samples that have it; or, under the empty name, the whole matrix."""
        return self._blocks or {"": Part(np.arange(self.X.shape[0]), np.arange(self.X.shape[1]), self)}

    @cached_property
    def _blocks(self) -> dict[str, "Part"]:
        parts = {}
        for name, columns in self.blocks.items():
            rows = measured_rows(block := columns_of_block(self.X, columns))
            parts[name] = Part(rows, columns, Values(block[rows], self.features[columns]))
        return parts

    @cached_property
    def scale(self) -> str:
        return detect_transform(self.X)

    @cached_property
    def correlations(self) -> Correlations:
        return Correlations(self.X)

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Each sample's total, and how many of its values are missing and non-zero."""
        return pd.DataFrame(dict(zip(("total", "missing", "nonzero"), tally(self.X, 1), strict=True)))

    @cached_property
    def highest(self) -> Floats:
        """Each sample's highest value."""
        X = self.X
        return np.asarray(X.max(axis=1).toarray().ravel() if sparse.issparse(X) else np.fmax.reduce(X, axis=1))

    @cached_property
    def profiles(self) -> Floats | None:
        """Some well-measured features, logged and standardised, by which to tell how alike two samples are."""
        if self.X.shape[0] > MOST_PROFILES:
            return None
        if self.blocks:
            return self._joined_profiles()
        if len(varying := np.flatnonzero(self.correlations.varies)) < FEWEST_IN_PROFILE:
            return None
        by_level = varying[np.argsort(-self.correlations.mean[varying], kind="stable")]
        upper = by_level[: max(MOST_FEATURES, len(varying) // 2)]
        chosen = upper[:: -(-len(upper) // MOST_FEATURES)]
        # Counts need no sizes here, as the level is taken away next.
        plain = TRANSFORMS["log2" if self.scale == "counts" else self.scale]()
        values = dense_columns(plain.fit(self.X).apply(self.X, chosen), slice(None))
        # A sample's overall level says how much was loaded, not whose it is.
        known = np.maximum((~np.isnan(values)).sum(axis=1, keepdims=True), 1)
        return standardised(values - np.nansum(values, axis=1, keepdims=True) / known)

    def _joined_profiles(self) -> Floats | None:
        found = []
        for rows, _, values in self.parts.values():
            if len(rows) > 1 and (own := values.profiles) is not None:
                found.append(np.zeros((self.X.shape[0], own.shape[1])))
                found[-1][rows] = own
        return np.hstack(found) if found else None


class Part(NamedTuple):
    rows: Ints
    columns: Ints
    values: Values
