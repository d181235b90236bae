"""Finding the blocks of a panel in a new cohort. Each is then a panel of its own, on data of its own."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.types import Ints, Matrix
from biofs.panel.schema import PanelFile
from biofs.scales.blocks import columns_of_block, measured_rows
from biofs.scales.mixture import scale_sets
from biofs.study.blocks import BLOCK, SHOWN, block_column, declared_for, members_of, own_id, own_ids
from biofs.study.studies import POOLED


@dataclass(frozen=True)
class Assay:
    """One block's share of a panel and of a cohort, with the features under their own ids."""

    name: str
    file: PanelFile
    markers: Ints  # their positions in the whole panel
    columns: Ints
    rows: Ints  # the samples that have it
    adata: AnnData  # of those, without values

    def matrix(self, X: Matrix) -> Matrix:
        if (len(self.rows), len(self.columns)) == X.shape:
            return X
        return columns_of_block(X, self.columns)[self.rows] if len(self.columns) else X[:0, :0]


def assays_of(file: PanelFile, adata: AnnData, X: Matrix) -> list[Assay]:
    """Those that the panel's markers need; one with everything, for a panel without blocks."""
    if not file.blocks:
        return [_only(file, adata)]
    found, assays = _columns(file, adata, X), []
    for name, transform in file.blocks.items():
        markers = np.flatnonzero([term.block == name for term in file.markers])
        terms = [file.markers[at].model_copy(update={"name": own_id(file.markers[at].name, name)}) for at in markers]
        label, columns = found.get(name.casefold(), (name, markers[:0]))
        rows = measured_rows(columns_of_block(X, columns)) if len(columns) else columns
        columns = columns if len(rows) else rows
        var = adata.var.iloc[columns].set_axis(own_ids(adata.var_names[columns], label))
        uns = declared_for(adata.uns, label) | ({POOLED: "{}"} if POOLED in adata.uns else {})
        own = file.model_copy(update={"markers": terms, "transform": transform, "blocks": {}})
        assays.append(Assay(name, own, markers, columns, rows, AnnData(obs=adata.obs.iloc[rows], var=var, uns=uns)))
    return [each for each in assays if len(each.markers)]


def _only(file: PanelFile, adata: AnnData) -> Assay:
    return Assay("", file, np.arange(len(file.markers)), np.arange(adata.n_vars), np.arange(adata.n_obs), adata)


def _columns(file: PanelFile, adata: AnnData, X: Matrix) -> dict[str, tuple[str, Ints]]:
    """By a block's name in lower case: its name in the cohort, and its columns."""
    trained = file.provenance.get("blocks", BLOCK)
    column = trained if trained in adata.var and trained != BLOCK else block_column(adata.var)
    if column and trained != SHOWN:
        return {name.casefold(): (name, columns) for name, columns in members_of(adata.var, str(column)).items()}
    if file.provenance.get("blocks_share_names"):  # a gene's transcript would pass for its protein
        return {}
    (first, *others), ids = file.blocks, adata.var_names
    if not (others or column or scale_sets(X)):
        return {first.casefold(): (first, np.arange(len(ids)))}
    return {name.casefold(): (name, _named(file, name, ids)) for name in file.blocks}


def _named(file: PanelFile, block: str, ids: pd.Index) -> Ints:
    """Where nothing tells the blocks apart, each is just the features that the panel names."""
    transform = file.blocks[block]
    markers = [term.name for term in file.markers if term.block == block]
    helpers = [*transform.references, *(transform.level.references if transform.level else ()), *transform.landmarks]
    return np.flatnonzero(ids.isin([*markers, *helpers]))
