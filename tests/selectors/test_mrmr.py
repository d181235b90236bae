import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mrmre_record import ANSWERS, recorded_set

from biofs.selectors.mrmr import MRMR


@pytest.mark.parametrize("name", ANSWERS)
def test_gives_mrmres_thirty_features_in_order(name, request, tmp_path):
    fitted = MRMR(30).fit(*recorded_set(name, request, tmp_path))
    assert fitted.order_.tolist() == ANSWERS[name]["indices"]
    chosen = np.arange(30)
    stored = fitted.scores_ * np.where(chosen, chosen / (chosen + 1), 1)  # as mRMRe stores them
    np.testing.assert_allclose(stored, ANSWERS[name]["scores"], rtol=1e-4)


@given(st.integers(0, 10**6), st.integers(1, 12))
def test_equals_the_criterion_on_the_full_matrix(seed, size):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(30, 4)) @ rng.normal(size=(4, 13)) + rng.normal(size=(30, 13))
    information = -0.5 * np.log(1 - (np.corrcoef(table.T) - np.eye(13)) ** 2)
    chosen = []
    for _ in range(size):
        gain = {j: information[j, 12] - information[j, chosen].sum() / max(1, len(chosen)) for j in range(12)}
        chosen.append(max(set(gain) - set(chosen), key=gain.get))
    assert MRMR(size).fit(table[:, :12], table[:, 12]).order_.tolist() == chosen


def test_a_copy_comes_last_and_a_constant_never():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 6))
    X[:, 1], X[:, 2] = X[:, 0], 1
    order = MRMR(10).fit(X, X[:, 0] + rng.normal(size=50) > 0).order_.tolist()
    assert (order[0], order[-1], len(order)) == (0, 1, 5)
