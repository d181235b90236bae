"""The elastic-net engine against a literal version made of NumPy and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import ElasticNet, ElasticNetCV, enet_path
from sklearn.model_selection import KFold, ShuffleSplit, StratifiedKFold

from biofs.base.errors import InputError
from biofs.base.threads import thread_map
from biofs.kernels.enet import Engine, Problem

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:All-NaN slice")


def simulate(n=60, p=90, seed=0, shared=0.5):
    rng = np.random.default_rng(seed)
    y = (np.arange(n) % 2).astype(float)
    X = rng.normal(size=(n, p)) + shared * rng.normal(size=(n, 1))
    X[:, :3] += 1.3 * y[:, None]
    return X, y


def pose(y, rows=None, cv=None):
    rows = np.arange(len(y)) if rows is None else rows
    splits = list((cv or KFold(5, shuffle=True, random_state=0)).split(rows, y[rows]))
    return Problem(rows, y[rows].reshape(len(rows), -1), splits)


def solve(X, problem, **options):
    return Engine(X, **options).solve([problem])[0][0]


def spread(fit, n_features):
    coefficients = np.zeros(n_features)
    coefficients[fit.features] = fit.coefficients
    return coefficients


def standardised(X):
    X = np.array(X, float)
    X = np.where(np.isnan(X), np.nan_to_num(np.nanmedian(X, axis=0)), X)
    return (X - X.mean(axis=0)) / np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)


def assert_optimal(fit, Z, y, l1_ratio):
    """The conditions that define the elastic net's solution, on centred data."""
    coefficients = spread(fit, Z.shape[1])
    pull = Z.T @ (y - Z @ coefficients) / len(y) - fit.alpha * (1 - l1_ratio) * coefficients
    pull /= fit.alpha * l1_ratio
    assert np.abs(pull).max() < 1 + 2e-3
    np.testing.assert_allclose(pull[fit.features], np.sign(fit.coefficients), atol=2e-3)


def assert_agrees(fit, X, problem, covariates=None, l1_ratio=0.5):
    design = np.column_stack([np.ones(len(X))] + ([] if covariates is None else [covariates]))[problem.rows]
    table = np.column_stack([standardised(X[problem.rows]), problem.targets[:, 0]])

    def adjusted(train):
        rest = table - design @ np.linalg.lstsq(design[train], table[train])[0]
        return rest[:, :-1], rest[:, -1]

    Z, y = adjusted(slice(None))
    alphas = np.abs(y @ Z).max() / len(y) / l1_ratio * np.geomspace(1, 1e-3, 100)
    errors = np.zeros(100)
    for train, test in problem.splits:
        inner, target = adjusted(train)
        path = enet_path(inner[train], target[train], l1_ratio=l1_ratio, alphas=alphas)[1]
        errors += np.mean((inner[test] @ path - target[test, None]) ** 2, axis=0)
    (chosen,) = np.flatnonzero(np.isclose(alphas, fit.alpha, rtol=1e-4))
    assert errors[chosen] < 1.01 * errors.min()
    exact = ElasticNet(alpha=fit.alpha, l1_ratio=l1_ratio, tol=1e-12, max_iter=100_000).fit(Z, y).coef_
    np.testing.assert_allclose(spread(fit, len(exact)), exact, atol=1e-3 * np.abs(exact).max())
    np.testing.assert_array_equal(fit.features, np.flatnonzero(np.abs(exact) > 1e-9))


def assert_identical(left, right):
    assert left.alpha == right.alpha
    np.testing.assert_array_equal(left.features, right.features)
    np.testing.assert_array_equal(left.coefficients, right.coefficients)


@pytest.mark.parametrize("l1_ratio", [0.05, 0.5, 1.0])
@pytest.mark.parametrize("shape", [(60, 90), (40, 700), (400, 12), (30, 1)])
def test_agrees_with_scikit_learn(shape, l1_ratio):
    X, y = simulate(*shape)
    problem = pose(y, np.arange(3, len(y)))
    assert_agrees(solve(X, problem, l1_ratio=l1_ratio), X, problem, l1_ratio=l1_ratio)


@pytest.mark.parametrize("name", ["prot_covid", "alon_colon", "mirna_lung"])
def test_agrees_with_elastic_net_cv_on_real_data(real_set, name):
    adata = real_set(name)
    X, y = np.arcsinh(adata.X), adata.obs["label"].cat.codes.to_numpy(float)
    problem = pose(y, cv=StratifiedKFold(5, shuffle=True, random_state=0))
    fit, Z = solve(X, problem), standardised(X)
    reference = ElasticNetCV(cv=problem.splits).fit(Z, y)
    errors = reference.mse_path_.mean(axis=1)
    assert errors[np.isclose(reference.alphas_, fit.alpha, rtol=1e-4)].item() < 1.01 * errors.min()
    assert_optimal(fit, Z, y - y.mean(), 0.5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_many_samples(form):
    X, y = simulate(9000, 20)
    X[X < 1] = 0
    assert_agrees(solve(form(X), pose(y)), X, pose(y))


def test_nearly_collinear_features():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(64, 1)) + 1e-3 * rng.normal(size=(64, 100))
    y = X[:, :20].mean(axis=1)
    assert_optimal(solve(X, pose(y), l1_ratio=0.9), standardised(X), y - y.mean(), 0.9)


def test_a_noiseless_target_reaches_the_end_of_the_path():
    X, _ = simulate(200, 20)
    problem = pose(X[:, :8].sum(axis=1))
    fit = solve(X, problem)
    assert_agrees(fit, X, problem)
    assert fit.alpha == pytest.approx(ElasticNetCV().fit(standardised(X), problem.targets[:, 0]).alphas_[-1], rel=1e-4)


@given(
    st.integers(6, 50),
    st.integers(1, 120),
    st.integers(0, 999),
    st.sampled_from([0, 1, 10]),
    st.sampled_from([0.1, 0.5, 1]),
)
def test_the_final_fit_is_optimal(n, p, seed, shared, l1_ratio):
    X, y = simulate(n, p, seed, shared)
    if seed % 2:
        X = np.clip(X.round(), 0, 2)  # genotypes: ties, copies and constants
    fit = solve(X, pose(y, cv=KFold(3)), l1_ratio=l1_ratio)
    Z = standardised(X)
    if fit.alpha == 0:
        assert np.abs(Z.T @ y).max() < 1e-9
    else:
        assert_optimal(fit, Z, y - y.mean(), l1_ratio)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_form_of_matrix_with_missing_values(form, dtype):
    X, y = simulate()
    X[X < 0.3] = 0
    X[np.random.default_rng(1).random(X.shape) < 0.1] = np.nan
    X = X.astype(dtype)
    problem = pose(y, np.arange(7, 60))
    assert_agrees(solve(form(X), problem), X, problem)


@pytest.mark.parametrize(
    "splits",
    [
        list(ShuffleSplit(9, test_size=0.3, train_size=0.5, random_state=0).split(np.arange(60))),
        [(np.arange(40), np.arange(40, 60))],
        [(np.r_[:40, :15], np.arange(40, 60)), (np.r_[20:60, 30:60], np.arange(20))],
    ],
    ids=["overlapping", "single", "repeated rows"],
)
def test_any_list_of_splits(splits):
    X, y = simulate()
    problem = Problem(np.arange(60), y[:, None], splits)
    assert_agrees(solve(X, problem), X, problem)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_covariates_carry_no_penalty_and_may_be_collinear(form):
    X, y = simulate(80)
    age = 50 + 10 * y + np.random.default_rng(2).normal(0, 8, 80)
    covariates = np.column_stack([age, np.eye(3)[np.arange(80) % 3], np.full(80, 0.1), 2 * age, np.arange(80) < 4])
    X[:, 5] = 3 * age + covariates[:, 1]
    problem = pose(y, np.arange(4, 80))
    fit = solve(form(X), problem, covariates=covariates)
    assert_agrees(fit, X, problem, covariates)
    assert 5 not in fit.features


def test_nothing_is_chosen_when_the_covariates_explain_the_features_or_the_target():
    X, y = simulate()
    explained = (1000 + X[:, :2] @ [[1, 2, 3], [1, 0, -1]]).astype(np.float32)
    assert solve(explained, pose(y), covariates=X[:, :2]).features.size == 0
    assert solve(X, pose(y), covariates=y[:, None]).features.size == 0


def test_targets_are_fitted_apart_and_a_constant_one_gives_nothing():
    X, y = simulate()
    targets = np.column_stack([y, np.full(60, 0.1), X[:, 10] + X[:, 11]])
    (fits,) = Engine(X).solve([pose(targets)])
    assert fits[1].features.size == 0
    for t in (0, 2):
        assert_identical(fits[t], solve(X, pose(targets[:, t])))


def test_features_that_are_constant_or_missing_in_the_rows_are_never_chosen():
    X, y = simulate()
    X[10:, 0], X[10:, 1], X[:, 4] = 0.1, np.nan, np.nan
    problem = pose(y, np.arange(10, 60))
    fit = solve(X, problem)
    assert_agrees(fit, X, problem)
    assert not {0, 1, 4} & set(fit.features)
    assert solve(X[:, [0, 1, 4]], problem).features.size == 0


def test_other_rows_have_no_influence():
    X, y = simulate()
    X[np.random.default_rng(1).random(X.shape) < 0.1] = np.nan
    problem = pose(y, np.arange(10, 60))
    spoilt = X.copy()
    spoilt[:10] = np.random.default_rng(2).normal(0, 1e12, (10, 90))
    assert_identical(solve(X, problem), solve(spoilt, problem))


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_offsets_and_units_do_not_matter(form):
    X, y = simulate()
    moved = (X + np.resize([1e9, -1e7, 0, 50], 90)) * np.resize([1, 1e-60, 1e60], 90)
    assert_agrees(solve(form(moved), pose(y)), X, pose(y))


@pytest.mark.parametrize("copies", [2, 70])
def test_copies_of_a_feature_get_equal_coefficients(copies):
    X, y = simulate()
    X = np.column_stack([X, *[X[:, 0]] * (copies - 1)])
    fit = solve(X, pose(y))
    assert_optimal(fit, standardised(X), y - y.mean(), 0.5)
    (share,) = set(spread(fit, X.shape[1])[[0, *range(90, X.shape[1])]])
    assert share > 0


def test_column_order_changes_nothing():
    X, y = simulate(50, 600)
    order = np.random.default_rng(3).permutation(600)
    np.testing.assert_array_equal(spread(solve(X, pose(y)), 600)[order], spread(solve(X[:, order], pose(y)), 600))


def test_threads_change_nothing():
    X, y = simulate(50, 300)
    problems = [pose(y, rows) for rows, _ in KFold(10).split(X)]
    alone = Engine(X).solve(problems)
    for together in thread_map(lambda n_jobs: Engine(X).solve(problems, n_jobs), [2, 3], 2):
        for (left,), (right,) in zip(alone, together, strict=True):
            assert_identical(left, right)


def test_bad_settings_are_refused():
    X, y = simulate()
    with pytest.raises(InputError, match="L1 ratio"):
        Engine(X, l1_ratio=0)
    for splits in ([], [(np.arange(60), np.arange(0))]):
        with pytest.raises(InputError, match="training and test"):
            solve(X, Problem(np.arange(60), y[:, None], splits))
