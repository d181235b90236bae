"""Values that are the outcome in disguise."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import gammaln, ndtr

from biofs.base.errors import listing
from biofs.base.types import Array, Bools, Floats, Ints
from biofs.kernels.dense import dense_columns, standardised
from biofs.outcomes import Outcome
from biofs.study.settings import PROBLEM, Finding
from biofs.study.values import FEWEST_FEATURES, Values

CANDIDATES = 10  # for each view of the outcome
# Shares of variance. A measured marker needs classes 14 standard deviations apart to reach the first.
NOISY_COPY, EXACT_COPY, CODED_COPY = 0.98, 0.998, 0.8
FEWEST_FOR_NOISY, MOST_NOISY = 20, 5
LOG_TOP, LINEAR_TOP = 25, 1000  # a sample's highest value is below the one on a log scale, above the other if linear
LUCK = 1e-3  # the chance that some feature repeats the outcome by accident


def outcome_in_features(outcome: Outcome, values: Values, harmless: Bools) -> Iterator[Finding]:
    n, p = values.X.shape
    strata = outcome.strata()
    observed = outcome.table().select_dtypes(["number", "bool"]).to_numpy(dtype=np.float64)
    views = np.c_[outcome.targets(), observed]
    views = views[:, [_log_orders(view) > np.log(p / LUCK) for view in views.T]]
    if not views.size:
        return
    strength = np.abs(values.correlations.against(np.c_[views, _ranks(views)]))
    columns = np.unique(np.argpartition(-strength, min(CANDIDATES, p) - 1, axis=0)[:CANDIDATES])
    raw = dense_columns(values.X, columns)
    candidates, table = standardised(raw), pd.DataFrame(raw)
    linear = ((candidates.T @ standardised(views) / n) ** 2).max(axis=1)
    monotone = ((standardised(_ranks(candidates)).T @ standardised(_ranks(views)) / n) ** 2).max(axis=1)
    # Classes coded 1, 2, 3 in any order follow no one target, but hardly vary within a class.
    between = table.groupby(strata).transform("mean").where(table.notna()).var() / table.var()
    between = between.where(table.count() > n / 2).fillna(0).to_numpy() * (_log_orders(strata) > np.log(p / LUCK))
    share = np.maximum(linear, between)
    is_leak = np.maximum(share, monotone) >= EXACT_COPY
    # Many features that strong are two tissues or cell lines, not a stray column.
    if n >= FEWEST_FOR_NOISY and (share >= NOISY_COPY).sum() <= MOST_NOISY:
        is_leak |= share >= NOISY_COPY
    is_coded = (between >= CODED_COPY) & (table.nunique().to_numpy() <= len(np.unique(strata)))
    if is_coded.any() and values.scale != "counts":
        usual = pd.DataFrame(dense_columns(values.X, slice(None, None, max(1, p // 20)))).nunique().median()
        is_leak |= is_coded & (usual > n / 2)
    if outcome.has_classes and values.scale != "counts":
        is_leak |= [_is_cut(column, strata, p) for column in raw.T]
    if (is_leak := is_leak & ~harmless[columns]).any():
        yield Finding(
            "outcome_in_features",
            PROBLEM,
            f"The outcome seems to be among the features: it is all but repeated by "
            f"{listing(values.features[columns[is_leak]])}. A model that uses this scores well and tells nothing.",
            "Leave it out with exclude= (--exclude); or, if it was measured without knowing the outcome, name it in "
            "features= (--features).",
        )


def _is_cut(column: Floats, classes: Ints, n_features: int) -> bool:
    """Whether the classes are this feature cut at a threshold: they meet without overlap, where a marker's would."""
    known = ~np.isnan(column)
    if known.mean() < 0.9 or len(np.unique(column[known])) < known.sum() / 4:
        return False
    parts = sorted((column[known & (classes == each)] for each in np.unique(classes[known])), key=np.median)
    if len(parts) < 2 or any(low.max() >= high.min() or not low.std() for low, high in pairwise(parts)):
        return False
    if column[known].min() > 0:  # a skewed marker's classes lie further apart than they seem
        parts = max(parts, [np.log(part) for part in parts], key=lambda each: -_expected_overlap(each))
    return _expected_overlap(parts) > 4 and _log_orders(classes) > np.log(n_features / LUCK)


def _expected_overlap(parts: list[Floats]) -> float:
    """How many samples would lie on the wrong side if each class were normal."""
    gaps = (
        (len(low) + len(high), (high.mean() - low.mean()) / (low.std() + high.std())) for low, high in pairwise(parts)
    )
    return float(sum(count * ndtr(-gap) for count, gap in gaps))


def _ranks(values: Floats) -> Floats:
    return np.asarray(pd.DataFrame(values).rank())


def _log_orders(values: Array) -> float:
    """The log of the number of ways to deal these values to the samples."""
    return float(gammaln(len(values) + 1) - gammaln(np.unique(values, return_counts=True)[1] + 1).sum())


def mixed_scales(values: Values, names: pd.Index, fewest: int = 3) -> Iterator[Finding]:
    """Some samples are logged and others are not. Fewer than `fewest` may just have failed."""
    logged, linear = (values.highest > 0) & (values.highest < LOG_TOP), values.highest > LINEAR_TOP
    if min(logged.sum(), linear.sum()) < fewest or (logged | linear).mean() <= 0.9 or values.scale == "counts":
        return
    if values.X.shape[1] >= FEWEST_FEATURES and values.samples["nonzero"].median() > values.X.shape[1] / 2:
        yield Finding(
            "mixed_scales",
            PROBLEM,
            f"The samples seem to be on two scales: {logged.sum():,} stay below {LOG_TOP}, as logs do "
            f"({listing(names[logged], 3)}), and {linear.sum():,} pass {LINEAR_TOP:,}. "
            "Every feature then tells the two sets apart.",
            "Bring all the samples to one scale, name the sets with studies= (--studies), or keep one with --where.",
        )


def filled_by_class(outcome: Outcome, values: Values) -> Iterator[Finding]:
    """Gaps that were filled with each class's own mean or median carry the class."""
    if not outcome.has_classes or values.scale == "counts":
        return
    table = dense_columns(values.X, slice(None, None, -(-len(outcome) * len(values.features) // 10**6) or 1))
    fills = np.array([_fills(table[outcome.strata() == each]) for each in np.unique(outcome.strata())])
    is_filled = ~np.isnan(fills).any(axis=0) & (np.ptp(fills, axis=0) > 0)
    if is_filled.sum() >= max(3, table.shape[1] / 100):
        yield Finding(
            "filled_by_class",
            PROBLEM,
            f"Missing values seem to have been filled with each class's own mean or median, in {is_filled.mean():.0%} "
            "of the features. That writes the outcome into the values.",
            "Use the table as it was before, with its gaps: biofs fills them without the outcome.",
        )


def _fills(table: Floats) -> Floats:
    """For each column, the only value that is repeated, if it is the column's mean or median; otherwise NaN."""
    ranked, fills = np.sort(table, axis=0), np.full(table.shape[1], np.nan)
    repeats = (ranked[1:] == ranked[:-1]).sum(axis=0)
    columns = np.flatnonzero((ranked[2:] == ranked[:-2]).any(axis=0))
    ranked, repeats = ranked[:, columns], repeats[columns]
    for centre in (np.median(ranked, axis=0), ranked.mean(axis=0)):
        nearest = np.take_along_axis(ranked, np.abs(ranked - centre).argmin(axis=0)[None], axis=0)[0]
        count, is_inside = (ranked == nearest).sum(axis=0), (ranked[0] < nearest) & (nearest < ranked[-1])
        is_alone = (count >= 3) & (repeats - count < (len(table) - count) / 20 - 0.5)
        is_fill = is_alone & is_inside & (np.abs(nearest - centre) < ranked.std(axis=0) / 100)
        fills[columns[is_fill]] = nearest[is_fill]
    return fills
