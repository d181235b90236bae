"""A frozen panel's predictions against a new cohort's outcomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack, cast

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs import checks
from biofs.base.errors import InputError, listing, unknown
from biofs.base.options import as_list, stream
from biofs.base.types import Floats
from biofs.evaluation.operating import Aim
from biofs.evaluation.statistics import bootstrap_gain, bootstrap_interval, with_interval
from biofs.get._verdict import gain_sentences, interval, unsound, waivers
from biofs.outcomes import Cohort
from biofs.outcomes.base import varied_batches
from biofs.outcomes.columns import labels
from biofs.outcomes.model import TUNING_FOLDS, quick_model
from biofs.panel.freeze import class_counts
from biofs.panel.hazard import survival_figures
from biofs.panel.loading import level_leak
from biofs.panel.measuring import Scoring, ScoringOptions
from biofs.panel.questions import Questions
from biofs.panel.schema import PanelFile
from biofs.panel.scoring import Scores, score
from biofs.record.types import Status, status_of
from biofs.study import Request, read_design
from biofs.study.design import Design, cohort_notes
from biofs.study.matrix import require_unique
from biofs.study.outcome import outcome_table
from biofs.study.settings import Names, both
from biofs.study.values import Values

OTHER_MIX = 0.15  # in the share of a class
AS_THEY_ARE: dict[str, Any] = {
    "studies": None,
    "transform": None,
    "gaps": "random",
    "global_change": True,
}  # the panel has its own


class CohortOptions(ScoringOptions, total=False):
    """With the keywords that say how to read the new cohort's outcome and design, and what threshold is wanted."""

    classes: Sequence[object] | None
    groups: str | None
    ungroup: Names
    batch: Names
    specificity: float | None
    sensitivity: float | None


class ValidationOptions(CohortOptions, total=False):
    prevalence: float | None
    subgroups: Names
    horizon: float | None
    global_change: bool


@dataclass(frozen=True)
class Validation:
    figures: dict[str, Any]  # what `Panel.validate` returns
    scores: pd.DataFrame  # what `Panel.predict` returns
    cohort: Cohort  # the samples that were compared with their outcomes
    samples: pd.Index
    predictions: Floats

    def with_outcome(self) -> pd.DataFrame:
        """The scores, beside the outcome of each sample that took part."""
        return self.scores.join(self.cohort.outcome.table().set_axis(self.samples))


def parted(options: Mapping[str, Any], allowed: type = ValidationOptions) -> tuple[Scoring, dict[str, Any]]:
    """How to score, and the other options."""
    for name in options.keys() - allowed.__annotations__.keys():
        raise unknown("option", name, allowed.__annotations__)
    scoring = {name: value for name, value in options.items() if name in ScoringOptions.__annotations__}
    return Scoring(**scoring), {name: value for name, value in options.items() if name not in scoring}


def assess(file: PanelFile, adata: AnnData, outcome: Names, **options: Unpack[ValidationOptions]) -> Validation:
    asked, others = parted(options)
    return validate(score(file, adata, asked), outcome, **others)


def read_cohort(scores: Scores, outcome: Names, **reading: Any) -> tuple[Design, list[int], list[str]]:
    """The design of the samples that are new to the panel, which of its targets occur there, and a note on that.

    It is read as a run's is, so that the cohort's patients and batches earn no credit either.
    """
    file, adata = scores.located.whole, scores.adata
    require_unique(adata.obs_names, "sample", "Give each sample its own name; a column named patient can link them.")
    new = scores.new
    request = Request(outcome or file.outcome.columns, layer=scores.located.layer, **reading, **AS_THEY_ARE)
    if file.blocks:  # so that having one of the panel's blocks earns no credit, however few have it
        request = replace(request, include=adata.var_names[scores.located.positions].tolist())
    adata = adata if new.all() else adata[new]
    request, targets, notes = _shared_classes(file, adata.obs, request)
    design = read_design(adata, request)
    # A frozen panel chose nothing here, so what else the matrix holds cannot flatter it.
    leaks = [each for each in design.settings.leaks if each.check != "outcome_in_features"]
    return replace(design, settings=replace(design.settings, leaks=leaks), faults=[]), targets, notes


def validate(
    scores: Scores,
    outcome: Names,
    *,
    specificity: float | None = None,
    sensitivity: float | None = None,
    prevalence: float | None = None,
    subgroups: Names = None,
    horizon: float | None = None,
    global_change: bool = False,
    **reading: Any,
) -> Validation:
    file, scored, said = scores.located.whole, scores.predictions, scores.table.attrs
    questions = Questions(Aim.of(specificity, sensitivity), prevalence, subgroups)
    adata = scores.adata
    design, targets, notes = read_cohort(scores, outcome, **reading)
    cohort, settings = cast(Cohort, design.cohort), replace(design.settings, global_change=global_change)
    cohort.require(2, "validate")
    rows, threshold = adata.obs_names.get_indexer(design.obs.index), file.threshold
    predictions, without_markers = (each[rows] for each in (scored.full, scored.covariates_only))
    if len(targets) < len(file.outcome.targets):
        predictions, without_markers = (_among(each, targets) for each in (predictions, without_markers))
        threshold = 0.5 if len(targets) == 2 else None
    found = checks.findings(design)
    handled = ["scale", *["level"] * scores.is_evened]
    result: dict[str, Any] = {
        "metric": cohort.outcome.metric,
        "n_samples": int(varied_batches(cohort.outcome.values, cohort.batch).sum()),
        "outcome": cohort.outcome.describe(),
        "findings": found[~found["check"].isin(handled)].to_dict("records"),
        "notes": [*said["notes"], *notes, *_design_notes(design, cohort)],
        "n_in_training": int((~scores.new).sum()),
        "n_markers": len(scores.located.positions),
        "features": scores.located.features(adata.var_names),
        **{name: said[name] for name in ("absent", "score_without_absent")},
        "caveats": [*said["caveats"], *_other_mix(file, cohort, scores.asked), *waivers(settings)],
    }
    is_tied = found["check"].isin(["level", "depth", "missing_values"]).any()
    if is_tied and not (scores.is_evened or global_change or settings.leaks):
        settings = replace(settings, leaks=level_leak(cast(Values, design.values), cohort, predictions))
    if settings.leaks:
        result |= dict.fromkeys(["score", "score_low", "score_high"])
        result |= {"status": "unsound", "verdict": unsound(settings.leaks)}
        return Validation(result, scores.table, cohort, design.obs.index, predictions)
    figures = with_interval("score", bootstrap_interval(cohort, predictions, stream(0)))
    if file.covariates:
        alone = _best_without_markers(replace(cohort, covariates=scored.covariates[rows]), without_markers)
        figures |= with_interval("covariates_score", bootstrap_interval(cohort, alone, stream(0)))
        figures |= with_interval("gain", bootstrap_gain(cohort, predictions, alone, stream(0)))
    figures |= {} if threshold is None else {"threshold": threshold}
    figures |= cohort.outcome.details(predictions, threshold, cohort.batch) | cohort.outcome.calibration(predictions)
    if "sensitivity" in figures:
        figures["balanced_accuracy"] = (figures["sensitivity"] + figures["specificity"]) / 2
    of_survival, notes = survival_figures(file, cohort, predictions[:, 0], horizon)
    figures |= of_survival
    status = status_of(figures, type(cohort.outcome))
    result |= figures | questions.answers(design, predictions, threshold) | {"notes": result["notes"] + notes}
    result |= {"status": status, "verdict": [*_verdict(status, figures, cohort), *result["caveats"]]}
    return Validation(result, scores.table, cohort, design.obs.index, predictions)


def _other_mix(file: PanelFile, cohort: Cohort, asked: Scoring) -> list[str]:
    """With the outcomes known, what aligning assumed can be checked."""
    then, now = np.array(file.outcome.counts), np.array(class_counts(cohort.outcome))
    if not asked.align or asked.align_on is not None or not len(then) or len(then) != len(now):
        return []
    gaps = np.abs(now / now.sum() - then / then.sum())
    at = 1 if len(now) == 2 else gaps.argmax()
    return [
        f"The mix of cases differs: {cohort.outcome.names[at]} is {now[at] / now.sum():.0%} here. That shifts the "
        "probabilities and predicted classes, though hardly the order of the samples."
    ] * bool(gaps[at] > OTHER_MIX)


def _shared_classes(file: PanelFile, obs: pd.DataFrame, request: Request) -> tuple[Request, list[int], list[str]]:
    """The request for the panel's classes that occur here, their positions among its targets, and a note."""
    frozen, classes = file.outcome, request.classes or file.outcome.classes
    if classes:
        order = frozen.targets if len(frozen.targets) > 1 else frozen.names[::-1]
        advice = f"Name those that match the panel's with classes= (--classes), in this order: {listing(order)}."
        found = labels(outcome_table(obs, [column := as_list(request.outcome)[0]])[column]).dropna().unique()
        present = {label.casefold() for label in found}
        kept = [at for at, names in enumerate(classes) if present & {str(each).casefold() for each in as_list(names)}]
        if len(classes) != len(order) or (len(found) > 1 and len(kept) < 2 and not request.classes):
            raise InputError(f"The classes in {column!r} are {listing(found)}.", advice)
        if 2 <= len(kept) < len(classes):
            note = f"Only {listing(frozen.targets[at] for at in kept)} occur here, so only they are compared."
            return replace(request, classes=[classes[at] for at in kept]), kept, [note]
    return replace(request, kind=frozen.kind, classes=classes), list(range(len(frozen.targets))), []


def _among(predictions: Floats, targets: list[int]) -> Floats:
    shares = predictions[:, targets] / predictions[:, targets].sum(axis=1, keepdims=True)
    return np.asarray(shares[:, :1] if len(targets) == 2 else shares)


def _best_without_markers(cohort: Cohort, frozen: Floats) -> Floats:
    """The panel's covariate terms were fitted beside the markers, so a model of this cohort's own may do better."""
    refitted, nothing = np.empty_like(frozen), np.empty((len(cohort), 0))
    for train, test in cohort.folds(TUNING_FOLDS, stream(0)):
        model = quick_model(nothing[train], cohort.take(train))
        refitted[test] = model.predict(cohort.take(test).with_covariates(nothing[test]))
    return max(frozen, refitted, key=cohort.score)


def _verdict(status: Status, figures: dict[str, float], cohort: Cohort) -> list[str]:
    score = f"{cohort.outcome.metric_label} {interval(figures, 'score')}" + " within batches" * (
        cohort.batch is not None
    )
    if figures["score_low"] <= cohort.outcome.chance:
        headline = f"No evidence of signal in this cohort: {score}."
    elif status == "no_signal":
        headline = f"No evidence that the markers add to the covariates in this cohort: together they reach {score}."
    else:
        headline = f"External validation: {score}{', covariates included' * ('gain' in figures)}."
    sentences = [headline, *gain_sentences(figures)]
    if pd.notna(figures.get("hazard_ratio")):
        sentences.append(
            f"At the frozen cut, high against low risk has a hazard ratio of {interval(figures, 'hazard_ratio')}."
        )
    return sentences


def _design_notes(design: Design, cohort: Cohort) -> list[str]:
    notes = list(cohort_notes(design))
    if cohort.batch is not None:
        compared = varied_batches(cohort.outcome.values, cohort.batch).sum()
        notes.append(
            f"The score compares only samples of one batch ({both(design.settings.batch_ids)}), which leaves "
            f"{compared:,} of {len(cohort):,}. batch=None (--batch none) gives the plain figure."
        )
    return notes
