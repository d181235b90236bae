"""Noticing features that an earlier run picked with the same outcome."""

from anndata import AnnData

from biofs.base.errors import InputError
from biofs.record.store import read_run, run_keys
from biofs.study import Study


def is_preselected(adata: AnnData, study: Study) -> bool:
    """Whether the study's features are mostly the best ones of a stored run on more features."""
    for earlier in (read_run(adata, key) for key in run_keys(adata)):
        if earlier.settings.outcome != study.settings.outcome:
            continue
        best = set(earlier.tables["markers"]["feature"].head(max(adata.n_vars, len(earlier.markers))))
        if "features" in earlier.tables:
            best |= set(earlier.tables["features"]["feature"].head(adata.n_vars))
        by_chance = len(best) / earlier.n_features
        if earlier.facts.get("preselected") or study.features.isin(best).mean() > max(0.5, 2 * by_chance):
            return True
    return False


def refuse_preselected(adata: AnnData, study: Study) -> None:
    if is_preselected(adata, study):
        raise InputError(
            "These features are what an earlier run in these data chose for this outcome, so a held-out score from "
            "them would be far too good. Start from all the features. If that run used other samples, delete it from "
            "adata.uns."
        )
