"""Telling a matrix's scale from its values."""

import numpy as np

from biofs.base.types import Floats, Matrix
from biofs.kernels.dense import stored_values
from biofs.scales.bounded import LAST_CYCLE
from biofs.scales.gaps import SURE_TREND, Seen
from biofs.scales.logs import power_of_ten, some_rows

LEAST_WHOLE = 0.3  # intensities with one decimal are whole a tenth of the time
LARGEST_LOG = 64
FAR_BELOW = 4  # standard deviations
MOST_FOREIGN = 10  # columns
WIDEST_PANEL = 2000  # features; in anything wider, small values are weakly expressed genes


def is_whole(X: Matrix) -> bool:
    """Whether every known value is a whole number from 0 up."""
    return not any(((part < 0) | (part > np.floor(part))).any() for part in stored_values(X))


def broad_kind(X: Matrix) -> str:
    """`"counts"` for whole numbers, `"log2"` for large linear values, `"none"` for anything else."""
    if is_whole(X):  # up to 2, these are genotypes or presence calls
        return "counts" if any((part > 2).any() for part in stored_values(X)) else "none"
    values = some_rows(X)
    lowest, highest = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    if not (highest > 100 or highest - lowest > 50):
        return "none"
    q01, q25, q99 = np.quantile(np.sort(values[~np.isnan(values)]), [0.01, 0.25, 0.99])  # sorted, it is quicker
    is_linear = q99 > 100 or (highest - lowest > 50 and q25 > 0)  # GEO2R's test
    is_centred = -q01 > 0.1 * q99  # a floor at 0 would wipe out half of such data
    # RSEM and salmon share out ambiguous reads, which leaves many counts whole and the others not.
    if is_linear and lowest >= 0 and (values[values > 2] % 1 == 0).mean() > LEAST_WHOLE:
        return "counts"
    return "log2" if is_linear and not is_centred else "none"


def detect_transform(X: Matrix) -> str:
    """The name of the transform that suits these values."""
    if is_whole(X) and broad_kind(X) == "none":
        return "none"
    everything = some_rows(X)
    values = _without_foreign(everything)
    if not (values > 0).any():
        return "none"
    kind, has_negatives = broad_kind(X if values is everything else values), bool((values < 0).any())
    if kind == "counts" and any((part < 0).any() for part in stored_values(X)):
        kind = broad_kind(X)
    if kind == "counts" and not _are_rounded_intensities(values):
        return kind
    if not has_negatives and (_are_shares(everything) or _are_shares(values)):
        return "proportions"
    if kind != "none":
        return "concentrations" if has_small_amounts(values) else "log2"
    if has_negatives or is_whole(values):
        return "none"
    if _are_betas(values):
        return "beta"
    if _are_cycles(values):
        return "ct"
    return "concentrations" if _are_skewed(values) else "none"


def detect_in_any_unit(X: Matrix, name: str) -> str:
    """Amend that `name` for one of several assays, whose unit must not matter: by the values' shape, not their size."""
    if name in ("proportions", "beta", "ct") or (name == "none" and is_whole(X)):
        return name
    values = some_rows(X)
    if -np.fmin.reduce(values, axis=None) > 0.1 * np.fmax.reduce(values, axis=None):  # which spares the quantile
        return "none"
    if not len(positive := values[values > 0]) or -np.nanmin(values) > 0.1 * np.quantile(positive, 0.99):
        return "none"
    if (
        name == "counts"
        and not (values < 0).any()
        and (positive <= 10).mean() > 0.005
        and (is_whole(X) or _are_skewed(values))
    ):
        return name
    if (values == 0).mean() > 0.5 and _are_shares(values / power_of_ten(np.median(np.nansum(values, axis=1)))):
        return "proportions"
    plain, logged = _skews(values)
    is_unclear = np.isnan(plain) or is_whole(X) or (plain > 0.3 and abs(logged) < plain / 3)  # then size must tell
    return "log" if _are_skewed(values) or _vary_in_proportion(values) or (is_unclear and name != "none") else "none"


def has_small_amounts(values: Floats) -> bool:
    """Whether adding 1 would flatten a fair part of a panel's well-measured features."""
    if values.shape[1] > WIDEST_PANEL or (values < 0).any():
        return False
    measured = _well_measured(values)
    return bool(measured.size) and bool((np.nanmedian(measured, axis=0) < 1).mean() >= 0.1)


def zeros_are_gaps(logs: Floats) -> bool:
    """Whether 0 stands for "not quantified": on a log scale, most zeros lie far below their feature."""
    zeros = logs == 0
    if not 0 < zeros.mean() < 2 / 3 or (logs < 0).mean() > 0.01 or is_whole(logs):
        return False
    seen = Seen.of(logs, zeros=True)
    varies = seen.spread > 0
    if not varies.any():
        return False
    is_far = seen.mean > FAR_BELOW * np.maximum(seen.spread, np.quantile(seen.spread[varies], 0.5))
    return bool(zeros[:, is_far].sum() > zeros[:, varies].sum() / 2)


def _without_foreign(values: Floats) -> Floats:
    """Less the few columns that are unlike the rest, as clinical ones are, or that were blanked for being so."""
    highest = np.fmax.reduce(values, axis=0)
    whole = ~(values > np.floor(values)).any(axis=0)
    traits = (~whole, whole & (highest > 0), highest > 1, highest > LARGEST_LOG, highest == 0)
    few = [trait for trait in traits if 0 < trait.sum() <= min(MOST_FOREIGN, (highest > 0).sum() / 8)]
    return values[:, ~np.any(few, axis=0)] if few else values


def _are_rounded_intensities(values: Floats) -> bool:
    """Counts run all the way down to 0, and are as often whole when small as when large."""
    least = values[values > 0].min()
    has_gaps = ((values == 0) | np.isnan(values)).mean() > 0.01
    small = values[(values > 2) & (values < 100)]
    is_rounded = len(small) > 100 and (small % 1 == 0).mean() < LEAST_WHOLE / 2
    return bool(least >= (50 if has_gaps else 1000) or is_rounded)


def _are_shares(values: Floats) -> bool:
    """Each sample adds up to 1 or 100, or to somewhat less once rare parts were dropped."""
    low, middle, high = np.quantile(np.nansum(values, axis=1), [0.25, 0.5, 0.95])
    wholes = [whole for whole in (1, 100) if high <= 1.01 * whole]
    if any(low >= 0.99 * whole for whole in wholes):
        return True
    is_near = any(middle > 0.7 * whole for whole in wholes)
    return bool(is_near and values.shape[1] >= 10 and np.nanmedian(values) < np.nanmean(values) / 2)


def _are_betas(values: Floats) -> bool:
    """Within 0 and 1, with some sites mostly methylated and others mostly not."""
    if np.nanmax(values) > 1 or (values == 0).mean() > 0.5:
        return False
    # Features that were each scaled to run from 0 to 1 are no methylation.
    is_rescaled = ((np.fmin.reduce(values, axis=0) == 0) & (np.fmax.reduce(values, axis=0) == 1)).mean() > 0.9
    means = Seen.of(values).mean
    return bool(not is_rescaled and (means > 0.7).mean() > 0.05 and (means < 0.3).mean() > 0.05)


def _are_cycles(values: Floats) -> bool:
    """Log intensities have the same range, but lose their lowest values and not their highest."""
    if not 30 <= (high := np.nanmax(values)) <= 50 or (np.nanquantile(values, [0.01, 0.5]) < [5, 18]).any():
        return False
    return bool((high in (LAST_CYCLE, 45) and (values == high).mean() > 0.01) or Seen.of(values).trend() > SURE_TREND)


def _are_skewed(values: Floats) -> bool:
    """Whether the values have the long upper tail of linear amounts, which a logarithm would have taken away."""
    values = values[:, :: -(-values.shape[1] // WIDEST_PANEL)]
    if not (values > 0).any():
        return False
    middle, top = np.quantile(np.sort(values[values > 0]), [0.5, 0.99])
    if top > 30 * middle:
        return True
    plain, logged = _skews(values)
    return plain > 0.7 and abs(logged) < plain / 3


def _vary_in_proportion(values: Floats) -> bool:
    """Whether the higher features vary by as much more as they are higher, which logs never do."""
    measured = _well_measured(values[:, :: -(-values.shape[1] // WIDEST_PANEL)])
    means, spreads = np.nanmean(measured, axis=0), np.nanstd(measured, axis=0)
    upper = (means >= np.median(means) if len(means) else means > 0) & (spreads > 0)
    if upper.sum() < 8 or np.ptp(np.log2(means[upper])) < 1:
        return False
    x, y = np.log(means[upper]), np.log(spreads[upper])
    return bool(np.corrcoef(x, y)[0, 1] > 0.8 and np.polyfit(x, y, 1)[0] > 0.75)


def _skews(values: Floats) -> tuple[float, float]:
    """A typical feature's skewness, as it is and logged; NaN if too few are well measured."""
    measured = _well_measured(values := values[:, :: -(-values.shape[1] // WIDEST_PANEL)])
    if len(values) < 8 or measured.shape[1] < values.shape[1] / 2:
        return np.nan, np.nan
    # The weakest features of log(x + 1) are still nearly linear.
    means = np.nanmean(measured, axis=0)
    upper = measured[:, means >= np.median(means)]
    return _skewness(upper), _skewness(np.log(upper))


def _well_measured(values: Floats) -> Floats:
    """The features that are mostly positive, with NaN elsewhere."""
    measured = values[:, (values > 0).mean(axis=0) >= 0.7]
    return np.where(measured > 0, measured, np.nan)


def _skewness(values: Floats) -> float:
    centred = values - np.nanmean(values, axis=0)
    spread = np.maximum(np.nanmean(centred**2, axis=0), 1e-100) ** 1.5
    return float(np.median(np.nanmean(centred**2 * centred, axis=0) / spread))
