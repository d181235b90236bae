"""Patients who appear in two studies, known by their values."""

from itertools import combinations

import numpy as np
import pandas as pd

from biofs.base.threads import serial_blas
from biofs.base.types import Floats, Ints
from biofs.kernels.dense import dense_columns
from biofs.study.copies import linked
from biofs.study.values import Values

FEWEST_FEATURES, MOST_FEATURES, MOST_PAIRS = 50, 1000, 10**8
SUBTYPES = 10  # so many leading components are what strangers have in common
LEAST_MATCH, LEAST_GAP = 0.4, 4.0  # a correlation, and the standard deviations by which it stands out


def study_profiles(values: Values, studies: Ints | None) -> Floats | None:
    """What is each sample's own, once its study and the common subtypes are taken away, as unit vectors."""
    n, p = values.X.shape
    if p < FEWEST_FEATURES or n * n > 2 * MOST_PAIRS:
        return None
    from sklearn.utils.extmath import randomized_svd

    ranks = (
        pd.DataFrame(dense_columns(values.X, slice(None, None, -(-p // MOST_FEATURES)))).groupby(studies).rank(pct=True)
    )
    centred = (ranks - ranks.groupby(studies).transform("mean")).fillna(0).to_numpy()
    with serial_blas():
        left, sizes, right = randomized_svd(centred, min(SUBTYPES, n // 10 + 1, p // 20), random_state=0)
        own = centred - left * sizes @ right
    return np.asarray(own / np.maximum(np.linalg.norm(own, axis=1, keepdims=True), 1e-12))


def matches_across(profiles: Floats, studies: Ints) -> Ints:
    """Codes that link two studies' samples which are each other's best match, and by far."""
    starts, ends = [], []
    for first, second in combinations([np.flatnonzero(studies == each) for each in np.unique(studies)], 2):
        with serial_blas():
            likeness = profiles[first] @ profiles[second].T
        best, spread = likeness.argmax(axis=1), 1.48 * np.median(np.abs(likeness))
        ranked = -np.sort(-likeness, axis=1)
        runner_up = ranked[:, min(2, len(second) - 1)]  # the second best may be the same patient's other sample
        is_match = (ranked[:, 0] > LEAST_MATCH) & (ranked[:, 0] - runner_up > LEAST_GAP * spread)
        starts.append(first[is_match])
        ends.append(second[best[is_match]])
    return linked(len(studies), np.concatenate(starts), np.concatenate(ends))


def agree_across(codes: Ints, profiles: Floats, studies: Ints) -> bool:
    """Whether samples with one id in different studies are alike, as they are not if each study numbers its own."""
    rows = np.flatnonzero(codes >= 0)
    rows = rows[np.lexsort((studies[rows], codes[rows]))]
    is_pair = (np.diff(codes[rows]) == 0) & (np.diff(studies[rows]) != 0)
    likeness = np.einsum("ij,ij->i", profiles[rows[:-1][is_pair]], profiles[rows[1:][is_pair]])
    strangers = np.einsum("ij,ij->i", profiles[:-1], profiles[np.random.default_rng(0).permutation(len(codes))[1:]])
    return bool(likeness.mean() > max(0.1, 4 * strangers.std() / np.sqrt(len(likeness))))
