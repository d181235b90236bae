"""Validating the run on screen in new cohorts, as `biofs validate` does."""

from pathlib import Path

import biofs as bf
from biofs.base.errors import InputError
from biofs.datasets.source import Source
from biofs.results.validation import validation_files
from biofs.tui.runs import Snapshot

TEXT = (
    "Freezes this panel and scores it in other patients. Name several cohorts as a.csv + b.csv, or a cohort's blocks "
    "as rna=a.csv + protein=b.csv. Align them if they are from another platform."
)


def fields(run: Snapshot) -> dict[str, str]:
    outcome, align = ", ".join(run.record.settings.outcome), "yes" if run.has_studies else "no"
    return {"Data": "", "Sample sheet": "none", "Outcome": outcome, "Align": align, "Folder": "validation"}


def paths(run: Snapshot, folder: str) -> list[Path]:
    return validation_files(bf.Panel.from_adata(run.adata, run.key), Path(folder).expanduser())


def validate(run: Snapshot, data: str, sheet: str, outcome: str, align: str, folder: str) -> list[str]:
    """Write the validation's files, and give its verdict."""
    if align.casefold() not in ("yes", "no"):
        raise InputError(f"Answer yes or no for Align, not {align!r}.")
    source, columns = Source.typed(data), [name.strip() for name in outcome.split(",")]
    source.reading.update({} if sheet.casefold() == "none" else {"samples": str(Path(sheet).expanduser())})
    cohorts, _ = source.each([*columns, *(run.record.settings.covariates or ())])
    panel, out = bf.Panel.from_adata(run.adata, run.key), Path(folder).expanduser()
    return list(
        bf.validate(panel, cohorts, columns, out=out, overwrite=True, align=align.casefold() == "yes")["verdict"]
    )
