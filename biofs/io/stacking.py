"""Several assays on the same samples as one AnnData."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from biofs.base.errors import InputError, listing
from biofs.base.memory import require_memory
from biofs.base.types import Ints, Matrix
from biofs.io.pairing import On, pair_samples
from biofs.outcomes.columns import labels
from biofs.scales.blocks import with_lacking
from biofs.study.blocks import BLOCK, MOST_BLOCKS, STACKED, block_column
from biofs.study.matrix import DECLARED, load_matrix, require_anndata, require_unique

log = logging.getLogger("biofs")
DECLARATIONS = (DECLARED, "biofs_missing", "biofs_assay")


def stack_blocks(
    blocks: Mapping[str, AnnData], on: On = (), layer: str | None = None, shared: pd.DataFrame | None = None
) -> AnnData:
    """As `pp.stack`. `shared` is annotation that belongs to no one block, by the samples' names."""
    blocks = {str(name).strip(): adata for name, adata in blocks.items()}
    _require_stackable(blocks, layer)
    tables = {name: _with_shared(adata.obs, shared) for name, adata in blocks.items()}
    names, places, rule = pair_samples(tables, on)
    layers = {name: layer if layer in adata.layers else None for name, adata in blocks.items()}
    X = _matrix({name: load_matrix(adata, layers[name]) for name, adata in blocks.items()}, places, len(names))
    var, declared = _features(blocks), {}
    for name, adata in blocks.items():
        declared[name] = {key: str(adata.uns[key]) for key in DECLARATIONS if key in adata.uns and not layers[name]}
    uns: dict[str, object] = {STACKED: json.dumps(declared), **(declared[name] if len(blocks) == 1 else {})}
    own = np.concatenate([each.var_names.isin(each.uns.get("biofs_features", ())) for each in blocks.values()])
    uns |= {"biofs_features": var.index[own].tolist()} if own.any() else {}
    if len(blocks) > 1:
        complete = (np.bincount(np.concatenate(list(places.values()))) == len(blocks)).sum()
        log.log(
            logging.INFO if 2 * complete >= min(map(len, places.values())) else logging.WARNING,
            f"Joined {len(blocks)} blocks by {rule}: {len(names):,} samples, of which {complete:,} have every block.",
        )
    return AnnData(X, _annotation(tables, places, pd.Index(names, dtype=object), rule != "name"), var, uns=uns)


def _require_stackable(blocks: Mapping[str, AnnData], layer: str | None) -> None:
    if not 0 < len(blocks) <= MOST_BLOCKS or len({name.casefold() for name in blocks} - {""}) < len(blocks):
        raise InputError(f"Stacking takes 1 to {MOST_BLOCKS} blocks, each with a name of its own.")
    for name, adata in blocks.items():
        require_anndata(adata)
        if labels(pd.Series([name])).isna().any():
            raise InputError(f"{name!r} reads as a missing value, so it cannot name a block. Choose another name.")
        require_unique(adata.obs_names, f"of {name!r}'s sample", "Give each sample its own name.")
        require_unique(adata.var_names, f"of {name!r}'s feature", "In Python, var_names_make_unique() renames them.")
        if (column := block_column(adata.var)) and adata.var[column].nunique() > 1:
            raise InputError(f"{name!r} holds several blocks itself. Give each assay as a block of its own.")
    if layer is not None and not any(layer in adata.layers for adata in blocks.values()):
        raise InputError(f"No block has the layer {layer!r}. Leave out layer=.")


def _with_shared(obs: pd.DataFrame, shared: pd.DataFrame | None) -> pd.DataFrame:
    if shared is None:
        return obs
    return obs.drop(columns=shared.columns, errors="ignore").join(shared.reindex(obs.index))


def _matrix(matrices: Mapping[str, Matrix], places: Mapping[str, Ints], count: int) -> Matrix:
    """Sparse if most of the features are."""
    widths, dtype = [X.shape[1] for X in matrices.values()], np.result_type(*(X.dtype for X in matrices.values()))
    if 2 * sum(X.shape[1] for X in matrices.values() if sparse.issparse(X)) > sum(widths):
        require_memory(sum(24 * (count - X.shape[0]) * X.shape[1] for X in matrices.values()), "Stacking")
        parts = [with_lacking(sparse.csr_array(X), places[name], count) for name, X in matrices.items()]
        return sparse.csr_matrix(sparse.hstack(parts, format="csr", dtype=dtype))
    require_memory(dtype.itemsize * count * sum(widths), "Stacking")
    stacked = np.full((count, sum(widths)), np.nan, dtype)
    for (name, X), end in zip(matrices.items(), np.cumsum(widths), strict=True):
        stacked[places[name], end - X.shape[1] : end] = X.toarray() if sparse.issparse(X) else X
    return stacked


def _features(blocks: Mapping[str, AnnData]) -> pd.DataFrame:
    has_symbols, tables = any("symbol" in adata.var for adata in blocks.values()), []
    has_references = any("reference" in adata.var for adata in blocks.values())
    for name, adata in blocks.items():
        table = pd.DataFrame({BLOCK: name}, pd.Index(adata.var_names, dtype=object).rename(None))
        if has_symbols:  # where a block has none, its ids stand for them, as they do in that block alone
            table["symbol"] = np.asarray(adata.var.get("symbol", table.index), dtype=object)
        if any("platform" in each.var for each in blocks.values()):
            table["platform"] = np.asarray(adata.var.get("platform", [""] * len(table)), dtype=str).astype(object)
        if has_references:
            marked = adata.var.get("reference")
            table["reference"] = marked.to_numpy() if marked is not None and marked.dtype == bool else False
        tables.append(table)
    var = pd.concat(tables)
    var.index = var.index.where(~var.index.duplicated(keep=False), var[BLOCK] + ":" + var.index)
    return var.assign(**{BLOCK: pd.Categorical(var[BLOCK], pd.Index(list(blocks), dtype=object))})


def _annotation(
    tables: Mapping[str, pd.DataFrame], places: Mapping[str, Ints], names: pd.Index, keeps_names: bool
) -> pd.DataFrame:
    versions: dict[str, dict[str, pd.Series]] = {}
    for block, obs in tables.items():
        for name, column in obs.items():
            own = column.set_axis(places[block]).reindex(range(len(names)))
            versions.setdefault(str(name).strip().casefold(), {}).setdefault(block, own.rename(str(name)))
    columns = [column for each in versions.values() for column in _merged(each)]
    for block, obs in tables.items() if keeps_names else ():
        columns.append(pd.Series(obs.index, places[block], object, f"sample_id@{block}").reindex(range(len(names))))
    return pd.concat([pd.DataFrame(index=range(len(names))), *columns], axis=1).set_axis(names)


def _merged(versions: Mapping[str, pd.Series]) -> Iterator[pd.Series]:
    """One column if the blocks agree wherever several know a value; otherwise each block's own."""
    first, *others = versions.values()
    if not others:
        yield first
        return
    texts = pd.concat([labels(each).map(str.casefold, na_action="ignore") for each in versions.values()], axis=1)
    if (texts.nunique(axis=1) > 1).any() and not _are_close(list(versions.values())):
        split = [column.rename(f"{first.name}@{block}") for block, column in versions.items()]
        log.info(f"The blocks differ in {first.name!r}, so each keeps its own: {listing(c.name for c in split)}.")
        yield from split
    elif labels(first).notna().all():
        yield first
    else:
        known = texts.notna().to_numpy().argmax(axis=1)
        every = np.column_stack([each.to_numpy(dtype=object) for each in versions.values()])
        yield pd.Series(every[np.arange(len(known)), known], name=first.name).infer_objects()


def _are_close(columns: Sequence[pd.Series]) -> bool:
    """Whether numbers differ only by the precision that they were stored in."""
    if not all(column.dtype.kind in "fiu" for column in columns):
        return False
    values = np.column_stack([column.to_numpy(dtype=np.float64, na_value=np.nan) for column in columns])
    return bool(np.allclose(np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1), 1e-6, 0, equal_nan=True))


def shared_annotation(obs: pd.DataFrame, modalities: Sequence[str]) -> pd.DataFrame:
    """A MuData's own columns, without its copies of the modalities'."""
    copies = tuple(f"{name}:" for name in modalities)
    return obs[[name for name in obs.columns if not str(name).startswith(copies)]]


def stored_results(uns: Mapping[str, Any]) -> dict[str, Any]:
    """The records of runs and comparisons."""
    entries = {key: entry for key, entry in uns.items() if isinstance(entry, Mapping)}
    return {key: entry for key, entry in entries.items() if str(entry.get("format")).startswith("biofs ")}
