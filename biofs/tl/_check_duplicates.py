"""Samples whose values are exact copies, found in linear time."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from biofs.base.types import Array, Ints, Matrix
from biofs.kernels.dense import blocks, column_blocks
from biofs.study.matrix import _bits

MOST_COINCIDING = 200  # with more features than this, samples are not taken to agree by chance


def duplicate_groups(X: Matrix, groups: Ints | None = None) -> Ints:
    """A code for each sample, in order of appearance, that exact copies share.

    Samples with no value but 0 or NaN are not copies of each other. Nor are any, where the features are so few and
    so coarse that about as many samples would agree by chance.

    Parameters
    ----------
    X
        Samples x features, dense or CSR. Values are compared in single precision.
    groups
        Codes from 0, such as patients. Their samples share a code too, so a copy joins two patients.
    """
    n = X.shape[0]
    digests = _digests(X)
    codes = pd.factorize(digests)[0]
    repeated = np.flatnonzero(np.bincount(codes)[codes] > 1)
    for part in blocks(len(repeated), X.shape[1]):
        block = X[repeated[part]]
        is_empty = np.asarray((abs(block) > 0).sum(axis=1)).ravel() == 0
        codes[repeated[part][is_empty]] = n + repeated[part][is_empty]
    n_copies = n - len(np.unique(codes))
    if n_copies and X.shape[1] <= MOST_COINCIDING and _pairs_by_chance(X) > 0.01 * n_copies:
        codes = np.arange(n)
    if groups is not None:
        links = sparse.coo_array((np.ones(n), (codes, 2 * n + groups)), shape=(2 * n + groups.max() + 1,) * 2)
        codes = connected_components(links, directed=False)[1][codes]
    return np.asarray(pd.factorize(codes)[0])


def _digests(X: Matrix) -> Array:
    """A 64-bit digest of each row, whatever the storage."""
    keys = np.random.default_rng(0).integers(2**64, size=X.shape[1], dtype=np.uint64) | np.uint64(1)

    def mixed(values: Array) -> Array:
        bits = _bits(values)
        bits ^= bits >> np.uint64(20)  # small whole numbers end in zeros, which would waste the digest's low bits
        return bits

    if not sparse.issparse(X):
        return np.concatenate([mixed(X[rows]) @ keys for rows in blocks(*X.shape)])
    parts = (X[rows] for rows in blocks(X.shape[0], X.nnz // X.shape[0]))
    return np.concatenate([sparse.csr_array((mixed(p.data), p.indices, p.indptr), shape=p.shape) @ keys for p in parts])


def _pairs_by_chance(X: Matrix) -> float:
    """How many pairs of samples would agree throughout if the features were independent."""
    n = X.shape[0]
    pairs = n * (n - 1) / 2
    for _, block in column_blocks(X):
        for values in block.T:
            pairs *= float(((np.unique(values, return_counts=True)[1] / n) ** 2).sum())
    return float(pairs)
