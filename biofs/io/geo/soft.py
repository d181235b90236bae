"""GEO's SOFT files: series families, DataSets and platforms.

GEOparse parses each record's metadata. The tables are streamed here, because GEOparse holds them all as text, takes
the id 007 for the number 7, and accepts a table that is cut off.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from biofs.base.errors import InputError, listing
from biofs.base.types import Floats
from biofs.io import limits, names
from biofs.io.choice import choose
from biofs.io.geo.blocks import marked_table, marker
from biofs.io.geo.series import Metadata, Series, check_count, sample_values
from biofs.io.grid import read_grid
from biofs.io.records import Table, delimited
from biofs.io.streams import format_of, open_lines
from biofs.io.symbols import symbol_column

_NO_SYMBOL = re.compile(r"--.*|(?:[A-Z]\d{5}|[A-Z]{2}_?\d{6,})(?:\.\d+)?")


@dataclass
class _Record:
    kind: str
    name: str
    metadata: Metadata
    table: Table | None  # can be read only until the next record is taken


def _records(path: Path) -> Iterator[_Record]:
    from GEOparse.GEOparse import parse_metadata

    heading, described, outside = "", list[str](), 0

    def record(table: Table | None) -> _Record:
        kind, _, name = heading[1:].partition("=")
        return _Record(kind.strip().upper(), name.strip(), parse_metadata(described), table)

    with open_lines(path, geo=True) as lines:
        for _, text in lines:
            limits.enforce(outside := outside + 1, limits.LINES, "lines of metadata", path.name)
            if text.startswith("^"):
                if heading:
                    yield record(None)
                heading, described = text, []
            elif marker(text) == "begin":
                table = marked_table(lines, path.name)
                yield record(table)
                heading = ""
                for _ in table.records:
                    pass
            elif text.startswith("!"):
                described.append(text.replace("\r", " "))
        if heading:
            yield record(None)


def read_platform(path: Path) -> dict[str, str]:
    """Each probe's gene symbols, from a platform file, an .annot file, or a table with the ids first."""
    if format_of(path) == "table":
        with open_lines(path) as lines:
            return _symbols(delimited(lines, path.name), {})
    if format_of(path) == "soft":
        for record in _records(path):
            if record.kind in ("PLATFORM", "ANNOTATION") and record.table:
                return _symbols(record.table, record.metadata)
    raise InputError(f"{path.name} holds no platform table. Give a GPL file with its full table, or an .annot file.")


def _symbols(table: Table, metadata: Metadata) -> dict[str, str]:
    name = symbol_column(table.header[1:])
    column = table.header.index(name, 1) if name else None
    table.padded = True
    rows = [(cells[0].strip(), cells[column] if column else "") for cells in map(table.cells, table.records)]
    check_count(len(rows), metadata.get("data_row_count", ()), "probes", table.source)
    return dict(rows) if column else {}


def read_soft(path: Path, platform: str | None, *, values: bool = True) -> Series:
    """A series family or a DataSet."""
    source = path.name
    about: dict[str, list[str]] = {}
    samples: dict[str, Metadata] = {}
    subsets: list[Metadata] = []
    symbols: dict[str, dict[str, str]] = {}
    measured: dict[str, tuple[list[str], Floats]] = {}
    ids: list[str] = []
    total = 0
    for record in _records(path):
        if record.kind in ("SERIES", "DATASET"):
            about |= {key: list(each) for key, each in record.metadata.items()}
            if record.kind == "DATASET" and record.table:
                return _dataset(record.table, about, subsets)
        elif record.kind == "SUBSET":
            subsets.append(record.metadata)
        elif record.kind == "PLATFORM" and record.table and values:
            symbols[record.name] = _symbols(record.table, record.metadata)
        elif record.kind == "SAMPLE":
            samples[record.name] = record.metadata
            if values and (platform is None or platform in record.metadata.get("platform_id", ())):
                features, column = _sample_column(record, source)
                ids = ids if features == ids else features  # samples share one list
                measured[record.name] = ids, column
                limits.enforce(total := total + len(ids), limits.VALUES, "values", source)
    if lost := [name for name in about.get("sample_id", ()) if name not in samples]:
        raise InputError(f"{source} is cut off: it lacks the samples {listing(lost)}. Download it again.")
    if subsets or "feature_count" in about:
        raise InputError(f"{source} is cut off before its table. Download it again.")
    if not samples:
        raise InputError(
            f"{source} describes no samples. If it is a platform, pass it with platform= / --platform beside a series."
        )
    last, metadata = next(reversed(samples.items()))
    counted = ["".join(each.get("data_row_count", ())).isdigit() for each in samples.values()]
    if "platform_id" not in metadata or (counted[0] and not counted[-1]):
        raise InputError(f"{source} is cut off in the description of {last}. Download it again.")

    series = Series(source, about, samples, [], np.empty((len(samples), 0), np.float32))
    if platform or any(len(features) for features, _ in measured.values()):
        chosen = choose(platform, series.distinct("platform_id"), option="platform", what="platform", owner=source)
        series.samples = {name: each for name, each in samples.items() if chosen in each.get("platform_id", ())}
        series.features, series.values = _align([measured[name] for name in series.samples])
        series.symbols = symbols.get(chosen, {})
    return series


def _sample_column(record: _Record, source: str) -> tuple[list[str], Floats]:
    features, column = list[str](), np.empty(0, np.float32)
    if record.table and len(record.table.header) > 1:
        if not (found := names.positions(record.table.header, ["VALUE"])):
            raise InputError(f"The table of {record.name} in {source} has no VALUE column.")
        record.table.padded = True
        grid = read_grid(record.table, (at for at in range(len(record.table.header)) if at != found[0]))
        features, column = names.numbered_apart(grid.column(0)), sample_values(grid, found[:1])[0]
    check_count(len(features), record.metadata.get("data_row_count", ()), f"rows for {record.name}", source)
    return features, column


def _align(columns: list[tuple[list[str], Floats]]) -> tuple[list[str], Floats]:
    """Samples list their probes in any order, and may lack some."""
    position: dict[str, int] = {}
    places = {
        key: np.array([position.setdefault(feature, len(position)) for feature in features], int)
        for key, features in {id(features): features for features, _ in columns}.items()
    }
    limits.enforce(len(columns) * len(position), limits.VALUES, "values", "The series")
    values = np.full((len(columns), len(position)), np.nan, np.float32)
    for row, (features, column) in zip(values, columns, strict=True):
        row[places[id(features)]] = column
    return list(position), values


def _dataset(table: Table, about: Metadata, subsets: list[Metadata]) -> Series:
    """A DataSet gives its groups as lists of samples, and may have annotation columns on both sides of them."""
    columns = {name: at for at, name in enumerate(table.header) if name.startswith("GSM")}
    samples: dict[str, dict[str, list[str]]] = {
        name: {"platform_id": list(about.get("platform", ())), "characteristics_ch1": []} for name in columns
    }
    for subset in subsets:
        entry = ": ".join("".join(subset.get(key, ())) for key in ("type", "description"))
        for name in ",".join(subset.get("sample_id", ())).replace(" ", "").split(","):
            if name in samples:
                samples[name]["characteristics_ch1"].append(entry)
    table.padded = True
    grid = read_grid(table, (at for at, name in enumerate(table.header) if name not in columns))
    check_count(len(grid.values), about.get("feature_count", ()), "rows", table.source)
    check_count(len(columns), [*about.get("sample_count", ()), "1"], "samples", table.source)
    series = Series(table.source, about, dict(samples), grid.column(0), sample_values(grid, list(columns.values())))
    if symbol := symbol_column(table.header):
        series.symbols = dict(zip(series.features, grid.column(table.header.index(symbol)), strict=True))
    elif "IDENTIFIER" in table.header:  # a symbol where there is one; otherwise a sequence's accession or a control
        identifiers = zip(series.features, grid.column(table.header.index("IDENTIFIER")), strict=True)
        series.symbols = {
            probe: "" if probe == text or _NO_SYMBOL.fullmatch(text) else text for probe, text in identifiers
        }
    return series
