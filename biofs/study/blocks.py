"""Several assays on the same samples: which features each has, and each one's own transform."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError, listing, unknown
from biofs.base.options import as_list, whole
from biofs.base.types import Ints, Matrix
from biofs.outcomes import Cohort, Outcome
from biofs.outcomes.cohort import FEWEST_PEOPLE
from biofs.outcomes.columns import labels
from biofs.scales import Transform
from biofs.scales.blocks import PerBlock
from biofs.scales.mixture import scale_sets
from biofs.study.matrix import DECLARED, feature_positions
from biofs.study.scale import read_scale, scale_notes
from biofs.study.settings import Request, Settings
from biofs.study.values import Values

BLOCK = "block"  # in `var`
SHOWN = "biofs_block"  # in `var`: a run's blocks, where they are not those of `BLOCK`
STACKED = "biofs_blocks"  # in `uns`, as JSON: what each block's own `uns` declared
MOST_BLOCKS = 50


def block_column(var: pd.DataFrame, asked: str | None = "auto") -> str | None:
    if asked == "auto":  # a spotted array's blocks are numbers, and no assays
        return BLOCK if BLOCK in var and var[BLOCK].dtype.kind not in "fiub" and var[BLOCK].notna().all() else None
    if asked is not None and asked not in var:
        raise unknown("column of var", asked, var.columns)
    return asked


def members_of(var: pd.DataFrame, column: str) -> dict[str, Ints]:
    """Each block's columns."""
    codes, names = pd.factorize(labels(var[column]).fillna("unknown") if column in var else np.zeros(0))
    if not 0 < len(names) <= MOST_BLOCKS:
        raise InputError(
            f"var[{column!r}] names {len(names):,} blocks, and there can be 1 to {MOST_BLOCKS}.",
            "Correct it, or use blocks=None (--blocks none).",
        )
    return {str(name): np.flatnonzero(codes == at) for at, name in enumerate(names)}


def blocks_in(adata: AnnData, X: Matrix, column: str | None, may_split: bool) -> dict[str, Ints]:
    """The blocks that a column names, or else those that the scales show; none where there is only one."""
    if column is not None:
        return members if len(members := members_of(adata.var, column)) > 1 else {}
    return scale_sets(X) if may_split and DECLARED not in adata.uns else {}


def block_labels(values: Values) -> pd.Categorical:
    codes = np.empty(len(values.features), dtype=np.intp)
    for at, columns in enumerate(values.blocks.values()):
        codes[columns] = at
    return pd.Categorical.from_codes(codes, pd.Index(list(values.blocks), dtype=object))


def block_sizes(values: Values) -> pd.DataFrame:
    sizes = [(len(part.columns), len(part.rows)) for part in values.parts.values()]
    names = pd.Categorical(pd.Index(list(values.blocks), dtype=object))
    return pd.DataFrame(sizes, columns=["n_features", "n_samples"]).assign(block=names)


def own_id(name: object, block: str | None) -> str:
    """A feature as its own assay calls it. Stacking puts the block in front of a name that several have."""
    return str(name).removeprefix(f"{block}:") if block else str(name)


def own_ids(names: pd.Index, block: str) -> pd.Index:
    return pd.Index([own_id(name, block) for name in names], dtype=object)


def share_names(values: Values) -> bool:
    """Whether two blocks call a feature alike, so that a name alone does not tell its block."""
    own = [own_id(each, name) for name, columns in values.blocks.items() for each in values.features[columns]]
    return len(set(own)) < len(own)


def declared_for(uns: Mapping[str, Any], block: str) -> dict[str, str]:
    """What a block's reader said of it. What is said of the whole matrix, once that is transformed, comes first."""
    own = json.loads(uns.get(STACKED, "{}")).get(block, {})
    return dict(own | ({DECLARED: uns[DECLARED]} if DECLARED in uns else {}))


def by_block(given: object, option: str, blocks: list[str]) -> dict[str, Any]:
    """An option that has a value for some of the blocks, under their names as the data spell them."""
    if not isinstance(given, Mapping):
        raise InputError(f'{option}= takes a value for each block, as in {{"rna": ...}}, not {given!r}.')
    if given and not blocks:
        raise InputError(
            f"{option}= names blocks, and these data have none.", "Join the assays with bf.pp.stack (--block)."
        )
    spelling = {name.casefold(): name for name in blocks}
    for name in given:
        if str(name).casefold() not in spelling:
            raise unknown("block", name, blocks)
    return {spelling[str(name).casefold()]: value for name, value in given.items()}


def block_settings(asked: Request, values: Values, column: str | None, outcome: Outcome | None) -> dict[str, Any]:
    """The fields of `Settings` that say which blocks there are, and what was asked of them."""
    names = list(values.blocks)
    budget = by_block({} if asked.budget is None else asked.budget, "budget", names)
    budget = {name: whole(f"The budget of {name!r}", count, 0) for name, count in budget.items()}
    transforms = by_block(asked.transform, "transform", names) if isinstance(asked.transform, Mapping) else {}
    if not names:
        return {"blocks": None}
    unusable = [name for name, part in values.parts.items() if _is_too_rare(part.rows, values, outcome)]
    if all(budget.get(name) == 0 for name in names):
        raise InputError("Every block has a budget of 0, so there is nothing to choose from. Raise one.")
    return {
        "blocks": column or SHOWN,
        "block_names": names,
        "budget": budget or None,
        "block_transforms": transforms,
        "unusable_blocks": unusable if any(budget.get(name) != 0 for name in names if name not in unusable) else [],
    }


def _is_too_rare(rows: Ints, values: Values, outcome: Outcome | None) -> bool:
    if outcome is None or len(rows) == values.X.shape[0]:
        return False
    return not len(rows) or min(Cohort(outcome.take(rows)).people().values()) <= FEWEST_PEOPLE


def lacking(values: Values, used: list[str], included: Ints) -> list[Ints]:
    """For each block that some samples lack and that a panel may draw on, 1 in those samples."""
    everyone = np.arange(values.X.shape[0])
    drawn = (name for name, columns in values.blocks.items() if name in used or np.isin(included, columns).any())
    found = (np.isin(everyone, values.parts[name].rows, invert=True) for name in drawn)
    return [each.astype(np.intp) for each in found if each.any()]


def read_transform(
    adata: AnnData, asked: Request | Settings, values: Values | None, cohort: Cohort | None
) -> tuple[Transform, dict[str, Any]]:
    """As `read_scale`, for each block if there are several."""
    if not (values and values.blocks):
        return read_scale(adata, asked, values, cohort)
    parts, scales = [], {}
    for name, (rows, columns, own) in values.parts.items():
        known = None if cohort is None or not len(rows) else cohort.take(rows)
        transform, scales[name] = read_scale(
            AnnData(var=adata.var.iloc[columns], uns=declared_for(adata.uns, name)),
            asked.of_block(name) if isinstance(asked, Settings) else _asked_of(name, asked, adata.var, values),
            own if len(rows) else None,
            known if known is not None and min(known.people().values()) > 1 else None,
            in_any_unit=True,
        )
        parts.append(transform)
    return PerBlock(parts=tuple(parts), members=tuple(values.blocks.values())), {"block_scales": scales}


def _asked_of(block: str, asked: Request, var: pd.DataFrame, values: Values) -> Request:
    references = feature_positions(var, [str(each) for each in as_list(asked.references)])
    transform = asked.transform
    if isinstance(transform, Mapping):
        transform = by_block(transform, "transform", list(values.blocks)).get(block, "auto")
    own = var.index[references[np.isin(references, values.blocks[block])]]
    return replace(asked, transform=transform, references=own.tolist())


def block_notes(settings: Settings, values: Values) -> Iterator[str]:
    sizes = ", ".join(f"{name!r} ({len(columns):,})" for name, columns in values.blocks.items())
    if settings.blocks == SHOWN:
        yield (
            f"The features are on different scales, as if assays had been joined, so they are split into blocks: "
            f"{sizes}. To name the blocks yourself, use bf.pp.stack (--block); to keep one scale, blocks=None "
            "(--blocks none)."
        )
    else:
        yield f"Each block of features keeps its own scale: {sizes}."
    for name, (rows, _, _) in values.parts.items():
        count = f"{values.X.shape[0] - len(rows):,} of {values.X.shape[0]:,} samples lack the block {name!r}"
        if name in settings.unusable_blocks:
            yield f"{count}, which leaves too few of some outcome to compare. So it supplies no markers."
        elif len(rows) < values.X.shape[0] and name in settings.used_blocks:
            yield f"{count}. They are kept, with the training median for its markers."
    if settings.budget:
        yield f"The budget of markers is {', '.join(f'{n} from {name!r}' for name, n in settings.budget.items())}."


def notes_on_scale(settings: Settings) -> Iterator[str]:
    """As `scale_notes`, for each block if there are several."""
    if not settings.block_scales:
        yield from scale_notes(settings)
    yield from shared_notes({name: scale_notes(settings.of_block(name)) for name in settings.block_scales})


def shared_notes(notes: Mapping[str, Iterator[str]]) -> Iterator[str]:
    """Each note once, after the names of the parts that it concerns."""
    told: dict[str, list[str]] = {}
    for name, own in notes.items():
        for note in own:
            told.setdefault(note, []).append(name)
    return (f"{listing(names)}: {note}" for note, names in told.items())
