"""How often features were detected."""

import numpy as np
import pandas as pd

from biofs.base.types import Bools, Floats, Ints
from biofs.kernels.dense import dense_columns
from biofs.outcomes import Multiclass
from biofs.scales import TRANSFORMS, Log2
from biofs.scales.detection import is_whole
from biofs.scales.gaps import is_gap
from biofs.scales.studies import PerStudy
from biofs.study.load import Study
from biofs.study.settings import Settings


def detection_rates(study: Study, columns: Ints) -> pd.DataFrame:
    """`detected_0` and so on for each class, or `detected`; no columns if these features were always detected."""
    missed, outcome = pd.DataFrame(np.nan, range(len(study.cohort)), range(len(columns))), study.cohort.outcome
    if isinstance(transform := study.fitted_transform, PerStudy):
        is_random = transform.stay_missing(study.X, columns)
    else:
        is_random = np.isnan(study.transformed(columns))  # a non-detect has been given its floor
    for name, part in study.values.parts.items():
        if len(at := np.flatnonzero(np.isin(columns, part.columns))):
            values = dense_columns(study.X, columns[at])[part.rows]
            is_missed = _missed(values, study.settings.of_block(name)) & ~is_random[np.ix_(part.rows, at)]
            missed.iloc[part.rows, at] = is_missed.astype(float)
    if not missed.any(axis=None):
        return pd.DataFrame(index=range(len(columns)))
    if not isinstance(outcome, Multiclass):
        return pd.DataFrame({"detected": 1 - missed.mean()})
    return pd.DataFrame(
        {f"detected_{code}": 1 - missed[outcome.values == code].mean() for code in range(len(outcome.names))}
    )


def _missed(values: Floats, settings: Settings) -> Bools:
    # On a log scale, 0 is a non-detect where nothing lies below it, as in log(x + 1). Genotypes have no such thing.
    is_floored = settings.transform == "none" and not (values < 0).any() and not is_whole(values)
    is_logged = issubclass(TRANSFORMS[settings.transform], Log2) and not settings.studies
    zeros = is_logged or settings.transform == "ct" or settings.zeros_are_gaps
    return is_gap(values, zeros or is_floored)
