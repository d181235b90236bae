"""What the data say of a column: whether it goes with the outcome, and whether its samples resemble each other."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from biofs.base.threads import serial_blas
from biofs.base.types import Floats, Ints
from biofs.kernels.dense import dense_columns, residuals, standardised
from biofs.outcomes import Cohort, Outcome
from biofs.study.columns import Column
from biofs.study.values import MOST_PROFILES, Values

LEAST_SHARE = 0.1  # of the outcome's variance
FALSE_ALARMS = 0.005  # for each family of columns
SHUFFLES, MOST_UNITS = 2000, 1000
LEAST_LIKENESS = 0.1  # summed over a sample's partners: by how much more they correlate with it than others do
CROWD = 12  # a sample's neighbours from here on are taken to be other people


@dataclass(frozen=True)
class Association:
    """The largest share of a target's variance that a column explains, beyond chance."""

    column: Column
    share: float

    def __str__(self) -> str:
        return f"{self.column.name!r} ({self.share:.0%})"


def associations(columns: list[Column], cohort: Cohort) -> list[Association]:
    """The columns that clearly go with the outcome, strongest first."""
    cohort = replace(cohort, batch=None)
    found = (
        Association(column, explained(column, cohort, FALSE_ALARMS / len(columns), LEAST_SHARE)) for column in columns
    )
    return sorted((each for each in found if each.share), key=lambda each: -each.share)


def explained(column: Column, cohort: Cohort, level: float, least: float = 0.0) -> float:
    """The share of the outcome's variance within batches that a column explains; 0 if chance could, at this level."""
    # Numbers that name batches are labels, unless nearly every sample has its own, as in a run order.
    by_rank = column.is_measured and not (column.names_batches and column.is_crowded)
    values = column.numbers if by_rank else np.where(column.codes < 0, np.nan, column.codes)
    table = pd.DataFrame(cohort.outcome.targets()).assign(value=pd.Series(values).rank() if by_rank else values)
    if cohort.batch is not None:
        centred = table.columns[: None if by_rank else -1]
        table[centred] -= table[centred].groupby(cohort.batch).transform("mean")
    if cohort.groups is not None:
        # A patient's repeated samples are one piece of evidence.
        keys = [cohort.groups, cohort.outcome.strata(), *([] if by_rank else [column.codes])]
        table = table.groupby(keys).mean()
    table = table.dropna()
    if len(table) > MOST_UNITS:
        table = table.sample(MOST_UNITS, random_state=0)
    n, value = len(table), table.pop("value")
    if value.nunique() < 2 or not table.to_numpy().any() or (not by_rank and 2 * value.nunique() > n):
        return 0.0
    basis = standardised(value.to_numpy()[:, None]) if by_rank else pd.get_dummies(value).to_numpy(dtype=float)
    basis = basis / np.linalg.norm(basis, axis=0)
    freedom = 1 if by_rank else basis.shape[1] - 1
    targets = standardised(table.to_numpy()) / np.sqrt(n)
    shares = ((basis.T @ targets) ** 2).sum(axis=0).clip(max=1)
    best, left = shares.argmax(), n - 1 - freedom
    if left < 1:
        return 0.0
    adjusted = 1 - (1 - shares[best]) * (n - 1) / left
    if adjusted <= least or special.betainc(left / 2, freedom / 2, 1 - shares[best]) * len(shares) > level:
        return 0.0
    # The F test is too eager where a rare level meets a rare class, so shuffles have to confirm it.
    shuffled = np.random.default_rng(0).permuted(np.tile(targets[:, best], (SHUFFLES, 1)), axis=1)
    as_large = (((shuffled @ basis) ** 2).sum(axis=1) >= shares[best] - 1e-9).mean()
    return float(adjusted) if as_large <= max(level / len(shares), 1 / SHUFFLES) else 0.0


def share_outcome(codes: Ints, cohort: Cohort) -> bool:
    """Whether people with one code have the same outcome, beyond chance. Only then can splitting them flatter."""
    table = pd.DataFrame(standardised(cohort.outcome.targets()))[codes >= 0]
    units = table.groupby([codes[codes >= 0], np.asarray(cohort.groups)[codes >= 0]]).mean()
    by_code = units.groupby(level=0)
    pairs = float((by_code.size() * (by_code.size() - 1)).sum()) / 2
    agreement = ((by_code.sum() ** 2).sum() - (units**2).sum()).mean() / (2 * pairs) if pairs else 0.0
    return bool(agreement > 0.6 and agreement * np.sqrt(pairs) > 2.8)


def resemble(codes: Ints, values: Values | None, outcome: Outcome | None) -> bool:
    """Whether samples that share a code are more alike than their outcome explains. -1 is no code."""
    rows = np.flatnonzero(codes >= 0)
    if values is not None and len(codes) > MOST_PROFILES:  # a few samples from each of many codes stand for all
        rows = rows[np.argsort(codes[rows], kind="stable")]
        each = max(10, MOST_PROFILES // (codes.max() + 1))
        rows = rows[pd.Series(rows).groupby(codes[rows]).cumcount().to_numpy() < each][:MOST_PROFILES]
        values, outcome = values.take(rows), None if outcome is None else outcome.take(rows)
        size, codes, rows = len(codes) / (codes.max() + 1), codes[rows], np.arange(len(rows))
    else:
        size = len(rows) / (codes.max() + 1 or 1)
    if (profiles := _unit_profiles(values, outcome)) is None:
        return False
    by_code = pd.DataFrame(profiles[rows]).groupby(codes[rows])
    sums, counts = by_code.sum().to_numpy(), by_code.size().to_numpy()
    inside, across = (counts * (counts - 1)).sum() / 2, counts[1:] @ counts[:-1]
    if not inside or not across:
        return False
    # Neighbouring codes are the yardstick: they share a measurement's trend, or a run's drift, but not a patient.
    gap = ((sums**2).sum() - (profiles[rows] ** 2).sum()) / 2 / inside - (sums[1:] * sums[:-1]).sum() / across
    shuffled = np.random.default_rng(0).permutation(len(profiles))
    error = np.einsum("ij,ij->i", profiles[shuffled[1:]], profiles[shuffled[:-1]]).std() * np.hypot(
        inside**-0.5, across**-0.5
    )
    return bool(gap > 4.5 * error and gap * max(size - 1, 1) > LEAST_LIKENESS)


def alike_samples(values: Values | None, outcome: Outcome | None) -> Floats:
    """A code for each small set of samples that are as alike as one patient's; all NaN unless such sets are common."""
    profiles, n = _unit_profiles(values, outcome), 0 if values is None else values.X.shape[0]
    if profiles is None or n < 2 * CROWD:
        return np.full(n, np.nan)
    with serial_blas():
        likeness = profiles @ profiles.T
    ranked = -np.sort(-likeness, axis=1)[:, 1:]
    crowd = min(CROWD, n // 4)
    spread = 1.48 * np.median(np.abs(ranked - ranked[:, [n // 2]]), axis=1)
    # Among strangers, the nearest lies this many standard deviations beyond the crowd.
    by_chance = special.ndtri(1 - 0.5 / n) - special.ndtri(1 - crowd / n)
    stands_out = ranked[:, 0] - ranked[:, crowd] > (by_chance + 1.2) * spread
    if stands_out.mean() < 0.2:
        return np.full(n, np.nan)
    from scipy.cluster.hierarchy import fcluster, linkage

    cut = (np.median(ranked[stands_out, 0]) + np.median(ranked[:, crowd])) / 2 - np.median(spread) / 2
    tree = linkage(np.maximum(1 - likeness[np.triu_indices(n, 1)], 0), "average")
    return np.asarray(fcluster(tree, 1 - cut, "distance"), dtype=float)


def _unit_profiles(values: Values | None, outcome: Outcome | None) -> Floats | None:
    if values is None or (profiles := values.profiles) is None:
        return None
    with serial_blas():
        profiles = residuals(profiles, None if outcome is None else standardised(outcome.targets()))
    return np.asarray(profiles / np.maximum(np.linalg.norm(profiles, axis=1, keepdims=True), 1e-12))


def shared_gaps(values: Values | None, n: int) -> Ints:
    """A code for each set of samples that lack the very same features, as those of one platform or one plex do."""
    if values is None or not values.samples["missing"].any():
        return np.zeros(n, dtype=np.intp)
    gaps = np.isnan(dense_columns(values.X, slice(None, None, -(-values.X.shape[1] * n // 10**7))))
    gaps = gaps[:, (gaps.sum(axis=0) >= 6) & ((~gaps).sum(axis=0) >= 6)]
    patterns, counts = np.unique(np.packbits(gaps, axis=0), axis=1, return_counts=True)
    repeated = np.unpackbits(patterns[:, counts >= 3], axis=0, count=n)
    return (
        np.asarray(np.unique(repeated, axis=0, return_inverse=True)[1]).ravel() if repeated.size else np.zeros(n, int)
    )
