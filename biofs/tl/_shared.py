"""What the tools have in common: options, the AnnData to write to, and names for positions."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from inspect import signature
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError, unknown
from biofs.evaluation.scope import Scope
from biofs.evaluation.splitters import LeaveStudyOut, RepeatedFolds, Splitter
from biofs.study import Request, Study, StudyOptions
from biofs.study.matrix import require_anndata
from biofs.study.settings import DOCS, Names
from biofs.study.studies import each_study, study_labels

if TYPE_CHECKING:  # these load scikit-learn, which a check of the design does without
    from biofs.evaluation.procedure import Model, Procedure
    from biofs.selectors.base import Selector

Function = TypeVar("Function", bound=Callable[..., Any])
notices = logging.getLogger("biofs.notes")  # the CLI prints these with the result instead


def with_options(*selectors: type) -> Callable[[Function], Function]:
    """Spell out a function's `**options` in its signature and its help: those of `selectors`, and the study's."""

    def spell_out(function: Function) -> Function:
        own = signature(function)
        *named, rest = own.parameters.values()
        shared = [each for source in (*selectors, Request) for each in signature(source).parameters.values()]
        extra = [
            each.replace(kind=each.KEYWORD_ONLY)
            for each in shared
            if each.name not in (*own.parameters, "random_state")
        ]
        open_ended = [rest] if rest.annotation is Any else []
        function.__signature__ = own.replace(parameters=[*named, *extra, *open_ended])  # type: ignore[attr-defined]
        function.__doc__ = (function.__doc__ or "").replace("{study}", DOCS)
        return function

    return spell_out


def split_options(
    outcome: Names, options: Mapping[str, Any], others: Iterable[str] = ()
) -> tuple[Request, dict[str, Any]]:
    """The study that is asked for, and the options among `others`."""
    of_study = StudyOptions.__annotations__
    for name in options:
        if name == "seed":
            raise InputError("The seed is given as rng=, as in Scanpy.")
        if name not in (known := [*of_study, *others]):
            raise unknown("option", name, known)
    request = Request(outcome, **{name: value for name, value in options.items() if name in of_study})
    return request, {name: value for name, value in options.items() if name not in of_study}


def destination(adata: AnnData, key: str, copy: bool) -> AnnData:
    """The AnnData that results go to. Whatever would stop them being stored is refused before the work."""
    require_anndata(adata)
    if not key or "/" in key:
        raise InputError(f"The key {key!r} cannot be saved in an h5ad file. Choose a name without '/'.")
    if copy:
        return adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    if adata.isbacked and adata.is_view:
        raise InputError("Results cannot be stored in a view of a backed file. Use copy=True, or .to_memory() first.")
    return adata


def procedure_on(
    study: Study, selector: "Selector", models: Sequence["Model"] = ("ridge",), scope: Scope | None = None
) -> "Procedure":
    """Everything that this study's settings ask to be learnt from its samples, with this selector."""
    from biofs.evaluation.procedure import Procedure

    if selector.method == "fixed" and scope is None and not len(study.scope.included):
        raise InputError("The method 'fixed' needs its list of markers. Give it with include= (--include).")
    return Procedure(
        selector,
        study.transform,
        tuple(models),
        scope=scope or study.scope,
        calibrated=study.settings.calibrate,
        paired=bool(study.settings.paired),
    )


def splitter_on(study: Study, folds: int, repeats: int, studies: str | None = "auto") -> Splitter:
    """Leave each study out where two or more can be scored; otherwise repeated K-fold."""
    column = study.settings.studies if studies == "auto" else studies
    if column is not None:
        splitter = LeaveStudyOut.of(study.cohort, dict(each_study(study_labels(study.obs, column))))
        if len(splitter.tested) > 1:
            return splitter
        if studies != "auto":
            raise InputError(
                f"Fewer than two studies in {column!r} have enough patients of each outcome. Use studies=None."
            )
    return RepeatedFolds.of(study.cohort, folds, repeats)


def announce(notes: Iterable[str]) -> None:
    for note in notes:
        notices.warning(note)


def named(tables: Mapping[str, pd.DataFrame], study: Study) -> dict[str, pd.DataFrame]:
    """Tables with names for positions, so that they outlast subsetting and reordering."""
    names = {"feature": study.features, "sample": study.obs.index}

    def coded(column: pd.Series) -> pd.Categorical:
        used, codes = np.unique(column.to_numpy(dtype=int), return_inverse=True)
        return pd.Categorical.from_codes(codes, pd.Index(names[str(column.name)].take(used), dtype=object))

    return {
        title: table.reset_index(drop=True).assign(**{name: coded(table[name]) for name in names if name in table})
        for title, table in tables.items()
    }
