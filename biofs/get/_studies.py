"""A run across several studies: each one's score, and each marker's effect in each."""

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError
from biofs.get._record import evaluation_of
from biofs.kernels.dense import standardised
from biofs.kernels.meta import Z_95, Pooled, random_effects
from biofs.record.replay import study_of
from biofs.record.store import read_run
from biofs.study.studies import each_study


def studies(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """A row per study that was left out.

    Returns
    -------
    `n_samples`; `score`, with `score_low` and `score_high`, of a panel chosen and fitted on the other studies;
    `within_score`, from cross-validation in that study alone; and for two classes `sensitivity` and `specificity`.
    """
    if (table := evaluation_of(read_run(adata, key)).tables.get("studies")) is None:
        raise InputError("This evaluation left out no study. Pool some with bf.pp.pool, or name them with studies=.")
    return table.astype({"study": object}).set_index("study")


def study_effects(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """Each marker's own effect in each study: `feature`, `study`, `effect`, `effect_low`, `effect_high`, `variance`.

    These studies chose the markers, so the effects are optimistic. Of several classes, they are for the one that the
    marker marks best.

    Returns
    -------
    A row per marker and study.
    """
    markers, names, effects, variances = _effects(adata, key)
    index, margin = pd.MultiIndex.from_product([markers, names], names=["feature", "study"]), Z_95 * np.sqrt(variances)
    columns = {
        "effect": effects,
        "effect_low": effects - margin,
        "effect_high": effects + margin,
        "variance": variances,
    }
    return pd.DataFrame({name: values.T.ravel() for name, values in columns.items()}, index).reset_index()


def pooled_effects(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """A random-effects (REML) summary of :func:`study_effects`, a row per marker.

    Returns
    -------
    `effect` with `effect_low` and `effect_high`; `tau2`, the variance between studies; `i2`, its share of all the
    variance; `p_heterogeneity`, from Cochran's Q; and `n_agreeing` of `n_studies`, those with the pooled sign.
    """
    markers, _, effects, variances = _effects(adata, key)
    pooled: Pooled = random_effects(effects, variances)
    low, high = pooled.interval()
    columns = {"effect": pooled.effect, "effect_low": low, "effect_high": high, "tau2": pooled.tau2, "i2": pooled.i2}
    counts = {"n_agreeing": (effects * pooled.effect > 0).sum(axis=0), "n_studies": pooled.n_studies}
    return pd.DataFrame(columns | {"p_heterogeneity": pooled.p_heterogeneity} | counts, markers)


def _effects(adata: AnnData, key: str | None) -> tuple[pd.Index, list[str], np.ndarray, np.ndarray]:
    """The markers, the studies, and the effects and their variances as studies x markers."""
    record = read_run(adata, key)
    study = study_of(adata, record)
    if study.studies is None:
        raise InputError("This run has one study. Pool several with bf.pp.pool, or name them with studies=.")
    columns = study.features.get_indexer(record.markers)
    values, parts = study.transformed(columns), dict(each_study(study.studies))
    own = np.arange(len(columns)), np.abs(study.effects(columns)).argmax(axis=1)
    effects, variances = np.full((2, len(parts), len(columns)), np.nan)
    for at, rows in enumerate(parts.values()):
        cohort, part = study.cohort.take(rows), standardised(values[rows])
        if min(cohort.people().values()) > 1:
            each = cohort.outcome.effects(part)
            repeats = len(rows) / len(np.unique(rows if cohort.groups is None else cohort.groups))  # count patients
            variances[at] = repeats * cohort.outcome.effect_variances(part, each)[own]
            effects[at] = np.where(part.any(axis=0), each[own], np.nan)
    return pd.Index(record.markers, name="feature", dtype=object), list(parts), effects, variances
