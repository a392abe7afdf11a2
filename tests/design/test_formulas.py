"""Formulas as R and pandas users write them."""

import time

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import assert_same_fit, simulated

import sdrmodels as sdr

RNG = np.random.default_rng(5)
DATA = simulated(240, 4).assign(
    k=RNG.integers(1, 9, 240),
    f=RNG.choice(list("abc"), 240),
    g=RNG.choice(["u", "v"], 240),
    pos=RNG.gamma(3, size=240),
)
x1, x2, k, pos = (DATA[name] for name in ("x1", "x2", "k", "pos"))


def design(formula, data=DATA):
    fit = sdr.pls(formula, data, dimension=1)
    return pd.DataFrame(fit._fit.sample.rows.x, columns=fit.directions.index)


@pytest.mark.parametrize(
    "terms",
    [
        "x1 + f + x2",
        "f * g",
        "x1 * f",
        "x1:f",
        "f + f:g",
        "f / x1",
        "(x1 + x2 + g)^2",
        "x1 * x2 * f - x1:x2:f",
        "bs(x1, df=5) + poly(x2, 3)",
        "scale(x1):center(x2)",
        "C(k)",
        "C(f, contr.sum)",
        "C(f, Treatment('b'))",
        "C(f, levels=['c', 'a', 'b'])",
        "C(f, contr.poly) + np.log(pos)",
        "bs(x1, df=3) * g",
        "standardize(x1) + {x1 * x2}",
    ],
)
def test_columns_are_formulaics(terms):
    ours, theirs = (
        design(f"y ~ {terms}"),
        formulaic.model_matrix(terms, DATA).drop(columns="Intercept"),
    )
    ours.columns = ours.columns.str.strip("{}")
    assert sorted(ours) == sorted(theirs)
    assert_allclose(ours, theirs[ours.columns], atol=1e-12)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(k^2)", k**2),
        ("I(-x1^2)", -(x1**2)),
        ("I(k^-1)", 1 / k),
        ("I(2^k)", 2.0**k),
        ("sqrt(pos)", np.sqrt(pos)),
        ("exp10(x1)", 10**x1),
        ("log(pos, 2)", np.log2(pos)),
        ("log(pos, base = 10)", np.log10(pos)),
        ("I(x1 > 0 & x2 < 1)", (x1 > 0) & (x2 < 1)),
        ("I(!(x1 > 0) | k == 2L)", (x1 <= 0) | (k == 2)),
        ("I((x1 > 0) + (x2 > 0))", 1 * (x1 > 0) + (x2 > 0)),
        ("I(f %in% c('a', 'c'))", DATA["f"] != "b"),
        ("I(k %% 3 + k %/% 2)", k % 3 + k // 2),
        ("ifelse(f == 'a', x1, 0)", x1.where(DATA["f"] == "a", 0)),
        ("pmax(x1, 0)", x1.clip(0)),
        ("x1.clip(0)", x1.clip(0)),
        ("I((x1 - mean(x1)) / sd(x1))", (x1 - x1.mean()) / x1.std()),
        ("scale(x1, scale = FALSE)", x1 - x1.mean()),
        ("as.numeric(x1 > 1e-3)", x1 > 1e-3),
        ("poly(k, 2, raw = TRUE)", np.c_[k, k**2]),
        ("Q('x1')", x1),
        ("I(3 * k %/% 2 + 2 * k %% 3 + (2 * k) %% 3)", 3 * (k // 2) + 2 * (k % 3) + 2 * k % 3),
        ("I(k %in% 2:4)", k.between(2, 4)),
        ("I(1 < k < 4)", k.between(2, 3)),
        ("I(f not in ['a'])", DATA["f"] != "a"),
        ("I(factor(k) == '2')", k == 2),
        ("round(x1, digits = 1)", x1.round(1)),
        ("factor(g, labels = c('U', 'V'))", DATA["g"] == "v"),
        ("factor(f, labels = c('A', 'rest', 'rest'))", DATA["f"] != "a"),
    ],
)
def test_r_expressions(term, expected):
    assert_allclose(design(f"y ~ {term}"), np.reshape(expected, (240, -1)), atol=1e-12)


@pytest.mark.parametrize(
    ("formula", "same"),
    [
        ("y ~ x1 + f - 1", "y ~ x1 + f"),
        ("y ~ 0 + f + x1", "y ~ x1 + f"),
        ("y ~ x1 + factor(k)", "y ~ x1 + C(k)"),
        ("y ~ x1 + as.factor(k)", "y ~ x1 + C(k)"),
        ("y ~ x1 + relevel(f, ref = 'c')", "y ~ x1 + f"),
        ("y ~ x1 + relevel(factor(k), ref = '2')", "y ~ x1 + factor(k, levels = 1:8)"),
        ("cbind(u = y, v = pos) ~ x1 + x2", "y + pos ~ x1 + x2"),
        ("y ~ x1 + f:g", "y ~ x1 + f * g"),
        ("y ~ x1 + interaction(f, g)", "y ~ x1 + f * g"),
        ("y ~ g + x1 %in% g", "y ~ g * x1"),
        ("y ~ splines::bs(x1, degree = 2) + x2", "y ~ x1 + I(x1^2) + x2"),
        ("y ~ ns(x1, df = 3)", "y ~ cr(x1, knots=quantile(x1, c(1/3, 2/3)))"),
        ("y ~ x1 + cut(x2, c(-Inf, 0, Inf))", "y ~ x1 + I(x2 > 0)"),
        ("cbind(y, log(pos)) ~ x1 + x2", "y + log(pos) ~ x1 + x2"),
        ("scale(y) ~ . - k - f - g - pos", "y ~ x1 + x2 + x3 + x4"),
        ("y ~ x1 +\n    x2 + x1", "y ~ x1 + x2"),
    ],
)
def test_equivalent_formulas(formula, same):
    assert_allclose(sdr.sir(formula, DATA).eigenvalues, sdr.sir(same, DATA).eigenvalues, atol=1e-10)


def test_the_dot_leaves_out_what_is_used_otherwise():
    data = DATA.assign(use=True)
    assert sdr.sir("poly(y, 2) ~ .", data, weights="pos", groups="g", subset="use").terms == [
        "x1",
        "x2",
        "x3",
        "x4",
        "k",
        "f",
    ]


def test_a_series_is_a_column_only_if_it_has_the_columns_values():
    assert "pos" in sdr.sir("y ~ .", DATA, weights=1 / pos, subset=pos > 1).terms
    assert "pos" not in sdr.sir("y ~ .", DATA, weights=pos).terms
    with pytest.raises(ValueError, match="groups="):
        sdr.sir("y ~ x1 + x2", DATA, groups=k % 2 + 1).predict(DATA)


def test_large_integer_codes_stay_distinct():
    assert design("y ~ C(code)", DATA.assign(code=2**60 + k)).shape[1] == 7
    assert sdr.sir("factor(k) ~ x1 + x2", DATA).predict().dtype == int


def test_terms_keep_their_order_and_spelling():
    assert sdr.sir("y ~ x1:x2 + I(x3^2) + x1", DATA).terms == ["x1:x2", "I(x3^2)", "x1"]


def test_small_integers_do_not_overflow():
    data = DATA.assign(a=(k * 15).astype("int8"), b=(k + 100).astype("int8"))
    assert_allclose(design("y ~ a:b + I(a * b)", data), np.c_[k * 15 * (k + 100)].repeat(2, axis=1))


@pytest.mark.parametrize(
    ("name", "spelled"),
    [
        ("Sepal.Length", "Sepal.Length"),
        ("体重", "体重"),
        ("वज़न", "वज़न"),
        ("class", "class"),
        ("in", "in"),
        ("my var", "`my var`"),
        ("1", "`1`"),
        ("log", "log"),
        ("Intercept", "Intercept"),
        (7, "`7`"),
        ("a+b", "`a+b`"),
        ("np", "np"),
        ("C", "C"),
        ("µ", "µ"),
        ("2nd", "2nd"),
        ("it's", "`it's`"),
        ("T", "T"),
    ],
)
def test_any_column_name(name, spelled):
    data = DATA[["y", "x1", "pos"]].rename(columns={"pos": name})
    for formula, plain in [
        (f"x1 + log({spelled})", "x1 + log(pos)"),
        (f"x1 + {spelled}", "x1 + pos"),
        (".", "x1 + pos"),
    ]:
        fit = sdr.sir(f"y ~ {formula}", data)
        assert_same_fit(fit, sdr.sir(f"y ~ {plain}", DATA))
        assert_allclose(fit.predict(data), fit.fittedvalues)
    assert len(fit.test_coordinates(drop=[name])) == 1
    assert sdr.pls("y ~ .", data).params.index.is_unique


def test_a_name_is_never_code():
    data = DATA[["y", "x1", "pos"]].assign(**{"log(pos)": x2, "a`b) + 1/0": k})
    fit = sdr.sir("y ~ . - pos + log(pos)", data)
    assert fit.directions.index.is_unique
    assert len(fit.step(1e-9).predict(data)) == 240


def test_the_callers_variables_and_functions():
    C, I, power, extra = 3, np.eye(2), 2, x2.to_numpy()  # noqa: E741, F841

    def squash(values):
        return np.tanh(values)

    fit = sdr.sir("y ~ squash(x1) + I(x3^power * C + x4) + C(g) + extra", DATA)
    assert_same_fit(fit, sdr.sir("y ~ tanh(x1) + I(x3^2 * 3 + x4) + g + x2", DATA))
    with pytest.raises(ValueError, match="no column 'extra'"):
        fit.predict(DATA)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x1 + y", "response cannot also be"),
        ("log(pos) ~ x1 + x2:pos", "response cannot also be"),
        ("y ~ . - poss", "Did you mean pos"),
        ("y ~ X1", "Did you mean x1"),
        ("y ~ log(poss)", "Did you mean pos"),
        ("y ~ lg(pos)", "Did you mean log"),
        ("y - x1 ~ x2", r"I\(y - x1\)"),
        ("y ~ x1 | g", "groups="),
        ("y ~ x1 + (1 | g)", "groups="),
        ("y ~ x1 + x1^2", r"I\(x1\^2\)"),
        ("y ~ 2 * x1", r"I\(\)"),
        ("y ~ DATA$x1", "name alone"),
        ("y ~ x1 + offset(x2)", "subtract it"),
        ("y ~ s(x1)", "bs"),
        ("x1 + x2", "needs a response"),
        ("~ x1", "needs a response"),
        ("y ~ 1", "no predictors"),
        ("y ~ x1 +", "missing"),
        ("y ~ log(x1", "missing"),
        ("y ~ `x1", "backtick"),
        ("y ~ x1 x2", "backticks"),
        ("y ~ I(x1 +)", "not a valid expression"),
        ("y ~ mean(x1)", "one value for each row"),
        ("y ~ log(f)", r"Cannot evaluate log\(f\)"),
        ("y ~ log(x1)", r"log\(x1\) is infinite or undefined in \d+ rows"),
        ("y ~ log(k - 1)", "infinite or undefined"),
        ("cbind(y, f) ~ x1", "f holds classes"),
        ("y ~ C(f, levels=['a', 'b'])", "level 'c'"),
        ("y ~ poly(k, 9)", "distinct values"),
        ("y ~ I(x1 - mean(x1, 0.2))", "positional"),
        ("y ~ poly(x1, 2)[, 1]", "not supported"),
        (None, "must be text"),
    ],
)
def test_errors_name_the_cause(formula, message):
    with pytest.raises(sdr.SDRError, match=message):
        sdr.sir(formula, DATA)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ (.)^6", "100,000 interaction"),
        ("y ~ (.)^999999", "100,000 interaction"),
        ("y ~ . * . * . * .", "100,000 interaction"),
        ("y ~ " + "*".join(f"x{j}" for j in range(1, 41)), "100,000 interaction"),
        ("y ~ (.)^2", "5,050 predictor columns"),
        ("y ~ " + "(" * 5000 + "x1" + ")" * 5000, "50 deep"),
        ("y ~ " + "abs(" * 5000 + "x1" + ")" * 5000, "50 deep"),
        ("y ~ I(" + "-" * 5000 + "x1)", "Cannot evaluate"),
        ("y ~ I(x1 * 9^9^9^9)", "infinite"),
        ("y ~ poly(x1, 10^9)", "degree"),
        ("y ~ bs(x1, df=10^7)", "df"),
        ("y ~ " + ":".join(f"cut(x{j}, 50)" for j in range(1, 9)), "limit of 1,000,000"),
        ("y ~ C(x1)", "identifier"),
    ],
    ids=lambda text: text[:30],
)
def test_limits_are_refused_before_the_work(formula, message):
    data, start = simulated(500, 100), time.process_time()
    with pytest.raises(sdr.SDRError, match=message):
        sdr.sir(formula, data)
    # Far above the time taken; the refused work would take hours.
    assert time.process_time() - start < 20


def test_twenty_thousand_terms_written_out():
    data = simulated(30, 20_000)
    written = sdr.pls("y ~ " + " + ".join(data.columns[:-1]), data, dimension=2)
    assert_allclose(written.params, sdr.pls("y ~ .", data, dimension=2).params)
