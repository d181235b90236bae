"""Several studies as one AnnData."""

import json
import logging
from collections.abc import Mapping, Sequence
from functools import partial, reduce

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError, listing, unknown
from biofs.base.memory import require_memory
from biofs.base.options import as_list
from biofs.base.types import Ints, Matrix
from biofs.kernels.dense import blocks, column_means, dense_columns
from biofs.outcomes.columns import labels, spelt
from biofs.study.annotation import column_name
from biofs.study.blocks import BLOCK, STACKED, block_column, blocks_in, members_of, own_ids
from biofs.study.matching import Match, gene_names, match_features, platform_of
from biofs.study.matrix import DECLARED, load_matrix, require_anndata
from biofs.study.scale import scale_name
from biofs.study.settings import Names
from biofs.study.studies import POOLED, SAMPLE_ID
from biofs.study.values import Values

log = logging.getLogger("biofs")


def pool(
    studies: Mapping[str, AnnData],
    outcome: Names = None,
    *,
    outcomes: Mapping[str, Names] | None = None,
    relabel: Mapping[str, object] | None = None,
    layer: str | None = None,
) -> AnnData:
    """Join studies on the features that they share. Each keeps its own values, and a run gives each its own transform.

    Features are matched by id, or else by gene symbol, with the probe of the highest mean standing for its gene. A
    feature that a study lacks is dropped; but in tables of proportions it is a taxon that was not seen, and so is 0.

    Parameters
    ----------
    studies
        Each study under its name.
    outcome
        The outcome's column, or `("time", "event")`. Only `outcomes` and `relabel` need it.
    outcomes
        That column's name in the studies that call it something else, as in `{"GSE2": "er status"}`.
    relabel
        New names for its classes: `{"pos": "ER_pos"}` in every study, or `{"GSE2": {"1": "ER_pos"}}` in one.
    layer
        Layer to use instead of `X`, in the studies that have it.

    Returns
    -------
    A new, dense AnnData with `obs["study"]`. Where studies share sample names, these get the study's in front, and
    `obs["sample_id"]` keeps them as they were.
    """
    if not isinstance(studies, Mapping) or len(studies) < 2:
        raise InputError('Pooling needs two or more studies by name, as in {"GSE1": first, "GSE2": second}.')
    studies = {str(name): adata for name, adata in studies.items()}
    for adata in studies.values():
        require_anndata(adata)
    obs = _joined(annotations(studies, as_list(outcome), outcomes or {}, relabel or {}))
    layers = {name: layer if layer in adata.layers else None for name, adata in studies.items()}
    if layer is not None and not any(layers.values()):
        raise InputError(f"No study has the layer {layer!r}. Leave out layer=.")
    matrices = {name: load_matrix(adata, layers[name]) for name, adata in studies.items()}
    declared = {name: _declarations(adata, layers[name], matrices[name]) for name, adata in studies.items()}
    are_taxa = all(each.get(DECLARED) == "proportions" for each in declared.values())
    var, matches = _features(studies, matrices, are_taxa)
    require_memory(4 * len(obs) * len(var), "Pooling")
    X, start = np.zeros((len(obs), len(var)), dtype=np.float32), 0
    for name, matrix in matrices.items():
        present = np.flatnonzero(matches[name] >= 0)
        for block in blocks(len(present), matrix.shape[0]):
            X[start : start + matrix.shape[0], present[block]] = dense_columns(matrix, matches[name][present[block]])
        start += matrix.shape[0]
    features = sorted({each for adata in studies.values() for each in adata.uns.get("biofs_features", ())})
    return AnnData(X, obs, var, uns={POOLED: json.dumps(declared)} | ({"biofs_features": features} if features else {}))


def _declarations(adata: AnnData, layer: str | None, X: Matrix) -> dict[str, str]:
    """The scale is told here, from all of a study's features: the shared ones may no longer sum to 1."""
    own = {
        key: str(adata.uns[key])
        for key in ("biofs_missing", "biofs_assay", STACKED)
        if key in adata.uns and layer is None
    }
    if blocks_in(adata, X, block_column(adata.var), may_split=True):  # a run tells each one's scale
        return own
    return own | {DECLARED: scale_name(adata, "auto", layer, Values(X, adata.var_names))}


def _features(
    studies: dict[str, AnnData], matrices: dict[str, Matrix], are_taxa: bool
) -> tuple[pd.DataFrame, dict[str, Ints]]:
    """The pooled `var`, and where each study has its features (-1 where it lacks one)."""
    every, first = [adata.var for adata in studies.values()], next(iter(studies.values())).var
    is_stacked = block_column(first) is not None

    def matched(names: pd.Index, symbols: Sequence[str] | None) -> dict[str, Match]:
        means = {name: partial(column_means, X) for name, X in matrices.items()}
        if is_stacked:
            return {name: _by_block(each.var, first[~first.index.duplicated()]) for name, each in studies.items()}
        return {
            name: match_features(each.var, names.tolist(), symbols, means[name], platform_of(first))
            for name, each in studies.items()
        }

    if are_taxa:
        names = reduce(lambda known, var: known.append(_unmatched(known, var)), every[1:], first.index.unique())
        short = pd.concat(each[each.columns.intersection(["symbol"])] for each in every)
        var, matches = short[~short.index.duplicated()].reindex(names).astype(object).fillna(""), matched(names, None)
    else:
        var = first.loc[~first.index.duplicated(), first.columns.intersection(["symbol", "platform", BLOCK])]
        matches = matched(var.index, gene_names(var).tolist() if "symbol" in var else None)
        rules = [rule for match in matches.values() for rule in match.rules if rule]
        if 10 * sum(rule.endswith("id") for rule in rules) < 9 * len(rules) and not is_stacked:  # several platforms
            genes = gene_names(first).unique().drop("", errors="ignore")
            var, matches = pd.DataFrame({"symbol": genes}, index=genes), matched(genes, None)
    for name, match in matches.items():
        log.info("%s: %s.", name, match.describe())
    shared = np.all([match.positions >= 0 for match in matches.values()], axis=0)
    if not shared.any():
        examples = "; ".join(f"{name} has {listing(adata.var_names, 2)}" for name, adata in studies.items())
        raise InputError(
            f"The studies share no feature: {examples}.",
            "Give them gene symbols, in var['symbol'] or with platform= (--platform).",
        )
    kept = shared | are_taxa
    log.info("Pooled %d studies on %s features.", len(studies), f"{kept.sum():,}")
    return var[kept].copy(), {name: match.positions[kept] for name, match in matches.items()}


def _by_block(var: pd.DataFrame, wanted: pd.DataFrame) -> Match:
    """Each block by itself, since a gene's protein must not stand for its transcript."""
    positions, rules, theirs = np.full(len(wanted), -1), np.full(len(wanted), "", dtype=object), _blocks(var)
    for block, rows in _blocks(wanted).items():
        if (columns := theirs.get(block)) is not None:
            own, part = wanted.iloc[rows], var.iloc[columns].set_axis(own_ids(var.index[columns], block))
            ids, symbols = own_ids(own.index, block).tolist(), own["symbol"].tolist() if "symbol" in own else None
            match = match_features(part, ids, symbols, None, platform_of(own))
            positions[rows], rules[rows] = np.where(match.positions >= 0, columns[match.positions], -1), match.rules
    return Match(wanted.index, positions, rules.tolist(), {})


def _blocks(var: pd.DataFrame) -> dict[str, Ints]:
    return members_of(var, column) if (column := block_column(var)) else {}


def _unmatched(known: pd.Index, var: pd.DataFrame) -> pd.Index:
    match = match_features(pd.DataFrame(index=known), var.index.tolist())
    return pd.Index(match.absent, dtype=object).unique()


def annotations(
    studies: dict[str, AnnData], outcome: list[str], outcomes: Mapping[str, Names], relabel: Mapping[str, object]
) -> dict[str, pd.DataFrame]:
    """Each study's `obs`, with one name for the outcome and for each of its classes."""
    if (outcomes or relabel) and not outcome:
        raise InputError("outcomes= and relabel= apply to the outcome. Name its column too (--outcome).")
    for name in (*outcomes, *(key for key, value in relabel.items() if isinstance(value, Mapping))):
        if name not in studies:
            raise unknown("study", name, studies)
    tables, spelling, used = {}, {name.strip().casefold(): name for name in outcome}, set()
    for name, adata in studies.items():
        obs = adata.obs.rename(columns={"study": "study (own)"})
        own = as_list(outcomes.get(name, outcome))
        if len(own) != len(outcome):
            raise InputError(f"The outcome of {name} needs {len(outcome)} columns, like {listing(outcome)}.")
        try:
            columns = dict(zip((column_name(obs, each) for each in own), outcome, strict=True))
        except InputError as error:
            raise InputError(f"In {name}: {error} Name its outcome with outcomes= (--outcomes {name}=COL).") from None
        obs = obs.drop(columns=obs.columns.intersection(outcome).difference(list(columns))).rename(columns=columns)
        # "Age" and "age" are one column.
        obs.columns = [spelling.setdefault(str(each).strip().casefold(), str(each)) for each in obs.columns]
        obs = obs.loc[:, ~obs.columns.duplicated()].astype(dict.fromkeys(obs.select_dtypes("category"), object))
        specific = relabel.get(name)
        changes = {
            **{k: v for k, v in relabel.items() if not isinstance(v, Mapping)},
            **(specific if isinstance(specific, Mapping) else {}),
        }
        if changes:
            new, text = {spelt(old).casefold(): str(to) for old, to in changes.items()}, labels(obs[outcome[-1]])
            obs[outcome[-1]] = text.map(lambda each, new=new: new.get(each.casefold(), each), na_action="ignore")
            used |= set(text.dropna().str.casefold())
        tables[name] = obs
    for old in (old for key, value in relabel.items() for old in (value if isinstance(value, Mapping) else [key])):
        if spelt(old).casefold() not in used:
            raise unknown(f"class in {outcome[-1]!r} named", old, sorted(used))
    return tables


def _joined(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    pooled = pd.concat(obs.assign(study=name) for name, obs in tables.items())
    if not pooled.index.is_unique:
        pooled[SAMPLE_ID if SAMPLE_ID not in pooled else f"{SAMPLE_ID} (name)"] = pooled.index
        pooled.index = pd.Index([f"{study}_{name}" for name, study in pooled["study"].items()], dtype=object)
    return pooled.assign(study=pd.Categorical(pooled["study"], list(tables)))
