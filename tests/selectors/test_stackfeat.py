import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import ElasticNet, ElasticNetCV, LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

import biofs as bf
from biofs.outcomes import Binary, Cohort
from biofs.selectors.stackfeat.course import draw_folds
from biofs.selectors.stackfeat.tally import Ranking, dynamic_m, in_order


def planted(seed=0, n_features=400, **options):
    adata = bf.datasets.simulate(n_features=n_features, rng=seed, **options)
    return adata.X, (adata.obs["label"] == "case").to_numpy(dtype=int), set(np.flatnonzero(adata.var["planted"]))


@parametrize_with_checks([bf.StackFeat(n_folds=3, max_iter=2, n_jobs=1), bf.ElasticNetSelector()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_a_literal_scikit_learn_version_finds_the_same_panels():
    X, y, _ = planted(1, 120, n_samples=60, n_markers=10, shift=0.9)
    fitted = bf.StackFeat(n_folds=5, stop="auc", size="paper", n_iter=3, random_state=4).fit(X, y)
    weights, counts = np.zeros(120), np.zeros(120)
    for step in fitted.history_:
        per_fold = []
        for problem in draw_folds(Cohort(Binary(y, ("0", "1"))), 5, 4, step.number)[1]:
            net = ElasticNetCV(l1_ratio=0.5, cv=problem.splits, tol=1e-6, max_iter=100_000)
            coefficients = net.fit(scale(X[problem.rows].astype(float)), y[problem.rows]).coef_
            weights, counts = weights + coefficients, counts + (coefficients != 0)
            per_fold.append((coefficients != 0).sum())
        m = int(np.mean(per_fold) / 4)
        by_weight = sorted(range(120), key=lambda j: -abs(weights[j]))[:m]
        by_count = sorted(range(120), key=lambda j: (-counts[j], -abs(weights[j])))[:m]
        assert step.m.tolist() == [m]
        assert step.panel.tolist() == [j for j in by_weight if j in by_count] != []


def test_the_elastic_net_selector_equals_scikit_learn_on_given_folds():
    X, y, _ = planted(2, 80, n_samples=70)
    splits = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
    ours, Z = bf.ElasticNetSelector(cv=splits).fit(X, y), scale(X.astype(float))
    assert ours.alpha_ == pytest.approx(ElasticNetCV(cv=splits, tol=1e-7, max_iter=100_000).fit(Z, y).alpha_, rel=1e-4)
    tight = ElasticNet(ours.alpha_, tol=1e-12, max_iter=100_000).fit(Z, y).coef_
    np.testing.assert_allclose(ours.coef_, tight, atol=1e-4)
    assert ours.get_support().tolist() == (tight != 0).tolist()


def test_planted_markers_are_found():
    true, false, complete = [], [], []
    for seed in range(30):
        X, y, truth = planted(seed)
        fitted = bf.StackFeat(n_jobs=1).fit(X, y)
        true.append(len(truth & set(fitted.order_)))
        false.append(len(set(fitted.order_) - truth))
        complete.append(set(fitted.panel_of(5)) == truth)
    assert np.mean(true) >= 4.3
    assert np.mean(false) <= 1
    assert np.mean(complete) >= 0.9


def test_threads_column_order_and_storage_change_nothing():
    X, y, _ = planted(3, 150)
    X[X < 0] = 0
    order = np.random.default_rng(0).permutation(150)
    one, two = (bf.StackFeat(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    for name, table in one.tables().items():
        pd.testing.assert_frame_equal(table, two.tables()[name], check_exact=True)
    assert order[bf.StackFeat().fit(X[:, order], y).order_].tolist() == one.order_.tolist()
    assert bf.StackFeat().fit(sparse.csr_array(X), y).order_.tolist() == one.order_.tolist()


@pytest.mark.parametrize("stop", ["panel", "auc"])
def test_a_refit_that_skips_scores_stops_where_a_fit_does(stop):
    X, y, _ = planted(0, 100, shift=0.6)
    fitted, again = bf.StackFeat(stop=stop, tol=0.01).fit(X, y), bf.StackFeat(stop=stop, tol=0.01)
    again.refit(X, Cohort(Binary(y, ("0", "1"))))
    assert (again.n_iter_, again.order_.tolist()) == (fitted.n_iter_, fitted.order_.tolist())


def test_neighbouring_seeds_share_no_folds():
    cohort = Cohort(Binary(np.arange(60) % 2, ("0", "1")))
    tests = [tuple(draw_folds(cohort, 10, seed, number)[0][0][1]) for seed in (0, 1) for number in range(1, 6)]
    assert len(set(tests)) == 10


def test_the_papers_rule_stops_at_the_second_small_change_and_the_default_waits():
    X, y, _ = planted(0, 100, shift=0.6)
    paper, default = bf.StackFeat(stop="auc", tol=0.01).fit(X, y), bf.StackFeat(tol=0.01).fit(X, y)
    small = np.abs(np.diff([step.score for step in paper.history_])) < 0.01
    assert np.flatnonzero(small[1:] & small[:-1]).tolist() == [paper.n_iter_ - 3]
    assert default.n_iter_ >= 10 and default.converged_ and default.history_[-1].paper_rule


def test_the_two_lists_reject_the_papers_two_failure_modes():
    # True signal, noise, sign-inconsistent, infrequent, never chosen.
    ranking = Ranking(np.array([[-9.0, 0.2, 0.1, 5.0, 0]]), np.array([[10.0, 3, 10, 2, 0]]))
    assert in_order(np.arange(5), ranking.places(ranking.intersection(np.array([2])))).tolist() == [0]
    assert in_order(np.arange(5), ranking.places(ranking.intersection(ranking.smallest_m(2)), 2)).tolist() == [0, 1]
    assert in_order(np.arange(5), ranking.places(ranking.intersection(ranking.smallest_m(5)), 5)).tolist() == [
        0,
        3,
        1,
        2,
    ]
    assert dynamic_m(np.array([0, 0.1, 7.9, 8]), 0.25).tolist() == [0, 1, 1, 2]


def test_toss_ups_go_by_the_majority_of_resamples():
    fits = (
        bf.StackFeat(n_iter=8, size="paper").fit(*planted(seed, 300, n_markers=20, shift=0.4)[:2]) for seed in range(6)
    )
    history, corrected = [step for fitted in fits for step in fitted.history_], 0
    for step in history:
        assert set(step.panel) == set(step.total.features[step.membership > 0.5])
        corrected += set(step.panel) != set(step.total.features[step.ranking.intersection(step.m)[0]])
    assert 0 < corrected < len(history)


def test_a_small_class_keeps_a_marker():
    rng = np.random.default_rng(0)
    y = np.repeat(list("abc"), [50, 50, 8])
    X = rng.normal(size=(108, 100))
    X[y == "a", :4] += 2
    X[y == "b", 4:8] += 2
    X[y == "c", 50] += 4
    assert 50 in bf.StackFeat(n_iter=3).fit(X, y).order_
    assert 50 in bf.StackFeat(n_iter=3, n_markers=3).fit(X, y).order_


def test_constant_and_missing_features_are_never_chosen_and_nothing_is_changed():
    X, y, _ = planted(0, 10, n_markers=2)
    X[:, 1], X[:, 2], X[::7, 0] = 3, np.nan, np.nan
    before = X.copy()
    fitted = bf.StackFeat(n_markers=10, n_iter=2).fit(X, y)
    assert 0 in fitted.order_ and not {1, 2} & set(fitted.order_)
    assert any("fewer than the 10 asked for" in note for note in fitted.notes_)
    np.testing.assert_array_equal(X, before)
    empty = bf.StackFeat().fit(X[:, 1:3], y)
    assert empty.order_.size == 0 and empty.history_[-1].score == 0.5


def test_markers_are_chosen_for_what_they_add_to_covariates():
    rng = np.random.default_rng(0)
    X, age = rng.normal(size=(200, 50)), rng.normal(size=200)
    X[:, 0] = age + 0.2 * X[:, 0]
    y = 2 * age + X[:, 1] + 0.5 * rng.normal(size=200) > 0
    assert bf.StackFeat(n_markers=1, n_iter=2).fit(X, y).order_.tolist() == [0]
    assert bf.StackFeat(n_markers=1, n_iter=2).fit(X, y, covariates=age).order_.tolist() == [1]


def test_pipelines_and_data_frames():
    adata = bf.datasets.simulate(n_features=50)
    model = make_pipeline(bf.StackFeat(n_markers=5.0, n_iter=2), LogisticRegression()).fit(
        adata.to_df(), adata.obs["label"]
    )
    assert model[0].get_feature_names_out().tolist() == adata.var_names[adata.var["planted"]].tolist()


@pytest.mark.parametrize(
    "options", [{"stop": "never"}, {"n_folds": 1}, {"l1_ratio": 0}, {"n_markers": 2.5}, {"n_jobs": 0}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(bf.InputError):
        bf.StackFeat(**options).fit(*planted(0, 10)[:2])


def test_a_class_of_one_patient_is_refused():
    X, y, _ = planted(0, 10)
    with pytest.raises(bf.InputError, match="only 1 patient"):
        bf.StackFeat().fit(X, y, groups=np.where(y == 1, -1, np.arange(len(y))))
