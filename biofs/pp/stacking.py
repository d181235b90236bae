"""Several assays on the same samples as one AnnData, and a run's results back to them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from anndata import AnnData

from biofs.base.errors import InputError
from biofs.base.options import as_list
from biofs.io.stacking import shared_annotation, stack_blocks, stored_results
from biofs.record.store import resolve_key, run_keys
from biofs.study.blocks import BLOCK, members_of, own_ids
from biofs.study.settings import Names


def stack(
    blocks: Mapping[str, AnnData] | Any, *, on: Names | Mapping[str, Names] = None, layer: str | None = None
) -> AnnData:
    """Join assays on their samples. Each keeps its own values, and a run gives each its own transform.

    Parameters
    ----------
    blocks
        Each assay under its name, as in `{"rna": a, "protein": b}`; or a MuData.
    on
        The columns of `obs` that together identify a sample, such as `["patient", "visit"]`; or those of each
        block, as in `{"rna": "donor", "protein": "id"}`. `"index"` stands for the names. By default samples are joined
        by name; or by patient, if each assay has its own names.
    layer
        Layer to use instead of `X`, in the blocks that have it.

    Returns
    -------
    A new AnnData with `var["block"]`, and NaN where a sample lacks a block. A feature name that several blocks have
    gets the block's in front, as in `rna:IL6`. A column of `obs` on which they differ is kept for each, as `plate@rna`.
    """
    parts = _assays(blocks)
    columns = {name: as_list(each) for name, each in on.items()} if isinstance(on, Mapping) else as_list(on)
    if isinstance(blocks, Mapping):
        return stack_blocks(parts, columns, layer)
    adata = stack_blocks(parts, columns, layer, shared_annotation(blocks.obs, list(parts)))
    adata.uns.update(stored_results(blocks.uns))
    return adata


def unstack(adata: AnnData, blocks: Mapping[str, AnnData] | Any) -> None:
    """Write the runs in `adata` back to the MuData, or the assays, that it was stacked from.

    Returns
    -------
    Nothing. Each assay's `var` gets the runs' columns, such as `stackfeat_selected`. A MuData's `uns` gets their
    records too, which :func:`stack` and `read` bring back.
    """
    resolve_key(adata, next(iter(run_keys(adata)), None))
    parts, members = _assays(blocks), members_of(adata.var, BLOCK)
    columns = [name for name in adata.var if str(name).startswith(tuple(f"{key}_" for key in run_keys(adata)))]
    rows = {}
    for name, own in members.items():
        rows[name] = (
            own_ids(adata.var_names[own], name).get_indexer(own_ids(parts[name].var_names, name))
            if name in parts
            else []
        )
        if (np.asarray(rows[name]) >= 0).sum() != len(own):
            raise InputError(f"The block {name!r} is not among these assays as it was stacked. Give the same ones.")
    for name, own in members.items():
        table = adata.var[columns].iloc[own].reset_index(drop=True)
        for column, values in table.items():
            parts[name].var[column] = values.reindex(
                rows[name], fill_value=False if values.dtype == bool else np.nan
            ).to_numpy()
    if not isinstance(blocks, Mapping):
        blocks.uns.update(stored_results(adata.uns))


def _assays(blocks: Any) -> Mapping[str, AnnData]:
    if not isinstance(parts := getattr(blocks, "mod", blocks), Mapping):
        raise InputError('Give the assays by name, as in {"rna": first, "protein": second}, or a MuData.')
    return parts
