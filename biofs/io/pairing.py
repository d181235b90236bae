"""Which samples of several assays are the same: by name, or by patient where each assay has its own names."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from biofs.base.errors import InputError, listing
from biofs.base.types import Ints
from biofs.io.matching import name_words, same_names
from biofs.outcomes.columns import labels
from biofs.study.annotation import column_name, matching_columns
from biofs.study.columns import Column

Keys: TypeAlias = list[str] | None  # a name for each sample; `None` where a rule does not apply
Tables: TypeAlias = Mapping[str, pd.DataFrame]
ADVICE = "Give the blocks the same sample names, or name the columns that identify a sample with on= (--on)."


def pair_samples(tables: Tables, on: Sequence[str]) -> tuple[list[str], dict[str, Ints], str]:
    """The joined samples' names, each block's rows among them, and what they were joined by."""
    rules: dict[str, Callable[[pd.DataFrame], Keys]] = {
        "name": lambda obs: list(map(str, obs.index)),
        "patient": _patients,
        "the sample in their barcodes": lambda obs: _barcodes(obs, 15),
        "the patient in their barcodes": lambda obs: _barcodes(obs, 12),
        "name, without each assay's own word": _stems,
    }
    if on:
        rules = {" and ".join(map(repr, on)): lambda obs: _by_columns(obs, on)}
    found, doubts = [], []
    for rule, keys_of in rules.items():
        keys = {name: each for name, obs in tables.items() if (each := keys_of(obs)) is not None}
        if len(keys) < len(tables):
            continue
        names, places = _union(keys)
        if doubt := _ambiguity(rule, keys) or _contradiction(rule, tables, places, len(names)):
            doubts.append(doubt)
        elif len(tables) == 1 or _are_linked(places):
            found.append((names, places, rule))
    if found:
        return min(found, key=lambda each: len(each[0]))
    examples = "; ".join(f"{name} has {listing(obs.index, 2)}" for name, obs in tables.items())
    raise InputError(doubts[0] if doubts else f"The blocks do not all share samples: {examples}.", ADVICE)


def _union(keys: Mapping[str, list[str]]) -> tuple[list[str], dict[str, Ints]]:
    names: list[str] = []
    places: dict[str, Ints] = {}
    for block, own in keys.items():
        pairs, start = same_names(own, names) if names else {}, len(names)
        places[block] = np.array([pairs.get(at, -1) for at in range(len(own))], dtype=np.intp)
        new = np.flatnonzero(places[block] < 0)
        places[block][new] = start + np.arange(len(new))
        names += [own[at] for at in new]
    return names, places


def _are_linked(places: Mapping[str, Ints]) -> bool:
    counts = np.bincount(np.concatenate(list(places.values())))
    return all((counts[rows] > 1).any() for rows in places.values())


def _ambiguity(rule: str, keys: Mapping[str, list[str]]) -> str:
    for block, own in keys.items():
        if len(twice := (names := pd.Index(own))[names.duplicated()].unique()):
            return f"By {rule}, the block {block!r} has several samples for {listing(twice, 3)}."
    are_numbered = all(own == list(map(str, range(len(own)))) for own in keys.values())
    if rule == "name" and are_numbered and len({len(own) for own in keys.values()}) > 1:
        return "The blocks' samples are only numbered, and there are not equally many."
    return ""


def _contradiction(rule: str, tables: Tables, places: Mapping[str, Ints], count: int) -> str:
    """Each assay may number its samples from 1, and only the patients show that those differ."""
    patients = np.full(count, None, dtype=object)
    for block, obs in tables.items():
        if (column := _patient_column(obs)) is None:
            continue
        own = [None if pd.isna(each) else " ".join(name_words(each)) for each in labels(obs[column])]
        known = set(filter(None, patients))  # two assays may also each have their own ids
        pairs = list(zip(obs.index, own, patients[places[block]], strict=True))
        if wrong := [name for name, ours, theirs in pairs if ours in known and theirs and ours != theirs]:
            return f"By {rule}, {listing(wrong, 3)} of the block {block!r} would join another patient's sample."
        patients[places[block]] = [theirs or ours for _, ours, theirs in pairs]
    return ""


def _patient_column(obs: pd.DataFrame) -> str | None:
    return next((str(name) for name, column in obs.items() if Column.of(column.head(50)).names_person), None)


def _patients(obs: pd.DataFrame) -> Keys:
    """A block without a column of patients may have them as its names."""
    return _by_columns(obs, [column]) if (column := _patient_column(obs)) else list(map(str, obs.index))


def _by_columns(obs: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    if len(columns) == 1 and not matching_columns(obs, columns[0]):
        return list(map(str, obs.index))
    parts = pd.concat([labels(obs[column_name(obs, name)]) for name in columns], axis=1).to_numpy()
    return [str(name) if pd.isna(row).any() else "_".join(row) for name, row in zip(obs.index, parts, strict=True)]


def _barcodes(obs: pd.DataFrame, length: int) -> Keys:
    names = [re.sub(r"[\W_]", "-", str(name).upper())[:length] for name in obs.index]
    return names if all(name.startswith("TCGA-") for name in names) else None


def _stems(obs: pd.DataFrame) -> Keys:
    """ "P01_rna" goes with "P01_protein". But the numbers of "rna_1" and "protein_1" may just count the samples."""
    words = [re.findall(r"[^\W_]+", str(name)) for name in obs.index]
    common = set(words[0]).intersection(*words[1:]) if words else set()
    stems = ["_".join(word for word in each if word not in common) for each in words]
    return stems if all(re.search(r"[^\W\d_]", each) for each in stems) else None
