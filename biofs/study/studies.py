"""Pooled studies: which column names them, and each one's own transform."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError, listing
from biofs.base.types import Ints
from biofs.base.vocabulary import IDS, STUDIES, words
from biofs.outcomes import Cohort, Outcome
from biofs.outcomes.columns import labels
from biofs.scales.studies import PerStudy
from biofs.study.annotation import column_name
from biofs.study.blocks import notes_on_scale, read_transform, shared_notes
from biofs.study.settings import Request, Settings
from biofs.study.values import Values

POOLED = "biofs_studies"  # in `uns`, as JSON: what each study's own `uns` declared
SAMPLE_ID = "sample_id"  # in `obs`: each sample's name in its own study
MOST_STUDIES, FEWEST_SAMPLES = 200, 15  # the mean size below which a "study id" is more likely a patient's


def study_column(adata: AnnData, asked: Request) -> str | None:
    if asked.studies != "auto":
        return None if asked.studies is None else column_name(adata.obs, asked.studies)
    if POOLED in adata.uns and "study" in adata.obs:
        return "study"
    for name in adata.obs.columns if asked.batch == "auto" else ():
        is_named = bool(words(name) & STUDIES) and words(name) <= STUDIES | IDS
        if is_named and FEWEST_SAMPLES * labels(adata.obs[name]).nunique() <= adata.n_obs:
            return str(name)
    return None


def study_labels(obs: pd.DataFrame, column: str) -> pd.Categorical:
    """Each sample's study. The studies are in order of name, so that the order of the samples does not matter."""
    studies = pd.Categorical(labels(obs[column_name(obs, column)]).fillna("unknown"))
    if len(studies.categories) > MOST_STUDIES:
        raise InputError(
            f"{column!r} names {len(studies.categories):,} studies; the limit is {MOST_STUDIES}.",
            "Merge some, or use studies=None (--studies none).",
        )
    return studies


def require_outcomes(adata: AnnData, columns: list[str]) -> None:
    """A pooled study that calls its outcome something else must not just drop out."""
    if POOLED in adata.uns and "study" in adata.obs:
        known = adata.obs[columns].notna().any(axis=1).groupby(adata.obs["study"], observed=True).any()
        for name in known.index[~known]:
            raise InputError(
                f"The study {name!r} has nothing in {listing(columns)}.",
                f"Name its outcome with pp.pool's outcomes= (--outcomes {name}=COL), or pool the others without it.",
            )


def require_shared_classes(outcome: Outcome, studies: pd.Categorical) -> None:
    """Studies that each have two classes, under different names, are not a study of many classes."""
    if outcome.has_classes and len(outcome.names) > 2:
        present = pd.crosstab(np.asarray(studies), outcome.groups()) > 0
        if (present.sum(axis=1) <= 2).all() and (present.sum() <= len(present) / 2).any():
            named = "; ".join(f"{name} has {listing(row.index[row])}" for name, row in present.head(4).iterrows())
            raise InputError(
                f"The studies name their classes differently: {named}.",
                "Give them one set of names with pp.pool's relabel= (--relabel OLD=NEW), or merge them with classes=.",
            )


def read_scales(
    adata: AnnData, asked: Request | Settings, values: Values, outcome: Outcome | None, studies: pd.Categorical
) -> tuple[PerStudy, dict[str, dict[str, Any]]]:
    """The unfitted transform, and for each study the fields of `Settings` that make its part again."""
    declared, parts, scales = json.loads(adata.uns.get(POOLED, "{}")), [], {}
    for name, rows in each_study(studies):
        own = AnnData(var=adata.var, uns=declared.get(name, {k: v for k, v in adata.uns.items() if isinstance(v, str)}))
        part = None if outcome is None else outcome.take(rows)
        cohort = Cohort(part) if part is not None and min(Cohort(part).people().values()) > 1 else None
        wanted = replace(asked, **asked.scales[name]) if isinstance(asked, Settings) else asked
        transform, scales[name] = read_transform(own, wanted, values.take(rows), cohort)
        parts.append(transform)
    return PerStudy(parts=tuple(parts), studies=np.asarray(studies.codes, dtype=np.intp)), scales


def each_study(studies: pd.Categorical) -> Iterator[tuple[str, Ints]]:
    return ((str(name), np.flatnonzero(studies.codes == at)) for at, name in enumerate(studies.categories))


def study_notes(settings: Settings) -> Iterator[str]:
    yield (
        f"The {len(settings.scales)} studies in {settings.studies!r} are each standardised by themselves, so a marker "
        "earns its place within studies, and the panel needs align=True (--align) in a new cohort."
    )
    yield from shared_notes({name: notes_on_scale(settings.of_study(name)) for name in settings.scales})
