"""Validating the run on screen in new cohorts, as `biofs validate` does."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import biofs as bf
from biofs.base.errors import InputError
from biofs.datasets.source import Source
from biofs.results.validation import validation_files
from biofs.tui.runs import Snapshot

TEXT = (
    "Freezes this panel and scores it in other patients. Name several cohorts as a.csv + b.csv, or a cohort's blocks "
    "as rna=a.csv + protein=b.csv. For another platform, Align is yes, or COL=VALUE for reference samples."
)
FILES = {"Sample sheet": "samples", "Platform": "platform"}


def fields(run: Snapshot) -> dict[str, str]:
    return {
        "Data": "",
        **dict.fromkeys(FILES, "none"),
        "Outcome": ", ".join(run.record.settings.outcome),
        **({"Classes": "auto"} if run.record.kind.has_classes else {}),
        "Align": "yes" if run.has_studies else "no",
        "Allow absent": "no",
        "Folder": "validation",
    }


def paths(run: Snapshot, answers: Mapping[str, str]) -> list[Path]:
    return validation_files(bf.Panel.from_adata(run.adata, run.key), Path(answers["Folder"]).expanduser())


def validate(run: Snapshot, answers: Mapping[str, str]) -> list[str]:
    """Write the validation's files, and give its verdict."""
    source, columns = Source.typed(answers["Data"]), _several(answers["Outcome"])
    given = {option: answers[label] for label, option in FILES.items() if answers[label].casefold() != "none"}
    source.reading.update({option: str(Path(file).expanduser()) for option, file in given.items()})
    options: dict[str, Any] = {"allow_absent": _is_yes(answers, "Allow absent")}
    references = [answers["Align"]] * ("=" in answers["Align"])
    options |= {"align_on": references} if references else {"align": _is_yes(answers, "Align")}
    if answers.get("Classes", "auto").casefold() != "auto":
        options["classes"] = _several(answers["Classes"])
    cohorts, _ = source.each([*columns, *(run.record.settings.covariates or ()), *references])
    panel, out = bf.Panel.from_adata(run.adata, run.key), Path(answers["Folder"]).expanduser()
    return list(bf.validate(panel, cohorts, columns, out=out, overwrite=True, **options)["verdict"])


def _several(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _is_yes(answers: Mapping[str, str], label: str) -> bool:
    if answers[label].casefold() not in ("yes", "no"):
        raise InputError(f"Answer yes or no for {label}, not {answers[label]!r}.")
    return answers[label].casefold() == "yes"
