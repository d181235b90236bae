"""Reading and writing records. `uns` holds the whole record, by feature name; `var` and `varm` mirror parts of it."""

import json
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData, ImplicitModificationWarning
from scipy import sparse

from biofs.base.errors import InputError, listing, unknown
from biofs.outcomes import KINDS, Outcome
from biofs.study import Settings
from biofs.study.matrix import require_anndata

FORMAT_VERSION = 1
MIRRORED = ("weight", "frequency", "relevance", "votes")


@dataclass(frozen=True)
class Evaluation:
    figures: dict[str, Any]  # what `get.performance` returns
    options: dict[str, Any]  # folds, repeats, model, permutations, seed
    tables: dict[str, pd.DataFrame] = field(repr=False)

    @property
    def json_figures(self) -> dict[str, Any]:
        """`figures` with `None` for NaN, which JSON lacks."""
        return {name: None if pd.isna(value) else value for name, value in self.figures.items()}


@dataclass(frozen=True)
class Run:
    """One selection: what was asked, of which study, and what was found."""

    method: str
    params: dict[str, Any]
    settings: Settings
    seed: int
    classes: list[str]  # the outcome's `names`
    targets: list[str]
    description: str  # of the outcome
    n_samples: int
    n_features: int
    fingerprint: str
    markers: list[str]
    notes: list[str]
    facts: dict[str, Any]
    versions: dict[str, str]
    tables: dict[str, pd.DataFrame] = field(repr=False)
    evaluation: Evaluation | None = None

    @property
    def all_notes(self) -> list[str]:
        """The selection's notes, then the evaluation's."""
        return [*self.notes, *(self.evaluation.options["notes"] if self.evaluation else [])]

    @property
    def kind(self) -> type[Outcome]:
        return KINDS[str(self.settings.kind)]


@dataclass(frozen=True)
class Comparison:
    """Several methods or panels on the same folds. `tables["summary"]` has a row for each."""

    settings: Settings
    description: str
    options: dict[str, Any]
    notes: list[str]
    tables: dict[str, pd.DataFrame] = field(repr=False)

    @property
    def kind(self) -> type[Outcome]:
        return KINDS[str(self.settings.kind)]


def run_keys(adata: AnnData) -> list[str]:
    """The keys of `uns` that hold a run."""
    require_anndata(adata)
    return [
        key for key, entry in adata.uns.items() if isinstance(entry, Mapping) and entry.get("format") == "biofs run"
    ]


def resolve_key(adata: AnnData, key: str | None) -> str:
    """`key` itself; for `None`, the only run, or else `"stackfeat"`."""
    keys = run_keys(adata)
    if not keys:
        raise InputError("These data hold no biofs run. Make one with bf.tl.stackfeat or bf.tl.hcvr (biofs run).")
    if key is None and len(keys) > 1 and "stackfeat" not in keys:
        raise InputError(f"These data hold several runs: {listing(keys)}. Choose one with key=.")
    key = key or (keys[0] if len(keys) == 1 else "stackfeat")
    if key not in keys:
        raise unknown("run with the key", key, keys)
    return key


def read_run(adata: AnnData, key: str | None = None) -> Run:
    entry = adata.uns[resolve_key(adata, key)]
    evaluation = Evaluation(**_unpack(entry["evaluation"])) if "evaluation" in entry else None
    return Run(**_unpack(entry), evaluation=evaluation)


def read_comparison(adata: AnnData, key: str = "compare") -> Comparison:
    entry = adata.uns.get(key)
    if not isinstance(entry, Mapping) or entry.get("format") != "biofs comparison":
        raise InputError(f"These data hold no comparison under {key!r}. Make one with bf.tl.compare (biofs compare).")
    return Comparison(**_unpack(entry))


def write_run(adata: AnnData, key: str, run: Run) -> None:
    """Store a run in place of whatever `key` held, its evaluation included."""
    options = run.params | asdict(run.settings) | {"outcome": ", ".join(run.settings.outcome)}
    entry = _pack("biofs run", run) | {
        "params": {name: value for name, value in options.items() if isinstance(value, str | int | float)}
    }
    if run.evaluation:
        entry["evaluation"] = _pack("biofs evaluation", run.evaluation)
    _write(adata, key, entry)
    for name in (*MIRRORED, "outer_frequency"):
        if f"{key}_{name}" in adata.var:
            del adata.var[f"{key}_{name}"]
    adata.varm.pop(f"{key}_weights", None)
    adata.var[f"{key}_selected"] = adata.var_names.isin(run.markers)
    if (features := run.tables.get("features")) is not None:
        rows = adata.var_names.get_indexer(features["feature"])
        for name in features.columns.intersection(MIRRORED):
            # StackFeat lists every feature that a fold chose, so the others have exactly 0.
            column = np.full(adata.n_vars, 0.0 if "choices" in run.tables else np.nan)
            column[rows] = features[name]
            adata.var[f"{key}_{name}"] = column
    if "choices" in run.tables:
        adata.varm[f"{key}_weights"] = _weights(adata.var_names, run)
    if run.evaluation:
        tables = run.evaluation.tables
        chosen = np.bincount(adata.var_names.get_indexer(tables["panels"]["feature"]), minlength=adata.n_vars)
        adata.var[f"{key}_outer_frequency"] = chosen / len(tables["folds"])


def write_comparison(adata: AnnData, key: str, comparison: Comparison) -> None:
    _write(adata, key, _pack("biofs comparison", comparison))


def _write(adata: AnnData, key: str, entry: dict[str, Any]) -> None:
    with warnings.catch_warnings():  # a view becomes a copy here, as it does in Scanpy's tools
        warnings.simplefilter("ignore", ImplicitModificationWarning)
        adata.uns[key] = entry


def _weights(features: pd.Index, run: Run) -> sparse.csr_matrix:
    """Summed weights after each iteration: features x iterations, with the targets side by side."""
    choices, iterations = run.tables["choices"], len(run.tables["iterations"])
    column = choices["target"] * iterations + choices["iteration"] - 1
    shape = len(features), len(run.targets) * iterations
    added = sparse.csr_matrix((choices["weight"], (features.get_indexer(choices["feature"]), column)), shape=shape)
    running_sum = sparse.block_diag([sparse.coo_array(np.tri(iterations).T)] * len(run.targets))
    return sparse.csr_matrix(added @ running_sum)


def _pack(name: str, record: Run | Evaluation | Comparison) -> dict[str, Any]:
    # Nested values travel as JSON text, which is the one form that h5ad keeps exactly.
    plain = {
        each.name: getattr(record, each.name) for each in fields(record) if each.name not in ("tables", "evaluation")
    }
    text = json.dumps(plain, default=lambda value: asdict(value) if isinstance(value, Settings) else value.tolist())
    return {"format": name, "format_version": FORMAT_VERSION, "record": text, "tables": dict(record.tables)}


def _unpack(entry: Mapping[str, Any]) -> dict[str, Any]:
    if entry["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"This {entry['format']} has format version {entry['format_version']}, from a newer biofs; this one reads "
            f"up to version {FORMAT_VERSION}. Upgrade biofs to open it."
        )
    plain: dict[str, Any] = json.loads(entry["record"])
    if "settings" in plain:
        plain["settings"] = Settings(**plain["settings"])
    return plain | {"tables": dict(entry["tables"])}
