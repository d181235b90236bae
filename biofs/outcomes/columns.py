"""An annotation column as tidy labels, as numbers or as classes."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from biofs.base.errors import InputError, listing, unknown
from biofs.base.options import as_list
from biofs.base.types import Floats
from biofs.base.vocabulary import BLANKS, UNKNOWNS

MOST_CODES = 10  # so few whole numbers may be class codes as well as measurements
CONTROL_WORDS = re.compile(
    r"\b(controls?|ctrl|ctl|hc|normal|healthy|unaffected|neurotypical|typically|wt|wild[ -]?type|mock|sham)\b"
)
# Weaker evidence, since "untreated RA", "non-small cell" and "triple negative" name diseases.
BASELINE_WORDS = re.compile(
    r"\b(pre(?![ -](eclamp|diabet|term|cancer|malig))|before|baseline|untreated|uninfected|unstimulated|benign|vehicle|"
    r"placebo|adjacent)\b"
)
NEGATIONS = re.compile(r"^(0|false|n)$|-$|^non|\b(neg|negative|no|not|none|without|absent|alive|living|censored)\b")


def spelt(value: object) -> str:
    """A label as text, with no outer spaces, and 1.0 as 1."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", str(value).strip())


def labels(column: pd.Series) -> pd.Series:
    """Text labels, with NaN where missing. Those that differ only in case take their commonest spelling."""
    codes, distinct = pd.factorize(column.map(str, na_action="ignore") if column.dtype == object else column)
    text = [spelt(value) for value in distinct]
    counts: Counter[str] = Counter()
    for label, count in zip(text, np.bincount(codes[codes >= 0]).tolist(), strict=True):
        counts[label] += count
    spelling: dict[str, str | float] = dict.fromkeys(BLANKS | UNKNOWNS, np.nan)
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        spelling.setdefault(label.casefold(), label)
    chosen = np.array([*(spelling[label.casefold()] for label in text), np.nan], dtype=object)
    return pd.Series(chosen[codes], column.index, object, column.name)


def numbers(column: pd.Series) -> Floats:
    """A column as numbers, with NaN where missing. Anything else in it is an error."""
    text = column if column.dtype.kind in "iuf" else labels(column)
    values = pd.to_numeric(text, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
    if len(stray := text[text.notna() & ~np.isfinite(values)]):
        raise InputError(
            f"{column.name!r} should hold numbers, but has {listing(stray.unique())} (sample {stray.index[0]!r}). "
            "Correct these values, or make them missing."
        )
    return np.asarray(values)


def is_numeric(column: pd.Series) -> bool:
    """Whether most of a column's distinct values are numbers, so that a stray word is a slip and not a class."""
    distinct = pd.Series(labels(column).dropna().unique())
    share = pd.to_numeric(distinct, errors="coerce").notna().mean()
    return bool(share == 1 or (share > 0.8 and len(distinct) > MOST_CODES))


def class_members(counts: pd.Series, classes: Sequence[object] | None, column: str) -> list[list[str]]:
    """The labels of each class, from how often each occurs and what the user named. Of two, the control is first."""
    if classes is not None:
        return _named_classes(classes, list(counts.index), column)
    names = sorted(counts.index, key=lambda name: _caseness(name, counts)) if len(counts) == 2 else counts.index
    return [[name] for name in names]


def _caseness(name: str, counts: pd.Series) -> tuple[int, ...]:
    """Sorts the control first: a control word, else the commoner class."""
    words = name.casefold().replace("_", " ")
    return *(not each.search(words) for each in (CONTROL_WORDS, BASELINE_WORDS, NEGATIONS)), -int(counts[name])


def _named_classes(classes: Sequence[object], present: list[str], column: str) -> list[list[str]]:
    if isinstance(classes, str) or len(classes) < 2:
        raise InputError("classes= (--classes) takes the case and then the control, or three or more classes.")
    by_folded = {name.casefold(): name for name in present}
    members = []
    for entry in classes:
        names = [spelt(name) for name in as_list(entry)]
        if len(names) == 1 and names[0].casefold() not in by_folded:
            names = [spelt(name) for name in names[0].split(",")]
        for name in names:
            if name.casefold() not in by_folded:
                raise unknown(f"class in {column!r} named", name, present)
        members.append([by_folded[name.casefold()] for name in names])
    named = [name for names in members for name in names]
    if len(set(named)) < len(named):
        raise InputError(f"classes= (--classes) names a class twice ({listing(named)}). Name each once.")
    return members[::-1] if len(members) == 2 else members
