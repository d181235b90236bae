"""What every GEO format comes down to: values, and what the submitter says about each sample."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias
from urllib.parse import unquote

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError
from biofs.base.types import Floats
from biofs.io.annotation import assemble, typed_frame
from biofs.io.grid import Grid
from biofs.io.sheets import Sheet
from biofs.io.symbols import set_symbols, symbols_for

log = logging.getLogger("biofs")

Metadata: TypeAlias = Mapping[str, Sequence[str]]  # GEO's keys without their prefix; a key may repeat

_FIELDS = {
    "title": "title",
    "source_name_ch1": "source",
    "source_name_ch2": "source (ch2)",
    "description": "description",
    "organism_ch1": "organism",
    "platform_id": "platform",
}


@dataclass
class Series:
    """A series or DataSet. RNA-seq series have samples but no features."""

    source: str
    about: Metadata
    samples: dict[str, Metadata]  # by accession
    features: list[str]
    values: Floats  # samples x features
    symbols: dict[str, str] = field(default_factory=dict)  # by feature, if the file itself has them

    def distinct(self, key: str) -> list[str]:
        return list(dict.fromkeys(value for sample in self.samples.values() for value in sample.get(key, ())))

    @property
    def supplements(self) -> list[str]:
        addresses = self.about.get("supplementary_file", ())
        return [unquote(address.rsplit("/", 1)[-1]) for address in addresses if "/" in address]

    def annotation(self) -> pd.DataFrame:
        """One column for each key of the characteristics, whichever line a sample has it on."""
        cells: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        spellings: dict[str, str] = {}
        for accession, sample in self.samples.items():
            for key, name in _FIELDS.items():
                cells[name][accession] += sample.get(key, ())
            for channel, suffix in (("ch1", ""), ("ch2", " (ch2)")):
                for key, value in _characteristics(sample.get(f"characteristics_{channel}", ())):
                    name = f"{key} (characteristic)" if key.casefold() in _FIELDS.values() else key
                    cells[spellings.setdefault((name + suffix).casefold(), name + suffix)][accession].append(value)
        columns = (
            (name, ["; ".join(dict.fromkeys(filter(None, given[accession]))) for accession in self.samples])
            for name, given in cells.items()
        )
        return typed_frame(columns, list(self.samples))

    def sheet(self) -> Sheet:
        """The annotation, with the fields that a submitter may have named columns after."""
        ids = {"accession": list(self.samples)}
        for key in ("title", "description"):
            lines = [sample.get(key, ()) for sample in self.samples.values()]
            for at in range(max(map(len, lines))):
                cells = (each[at] if at < len(each) else "" for each in lines)
                ids[f"{key} {at + 1}" if at else key] = [re.sub(r"(?i)^\w+ name[^:]*:\s*", "", cell) for cell in cells]
        return Sheet(self.source, self.annotation(), ids, from_geo=True)

    def to_anndata(self) -> AnnData:
        var = pd.DataFrame(index=pd.Index(self.features, dtype=object))
        if self.features and len(platforms := self.distinct("platform_id")) == 1:
            var["platform"] = pd.Categorical([platforms[0]] * len(var))
        adata = assemble(self.values, self.annotation(), var, self.source)
        if self.symbols:
            set_symbols(adata, symbols_for(self.features, self.symbols))
        return adata


def _characteristics(cells: Sequence[str]) -> list[tuple[str, str]]:
    """Split at the first colon. Cells without a key are numbered."""
    pairs, keyless = [], 0
    for cell in filter(None, cells):
        key, colon, value = (" ".join(part.split()) for part in cell.partition(":"))
        if not (colon and key):
            keyless += 1
            key, value = f"characteristic {keyless}", value or key
        pairs.append((key, value))
    return pairs


def check_count(found: int, declared: Sequence[str], what: str, source: str) -> None:
    """GEO states how many rows and samples there are, which shows up a file that lost some."""
    if found < (expected := max((int(each) for each in declared if re.fullmatch(r"[0-9]{1,12}", each)), default=0)):
        raise InputError(f"{source} has {found:,} {what} but declares {expected:,}: some are lost. Download it again.")


def sample_values(grid: Grid, columns: Sequence[int]) -> Floats:
    """The given columns of one of GEO's tables, as samples x features."""
    wanted = set(columns)
    rows, at = grid.find_words(wanted)
    if len(rows):
        raise grid.refuse(
            int(rows[0]), int(at[0]), len(rows) - 1, "Correct it or empty the cell, in a copy of the file."
        )
    values = grid.take(np.arange(len(grid.values)), np.array(columns, int), transpose=True)
    infinite = 0
    for sample in values:
        infinite += int((mask := np.isinf(sample)).sum())
        sample[mask] = np.nan
    if infinite:
        log.warning(f"{grid.source} has {infinite:,} infinite values, which count as missing.")
    return values
