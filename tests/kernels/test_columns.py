"""Implicit filling and standardising against NumPy's explicit version."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numba import njit
from scipy import sparse

from biofs.kernels.columns import add_column, as_columns, multiply, multiply_all, sparse_scratch, standardise
from biofs.kernels.enet_lanes import aligned_zeros


@njit
def read_each_way(columns, rows, weights, features, contrasts, added, multiplied, whole):
    matrix = standardise(columns, rows, weights)
    for feature in range(columns.n_features):
        add_column(matrix, feature, np.float32(1), added[feature])
    multiply(matrix, features, contrasts, multiplied, sparse_scratch(columns, len(weights)))
    multiply_all(matrix, features, contrasts, whole)


def assert_standardises(matrix, X, rows):
    """`X` holds the values of `matrix` as a plain array."""
    n, p = X.shape
    weights, contrasts = aligned_zeros(1, n)[0], aligned_zeros(len(rows), n)
    weights[rows] = 1 / len(rows)
    contrasts[:, rows] = np.eye(len(rows)) - 1 / len(rows)
    added, multiplied, whole = aligned_zeros(p, n), aligned_zeros(len(rows), p), aligned_zeros(len(rows), p)
    features = np.arange(p, dtype=np.uint32)
    read_each_way(as_columns(matrix), rows, weights, features, contrasts, added, multiplied, whole)

    X = X[rows].astype(float)
    X = np.where(np.isnan(X), np.ma.median(np.ma.masked_invalid(X), axis=0).filled(0), X)
    expected = (X - X.mean(axis=0)) / np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)
    np.testing.assert_allclose(multiplied[:, :p], expected, atol=1e-4)
    np.testing.assert_allclose(whole[:, :p], expected, atol=1e-4)
    assert not whole[:, p:].any()
    np.testing.assert_allclose(added[:, rows].T - added[:, rows].mean(axis=1), expected, atol=1e-4)


@given(
    arrays(
        float, st.tuples(st.integers(4, 40), st.integers(1, 6)), elements=st.sampled_from([0, np.nan, *range(-3, 9)])
    ),
    st.sampled_from([np.asarray, sparse.csr_array, sparse.csc_matrix]),
)
def test_columns_are_filled_and_standardised_on_the_rows(X, form):
    assert_standardises(form(X), X, np.arange(1, len(X) - 1))


@pytest.mark.parametrize(("shape", "is_striped"), [((300, 1001), True), ((45, 32), True), ((600, 21), False)])
def test_few_samples_are_also_stored_in_stripes(shape, is_striped):
    X = np.random.default_rng(0).normal(5, 2, shape)
    X[::7, ::5] = np.nan
    assert bool(len(as_columns(X).stripes)) == is_striped
    assert_standardises(X, X, np.arange(3, len(X)))


def test_a_float32_offset_costs_no_precision():
    X = (1e6 + np.random.default_rng(0).normal(size=(30, 4))).astype(np.float32)
    X[0, :2] = 0
    assert_standardises(X, X, np.arange(1, 30))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.uint8, np.int64, bool])
def test_whole_numbers(form, dtype):
    X = np.random.default_rng(0).poisson(1, (20, 5)).astype(dtype)
    assert_standardises(form(X), X, np.arange(20))


def test_repeated_sparse_entries_add_up():
    matrix = sparse.csc_array(([1.0, 2.0, 5.0, 4.0], [2, 0, 2, 1], [0, 3, 3, 4]), shape=(4, 3))
    assert_standardises(matrix, matrix.toarray(), np.arange(4))
    assert matrix.indices.tolist() == [2, 0, 2, 1]


def test_the_matrix_is_left_alone():
    X = 100 + np.random.default_rng(0).random((20, 5), np.float32)
    for matrix in (X.copy(), np.asfortranarray(X), sparse.csc_array(X), sparse.csr_array(X)):
        as_columns(matrix)
        np.testing.assert_array_equal(sparse.csr_array(matrix).toarray(), X)
