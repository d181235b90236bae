"""Removing what a sample's loading, depth or detection limit does to all of its features.

Features move in a few ways (`responses`). A sample's references tell how much of each way it has, and that is taken
from every feature. A true marker keeps its signal, even where the level separates the classes.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse

from biofs.base.types import Bools, Floats, Ints, Matrix
from biofs.kernels.dense import blocks, dense_columns, medians, quantile
from biofs.scales.limits import DetectionLimit
from biofs.scales.responses import GAPPY, Features, drifts, evenly, movable

MOST_REFERENCES, MOST_CANDIDATES, STRATA = 100, 2000, 10
MOST_SAMPLES = 2000
MOST_VALUES = 10_000_000  # of the candidates, which are copied several times
REFERENCES_PER_TERM = 8
WILD = 6  # spreads from a sample's median departure, at which a reference is held
RIDGE, RIDGE_PER_ZERO = 0.05, 0.15  # against one for each reference


def _nothing() -> Floats:
    return np.empty((0, 1))


@dataclass(frozen=True)
class Level:
    """Zeros and gaps stay as they are. Given `references` (housekeeping features), their mean alone is taken away.

    `strict` is for a level that all but gives the outcome away: features near a detection limit then lose what they
    share with it, true signal included.
    """

    references: Ints = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    strict: bool = False
    centres: Floats = field(default_factory=lambda: np.empty(0))  # per reference, as are the spreads
    spreads: Floats = field(default_factory=lambda: np.empty(0))
    responses: Floats = field(default_factory=_nothing)  # references x terms: what tells a sample's amounts
    profiles: Floats = field(default_factory=_nothing)  # features x terms: what each amount takes from a feature
    dropped: Bools | None = None  # these become 0, so that they are never chosen

    def fit(self, X: Matrix, fills: Floats) -> Self:
        """`fills` are what each feature's non-detects were given, or NaN."""
        features = Features.of(X, fills)
        if count := len(self.references):
            centres, profiles = features.mean[self.references], np.ones((X.shape[1], 1))
            profiles[~features.varies] = 0
            return replace(
                self, centres=centres, spreads=np.ones(count), responses=np.ones((count, 1)), profiles=profiles
            )
        candidates = features.evenly(min(MOST_CANDIDATES, max(2 * MOST_REFERENCES, MOST_VALUES // X.shape[0])))
        if not len(candidates):
            return replace(self, profiles=np.zeros((X.shape[1], 1)))
        values, centres = dense_columns(X, candidates), features.mean[candidates]
        drift = drifts(values, undetected := values == features.floor[candidates])
        terms, usual_spread = features.terms(X, drift), np.median(features.spread[features.typical])
        if drift.shape[1] == 1 and np.ptp(np.quantile(centres, [0.25, 0.75])) < usual_spread / 2:
            terms = terms[:, :1]  # where the means are all alike, those that stand apart are markers
        elif drift.shape[1] == 1 and self.strict:
            terms = np.column_stack([terms, features.mean * features.varies])  # the samples' range may differ too
        terms = terms[:, : max(1, len(candidates) // REFERENCES_PER_TERM)]
        some = values[:: -(-len(values) // MOST_SAMPLES)]  # enough to tell which features are calm
        rough = self._with(candidates, centres, _spreads(some, centres), terms)
        spreads = _spreads(rough.apply(some, candidates, some), centres)
        is_faint = np.zeros(X.shape[1], dtype=bool)
        if self.strict:  # what only some samples could detect tells them apart, however it is corrected
            is_faint = features.faint(X, DetectionLimit.of(values, undetected))
        eligible = np.flatnonzero(~is_faint[candidates])
        if is_faint.any():  # the few gappy features that are left would each decide a whole term
            missed = features.undetected[candidates[eligible]]
            eligible = eligible[missed <= np.maximum(GAPPY, np.median(missed))]
        chosen = _calm(eligible, spreads)
        fitted = self._with(candidates[chosen], centres[chosen], spreads[chosen], terms)
        if self.strict and drift.shape[1] > 1:
            return fitted._tightened(X, features, drift, is_faint)
        return replace(fitted, dropped=is_faint)

    def _with(self, references: Ints, centres: Floats, spreads: Floats, terms: Floats) -> Self:
        """With the terms made orthonormal over the references, less those that they cannot tell apart."""
        _, sizes, axes = np.linalg.svd(terms[references] / spreads[:, None], full_matrices=False)
        kept = sizes > 1e-3 * sizes[0]
        profiles = terms @ axes[kept].T / sizes[kept] * np.sqrt(len(references))
        # A feature unlike any reference, as a very abundant marker is, would be corrected by guesswork.
        reach = np.abs(profiles[references]).max(axis=0)
        profiles = profiles if self.strict else profiles.clip(-reach, reach)
        learnt = {"centres": centres, "spreads": spreads, "responses": profiles[references], "profiles": profiles}
        return replace(self, references=references, **learnt)

    def _tightened(self, X: Matrix, features: Features, drift: Floats, is_faint: Bools) -> Self:
        references = X[:, self.references]
        amounts = self.amounts(references)
        amounts -= amounts.mean(axis=0)
        to_drift = np.linalg.lstsq(amounts, drift, rcond=1e-6)[0]
        # The references tell the drift with some error, which would leave part of each slope in place.
        reliability = drift.T @ amounts @ to_drift / len(drift) + 0.02 * np.eye(drift.shape[1])
        slopes, is_lost = features.remaining(X, self.apply(X, None, references), drift, is_faint)
        profiles = self.profiles + slopes @ np.linalg.solve(reliability, to_drift.T)
        return replace(self, profiles=profiles, dropped=is_lost)

    def amounts(self, references: Matrix) -> Floats:
        """Samples x terms: what brings each sample's references back to their centres, by weighted least squares."""
        values, n_terms = dense_columns(references, slice(None)), self.responses.shape[1]
        if not values.shape[1]:
            return np.zeros((len(values), n_terms))
        departures = values - self.centres
        middle = medians(departures.T)[:, None]
        reach = quantile(np.fmax(np.abs(departures - middle), 0), 0.9)[:, None] + WILD * self.spreads
        departures = np.where(np.isnan(values), 0, departures.clip(middle - reach, middle + reach))
        design = self.responses / self.spreads[:, None]
        products = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
        normal = (movable(values) @ products).reshape(-1, n_terms, n_terms)
        # The fewer references a sample has detected, the less they are trusted to tell the terms apart.
        ridge = RIDGE + RIDGE_PER_ZERO * (values == 0).sum(axis=1)[:, None, None]
        normal += (ridge if n_terms > 1 else 1e-9) * np.eye(n_terms)
        return np.asarray(np.linalg.solve(normal, (departures / self.spreads @ design)[:, :, None])[:, :, 0])

    def apply(self, values: Matrix, columns: Ints | None, references: Matrix) -> Matrix:
        amounts, profiles = self.amounts(references), self.profiles if columns is None else self.profiles[columns]
        dropped = np.zeros(len(self.profiles), dtype=bool) if self.dropped is None else self.dropped
        dropped = dropped if columns is None else dropped[columns]
        if sparse.issparse(values):
            values = sparse.csr_array(values, copy=True)
            values.data[dropped[values.indices]] = 0
            values.eliminate_zeros()
            for amount, profile in zip(amounts.T, profiles.T, strict=True):
                values.data -= np.repeat(amount, np.diff(values.indptr)) * profile[values.indices]
            return values
        values = np.array(values)
        for rows in blocks(*values.shape):
            change = amounts[rows] @ profiles.T
            values[rows] -= np.multiply(change, values[rows] != 0, out=change)
        values[:, dropped] = 0
        return values


def _calm(ordered: Ints, spreads: Floats) -> Ints:
    """The noisiest are likely markers. To take just the steadiest would favour those that respond least."""
    strata = [each for each in np.array_split(ordered, STRATA) if len(each)]
    calm = np.concatenate([each[spreads[each] <= quantile(spreads[each], 0.9)] for each in strata])
    return evenly(calm, MOST_REFERENCES)


def _spreads(values: Floats, centres: Floats) -> Floats:
    spreads = np.sqrt(np.nansum((values - centres) ** 2, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1))
    return np.asarray(np.maximum(spreads, max(np.median(spreads) / 3, 1e-9)))
