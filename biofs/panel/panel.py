"""Saving, loading and applying a frozen panel."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, Unpack

import pandas as pd
from anndata import AnnData
from pydantic import ValidationError

from biofs.base.errors import InputError, listing
from biofs.base.files import PathLike, atomic
from biofs.base.options import whole
from biofs.outcomes import KINDS, Outcome
from biofs.panel.freeze import freeze
from biofs.panel.measuring import ScoringOptions
from biofs.panel.recalibration import recalibrate
from biofs.panel.schema import FORMAT_VERSION, PanelFile
from biofs.panel.scoring import own_status, score
from biofs.panel.validation import CohortOptions, ValidationOptions, assess, parted
from biofs.record.types import Status
from biofs.study.settings import Names

MOST_BYTES = 200 * 2**20


@dataclass(frozen=True, repr=False)
class Panel:
    """Markers with the transform and model that score them. `contents` is what `panel.json` holds."""

    contents: PanelFile

    @classmethod
    def from_adata(cls, adata: AnnData, key: str | None = None) -> Self:
        """Freeze a run, with its model fitted on all of its samples.

        Returns
        -------
        The `Panel`. `adata` is not changed.
        """
        return cls(freeze(adata, key))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that :meth:`save` or `biofs run` wrote.

        Returns
        -------
        The `Panel`.
        """
        file, advice = Path(path), "Give the panel.json that biofs run or Panel.save wrote."
        if not file.is_file() or file.stat().st_size > MOST_BYTES:
            raise InputError(f"{file} is not a file of at most {MOST_BYTES >> 20} MB. {advice}")
        try:
            plain = json.loads(file.read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file} is not a JSON file ({error}). {advice}") from None
        version = plain.get("format_version") if isinstance(plain, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"{file} has format version {version}, from a newer biofs; this one reads up to version "
                f"{FORMAT_VERSION}. Upgrade biofs to open it."
            )
        try:
            return cls(PanelFile.model_validate(plain))
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "its contents"
            raise InputError(f"{file} is not a valid panel ({place}: {first['msg']}). {advice}") from None

    def save(self, path: PathLike) -> None:
        """Write the panel as a JSON file that :meth:`load` reads. A failure leaves an earlier file as it was."""
        with atomic(path) as draft:
            draft.write_text(self.contents.model_dump_json(indent=1) + "\n", encoding="utf-8")

    @property
    def markers(self) -> list[str]:
        """The ids of the markers, in the run's order."""
        return [term.name for term in self.contents.markers]

    @property
    def blocks(self) -> dict[str, list[str]]:
        """The markers of each block that the panel needs; empty if it was trained on one assay."""
        terms = self.contents.markers
        return {name: own for name in self.contents.blocks if (own := [t.name for t in terms if t.block == name])}

    @property
    def kind(self) -> type[Outcome]:
        """The class of the outcome's kind, with its name (`kind`) and its `metric`."""
        return KINDS[self.contents.outcome.kind]

    @property
    def status(self) -> Status | None:
        """What the panel's own study found; `None` if the run was not evaluated."""
        return own_status(self.contents)

    def __repr__(self) -> str:
        return f"<Panel of {len(self.markers)} markers for {listing(self.contents.outcome.columns)}>"

    def predict(self, adata: AnnData, **options: Unpack[ScoringOptions]) -> pd.DataFrame:
        """Score samples, finding the features by id or gene symbol.

        Parameters
        ----------
        layer
            By default the layer that the panel was trained on, where the data have it, or else `X`.
        check_scale
            Refuse data that seem to be on another scale than the panel's. If false, such data are scored without
            holding their values within the training range.
        match_patients
            Take a patient id of the training study to mean the same person.
        align
            For another platform: give the cohort its own transform, and each marker its mean and spread in training.
            This takes 20 samples or more, and assumes a like mix of cases.
        align_on, align_as
            Align on ten or more reference samples instead, given as `"column=value"` or by name, and say which class of
            the panel they are. By default that is the class that the value names, or else the control.
        transform
            The cohort's own transform when aligning, if its values do not tell.
        allow_absent
            Score on the other markers if some are absent.

        Returns
        -------
        A row per sample. `score` is the probability of the case class, the predicted value or the log hazard ratio.
        Classes add `predicted`; with several, `score` is that class's probability, beside `score_<class>` for each.
        Survival adds `risk_group`. `n_filled` counts missing inputs, and `in_training` marks samples that the panel was
        trained on. `.attrs` has the panel's `status`, the `caveats` and `notes` on these scores, the `absent` markers,
        and `score_without_absent`, an estimate of the panel's held-out score without those.
        """
        return score(self.contents, adata, parted(options, ScoringOptions)[0]).table

    def validate(self, adata: AnnData, outcome: Names = None, **options: Unpack[ValidationOptions]) -> dict[str, Any]:
        """External validation on the samples that the panel was not trained on.

        `outcome` defaults to the training column's name. Besides the options of :meth:`predict`, `classes`, `groups`,
        `ungroup`, `batch` and `global_change` are as in `tl.stackfeat`. The cohort's design is read as a run's is.

        Returns
        -------
        `status`, `verdict`, `metric`, and `score` with `score_low` and `score_high` (a bootstrap over patients; `None`
        if the status is `"unsound"`); `n_samples`, `n_in_training`, `outcome`, `findings` and `notes`. With covariates,
        `covariates_score` and the markers' `gain`, with intervals. For two classes, `sensitivity`, `specificity` and
        `balanced_accuracy` at the frozen threshold, `brier`, `calibration_slope`, `expected_share` and
        `observed_share`. Also `ppv` and `npv` at `prevalence`, by default the cohort's. With `specificity` or
        `sensitivity`, `operating_point` is that point of this cohort's ROC curve, as in `get.operating_point`.
        `subgroups` has the rows of `get.subgroups` for each column that was named.
        For survival, `hazard_ratio` at the frozen `cut`,
        `hazard_ratio_per_sd`, and the `expected_share` and `observed_share` with an event by the time `horizon`.
        """
        return assess(self.contents, adata, outcome, **options).figures

    def recalibrate(
        self, adata: AnnData, outcome: Names = None, *, rng: int = 0, **options: Unpack[CohortOptions]
    ) -> Self:
        """A new panel, with one slope, the intercept and the threshold fitted on a local cohort.

        The options are those of :meth:`validate`. With `align`, the new panel takes this cohort's features and scale,
        and then scores even one such sample as it is. With `specificity` or `sensitivity`, the threshold is set for
        that; by default it is set as the old one was. The new panel's verdict and performance are cross-validated.

        Returns
        -------
        The new `Panel`. This one is not changed.
        """
        asked, others = parted(options, CohortOptions)
        if asked.align_on is not None:
            raise InputError("Recalibration learns the mix of cases from the outcomes. Use align=True (--align) alone.")
        return type(self)(recalibrate(score(self.contents, adata, asked), outcome, whole("rng", rng, 0), **others))
