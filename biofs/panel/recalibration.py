"""A panel with its slope, intercept and threshold fitted again on a local cohort. The markers keep their weights."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from biofs.base.errors import InputError, listing
from biofs.base.options import stream
from biofs.base.types import Floats, Ints, Matrix
from biofs.evaluation.operating import RATES, Aim, require_two_classes
from biofs.evaluation.splitters import RepeatedFolds
from biofs.evaluation.statistics import widened, with_interval
from biofs.get._verdict import gain_sentences, interval, unsound, waivers
from biofs.kernels.dense import Scaling, dense_columns
from biofs.outcomes import KINDS, Cohort
from biofs.outcomes.calibration import calibrate
from biofs.outcomes.model import BATCH_PENALTY, LinearModel, quick_model
from biofs.panel.absence import centred_parts, redundancy
from biofs.panel.alignment import own_studies, own_transform
from biofs.panel.freeze import class_counts, platforms_of, terms_of
from biofs.panel.frozen_scale import freeze_scale
from biofs.panel.hazard import baseline_of
from biofs.panel.measuring import Located
from biofs.panel.recognition import joined, remember
from biofs.panel.schema import FORMAT_VERSION, PanelFile
from biofs.panel.scoring import Scores, model_of
from biofs.panel.validation import read_cohort
from biofs.record.types import status_of
from biofs.scales import Transform
from biofs.scales.blocks import PerBlock, columns_of_block, measured_rows
from biofs.study.matching import gene_names
from biofs.study.settings import Names
from biofs.study.values import Values

FOLDS, REPEATS = 5, 2
FEWEST_PEOPLE = 10  # of each class: with fewer, the new intercept is less sure than the old


@dataclass(frozen=True)
class Local:
    """The local cohort. With a `transform` of its own, the panel moves to its platform."""

    model: LinearModel
    cohort: Cohort  # with the panel's covariates
    values: Floats  # the markers on the panel's scale
    X: Matrix
    positions: Ints
    transform: Transform | None
    aim: Aim | None

    def fit(self, train: Ints) -> tuple[LinearModel, Floats, Transform | None]:
        """What is learnt from these rows: the model, every sample's markers as it takes them, and their transform."""
        model, values, transform, known = self.model, self.values, None, self.cohort.take(train)
        if self.transform:
            transform = self.transform.fit(self.X[train])
            values = dense_columns(transform.apply(self.X, self.positions), slice(None))
            model = _moved(model, Scaling.learn(values[train]))
        inputs, batches = known.with_covariates(values[train]), known.batch_columns()
        linear = model.scaling.apply(inputs.clip(model.low, model.high)) @ model.coefficients
        penalties = np.full(batches.shape[1], BATCH_PENALTY)
        fits = [
            calibrate(each, linear[:, at], batches[:, :0], batches, penalties)
            for at, each in enumerate(known.outcome.per_target())
        ]
        intercept, slopes = np.array([(fit.intercept, fit.slope) for fit in fits]).T
        predictions = model.kind.link(intercept + slopes * linear)
        # These samples are new to the markers and their weights, and the calibration keeps their order.
        model = replace(model, intercept=intercept, coefficients=model.coefficients * slopes, out_of_sample=predictions)
        threshold = self.aim.threshold(model, known) if self.aim else known.outcome.threshold(predictions, None, True)
        return replace(model, threshold=threshold), values, transform


def _moved(model: LinearModel, own: Scaling) -> LinearModel:
    """The model for markers that have this scaling. Their range stays as many standard deviations wide."""
    k, old = len(own.mean), model.scaling
    fill, mean, scale = (np.r_[getattr(own, part), getattr(old, part)[k:]] for part in ("fill", "mean", "scale"))
    low, high = (mean + scale * old.apply(end) for end in (model.low, model.high))
    return replace(model, scaling=Scaling(fill, mean, scale), low=low, high=high)


def recalibrate(
    scores: Scores,
    outcome: Names,
    seed: int,
    *,
    specificity: float | None = None,
    sensitivity: float | None = None,
    **reading: Any,
) -> PanelFile:
    located, asked, adata = scores.located, scores.asked, scores.adata
    file, k = located.file, len(located.positions)
    if aim := Aim.of(specificity, sensitivity) or Aim.of(*map(file.provenance.get, RATES)):
        require_two_classes(KINDS[file.outcome.kind], "a threshold")
    design, targets, _ = read_cohort(scores, outcome, **reading)
    cohort, settings = cast(Cohort, design.cohort), replace(design.settings, global_change=False)
    if len(targets) < len(file.outcome.targets):
        raise InputError(f"Recalibration needs samples of every class: {listing(file.outcome.targets)}.")
    if settings.leaks:
        raise InputError(f"Cannot recalibrate on this cohort. {' '.join(unsound(settings.leaks))}")
    if asked.aligns and (len(own_studies(adata)) > 1 or len(set(located.positions)) < k):
        raise InputError(
            "Recalibration moves a panel to one platform, with a feature for each marker. These data pool several "
            "studies, or have one feature for two of the markers.",
            "Use one study, or score with align=True (--align) instead.",
        )
    cohort.require(FEWEST_PEOPLE, "recalibrate")
    rows = adata.obs_names.get_indexer(design.obs.index)
    X, inputs = located.X[rows], scores.inputs[rows]
    cohort = replace(cohort, covariates=inputs[:, k:] if file.covariates else None)
    own = _own_transform(located, X, asked.transform) if asked.aligns else None
    local = Local(model_of(file), cohort, inputs[:, :k], X, located.positions, own, aim)
    figures, held_out = _cross_validated(local, seed)
    model, values, transform = local.fit(np.arange(len(rows)))
    names, symbols = [term.name for term in file.markers], [term.symbol for term in file.markers]
    frozen = {}
    if transform:
        names = [str(name) for name in adata.var_names[located.positions]]
        symbols = [
            gene if gene and gene != name else None
            for gene, name in zip(gene_names(adata.var)[located.positions], names, strict=True)
        ]
        frozen = freeze_scale(transform, Values(X, adata.var_names, _members(located)), located.positions)
        frozen["platforms"] = platforms_of(adata.var, _members(located))
    details = [{"symbol": symbol, "block": term.block} for symbol, term in zip(symbols, file.markers, strict=True)]
    terms = iter(terms_of(model, [*names, *(term.name for term in file.terms[k:])], details, values, cohort.outcome))
    status, inputs = status_of(figures, model.kind), cohort.with_covariates(values)
    seen = remember(
        design.obs, settings.groups, dense_columns(X, located.positions), model.scaling.apply(inputs)[:, :k]
    )
    history = {"n_samples": len(rows), "outcome": cohort.outcome.describe(), "aligned": asked.aligns, "seed": seed}
    history |= {"absent": located.absent, "verdict_before": file.verdict}
    earlier = file.provenance.get("recalibrations")
    changes = {
        "format_version": FORMAT_VERSION,
        "outcome": file.outcome.model_copy(
            update={
                "columns": list(settings.outcome),
                "classes": settings.classes and [list(each) for each in settings.classes],
                "names": list(cohort.outcome.names),
                "targets": list(cohort.outcome.target_names),
                "counts": class_counts(cohort.outcome),
            }
        ),
        "status": status,
        "verdict": [*_verdict(status, figures, cohort), *waivers(settings), *located.caveats()],
        "waived": [*file.waived, *waivers(settings)],
        "performance": {name: None if pd.isna(value) else value for name, value in figures.items()}
        | {"status": status},
        "markers": [next(terms) for _ in names],
        "covariates": [
            each.model_copy(update={"terms": [next(terms) for _ in each.terms]}) for each in file.covariates
        ],
        "intercept": model.intercept.tolist(),
        "threshold": model.threshold,
        **frozen,
        "studies": [],
        "baseline": baseline_of(cohort.outcome, model.predict(inputs)),
        "redundancy": redundancy(names, values, held_out),
        "provenance": {name: value for name, value in file.provenance.items() if name not in RATES}
        | ({aim.rate: aim.level} if aim else {})
        | {"layer": located.layer, "recalibrations": [*(earlier if isinstance(earlier, list) else []), history]},
        "training": joined(file.training, seen),
    }
    return PanelFile.model_validate(file.model_copy(update=changes).model_dump())


def _members(located: Located) -> dict[str, Ints]:
    return {each.name: each.columns for each in located.assays if each.name and len(each.columns)}


def _own_transform(located: Located, X: Matrix, asked: str) -> Transform:
    """The unfitted transform that suits the local cohort, whose values are `X`."""
    parts = []
    for assay in (each for each in located.assays if len(each.columns)):
        block = columns_of_block(X, assay.columns)
        own = block[measured_rows(block)] if assay.name else X
        parts.append(own_transform(assay.file, own_studies(assay.adata)[0][1], own, located.layer, asked))
    return PerBlock(parts=tuple(parts), members=tuple(members.values())) if (members := _members(located)) else parts[0]


def _cross_validated(local: Local, seed: int) -> tuple[dict[str, Any], list[Floats]]:
    """The figures of `get.performance`, with the transform, scaling and calibration learnt again in every fold."""
    cohort, k = local.cohort, len(local.positions)
    splitter, nothing = RepeatedFolds.of(cohort, FOLDS, REPEATS), np.empty((len(cohort), 0))
    splits, scores, alone, details, predicted, parts = splitter.splits(cohort, stream(seed)), [], [], [], [], []
    for train, test in splits:
        (model, values, _), unseen = local.fit(train), cohort.take(test)
        predicted.append(predictions := model.predict(unseen.with_covariates(values[test])))
        scores.append(unseen.score(predictions))
        details.append(unseen.outcome.details(predictions, model.threshold, unseen.batch))
        parts.append(centred_parts(model, values[test], unseen, np.arange(k), k))
        if cohort.covariates is not None:
            alone.append(unseen.score(quick_model(nothing[train], cohort.take(train)).predict(cohort.covariates[test])))
    figures = with_interval("score", widened(*splitter.interval(np.array(scores)), cohort))
    if alone:
        figures |= with_interval("covariates_score", widened(*splitter.interval(np.array(alone)), cohort))
        figures |= with_interval("gain", splitter.interval(np.subtract(scores, alone)))
    tested = cohort.outcome.take(np.concatenate([test for _, test in splits]))
    figures |= pd.DataFrame(details).mean().to_dict() | tested.calibration(np.vstack(predicted))
    return {"metric": cohort.outcome.metric} | {name: float(value) for name, value in figures.items()}, parts


def _verdict(status: str, figures: dict[str, Any], cohort: Cohort) -> list[str]:
    score = f"cross-validated {cohort.outcome.metric_label} {interval(figures, 'score')}"
    score += " within batches" * (cohort.batch is not None)
    opening = f"Recalibrated on {len(cohort):,} local samples"
    if status == "signal":
        sentences = [f"{opening}: {score}{', covariates included' * ('gain' in figures)}."]
    else:
        sentences = [f"{opening}, with no evidence of signal from the markers there: {score}."]
    if "sensitivity" in figures:
        sentences.append(
            "Cross-validated sensitivity is {sensitivity:.0%} and specificity {specificity:.0%}.".format(**figures)
        )
    return [*sentences, *gain_sentences(figures)]
