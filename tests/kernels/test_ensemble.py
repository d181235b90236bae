import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from biofs.kernels import ensemble
from biofs.kernels.dense import Scaling


def problem(seed, k):
    rng = np.random.default_rng(seed)
    y = np.arange(80) % 3 == 0
    X = Scaling.learn(raw := rng.normal(size=(80, k)) + y[:, None]).apply(raw)
    return X[:60], y[:60].astype(float), X[60:]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (ensemble.logistic, LogisticRegression(tol=1e-10, max_iter=1000)),
        (ensemble.naive_bayes, GaussianNB()),
        (ensemble.nearest_neighbours, KNeighborsClassifier(3)),
    ],
)
@given(st.integers(0, 1000), st.integers(1, 12))
def test_classifiers_equal_scikit_learn(ours, theirs, seed, k):
    train, y, test = problem(seed, k)
    np.testing.assert_allclose(ours(train, y, test), theirs.fit(train, y).predict_proba(test)[:, 1], atol=1e-5)


@pytest.mark.parametrize("k", [1, 5, 10])
def test_trees_match_scikit_learn_in_distribution(k):
    train, y, test = problem(k, k)
    theirs = ExtraTreesClassifier(1000, random_state=0).fit(train, y).predict_proba(test)[:, 1]
    ours = ensemble.extra_trees(train, y, test, 20_000, np.random.default_rng(0))
    assert np.abs(ours - theirs).max() < 4 * 0.5 / np.sqrt(1000)
    assert abs((ours - theirs).mean()) < 0.012


def test_trees_end_on_identical_rows_with_both_labels():
    train, y = np.zeros((4, 2)), np.array([0.0, 1, 1, 1])
    assert ensemble.extra_trees(train, y, train[:1], 5, np.random.default_rng(0)) == pytest.approx(0.75)


def test_scaling_fills_with_the_median_and_zeroes_what_does_not_vary():
    values = np.array([[1, 0.1, np.nan], [np.nan, 0.1, np.nan], [2, 0.1, np.nan], [9, 0.1, np.nan]])
    filled = np.array([1, 2, 2, 9])
    np.testing.assert_allclose(
        Scaling.learn(values).apply(values), np.c_[(filled - filled.mean()) / filled.std(), np.zeros((4, 2))]
    )
