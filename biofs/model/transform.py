"""Telling a matrix's scale, and bringing counts and linear intensities to a log scale."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from biofs.base.errors import InputError
from biofs.base.types import Bools, Floats, Ints, Matrix
from biofs.kernels.dense import BLOCK_VALUES, blocks, dense_columns

# Each transform, and the values that it is for.
SCALES = {"counts": "raw counts", "log2": "linear intensities", "none": "values on a log or similar scale"}
LEAST_WHOLE = 0.3  # intensities with one decimal are whole a tenth of the time
WELL_EXPRESSED = 10  # the mean count of a reference feature
FEWEST_REFERENCES, MOST_REFERENCES, MOST_CANDIDATES = 10, 100, 2000


def stored_values(X: Matrix) -> list[Floats]:
    """Views that together hold every stored value, each small enough to make temporaries of."""
    values = X.data[:, None] if sparse.issparse(X) else X
    return [values[rows] for rows in blocks(*values.shape)]


def is_whole(X: Matrix) -> bool:
    """Whether every known value is a whole number from 0 up."""
    return not any(((part < 0) | (part > np.floor(part))).any() for part in stored_values(X))


def detect_transform(X: Matrix) -> str:
    """`"counts"` for raw counts, `"log2"` for linear intensities, `"none"` for anything else."""
    if is_whole(X):  # up to 2, these are genotypes or presence calls
        return "counts" if any((part > 2).any() for part in stored_values(X)) else "none"
    rows = X[:: max(1, X.shape[0] * X.shape[1] // BLOCK_VALUES)]
    values = dense_columns(rows, slice(None))
    if np.isnan(values).all():
        return "none"
    lowest, q01, q25, q99, highest = np.quantile(values[~np.isnan(values)], [0, 0.01, 0.25, 0.99, 1])
    is_linear = q99 > 100 or (highest - lowest > 50 and q25 > 0)  # GEO2R's test
    is_centred = -q01 > 0.1 * q99  # a floor at 0 would wipe out half of such data
    # RSEM and salmon share out ambiguous reads, which leaves many counts whole and the others not.
    if is_linear and lowest >= 0 and (values[values > 2] % 1 == 0).mean() > LEAST_WHOLE:
        return "counts"
    return "log2" if is_linear and not is_centred else "none"


@dataclass(frozen=True)
class Transform:
    """`log2(max(x, 0) / size + 1)`, or nothing. Zeros stay zeros, so a sparse matrix stays sparse.

    For counts a sample's size is the median of its positive `count / level` over the references, or, when `library`
    is set, its total over the references divided by that. Otherwise every size is 1.
    """

    name: str = "none"
    references: Ints = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    levels: Floats = field(default_factory=lambda: np.empty(0))
    library: float | None = None
    undetected: Bools | None = None  # these become 0, so that they are never chosen

    def sizes(self, X: Matrix) -> Floats:
        """Each sample's size; NaN for one in which no reference was counted."""
        if self.name != "counts":
            return np.ones(X.shape[0])
        if self.library is None:
            return _median_ratios(dense_columns(X, self.references), self.levels)
        totals = _totals(X[:, self.references])
        return np.where(totals > 0, totals / self.library, np.nan)

    def apply(self, X: Matrix, columns: Ints | None = None) -> Matrix:
        """The transformed matrix, or some of its columns. `X` is never changed, and may be what is returned."""
        part = X if columns is None else X[:, columns]
        if self.name == "none":
            return part
        sizes = np.nan_to_num(self.sizes(X), nan=1.0)
        kept = np.ones(X.shape[1], dtype=bool) if self.undetected is None else ~self.undetected
        kept = kept if columns is None else kept[columns]
        if sparse.issparse(part):
            part = sparse.csr_array(part, copy=True)
            _to_log2(part.data, np.repeat(sizes, np.diff(part.indptr)))
            part.data[~kept[part.indices]] = 0
            part.eliminate_zeros()
        else:
            part = np.array(part, copy=True if columns is None else None)
            _to_log2(part, sizes[:, None])
            part[:, ~kept] = 0
        return part


def learn_transform(X: Matrix, name: str, references: Ints | None = None) -> Transform:
    """Learn the named transform from the training samples `X`. `references` are the user's housekeeping features."""
    if name == "none" or name == "log2":
        return Transform(name)
    if any((part < 0).any() for part in stored_values(X)):
        raise InputError("The matrix has negative values, so it does not hold counts. Use another transform.")
    if references is None:
        references = _steady_features(X)
    by_library = not len(references)
    # Bulk data have reads to spare; in shallow data such as single cells any count is a detection.
    level = 1 if by_library else 5
    undetected = _column_sums(level <= X) < np.clip(X.shape[0] // 20, 2, 10)
    if by_library:
        references = np.flatnonzero(~undetected)
        typical = float(np.median(_totals(X[:, references]))) or 1.0
        return Transform(name, references, library=typical, undetected=undetected)
    return Transform(name, references, _levels(dense_columns(X, references)), undetected=undetected)


def _to_log2(values: Floats, sizes: Floats) -> None:
    np.maximum(values, 0, out=values)
    values /= sizes
    values += 1
    np.log2(values, out=values)


def _column_sums(X: Matrix) -> Floats:
    return np.asarray(X.sum(axis=0, dtype=np.float64)).ravel()


def _totals(X: Matrix) -> Floats:
    if sparse.issparse(X):
        X = X.copy()
        X.data[np.isnan(X.data)] = 0
        return _column_sums(X.T)
    return np.asarray(np.nansum(X, axis=1, dtype=np.float64))


def _levels(counts: Floats) -> Floats:
    """Each column's geometric mean over its positive counts."""
    positive = counts > 0
    logs = np.log(np.where(positive, counts, 1.0))
    return np.asarray(np.exp(logs.sum(axis=0) / np.maximum(positive.sum(axis=0), 1)))


def _median_ratios(counts: Floats, levels: Floats) -> Floats:
    return np.asarray(np.ma.median(np.ma.masked_where(~(counts > 0), counts / levels), axis=1).filled(np.nan))


def _steady_features(X: Matrix) -> Ints:
    """The well-expressed features that follow the samples' sizes most closely; none if there are too few."""
    means = np.nan_to_num(_column_sums(X)) / X.shape[0]
    # One failed library must not empty the set.
    candidates = np.flatnonzero((_column_sums(X > 0) >= 0.95 * X.shape[0]) & (means >= WELL_EXPRESSED))
    if len(candidates) < FEWEST_REFERENCES:
        return candidates[:0]
    candidates = candidates[means[candidates] >= np.sort(means[candidates])[-MOST_CANDIDATES:][0]]
    counts = dense_columns(X, candidates)
    sizes = np.nan_to_num(_median_ratios(counts, _levels(counts)), nan=1.0)
    spread = np.log((counts + 0.5) / sizes[:, None]).std(axis=0)
    return np.sort(candidates[np.argsort(spread, kind="stable")[:MOST_REFERENCES]])
