"""What an evaluation or a comparison found: figures, predictions and curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.errors import InputError
from biofs.base.options import whole
from biofs.base.types import Bools, Floats
from biofs.evaluation.statistics import share_interval
from biofs.get._record import evaluation_of
from biofs.record.store import read_comparison, read_run
from biofs.record.types import Run

ROC_GRID = np.linspace(0, 1, 201)


def performance(adata: AnnData, key: str | None = None) -> dict[str, Any]:
    """The held-out figures of the whole procedure.

    Returns
    -------
    `status`: `"signal"`, `"no_signal"`, or `"unsound"`, when a leak could not be closed and `score` is `None`.
    `metric`; `score` and `stability`, each with `_low` and `_high` ends of a 95% interval; `n_markers`, the outer
    folds' mean; `calibration_slope`, where 1 is right and less is too sure.
    By outcome kind `sensitivity` and `specificity`, `accuracy` or `correlation`. With covariates
    `covariates_score` and `gain`, with intervals. With a batch `n_compared`, the samples in batches
    where the outcome varies. With pairs, `scored_for` ("sample" or "pair") and `paired_score`.
    With several blocks `best_block`, `best_block_score` and the `gain_over_best` of all of them, with its interval.
    After a permutation test `p_value` and `permutations`.
    """
    if (record := read_run(adata, key)).status is None:
        evaluation_of(record)
    return record.performance


def folds(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """A row per outer fold: `repeat`, `fold`, `score`, `n_markers` and the decision `threshold`.

    Returns
    -------
    A copy of the stored table.
    """
    return evaluation_of(read_run(adata, key)).tables["folds"].copy()


def predictions(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """Out-of-fold predictions, a row per sample and repeat.

    `observed` (and `event`) is the outcome. `score` is the probability of the case class, the predicted value or the
    log hazard ratio; several classes have `score_<class>` each.

    Returns
    -------
    A table indexed by sample, which also has `repeat` and `fold`.
    """
    record = read_run(adata, key)
    names = ["score"] if len(record.targets) == 1 else [f"score_{name}" for name in record.targets]
    table = evaluation_of(record).tables["predictions"].astype({"sample": object}).set_index("sample")
    return table.rename(columns={f"score_{position}": name for position, name in enumerate(names)})


def sizes(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """The held-out `score` by panel size, and its `gain` over the run's own panel, each with an interval.

    Picking the best row afterwards makes its score a little optimistic.

    Returns
    -------
    A table indexed by size.
    """
    return evaluation_of(read_run(adata, key)).tables["sizes"].set_index("size")


def null_scores(adata: AnnData, key: str | None = None) -> pd.Series:
    """The held-out score under each shuffle of the permutation test; empty without one.

    Returns
    -------
    A Series with a value per shuffle.
    """
    table = evaluation_of(read_run(adata, key)).tables.get("permutations")
    return pd.Series(name="score", dtype=float) if table is None else table["score"].copy()


def comparison(adata: AnnData, key: str = "compare", *, by_fold: bool = False) -> pd.DataFrame:
    """The table of `tl.compare` or `tl.compare_panels`; or, `by_fold`, the score of each on each split.

    Returns
    -------
    A table indexed by method, or by panel.
    """
    table = read_comparison(adata, key).tables["scores" if by_fold else "summary"]
    return table.set_index("panel" if "panel" in table else "method")


def mean_predictions(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """:func:`predictions` with one row per sample, and its scores averaged over the repeats.

    Returns
    -------
    A table indexed by sample, without `repeat` and `fold`.
    """
    table = predictions(adata, key).drop(columns=["repeat", "fold"])
    means = table.filter(regex="^score").groupby(level=0, sort=False).mean()
    return table[~table.index.duplicated()].assign(**means)


def _held_out(adata: AnnData, key: str | None, curve: str, label: str) -> tuple[Run, pd.DataFrame]:
    record = read_run(adata, key)
    if curve not in record.kind.curves:
        raise InputError(f"A {record.kind.kind} outcome has no {label}. See get.predictions for its held-out results.")
    return record, evaluation_of(record).tables["predictions"]


def roc(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """The held-out ROC curve of each class against the rest: `target`, `false_positive_rate`, `true_positive_rate`.

    It is the mean of the outer folds' curves, each within batches, so that its area is the reported score.

    Returns
    -------
    A row per class and point of its curve. Two classes have one curve, that of the case.
    """
    record, table = _held_out(adata, key, "roc", "ROC curve")
    return roc_curves(table, record.targets)


def roc_curves(table: pd.DataFrame, targets: Sequence[str]) -> pd.DataFrame:
    """:func:`roc` of a table with `repeat`, `fold`, `observed`, `score_0` and so on, and perhaps `batch`."""
    batch = table["batch"] if "batch" in table else np.zeros(len(table))
    batches = pd.factorize(batch, sort=True)[0]
    folds = [
        [rows[batches[rows] == each] for each in np.unique(batches[rows])]
        for rows in table.groupby(["repeat", "fold"]).indices.values()
    ]
    curves = []
    for position, target in enumerate(targets):
        is_case, scores = (table["observed"] == target).to_numpy(), table[f"score_{position}"].to_numpy()
        per_fold = []
        for fold in folds:
            rates, pairs = [], []
            for rows in fold:
                if 0 < (cases := is_case[rows]).sum() < len(cases):
                    rates.append(_sensitivities(cases, scores[rows]))
                    pairs.append(cases.sum() * (~cases).sum())
            if rates:
                per_fold.append(np.average(rates, axis=0, weights=pairs))
        rates_at = {
            "false_positive_rate": np.r_[0, ROC_GRID],
            "true_positive_rate": np.r_[0, np.mean(per_fold, axis=0)],
        }
        curves.append(pd.DataFrame({"target": target, **rates_at}))
    return pd.concat(curves, ignore_index=True)


def _sensitivities(cases: Bools, scores: Floats) -> Floats:
    """At each false positive rate of `ROC_GRID`. Tied scores give a slope."""
    rank = np.unique(-scores, return_inverse=True)[1] + 1
    false, true = (np.bincount(rank, each).cumsum() / each.sum() for each in (~cases, cases))
    return np.asarray(np.interp(ROC_GRID, false, true))


def calibration(adata: AnnData, key: str | None = None, *, bins: int = 5) -> pd.DataFrame:
    """Samples in equal groups by held-out probability: mean `predicted`, share `observed`, its Wilson interval, `n`.

    Returns
    -------
    A row per group, from the lowest probabilities up: `predicted`, `observed`, `observed_low`, `observed_high`, `n`.
    """
    record, table = _held_out(adata, key, "calibration", "calibration curve")
    if "calibration" not in record.curves:
        raise InputError("The evaluated model gives no probabilities, so it has no calibration curve.")
    table = table.assign(case=table["observed"] == record.targets[0])
    samples = table.groupby("sample", observed=True)[["score_0", "case"]].mean()
    return calibration_curve(samples, bins)


def calibration_curve(samples: pd.DataFrame, bins: int = 5) -> pd.DataFrame:
    """:func:`calibration` of a table with `score_0` and `case`."""
    rows = []
    for _, group in samples.groupby((samples["score_0"].rank(method="min") - 1) * whole("bins", bins) // len(samples)):
        share = group["case"].mean()
        rows.append((group["score_0"].mean(), share, *share_interval(share, len(group)), len(group)))
    return pd.DataFrame(rows, columns=["predicted", "observed", "observed_low", "observed_high", "n"])


def confusion(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """Held-out counts of observed (rows) against predicted classes (columns), averaged over the repeats.

    Returns
    -------
    A square table, with the classes along both sides.
    """
    record, table = _held_out(adata, key, "confusion", "confusion matrix")
    scores = table[[f"score_{position}" for position in range(len(record.targets))]].to_numpy()
    predicted = scores.argmax(axis=1)
    if record.kind.has_threshold:
        thresholds = table[["repeat", "fold"]].merge(evaluation_of(record).tables["folds"])["threshold"]
        predicted = (scores[:, 0] >= thresholds.to_numpy()).astype(np.intp)
    counts = np.zeros((len(record.classes),) * 2)
    np.add.at(counts, (pd.Index(record.classes).get_indexer(table["observed"]), predicted), 1 / table["repeat"].max())
    names = pd.Index(record.classes)
    return pd.DataFrame(counts, index=names.rename("observed"), columns=names.rename("predicted"))


def kaplan_meier(adata: AnnData, key: str | None = None) -> pd.DataFrame:
    """Survival of the halves with `"high risk"` and `"low risk"` out of fold: `group`, `time`, `survival`, `at_risk`.

    Risk is ranked within each fold and batch. Each curve starts at time 0, and `censored` counts those lost at a time.

    Returns
    -------
    A row per group and time.
    """
    _, table = _held_out(adata, key, "kaplan_meier", "Kaplan-Meier curve")
    peers = table.groupby([name for name in ("repeat", "fold", "batch") if name in table])["score_0"]
    table = table.assign(risk=(peers.rank() - 0.5) / peers.transform("size"))
    samples = table.groupby("sample", observed=True)[["observed", "event", "risk"]].mean()
    return survival_curves(samples, samples["risk"] > samples["risk"].median())


def survival_curves(samples: pd.DataFrame, high_risk: pd.Series) -> pd.DataFrame:
    """:func:`kaplan_meier` of a table with `observed` and `event`."""
    curves = []
    for is_high, half in samples.groupby(high_risk):
        at = half.groupby("observed")["event"].agg(["sum", "size"])
        at_risk = at["size"].to_numpy()[::-1].cumsum()[::-1]
        curve = {
            "group": "high risk" if is_high else "low risk",
            "time": np.r_[0, at.index],
            "survival": np.r_[1, (1 - at["sum"] / at_risk).cumprod()],
            "at_risk": np.r_[len(half), at_risk],
            "censored": np.r_[0, at["size"] - at["sum"]].astype(int),
        }
        curves.append(pd.DataFrame(curve))
    return pd.concat(curves, ignore_index=True)
