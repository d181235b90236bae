"""The engine's way for tall matrices, against the literal version and against its own way for all matrices."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernels.test_enet import assert_agrees, assert_identical, assert_optimal, pose, solve, spread, standardised
from scipy import sparse
from sklearn.linear_model import ElasticNet
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit

import biofs as bf
from biofs.kernels import enet, enet_tall, grams
from biofs.kernels.enet import Engine, Problem
from biofs.outcomes import Cohort
from biofs.outcomes.classes import Binary
from biofs.selectors.stackfeat.course import draw_folds, draw_shared_folds, shares_folds

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:All-NaN slice")


@pytest.fixture(autouse=True)
def ways(monkeypatch):
    """Lets small matrices count as tall, and lists the way that answered each problem."""
    monkeypatch.setattr(enet, "_FEWEST_ROWS", 100)
    monkeypatch.setattr(enet, "_FEWEST_FEATURES", 1)
    monkeypatch.setattr(grams, "_BLOCK_VALUES", 4000)
    taken = []
    for way, method in {"samples": Engine._on_samples, "grams": Engine._on_grams}.items():

        def spy(*arguments, way=way, method=method):
            found = method(*arguments)
            taken.append(way if found else f"not {way}")
            return found

        monkeypatch.setattr(Engine, f"_on_{way}", spy)
    return taken


def simulate(n=600, p=40, seed=0, causal=20):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 3)) @ rng.normal(size=(3, p)) / 2
    return X, X[:, :causal] @ rng.normal(size=causal) + np.sqrt(causal) * rng.normal(size=n)


def sharing(engine, y):
    trainings = [train for train, _ in KFold(3, shuffle=True, random_state=0).split(y)]
    parts = [test for _, test in KFold(5, shuffle=True, random_state=1).split(y)]
    # As with survival times, each training fold has targets of its own.
    targets = [np.c_[y[rows] ** (1 + each % 2), np.tanh(y[rows])] for each, rows in enumerate(trainings)]
    return engine.sharing(trainings, targets, parts)


@pytest.mark.parametrize(
    ("l1_ratio", "form", "dtype"),
    [(0.05, np.asarray, np.float32), (0.5, np.asfortranarray, np.float64), (1.0, np.asarray, np.float64)],
)
def test_agrees_with_scikit_learn_with_gaps_and_groups(l1_ratio, form, dtype, ways):
    X, y = simulate()
    X[:, 5:30:2][np.random.default_rng(1).random((600, 13)) < 0.2] = np.nan
    X, rows = np.exp(X / 2).astype(dtype), np.arange(50, 600)
    problem = Problem(rows, y[rows, None], list(GroupKFold(4).split(rows, groups=rows % 7)))
    assert_agrees(solve(form(X), problem, l1_ratio=l1_ratio), X, problem, l1_ratio=l1_ratio)
    assert ways == ["grams"]


@pytest.mark.parametrize("seed", range(4))
def test_the_penalty_is_that_of_the_other_way_when_folds_differ_in_their_covariates(seed, ways):
    X, y = simulate(200, 60, seed)
    order = np.argsort(y + X[:, 0])
    X, y, covariates = X[order], y[order], np.c_[X[order, :2] ** 2, np.arange(200) > 130]
    problem = pose(y, cv=KFold(3))
    covariates[::9, 2] = 1
    ours, other = (solve(form(X), problem, covariates=covariates) for form in (np.asarray, sparse.csr_array))
    assert ways == ["grams", "samples"]
    assert ours.alpha == pytest.approx(other.alpha, rel=0.08)


def test_covariates_carry_no_penalty_and_may_be_collinear_or_absent_from_a_fold(ways):
    X, y = simulate()
    age = 50 + y + np.random.default_rng(2).normal(0, 8, 600)
    covariates = np.column_stack([age, np.eye(3)[np.arange(600) % 3], 2 * age, np.arange(600) == 9])
    X[:, 5] = 3 * age + covariates[:, 1]
    fit = solve(X, pose(y), covariates=covariates)
    assert_agrees(fit, X, pose(y), covariates)
    assert 5 not in fit.features
    assert solve(X, pose(y), covariates=y[:, None]).features.size == 0
    assert ways == ["grams"] * 2


def test_units_constants_copies_and_other_rows(ways):
    X, y = simulate()
    X[:, 30], X[:, 31], X[10:, 32], X[::7, 1] = 0.1, np.nan, 3, np.nan
    X[:, 33] = X[:, 39] = X[:, 1]
    problem = pose(y, np.arange(10, 600))
    fit = solve(X, problem)
    assert_agrees(fit, X, problem)
    (share,) = set(spread(fit, 40)[[1, 33, 39]])
    assert share != 0
    assert_agrees(solve((X + np.resize([1e9, -1e7, 0], 40)) * np.resize([1, 1e-60, 1e60, 1], 40), problem), X, problem)
    X[:10] = np.random.default_rng(2).normal(0, 1e9, (10, 40))
    assert_identical(fit, solve(X, problem))
    assert ways == ["grams"] * 3


def test_copies_share_what_rounding_split_unevenly_and_near_copies_do_not():
    X = simulate(200)[0][:, [0, 0, 0, 1]]
    X[0, 2] += 1e-3
    coefficients = np.array([1.0, 0, 4, 5])
    enet_tall._share_among_copies(X, np.arange(200), np.corrcoef(X.T), coefficients)
    assert coefficients.tolist() == [0.5, 0.5, 4, 5]


@settings(max_examples=15)
@given(st.integers(1, 50), st.integers(0, 999), st.sampled_from([0, 1, 2]), st.sampled_from([0.1, 0.5, 1]))
def test_the_final_fit_is_optimal(p, seed, shared, l1_ratio):
    X, y = simulate(150, p, seed, (p + 1) // 2)
    X += shared * np.random.default_rng(seed).normal(size=(150, 1))
    X = np.clip(X.round(), 0, 2).astype(np.int8) if seed % 2 else X
    assert_optimal(solve(X, pose(y), l1_ratio=l1_ratio), standardised(X), y - y.mean(), l1_ratio)


def test_nearly_collinear_features_get_exact_coefficients():
    X, y = simulate(150, 20)
    X += 30 * np.random.default_rng(0).normal(size=(150, 1))
    fit = solve(X, pose(y))
    exact = ElasticNet(alpha=fit.alpha, tol=1e-13, max_iter=10**6).fit(standardised(X), y).coef_
    np.testing.assert_allclose(spread(fit, 20), exact, atol=2e-5 * np.abs(exact).max())


def test_ending_the_path_early_keeps_the_penalty(monkeypatch):
    X, y = simulate(1000, 200, causal=120)
    walks, walk = [], enet_tall._walk
    monkeypatch.setattr(enet_tall, "_walk", lambda *arguments: walks.append(walk(*arguments)))
    whole, count = solve(X, pose(y)), len(walks)
    monkeypatch.setattr(enet_tall, "CROWD", 10)
    assert_identical(whole, solve(X, pose(y)))
    assert len(walks) - count < count


def test_what_gram_matrices_cannot_do_goes_the_other_way(ways):
    X, y = simulate()
    assert_agrees(solve(X, exact := pose(X[:, :8].sum(axis=1))), X, exact)
    assert ways == ["not grams", "samples"]
    halves = [(np.arange(300), np.arange(300, 600)), (np.arange(300, 500), np.arange(300))]
    for splits in (list(ShuffleSplit(3, test_size=0.3, random_state=0).split(y)), halves):
        solve(X, Problem(np.arange(600), y[:, None], splits))
    solve(X[:150].repeat(2, axis=1), pose(y[:150]))
    assert ways[2:] == ["samples"] * 3


@pytest.mark.parametrize(
    ("n", "causal", "expected"),
    [(600, 1, ["samples"]), (600, 100, ["not samples", "grams"]), (4000, 100, ["not samples", "grams"])],
)
def test_few_features_are_found_without_gram_matrices(n, causal, expected, ways, monkeypatch):
    monkeypatch.setattr(enet, "_NARROW", -200)
    monkeypatch.setattr(enet, "_GLIMPSED_ROWS", 200)
    X, y = simulate(n, 100, causal=causal)
    assert_agrees(solve(X, pose(y)), X, pose(y))
    assert ways == expected


@pytest.mark.parametrize("outlier", [None, 1e6])
def test_shared_products_give_each_problem_its_own_fits(outlier, ways):
    X, y = simulate()
    X[0, 3], covariates = outlier or 0, X[:, 20:22] ** 2
    engine = Engine(X, covariates)
    problems = sharing(engine, y)
    together = engine.solve(problems)
    for problem, fits in zip(problems, together, strict=True):
        for t, fit in enumerate(fits):
            assert_agrees(fit, X, Problem(problem.rows, problem.targets[:, [t]], problem.splits), covariates)
    for fits, threaded in zip(together, engine.solve(sharing(engine, y), 3), strict=True):
        assert_identical(fits[1], threaded[1])
    assert ways == ["grams"] * 6


def test_shared_inner_folds_keep_patients_whole_and_the_outer_folds_as_they_were():
    X, y = simulate(1200)
    groups = np.arange(1200) // 3
    cohort, engine = Cohort(Binary((y[groups] > 0).astype(int), ("0", "1")), groups), Engine(X)
    assert shares_folds(engine, cohort)
    assert not shares_folds(engine, Cohort(cohort.outcome, groups // 5))
    assert not shares_folds(Engine(np.where(X > 3, np.nan, X)), cohort)
    first, second = (draw_shared_folds(engine, cohort, 10, 0, number) for number in (1, 2))
    for problem, (train, _) in zip(first, draw_folds(cohort, 10, 0, 1)[0], strict=True):
        np.testing.assert_array_equal(problem.rows, train)
        for inner, test in problem.splits:
            assert not set(groups[train[inner]]) & set(groups[train[test]])
            assert len(test) / len(train) == pytest.approx(0.2, abs=0.03)
    tested = [set(problem.rows[problem.splits[0][1]]) for problem in (first[0], second[0])]
    assert len(tested[0] & tested[1]) < len(tested[0]) / 2


def test_stackfeat_copes_with_a_target_that_no_feature_serves():
    X, y = simulate()
    assert len(bf.StackFeat(n_iter=1, n_jobs=2).fit(np.zeros_like(X), y).order_) == 0


def test_stackfeat_finds_the_same_either_way(ways):
    X, y = simulate(800)
    shared, plain = (
        bf.StackFeat(n_iter=3, n_jobs=1).fit(form(X), y).history_[-1] for form in (np.asarray, sparse.csr_array)
    )
    assert ways == ["grams"] * 30 + ["samples"] * 30
    weights = (np.bincount(run.total.features, run.total.weights[0], 40) / 30 for run in (shared, plain))
    np.testing.assert_allclose(*weights, atol=0.02)
    assert shared.total.per_fold.mean() == pytest.approx(plain.total.per_fold.mean(), rel=0.05)
    np.testing.assert_allclose(shared.curve.scores[:15], plain.curve.scores[:15], atol=0.01)
