"""Back from a record to the study and the selector that made it, and the guard against reusing its choice."""

from typing import TYPE_CHECKING

import numpy as np
from anndata import AnnData

from biofs.base.errors import InputError
from biofs.kernels.correlations import Correlations
from biofs.record.store import readable_runs
from biofs.record.types import Run
from biofs.selectors.registry import METHODS
from biofs.study import Study, load_study

if TYPE_CHECKING:
    from biofs.selectors.base import Selector

MOST_PER_MARKER = 5  # the panel with up to four other features for each marker is still the panel


def study_of(adata: AnnData, run: Run) -> Study:
    """The study of a run. Data that have changed since, other than in their order, are refused."""
    advice = "Use the data that the run was made on, or select again."
    if adata.n_vars != run.n_features:
        raise InputError(
            f"The run chose among {run.n_features:,} features, and these data have {adata.n_vars:,}. A score from "
            f"a subset of features that was chosen with the same samples would be far too good. {advice}"
        )
    study = load_study(adata, run.settings)
    if study.fingerprint != run.fingerprint:
        raise InputError(f"The samples, features, values or outcome have changed since the run. {advice}")
    return study


def selector_of(run: Run) -> "Selector":
    # These load scikit-learn, which reading a run does without.
    from biofs.record.params import decode
    from biofs.selectors.adapted import Adapted

    if run.method != Adapted.method and run.method not in METHODS:
        raise InputError(
            f"This run used {run.label}, which is not part of biofs. Define or import that class first, or pass it "
            "again: bf.tl.evaluate(adata, selector=...)."
        )
    selector = METHODS.get(run.method, Adapted)(**decode(run.params))
    # The run's seed is passed on beside the selector, so that each fold can draw its own.
    return selector.set_params(random_state=0) if "random_state" in run.params else selector


def is_preselected(study: Study) -> bool:
    """Whether the study's features are what a stored run on more features found best for this outcome."""
    features = study.features
    for earlier in readable_runs(study.adata):
        if earlier.settings.outcome != study.settings.outcome:
            continue
        if earlier.facts.get("preselected"):
            return True
        kept, share = int(features.isin(earlier.markers).sum()), len(features) / earlier.n_features
        if kept >= 0.8 * len(earlier.markers) and len(features) <= MOST_PER_MARKER * kept and share**kept < 0.01:
            return True
        ranked = (earlier.tables[name]["feature"] for name in ("markers", "features") if name in earlier.tables)
        best = {*earlier.markers, *(name for each in ranked for name in each.head(len(features)))}
        if features.isin(best).mean() > max(0.5, 2 * len(best) / earlier.n_features) and not _has_weak_features(study):
            return True
    return False


def source_of_list(study: Study) -> str | None:
    """The method of a stored run on this outcome whose own choices make up most of `include` or `candidates`."""
    for earlier in readable_runs(study.adata):
        if earlier.settings.outcome != study.settings.outcome:
            continue
        for given, before in (
            (study.settings.include, earlier.settings.include),
            (study.settings.candidates, earlier.settings.candidates),
        ):
            if given and given == before:  # the list is older than that run
                if source := earlier.facts.get("list_from"):
                    return str(source)
            elif given and 2 * len({*given} & {*earlier.chosen}) > len(given):
                return earlier.label
    return None


def _has_weak_features(study: Study) -> bool:
    """A filter that never saw the outcome also keeps features that have nothing to do with it."""
    columns = Correlations(study.fitted_transform.apply(study.X), None, study.cohort.adjusters())
    strength = np.abs(columns.against(study.cohort.outcome.targets())).max(axis=1) * np.sqrt(len(study.cohort))
    # With several classes, the largest of several chance correlations is seldom small.
    return bool((strength < 0.4 * np.sqrt(len(study.cohort.outcome.target_names))).mean() > 0.05)


def refuse_preselected(study: Study) -> None:
    if is_preselected(study):
        raise InputError(
            "These features are what an earlier run in these data chose for this outcome, so a held-out score from "
            "them would be far too good. Start from all the features. If that run used other samples, delete it from "
            "adata.uns."
        )
