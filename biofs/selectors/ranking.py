"""Putting features in order, when several targets each have their own."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from biofs.base.types import Bools, Floats, Ints
from biofs.kernels.correlations import DECIMALS


def interleaved(rankings: Sequence[Ints]) -> Ints:
    """Every ranking's first, then every ranking's second, and so on, without repeats."""
    turn = np.concatenate([np.arange(len(ranking)) for ranking in rankings])
    return np.asarray(pd.unique(np.concatenate(rankings)[np.argsort(turn, kind="stable")]), dtype=np.intp)


def by_score(scores: Floats, eligible: Bools) -> Ints:
    """The eligible features, best first, with the targets (columns of `scores`) taking turns. Ties keep their order."""
    features = np.flatnonzero(eligible)
    return interleaved([features[np.argsort(-each[features].round(DECIMALS), kind="stable")] for each in scores.T])
