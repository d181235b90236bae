"""Which features a selection must take, and which it may not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from biofs.base.options import stream, whole
from biofs.base.types import Bools, Ints
from biofs.kernels.correlations import Correlations

PROBES = 3  # random vectors by which copies are told
PROBE_DECIMALS = 10


def _nothing() -> Ints:
    return np.empty(0, dtype=np.intp)


@dataclass(frozen=True, eq=False)
class Scope:
    """Positions in the whole matrix, which the transform still sees."""

    included: Ints = field(default_factory=_nothing)
    excluded: Ints = field(default_factory=_nothing)
    duplicates: bool = False  # whether exact copies of a feature may each take a place
    blocks: Mapping[str, Ints] = field(default_factory=dict)  # the columns of each assay, if there are several
    budget: Mapping[str, int] = field(default_factory=dict)  # the markers that some of them are to supply

    def among(self, blocks: Sequence[str], keeps_included: bool = False) -> Self:
        """With every other block shut out."""
        others = np.concatenate([_nothing(), *(each for name, each in self.blocks.items() if name not in blocks)])
        included = self.included if keeps_included else self.included[~np.isin(self.included, others)]
        kept = {name: each for name, each in self.blocks.items() if name in blocks}
        budget = {name: each for name, each in self.budget.items() if name in blocks}
        return replace(self, included=included, blocks=kept, budget=budget).without(others)

    def size(self, n_markers: int | None) -> int | None:
        """The panel's size, if it is set: by a budget for every block, or else by `n_markers`."""
        total = sum(self.budget.values())
        if self.budget and len(self.budget) == len(self.blocks):
            return total
        return None if n_markers is None else max(whole("n_markers", n_markers), total)

    def budget_left(self) -> dict[str, int]:
        """Less the included markers, which count against their blocks."""
        used = {name: int(np.isin(self.included, self.blocks[name]).sum()) for name in self.budget}
        return {name: max(count - used[name], 0) for name, count in self.budget.items()}

    def without(self, features: Ints) -> Self:
        """With these excluded too, other than any that is included."""
        return replace(self, excluded=np.setdiff1d(np.union1d(self.excluded, features), self.included).astype(np.intp))

    def open(self, n_features: int) -> Bools:
        """Whether each feature is left to the selector."""
        is_open = np.ones(n_features, dtype=bool)
        is_open[self.included] = is_open[self.excluded] = False
        return is_open

    def copies(self, columns: Correlations) -> Ints:
        """The open features that repeat an included or an earlier one in these samples, up to sign and scale."""
        if self.duplicates:
            return _nothing()
        features = np.concatenate([self.included, np.flatnonzero(self.open(len(columns.varies)))])
        features = features[columns.varies[features]]
        probes = columns.against(stream(0).normal(size=(columns.n_samples, PROBES)))[features]
        marks = np.abs(probes).round(PROBE_DECIMALS)
        if np.diff(np.sort(marks[:, 0])).all():
            return _nothing()
        tied = np.flatnonzero(pd.Index(marks[:, 0]).duplicated(keep=False))
        order = tied[np.lexsort(marks[tied].T)]
        repeats = order[1:][(marks[order[1:]] == marks[order[:-1]]).all(axis=1)]
        return np.setdiff1d(features[repeats], self.included)
