"""`read`: any source to an AnnData of samples x features."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError, listing, unknown
from biofs.base.files import PathLike
from biofs.io import exports, names
from biofs.io.bundles import Bundle, bundle_of, existing
from biofs.io.cells import DECIMALS, Decimal, Spelling, spell
from biofs.io.choice import ChoiceNeeded, choose
from biofs.io.frames import read_frame
from biofs.io.geo.files import read_series
from biofs.io.geo.series import Series
from biofs.io.geo.soft import read_platform
from biofs.io.h5ad import read_h5ad
from biofs.io.hints import Hints
from biofs.io.matching import aliases
from biofs.io.orientation import ORIENTATIONS, Orientation
from biofs.io.pages import open_page
from biofs.io.parquet import ParquetPage
from biofs.io.persample import combine, read_samples
from biofs.io.records import Page
from biofs.io.robjects import read_r
from biofs.io.sheetfiles import read_sheet
from biofs.io.sheets import Sheet, join, join_all, sheet_from_frame
from biofs.io.streams import File, format_of
from biofs.io.symbols import add_symbols, adopt_symbols, set_symbols
from biofs.io.tables import read_table
from biofs.io.taxa import RANKS, Rank, add_taxonomy, at_rank
from biofs.io.transcripts import sum_to_genes

log = logging.getLogger("biofs")


def is_accession(source: object) -> bool:
    """Whether `source` names a GEO record and not a file.

    Returns
    -------
    True for text such as "GSE2034", unless a file has that name.
    """
    if not isinstance(source, str) or not re.fullmatch(r"G(SE|DS|PL|SM)\d{1,9}", source.strip(), re.I | re.ASCII):
        return False
    return not Path(source).is_file()


def read(
    source: PathLike | Sequence[PathLike],
    *,
    samples: PathLike | Sequence[PathLike] | pd.DataFrame | None = None,
    sample_id: str | None = None,
    orientation: Orientation | None = None,
    platform: PathLike | None = None,
    supplement: PathLike | None = None,
    item: str | None = None,
    annotation: str | Sequence[str] | None = None,
    features: str | Sequence[str] | None = None,
    decimal: Decimal | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    values: str | None = None,
    long: str | Sequence[str] | None = None,
    transcripts: PathLike | None = None,
    rank: Rank | None = None,
    taxonomy: PathLike | None = None,
) -> AnnData:
    """Read a study from GEO, from a file, or from a file for each sample.

    Parameters
    ----------
    source
        A GSE or GDS accession, or a file: a tool's export, CSV, TSV, Excel, Parquet, `.h5ad`, `.h5mu`, `.rds`,
        `.rda`, a series matrix or SOFT. Files of single samples come as a folder, a glob pattern, a list or an
        archive. The format is told from the content. Only an accession makes requests.
    samples
        A sample sheet, joined by name and never by position: a table, a DataFrame, or a GEO series matrix or SOFT file.
        Several, such as one of samples and one of patients, come as a folder, a glob pattern or a list.
    sample_id
        The column that names the samples, in the sheet or in the table. It is found if not given.
    orientation
        `"samples-in-rows"` or `"samples-in-columns"`, for a table whose names do not tell.
    platform
        A GPL accession, to choose among a series' platforms; or a platform or `.annot` file, for gene symbols.
    supplement
        For a series without values: the name of the supplementary file to take, or the path of a local copy.
    item
        The worksheet of a workbook, the object of an `.rda` file, or the file in a folder, where there are several.
        Or one modality of an `.h5mu` file, whose modalities are otherwise stacked as by `pp.stack`.
    annotation
        Columns or rows of a table that describe the samples, such as the outcome. They go to `obs` even when they
        are numeric. Letter case is ignored, and so are names that the table lacks.
    features
        Columns or rows that are features, although their names say that they are annotation, totals or controls.
    decimal
        `"point"` or `"comma"`, for a table in which `1.234` could as well have a thousands separator.
    missing
        More words or codes that stand for a missing value in a table or a sheet, such as `"failed"` or `-999`.
    values
        The quantity to read where each sample has several, such as `"iBAQ"` or `"TPM"`. `"all"` takes any table as it
        stands, as no tool's export and without a question about its layout.
    long
        The sample, feature and value columns of a table that has a row for each sample and feature.
    transcripts
        A table of transcripts and their genes, or a GTF file. The transcripts are summed to genes.
    rank
        The taxonomic rank of the features, from `"kingdom"` to `"strain"`. MetaPhlAn's default is `"species"`.
    taxonomy
        QIIME's taxonomy of the features, as `.qza` or as a table.

    Returns
    -------
    Samples x features, with float32 `X` and NaN for missing values. `var["symbol"]` holds the gene symbols if the
    source has any. For a known export, `uns["biofs_assay"]` names the assay and `uns["biofs_transform"]` the scale
    that it needs; `uns["biofs_missing"]` is `"undetected"` if NaN stands for too little to measure.

    Raises
    ------
    ChoiceNeeded
        When there are several readings. It names the keyword to set and its possible values.
    InputError
        When the input cannot be read correctly. The message names the cause.
    """
    for what, given, known in (
        ("orientation", orientation, ORIENTATIONS),
        ("decimal mark", decimal, DECIMALS),
        ("rank", rank, RANKS),
    ):
        if given is not None and given not in known:
            raise unknown(what, given, known)
    spelling = Spelling(decimal, frozenset(word.strip().casefold() for word in _words(missing)))
    hints = Hints(None, sample_id, orientation, _words(annotation), spelling, _words(features), values, _words(long))
    hints = hints if taxonomy else replace(hints, rank=rank)  # a rank must wait for its lineages
    if both := names.positions(hints.features, hints.named):
        raise InputError(f"{hints.features[both[0]]!r} cannot both describe the samples and be a feature. Choose one.")
    with _readable():
        sheets, files = _read_sheets(samples, source, item, spelling)
        sheets = [
            each.only(sample_id) if sample_id and names.positions(each.ids, [sample_id]) else each for each in sheets
        ]
        hints = replace(hints, sheet=max(sheets, key=lambda each: (len(each.ids) == 1, len(each.frame)), default=None))
        request = _Request(hints, platform, supplement, item, files)
        adata = _read_accession(str(source), request) if is_accession(source) else _read_local(source, request)
        adata = join_all(adata, sheets)
        adata.obs = adata.obs.drop(columns=aliases(adata.obs))
        if transcripts:
            adata = sum_to_genes(adata, existing(transcripts))
        if taxonomy:
            add_taxonomy(adata, _read_taxonomy(taxonomy))
        if taxonomy or (rank and "rank" not in adata.var):
            adata = at_rank(adata, rank)
        adopt_symbols(adata)
        if request.platform_file:
            add_symbols(adata, read_platform(request.platform_file), request.platform_file.name)
    if hints.features:
        adata.uns["biofs_features"] = [_feature_called(adata, name) for name in hints.features]
    return adata


def _words(given: str | float | Sequence[str | float] | None) -> list[str]:
    return [] if given is None else list(map(spell, [given] if isinstance(given, str | int | float) else given))


def _feature_called(adata: AnnData, name: str) -> str:
    if not (found := names.positions(adata.var_names, [name])):
        raise unknown("numeric column or row to take as the feature", name, adata.var_names)
    return str(adata.var_names[found[0]])


@dataclass(frozen=True)
class _Request:
    hints: Hints
    platform: PathLike | None = None
    supplement: PathLike | None = None
    item: str | None = None
    sheet_files: Sequence[PurePath] = ()  # which may lie among the samples' files

    @property
    def platform_id(self) -> str | None:
        return str(self.platform).strip().upper() if self.platform and is_accession(self.platform) else None

    @property
    def platform_file(self) -> Path | None:
        return existing(self.platform) if self.platform and not self.platform_id else None


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot use {error.filename or 'the file'}: {error.strerror or error}.") from error


def _read_accession(accession: str, request: _Request) -> AnnData:
    from biofs.io.geo import archive

    accession = accession.strip().upper()
    series = archive.fetch_series(accession, request.platform_id)
    wants_symbols = request.platform_file is None
    if request.supplement and Path(request.supplement).exists():
        return _with_supplement(series, Path(request.supplement), request)
    if series.features and not request.supplement:
        if wants_symbols:
            series.symbols = archive.fetch_symbols(series) or series.symbols
        return request.hints.name_samples(series.to_anndata())
    if not request.supplement and (counts := archive.fetch_counts(accession, series)):
        adata = _with_supplement(series, counts, request)
        if wants_symbols and (symbols := archive.fetch_gene_symbols()):
            set_symbols(adata, map(symbols.get, adata.var_names))
        return adata
    if path := archive.fetch_supplement(accession, series, str(request.supplement or "") or None):
        return _with_supplement(series, path, request)
    return _series_alone(series)


def _with_supplement(series: Series, path: Path, request: _Request) -> AnnData:
    sheet = series.sheet()
    if request.hints.sample_id in sheet.ids:
        sheet = sheet.only(str(request.hints.sample_id))
    adata = _read_local(path, _Request(replace(request.hints, sheet=sheet), item=request.item))
    try:
        adata = join(adata, sheet)
    except ChoiceNeeded:
        raise
    except InputError as error:
        raise InputError(f"{error} To do so, read the values as a file: {path}") from None
    return adata


def _series_alone(series: Series) -> AnnData:
    if not series.features:
        advice = (
            f"Its supplementary files are {listing(series.supplements, 12)}; pass one with supplement= / --supplement."
            if series.supplements
            else "It names no supplementary file of the series."
        )
        log.warning(f"The table of {series.source} is empty: it describes the samples but has no values. {advice}")
    return series.to_anndata()


def _read_local(source: PathLike | Sequence[PathLike], request: _Request) -> AnnData:
    bundle = bundle_of(source)
    return _read_bundle(bundle, request) if bundle else _read_file(existing(str(source)), request)


def _read_bundle(bundle: Bundle, request: _Request) -> AnnData:
    found = read_samples(bundle, request.hints, request.item, request.sheet_files)
    if isinstance(found, AnnData):
        _require_no_geo_option(bundle.name, request)
        return request.hints.name_samples(found)
    if not found:
        raise InputError(f"{bundle.name} holds no table of values. Raw data, such as CEL or FASTQ files, are not read.")
    if len(found) > 1 or request.item in found:
        if not request.item:
            raise ChoiceNeeded(
                f"{bundle.name} holds {len(found)} files, which are not of single samples.", "item", found
            )
        found, request = (
            [choose(request.item, found, option="item", what="file", owner=bundle.name)],
            replace(request, item=None),
        )
    file = next(file for place, file in bundle if bundle.label(place) == found[0])
    if isinstance(file, Path):
        return _read_local(file, request)
    if format_of(file) in ("archive", "h5ad", "series matrix", "soft"):
        raise InputError(f"{file.name} cannot be read inside {bundle.name}. Unpack it, and give that file.")
    return _read_values(file, request)


def _read_file(path: Path, request: _Request) -> AnnData:
    kind = format_of(path)
    if kind in ("series matrix", "soft"):
        series = read_series(path, request.platform_id)
        if request.supplement:
            beside = path.parent / request.supplement
            return _with_supplement(series, beside if beside.exists() else Path(request.supplement), request)
        return request.hints.name_samples(_series_alone(series))
    if kind == "h5ad":
        _require_no_geo_option(path.name, request)
        return request.hints.name_samples(read_h5ad(path, request.item))
    return _read_values(path, request)


def _read_values(file: File, request: _Request) -> AnnData:
    _require_no_geo_option(file.name, request)
    kind = format_of(file)
    if kind in ("rds", "rda"):
        return read_r(file, request.hints, request.item)
    if kind == "biom":
        return request.hints.name_samples(exports.qiime.read_biom(file, request.hints))
    with open_page(file, request.hints.spelling, request.item) as page:
        return _read_page(page, file.absolute() if isinstance(file, Path) else PurePath(file.name), request.hints)


def _read_page(page: Page, place: PurePath, hints: Hints) -> AnnData:
    if sample := exports.read_sample(page, hints):
        return combine({place: sample}, hints, page.source)
    if (adata := exports.read_study(page, hints)) is None:
        if isinstance(page, ParquetPage):
            return read_frame(page.frame(), hints, page.source)
        return read_table(page.table(), hints)
    if assay := adata.uns.get("biofs_assay"):
        log.info(f"Read {page.source} as {assay}.")
    # The column that the export names its samples by is no longer there to be named again.
    is_used = hints.sample_id not in adata.obs and any(hints.sample_id in row for row in page.rows[:100])
    return adata if is_used else hints.name_samples(adata)


def _require_no_geo_option(source: str, request: _Request) -> None:
    if request.supplement or request.platform_id:
        raise InputError(
            f"{source} is not a GEO series, so it has no supplementary file or platform to choose. "
            "For gene symbols, give platform= / --platform the path of a platform file."
        )


def _read_sheets(
    samples: PathLike | Sequence[PathLike] | pd.DataFrame | None, source: object, item: str | None, spelling: Spelling
) -> tuple[list[Sheet], Sequence[Path]]:
    """The sheets, and the files that they came from."""
    if samples is None:
        return [], ()
    if isinstance(samples, pd.DataFrame):
        return [sheet_from_frame(samples)], ()
    if is_accession(samples):
        from biofs.io.geo.archive import fetch_series

        return [fetch_series(str(samples).strip().upper(), None).sheet()], ()
    if (bundle := bundle_of(samples)) and bundle.archive:
        raise InputError(f"{bundle.name} is an archive. Unpack it, and give the sample sheet in it.")
    paths = bundle.paths if bundle else [Path(os.path.normpath(existing(str(samples)).absolute()))]
    data = Path(source).expanduser().resolve() if isinstance(source, str | os.PathLike) else None
    return [read_sheet(existing(path), spelling, item, holds_data=path.resolve() == data) for path in paths], paths


def _read_taxonomy(source: PathLike) -> dict[str, str]:
    bundle = bundle_of(source)
    files = [file for _, file in bundle] if bundle else [existing(source)]
    if len(files) != 1:
        raise InputError(
            f"{os.fspath(source)} must hold one table of features and their taxa; it has {len(files)} files."
        )
    with open_page(files[0], Spelling()) as page:
        return exports.qiime.read_taxonomy(page)
