"""What needs the matrix as well as the record: values, correlated features and substitutes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from biofs.base.options import as_list, stream
from biofs.base.threads import serial_blas
from biofs.base.types import Floats, Ints, Matrix
from biofs.get._record import feature_blocks, symbols, with_symbols
from biofs.kernels.correlations import Correlations
from biofs.kernels.dense import Scaling, dense_columns, standardised
from biofs.outcomes import Outcome
from biofs.outcomes.model import TUNING_FOLDS, quick_model
from biofs.record.replay import study_of
from biofs.record.store import read_run
from biofs.study import load_study
from biofs.study.matrix import feature_positions
from biofs.study.settings import REMOVED, Names

MOST_MARKERS = 50
QUANTILES = {"lowest": 0.05, "lower": 0.25, "median": 0.5, "upper": 0.75, "highest": 0.95}


def values(
    adata: AnnData, features: str | Sequence[str] | None = None, key: str | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Features (by default the markers) on the scale that the selector saw, and the same samples' outcome.

    The outcome has the column `observed`, and `event` for survival.

    Returns
    -------
    Two tables indexed by sample: the values, with a column per feature, and the outcome.
    """
    table, outcome = _values(adata, features, key)
    return table, outcome.table().set_axis(table.index)


def _values(adata: AnnData, features: Names, key: str | None) -> tuple[pd.DataFrame, Outcome]:
    record = read_run(adata, key)
    # Where samples are scaled by other features, a subset would show other values than the run saw.
    settings = record.settings
    is_scaled = settings.transform == "counts" or settings.level in REMOVED or settings.studies or settings.blocks
    study = study_of(adata, record) if is_scaled else load_study(adata, record.settings)
    columns = feature_positions(adata.var, record.markers if features is None else as_list(features))
    return pd.DataFrame(study.transformed(columns), study.obs.index, study.features[columns]), study.cohort.outcome


def distributions(adata: AnnData, features: Sequence[str], key: str | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Standardised values by group of the outcome, and their quantiles.

    The groups are the classes, the thirds of a continuous outcome, or an event by the median event time against none.

    Returns
    -------
    Samples x features, indexed by group; and the 5, 25, 50, 75 and 95% quantiles, indexed by group and feature.
    """
    table, outcome = _values(adata, features, key)
    table = (table - table.mean()) / table.std().replace(0, 1)
    groups = outcome.groups()
    table = table.set_axis(pd.CategoricalIndex(groups, name="group"))[~groups.isna()]
    by_group = table.groupby(level=0, observed=True)
    return table, pd.DataFrame({name: by_group.quantile(q).stack() for name, q in QUANTILES.items()})


def correlated(adata: AnnData, feature: str, key: str | None = None, *, most: int = 10) -> pd.DataFrame:
    """The features most correlated with one, strongest first: `correlation` and `selected`.

    Returns
    -------
    Up to `most` rows indexed by feature, with `symbol` and `block` where known.
    """
    record = read_run(adata, key)
    study = study_of(adata, record)
    column = feature_positions(adata.var, [feature])
    each = _correlations(study.fitted_transform.apply(study.X), column)[:, 0]
    best = _strongest(each, most, 1e-9)
    names = study.features[best].rename("feature")
    return with_symbols(pd.DataFrame({"correlation": each[best], "selected": names.isin(record.markers)}, names), adata)


def substitutes(adata: AnnData, key: str | None = None, *, least: float = 0.7, most: int = 3) -> pd.DataFrame:
    """For each of the first 50 markers, up to `most` features outside the panel that correlate at `least` or more.

    Returns
    -------
    `marker`, `substitute` (with its `symbol` and `block`), `correlation`, and `swap_cost`: the cross-validated score
    that is lost when the substitute takes the marker's place and coefficient. These samples chose the marker, so the
    cost errs high.
    After an evaluation, the share of outer folds that chose the marker (`outer_frequency`), and that chose it or
    any feature so correlated with it (`with_twins`).
    """
    record = read_run(adata, key)
    study = study_of(adata, record)
    X, panel = study.fitted_transform.apply(study.X), study.features.get_indexer(record.markers)
    each = _correlations(X, panel[:MOST_MARKERS])
    each[panel] = each[study.scope.excluded] = 0
    pairs = [(at, twin) for at in range(each.shape[1]) for twin in _strongest(each[:, at], most, least)]
    marker, twin = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
    table = pd.DataFrame({"marker": study.features[panel[marker]], "substitute": study.features[twin]})
    if "symbol" in adata.var:
        table["symbol"] = symbols(adata, study.features[twin])
    if record.settings.blocks:
        table["block"] = feature_blocks(adata, study.features[twin])
    table["correlation"] = each[twin, marker]
    chosen, stand_ins = dense_columns(X, panel), dense_columns(X, twin) * np.sign(each[twin, marker])
    costs = []
    with serial_blas():
        for train, test in study.cohort.folds(TUNING_FOLDS, stream(record.seed)):
            unseen, model = study.cohort.take(test), quick_model(chosen[train], study.cohort.take(train))
            inputs = model.scaling.apply(unseen.with_covariates(chosen[test]))
            linear = model.intercept + inputs @ model.coefficients
            changes = Scaling.learn(stand_ins[train]).apply(stand_ins[test]) - inputs[:, marker]
            swapped = [
                linear + np.outer(change, model.coefficients[at]) for change, at in zip(changes.T, marker, strict=True)
            ]
            scores = np.array([unseen.score(model.kind.link(one)) for one in (linear, *swapped)])
            costs.append(scores[0] - scores[1:])
    table["swap_cost"] = pd.DataFrame(costs).mean().to_numpy()
    if record.evaluation:
        panels, splits = record.evaluation.tables["panels"], len(record.evaluation.tables["folds"])
        columns, split = study.features.get_indexer(panels["feature"]), panels["split"].to_numpy()
        itself = columns[:, None] == panel[marker]
        for name, hits in (
            ("outer_frequency", itself),
            ("with_twins", itself | (np.abs(each[columns][:, marker]) >= least)),
        ):
            table[name] = [len(set(split[hit])) / splits for hit in hits.T]
    return table


def _correlations(X: Matrix, columns: Ints) -> Floats:
    """Features x `columns`, with 0 for a column against itself."""
    if not len(columns):
        return np.zeros((X.shape[1], 0))
    each = np.array(Correlations(X).against(standardised(dense_columns(X, columns))))
    each[columns, np.arange(len(columns))] = 0
    return each


def _strongest(each: Floats, most: int, least: float) -> Ints:
    enough = np.flatnonzero(np.abs(each) >= least)
    return enough[np.argsort(-np.abs(each[enough]), kind="stable")[:most]]
