"""From a run to the contents of a panel file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import cast

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs import get
from biofs.base.errors import InputError
from biofs.base.types import Floats, Ints
from biofs.get._verdict import waivers
from biofs.kernels.dense import dense_columns
from biofs.outcomes import Outcome
from biofs.outcomes.model import LinearModel
from biofs.panel.absence import outer_parts, redundancy
from biofs.panel.frozen_scale import freeze_scale
from biofs.panel.hazard import baseline_of
from biofs.panel.recognition import remember
from biofs.panel.schema import FORMAT_VERSION, CovariateTerms, FrozenOutcome, PanelFile, Term
from biofs.record.model import model_of
from biofs.record.replay import study_of
from biofs.record.types import Run
from biofs.study.blocks import share_names
from biofs.study.matching import platform_of


def freeze(adata: AnnData, key: str | None) -> PanelFile:
    run = get.run(adata, key)
    if run.evaluation and run.evaluation.options["model"] != "ridge":
        raise InputError(
            f"This run was scored with the model {run.evaluation.options['model']!r}, and a panel holds the ridge "
            "model, so the score would not be its own. Evaluate again with the default model."
        )
    study = study_of(adata, run)
    columns, transform = study.features.get_indexer(run.markers), study.fitted_transform
    values = study.transformed(columns)
    model = model_of(run, study)
    standardised = model.scaling.apply(study.cohort.with_covariates(values))[:, : len(columns)]
    table = get.markers(adata, key)
    symbols, blocks = table.get("symbol", {}), table.get("block", {})
    names = [*run.markers, *(name for covariate in study.covariates for name in covariate.inputs)]
    outcome, aim = study.cohort.outcome, run.evaluation and run.evaluation.aim
    details = [{"symbol": symbols.get(name) or None, "block": blocks.get(name)} for name in run.markers]
    terms = iter(terms_of(model, names, details, values, outcome))
    return PanelFile(
        format="biofs panel",
        format_version=FORMAT_VERSION,
        outcome=_outcome(run, outcome),
        verdict=get.verdict(adata, key),
        waived=waivers(run.settings),
        performance=run.json_performance if run.status else None,
        status=run.status,
        markers=[next(terms) for _ in run.markers],
        covariates=[
            CovariateTerms(column=each.column, levels=each.levels, terms=[next(terms) for _ in each.inputs])
            for each in study.covariates
        ],
        intercept=model.intercept.tolist(),
        threshold=model.threshold,
        **freeze_scale(transform, study.values, columns),
        platforms=platforms_of(adata.var, study.values.blocks),
        studies=list(run.settings.scales),
        baseline=baseline_of(outcome, cast(Floats, model.out_of_sample)),
        redundancy=redundancy(run.markers, values, list(outer_parts(run, study, values, model.penalty))),
        provenance={
            **{name: getattr(run, name) for name in ("method", "params", "seed", "n_samples", "n_features")},
            "outcome": run.description,
            "layer": run.settings.layer,
            **(
                {"blocks": run.settings.blocks, "blocks_share_names": share_names(study.values)}
                if run.settings.blocks
                else {}
            ),
            "model": run.kind.model_label,
            "penalty": model.penalty,
            "calibrated": run.settings.calibrate,
            **({aim.rate: aim.level} if aim else {}),
            "fingerprint": run.fingerprint,
            "versions": run.versions,
        },
        training=remember(study.obs, study.settings.groups, dense_columns(study.X, columns), standardised),
    )


def platforms_of(var: pd.DataFrame, blocks: Mapping[str, Ints]) -> dict[str, str]:
    parts = {name: var.iloc[columns] for name, columns in blocks.items()} or {"": var}
    return {name: platform for name, part in parts.items() if (platform := platform_of(part))}


def terms_of(
    model: LinearModel, names: list[str], details: Sequence[dict[str, str | None]], markers: Floats, outcome: Outcome
) -> list[Term]:
    """A term for each of the model's inputs. `details` and the transformed values are the markers', the first."""
    inputs = pd.DataFrame({"name": names, "low": model.low, "high": model.high} | asdict(model.scaling))
    terms = [
        each | {"coefficients": row.tolist()}
        for each, row in zip(inputs.to_dict("records"), model.coefficients, strict=True)
    ]
    for term, own, values in zip(terms, details, markers.T, strict=False):
        # Gaps are left out, as they are from the reference samples that get aligned to these.
        classes = [values[(outcome.values == code) & ~np.isnan(values)] for code in range(len(class_counts(outcome)))]
        term.update(own)
        term["class_means"] = [float(each.mean()) if len(each) else term["fill"] for each in classes]
        term["class_spreads"] = [float(each.std(ddof=1)) if len(each) > 1 else 0.0 for each in classes]
    return [Term(**term) for term in terms]


def class_counts(outcome: Outcome) -> list[int]:
    return np.bincount(outcome.values, minlength=len(outcome.names)).tolist() if outcome.has_classes else []


def _outcome(run: Run, outcome: Outcome) -> FrozenOutcome:
    classes = run.settings.classes
    if classes is None and run.kind.has_classes:
        classes = [[name] for name in (run.classes[::-1] if len(run.classes) == 2 else run.classes)]
    return FrozenOutcome(
        kind=run.kind.kind,
        columns=list(run.settings.outcome),
        classes=None if classes is None else list(classes),
        names=run.classes,
        targets=run.targets,
        counts=class_counts(outcome),
    )
