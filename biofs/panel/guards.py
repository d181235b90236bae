"""Checks that a new cohort is on the panel's scale. Each gives the fault that it finds, or the empty text."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from biofs.base.errors import InputError, listing
from biofs.base.types import Bools, Floats, Matrix
from biofs.kernels.dense import dense_columns, stored_values, tally
from biofs.panel.schema import FrozenTransform, Term
from biofs.scales import TRANSFORMS, Transform, detect_transform
from biofs.scales.detection import broad_kind, is_whole
from biofs.scales.gaps import Seen
from biofs.scales.logs import SMALLEST_SHARE

FEATURES_TO_TELL_SCALE = 100
SPREAD_SAMPLES, SPREAD_FACTOR = 10, 4
STILL_SAMPLES = 8
FEWEST_LANDMARKS = 8
CASE_MIX = 1.0  # standard deviations by which one class alone moves every marker its own way
ALIGN = "Put them on the panel's scale with align=True (--align), which assumes a like mix of cases."
ADVICE = (
    "Give the data as the panel's training data were given. If they are, and the difference is real, "
    "use check_scale=False (--no-check-scale)."
)
# Usual slips with values that a panel takes as they are, and the factor that would undo each.
SLIPS: dict[str, float] = {
    "natural logarithms where it was trained on log2": 1 / np.log(2),
    "log2 where it was trained on natural logarithms": np.log(2),
    "log10 where it was trained on log2": 1 / np.log10(2),
    "log2 where it was trained on log10": np.log10(2),
}


def refuse(fault: str, can_align: bool = True) -> None:
    if fault:
        advice = f"{ALIGN} Or else g{ADVICE[1:]}" if can_align else ADVICE
        raise InputError(f"These data are on another scale than the panel's: {fault}.", advice)


def matrix_fault(transform: FrozenTransform, X: Matrix, features: pd.Index) -> str:
    """What the whole matrix shows."""
    return _other_kind(transform, X) or _other_base(transform, X, features)


def _other_base(transform: FrozenTransform, X: Matrix, features: pd.Index) -> str:
    columns = np.flatnonzero(features.isin(list(transform.landmarks)))
    if len(columns) < FEWEST_LANDMARKS:
        return ""
    marks = [transform.landmarks[name] for name in features[columns]]
    found, (mean, spread) = Seen.of(X[:, columns]).mean, np.array([(each.mean, each.spread) for each in marks]).T

    def misfit(factor: float) -> float:
        return float(np.median(np.nan_to_num(np.abs(found * factor - mean) / spread)))

    return _slip(misfit, 0.15 + 1.5 / np.sqrt(X.shape[0]), mean / spread)


def _slip(misfit: Callable[[float], float], tolerated: float, heights: Floats) -> str:
    """The base of logarithm that would explain a misfit. `heights` are the training means, in standard deviations."""
    if np.median(np.abs(heights)) < 0.75:
        return ""  # any shift of centred values would shrink with them
    slip = min(SLIPS, key=lambda each: misfit(SLIPS[each]))
    return f"they look like {slip}" if misfit(1) > max(tolerated, 2.5 * misfit(SLIPS[slip])) else ""


def _other_kind(transform: FrozenTransform, X: Matrix) -> str:
    is_wide = X.shape[1] >= FEATURES_TO_TELL_SCALE
    if transform.name == "proportions" and transform.units and is_wide:
        whole, total = next(iter(transform.units.values())) / SMALLEST_SHARE, np.median(tally(X, 1)[0])
        if not whole / 50 < total < 10 * whole:
            return f"a sample adds up to {total:.3g}, and did to {whole:.3g} in training"
    if transform.name == "beta" and np.mean([((part < -0.1) | (part > 1.1)).mean() for part in stored_values(X)]) > 0.2:
        return "they do not lie between 0 and 1, and it was trained on beta values"
    if not (is_wide or transform.name == "counts" == transform.detected):
        return ""
    # Only the broad kinds are compared: a subset of features can look like another fine one.
    found = detect_transform(X)
    if transform.detected == "log2" and X.shape[0] < 5 and found == "counts" and not is_whole(X):
        return ""  # too few small values to tell rounded intensities from estimated counts
    if transform.name == "counts" and found in ("log2", "concentrations", "proportions"):
        return ""  # such as CPM: the references tell a sample's size in any unit
    if (trained := _broad_kinds(transform.detected)) & _broad_kinds(found) or broad_kind(X) in trained:
        return ""
    return f"they look like {TRANSFORMS[found].suits}, and it was trained on {TRANSFORMS[transform.detected].suits}"


def _broad_kinds(name: str) -> set[str]:
    return {name} if name in ("counts", "log2") else {"log2", "none"} if name == "concentrations" else {"none"}


@dataclass(frozen=True)
class Inputs:
    """A cohort's filled values beside their training figures, all in training standard deviations from the mean."""

    values: Floats
    low: Floats
    high: Floats
    terms: list[Term]

    @classmethod
    def of(cls, values: Floats, terms: list[Term]) -> Self:
        fill, mean, scale, low, high = np.array([(t.fill, t.mean, t.scale, t.low, t.high) for t in terms]).T
        filled = np.where(np.isnan(values), fill, values)
        return cls((filled - mean) / scale, (low - mean) / scale - 1e-4, (high - mean) / scale + 1e-4, terms)

    @property
    def slack(self) -> float:
        """Three standard errors of a mean."""
        return float(3 / np.sqrt(len(self.values)))

    def misfit(self) -> float:
        """How far the inputs' means are from those of training, beyond what another mix of cases explains."""
        means = self.values.clip(-8, 8).mean(axis=0)
        directions = np.sign([term.coefficients for term in self.terms])
        mixes = np.linspace(-CASE_MIX, CASE_MIX, 21)[:, None, None] * directions.T
        return float(np.sqrt(((means - mixes) ** 2).mean(axis=2).min()))

    def named(self, which: Bools) -> str:
        return listing(self.terms[at].name for at in np.flatnonzero(which))


def marker_fault(X: Matrix, transform: Transform, terms: list[Term]) -> str:
    """`X` holds the markers first, as given, and then what else the transform needs."""
    columns = np.flatnonzero([term.low < term.high for term in terms])  # a constant has no say in the score
    if not (terms := [terms[at] for at in columns]):
        return ""

    def inputs(given: Matrix) -> Inputs:
        return Inputs.of(dense_columns(transform.apply(given, columns), slice(None)), terms)

    raw, found = dense_columns(X, columns), inputs(X)
    if transform.name == "none":
        if _are_betas(raw, terms):
            return "the markers lie between 0 and 1, as beta values do, and did not in training"
        heights = np.array([term.mean / term.scale for term in terms])
        if slip := _slip(lambda factor: inputs(X * factor).misfit(), 0.3 + found.slack, heights):
            return slip
    return _typical_fault(found, "the markers are typically") or _single_fault(found, raw, transform)


def covariate_fault(values: Floats, terms: list[Term], column: str) -> str:
    return _typical_fault(Inputs.of(values, terms), f"{column!r} is")


def _are_betas(raw: Floats, terms: list[Term]) -> bool:
    if ((raw < 0) | (raw > 1)).any() or ((raw > 0) & (raw < 1)).mean() < 0.7:
        return False
    mean, scale = np.array([(term.mean, term.scale) for term in terms]).T
    chances = special.ndtr((1 - mean) / scale) - special.ndtr(-mean / scale)
    # One class of a weakly expressed marker can stay under 1, but its training values did not go below 0.
    is_signed = np.mean([term.low < -0.5 for term in terms]) > 0.3
    return bool(is_signed and np.log(chances + 1e-6).sum() * len(raw) < -15 and np.median(chances) < 0.6)


def _typical_fault(inputs: Inputs, subject: str) -> str:
    """Inputs that, taken together, sit far from their training values. One class alone stays within range."""
    values = inputs.values
    centre = np.median(values, axis=0)
    distance = float(np.median(np.abs(centre)))
    spread = float(np.median(values.std(axis=0))) if len(values) >= SPREAD_SAMPLES else 1.0
    is_outside = ((centre < inputs.low) | (centre > inputs.high)).mean() >= 0.5
    if is_outside and distance > 2 + inputs.slack:
        return f"{subject} {distance:.3g} standard deviations from the training mean"
    if spread > SPREAD_FACTOR or (is_outside and spread < 1 / SPREAD_FACTOR):
        return f"{subject} {spread:.2g} times as spread as in training"
    return ""


def _single_fault(inputs: Inputs, raw: Floats, transform: Transform) -> str:
    """Markers that failed or were measured otherwise. Two of five can put every patient in one class."""
    centre, n = np.median(inputs.values, axis=0), len(raw)
    is_outside = (centre < inputs.low) | (centre > inputs.high)
    is_far = is_outside & (np.abs(centre) > 2.5 + inputs.slack)
    if is_far.sum() > (n < 3):  # one patient may have one wild value
        distance = np.abs(centre[is_far]).min()
        return f"the values of {inputs.named(is_far)} lie {distance:.3g} standard deviations from the training mean"
    is_gap = np.isnan(raw) | ((raw == 0) & bool(transform.gaps and transform.gaps.zeros))
    # A marker that was often absent in training may well be absent from one whole class.
    is_edge = np.minimum(np.abs(centre - inputs.low), np.abs(centre - inputs.high)) < 1e-3
    # Removing the level can take a few small values below 0. A median of exactly 0 then still tells.
    is_edge |= (raw == 0).all(axis=0) & np.array([term.fill == 0 for term in inputs.terms])
    is_absent = (is_edge | is_gap.all(axis=0)) & ~is_outside & (np.abs(centre) < 3)
    is_dead = ((raw == raw[0]).all(axis=0) | is_gap.all(axis=0)) & ~is_absent
    if n >= STILL_SAMPLES and is_dead.any():
        return f"every sample has the same value for {inputs.named(is_dead)}, as if the assay had failed"
    return ""
