"""A fitted transform to the part of a panel file that holds it, and back."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from biofs.base.errors import InputError, listing
from biofs.base.types import Ints
from biofs.panel.guards import ALIGN
from biofs.panel.schema import FrozenGaps, FrozenLevel, FrozenTransform, Landmark
from biofs.scales import TRANSFORMS, Gaps, Level, Transform
from biofs.scales.blocks import PerBlock
from biofs.scales.gaps import Seen
from biofs.study.blocks import own_ids
from biofs.study.matching import match_features
from biofs.study.matrix import require_unique
from biofs.study.values import Values

LANDMARKS = 30
FEWEST_PRESENT = 0.7  # of the references. Tables of taxa leave out what a cohort lacks
FEWEST_IN_TOTAL = 0.95  # a total, unlike a median ratio, falls with each one that is absent


def freeze_scale(transform: Transform, values: Values, markers: Ints) -> dict[str, Any]:
    """The fields `transform` and `blocks` of a panel file. It holds only the blocks that have markers."""
    if not values.blocks:
        return {"transform": _frozen(transform, values, markers), "blocks": {}}
    parts, blocks = transform.parts if isinstance(transform, PerBlock) else [Transform()] * len(values.blocks), {}
    for (name, (_, columns, own)), part in zip(values.parts.items(), parts, strict=True):
        if len(used := columns.searchsorted(markers[np.isin(markers, columns)])):
            blocks[name] = _frozen(part or Transform(), replace(own, features=own_ids(own.features, name)), used)
    return {"transform": FrozenTransform(name="none", detected="none", references=[]), "blocks": blocks}


def _frozen(transform: Transform, values: Values, markers: Ints) -> FrozenTransform:
    features = values.features
    gaps, level = transform.gaps, transform.level
    used = np.asarray(pd.unique(np.concatenate([markers, level.references if level else markers])), dtype=np.intp)
    names = features[used].tolist()
    learnt = transform.learnt(used)
    frozen_gaps = frozen_level = None
    if gaps and gaps.floors is not None:
        floors = pd.Series(gaps.floors[used], names).dropna()
        frozen_gaps = FrozenGaps(zeros=gaps.zeros, floors=floors.to_dict())
    if level:
        frozen_level = FrozenLevel(
            references=features[level.references].tolist(),
            centres=level.centres.tolist(),
            spreads=level.spreads.tolist(),
            responses=level.responses.tolist(),
            profiles=dict(zip(features[markers], level.profiles[markers].tolist(), strict=True)),
        )
    return FrozenTransform(
        name=transform.name,
        detected=values.scale,
        references=features[transform.references].tolist(),
        units=dict(zip(names, learnt.pop("units", ()), strict=False)),
        gaps=frozen_gaps,
        level=frozen_level,
        landmarks=_landmarks(values) if transform.name == "none" else {},
        **learnt,
    )


def _landmarks(values: Values) -> dict[str, Landmark]:
    """Some features far from 0, which a logarithm of another base would move."""
    varying = np.flatnonzero(values.correlations.varies)
    upper = varying[np.lexsort((values.features[varying], -np.abs(values.correlations.mean[varying])))]
    chosen = upper[: -(-len(upper) // 2) : max(1, len(upper) // (2 * LANDMARKS))][:LANDMARKS]
    seen = Seen.of(values.X[:, chosen])
    found = zip(values.features[chosen], seen.mean, seen.spread, strict=True)
    return {name: Landmark(mean=mean, spread=spread) for name, mean, spread in found if spread > 0}


@dataclass(frozen=True)
class Thawed:
    """A transform for some columns of a new matrix, of which the markers come first."""

    transform: Transform
    columns: Ints
    notes: list[str]


def thaw_transform(frozen: FrozenTransform, markers: list[str], positions: Ints, var: pd.DataFrame) -> Thawed:
    """`positions` are the markers' places in `var`."""
    least = FEWEST_PRESENT if frozen.library is None else FEWEST_IN_TOTAL
    scaling, notes = _references(var, frozen.references, least, "by which it scales counts")
    wanted = frozen.level.references if frozen.level else []
    evening, more = _references(var, wanted, FEWEST_PRESENT, "by which it evens out the samples' level")
    places = dict(zip(markers, positions.tolist(), strict=True))
    places |= {name: place for name, place in (scaling | evening).items() if name not in places}
    names, present = pd.Index(list(places), dtype=object), np.array([name in evening for name in wanted], dtype=bool)
    scale = TRANSFORMS[frozen.name]
    learnt = frozen.model_dump(include=set(scale().learnt(np.empty(0, dtype=np.intp))))
    if learnt.get("units"):
        learnt["units"] = [frozen.units.get(name, 1.0) for name in names]
    if learnt.get("levels"):
        learnt["levels"] = [
            level for name, level in zip(frozen.references, frozen.levels, strict=True) if name in scaling
        ]
    transform = scale(names.get_indexer(list(scaling)), **learnt)
    if frozen.gaps:
        floors = np.array([frozen.gaps.floors.get(name, np.nan) for name in names])
        transform = replace(transform, gaps=Gaps(zeros=frozen.gaps.zeros, floors=floors))
    if level := frozen.level:
        unmoved = [0.0] * len(next(iter([*level.responses, *level.profiles.values()]), [0.0]))
        transform = replace(
            transform,
            level=Level(
                names.get_indexer(list(evening)),
                centres=np.array(level.centres)[present],
                spreads=np.array(level.spreads)[present],
                responses=np.array(level.responses).reshape(-1, len(unmoved))[present],
                profiles=np.array([level.profiles.get(name, unmoved) for name in names]).reshape(-1, len(unmoved)),
            ),
        )
    return Thawed(transform, np.array(list(places.values()), dtype=np.intp), [*notes, *more])


def _references(var: pd.DataFrame, names: list[str], least: float, role: str) -> tuple[dict[str, int], list[str]]:
    """The places of those that are present, and a note on the others."""
    match = match_features(var, names)
    for found in match.fitting.values():
        require_unique(var.index[found], "feature", "Keep one of each.")
    places = {name: int(place) for name, place in zip(names, match.positions, strict=True) if place >= 0}
    absent = [name for name in names if name not in places]
    lack = f"The data lack {len(absent):,} of the panel's {len(names):,} features {role}"
    if len(places) < least * len(names) - 1e-9:
        raise InputError(f"{lack}: {listing(absent, 20)}. Add them if they were measured.", f"If not: {ALIGN}")
    return places, [f"{lack} ({listing(absent, 3)}), so the others are used."] * bool(absent)
