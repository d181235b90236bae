"""Applying a frozen panel to new samples."""

import logging
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError, listing
from biofs.base.types import Bools, Floats
from biofs.kernels.dense import Scaling, dense_columns
from biofs.outcomes import KINDS
from biofs.outcomes.model import LinearModel
from biofs.panel import guards
from biofs.panel.absence import held_out_score
from biofs.panel.measuring import Located, Scoring, locate, measure
from biofs.panel.recognition import Trust, recognise
from biofs.panel.schema import PanelFile
from biofs.record.types import Status, status_of
from biofs.study.annotation import Covariate, matching_columns

notices = logging.getLogger("biofs.notes")
OTHER_PEOPLE = "If the same patient ids mean other people here, use match_patients=False (--no-match-patients)."
OTHER_SCALE = (
    "These data are on another scale than the panel's: {}. Their values are not held within the training range, so "
    "the scores rank the samples, but the probabilities and predicted classes may be far off."
)


class Predictions(NamedTuple):
    full: Floats
    covariates_only: Floats  # with every marker at its training mean
    covariates: Floats  # their coded values


@dataclass(frozen=True)
class Scores:
    table: pd.DataFrame  # as `Panel.predict` returns it
    adata: AnnData  # the samples that were scored
    predictions: Predictions
    asked: Scoring
    located: Located
    inputs: Floats  # the markers on the panel's scale, then the covariates
    is_evened: bool  # whether a sample's overall level was taken out

    @property
    def new(self) -> Bools:
        """The samples that the panel was not trained on. It is an error if there are none."""
        if (seen := self.table["in_training"].to_numpy()).all():
            raise InputError(f"The panel was trained on all of these samples or their patients. {OTHER_PEOPLE}")
        return np.asarray(~seen)


def score(whole: PanelFile, adata: AnnData, asked: Scoring) -> Scores:
    located, left_out = locate(whole, adata, asked), []
    rows = np.unique(
        np.concatenate(
            [each.rows for each in located.assays if located.present[each.markers].any()] or [np.arange(adata.n_obs)]
        )
    )
    if len(rows) < adata.n_obs:
        names = listing(adata.obs_names.delete(rows), 3)
        left_out.append(f"Left out {adata.n_obs - len(rows):,} samples that have none of the panel's blocks: {names}.")
        located = locate(whole, adata := adata[rows], asked)
    located, measured = measure(located, adata, asked)
    file, model, k = located.file, model_of(located.file), len(located.positions)
    covariates, fault = _covariates(file, adata.obs)
    caveats, inputs = [*left_out, *measured.caveats, *located.caveats()], np.hstack([measured.values, *covariates])
    if asked.check_scale:
        guards.refuse(measured.fault)
        guards.refuse(fault, can_align=False)
    elif fault := measured.fault or fault:
        caveats.append(OTHER_SCALE.format(fault))
        model = model.unbounded()
    predictions = model.predict(inputs)
    table = model.kind.report(predictions, file.outcome.names, file.threshold)
    if file.baseline:
        table["risk_group"] = np.where(predictions[:, 0] > file.baseline.cut, "high risk", "low risk")
    table["n_filled"] = np.isnan(inputs).sum(axis=1)
    table["in_training"], doubts = _recognised(located, adata.obs, model.scaling.apply(inputs)[:, :k], asked)
    table = table.set_axis(adata.obs_names.rename("sample"))
    table.attrs = {
        "status": own_status(whole),
        "caveats": [*caveats, *doubts],
        "notes": [*located.notes(), *measured.notes],
        "absent": located.absent,
        "score_without_absent": held_out_score(whole, located.present) if located.absent else None,
    }
    _announce(whole, table)
    alone = model.predict(np.where(np.arange(inputs.shape[1]) < k, model.scaling.mean, inputs))
    return Scores(
        table, adata, Predictions(predictions, alone, inputs[:, k:]), asked, located, inputs, measured.is_evened
    )


def own_status(file: PanelFile) -> Status | None:
    return file.status or (status_of(file.performance, KINDS[file.outcome.kind]) if file.performance else None)


def model_of(file: PanelFile) -> LinearModel:
    fill, mean, scale, low, high, coefficients = (
        np.array([getattr(term, part) for term in file.terms])
        for part in ("fill", "mean", "scale", "low", "high", "coefficients")
    )
    shaped, kind = coefficients.reshape(len(fill), len(file.intercept)), KINDS[file.outcome.kind]
    return LinearModel(kind, Scaling(fill, mean, scale), low, high, np.array(file.intercept), shaped, file.threshold)


def _covariates(file: PanelFile, obs: pd.DataFrame) -> tuple[list[Floats], str]:
    """Each covariate's coded values, and how the scale of one differs from that of training."""
    if absent := [each.column for each in file.covariates if not matching_columns(obs, each.column)]:
        raise InputError(f"The panel needs the covariates {listing(absent)}. Add them with samples= (--samples).")
    coded, fault = [Covariate(each.column, each.levels).encode(obs) for each in file.covariates], ""
    for values, each in zip(coded, file.covariates, strict=True):
        if len(values) > 1 and np.isnan(values).all():
            raise InputError(f"The data have no values for {listing(term.name for term in each.terms)}.")
        fault = fault or ("" if each.levels else guards.covariate_fault(values, each.terms, each.column))
    return coded, fault


def _recognised(located: Located, obs: pd.DataFrame, standardised: Floats, asked: Scoring) -> tuple[Bools, list[str]]:
    shape = len(obs), len(located.present)
    raw, every = np.full(shape, np.nan), np.zeros(shape)
    raw[:, located.present], every[:, located.present] = dense_columns(located.X, located.positions), standardised
    trust: Trust = "any" if located.absent else "telling" if asked.aligns else "none"
    return recognise(located.whole.training, obs, raw, every, asked.match_patients, trust)


def _announce(file: PanelFile, table: pd.DataFrame) -> None:
    for sentence in table.attrs["notes"]:
        notices.info("%s", sentence)
    for sentence in table.attrs["caveats"]:
        notices.warning("%s", sentence)
    if seen := table["in_training"].sum():
        notices.warning("The panel was trained on %d of these samples or their patients: see in_training.", seen)
    if own_status(file) in ("no_signal", "unsound"):
        notices.warning("These scores may mean nothing. In the panel's own study: %s", " ".join(file.verdict[:1]))
