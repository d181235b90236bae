"""The first look at a matrix: its blocks, the clinical columns among its features, and the leaks in its values."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.options import as_list
from biofs.base.types import Ints
from biofs.kernels.dense import blanked
from biofs.outcomes import Outcome
from biofs.scales.mixture import RUN
from biofs.study.blocks import block_column, block_settings, blocks_in
from biofs.study.clinical import clinical_columns, named_columns
from biofs.study.leaks import filled_by_class, mixed_scales, outcome_in_features
from biofs.study.settings import Request, Settings
from biofs.study.studies import each_study
from biofs.study.values import Part, Values


def screened(
    settings: Settings,
    asked: Request,
    adata: AnnData,
    values: Values,
    obs: pd.DataFrame,
    outcome: Outcome | None,
    studies: pd.Categorical | None,
) -> tuple[Settings, Values]:
    """Set aside what looks clinical. A column that looks like any feature, and repeats the outcome, is a leak."""
    column, each = block_column(adata.var, asked.blocks), [] if studies is None else list(each_study(studies))

    def with_blocks(aside: Ints) -> Values:
        X = blanked(values.X[each[0][1]] if each else values.X, aside)
        found = blocks_in(adata, X, column, asked.blocks == "auto" and asked.transform not in (None, "none"))
        return replace(values, blocks=found) if found or values.blocks else values

    def parts(whole: Values) -> Iterator[tuple[Part, Outcome | None]]:
        for rows, study in [(rows, whole.take(rows)) for _, rows in each] or [(np.arange(len(obs)), whole)]:
            for part in study.parts.values():
                if len(part.rows) > 1:
                    yield part, None if outcome is None else outcome.take(rows[part.rows])

    split = with_blocks(nothing := np.empty(0, dtype=np.intp))
    # A few features that stand apart may be clinical columns. They form a block only if they are not.
    is_unsure = column is None and any(len(members) < RUN for members in split.blocks.values())
    judged = list(parts(values if is_unsure else split))
    foreign = [part.columns[clinical_columns(part.values, own, settings.outcome)] for part, own in judged]
    if column is None and split.blocks:
        foreign.append(named_columns(values.features.astype(str).tolist(), settings.outcome)[0])
    declared = [*adata.uns.get("biofs_features", ()), *(settings.features or ()), *(settings.include or ())]
    declared += as_list(asked.references)
    aside = values.features[np.unique(np.concatenate([nothing, *foreign]))].difference(declared, sort=False)
    if is_unsure:
        judged = list(parts(split := with_blocks(np.flatnonzero(values.features.isin(aside)))))
    settings = replace(settings, set_aside=aside.tolist(), **block_settings(asked, split, column, outcome))

    harmless = values.features.isin([*declared, *aside, *(settings.exclude or ())])
    harmless |= settings.candidates is not None and ~values.features.isin(settings.candidates)
    for name in set(split.blocks) - set(settings.used_blocks):
        harmless[split.blocks[name]] = True
    known = [(part, own) for part, own in judged if own is not None and not harmless[part.columns].all()]
    leaks = [leak for part, own in known for leak in outcome_in_features(own, part.values, harmless[part.columns])]
    leaks += [leak for part, own in known for leak in filled_by_class(own, part.values)]
    mixed = [leak for part, _ in judged if not each for leak in mixed_scales(part.values, obs.index[part.rows])]
    return replace(settings, leaks=[*mixed[:1], *leaks[:1]]), split
