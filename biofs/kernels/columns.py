"""The features of a dense or sparse matrix, filled and standardised as they are read.

One float32 copy serves every fold and thread. A fold brings its own medians, means and SDs, and vectors that span
all the samples and are zero outside it.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from biofs.base.types import Floats, Ints, Matrix
from biofs.kernels.enet_lanes import LANES, Lanes, aligned_zeros, any_lane, load, padded, repeat, store, total, where
from biofs.kernels.linking import allocating_kernel, inline_kernel, kernel

_BLOCK_VALUES = 1 << 17  # copied at a time, to stay in cache
_SPAN = 1024  # samples multiplied at a time, so that a tile of vectors stays in the fastest cache
_STRIPED_SAMPLES, _STRIPED_VALUES = 512, 1 << 24  # past these, a second copy gains too little, or takes too much memory
_TILE = 6  # vectors that share one read of a dense column: five folds and the final fit


class Columns(NamedTuple):
    """A matrix stored by feature. The form that is not in use is empty, so that kernels compile only once."""

    dense: Floats  # features x padded samples
    stripes: Floats  # the same again if the samples are few: a row for every 16 features, with a block for each sample
    starts: Ints  # these three are CSC, unsigned so that numba need not allow for negative indices
    samples: Ints
    values: Floats
    is_dense: bool
    n_features: int


class Standardised(NamedTuple):
    """The columns, and what one set of rows says about each."""

    columns: Columns
    fill: Floats  # stands in for a missing value
    centre: Floats
    factor: Floats  # 1 / SD, or 0 for a constant feature


def as_columns(X: Matrix) -> Columns:
    """Copy a samples x features matrix, each feature in units that suit float32."""
    n_samples, n_features = X.shape
    precision = np.result_type(X.dtype, np.float32)
    if sparse.issparse(X):
        return Columns(aligned_zeros(0, 0), aligned_zeros(0, 0), *_sparse_parts(X, precision), False, n_features)
    dense = aligned_zeros(n_features, n_samples)
    is_striped = n_samples <= _STRIPED_SAMPLES and n_samples * n_features <= _STRIPED_VALUES
    stripes = aligned_zeros(is_striped * padded(n_features) // LANES, n_samples * LANES)
    width = padded(max(4 * LANES, _BLOCK_VALUES // n_samples))
    for start in range(0, n_features, width):
        block = np.array(X[:, start : start + width], dtype=precision)
        offset, factor = units(np.fmin.reduce(block), np.fmax.reduce(block))
        block -= offset
        block *= factor
        dense[start : start + width, :n_samples] = block.T
        if is_striped:
            if block.shape[1] % LANES:
                block = np.hstack([block, np.zeros((n_samples, -block.shape[1] % LANES), precision)])
            into = stripes[start // LANES : (start + width) // LANES].reshape(-1, n_samples, LANES)
            into[:] = block.reshape(n_samples, -1, LANES).swapaxes(0, 1)
    nothing = np.empty(0, np.uint64), np.empty(0, np.uint32), np.empty(0, np.float32)
    return Columns(dense, stripes, *nothing, True, n_features)


def _sparse_parts(X: Matrix, precision: np.dtype) -> tuple[Ints, Ints, Floats]:
    X = X.tocsc(copy=True)
    X.sum_duplicates()
    values = X.data.astype(precision, copy=False)
    counts = np.diff(X.indptr)
    starts, counts = X.indptr[:-1][counts > 0], counts[counts > 0]
    unstored = np.where(counts < X.shape[0], 0, np.nan).astype(precision)
    offset, factor = units(*(end(end.reduceat(values, starts), unstored) for end in (np.fmin, np.fmax)))
    if offset.any():
        values -= np.repeat(offset, counts)
    values *= np.repeat(factor, counts)
    samples = X.indices.astype(np.int32, copy=False).view(np.uint32)
    return X.indptr.astype(np.uint64), samples, values.astype(np.float32, copy=False)


def units(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """An offset to subtract and a power of two to multiply by. Both are exact, so no sample alters another's value."""
    offset = np.where(low > high / 2, low, np.where(high < low / 2, high, 0))
    exponent = np.frexp(np.fmax(high - offset, offset - low))[1]
    return offset, np.ldexp(np.ones_like(low), np.minimum(20 - exponent, np.finfo(low.dtype).maxexp - 1))


@allocating_kernel
def standardise(columns: Columns, rows: Ints, weights: Floats) -> Standardised:
    """Learn medians, means and population SDs on `rows`. `weights` is 1 / len(rows) there and 0 elsewhere."""
    table = aligned_zeros(3, columns.n_features)
    matrix = Standardised(columns, table[0], table[1], table[2])
    _learn(matrix, rows, weights, aligned_zeros(2, len(weights)))
    return matrix


@kernel
def _learn(matrix: Standardised, rows: Ints, weights: Floats, scratch: Floats) -> None:
    columns = matrix.columns
    column, spare = scratch[0], scratch[1]
    for feature in range(columns.n_features):
        if columns.is_dense:
            column = columns.dense[feature]
        else:
            for i in range(0, len(column), LANES):
                store(column, i, 0)
            for entry in range(columns.starts[feature], columns.starts[feature + 1]):
                column[columns.samples[entry]] = columns.values[entry]
        # Deviations from one of the rows are exactly zero for a constant feature.
        origin = column[rows[0]]
        deviations = repeat(0)
        for i in range(0, len(weights), LANES):
            deviations += (load(column, i) - origin) * load(weights, i)
        mean = origin + total(deviations)
        fill = mean
        if np.isnan(mean):
            fill = _median(column, rows, spare)
            deviations = repeat(0)
            for i in range(0, len(weights), LANES):
                deviations += (_filled(load(column, i), fill) - fill) * load(weights, i)
            mean = fill + total(deviations)
        deviations, squares = repeat(0), repeat(0)
        for i in range(0, len(weights), LANES):
            deviation = _filled(load(column, i), fill) - mean
            weighted = deviation * load(weights, i)
            deviations += weighted
            squares += weighted * deviation
        rounding = total(deviations)
        variance = total(squares) - rounding * rounding
        matrix.fill[feature], matrix.centre[feature] = fill, mean
        matrix.factor[feature] = np.float32(1) / np.sqrt(variance) if variance > 0 else np.float32(0)


@kernel
def _median(column: Floats, rows: Ints, values: Floats) -> np.float32:
    """The median of the values present in `rows`, or 0. It works in `values`; `np.median` would allocate."""
    count = 0
    for row in rows:
        values[count] = column[row]
        count += not np.isnan(column[row])
    if count == 0:
        return np.float32(0)
    middle, low, high = count // 2, 0, count
    while high - low > 1:
        pivot = values[middle]
        below = _partition(values, low, high, pivot)
        if middle < below:
            high = below
        else:
            low = _partition(values, below, high, np.nextafter(pivot, np.float32(np.inf)))
            if middle < low:
                break
    lower = values[(count - 1) // 2]
    for i in range((count - 1) // 2):
        lower = max(lower, values[i])
    return np.float32((lower + values[middle]) / 2)


@kernel
def _partition(values: Floats, low: int, high: int, pivot: np.float32) -> int:
    """Move the values below the pivot to the front of `low:high`, and say where they end."""
    for i in range(low, high):
        value = values[i]
        values[i], values[low] = values[low], value
        low += value < pivot
    return low


@kernel
def _filled(block: Lanes, fill: np.float32) -> Lanes:
    return where(block != block, fill, block)


@inline_kernel
def add_column(matrix: Standardised, feature: int, amount: np.float32, out: Floats) -> None:
    """Add a multiple of a standardised feature to `out`, up to a constant that the caller's centring removes."""
    columns = matrix.columns
    fill, centre, amount = matrix.fill[feature], matrix.centre[feature], amount * matrix.factor[feature]
    if columns.is_dense:
        for i in range(0, len(out), LANES):
            store(out, i, load(out, i) + (_filled(load(columns.dense, (feature, i)), fill) - centre) * amount)
    else:
        for entry in range(columns.starts[feature], columns.starts[feature + 1]):
            value = columns.values[entry]
            out[columns.samples[entry]] += (fill if np.isnan(value) else value) * amount


@inline_kernel
def are_copies(matrix: Standardised, first: int, second: int, weights: Floats, scratch: Floats) -> bool:
    """Whether two features are equal wherever `weights` is not zero. `scratch` needs two rows."""
    if matrix.centre[first] != matrix.centre[second] or matrix.factor[first] != matrix.factor[second]:
        return False
    for i in range(0, len(weights), LANES):
        store(scratch, (0, i), 0)
        store(scratch, (1, i), 0)
    add_column(matrix, first, np.float32(1), scratch[0])
    add_column(matrix, second, np.float32(1), scratch[1])
    differs = False
    for i in range(0, len(weights), LANES):
        differs |= any_lane((load(scratch, (0, i)) - load(scratch, (1, i))) * load(weights, i) != 0)
    return not differs


@allocating_kernel
def sparse_scratch(columns: Columns, n_samples: int) -> Floats:
    """What `multiply` works in. Each thread needs its own."""
    return aligned_zeros(0 if columns.is_dense else n_samples + 1, LANES)


@kernel
def multiply(matrix: Standardised, features: Ints, vectors: Floats, out: Floats, scratch: Floats) -> None:
    """Set `out[v, k]` to the product of `vectors[v]`, which must sum to zero, and feature `features[k]`."""
    if matrix.columns.is_dense:
        for start in range(0, vectors.shape[1], _SPAN):
            for first in range(0, len(vectors), _TILE):
                _multiply_tile(matrix, features, vectors, first, start, out)
    else:
        _multiply_sparse(matrix, features, vectors, out, scratch)


@allocating_kernel
def multiply_all(matrix: Standardised, features: Ints, vectors: Floats, out: Floats) -> None:
    """As `multiply`, where `features` are all of them in order."""
    if len(matrix.columns.stripes):
        for first in range(0, len(vectors), _TILE):
            _multiply_stripes(matrix, vectors, first, out)
    else:
        multiply(matrix, features, vectors, out, sparse_scratch(matrix.columns, vectors.shape[1]))


@kernel
def _multiply_stripes(matrix: Standardised, vectors: Floats, first: int, out: Floats) -> None:
    """With a feature in each lane, no lanes are summed. Among few samples that is half of a tile's work."""
    stripes, last = matrix.columns.stripes, len(vectors) - 1
    v0, v1, v2 = first, min(first + 1, last), min(first + 2, last)
    v3, v4, v5 = min(first + 3, last), min(first + 4, last), min(first + 5, last)
    for stripe in range(len(stripes)):
        k = stripe * LANES
        fill, centre, factor = load(matrix.fill, k), load(matrix.centre, k), load(matrix.factor, k)
        s0 = s1 = s2 = s3 = s4 = s5 = repeat(0)
        for i in range(stripes.shape[1] // LANES):
            block = _filled(load(stripes, (stripe, i * LANES)), fill) - centre
            s0 += block * vectors[v0, i]
            s1 += block * vectors[v1, i]
            s2 += block * vectors[v2, i]
            s3 += block * vectors[v3, i]
            s4 += block * vectors[v4, i]
            s5 += block * vectors[v5, i]
        store(out, (v0, k), s0 * factor)
        store(out, (v1, k), s1 * factor)
        store(out, (v2, k), s2 * factor)
        store(out, (v3, k), s3 * factor)
        store(out, (v4, k), s4 * factor)
        store(out, (v5, k), s5 * factor)


@kernel
def _multiply_tile(matrix: Standardised, features: Ints, vectors: Floats, first: int, start: int, out: Floats) -> None:
    """Take six vectors from `first` over one span of samples from `start`. A short tile repeats its last vector."""
    dense, last, end = matrix.columns.dense, len(vectors) - 1, min(start + _SPAN, vectors.shape[1])
    v0, v1, v2 = first, min(first + 1, last), min(first + 2, last)
    v3, v4, v5 = min(first + 3, last), min(first + 4, last), min(first + 5, last)
    for k in range(len(features)):
        feature = features[k]
        fill, centre, factor = matrix.fill[feature], matrix.centre[feature], matrix.factor[feature]
        s0 = s1 = s2 = s3 = s4 = s5 = repeat(0)
        for i in range(start, end, LANES):
            block = _filled(load(dense, (feature, i)), fill) - centre
            s0 += block * load(vectors, (v0, i))
            s1 += block * load(vectors, (v1, i))
            s2 += block * load(vectors, (v2, i))
            s3 += block * load(vectors, (v3, i))
            s4 += block * load(vectors, (v4, i))
            s5 += block * load(vectors, (v5, i))
        t0, t1, t2 = total(s0) * factor, total(s1) * factor, total(s2) * factor
        t3, t4, t5 = total(s3) * factor, total(s4) * factor, total(s5) * factor
        if start > 0:
            t0, t1, t2 = t0 + out[v0, k], t1 + out[v1, k], t2 + out[v2, k]
            t3, t4, t5 = t3 + out[v3, k], t4 + out[v4, k], t5 + out[v5, k]
        out[v0, k], out[v1, k], out[v2, k], out[v3, k], out[v4, k], out[v5, k] = t0, t1, t2, t3, t4, t5


@kernel
def _multiply_sparse(matrix: Standardised, features: Ints, vectors: Floats, out: Floats, by_sample: Floats) -> None:
    """With one vector in each lane of `by_sample`, a stored value costs one cache line. Its last row takes the sums."""
    columns, n_samples = matrix.columns, vectors.shape[1]
    for first in range(0, len(vectors), LANES):
        count = min(LANES, len(vectors) - first)
        for sample in range(n_samples):
            for lane in range(count):
                by_sample[sample, lane] = vectors[first + lane, sample]
        for k in range(len(features)):
            feature = features[k]
            fill = matrix.fill[feature]
            odd = even = repeat(0)  # two sums, so that one addition need not wait for the last
            for entry in range(columns.starts[feature], columns.starts[feature + 1]):
                value, block = columns.values[entry], load(by_sample, (columns.samples[entry], 0))
                odd, even = even + block * (fill if np.isnan(value) else value), odd
            store(by_sample, (n_samples, 0), (odd + even) * matrix.factor[feature])
            for lane in range(count):
                out[first + lane, k] = by_sample[n_samples, lane]
