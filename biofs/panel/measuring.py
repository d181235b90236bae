"""Finding a panel's markers in a new cohort, and bringing their values to its scale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypedDict

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError, listing
from biofs.base.types import Bools, Floats, Ints, Matrix
from biofs.kernels.dense import column_means, dense_columns, tally
from biofs.panel import guards
from biofs.panel.absence import cost_sentence, without
from biofs.panel.alignment import Anchor, own_studies, own_transform
from biofs.panel.assays import Assay, assays_of
from biofs.panel.frozen_scale import thaw_transform
from biofs.panel.schema import PanelFile
from biofs.scales import Transform
from biofs.study.matching import Match, gene_names, is_elsewhere, match_features, platform_of, same_ids
from biofs.study.matrix import load_matrix, require_anndata, require_unique
from biofs.study.settings import Names

ON_THE_REST = "To score on the other markers, use allow_absent=True (--allow-absent)."
UNCHECKED = (
    "The markers were matched by their numbers alone, which on two platforms can be different genes. Give both cohorts "
    "gene symbols (platform=, --platform) to have that checked."
)


class ScoringOptions(TypedDict, total=False):
    """The keywords that make a `Scoring`."""

    layer: str | None
    check_scale: bool
    match_patients: bool
    align: bool
    align_on: Names
    align_as: str | None
    transform: str
    allow_absent: bool


@dataclass(frozen=True)
class Scoring:
    """How to apply a panel. `Panel.predict` describes each field."""

    layer: str | None = None
    check_scale: bool = True
    match_patients: bool = True
    align: bool = False
    align_on: Names = None
    align_as: str | None = None
    transform: str = "auto"
    allow_absent: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.align, bool | np.bool_):
            raise InputError("align= is True or False. Name reference samples with align_on=.")

    @property
    def aligns(self) -> bool:
        return self.align or self.align_on is not None


@dataclass(frozen=True)
class Located:
    """A panel's markers in a new matrix."""

    whole: PanelFile
    X: Matrix
    layer: str | None
    match: Match
    present: Bools
    assays: Sequence[Assay] = ()
    is_unchecked: bool = False  # bare numbers were matched, perhaps across platforms

    @property
    def file(self) -> PanelFile:
        """The panel that is scored."""
        return self.whole if self.present.all() else without(self.whole, self.present)

    @property
    def positions(self) -> Ints:
        return self.match.positions[self.present]

    @property
    def absent(self) -> list[str]:
        return [str(name) for name in self.match.wanted[~self.present]]

    def features(self, ids: pd.Index) -> dict[str, str]:
        """The feature that stands for each marker that is present."""
        return dict(zip(self.match.wanted[self.present], map(str, ids[self.positions]), strict=True))

    def caveats(self) -> list[str]:
        if not self.absent:
            return [UNCHECKED] * self.is_unchecked
        count, absent = f"{self.present.sum():,} of {len(self.present):,} markers", _titles(self.whole, ~self.present)
        cost = cost_sentence(self.whole, self.present)
        return [f"Scored on {count}, without {absent}. {cost}", *[UNCHECKED] * self.is_unchecked]

    def notes(self) -> list[str]:
        is_plain = set(self.match.rules) <= {"id", ""} and not self.match.fitting
        return [] if is_plain else [f"Of the markers, {self.match.describe()}."]


@dataclass(frozen=True)
class Measured:
    values: Floats  # of the markers that are present, on the panel's scale
    fault: str  # how that scale differs from the one of training
    caveats: list[str]  # what whoever reads the scores must know
    notes: list[str]
    is_evened: bool = False  # whether a sample's overall level was taken out


def locate(file: PanelFile, adata: AnnData, asked: Scoring) -> Located:
    require_anndata(adata)
    if not asked.aligns and (asked.transform != "auto" or asked.align_as is not None):
        raise InputError(
            "transform= and align_as= say how to align a cohort. Add align=True (--align), or leave them out."
        )
    if file.studies and not asked.aligns:
        raise InputError(
            f"This panel was trained on {len(file.studies)} studies that were each standardised by themselves, so new "
            "data must be too.",
            guards.ALIGN,
        )
    trained_on, names = file.provenance.get("layer"), [term.name for term in file.markers]
    layer = asked.layer or (trained_on if trained_on in list(adata.layers) else None)
    X = load_matrix(adata, layer)
    assays = assays_of(file, adata, X)
    positions, rules = np.full(len(names), -1), np.full(len(names), "", dtype=object)
    fitting: dict[int, Ints] = {}
    moves, is_unchecked = "", False
    for assay in (each for each in assays if len(each.columns)):
        ids, symbols = [term.name for term in assay.file.markers], [term.symbol for term in assay.file.markers]
        platform = file.platforms.get(assay.name)
        own = match_features(assay.adata.var, ids, symbols, partial(column_means, assay.matrix(X)), platform)
        if is_elsewhere(platform, assay.adata.var):
            moves += f"They are from {platform_of(assay.adata.var)}, and the panel is from {platform}. "
        elif asked.aligns and not (platform and platform_of(assay.adata.var)):
            is_unchecked |= _only_numbers(assay, own)
        if not asked.aligns:
            _require_same_platform(assay.adata, own, asked.check_scale)
        positions[assay.markers] = np.where(own.positions >= 0, assay.columns[own.positions], -1)
        rules[assay.markers] = own.rules
        fitting |= {int(assay.markers[at]): assay.columns[each] for at, each in own.fitting.items()}
    match, present = Match(pd.Index(names, dtype=object), positions, rules.tolist(), fitting), positions >= 0
    if not present.all() and not (asked.allow_absent and present.any()):
        advice = "Features are found by id or by gene symbol, so check that both have them (platform=, --platform)."
        lack = ""
        if blocks := [each.name for each in assays if each.name and not present[each.markers].any()]:
            lack = f"the block{'s' * (len(blocks) > 1)} {listing(blocks)}, and so "
            advice = "Give each assay under the name that the panel knows it by, with bf.pp.stack (--block NAME=FILE)."
        raise InputError(
            f"The data lack {lack}{len(match.absent):,} of the panel's {len(names):,} markers: "
            f"{_titles(file, ~present, 20)}.",
            f"{ON_THE_REST} {cost_sentence(file, present)}" if present.any() else moves + advice,
        )
    return Located(file, X, layer, match, present, assays, is_unchecked)


def _titles(file: PanelFile, which: Bools, most: int = 6) -> str:
    terms = (file.markers[at] for at in np.flatnonzero(which))
    return listing((f"{t.name} ({t.symbol})" if t.symbol and t.symbol not in t.name else t.name for t in terms), most)


def _only_numbers(assay: Assay, match: Match) -> bool:
    """Whether markers were found by bare numbers, with no symbols to tell that these are the same genes."""
    found = zip(assay.file.markers, match.rules, strict=True)
    if not (numbered := [term for term, rule in found if rule == "id" and term.name.isdecimal()]):
        return False
    has_symbols = any(term.symbol and not term.symbol.isdecimal() for term in numbered)
    return not has_symbols or gene_names(assay.adata.var).equals(assay.adata.var_names)


def _require_same_platform(adata: AnnData, match: Match, check_scale: bool) -> None:
    for found in match.fitting.values():
        require_unique(adata.var_names[found], "feature", "Keep one of each.")
    present = match.positions >= 0
    ours, theirs = match.wanted[present], adata.var_names[match.positions[present]]
    if check_scale and not (is_same := same_ids(list(ours), list(theirs))).all():
        guards.refuse(
            f"{listing(ours[~is_same], 3)} could only be found by gene symbol (as {listing(theirs[~is_same], 3)}), "
            "so they come from another platform"
        )


def measure(located: Located, adata: AnnData, asked: Scoring) -> tuple[Located, Measured]:
    """The markers' values. One that has none to speak of is absent too, so the markers in use are returned as well."""
    measured = (_by_block if located.whole.blocks else _aligned if asked.aligns else _replayed)(located, adata, asked)
    values = measured.values
    # One patient's gap can be filled; a marker that nobody has was not measured.
    is_blank = np.isnan(values).all(axis=0) & (len(values) > 1)
    if not is_blank.any():
        _refuse_empty(adata.obs_names[np.isnan(values).all(axis=1) & bool(values.shape[1])])
        return located, measured
    names = listing(np.array([term.name for term in located.file.markers], dtype=object)[is_blank])
    if not asked.allow_absent or is_blank.all():
        what = "no values, or always the same one," if asked.aligns else "no values"
        raise InputError(f"The data have {what} for {names}.", "" if is_blank.all() else ON_THE_REST)
    present = located.present.copy()
    present[present] = ~is_blank
    return measure(replace(located, present=present), adata, asked)


def _by_block(located: Located, adata: AnnData, asked: Scoring) -> Measured:
    values, found, caveats = np.full((adata.n_obs, len(located.present)), np.nan), {}, []
    for assay in located.assays:
        if not len(markers := assay.markers[present := located.present[assay.markers]]):
            continue
        terms = [term for term, is_present in zip(assay.file.markers, present, strict=True) if is_present]
        match = replace(located.match, positions=assay.columns.searchsorted(located.match.positions[markers]))
        file = assay.file.model_copy(update={"markers": terms})
        own = Located(file, assay.matrix(located.X), located.layer, match, np.ones(len(terms), dtype=bool))
        try:
            found[assay.name] = (_aligned if asked.aligns else _replayed)(own, assay.adata, asked)
        except InputError as error:
            raise InputError(f"In the block {assay.name!r}: {error}") from None
        values[np.ix_(assay.rows, markers)] = found[assay.name].values
        if lacking := adata.n_obs - len(assay.rows):
            caveats.append(f"{lacking:,} samples lack the block {assay.name!r}, and get its markers' training median.")
    return Measured(
        values[:, located.present],
        next((f"in the block {name!r}, {each.fault}" for name, each in found.items() if each.fault), ""),
        list(dict.fromkeys([*(text for each in found.values() for text in each.caveats), *caveats])),
        [f"{name!r}: {note}" for name, each in found.items() for note in each.notes],
        all(each.is_evened for each in found.values()),
    )


def _replayed(located: Located, adata: AnnData, asked: Scoring) -> Measured:
    """By the panel's own transform, on each sample by itself."""
    file = located.file
    fault = guards.matrix_fault(file.transform, located.X, adata.var_names)
    if asked.check_scale:
        guards.refuse(fault)
    thawed = thaw_transform(file.transform, [term.name for term in file.markers], located.positions, adata.var)
    X, columns = located.X[:, thawed.columns], np.arange(len(file.markers))
    values = _transformed(thawed.transform, X, columns, located.X, adata.obs_names)
    fault = fault or guards.marker_fault(X, thawed.transform, file.markers)
    return Measured(values, fault, [], thawed.notes, _evens(thawed.transform))


def _aligned(located: Located, adata: AnnData, asked: Scoring) -> Measured:
    """By the cohort's own transform, then moved to the panel's scale. Pooled studies are aligned one by one."""
    file, values, caveats, notes = located.file, np.empty((adata.n_obs, len(located.positions))), [], []
    is_evened = True
    for rows, study in own_studies(adata):
        anchor = Anchor.of(file, study.obs, asked.align_on, asked.align_as)
        X = located.X if len(rows) == adata.n_obs else located.X[rows]
        transform = own_transform(file, study, X, located.layer, asked.transform).fit(X)
        own = _transformed(transform, X, located.positions, X, study.obs_names)
        is_still = ~(np.fmax.reduce(own, axis=0) > np.fmin.reduce(own, axis=0))
        if is_still.any():
            return Measured(np.where(is_still, np.nan, np.zeros_like(values)), "", [], [])
        values[rows] = anchor.aligned(file, own)
        is_evened &= _evens(transform)
        caveats.append(anchor.sentence(file))
        notes.append(
            transform.note() if transform.action else "The values look logged already, so no logarithm is taken."
        )
    return Measured(values, "", list(dict.fromkeys(caveats)), list(dict.fromkeys(notes)), is_evened)


def _evens(transform: Transform) -> bool:
    return transform.level is not None or transform.name == "counts"


def _transformed(transform: Transform, X: Matrix, columns: Ints, everything: Matrix, names: pd.Index) -> Floats:
    values = dense_columns(transform.apply(X, columns), slice(None))
    # Markers that were all undetected are a result, in a sample that has other values.
    is_blank = (tally(everything, 1)[1] == everything.shape[1]) & (everything.shape[1] > 1 or transform.gaps is None)
    _refuse_empty(names[is_blank | np.isnan(transform.sizes(X))])
    return values


def _refuse_empty(names: pd.Index) -> None:
    if len(names):
        raise InputError(
            f"The samples {listing(names)} have no values for the panel's markers or reference "
            "features, so they cannot be scored. Leave them out."
        )
