"""Paired designs, in which each patient gives more than one class and so is their own control."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from biofs.base.types import Ints, Matrix
from biofs.kernels.dense import blocks
from biofs.outcomes.base import varied_batches
from biofs.outcomes.cohort import Cohort

LEAST_SHARE = 0.75  # of the samples; the others tell a paired selection nothing
MOST_PER_PATIENT = 8  # on average. Centring fills a sparse matrix in by up to this factor


def pairs_are_batches(cohort: Cohort) -> bool:
    """Whether the score already compares only samples of one patient."""
    if cohort.groups is None or cohort.batch is None:
        return False
    return len(np.unique(pair_codes(cohort))) == len(np.unique(cohort.batch))


def is_paired(cohort: Cohort) -> bool:
    if cohort.groups is None or len(cohort) > MOST_PER_PATIENT * len(np.unique(cohort.groups)):
        return False
    if pairs_are_batches(cohort):
        return True
    return cohort.outcome.has_classes and varied_batches(cohort.outcome.values, cohort.groups).mean() >= LEAST_SHARE


def pair_codes(cohort: Cohort) -> Ints:
    """A code for the samples that can be set against each other: those of one patient and one batch."""
    assert cohort.groups is not None
    codes = cohort.groups if cohort.batch is None else cohort.groups * (cohort.batch.max() + 1) + cohort.batch
    return np.unique(codes, return_inverse=True)[1]


def within_patients(X: Matrix, cohort: Cohort) -> tuple[Matrix, Cohort]:
    """Each value less its patient's mean, and the cohort with what is left of its covariates and batch."""
    assert cohort.groups is not None
    patient, adjusters = np.unique(cohort.groups, return_inverse=True)[1], cohort.adjusters()
    if adjusters is not None:
        adjusters = _centred(adjusters, patient)
        adjusters = adjusters[:, np.abs(adjusters).max(axis=0) > 1e-9]
    covariates = adjusters if adjusters is not None and adjusters.size else None
    return _centred(X, patient), replace(cohort, covariates=covariates, batch=None, centred=True)


def _centred(X: Matrix, patient: Ints) -> Matrix:
    """A missing value becomes 0, which is its patient's mean."""
    members = sparse.csr_array((np.ones(len(patient), X.dtype), (patient, np.arange(len(patient)))))
    if not sparse.issparse(X):
        order, starts, counts = np.argsort(patient, kind="stable"), members.indptr[:-1], np.diff(members.indptr)
        # Differences from one value of the patient's own: equal values then give exactly 0.
        highest = X[order[starts]]
        for turn in range(1, counts.max()):  # np.fmax.reduceat is ten times slower down a matrix
            left = np.flatnonzero(counts > turn)
            highest[left] = np.fmax(highest[left], X[order[starts[left] + turn]])
        centred = highest[patient]
        np.subtract(X, centred, out=centred)
        gaps = np.isnan(centred)
        centred[gaps] = 0
        known = members @ (~gaps).astype(X.dtype) if gaps.any() else counts[:, None].astype(X.dtype)
        centred -= ((members @ centred) / np.maximum(known, 1))[patient]
        centred[gaps] = 0
        return centred
    by_column = sparse.csc_array(X)
    parts = [sparse.csc_array(_centred(by_column[:, each].toarray(), patient)) for each in blocks(*X.shape[::-1])]
    return sparse.hstack(parts, format="csr")
