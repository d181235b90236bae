"""The score within groups of samples, and whether it differs between them."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from biofs.base.errors import InputError
from biofs.base.options import stream
from biofs.base.types import Floats
from biofs.evaluation.statistics import Scored, resamples, widened
from biofs.kernels.meta import Z_95
from biofs.outcomes import Cohort
from biofs.outcomes.columns import MOST_CODES, labels

MOST_SUBGROUPS = 20
FEWEST_PEOPLE = 5  # in each class, or with an event


def levels_of(column: pd.Series) -> pd.Categorical:
    """The subgroups of an annotation column. A measurement is cut at its median."""
    if pd.api.types.is_numeric_dtype(column) and column.nunique() > MOST_CODES:
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
        middle = np.nanmedian(values)
        is_top = middle == np.nanmax(values)
        names = [f"{word} {middle:.4g}" for word in (("below", "from") if is_top else ("up to", "above"))]
        codes = np.where(np.isnan(values), -1, values >= middle if is_top else values > middle)
        return pd.Categorical.from_codes(codes, names)
    levels = pd.Categorical(labels(column))
    if not 2 <= (count := len(levels.categories)) <= MOST_SUBGROUPS:
        raise InputError(
            f"{column.name!r} has {count:,} distinct value{'s' * (count != 1)} in these samples, and subgroups need 2 "
            f"to {MOST_SUBGROUPS}.",
            "Choose another column.",
        )
    return levels


def subgroup_scores(scored: Scored, levels: pd.Categorical) -> pd.DataFrame:
    """A row per subgroup. One with too few patients has no score, and is left out of the test."""
    cohort, codes = scored.cohort, np.asarray(levels.codes)
    members = [np.flatnonzero(codes == code) for code in range(len(levels.categories))]
    parts = [cohort.take(rows) for rows in members]
    table = pd.DataFrame(
        {
            "n_samples": [len(part) for part in parts],
            "n_patients": [len(part if part.groups is None else np.unique(part.groups)) for part in parts],
        },
        pd.Index(levels.categories, name="subgroup", dtype=object),
    )
    figures = np.full((len(parts), 7), np.nan)
    usable = [code for code, part in enumerate(parts) if min(part.people().values()) >= FEWEST_PEOPLE]
    if usable:
        # Each is scored against its own spread, or it would earn credit for how it differs from the others.
        alone, drawn = {code: scored.take(members[code]) for code in usable}, resamples(cohort, stream(0))
        own = np.mean([[*map(each.cohort.with_fixed_spread().score, each.repeats)] for each in alone.values()], axis=1)
        draws = pd.DataFrame({code: each.in_turn(drawn.take(members[code])) for code, each in alone.items()})
        for at, code in enumerate(usable):
            low, high = draws[code].quantile([0.025, 0.975])
            figures[code, :3] = widened(own[at], low, high, parts[code])
        if len(usable) > 1:
            figures[usable, 3:] = _differences(own, draws.cov().to_numpy(copy=True), [parts[code] for code in usable])
    names = [*(f"{name}{end}" for name in ("score", "difference") for end in ("", "_low", "_high")), "p_value"]
    return table.join(pd.DataFrame(figures, table.index, names))


def _differences(scores: Floats, covariance: Floats, parts: list[Cohort]) -> Floats:
    """Each score less that of the largest subgroup, with its interval, and Wald's test that all are equal."""
    sizes = np.array([len(part) for part in parts])
    common, largest = float(np.average(scores, weights=sizes)), int(sizes.argmax())
    for at, part in enumerate(parts):  # a small subgroup with a perfect score would seem to have no variance
        low, high = part.outcome.least_interval(common, list(part.people().values()))
        covariance[at, at] = max(covariance[at, at], ((high - low) / (2 * Z_95)) ** 2)
    contrasts = np.eye(len(scores)) - np.eye(len(scores))[largest]
    differences, spread = contrasts @ scores, contrasts @ covariance @ contrasts.T
    statistic = differences @ np.linalg.pinv(spread) @ differences if np.isfinite(spread).all() else np.nan
    margins = Z_95 * np.sqrt(np.diag(spread))
    differences[largest] = np.nan
    p_values = np.full(len(scores), chdtrc(len(scores) - 1, statistic))
    return np.column_stack([differences, differences - margins, differences + margins, p_values])
