"""Finding a column of the annotation by name, and coding a covariate."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from biofs.base.errors import InputError, listing, unknown
from biofs.base.types import Floats
from biofs.outcomes.classes import MOST_CLASSES
from biofs.outcomes.columns import MOST_CODES, is_numeric, labels, numbers


def matching_columns(obs: pd.DataFrame, name: str) -> list[str]:
    """The column of that name, or else those that differ from it only as typing or saving can make them."""
    return [name] if name in obs.columns else [str(each) for each in obs.columns if _folded(each) == _folded(name)]


def column_name(obs: pd.DataFrame, name: str) -> str:
    if len(matches := matching_columns(obs, name)) != 1:
        if versions := [each for each in obs.columns if _folded(each).startswith(f"{_folded(name)}@")]:
            raise InputError(
                f"The blocks disagree on {name!r} for some samples, which may have been mixed up.",
                f"Correct that, or name one of {listing(versions)}.",
            )
        raise unknown("annotation column", name, obs.columns)
    return matches[0]


def _folded(name: object) -> str:
    return str(name).strip().casefold().replace("/", "_")  # an .h5ad file cannot hold a slash in a name


@dataclass(frozen=True)
class Covariate:
    """A number, or, with `levels`, one 0/1 input for each level after the first."""

    column: str
    levels: list[str] | None = None

    @classmethod
    def of(cls, column: pd.Series) -> "Covariate":
        levels = sorted(labels(column).dropna().unique())
        if len(levels) < 2:
            raise InputError(f"The covariate {column.name!r} does not vary in these samples. Leave it out.")
        is_coded = not pd.api.types.is_numeric_dtype(column) and len(levels) <= MOST_CODES
        if is_numeric(column) and not is_coded:
            return cls(str(column.name))
        if len(levels) > (most := min(MOST_CLASSES, max(5, len(column) // 5))):
            raise InputError(
                f"The covariate {column.name!r} is text with {len(levels):,} levels ({listing(levels, 3)}); the limit "
                f"for {len(column):,} samples is {most}. Make it a plain number, merge some levels, or give it as "
                "groups= (--groups) if it names patients."
            )
        return cls(str(column.name), levels)

    @property
    def inputs(self) -> list[str]:
        return [self.column] if self.levels is None else [f"{self.column}={level}" for level in self.levels[1:]]

    def encode(self, obs: pd.DataFrame) -> Floats:
        """Samples x inputs, with NaN where the value is missing."""
        column = obs[column_name(obs, self.column)]
        if self.levels is None:
            return numbers(column)[:, None]
        text = labels(column)
        by_folded = {level.casefold(): code for code, level in enumerate(self.levels)}
        codes = text.map(lambda label: by_folded.get(label.casefold(), -1), na_action="ignore").to_numpy(dtype=float)
        if (codes < 0).any():
            raise InputError(
                f"The covariate {self.column!r} holds {listing(text[codes < 0].unique())}, but its known levels are "
                f"{listing(self.levels)}. Recode it to those."
            )
        return np.where(np.isnan(codes)[:, None], np.nan, codes[:, None] == np.arange(1, len(self.levels)))
