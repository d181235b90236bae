"""What each block adds: the whole procedure on that block alone, and without it, on the same outer folds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from sklearn.base import clone

from biofs.base.files import PathLike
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
    with Runner(replace(cv, procedures=tuple(_among(procedure, each) for each in subsets)), n_jobs, resume) as runner:
        scores = dict(zip(subsets, map(estimates, runner.held_out("What each block adds")), strict=True))
    rows = [
        with_interval("score", widened(*cv.splitter.interval(scores[name,]), cv.cohort))
        | with_interval("gain", cv.splitter.interval(together - scores[name,]))
        | with_interval("loss", cv.splitter.interval(together - scores[others[name]]))
        for name in names
    ]
    return pd.DataFrame(rows).assign(block=pd.Categorical(pd.Index(names, dtype=object)))


def _among(procedure: Procedure, blocks: Sequence[str]) -> Procedure:
    """A budget's places go to the blocks that are left, so that the panels are of one size."""
    selector, scope = clone(procedure.selector), procedure.scope
    if hasattr(selector, "n_markers"):
        selector.set_params(n_markers=scope.size(selector.n_markers))
    return replace(procedure, selector=selector, scope=replace(scope, budget={}).among(blocks), by_size=False, aim=None)


def block_figures(table: pd.DataFrame) -> dict[str, Any]:
    best = table.loc[table["score"].idxmax()]
    gain = with_interval("gain_over_best", (float(best["gain"]), float(best["gain_low"]), float(best["gain_high"])))
    return {"best_block": str(best["block"]), "best_block_score": float(best["score"])} | gain
