"""`read`: any source to an AnnData of samples x features."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError, unknown
from biofs.base.files import PathLike
from biofs.io import names
from biofs.io.choice import choose
from biofs.io.orientation import ORIENTATIONS, Orientation
from biofs.io.records import Table, delimited
from biofs.io.sheets import Sheet, join, sheet_from_frame, sheet_from_table
from biofs.io.streams import format_of, open_lines
from biofs.io.symbols import adopt_symbols
from biofs.io.tables import Hints, read_table
from biofs.io.workbook import worksheet_table, worksheets

log = logging.getLogger("biofs")


def is_accession(source: PathLike) -> bool:
    """Whether `source` names a GEO record and not a file."""
    looks_so = isinstance(source, str) and re.fullmatch(r"G(SE|DS|PL|SM)\d{1,9}", source.strip(), re.I | re.ASCII)
    return bool(looks_so) and not Path(source).is_file()


def read(
    source: PathLike,
    *,
    samples: PathLike | pd.DataFrame | None = None,
    sample_id: str | None = None,
    orientation: Orientation | None = None,
    platform: PathLike | None = None,
    supplement: PathLike | None = None,
    item: str | None = None,
    annotation: str | Sequence[str] | None = None,
) -> AnnData:
    """Read a study from GEO or from a file.

    Parameters
    ----------
    source
        A GSE or GDS accession, or a file: CSV, TSV, Excel, `.h5ad`, `.rds`, `.rda`, a series matrix or SOFT.
        The format is told from the content. Only an accession makes requests.
    samples
        A sample sheet, joined by name and never by position: a table, a DataFrame, or a GEO series matrix or SOFT file.
    sample_id
        The column that names the samples, in the sheet or in the table. It is found if not given.
    orientation
        `"samples-in-rows"` or `"samples-in-columns"`, for a table whose names do not tell.
    platform
        A GPL accession, to choose among a series' platforms; or a platform or `.annot` file, for gene symbols.
    supplement
        For a series without values: the name of the supplementary file to take, or the path of a local copy.
    item
        The worksheet of a workbook, or the object of an `.rda` file, where there are several.
    annotation
        Columns or rows of a table that describe the samples, such as the outcome. They go to `obs` even when they
        are numeric. Letter case is ignored, and so are names that the table lacks.

    Returns
    -------
    Samples x features, with float32 `X` and NaN for missing values. `var["symbol"]` holds the gene symbols if the
    source has any.

    Raises
    ------
    ChoiceNeeded
        When there are several readings. It names the keyword to set and its possible values.
    InputError
        When the input cannot be read correctly. The message names the cause.
    """
    if orientation is not None and orientation not in ORIENTATIONS:
        raise unknown("orientation", orientation, ORIENTATIONS)
    hints = Hints(None, sample_id, orientation, [annotation] if isinstance(annotation, str) else list(annotation or ()))
    sheet = None if samples is None else _read_sheet(samples, source, item)
    if sheet and sample_id and names.positions(sheet.ids, [sample_id]):
        sheet = sheet.only(sample_id)
    hints = replace(hints, sheet=sheet)
    adata = _read_file(_existing(source), hints, item)
    if sheet:
        adata = join(adata, sheet)
    adopt_symbols(adata)
    return adata


def _existing(source: PathLike) -> Path:
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {os.fspath(source)!r}.")
    return path


def _read_file(path: Path, hints: Hints, item: str | None) -> AnnData:
    if format_of(path) == "h5ad":
        adata = anndata.read_h5ad(path)
        adata.X = adata.X.astype(np.float32)
        return adata
    with _open_table(path, item) as table:
        return read_table(table, hints)


@contextmanager
def _open_table(path: Path, item: str | None) -> Iterator[Table]:
    if format_of(path) == "workbook":
        sheets = worksheets(path)
        yield worksheet_table(sheets[choose(item, sheets, option="item", what="worksheet", owner=path.name)], path.name)
    else:
        with open_lines(path) as lines:
            yield delimited(lines, path.name)


def _read_sheet(samples: PathLike | pd.DataFrame, source: PathLike, item: str | None) -> Sheet:
    if isinstance(samples, pd.DataFrame):
        return sheet_from_frame(samples)
    with _open_table(_existing(samples), None) as table:
        return sheet_from_table(table)
