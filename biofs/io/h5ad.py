"""Reading .h5ad and .h5mu files."""

import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError
from biofs.base.memory import require_memory
from biofs.io import limits
from biofs.io.annotation import make_names_unique
from biofs.io.choice import choose
from biofs.io.stacking import shared_annotation, stack_blocks, stored_results
from biofs.io.streams import open_bytes


def read_h5ad(path: Path, item: str | None = None) -> AnnData:
    """The modalities of a MuData file are stacked, unless `item` names one."""
    with _unpacked(path) as location, warnings.catch_warnings(action="ignore"):  # repeated names are handled below
        try:
            _require_room(location, path.name)
            blocks, obs, uns = _modalities(location)
            blocks = blocks or {"": anndata.read_h5ad(location)}
        except (InputError, MemoryError):
            raise
        except Exception as error:  # h5py and anndata raise many kinds
            raise InputError(f"{path.name} is cut off, damaged or not an AnnData file ({error!s:.200}).") from None
    for adata in blocks.values():
        if adata.X is not None:
            adata.X = adata.X.astype(np.float32, copy=False)
        make_names_unique(adata, path.name)
    if obs is None:
        return blocks[""]
    chosen = [choose(item, blocks, option="item", what="modality", owner=path.name)] if item else list(blocks)
    try:
        adata = stack_blocks({name: blocks[name] for name in chosen}, shared=shared_annotation(obs, list(blocks)))
    except InputError as error:
        how = "Read each modality with item=, and join them with bf.pp.stack (--block A=FILE --for-block A:item=A)."
        raise InputError(error.cause, f"{how} {error.advice}") from None
    adata.uns.update({} if item else stored_results(uns))
    return adata


def _modalities(location: Path) -> tuple[dict[str, AnnData], pd.DataFrame | None, Any]:
    """Those of a MuData file, with its own `obs` and `uns`. Each is laid out as an AnnData file is."""
    with h5py.File(location) as file:
        if "mod" not in file:
            return {}, None, {}
        order = [str(name) for name in file["mod"].attrs.get("mod-order", ()) if name in file["mod"]]
        blocks = {name: anndata.io.read_elem(file["mod"][name]) for name in dict.fromkeys([*order, *file["mod"]])}
        return blocks, anndata.io.read_elem(file["obs"]), anndata.io.read_elem(file["uns"]) if "uns" in file else {}


@contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    """GEO serves .h5ad files gzipped, and HDF5 must seek."""
    with open_bytes(path) as stream:
        if stream.seekable():
            yield path
            return
        with tempfile.TemporaryDirectory() as folder:  # Windows cannot reopen a NamedTemporaryFile
            with (copy := Path(folder, "unpacked.h5ad")).open("wb") as file:
                shutil.copyfileobj(stream, file)
            yield copy


def _require_room(location: Path, source: str) -> None:
    """Every array is loaded, not only X, and a small file can declare huge ones."""
    sizes = []

    def measure(name: str, item: object) -> None:
        if isinstance(item, h5py.Dataset) and item.size:
            limits.enforce(item.size, limits.VALUES, f"values in {name!r}", source)
            sizes.append(item.nbytes)

    with h5py.File(location) as file:
        file.visititems(measure)
    require_memory(sum(sizes), f"Reading {source}")
