"""Writing the five files of a run together."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData

from biofs import get, io
from biofs.base.errors import InputError, listing
from biofs.base.files import PathLike, atomic_together, exclusive, is_writable
from biofs.panel import Panel
from biofs.record.store import FORMAT_VERSION
from biofs.study import same_data

FILES = ("markers.csv", "summary.json", "run.h5ad", "panel.json", "report.html")


def require_free(paths: Iterable[Path], overwrite: bool, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work, files that cannot be written or that would replace earlier ones unasked."""
    paths, sources = list(paths), [each for each in inputs if each and Path(each).is_file()]
    for path in paths:
        if path.exists() and any(path.samefile(each) for each in sources):
            raise InputError(f"{path} is an input, and writing there would destroy it. Choose another place.")
        if not is_writable(path):
            raise InputError(f"Cannot write {path}. Choose another place.")
    if not overwrite and (taken := [path for path in paths if path.exists()]):
        raise InputError(
            f"An earlier result is in the way: {listing(taken, 2)}. "
            "Choose another place, or replace it with overwrite=True (--overwrite)."
        )


@contextmanager
def reserve(paths: Sequence[Path], overwrite: bool, inputs: Iterable[PathLike | None] = ()) -> Iterator[None]:
    """`require_free`, and keep the files from other runs until the block has written them.

    Returns
    -------
    A context manager, which gives no value.
    """
    with exclusive(paths):
        require_free(paths, overwrite, inputs)
        yield


@same_data()
def save(
    adata: AnnData,
    folder: PathLike,
    key: str | None = None,
    *,
    findings: pd.DataFrame | None = None,
    overwrite: bool = False,
) -> None:
    """Write `markers.csv`, `summary.json`, `run.h5ad`, `panel.json` and `report.html`, as `biofs run` does.

    `findings` are those of `tl.check`, which is run if they are not given. If anything fails, no file is changed.
    """
    from biofs.report import write_report

    with reserve([Path(folder, name) for name in FILES], overwrite), atomic_together(Path(folder), FILES) as drafts:
        markers, digest, run, panel, report = drafts
        findings = get.findings(adata, key) if findings is None else findings
        io.write_csv(get.markers(adata, key), markers)
        digest.write_text(json.dumps(summary(adata, key, findings), indent=1, ensure_ascii=False) + "\n", "utf-8")
        io.write_h5ad(adata, run)
        Panel.from_adata(adata, key).save(panel)
        write_report(adata, report, key, findings=findings)


def summary(adata: AnnData, key: str | None, findings: pd.DataFrame) -> dict[str, Any]:
    """The contents of `summary.json`. Figures that a run lacks are `None`.

    Returns
    -------
    A dict of values that JSON can hold.
    """
    run = get.run(adata, key)
    return {
        "format_version": FORMAT_VERSION,
        "verdict": get.verdict(adata, key),
        "markers": run.markers,
        "method": run.method,
        "outcome": run.description,
        "n_samples": run.n_samples,
        "n_features": run.n_features,
        **run.json_performance,
        "findings": findings.to_dict("records"),
        "notes": run.all_notes,
        "settings": asdict(run.settings),
        "params": run.params,
        "seed": run.seed,
        "command": get.command(adata, key),
        "versions": run.versions,
    }
