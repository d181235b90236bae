"""Finding one source's features in another. Pooling, frozen panels and lists of markers all do it this way."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from biofs.base.errors import listing
from biofs.base.types import Bools, Floats, Ints

VERSION = r"^((?:ENS[A-Z]*|[NX][MRP]_)\d+)\.\d+$"
RUNNING_NUMBER = r"\D{0,8}\d{1,7}"
NO_GENE = ("-", "--", "---", "?", "NA", "nan", "None")
RULES = ("id", "unversioned id", "gene symbol", "letter case")


@dataclass(frozen=True)
class Match:
    """For each wanted feature: its position (-1 if there is none), the rule that found it, and all that fit it."""

    wanted: pd.Index
    positions: Ints
    rules: list[str]
    fitting: dict[int, Ints]  # only where several fit

    @property
    def absent(self) -> list[str]:
        return [str(name) for at, name in enumerate(self.wanted) if self.positions[at] < 0 and at not in self.fitting]

    @property
    def ambiguous(self) -> list[str]:
        return [str(self.wanted[at]) for at in self.fitting]

    def describe(self) -> str:
        """What matched, what was ambiguous and what is absent."""
        counts = [f"{self.rules.count(rule):,} by {rule}" for rule in RULES if rule in self.rules]
        text = f"{(self.positions >= 0).sum():,} of {len(self.wanted):,} matched"
        text += f" ({', '.join(counts)})" * bool(counts)
        if self.fitting:
            settled = ", and took the one with the highest mean" * bool((self.positions[list(self.fitting)] >= 0).all())
            text += f"; {len(self.fitting):,} fit several features{settled} ({listing(self.ambiguous, 3)})"
        return text + (f"; {len(absent):,} are absent ({listing(absent, 3)})" if (absent := self.absent) else "")


def gene_names(var: pd.DataFrame) -> pd.Index:
    """Each feature's gene symbol; its id where the source has none; and the empty text for a probe of no one gene."""
    if "symbol" not in var or not ((symbols := _one_gene(var["symbol"])) != "").any():
        return pd.Index(var.index.astype(str), dtype=object)
    return symbols


def _one_gene(symbols: Iterable[object]) -> pd.Index:
    """Each symbol, or the empty text for a placeholder or several genes. "A /// A" is one gene."""
    return pd.Index([each.pop() if len(each) == 1 else "" for each in map(_genes, symbols)], dtype=object)


def _several_genes(symbols: Iterable[object]) -> pd.Index:
    return pd.Index([" ".join(sorted(each)) if len(each) > 1 else "" for each in map(_genes, symbols)], dtype=object)


def _genes(symbol: object) -> set[str]:
    if not isinstance(symbol, str) or symbol.isdecimal():  # a block without symbols has its ids in their place
        return set()
    return {part.strip() for part in symbol.split("///")}.difference(NO_GENE)


def platform_of(var: pd.DataFrame) -> str | None:
    """The GEO platform that named these features, if one did."""
    names = var["platform"].unique() if "platform" in var else []
    return str(names[0]) if len(names) == 1 and re.fullmatch(r"GPL\d+", str(names[0])) else None


def is_elsewhere(platform: str | None, var: pd.DataFrame) -> bool:
    """Whether these features are known to be another platform's."""
    return platform is not None and platform_of(var) not in (None, platform)


def same_ids(first: Sequence[str], second: Sequence[str]) -> Bools:
    """Whether each pair is one id, apart from its version and letter case."""
    ours, theirs = (_unversioned(pd.Index(each, dtype=object)).str.casefold() for each in (first, second))
    return np.asarray(ours == theirs)


def match_features(
    var: pd.DataFrame,
    names: Sequence[str],
    symbols: Sequence[str | None] | None = None,
    means: Callable[[Ints], Floats] | None = None,
    platform: str | None = None,
) -> Match:
    """Find `names` in `var`: by id, then without a version, then by gene symbol, then in any letter case.

    Parameters
    ----------
    symbols
        The wanted features' gene symbols. One that has none is looked for among the symbols by its name.
    means
        Gives the mean of some of `var`'s features. Of several that fit, the highest is taken, which needs no outcome.
        Without it such a name stays unmatched.
    platform
        The GEO platform of `names`. On another, a bare number says nothing.
    """
    given, ids, genes = pd.Index(names, dtype=object), pd.Index(var.index.astype(str), dtype=object), gene_names(var)
    wanted = given.where([not str(name).isdecimal() for name in given], "") if is_elsewhere(platform, var) else given
    known = pd.Index([""] * len(wanted), dtype=object) if symbols is None else _one_gene(symbols)
    own = known.where(known != "", wanted)
    steps: list[tuple[str, Callable[[], tuple[pd.Index, pd.Index]]]] = [
        ("id", lambda: (wanted, ids)),
        ("unversioned id", lambda: (_unversioned(wanted), _unversioned(ids))),
        ("gene symbol", lambda: (own, genes)),
        ("gene symbol", lambda: (own, ids)),
        ("letter case", lambda: (wanted.str.casefold(), ids.str.casefold())),
        ("letter case", lambda: (own.str.casefold(), genes.str.casefold())),
    ]
    if symbols is not None and "symbol" in var:
        steps.append(("gene symbol", lambda: (_several_genes(symbols), _several_genes(var["symbol"]))))
    if not genes.equals(ids) and _ids_clash(wanted, known, ids, genes):
        steps = [steps[2], *steps[5:]]
    positions, rules, fitting = np.full(len(wanted), -1), np.full(len(wanted), "", dtype=object), {}
    for rule, keys in steps:
        if not len(open_ := np.flatnonzero(rules == "")):
            break
        ours, theirs = keys()
        present = np.flatnonzero(theirs.isin(ours[open_]) & (theirs != ""))
        is_repeated = theirs[present].duplicated(keep=False)
        single, several = present[~is_repeated], present[is_repeated]
        found = theirs[single].get_indexer(ours[open_])
        positions[open_[found >= 0]], rules[open_[found >= 0]] = single[found[found >= 0]], rule
        places = pd.Series(several).groupby(theirs[several].to_numpy()).indices
        for at in open_[ours[open_].isin(places)]:
            fitting[int(at)], rules[at] = several[places[ours[at]]], rule
    if fitting:
        levels = np.full(len(ids), -np.inf)
        doubtful = np.unique(np.concatenate(list(fitting.values())))
        levels[doubtful] = np.nan_to_num(means(doubtful), nan=-np.inf) if means else 0
        for at, fits in fitting.items():
            positions[at], rules[at] = (fits[levels[fits].argmax()], rules[at]) if means else (-1, "")
    return Match(given, positions, rules.tolist(), fitting)


def _unversioned(ids: pd.Index) -> pd.Index:
    return ids.str.replace(VERSION, r"\1", regex=True)


def _ids_clash(wanted: pd.Index, known: pd.Index, ids: pd.Index, genes: pd.Index) -> bool:
    """Whether the same ids stand for other genes, as the running numbers of two platforms do."""
    theirs = pd.Series(genes, ids)[~ids.duplicated()].reindex(wanted).fillna("").to_numpy()
    # An id such as 205225_at is one probe everywhere, even if its gene has been renamed since.
    both = (theirs != "") & (known != "") & np.asarray(wanted.str.fullmatch(RUNNING_NUMBER), dtype=bool)
    return bool(
        2 * (known[both].str.casefold() != pd.Index(theirs[both], dtype=object).str.casefold()).sum() > both.sum()
    )
