"""Seeded properties over random frames and formulas."""

import warnings
from unittest import mock

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import METHODS, assert_same_fit

import sdrmodels as sdr

TERMS = [
    "a",
    "b",
    "k",
    "f",
    "flag",
    "log(pos)",
    "I(a^2)",
    "a:b",
    "f:pos",
    "bs(c, df=4)",
    "scale(d)",
    "poly(e, 2)",
]
formulas = st.lists(st.sampled_from(TERMS), min_size=2, max_size=5, unique=True).map(
    lambda t: "y ~ " + " + ".join(t)
)


@st.composite
def frames(draw, least=120):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(st.integers(least, 300))
    data = pd.DataFrame(rng.standard_normal((n, 5)), columns=list("abcde"))
    data = data.assign(
        pos=rng.gamma(2, size=n),
        k=rng.integers(9, size=n),
        f=rng.choice(list("uvw"), n),
        flag=rng.random(n) < 0.4,
    )
    data["y"] = (data["a"] + data["b"] ** 2 + rng.standard_normal(n)).round(
        draw(st.sampled_from([0, 1, 12]))
    )
    for name in draw(st.lists(st.sampled_from(["y", "a", "f", "pos"]), max_size=2)):
        data[name] = data[name].mask(rng.random(n) < 0.05)
    return data


@given(
    frames(),
    formulas,
    st.sampled_from(["sir", "directional", "iht", "cume", "pls scaled"]),
    st.integers(16, 90),
)
def test_presentation_changes_nothing(data, formula, name, block):
    expected = METHODS[name](formula, data, dimension=1)
    expected.summary()
    shuffled = data.sample(frac=1, random_state=block).sample(frac=1, axis=1, random_state=block)
    shuffled = shuffled.set_axis(np.arange(len(data)) % 7).convert_dtypes(
        dtype_backend=["pyarrow", "numpy_nullable"][block % 2]
    )
    with mock.patch("sdrmodels._core.sample._block_rows", lambda width, long: block):
        assert_same_fit(METHODS[name](formula, shuffled, dimension=1), expected, 1e-6)


@given(frames(), formulas, st.integers(-8, 8), st.floats(-1e3, 1e3))
def test_units_change_nothing(data, formula, power, offset):
    changed = data.assign(
        a=data["a"] * 10.0**power,
        c=data["c"] * 3 + offset,
        k=data["k"] + offset,
        y=np.exp(data["y"] / 9),
    )
    first, second = (sdr.sir(formula, one, slices=5) for one in (data, changed))
    assert_allclose(second.eigenvalues, first.eigenvalues, atol=1e-8)
    assert_allclose(
        second.test_coordinates()["statistic"], first.test_coordinates()["statistic"], rtol=1e-6
    )


@given(frames(), formulas.filter(lambda text: "bs" not in text), st.integers(2, 9))
def test_integer_weights_are_repeated_rows(data, formula, slices):
    weights = data["k"].to_numpy() % 4
    weighted = sdr.sir(formula, data, slices=slices, weights=weights)
    assert_allclose(
        weighted.eigenvalues,
        sdr.sir(formula, data.loc[data.index.repeat(weights)], slices=slices).eigenvalues,
        atol=1e-10,
    )


PIECES = [
    *TERMS,
    *"y.+-*:/^()~|,`'01 2",
    "I(",
    "C(",
    "log(",
    "%in%",
    "typo",
    "TRUE",
    "cbind(",
    "[",
    "{",
    "}",
    "=",
]


def works_or_explains(name, formula, data, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sdr.SDRWarning)
        try:
            fit = METHODS[name](formula, data, **options)
            text, indices = str(fit.summary()), fit.transform()
            predicted = fit.predict()
        except sdr.SDRError as error:
            assert len(str(error)) > 20
            return
    assert " nan" not in text
    assert np.isfinite(indices.to_numpy()).all()
    assert predicted.notna().all(axis=None)


@settings(max_examples=300)
@given(
    frames(),
    st.lists(st.sampled_from(PIECES), max_size=7),
    st.sampled_from(["y ~ ", "y ~ a + ", "y ~ I(", ""]),
)
def test_any_formula_works_or_gets_our_error(data, pieces, start):
    works_or_explains("sir", start + "".join(pieces) + ")" * start.endswith("("), data)


@settings(max_examples=300)
@given(
    frames(least=12),
    st.integers(0, 40),
    formulas,
    st.sampled_from(list(METHODS)),
    st.sampled_from(["y", "flag", "f", "k", "cbind(y, e)"]),
    st.sampled_from([None, "k", "pos"]),
    st.sampled_from([None, 1, 2]),
)
def test_any_tiny_frame_works_or_gets_our_error(
    data, rows, formula, name, response, weights, dimension
):
    works_or_explains(
        name, response + formula[1:], data[:rows], weights=weights, dimension=dimension
    )
