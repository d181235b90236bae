"""Putting a cohort from another platform on a panel's scale."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs import pp
from biofs.base.errors import InputError, listing, unknown
from biofs.base.options import as_list
from biofs.base.types import Bools, Floats, Ints, Matrix
from biofs.kernels.dense import Scaling
from biofs.outcomes import KINDS
from biofs.outcomes.survival import ANSWERS
from biofs.panel.guards import FEATURES_TO_TELL_SCALE
from biofs.panel.schema import PanelFile
from biofs.scales import Level, Transform
from biofs.scales.logs import some_rows
from biofs.study import Request
from biofs.study.matching import match_features
from biofs.study.scale import read_scale, scale_name
from biofs.study.settings import Names
from biofs.study.studies import POOLED, each_study, study_labels
from biofs.study.values import Values

FEWEST_SAMPLES, FEWEST_REFERENCES = 20, 10
MOST_HOUSEKEEPERS = 20


def own_studies(adata: AnnData) -> list[tuple[Ints, AnnData]]:
    """The rows of each study that `pp.pool` joined, and what is known of it apart from its values."""
    if POOLED not in adata.uns or "study" not in adata.obs:
        return [(np.arange(adata.n_obs), adata)]
    declared = json.loads(adata.uns[POOLED])
    return [
        (rows, AnnData(obs=adata.obs.iloc[rows], var=adata.var, uns=declared.get(name, {})))
        for name, rows in each_study(study_labels(adata.obs, "study"))
    ]


def own_transform(file: PanelFile, adata: AnnData, X: Matrix, layer: str | None, asked: str) -> Transform:
    """The unfitted transform that suits the new cohort. No outcome has a say in it."""
    values, frozen = Values(X, adata.var_names), file.transform
    name, is_narrow = scale_name(adata, asked, layer, values), X.shape[1] < FEATURES_TO_TELL_SCALE
    if asked == "auto" and name == values.scale and not file.studies:
        # What the values could not tell in training, and the user did, holds for values of the same look.
        name = frozen.name if name == frozen.detected else name
        name = "ct" if frozen.name == "ct" and name == "none" and np.nanmedian(some_rows(X)) > 18 else name
    housekeepers = _housekeepers(file, adata.var) if name != "beta" else []
    if name == "counts" and is_narrow and not housekeepers and asked == "auto":
        name = "log2"  # a size that was taken from the markers themselves would take their signal with it
    transform, _ = read_scale(adata, Request(layer=layer, transform=name, references=housekeepers), values, None)
    is_evened = frozen.level is not None and not (housekeepers or is_narrow or transform.level)
    return replace(transform, level=Level()) if is_evened else transform


def _housekeepers(file: PanelFile, var: pd.DataFrame) -> list[str]:
    """The panel's references that the cohort has, if it is a targeted assay with none to find of its own."""
    frozen = file.transform
    wanted = frozen.level.references if frozen.level and not frozen.references else frozen.references
    is_named = len(wanted) < MOST_HOUSEKEEPERS
    if not var.index.is_unique or not (len(var) < FEATURES_TO_TELL_SCALE or is_named):
        return []
    positions = match_features(var, wanted).positions
    return [str(name) for name in var.index[positions[positions >= 0]]]


@dataclass(frozen=True)
class Anchor:
    """The new samples that stand for some of the training samples."""

    rows: Bools
    group: int | None  # the training class; `None` for all of training

    @classmethod
    def of(cls, file: PanelFile, obs: pd.DataFrame, align_on: Names, align_as: str | None) -> "Anchor":
        if align_on is None:
            if align_as is not None:
                raise InputError("align_as= (--align-as) names the class of the samples in align_on=. Give those too.")
            _require(len(obs), FEWEST_SAMPLES, "samples")
            return cls(np.ones(len(obs), dtype=bool), None)
        entries = [str(each) for each in as_list(align_on)]
        conditions = [each for each in entries if "=" in each and each not in obs.index]
        if strangers := [each for each in entries if each not in conditions and each not in obs.index]:
            raise InputError(f"align_on= takes COLUMN=VALUE or samples' names, and {listing(strangers)} are neither.")
        rows = obs.index.isin(entries)
        if conditions:
            numbered = AnnData(obs=obs.set_axis(np.arange(len(obs)).astype(str)))
            rows[pp.where(numbered, *conditions).obs_names.astype(int)] = True
        _require(int(rows.sum()), FEWEST_REFERENCES, "reference samples")
        return cls(rows, _training_class(file, align_as, [each.partition("=")[2] for each in conditions]))

    def sentence(self, file: PanelFile) -> str:
        if self.group is not None:
            return (
                f"Aligned on {self.rows.sum():,} reference samples, which are taken to be like the training samples of "
                f"{file.outcome.names[self.group]!r}. Each of them is itself aligned on the others."
            )
        subject = "the cohort" if self.rows.all() else f"the set of {self.rows.sum():,} reference samples"
        names, counts = file.outcome.names, file.outcome.counts
        mix = ", ".join(f"{count / sum(counts):.0%} {name}" for name, count in zip(names, counts, strict=False))
        text = f"Aligned: this assumes that {subject} has a like mix of cases as in training{f' ({mix})' * bool(mix)}."
        return text + " If not, name reference samples with align_on= (--align-on)." * bool(self.rows.all())

    def aligned(self, file: PanelFile, values: Floats) -> Floats:
        """The markers' values, moved and stretched to their mean and spread in training."""
        mean, scale = np.array([(term.mean, term.scale) for term in file.markers]).reshape(-1, 2).T
        if self.group is None:
            own = Scaling.learn(values[self.rows])
            return np.asarray(mean + scale * (values - own.mean) / own.scale)
        of_class = [(term.class_means[self.group], term.class_spreads[self.group]) for term in file.markers]
        mean, spread = np.array(of_class).reshape(-1, 2).T
        # A sample that helped to set the mean would lie too near it, and flatter the specificity.
        counted = self.rows[:, None] & ~np.isnan(values)
        if (few := counted.sum(axis=0) < 3).any():
            names = listing(file.markers[at].name for at in np.flatnonzero(few))
            raise InputError(f"The reference samples have hardly any values for {names}. Name other samples.")
        centre = np.where(counted, values, 0).sum(axis=0) / counted.sum(axis=0)
        own_part, n = np.where(counted, values - centre, 0), counted.sum(axis=0) - counted
        shift = (own_part.sum(axis=0) - own_part) / n
        variance = (((own_part**2).sum(axis=0) - own_part**2) - n * shift**2) / (n - 1)
        # For a marker that is never seen in that class, only the whole cohorts' spreads can be compared.
        overall = scale / Scaling.learn(values).scale
        is_known = (variance > 1e-6 * (scale / overall) ** 2) & (spread > 1e-3 * scale)
        stretch = np.where(is_known, spread / np.sqrt(np.where(is_known, variance, 1)), overall)
        return np.asarray(mean + stretch * (values - centre - shift))


def _require(count: int, least: int, what: str) -> None:
    if count < least:
        raise InputError(
            f"Cannot align on {count:,} {what}: their mean and spread would be too unsure, and {least} are needed.",
            "Score them together with more samples of their platform, or recalibrate the panel on a local cohort "
            "(biofs recalibrate), which can then score one sample at a time.",
        )


def _training_class(file: PanelFile, asked: str | None, values: list[str]) -> int | None:
    """The class that was asked for; else the one that the conditions name; else, of two, the control."""
    outcome = file.outcome
    if not KINDS[outcome.kind].has_classes:
        if asked is not None:
            raise InputError(f"A {outcome.kind} outcome has no classes. Leave out align_as= (--align-as).")
        return None
    if not all(term.class_means for term in file.markers):
        raise InputError(
            "This panel does not hold its markers' means by class, which reference samples are aligned to.",
            "Freeze its run again with Panel.from_adata, or align on the whole cohort.",
        )
    codes = {part.casefold(): at for at, name in enumerate(outcome.names) for part in (*name.split(" + "), name)}
    if asked is not None:
        if str(asked).casefold() not in codes:
            raise unknown("class of the panel named", asked, outcome.names)
        return codes[str(asked).casefold()]
    # A 1 or a yes, as in "healthy=yes", need not mean the class of that name.
    named = {codes[each.casefold()] for each in values if each.casefold() in codes}
    is_answer = any(each.casefold() in ANSWERS for each in values)
    if len(named) == 1 and not (is_answer and named != {0}):
        return named.pop()
    if named or len(outcome.names) > 2:
        raise InputError(
            f"Say which class the reference samples are with align_as= (--align-as): {listing(outcome.names)}."
        )
    return 0
