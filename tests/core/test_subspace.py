import numpy as np
import pytest
from numpy.testing import assert_allclose

from sdrmodels._core.subspace import thin_svd


@pytest.mark.parametrize("shape", [(40, 300), (300, 40), (40, 40)])
@pytest.mark.parametrize("decades", [0, 3, 12])
def test_thin_svd_is_accurate_at_any_condition(shape, decades):
    rng, expected = np.random.default_rng(0), np.logspace(0, -decades, 30)
    u, v = (np.linalg.qr(rng.standard_normal((size, 30)))[0] for size in shape)
    x = u * expected @ v.T
    left, values, right = thin_svd(x, 1e-13)
    assert_allclose(values, expected, rtol=1e-9, atol=1e-15)
    assert_allclose(left * values @ right, x, atol=1e-12)
    for basis in (left, right.T):
        assert_allclose(basis.T @ basis, np.eye(30), atol=1e-9)


def test_thin_svd_of_zeros_is_empty():
    assert [part.shape for part in thin_svd(np.zeros((3, 5)), 1e-12)] == [(3, 0), (0,), (0, 5)]
