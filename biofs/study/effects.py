"""Each feature's own association with the outcome, on the samples that chose it."""

import numpy as np

from biofs.base.types import Floats, Ints
from biofs.kernels.dense import dense_columns, residuals, standardised
from biofs.study.load import Study


def transformed(study: Study, columns: Ints) -> Floats:
    """Some features as the selector saw them."""
    return dense_columns(study.transform.apply(study.X, columns), slice(None))


def effects(study: Study, columns: Ints) -> Floats:
    """Effect sizes, features x targets, compared within batches."""
    values = standardised(transformed(study, columns))
    if study.cohort.batch is not None:
        values = standardised(np.round(residuals(values, study.cohort.batch_columns()), 9))
    return study.cohort.outcome.effects(values)
