"""What StackFeat says of a stored run."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse

from biofs.base.types import Matrix
from biofs.selectors.account import Account
from biofs.selectors.elasticnet import ElasticNetSelector
from biofs.selectors.sizing import HOW_SIZED

CONSISTENT_SIGN = 0.9


class StackFeatAccount(Account):
    step_name, MATRICES = "iteration", ("weights",)

    def reason(self, row: pd.Series | None, selected: bool) -> str:
        if row is None:
            return "no fold ever chose it"
        lists = self.run.tables["lists"]
        m = lists.loc[(lists["iteration"] == self.run.facts["n_iter"]) & (lists["target"] == row["target"]), "m"].max()
        ranks = f"rank {row['weight_rank']} by weight and {row['count_rank']} by count, with m = {m}"
        strong, frequent = row["weight_rank"] <= m, row["count_rank"] <= m
        if strong and frequent:
            is_sized = self.run.params["n_markers"] is not None
            why_not = "trimmed to the size asked for" if is_sized else "not in most resamples of the iterations"
            reason = "both strong and often chosen" if selected else f"in both top lists, but {why_not}"
        elif selected and self._added():
            reason = "among the nearest to both top lists, and so added to reach the size that the folds chose"
        elif selected:
            reason = "just outside a top list, but in both in most resamples of the iterations"
            reason += ", or the best marker of its class" * (len(self.run.targets) > 1)
        elif strong:
            reason = (
                f"infrequent: its weight is large, but others were chosen more often than its {row['frequency']:.0%}"
            )
        elif frequent and row["sign_consistency"] < CONSISTENT_SIGN:
            reason = "sign-inconsistent: it is often chosen, but its signs differ and its weights cancel"
        elif frequent:
            reason = "often chosen with a steady sign, but its weight is too small"
        else:
            reason = "neither strong enough nor chosen often enough"
        return f"{reason} ({ranks}{'; borderline' if row['borderline'] else ''})"

    def _added(self) -> int:
        """How many markers the panel has beyond the paper's."""
        paper_size = self.run.facts.get("paper_size")
        return 0 if paper_size is None else int(self.run.facts["size"] - paper_size)

    def why_empty(self) -> str:
        if self.run.tables["features"].empty:
            return "no fold's elastic net chose any feature"
        return "no feature is steadily among both the strongest and the most often chosen, as is common on weak data"

    def ending(self) -> str:
        return f" in {self.run.facts['n_iter']} iterations"

    def paragraph(self, cite: Callable[[str], str], mark: str) -> str:
        params, facts, size = self.run.params, self.run.facts, self.run.params["n_markers"]
        m = f"set to {params['fraction']:g} times the mean number of features per fold"
        text = (
            f"Markers were selected with {self.run.label}{mark}. In each of {facts['n_iter']} "
            f"iteration{'s' * (facts['n_iter'] > 1)}, the samples were reshuffled into {facts['n_folds']} folds, and "
            f"an elastic net{cite(ElasticNetSelector.citation)} (L1 ratio {params['l1_ratio']}) was tuned by inner "
            "cross-validation on each training fold. Features were kept if they ranked in the top m both by absolute "
            f"summed coefficient and by selection count, with m {f'chosen to give {size} markers' if size else m}. "
        )
        if params["stop"] == "panel" and not size:
            text += "Features at the edge of these lists were kept if they qualified in most bootstrap resamples of "
            text += "the iterations. "
        if params["size"] == "auto" and not size:
            text += (
                f"This published rule gave {facts['paper_size']} marker{'s' * (facts['paper_size'] != 1)}. "
                f"Of the features nearest to both lists, {self._added() or 'none'} "
                f"{'was' if self._added() <= 1 else 'were'} added: of the sizes from {facts['paper_size']} up, "
                f"{HOW_SIZED} "
            )
        if params["n_iter"]:
            text += "The number of iterations was set by the analyst."
        elif facts["converged"]:
            text += f"Iteration stopped once the selection {self.run.kind.metric_label} had changed by less than "
            text += f"{params['tol']} twice in a row{' and the panel had settled' * (params['stop'] == 'panel')}."
        else:
            text += "Iteration stopped at its limit, before the stop rule held."
        return text + self._extension()

    def figures(self) -> tuple[str, ...]:
        chose_any = len(self.run.tables["features"]) > 0
        sizing = ("size_curve",) * ("size_curve" in self.run.tables)
        return ("survival", "weights", "feature_count", *sizing, "selection_score", "convergence") if chose_any else ()

    def summary_figures(self) -> tuple[str, ...]:
        return "survival", "feature_count", "selection_score", "stability"

    def matrices(self, features: pd.Index) -> dict[str, Matrix]:
        """Summed weights after each iteration: features x iterations, with the targets side by side."""
        choices, iterations = self.run.tables["choices"], len(self.run.tables["iterations"])
        column = choices["target"] * iterations + choices["iteration"] - 1
        shape = len(features), len(self.run.targets) * iterations
        added = sparse.csr_matrix((choices["weight"], (features.get_indexer(choices["feature"]), column)), shape=shape)
        running_sum = sparse.block_diag([sparse.coo_array(np.tri(iterations).T)] * len(self.run.targets))
        return {"weights": sparse.csr_matrix(added @ running_sum)}

    def steps(self) -> list[float]:
        return list(range(1, self.run.facts["n_iter"] + 1))

    def chosen_step(self) -> int:
        return len(self.steps()) - 1

    def members(self) -> pd.DataFrame:
        lists = self.run.tables["lists"]
        return lists[lists["place"] > 0].rename(columns={"iteration": "step"})

    def own_score(self) -> tuple[str, float]:
        return f"Selection {self.run.kind.metric_label}", self.run.tables["iterations"]["selection_score"].iloc[-1]
