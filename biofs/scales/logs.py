"""Logarithms of linear amounts. Zeros stay zeros, so a sparse matrix stays sparse."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from biofs.base.types import Floats, Ints, Matrix
from biofs.kernels.dense import BLOCK_VALUES, column_blocks, dense_columns, tally
from biofs.scales.base import Transform

SMALLEST_SHARE = 1e-5  # about the least that shotgun and amplicon sequencing can tell from nothing


def some_rows(X: Matrix) -> Floats:
    """Evenly spaced samples, as many as fit in a dense block."""
    return dense_columns(X[:: max(1, X.shape[0] * X.shape[1] // BLOCK_VALUES)], slice(None))


@dataclass(frozen=True)
class Log2(Transform):
    """`log2(max(x, 0) / size / unit + 1)`, with a size for each sample and a unit for each feature."""

    units: Sequence[float] = ()  # none for 1

    name = "log2"
    suits = "linear intensities"
    action = "log2(x + 1) is taken, with negative values raised to 0"
    paragraph = "Values were floored at 0 and transformed to log2(x + 1)."

    def rescaled(self, X: Matrix, columns: Ints | None) -> Matrix:
        part, sizes = super().rescaled(X, columns), np.nan_to_num(self.sizes(X), nan=1.0)
        if sparse.issparse(part):
            part = sparse.csr_array(part, copy=True)
            values, sizes = part.data, np.repeat(sizes, np.diff(part.indptr))
        else:
            values = part = np.array(part, copy=True if columns is None else None)
            sizes = sizes[:, None]
        np.maximum(values, 0, out=values)
        values /= sizes
        if len(self.units):
            units = self._units(columns)
            values /= units[part.indices] if sparse.issparse(part) else units
        values += 1
        np.log2(values, out=values)
        return part

    def learnt(self, columns: Ints) -> dict[str, Any]:
        return {"units": self._units(columns).tolist() if len(self.units) else []}

    def _units(self, columns: Ints | None) -> Floats:
        return np.asarray(self.units)[slice(None) if columns is None else columns]


@dataclass(frozen=True)
class Proportions(Log2):
    name = "proportions"
    suits = "proportions or percentages"
    action = "log2(share / 0.00001 + 1) is taken"
    paragraph = "Relative abundances were transformed to log2(share / 0.00001 + 1)."

    def fit_scale(self, X: Matrix) -> Self:
        total = float(np.median(tally(X, 1)[0]))
        whole = min((1.0, 100.0, 1e6), key=lambda each: abs(np.log(max(total, 1e-9) / each)))
        whole = power_of_ten(total) if total > 0.7 * power_of_ten(total) else whole
        return replace(self, units=np.full(X.shape[1], SMALLEST_SHARE * whole).tolist())


def power_of_ten(total: float) -> float:
    """The least one that shares with this total, give or take their rounding, could add up to."""
    return float(10 ** np.ceil(np.log10(max(total, 1e-30) / 1.01)))


@dataclass(frozen=True)
class Log(Log2):
    """What is added follows the values, so that their unit changes nothing."""

    name = "log"
    suits = "linear amounts"
    action = "their log2 is taken, after adding a small part of the lowest ones, with negative values raised to 0"
    paragraph = (
        "Values were floored at 0 and log2-transformed after adding half of their 5th percentile above 0 or, where "
        "none was 0, a thousandth of the least."
    )

    def fit_scale(self, X: Matrix) -> Self:
        values = some_rows(X)
        if not len(positive := values[values > 0]):
            return self
        unit = np.quantile(positive, 0.05) / 2 if (values <= 0).any() else positive.min() / 1024
        return replace(self, units=[max(float(unit), 1e-30)] * X.shape[1])


@dataclass(frozen=True)
class Concentrations(Log2):
    """Adding 1 would flatten these, and each feature may have its own unit."""

    name = "concentrations"
    suits = "small linear amounts"
    action = "their log2 is taken, after adding half of each feature's least positive value"
    paragraph = (
        "Values were floored at 0 and log2-transformed after adding half of each feature’s least positive value."
    )

    def fit_scale(self, X: Matrix) -> Self:
        least = np.concatenate([np.where(block > 0, block, np.inf).min(axis=0) for _, block in column_blocks(X)])
        return replace(self, units=np.where(np.isfinite(least), np.maximum(least / 2, 1e-30), 1.0).tolist())
