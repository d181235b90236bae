"""Scores from weights over one sort, against scoring each resample's rows and against counting every pair."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_curve

from biofs.evaluation import operating
from biofs.evaluation.associations import base as associations
from biofs.outcomes import Binary, Cohort, Continuous, Multiclass, Survival
from biofs.outcomes.resampling import Resamples, draw


def every_pair(time, event, risk, batch):
    later = (time > time[:, None]) | ((time == time[:, None]) & (event == 0))
    pairs = later & (event[:, None] > 0) & (batch == batch[:, None])
    return (np.sign(risk[:, None] - risk)[pairs].mean() + 1) / 2 if pairs.any() else np.nan


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.tuples(*(st.integers(0, most) for most in (5, 1, 40, 2))), min_size=1, max_size=40), st.booleans())
def test_the_c_index_counts_every_comparable_pair(samples, has_batch):
    time, event, risk, batch = np.array(samples).T
    found = Survival(np.c_[time, event] * 1.0, ("t", "e")).score(risk[:, None] * 1.0, batch if has_batch else None)
    assert found == pytest.approx(every_pair(time, event, risk, batch * has_batch), nan_ok=True)


@pytest.mark.parametrize("n", [5, 60])
@pytest.mark.parametrize("n_batches", [0, 3])
def test_each_resample_scores_as_its_own_rows_do(n, n_batches):
    rng = np.random.default_rng(n)
    batch, person = 7 * rng.integers(n_batches, size=n) if n_batches else None, rng.integers(n, size=n)
    person = np.unique(person, return_inverse=True)[1]
    resamples = Resamples(draw(person.max() + 1, 40, rng), person)
    measured = Continuous(1e6 + rng.integers(4, size=n), ("y",))
    for outcome in (
        Binary(np.arange(n) % 2, ("a", "b")),
        Multiclass(np.arange(n) % 3, ("a", "b", "c")),
        Survival(np.c_[rng.integers(9, size=n), rng.random(n) < 0.6] * 1.0, ("t", "e")),
        measured,
        measured.with_fixed_spread(None),
    ):
        scores = rng.normal(size=(n, len(outcome.target_names))).round(1) + 1e6
        expected = [Cohort(outcome, batch=batch).take(rows).score(scores[rows]) for rows in resamples.rows()]
        np.testing.assert_allclose(outcome.resampled_scores(scores, batch, resamples), expected, rtol=1e-6, atol=1e-7)


def test_a_large_cohort_is_resampled_in_parts_that_change_nothing():
    rng, n = np.random.default_rng(0), 9000
    resamples = Resamples(draw(n, 120, np.random.default_rng(1)), np.arange(n))
    plain = np.random.default_rng(1)
    assert all((each == np.bincount(plain.integers(n, size=n), minlength=n)).all() for each in resamples.copies.T)
    outcome, scores = Binary(rng.integers(2, size=n), ("a", "b")), rng.normal(size=(n, 1))
    assert len(list(resamples.parts())) > 1
    expected = [outcome.take(rows).score(scores[rows]) for rows in resamples.rows()]
    np.testing.assert_allclose(outcome.resampled_scores(scores, None, resamples), expected)


@pytest.mark.parametrize("rate", operating.RATES)
def test_a_point_of_a_long_roc_curve_is_that_of_the_whole_curve(rate):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=700)
    risks, resampled = (y + rng.normal(size=700)).round(2), operating._Resampled(Cohort(Binary(y, ("a", "b"))))
    found = resampled.at_aim(risks, operating.Aim(rate, 0.8123))
    for point, weights in zip(found[:50], resampled._resamples.copies.T, strict=False):
        false, true, _ = roc_curve(y, risks, sample_weight=weights)
        curve = (false, true) if rate == "specificity" else (1 - true[::-1], 1 - false[::-1])
        assert point == pytest.approx(np.interp(1 - 0.8123, *curve))


def test_features_of_a_large_cohort_are_sorted_to_the_same_c_index(monkeypatch):
    monkeypatch.setattr(associations, "MOST_PAIRS", 0)
    rng = np.random.default_rng(0)
    time, event, batch, values = *rng.integers([[9], [2], [3]], size=(3, 50)), rng.normal(size=(50, 3)).round(1)
    values[:9, 1] = values[:, 2] = np.nan
    expected = [every_pair(*(a[~np.isnan(x)] for a in (time, event, x, batch))) for x in values.T]
    np.testing.assert_allclose(associations.concordance(values, time * 1.0, event * 1.0, batch), expected)
