"""A worksheet of an Excel or OpenDocument file as a table."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from biofs.base.errors import InputError
from biofs.io import limits
from biofs.io.cells import notation_of, spell
from biofs.io.records import Record, Table, tabulate
from biofs.io.streams import open_bytes


def worksheets(path: Path) -> dict[str, Any]:
    """The visible worksheets that could hold a table, by name."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    content = io.BytesIO()
    with open_bytes(path) as stream:
        while chunk := stream.read(2**24):
            content.write(chunk)
            limits.enforce(content.tell(), limits.WORKBOOK_BYTES, "bytes", path.name)
    try:
        if zipfile.is_zipfile(content):
            _check_size(zipfile.ZipFile(content), path.name)
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        sheets = {
            each.name: book.get_sheet_by_name(each.name, load_merged_cells=True)
            for each in book.sheets_metadata
            if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path.name} cannot be read as a workbook ({error}). "
            "If it is a zip archive, unpack it; if it has a password, save it without."
        ) from None
    if filled := {name: sheet for name, sheet in sheets.items() if sheet.height > 1 and sheet.width > 1}:
        return filled
    raise InputError(f"{path.name} has no worksheet with a table in it.")


def _check_size(archive: zipfile.ZipFile, name: str) -> None:
    limits.enforce(sum(part.file_size for part in archive.infolist()), limits.WORKBOOK_BYTES, "unpacked bytes", name)
    # One cell far from the rest makes the reader allocate the whole rectangle.
    for part in (part for part in archive.namelist() if part.startswith("xl/worksheets/")):
        with archive.open(part) as stream:
            corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d+)"', stream.read(4096))
        if corner:
            width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
            limits.enforce(width * int(corner[2]), limits.WORKBOOK_CELLS, "cells in a worksheet", name)


def worksheet_table(sheet: Any, source: str) -> Table:
    # Numbers that were pasted in stay text, in the notation of wherever they came from.
    pasted = (cell for row in islice(sheet.iter_rows(), 200) for cell in row[1:2000] if isinstance(cell, str))
    notation = notation_of(pasted, "\t", source)

    # A class that is merged over several rows belongs to each of them.
    merged_down = defaultdict(list)
    first_column, last_row = sheet.start[1], sheet.end[0]
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right and 0 <= left - first_column < sheet.width:
            for row in range(top + 1, min(bottom, last_row) + 1):
                merged_down[row].append(left - first_column)

    def records() -> Iterator[Record]:
        above: list[Any] = []
        for number, row in enumerate(sheet.iter_rows(), 1):
            for column in merged_down.get(number - 1, ()):
                row[column] = above[column]
            above = row
            cells = [spell(each).replace(".", notation.decimal) if type(each) is float else str(each) for each in row]
            if any(map(str.strip, cells)):
                yield number, cells

    return tabulate(records(), source, notation=notation)
