"""The score test that pcr and pls give to a term of many columns."""

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from support import assert_level, frame

import sdrmodels as sdr


def walks(rng, n, k):
    return rng.standard_normal((n, k)).cumsum(axis=1)


def dense_pvalue(x, others, y, w):
    n, w = len(y), w / w.mean()
    root = np.sqrt(w)[:, None]

    def standardized(values):
        centred = values - w @ values / n
        return root * centred / np.sqrt(w @ centred**2 / n)

    basis = np.c_[root / np.sqrt(n), np.linalg.svd(standardized(others))[0][:, : others.shape[1]]]
    held = np.cumsum(np.linalg.svd(standardized(others), compute_uv=False) ** 2)
    basis = basis[:, : max(n // 2, 2 + np.argmax(held >= 0.999 * held[-1]))]
    hat = basis @ basis.T
    u, e = (one - hat @ one for one in (standardized(x), standardized(y)))
    variances = np.linalg.svd(u, compute_uv=False) ** 2 / n
    ridge = 0
    if x.shape[1] > n / 5:
        ridge = optimize.brentq(lambda r: (variances / (variances + r)).sum() - n / 5, 1e-9, 1e3)
    pairs = u @ np.linalg.solve(u.T @ u / n + ridge * np.eye(x.shape[1]), u.T) * (e @ e.T) / n
    gram = pairs / np.sqrt(np.outer(1 - hat.diagonal(), 1 - hat.diagonal()))
    s1, between = gram.trace(), gram - np.diag(gram.diagonal())
    s2, s3 = (np.linalg.matrix_power(between, k).trace() for k in (2, 3))
    nu = s2**3 / s3**2
    return stats.chi2.sf(nu + (pairs.sum() - s1) * s2 / s3, nu)


@pytest.mark.parametrize(("k", "others"), [(8, 2), (40, 2), (150, 2), (8, 45), (150, 50)])
def test_against_the_dense_formula(k, others):
    rng = np.random.default_rng(k + others)
    x, z, w = walks(rng, 60, k), walks(rng, 60, others), rng.uniform(0.5, 2, 60)
    y = rng.standard_normal((60, 2)) + x[:, [2]] / 5 + z[:, [0]]
    fit = sdr.pcr("y ~ x + z", {"y": y, "x": x, "z": z}, dimension=2, weights=w)
    assert_allclose(fit.test_coordinates(drop="x")["pvalue"], dense_pvalue(x, z, y, w), rtol=1e-5)


@pytest.mark.parametrize(("n", "k"), [(60, 50), (200, 20)])
def test_level_where_hotellings_test_fails(n, k):
    rng, rejections = np.random.default_rng(3), []
    for _ in range(150):
        z = 3 * rng.standard_normal(n)
        data = {"y": z / 3 + rng.standard_normal(n), "X": rng.standard_normal((n, k)), "z": z}
        tests = sdr.pcr("y ~ X + z", data, dimension=1).test_coordinates(drop="X")
        rejections.append(tests["pvalue"].iloc[0] < 0.05)
    assert_level(rejections)


@pytest.mark.parametrize(
    ("n", "k", "scored"), [(30, 3, False), (30, 4, True), (200, 10, False), (200, 11, True)]
)
def test_the_summary_says_which_terms_have_it(n, k, scored):
    rng = np.random.default_rng(0)
    data = {"y": rng.standard_normal(n), "X": walks(rng, n, k)}
    assert (
        "A score test" in " ".join(str(sdr.pls("y ~ X", data, dimension=1).summary()).split())
    ) == scored


def test_a_wide_neighbours_effect_is_not_put_down_to_the_term():
    rng = np.random.default_rng(4)

    def pvalue(others):
        z = rng.standard_normal((60, others))
        data = {"y": 2 * z[:, 0] + rng.standard_normal(60), "Z": z}
        data["A"] = rng.standard_normal((60, 50)) + z[:, :1]
        return sdr.pls("y ~ A + Z", data, dimension=2).test_coordinates(drop="A")["pvalue"].iloc[0]

    assert_level([pvalue(45) < 0.05 for _ in range(60)])
    with pytest.raises(sdr.SDRError, match="cannot be tested"):
        pvalue(100)


def test_on_dask():
    rng = np.random.default_rng(0)
    data = frame(walks(rng, 100, 12), rng.standard_normal(100))
    lazy, held = (
        sdr.pls("y ~ .", one, dimension=2).test_coordinates(keep="x1")
        for one in (dd.from_pandas(data, 3), data)
    )
    assert_allclose(lazy, held, rtol=1e-7)
