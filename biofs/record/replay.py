"""Back from a record to the study and the selector that made it."""

from anndata import AnnData

from biofs.base.errors import InputError
from biofs.evaluation.methods import METHODS
from biofs.record.params import decode
from biofs.record.store import Run
from biofs.selectors.adapted import Adapted
from biofs.selectors.base import Selector
from biofs.study import Study, load_study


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


def selector_of(run: Run) -> Selector:
    return (METHODS.get(run.method) or Adapted)(**decode(run.params))
