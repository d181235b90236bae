"""The record itself, and its tables made ready for use."""

import re
from collections.abc import Sequence
from typing import Unpack

import pandas as pd
from anndata import AnnData

from biofs import checks
from biofs.base.errors import InputError
from biofs.record.store import read_run, run_keys
from biofs.record.types import Evaluation, Run
from biofs.study import StudyOptions, load_study
from biofs.study.blocks import SHOWN, block_column
from biofs.tl._shared import split_options, with_options


def run(adata: AnnData, key: str | None = None) -> Run:
    """The run's record: `method`, `params`, `settings`, `kind`, `description`, `markers`, `notes`, `facts` and more.

    Returns
    -------
    A frozen `Run`. Its `evaluation` is `None` until the run is evaluated. Do not change its `tables`.
    """
    return read_run(adata, key)


def runs(adata: AnnData) -> list[str]:
    """The keys of the stored runs.

    Returns
    -------
    A list of keys of `uns`; empty if there is no run.
    """
    return run_keys(adata)


def evaluation_of(record: Run) -> Evaluation:
    for leak in record.settings.leaks:
        raise InputError(f"This run has no score. {leak.finding}", leak.advice)
    if record.evaluation is None:
        raise InputError("This run has no held-out score yet. Get one with bf.tl.evaluate(adata).")
    return record.evaluation


def table_of(record: Run, name: str) -> pd.DataFrame:
    """One of the selector's tables, as stored: do not change it."""
    if name not in record.tables:
        raise InputError(f"A run of {record.method} has no {name}. Give the key of a run by another method.")
    return record.tables[name]


def readable(table: pd.DataFrame, record: Run) -> pd.DataFrame:
    """A copy with plain text for names, and targets named where there are several."""
    table = table.astype(dict.fromkeys(table.select_dtypes("category"), object))
    if "target" not in table:
        return table
    if len(record.targets) == 1:
        return table.drop(columns="target")
    return table.assign(target=[record.targets[target] for target in table["target"]])


def symbols(adata: AnnData, names: pd.Index) -> list[str]:
    """The gene symbol of each feature, or an empty string."""
    if "symbol" not in adata.var:
        return [""] * len(names)
    rows = adata.var_names.get_indexer(names)
    return [
        str(s) if row >= 0 and pd.notna(s) else "" for row, s in zip(rows, adata.var["symbol"].iloc[rows], strict=True)
    ]


def with_symbols(table: pd.DataFrame, adata: AnnData) -> pd.DataFrame:
    """A table indexed by feature, with `symbol` and `block` first where the data have those."""
    if "block" not in table and any(blocks := feature_blocks(adata, table.index)):
        table.insert(0, "block", blocks)
    if "symbol" in adata.var and "symbol" not in table:
        table.insert(0, "symbol", symbols(adata, table.index))
    return table


def gene_symbols(adata: AnnData, features: Sequence[str]) -> list[str]:
    """Each feature's gene symbol; an empty string where it has none, or none that differs from its id.

    Returns
    -------
    A string for each of `features`, in their order.
    """
    found = symbols(adata, pd.Index(features, dtype=object))
    return [
        "" if symbol in (feature, str(feature).partition(":")[2]) else symbol
        for feature, symbol in zip(features, found, strict=True)
    ]


def says_all(symbol: str, feature: str) -> bool:
    """Whether the symbol is the id, or the taxon that ends its lineage, so that it can stand alone."""
    return bool(symbol) and re.split(r"[|;] ?", feature)[-1] == symbol


def feature_blocks(adata: AnnData, features: Sequence[str]) -> list[str]:
    """Each feature's block; empty strings where the data have only one.

    Returns
    -------
    A string for each of `features`, in their order.
    """
    column = SHOWN if SHOWN in adata.var else block_column(adata.var)
    if column is None or adata.var[column].nunique() < 2:
        return [""] * len(features)
    return [*adata.var[column].astype(object).reindex(features).fillna("").astype(str)]


def identities(adata: AnnData, features: Sequence[str]) -> list[dict[str, str]]:
    """What to call each `feature` by: its `symbol` and its `block`."""
    every = zip(features, gene_symbols(adata, features), feature_blocks(adata, features), strict=True)
    return [{"feature": feature, "symbol": symbol, "block": block} for feature, symbol, block in every]


@with_options()
def design(adata: AnnData, outcome: str | Sequence[str], **options: Unpack[StudyOptions]) -> list[str]:
    """What a run with these study options would predict, and then what it would decide for the user.

    Returns
    -------
    A description of the outcome, followed by one note for each decision.
    """
    study = load_study(adata, split_options(outcome, options)[0])
    return [study.cohort.outcome.describe(), *study.notes]


def findings(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """The table of `tl.check` for the run's study.

    Returns
    -------
    A row per finding, problems first: `check`, `level`, `finding` and `advice`.
    """
    return checks.findings(load_study(adata, read_run(adata, key).settings))
