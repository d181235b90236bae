"""Which transform a study's values get: their scale, the nature of their gaps, and what becomes of the level."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData

from biofs.base.errors import InputError, listing, unknown
from biofs.base.options import as_list
from biofs.kernels.dense import stored_values
from biofs.outcomes import Cohort
from biofs.scales import TRANSFORMS, Gaps, Level, Transform
from biofs.scales.detection import detect_in_any_unit, has_small_amounts, zeros_are_gaps
from biofs.scales.logs import some_rows
from biofs.study.level import Drift
from biofs.study.matrix import DECLARED, feature_positions
from biofs.study.settings import REMOVED, Request, Settings
from biofs.study.values import Values

GAPS = ("auto", "undetected", "random")
FIELDS = ("transform", "references", "gaps", "filling", "zeros_are_gaps", "global_change", "level")
ADMIT = "If that is a true global change, admit it with global_change=True (--global-change)."
LEFT_OUT = "features that are barely detected, or that only some samples could detect, are left out"
LEVEL_NOTES = {
    "removed": "The samples' overall level or share of non-detects differs with the outcome, or drowns the features, "
    f"so it is removed and earns no credit. {ADMIT}",
    "strict": "The samples' overall level or share of non-detects differs strongly with the outcome, so it is removed "
    f"and earns no credit. Features near a detection limit may be left out. {ADMIT}",
    "targeted": "Most features move with the outcome while some stand still, as in a targeted panel, so the samples' "
    "overall level is kept. If loading differs too, name housekeeping features with references= (--references).",
}


def read_scale(
    adata: AnnData, asked: Request | Settings, values: Values | None, cohort: Cohort | None, in_any_unit: bool = False
) -> tuple[Transform, dict[str, Any]]:
    """The unfitted transform, and the fields of `Settings` that make the same one again."""
    if isinstance(asked, Settings):
        fields = {name: getattr(asked, name) for name in FIELDS}
        return _built(adata, values, fields), fields
    references = [str(name) for name in as_list(asked.references)]
    if isinstance(asked.transform, Mapping):
        raise InputError("These data have no blocks, so they take one transform.", "Give just its name.")
    name = scale_name(adata, asked.transform, asked.layer, values, bool(references), in_any_unit)
    if not references and asked.transform == "auto" and name in ("counts", "ct") and "reference" in adata.var:
        marked = adata.var["reference"]
        references = [str(each) for each in adata.var_names[marked]] if marked.dtype == bool else []
    fields = {
        "transform": name,
        "references": references or None,
        **_gaps(adata, asked, values, name),
        "global_change": bool(asked.global_change),
        "level": "references" if references else "kept",
    }
    if values and cohort and not references and not asked.global_change and _can_fit(name, values):
        fields["level"] = Drift.of(values.X, _built(adata, values, fields), cohort).decision()
    if name == "beta" and asked.transform == "auto" and fields["level"] in REMOVED:
        fields["transform"] = "none"  # the ends of the M scale would blow a small global change up past correcting
    return _built(adata, values, fields), fields


def scale_name(
    adata: AnnData,
    asked: str | None,
    layer: str | None,
    values: Values | None,
    has_references: bool = False,
    in_any_unit: bool = False,
) -> str:
    """The scale that was asked for; else the one that was declared, or that the values show."""
    name = asked or "none"
    if name == "auto":
        name = adata.uns.get(DECLARED, "") if layer is None else ""
        if not name and values:
            name = detect_in_any_unit(values.X, values.scale) if in_any_unit else values.scale
        name = name or "none"
        if name == "log2" and has_references:
            name = "counts"  # the same logarithm, of each value over its sample's size
        elif name in ("log2", "concentrations") and in_any_unit:
            name = "log"
        elif name == "log2" and values and has_small_amounts(some_rows(values.X)):
            name = "concentrations"
    if name not in TRANSFORMS:
        raise unknown("transform", name, ("auto", *TRANSFORMS))
    return str(name)


def _can_fit(name: str, values: Values) -> bool:
    return name != "counts" or not any((part < 0).any() for part in stored_values(values.X))


def _gaps(adata: AnnData, asked: Request, values: Values | None, name: str) -> dict[str, Any]:
    if asked.gaps not in GAPS:
        raise unknown("meaning of gaps", asked.gaps, GAPS)
    zeros = False
    if values and asked.gaps != "random" and name in ("counts", "log2", "log", "none"):
        some = some_rows(values.X)
        zeros = zeros_are_gaps(TRANSFORMS["log2" if name == "counts" else name]().fit(some).apply(some))
    is_declared = asked.layer is None and adata.uns.get("biofs_missing") == "undetected"
    nature = asked.gaps
    if nature == "auto" and is_declared:
        nature = "undetected" if name == "ct" else "declared"
    elif nature == "auto" and not zeros:
        has_gaps = values and any(np.isnan(part).any() for part in stored_values(values.X))
        nature = nature if has_gaps and name != "beta" else "random"  # a failed probe says nothing of methylation
    return {"gaps": asked.gaps, "filling": nature, "zeros_are_gaps": zeros}


def _built(adata: AnnData, values: Values | None, fields: dict[str, Any]) -> Transform:
    transform = TRANSFORMS[fields["transform"]](
        gaps=None if fields["filling"] == "random" else Gaps(fields["filling"], fields["zeros_are_gaps"]),
        level=Level(strict=fields["level"] == "strict") if fields["level"] in REMOVED else None,
    )
    if not (fields["references"] and values and adata.var_names.is_unique):
        return transform
    positions = feature_positions(adata.var, fields["references"])
    if transform.name == "counts":
        return replace(transform, references=positions)
    if transform.name == "beta":
        raise InputError("Beta values have no housekeeping features.", "Leave out references= (--references).")
    return replace(transform, level=Level(positions))


def scale_notes(settings: Settings) -> Iterator[str]:
    """What was decided about the values, for the user."""
    if (scale := TRANSFORMS[settings.transform]).action:
        yield scale.note()
    gaps = "Zeros and missing values" if settings.zeros_are_gaps else "Missing values"
    if settings.filling == "undetected":
        yield f"{gaps} are non-detects, and lie below their feature's other values."
    elif settings.filling != "random":
        yield f"{gaps} count as low in features where the data show them to be non-detects; others take the median."
    if settings.level == "references":
        yield f"Each sample is scaled by its housekeeping features: {listing(as_list(settings.references))}."
    elif settings.level in LEVEL_NOTES:
        yield LEVEL_NOTES[settings.level]
