"""GEO's series matrix, which GEOparse does not read."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from biofs.base.errors import InputError, listing
from biofs.io import limits
from biofs.io.geo.blocks import cut_off, marked_table, marker
from biofs.io.geo.series import Metadata, Series, check_count, sample_values
from biofs.io.grid import read_grid
from biofs.io.streams import open_lines


def read_matrix(path: Path, *, values: bool = True) -> Series:
    source = path.name
    about: dict[str, list[str]] = defaultdict(list)
    described: list[tuple[int, str, list[str]]] = []
    with open_lines(path, geo=True) as lines:
        for number, text in lines:
            limits.enforce(number, limits.METADATA_LINES, "lines of metadata", source)
            if marker(text) == "begin":
                break
            key, *cells = map(_unquoted, text.split("\t"))
            kind, _, name = key.partition("_")
            if kind.lower() == "!series":
                about[name] += cells[:1]
            elif kind.lower() == "!sample":
                described.append((number, name, cells))
        else:
            raise cut_off(source)
        samples = _samples(described, source)
        if not values:
            return Series(source, about, samples, [], np.empty((len(samples), 0), np.float32))
        table = marked_table(lines, source)
        if sorted(table.header[1:]) != sorted(samples):
            odd = sorted(set(samples).symmetric_difference(table.header[1:]))
            raise InputError(
                f"The table of {source} does not have one column for each sample that it describes "
                f"({listing(odd)}). Download it again."
            )
        grid = read_grid(table, ())
        if any(marker(text) for _, text in lines):  # reading on also tests the checksum
            raise InputError(f"{source} holds more than one table. Pass the series matrices one at a time.")
    column = {accession: at for at, accession in enumerate(table.header)}
    series = Series(source, about, samples, grid.column(0), sample_values(grid, [column[each] for each in samples]))
    check_count(len(series.features), series.distinct("data_row_count"), "rows", source)
    return series


def _unquoted(cell: str) -> str:
    """GEO puts quotes around each cell and does not escape those inside."""
    cell = cell.replace("\r", " ").strip()
    return cell[1:-1].strip() if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def _samples(described: list[tuple[int, str, list[str]]], source: str) -> dict[str, Metadata]:
    accessions = next((list(filter(None, cells)) for _, key, cells in described if key == "geo_accession"), [])
    if not accessions or len(set(accessions)) < len(accessions):
        raise InputError(f"{source} needs a !Sample_geo_accession line that names each sample once. Download it again.")
    samples: dict[str, dict[str, list[str]]] = {accession: defaultdict(list) for accession in accessions}
    for number, key, cells in described:
        if len(cells) < len(accessions) or any(cells[len(accessions) :]):
            raise InputError(
                f"Line {number:,} of {source} (!Sample_{key}) has {len(cells):,} cells for {len(accessions):,} "
                "samples, so they cannot be assigned. Download it again, or use the series' family SOFT file."
            )
        for sample, cell in zip(samples.values(), cells, strict=False):
            sample[key].append(cell)
    return dict(samples)
