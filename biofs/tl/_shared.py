"""What the tools have in common: options, the AnnData to write to, and names for positions."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any, TypeVar

import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError, unknown
from biofs.study import Settings, Study
from biofs.study.matrix import require_anndata
from biofs.study.settings import DOCS

Function = TypeVar("Function", bound=Callable[..., Any])
STUDY_OPTIONS = [each.name for each in fields(Settings)]
notices = logging.getLogger("biofs.notes")  # the CLI prints these with the result instead


def with_study_docs(function: Function) -> Function:
    function.__doc__ = (function.__doc__ or "").replace("{study}", DOCS)
    return function


def split_options(
    outcome: str | Sequence[str], options: Mapping[str, Any], others: Iterable[str] = ()
) -> tuple[Settings, dict[str, Any]]:
    """The study's settings, and the options among `others`."""
    known = [*STUDY_OPTIONS, *others]
    for name in options:
        if name == "seed":
            raise InputError("The seed is given as rng=, as in Scanpy.")
        if name not in known:
            raise unknown("option", name, known)
    settings = Settings(outcome, **{name: value for name, value in options.items() if name in STUDY_OPTIONS})
    return settings, {name: value for name, value in options.items() if name not in STUDY_OPTIONS}


def destination(adata: AnnData, key: str, copy: bool) -> AnnData:
    """The AnnData that results go to. Whatever would stop them being stored is refused before the work."""
    require_anndata(adata)
    if not key or "/" in key:
        raise InputError(f"The key {key!r} cannot be saved in an h5ad file. Choose a name without '/'.")
    if copy:
        return adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    if adata.isbacked and adata.is_view:
        raise InputError("Results cannot be stored in a view of a backed file. Use copy=True, or .to_memory() first.")
    return adata


def announce(notes: Iterable[str]) -> None:
    for note in notes:
        notices.warning(note)


def named(tables: Mapping[str, pd.DataFrame], study: Study) -> dict[str, pd.DataFrame]:
    """Tables with names for positions, so that they outlast subsetting and reordering."""
    names = {"feature": study.features, "sample": study.obs.index}
    return {
        title: table.reset_index(drop=True).assign(
            **{
                column: pd.Categorical(pd.Index(names[column].take(table[column].to_numpy(dtype=int)), dtype=object))
                for column in names
                if column in table
            }
        )
        for title, table in tables.items()
    }
