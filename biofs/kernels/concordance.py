"""Counting the pairs behind Harrell's concordance index."""

import numpy as np
from numba import njit

from biofs.base.types import Floats


@njit(cache=True, nogil=True)
def concordant_pairs(time: Floats, event: Floats, risk: Floats) -> tuple[float, float]:
    ordered, pairs = 0.0, 0.0
    for i in np.flatnonzero(event):
        for j in range(len(time)):
            if time[j] > time[i] or (time[j] == time[i] and not event[j]):
                ordered += (risk[i] > risk[j]) + 0.5 * (risk[i] == risk[j])
                pairs += 1
    return ordered, pairs
