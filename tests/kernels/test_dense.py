"""Summaries of a matrix against NumPy's own."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from biofs.kernels.dense import quantile, tally

SHAPES = st.tuples(st.integers(1, 12), st.integers(1, 12))


@given(arrays(float, SHAPES, elements=st.floats(-1e3, 1e3)), st.floats(0, 1))
def test_quantile_is_numpys(values, share):
    np.testing.assert_allclose(quantile(values, share), np.quantile(values, share, axis=1), atol=1e-9)


@given(
    arrays(np.float32, SHAPES, elements=st.sampled_from([0, np.nan, -2, 0.5, 1, 2**24])),
    st.sampled_from([np.asarray, sparse.csr_array]),
    st.sampled_from([0, 1]),
    st.sampled_from([None, 1]),
)
def test_tally_counts_the_known_values(X, form, axis, least):
    detected = np.nan_to_num(X) != 0 if least is None else np.greater_equal(X, least)
    expected = np.nansum(X.astype(float), axis), np.isnan(X).sum(axis), detected.sum(axis)
    np.testing.assert_array_equal(tally(form(X), axis, least), expected)
