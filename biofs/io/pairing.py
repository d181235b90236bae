"""Which samples of several assays are the same: by name, or by patient where each assay has its own names."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from biofs.base.errors import InputError, listing, unknown
from biofs.base.options import as_list
from biofs.base.types import Array, Ints
from biofs.io.matching import name_words, same_names
from biofs.outcomes.columns import labels
from biofs.study.annotation import column_name, matching_columns
from biofs.study.columns import Column

Keys: TypeAlias = list[str] | None  # a name for each sample; `None` where a rule does not apply
Tables: TypeAlias = Mapping[str, pd.DataFrame]
On: TypeAlias = Sequence[str] | Mapping[str, str | Sequence[str]]
NAMES = "index"
SAMPLE_BARCODE, PATIENT_BARCODE = 15, 12  # characters
ADVICE = (
    "Give the blocks the same sample names, or say what identifies a sample with on= (--on): columns that all have, or "
    f"one for each block (--on rna=patient protein={NAMES}, where {NAMES!r} stands for the names)."
)


def pair_samples(tables: Tables, on: On) -> tuple[list[str], dict[str, Ints], str]:
    """The joined samples' names, each block's rows among them, and what they were joined by."""
    found, doubts = [], []
    for rule, keys in _named_keys(tables, on) if on else _found_keys(tables):
        names, places = _union(keys)
        if doubt := _ambiguity(rule, keys) or _contradiction(rule, tables, places, len(names)):
            doubts.append(doubt)
        elif (share := _least_shared(places)) > 0 or len(tables) == 1:
            found.append((min(share, 0.5), names, places, rule))
    if found:  # a looser rule counts only where the stricter ones join few
        return max(found, key=lambda each: each[0])[1:]
    examples = "; ".join(f"{name} has {listing(obs.index, 2)}" for name, obs in tables.items())
    raise InputError(doubts[0] if doubts else f"The blocks do not all share samples: {examples}.", ADVICE)


def _found_keys(tables: Tables) -> Iterator[tuple[str, dict[str, list[str]]]]:
    """The rules that apply, the strictest first."""
    has_types = all(len(str(name)) >= SAMPLE_BARCODE for obs in tables.values() for name in obs.index)
    rules: dict[str, Callable[[pd.DataFrame], Keys]] = {
        "name": _names,
        "their barcodes": lambda obs: _barcodes(obs, SAMPLE_BARCODE if has_types else PATIENT_BARCODE),
        "patient": _patients,
        "name, without each assay's own word": _stems,
    }
    for rule, keys_of in rules.items():
        if len(keys := {name: each for name, obs in tables.items() if (each := keys_of(obs))}) == len(tables):
            yield rule, keys
            if rule == "their barcodes":  # by patient, a tumour would join normal tissue
                return


def _named_keys(tables: Tables, on: On) -> Iterator[tuple[str, dict[str, list[str]]]]:
    for name in on if isinstance(on, Mapping) else ():
        if name not in tables:
            raise unknown("block", name, tables)
    columns = {name: as_list(on.get(name, NAMES) if isinstance(on, Mapping) else on) for name in tables}
    keys = {}
    for name, obs in tables.items():
        try:
            keys[name] = _by_columns(obs, columns[name])
        except InputError as error:
            raise InputError(f"In {name}: {error}", ADVICE) from None
    yield " and ".join(dict.fromkeys(repr(each) for own in columns.values() for each in own)), keys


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


def _least_shared(places: Mapping[str, Ints]) -> float:
    """The fewest samples that a block shares with others, as a share of the smallest block."""
    counts = np.bincount(np.concatenate(list(places.values())))
    own = ((counts[rows] > 1).sum() for rows in places.values())
    return float(min(own) / min(map(len, places.values())))


def _ambiguity(rule: str, keys: Mapping[str, list[str]]) -> str:
    for block, own in keys.items():
        if len(twice := (names := pd.Index(own))[names.duplicated()].unique()):
            return f"By {rule}, the block {block!r} has several samples for {listing(twice, 3)}."
    numbered = [own for own in keys.values() if _are_row_numbers(own)]
    is_unlike = any(own != each for own in keys.values() for each in numbered)
    if rule == "name" and is_unlike and (len(numbered) > 1 or numbered[0][0] == "0"):
        return "The samples are only numbered, and not alike in all the blocks."
    return ""


def _are_row_numbers(names: list[str]) -> bool:
    return any(names == list(map(str, range(first, first + len(names)))) for first in (0, 1))


def _contradiction(rule: str, tables: Tables, places: Mapping[str, Ints], count: int) -> str:
    """Each assay may number its samples from 1, and only the patients or other ids show that those differ."""
    seen: dict[str, Array] = {}
    for block, obs in tables.items():
        patient = _patient_column(obs)
        ids = {str(name).casefold(): name for name, each in obs.items() if Column(str(name), places[block]).names_ids}
        for role, column in (ids | ({"": patient} if patient else {})).items():
            own = [None if pd.isna(each) else " ".join(name_words(each)) for each in labels(obs[column])]
            earlier = seen.setdefault(role, np.full(count, None, dtype=object))
            known = set(filter(None, earlier))  # two assays may also each have their own ids
            pairs = list(zip(obs.index, own, earlier[places[block]], strict=True))
            wrong = [name for name, ours, theirs in pairs if ours in known and theirs and ours != theirs]
            if wrong and (not role or (rule == "name" and _are_row_numbers(_names(obs)))):
                return (
                    f"By {rule}, {listing(wrong, 3)} of the block {block!r} would join a sample of another {column!r}."
                )
            earlier[places[block]] = [theirs or ours for _, ours, theirs in pairs]
    return ""


def _patient_column(obs: pd.DataFrame) -> str | None:
    return next((str(name) for name in obs.columns if Column(str(name), np.zeros(0, int)).names_person), None)


def _names(obs: pd.DataFrame) -> list[str]:
    return list(map(str, obs.index))


def _patients(obs: pd.DataFrame) -> Keys:
    """A block without a column of patients may have them as its names."""
    if column := _patient_column(obs):
        return _by_columns(obs, [column])
    return None if _are_row_numbers(_names(obs)) else _names(obs)


def _by_columns(obs: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    if list(columns) == [NAMES] and not matching_columns(obs, NAMES):
        return _names(obs)
    parts = pd.concat([labels(obs[column_name(obs, name)]) for name in columns], axis=1).to_numpy()
    # A sample without an id joins none.
    return [
        f"{name} (no id)" if pd.isna(row).any() else "_".join(row) for name, row in zip(obs.index, parts, strict=True)
    ]


def _barcodes(obs: pd.DataFrame, length: int) -> Keys:
    names = [re.sub(r"[\W_]", "-", str(name).upper())[:length] for name in obs.index]
    return names if all(name.startswith("TCGA-") for name in names) else None


def _stems(obs: pd.DataFrame) -> Keys:
    """ "P01_rna" goes with "P01_protein". But the numbers of "rna_1" and "protein_1" may just count the samples."""
    words = [re.findall(r"[^\W_]+", str(name)) for name in obs.index]
    common = set(words[0]).intersection(*words[1:]) if words else set()
    stems = ["_".join(word for word in each if word not in common) for each in words]
    return stems if all(re.search(r"[^\W\d_]", each) for each in stems) else None
