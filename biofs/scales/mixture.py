"""Noticing a matrix that was joined by hand from assays on different scales."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import maximum_filter1d

from biofs.base.types import Array, Floats, Ints, Matrix
from biofs.scales.detection import LARGEST_LOG, WIDEST_PANEL, detect_in_any_unit, detect_transform, is_whole
from biofs.scales.logs import some_rows

LINEAR, LOGGED, BETA = "linear", "log-scale", "beta"
RUN = 16  # adjacent features; fewer that stand apart are more likely clinical columns
ABRUPT = 0.75  # the change in the share of features with some trait, from one run to the next
FEWEST_SAMPLES = 8


def scale_sets(X: Matrix) -> dict[str, Ints]:
    """The features on each scale, if there are several scales."""
    if X.shape[0] < FEWEST_SAMPLES or is_whole(X):
        return {}
    values = some_rows(X)
    kinds = _by_runs(values)
    for kind in set(kinds) - {LOGGED, BETA}:
        columns = np.flatnonzero(kinds == kind)
        if (signed := _signed(values if len(columns) == len(kinds) else values[:, columns])).any():
            kinds[columns] = np.where(signed, LOGGED, LINEAR)
    return {str(kind): np.flatnonzero(kinds == kind) for kind in dict.fromkeys(kinds)} if len(set(kinds)) > 1 else {}


def _by_runs(values: Floats) -> Array:
    """Each feature's scale, judged over the stretches between abrupt changes; all empty if there is one scale."""
    low, high, count = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0), values.shape[1]
    whole, kinds = ~(values > np.floor(values)).any(axis=0), np.full(count, "", dtype=object)
    if count < 2 * RUN:
        return kinds
    sums = np.pad(np.cumsum([low < 0, high > LARGEST_LOG, high <= 1, whole], axis=1), ((0, 0), (1, 0)))
    changes = np.abs(sums[:, 2 * RUN :] - 2 * sums[:, RUN:-RUN] + sums[:, : -2 * RUN]) / RUN
    strength = changes.sum(axis=0) * (changes.max(axis=0) >= ABRUPT) * (1 - 1e-9 * np.arange(changes.shape[1]))
    if not len(cuts := np.flatnonzero((strength > 0) & (strength == maximum_filter1d(strength, 2 * RUN - 1))) + RUN):
        return kinds
    # In a table that is sorted by abundance, a trait ends while the values only slide.
    size = np.fmax(high, -low)
    sides = [[np.median(np.nan_to_num(size[start : start + RUN])) for start in (cut - RUN, cut)] for cut in cuts]
    cuts = cuts[(np.max(sides, axis=1) > 3 * np.min(sides, axis=1)) | (changes[3, cuts - RUN] >= ABRUPT)]
    for start, stop in pairwise([0, *cuts, count]) if len(cuts) else ():
        kinds[start:stop] = _kind(values[:, start:stop])
    if LINEAR not in set(kinds) and BETA not in set(kinds):
        kinds[:] = ""
    elif len(told := np.flatnonzero(kinds != "")):  # a stretch that cannot be told goes with the linear features
        kinds[kinds == ""] = LINEAR if LINEAR in set(kinds) else kinds[told[0]]
    return kinds


def _kind(values: Floats) -> str:
    values = values[:, :: -(-values.shape[1] // WIDEST_PANEL)]
    name = detect_in_any_unit(values, detect_transform(values))
    if name in ("counts", "proportions") or _are_large(values):
        return LINEAR
    # Silent genes and rare taxa are small too, but are mostly 0.
    is_measured = ((values != 0).mean(axis=0) >= 0.7).mean() >= 0.9
    return "" if name == "log" or not is_measured else BETA if name == "beta" else LOGGED


def _are_large(values: Floats) -> bool:
    return bool((values > 100).mean() > 0.01)


def _signed(values: Floats) -> Array:
    """The features that are centred or logged, where the others are linear amounts."""
    low, high, below = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0), (values < 0).mean(axis=0)
    signed, small = below > 0.1, (low < 0) & (np.fmax(high, -low) <= LARGEST_LOG)
    # Subtracting a background leaves negatives in every share, and in large features as well.
    if small.any() and small.sum() >= 0.9 * (low < 0).sum() and np.median((-low / (high - low + 1e-30))[small]) > 0.15:
        signed |= small
    elif ((below > 0) & ~signed).sum() > max(3, signed.sum() / 4):
        signed[:] = False
    if not signed.any() or signed.all():
        return np.zeros(len(signed), dtype=bool)
    return np.asarray(signed & (detect_transform(values) in ("log2", "counts") or _are_large(values[:, ~signed])))
