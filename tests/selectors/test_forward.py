import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

import biofs as bf
from biofs.outcomes import Cohort
from biofs.outcomes.classes import Multiclass
from biofs.selectors import forward, sizing


def planted(seed=0, n_features=400, **options):
    adata = bf.datasets.simulate(n_features=n_features, rng=seed, **options)
    return adata.X, (adata.obs["label"] == "case").to_numpy(dtype=int), set(np.flatnonzero(adata.var["planted"]))


def unit_residuals(values, adjusters, train):
    left = values - LinearRegression().fit(adjusters[train], values[train]).predict(adjusters)
    return left / left[train].std(axis=0)


@parametrize_with_checks([bf.Forward()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("gap", [np.nan, 0])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_every_fold_and_the_curve_equal_a_literal_version(store, gap):
    """With three classes, a covariate, a batch, missing values, and features that repeat each other."""
    rng = np.random.default_rng(1)
    y, batch, age = np.arange(60) % 3, np.arange(60) // 30, rng.normal(size=(60, 1))
    X = rng.normal(size=(60, 12)) + y[:, None] * rng.normal(size=12) + age + batch[:, None] + rng.normal(size=(60, 1))
    X[X < 0], X[::7, 3] = 0, gap
    cohort = Cohort(Multiclass(y, tuple("abc")), None, age, batch)
    fitted = bf.Forward().fit(store(X), cohort)
    adjusters, targets = np.c_[age, batch], np.eye(3)[y]

    def literal(train):
        Z = unit_residuals(np.where(np.isnan(X), np.nanmedian(X[train], axis=0), X), adjusters, train)[train]
        wanted, penalty, chosen = unit_residuals(targets, adjusters, train)[train], forward.penalty(60) * len(train), []

        def loss(columns, target):
            weights = np.linalg.solve(
                Z[:, columns].T @ Z[:, columns] + penalty * np.eye(len(columns)), Z[:, columns].T @ target
            )
            return ((target - Z[:, columns] @ weights) ** 2).sum() + penalty * weights @ weights

        for step in range(12):
            chosen.append(min(set(range(12)) - set(chosen), key=lambda j: loss([*chosen, j], wanted[:, step % 3])))
        return chosen, 1 - loss(chosen[:1], wanted[:, 0]) / len(train)

    ranking, gain = literal(np.arange(60))
    assert fitted.ranking_.tolist() == ranking
    assert fitted.tables()["features"]["gain"][0] == pytest.approx(gain, rel=1e-4)
    predicted, observed = [], []
    for test, ranking in fitted.fold_rankings_:
        train = np.setdiff1d(np.arange(60), test)
        assert ranking.tolist() == literal(train)[0]
        filled = np.where(np.isnan(X), np.nanmedian(X[train], axis=0), X)
        Z = unit_residuals(filled.clip(filled[train].min(axis=0), filled[train].max(axis=0)), adjusters, train)
        wanted, model = unit_residuals(targets, adjusters, train), Ridge(sizing.MODEL_PENALTY)
        panels = [Z[:, ranking[: size + 1]] for size in range(12)]
        predicted.append([model.fit(each[train], wanted[train]).predict(each[test]).ravel() for each in panels])
        observed.append(wanted[test].ravel())
    predicted, observed = np.hstack(predicted), np.hstack(observed)
    expected = predicted @ observed / np.linalg.norm(predicted, axis=1) / np.linalg.norm(observed)
    np.testing.assert_allclose(fitted.tables()["size_curve"]["correlation"], expected, atol=1e-4)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_each_fold_fills_many_gaps_with_its_own_medians(store):
    X, y, _ = planted(0, 60)
    X[:, 1::2] += X[:, ::2]
    X[np.random.default_rng(0).random(X.shape) < 0.8] = np.nan
    for test, ranking in bf.Forward().fit(store(X), y).fold_rankings_:
        train = np.setdiff1d(np.arange(len(y)), test)
        filled = np.where(np.isnan(X), np.nanmedian(X[train], axis=0), X)
        rankings = {tuple(rows): each for rows, each in bf.Forward().fit(filled, y).fold_rankings_}
        assert ranking.tolist() == rankings[tuple(test)].tolist()


def test_planted_markers_are_found_and_little_else():
    found = []
    for seed in range(40):
        X, y, truth = planted(seed)
        chosen = set(bf.Forward().fit(X, y).order_)
        found.append((len(chosen & truth), len(chosen - truth)))
    true, false = np.mean(found, axis=0)
    assert true >= 4.3 and false <= 0.5


def test_the_curve_sees_no_signal_in_noise():
    fits = [bf.Forward().fit(*planted(seed, n_markers=0)[:2]) for seed in range(20)]
    curves = [each.tables()["size_curve"] for each in fits]
    assert abs(pd.concat(curves)["correlation"].mean()) < 0.05
    assert all(len(fit.order_) == 1 for fit, curve in zip(fits, curves, strict=True) if curve["correlation"].max() < 0)


def test_an_independent_marker_comes_before_the_last_of_many_that_repeat_each_other():
    rng = np.random.default_rng(0)
    shared, other = rng.normal(size=(2, 400))
    X = np.c_[shared[:, None] + 0.3 * rng.normal(size=(400, 30)), other]
    assert 30 in bf.Forward(n_markers=10).fit(X, shared + 0.6 * other).order_


def test_a_feature_that_is_constant_missing_or_a_covariate_is_never_chosen():
    X, y, _ = planted(0, 8, n_markers=2)
    X[:, 1], X[:, 2] = 3, np.nan
    before = X.copy()
    assert set(bf.Forward(n_markers=8).fit(X, y, covariates=2 * X[:, 3] + 1).order_) == {0, 4, 5, 6, 7}
    np.testing.assert_array_equal(X, before)
    assert not len(bf.Forward().fit(X[:, 1:3], y).order_)


@pytest.mark.parametrize("kind", ["binary", "multiclass", "continuous", "survival"])
def test_each_kind_is_selected_evaluated_and_explained(kind):
    adata = bf.datasets.simulate(120, 200, 4, shift=2, kind=kind)
    bf.tl.select(adata, ("time", "event") if kind == "survival" else "label", "forward")
    bf.tl.evaluate(adata, n_jobs=1)
    assert adata.var["planted"][adata.var["forward_selected"]].sum() >= 3
    assert bf.get.performance(adata)["score_low"] > bf.get.run(adata).kind.chance
    markers, curve = bf.get.markers(adata), bf.get.size_curve(adata)
    assert curve.index[curve["chosen"]].tolist() == [len(markers)]
    assert "step 1" in bf.get.explain(adata, markers.index[0])
    assert "the size that held-out folds chose" in bf.get.explain(adata, bf.get.features(adata).index[-1])
