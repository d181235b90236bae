"""What each block adds: the whole procedure on that block alone, and without it, on the same outer folds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from biofs.base.files import PathLike
from biofs.base.types import Floats
from biofs.evaluation.balance import is_uneven
from biofs.evaluation.nested import NestedCV, Runner
from biofs.evaluation.procedure import Fold, Procedure
from biofs.evaluation.statistics import widened, with_interval
from biofs.evaluation.summary import estimates


def block_table(cv: NestedCV, folds: Sequence[Fold], n_jobs: int | None, resume: PathLike | None) -> pd.DataFrame:
    """`folds` are those of all the blocks together."""
    (procedure,), together = cv.procedures, estimates(folds)
    names = list(procedure.scope.blocks)
    others = {name: tuple(each for each in names if each != name) for name in names}
    subsets = list(dict.fromkeys([*((name,) for name in names), *others.values()]))
    procedures = [(each, one) for each in subsets for one in _among(procedure, each, folds, cv.X.shape[1])]
    scores: dict[tuple[str, ...], Floats] = {}
    with Runner(replace(cv, procedures=tuple(one for _, one in procedures)), n_jobs, resume) as runner:
        for (each, _), found in zip(procedures, map(estimates, runner.held_out("What each block adds")), strict=True):
            scores[each] = max(scores.get(each, found), found, key=lambda one: np.nanmean(one[:, 0]))
    rows = [
        with_interval("score", widened(*cv.splitter.interval(scores[name,]), cv.cohort))
        | with_interval("gain", cv.splitter.interval(together - scores[name,]))
        | with_interval("loss", cv.splitter.interval(together - scores[others[name]]))
        for name in names
    ]
    return pd.DataFrame(rows).assign(block=pd.Categorical(pd.Index(names, dtype=object)))


def _among(procedure: Procedure, blocks: Sequence[str], folds: Sequence[Fold], n_features: int) -> Iterator[Procedure]:
    """The procedure on just these blocks.

    A set size can force poor markers on them that the whole panel was spared, and a block of noise would then seem to
    help. So they are also tried with only as many as they supplied, and the better score counts.
    """
    scope, own = procedure.scope, procedure.scope.among(blocks)
    size = scope.size(procedure.selector.n_markers) if hasattr(procedure.selector, "n_markers") else None
    scopes = {size: replace(own, budget={})}
    members = np.concatenate(list(own.blocks.values()))
    if (size or scope.budget) and is_uneven(scope, scope.open(n_features)):
        supplied = round(np.mean([np.isin(fold.panel, members).sum() for fold in folds]))
        scopes |= {supplied: own} if supplied > len(own.included) and hasattr(procedure.selector, "n_markers") else {}
    for count, each in scopes.items():
        selector = clone(procedure.selector).set_params(**{"n_markers": count} if count else {})
        yield replace(procedure, selector=selector, scope=each, by_size=False, aim=None)


def block_figures(table: pd.DataFrame) -> dict[str, Any]:
    best = table.loc[table["score"].idxmax()]
    gain = with_interval("gain_over_best", (float(best["gain"]), float(best["gain_low"]), float(best["gain_high"])))
    return {"best_block": str(best["block"]), "best_block_score": float(best["score"])} | gain
