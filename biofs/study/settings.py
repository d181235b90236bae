"""The options that say what a study is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

DOCS = """classes
        The case and then the control; either may be a list to merge, and other samples are left out. By default the
        case is the class that is no control word, else the rarer one. Three or more entries name several classes.
    kind
        `"binary"`, `"multiclass"`, `"continuous"` or `"survival"`; inferred by default.
    groups
        Column of `obs`, such as patient, whose samples must share a fold. `"auto"` finds it; `None` opts out.
    ungroup
        Ids in that column that are placeholders: each of their samples counts as a person of its own.
    copies
        Whether exact and near copies of a sample share a fold too. By default they do, unless `groups` is `None`.
    covariates
        Columns of `obs` that are in every model and in the panel, so that markers are chosen for what they add.
    batch
        Column of `obs` to adjust for, which earns no credit. `"auto"` takes batch or plate; `None` opts out.
    layer
        Layer to use instead of `X`.
    transform
        `"auto"`, `"counts"`, `"log2"` or `"none"`. It is learnt in each training fold and never changes `X`.
    references
        Housekeeping features by which counts are scaled."""


@dataclass(frozen=True)
class Settings:
    """Each field is described in `DOCS`. A loaded study holds them resolved: no `"auto"`, and lists for names."""

    outcome: str | Sequence[str]
    classes: Sequence[Any] | None = None
    kind: str | None = None
    groups: str | None = "auto"
    ungroup: str | Sequence[str] | None = None
    covariates: str | Sequence[str] | None = None
    batch: str | Sequence[str] | None = "auto"
    layer: str | None = None
    transform: str | None = "auto"
    references: str | Sequence[str] | None = None
    copies: bool | None = None

    @property
    def groups_copies(self) -> bool:
        return self.groups is not None if self.copies is None else self.copies


def as_list(names: Any) -> list[Any]:
    """None, one name or several, as a list."""
    return [] if names is None else list(names) if np.iterable(names) and not isinstance(names, str) else [names]
