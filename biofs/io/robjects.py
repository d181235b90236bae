"""Objects saved by R, read without R."""

import logging
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from biofs.base.errors import InputError, listing
from biofs.base.types import Matrix
from biofs.io import limits
from biofs.io.annotation import assemble, categories
from biofs.io.cells import Notation
from biofs.io.choice import choose
from biofs.io.frames import read_frame, texts
from biofs.io.grid import Grid
from biofs.io.hints import Hints
from biofs.io.orientation import tell_orientation
from biofs.io.rcolumns import constructors, flattened
from biofs.io.stacking import stack_blocks
from biofs.io.streams import File, format_of, open_bytes
from biofs.io.tables import to_study
from biofs.study.annotation import matching_columns

log = logging.getLogger("biofs")

_SUPPORTED = "ExpressionSet, SummarizedExperiment, SingleCellExperiment, MultiAssayExperiment, matrix or data.frame"


def load_r(path: File) -> dict[str, Any]:
    """The objects of an .rda file by name, or the one of an .rds file. No R code is run."""
    import rdata

    extension = f".{format_of(path)}"
    content = bytearray()
    with open_bytes(path) as stream:
        while chunk := stream.read(2**24):
            content += chunk
            limits.enforce(len(content), 8 * limits.VALUES, "unpacked bytes", path.name)
    try:
        with warnings.catch_warnings(action="ignore"):  # one for each S4 class
            parsed = rdata.parser.parse_data(memoryview(content), extension=extension)  # type: ignore[arg-type]
            loaded = rdata.conversion.convert(parsed, constructors())
    except MemoryError:
        raise
    except Exception as error:  # rdata has no error class of its own
        raise InputError(
            f"{path.name} is cut off, or holds something that only R can evaluate ({error!r:.200}). "
            "In R, save a plain copy: saveRDS(x[, seq_len(ncol(x))], 'study.rds')."
        ) from None
    objects = {str(name): each for name, each in (loaded or {}).items()} if extension == ".rda" else {"": loaded}
    usable = {
        name: each
        for name, each in objects.items()
        if isinstance(each, pd.DataFrame) or _is_assay(each) or hasattr(each, "sampleMap")
    }
    if not usable:
        raise InputError(f"{path.name} holds no {_SUPPORTED}. Convert the object to one of these in R, and save that.")
    return usable


@np.errstate(invalid="ignore")  # R's NA is a signalling NaN
def read_r(path: File, hints: Hints, item: str | None) -> AnnData:
    objects = load_r(path)
    value = objects[choose(item, objects, option="item", what="object", owner=path.name)]
    if isinstance(value, pd.DataFrame):
        hints = replace(hints, annotation=[*hints.annotation, *value.attrs.get("durations", ())])
        return read_frame(value, hints, path.name)
    if _is_matrix(value):
        return _from_matrix(value, hints, path.name)
    try:
        return hints.name_samples((_from_assays if hasattr(value, "sampleMap") else _from_assay)(value, path.name))
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(
            f"{path.name} is laid out in a way that biofs does not know ({error}). "
            f"In R, run updateObject() on it, or convert it to a plain {_SUPPORTED}."
        ) from None


def _slot(value: Any, *path: str) -> Any:
    """A nested slot, or `None` if it is absent or NULL."""
    for name in path:
        value = getattr(value, name, None)
    return None if isinstance(value, str) and value == "\x01NULL\x01" else value


def _is_assay(value: Any) -> bool:
    is_seurat = hasattr(value, "meta.data")
    return _is_matrix(value) or hasattr(value, "assayData") or (hasattr(value, "assays") and not is_seurat)


def _is_matrix(value: Any) -> bool:
    if isinstance(value, pd.DataFrame):
        return False
    if hasattr(value, "Dim"):
        return str(getattr(value, "class")[0]) in ("dgCMatrix", "dgRMatrix", "dgTMatrix", "dgeMatrix")
    return getattr(value, "ndim", 0) == 2 and value.dtype.kind in "fiub"


def _matrix(value: Any) -> tuple[Matrix, list[str] | None, list[str] | None]:
    """The float32 values, with the row and column names where there are any."""
    if hasattr(value, "Dim"):
        shape, x = tuple(value.Dim), np.asarray(value.x, np.float32)
        if hasattr(value, "p"):
            kind, index = (sparse.csc_matrix, value.i) if hasattr(value, "i") else (sparse.csr_matrix, value.j)
            matrix = kind((x, np.array(index), np.array(value.p)), shape=shape)
            matrix.check_format()
        elif hasattr(value, "i"):
            matrix = sparse.csc_matrix((x, (value.i, value.j)), shape=shape)
        else:
            matrix = x.reshape(shape, order="F")
        labels = list(value.Dimnames.values() if isinstance(value.Dimnames, Mapping) else value.Dimnames)
    elif hasattr(value, "coords"):
        matrix = np.asarray(value.values, np.float32)
        labels = [value.coords[axis].values if axis in value.coords else None for axis in value.dims]
    else:
        matrix, labels = np.ma.filled(value.astype(np.float32), np.nan), [None, None]
    rows, columns = (None if each is None else list(map(str, each)) for each in labels)
    return matrix, rows, columns


def _index(ids: Any, count: int, prefix: str) -> pd.Index:
    made_up = (f"{prefix} {number}" for number in range(1, count + 1))
    return pd.Index(list(made_up if ids is None else map(str, ids)), dtype=object)


def _from_matrix(value: Any, hints: Hints, source: str) -> AnnData:
    matrix, rows, columns = _matrix(value)
    down, across = _index(rows, matrix.shape[0], "row"), _index(columns, matrix.shape[1], "column")
    if not sparse.issparse(matrix):  # it may have the outcome among its rows or columns
        values = np.column_stack([np.full(len(down), np.nan, np.float32), matrix])
        grid = Grid(
            source,
            ["", *across],
            values,
            range(1, len(down) + 1),
            Notation(missing=hints.spelling.missing),
            {0: list(down)},
        )
        return to_study(grid, hints, usual="samples-in-columns")
    told = hints.orientation or tell_orientation(
        ["", *across], [list(down)], annotation=(), in_sheet=hints.in_sheet, has_text_rows=False
    )
    if told != "samples-in-rows":
        matrix, down, across = matrix.T, across, down
    return assemble(matrix.tocsr(), pd.DataFrame(index=down), pd.DataFrame(index=across), source)


def _from_assay(value: Any, source: str) -> AnnData:
    if hasattr(value, "assayData"):
        return _study(value.assayData, _frame(value.phenoData.data), _frame(value.featureData.data), source)
    if not _is_matrix(value):
        return _from_summarized(value, source)
    matrix, rows, columns = _matrix(value)
    obs, var = _index(columns, matrix.shape[1], "column"), _index(rows, matrix.shape[0], "row")
    return _study({"values": value}, pd.DataFrame(index=obs), pd.DataFrame(index=var), source)


def _from_assays(value: Any, source: str) -> AnnData:
    """A MultiAssayExperiment. Its sample map says whose each column is, and so which row of its annotation applies."""
    owners = pd.DataFrame({name: list(map(str, each)) for name, each in value.sampleMap.listData.items()})
    people, blocks = _column_data(value), {}
    column = "subject" if matching_columns(people, "patient") else "patient"
    for name, each in value.ExperimentList.listData.items():
        if not _is_assay(each):
            log.warning(f"Left out the experiment {str(name)!r} of {source}, which is no matrix of values.")
            continue
        blocks[str(name)] = adata = _from_assay(each, source)
        owner = owners[owners["assay"] == name].set_index("colname")["primary"].reindex(adata.obs_names)
        shared = pd.concat([owner.rename(column), people.reindex(owner).set_axis(owner.index)], axis=1)
        adata.obs = shared.join(adata.obs.drop(columns=shared.columns, errors="ignore"))
    return stack_blocks(blocks, [column] if all(each.obs[column].is_unique for each in blocks.values()) else [])


def _column_data(value: Any) -> pd.DataFrame:
    return _columns(value.colData.listData, _index(_slot(value.colData, "rownames"), value.colData.nrows[0], "column"))


def _from_summarized(value: Any, source: str) -> AnnData:
    assays = value.assays.data.listData
    if not isinstance(assays, Mapping):
        assays = {f"assay {number}": each for number, each in enumerate(assays, 1)}
    places = (("NAMES",), ("rowRanges", "ranges", "NAMES"), ("rowRanges", "partitioning", "NAMES"))
    features = next((found for place in places if (found := _slot(value, *place)) is not None), None)
    described = _slot(value, "rowRanges", "elementMetadata") or value.elementMetadata
    var = _columns(described.listData, _index(features, described.nrows[0], "row"))
    return _study(assays, _column_data(value), var, source)


def _study(assays: Mapping[str, Any], obs: pd.DataFrame, var: pd.DataFrame, source: str) -> AnnData:
    """R keeps features in rows. The main assay becomes `X` and the others layers."""
    matrices = {str(name): _matrix(each)[0].T for name, each in assays.items() if _is_matrix(each)}
    main = next((str(name) for name in ("exprs", "counts", *assays) if name in assays), None)
    if main not in matrices:
        raise InputError(f"The values of {source} are not in it as a matrix. In R, apply as.matrix() to its assay.")
    matrices = {name: x.tocsr() if sparse.issparse(x) else np.ascontiguousarray(x) for name, x in matrices.items()}
    adata = assemble(matrices.pop(main), obs, var, source)
    adata.layers.update(matrices)
    if matrices:
        log.info(f"The values are the assay {main!r}. Take {listing(matrices)} with layer= / --layer.")
    return adata


def _frame(frame: pd.DataFrame) -> pd.DataFrame:
    return _columns({name: column.array for name, column in frame.items()}, _index(frame.index, len(frame), ""))


def _columns(columns: Any, index: pd.Index) -> pd.DataFrame:
    """R's vectors as plain columns. Nested tables and lists are left out."""
    kept: dict[str, Any] = {}
    for name, vector, _ in flattened(dict(columns or {})):
        if getattr(vector, "shape", None) != (len(index),):
            continue
        column = pd.Series(vector.tolist() if np.ma.isMaskedArray(vector) else vector)
        kind = pd.api.types.infer_dtype(column)
        if kind == "categorical":
            kept[str(name)] = column.cat.rename_categories(str).array
        elif kind == "boolean":
            kept[str(name)] = column.astype("boolean" if column.hasnans else bool).array
        elif kind in ("integer", "floating"):
            kept[str(name)] = column.astype(np.int64 if kind == "integer" and not column.hasnans else float).to_numpy()
        else:
            kept[str(name)] = categories(texts(column))
    return pd.DataFrame(kept, index=index)
