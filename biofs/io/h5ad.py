"""Reading .h5ad files."""

import shutil
import tempfile
import warnings
from contextlib import ExitStack
from pathlib import Path

import anndata
import numpy as np
from anndata import AnnData

from biofs.base.errors import InputError
from biofs.io import limits
from biofs.io.annotation import make_names_unique
from biofs.io.streams import open_bytes


def read_h5ad(path: Path) -> AnnData:
    import h5py

    try:
        with ExitStack() as stack, warnings.catch_warnings(action="ignore"):  # repeated names are handled below
            # GEO serves .h5ad files gzipped.
            stream = stack.enter_context(open_bytes(path))
            if not stream.seekable():
                copy = stack.enter_context(tempfile.NamedTemporaryFile())
                shutil.copyfileobj(stream, copy)
                copy.flush()
            location = path if stream.seekable() else copy.name
            with h5py.File(location) as file:
                stored = file.get("X/data", file.get("X"))
                limits.enforce(getattr(stored, "size", 0), limits.VALUES, "values", path.name)
            adata = anndata.read_h5ad(location)
    except InputError:
        raise
    except Exception as error:  # h5py and anndata raise many kinds
        raise InputError(f"{path.name} is cut off, damaged or not an AnnData file ({error!s:.200}).") from None
    if adata.X is not None:
        adata.X = adata.X.astype(np.float32, copy=False)
    make_names_unique(adata, path.name)
    return adata
