"""A worksheet of an Excel or OpenDocument file as a table."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from biofs.base.errors import InputError
from biofs.io import limits
from biofs.io.cells import spell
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
            each.name: book.get_sheet_by_name(each.name)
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
    def records() -> Iterator[Record]:
        for number, row in enumerate(sheet.iter_rows(), 1):
            cells = list(map(spell, row))
            if any(map(str.strip, cells)):
                yield number, cells

    return tabulate(records(), source)
