"""Formulas as R and pandas users write them."""

import pickle
import re
import time

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import assert_same_fit, simulated

import sdrmodels as sdr
from sdrmodels._api.fitting import read
from sdrmodels._design.expressions.functions import FUNCTIONS
from sdrmodels._design.rows import RowOptions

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


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("(x3 + x1 + x2)^2", "x3 x1 x2 x3:x1 x3:x2 x1:x2"),
        ("(x3 + x1 + x2)^3 - x1", "x3 x2 x3:x1 x3:x2 x1:x2 x3:x1:x2"),
        ("(x2:x3 + x1)**2", "x2:x3 x1 x2:x3:x1"),
        ("x2 * x1 * x3", "x2 x1 x2:x1 x3 x2:x3 x1:x3 x2:x1:x3"),
        ("(x1 + x2) / x3", "x1 x2 x1:x2:x3"),
        ("x1 %in% x2", "x1:x2"),
        ("(x1 + x2) %in% (x3 + x4)", "x1:x3:x4 x2:x3:x4"),
        ("x1 * x2 %in% x3", "x1 x2:x3 x1:x2:x3"),
        ("x1 + x2 + -x1 - -x3", "x2 x3"),
        ("--x1 + x2:x1 + x1:x2", "x1 x2:x1"),
        ("I(f=='a') + I(f == \"a\") + I(`f` == 'a')", "I(f=='a')"),
        ("x1 + # x2 +\n abs(x3 # it's )\n)", "x1 abs(x3|)"),
    ],
)
def test_the_terms_and_their_order(terms, expected):
    found = sdr.pls(f"y ~ {terms}", DATA, dimension=1).terms
    assert found == [term.replace("|", " ") for term in expected.split()]


@pytest.mark.parametrize(
    ("term", "suffixes"),
    [
        ("relevel(factor(k %% 3 + 1), ref = 2)", "[T.1] [T.3]"),
        ("relevel(factor(k %% 3 + 2), ref = 2)", "[T.2] [T.4]"),
        ("relevel(factor(k %% 3 + 2), ref = '2')", "[T.3] [T.4]"),
        ("relevel(factor(k %% 3 + 2010), ref = 2012)", "[T.2010] [T.2011]"),
        ("relevel(f, 2)", "[T.a] [T.c]"),
        ("C(k %% 3 + 1, contr.treatment(3))", "[T.2] [T.3]"),
        ("C(k %% 3 + 1, contr.treatment(2))", "[T.1] [T.3]"),
        ("C(k %% 3, contr.treatment(3, base = 2))", "[T.0] [T.2]"),
        ("C(k %% 3, contr.treatment(base = 2))", "[T.0] [T.1]"),
        ("factor(k %% 3, levels = 2:0)", "[T.1] [T.0]"),
        ("poly(x1, x2, degree = 2)", "[1.0] [2.0] [0.1] [1.1] [0.2]"),
    ],
)
def test_base_levels_and_names(term, suffixes):
    assert list(design(f"y ~ {term}")) == [term + suffix for suffix in suffixes.split()]


def test_booleans_in_an_interaction():
    data = DATA.assign(b=k > 4)
    assert list(design("y ~ b:x1", data)) == ["b[False]:x1", "b[True]:x1"]
    assert list(design("y ~ b * x1", data)) == ["b", "x1", "b:x1"]
    fit = sdr.pls("y ~ b:x1", data, dimension=2)
    assert_allclose(fit.predict(data.assign(b=1 * data["b"])), fit.predict())


def test_step_keeps_the_term_that_holds_anothers_margin():
    # Without x2:f, the one column of x2:g would give its first level no slope.
    data = DATA.assign(y=x1 + 3 * x2 * (DATA["g"] == "v") + DATA["x3"] / 10)
    fit = sdr.pls("y ~ x1 + x2:f + x2:g", data, dimension=5)
    assert fit.test_coordinates().loc["x2:f", "pvalue"] > 1e-6
    assert fit.step(1e-6).terms == ["x1", "x2:f", "x2:g"]


@pytest.mark.parametrize("dtype", ["int8", "Int64", object])
def test_integers_become_text_as_in_pandas_and_never_overflow(dtype):
    def is_one(values):
        return values.astype(str) == "1"

    def power(values):
        return values**30

    data = DATA.assign(k=k.astype(dtype))
    fit = sdr.pls("y ~ is_one(k) + I((k // 2).map(str) == '1') + power(k)", data, dimension=1)
    assert_allclose(fit._fit.sample.rows.x, np.c_[k == 1, k // 2 == 1, k**30.0])
    assert_allclose(fit.predict(DATA.assign(k=k * 1.0)), fit.predict())


def test_numbers_read_as_text_are_not_joined():
    data = DATA.assign(a=k.astype(str), b=(k + 1).astype(str))
    with pytest.raises(sdr.SDRError, match="a holds numbers as text"):
        design("y ~ C(a + b)", data)


@pytest.mark.parametrize("unit", ["s", "us", "ns", "date", "zone"])
def test_a_date_is_its_days_in_any_unit(unit):
    dates = pd.to_datetime(18_000 + k, unit="D")
    stored = {"date": lambda: dates.dt.date, "zone": lambda: dates.dt.tz_localize("UTC")}
    data = DATA.assign(day=stored.get(unit, lambda: dates.dt.as_unit(unit))())
    formula = "y ~ as.numeric(day) + scale(day, scale = FALSE) + I(day > '2019-04-18')"
    assert_allclose(design(formula, data), np.c_[18_000 + k, k - k.mean(), k > 4], atol=1e-9)


def test_text_is_read_in_a_dates_own_zone_or_frequency():
    hours = pd.Series(pd.date_range("2020-01-04", periods=240, freq="h", tz="America/New_York"))
    months = pd.Series(pd.period_range("2020-01", periods=12, freq="M").repeat(20))
    data = DATA.assign(t=hours, month=months)
    for condition, rows in [
        ("t >= '2020-01-06'", 192),
        ("as.Date(t) == '2020-01-06'", 24),
        ("!(as.Date(t) %in% c('2020-01-05', '2020-01-06'))", 192),
        ("month == '2020-03-15'", 20),
    ]:
        assert sdr.pls("y ~ x1", data, subset=condition, dimension=1).nobs == rows
    expected = (hours + pd.DateOffset(months=1)).dt.day
    assert_allclose(
        design("y ~ I((t + pd.DateOffset(months=1)).dt.day)", data).iloc[:, 0], expected
    )


def test_a_position_counts_a_categoricals_unused_levels():
    data = DATA.assign(f=pd.Categorical(DATA["f"], ["none", "a", "b", "c"]))
    assert list(design("y ~ relevel(f, 3)", data)) == ["relevel(f, 3)[T.a]", "relevel(f, 3)[T.c]"]


def test_a_columns_name_is_not_taken_for_a_comment():
    data = DATA.assign(**{"x1#2": x2})
    assert list(design("y ~ `x1#2` # a comment", data)) == ["x1#2"]
    with pytest.raises(sdr.SDRError, match="starts a comment"):
        design("y ~ x1#2 + x3", data)


@pytest.mark.parametrize(
    ("formula", "same"),
    [
        ("y ~ x1 * f + np.log(pos)", "y ~ x1 + f + np.log(pos) + x1:f"),
        ("y + pos ~ 0 + (x1 + x2)^2", "cbind(y, pos) ~ x1 * x2"),
        ("y ~ {(x1 + 1)**2} + I((x2 > 0) & (k < 3))", "y ~ I((x1 + 1)^2) + I(x2 > 0 & k < 3)"),
        ("y ~ `a:b` + abs(`a:b`) + C(f, contr.sum)", "y ~ x1 + abs(x1) + C(f, contr.sum)"),
    ],
)
def test_a_formula_object(formula, same):
    data = DATA.assign(**{"a:b": x1})
    assert_allclose(design(formulaic.Formula(formula), data), design(same))
    shown = sdr.pls(formulaic.Formula(formula), data, dimension=1).formula
    assert_allclose(design(shown, data), design(same))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ I((x1 + 1)^2)", r"Pass the formula as text, or write \*\*"),
        ("y ~ I(((x1 > 0) & (k < 3)) == 0)", "each comparison in brackets"),
        ("y ~ x1 | g", "one part on each side"),
        ("x1 + x2", "needs a response"),
        ("y ~ 2:x1", "number 2"),
    ],
)
def test_a_formula_object_that_cannot_be_read_safely(formula, message):
    with pytest.raises(sdr.SDRError, match=message):
        sdr.sir(formulaic.Formula(formula), DATA)


INTERNALS = re.compile(
    r"ufunc|dtype|ndarray|Series|NoneType|object|<class|<lambda>|\b_[a-z]|positional|operand"
    r"|keyword|Traceback|broadcast|\x1b|\n"
)


def test_no_error_shows_pythons_internals():
    rng, refused = np.random.default_rng(0), 0
    arguments = ["x1", "f", "k", "x1 > 0", "2", "'a'", "c(1, 2)", "bs(x1)", "factor(k)", "df = x2"]
    operators = ["+", "-", "/", "^", "%%", "%in%", "%*%", ":", "&", "<", "==", "in", "is", ">>"]
    terms = [
        f"{name}({', '.join(rng.choice(arguments, count))})"
        for name in [*FUNCTIONS, "np.log", "x1.clip", "f.str.len"]
        for count in (1, 2, 2, 3)
    ]
    for operator in operators * 8:
        terms.append(f"I({rng.choice(arguments)} {operator} {rng.choice(arguments)})")
    pieces = [*"()[]{}`'~|*/:^-+%.,#! ", "x1", "f", "2", "%in%", "log"]
    terms += ["".join(rng.choice(pieces, rng.integers(1, 7))) for _ in range(600)]
    for term in terms:
        try:
            read(f"y ~ {term}", DATA, RowOptions())
        except sdr.SDRError as error:
            refused += 1
            assert not INTERNALS.search(str(error)), term
    assert refused > 500


def test_what_the_users_function_raises_is_passed_on():
    def positive(values):
        raise ValueError("Only positive values.")

    with pytest.raises(sdr.SDRError, match="positive says: Only positive values"):
        sdr.sir("y ~ positive(x1)", DATA)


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
        ("y ~ x1 + (1 | g)", "pass cluster="),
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
        ("y ~ I(x1 - mean(x1, 0.2))", r"It is written mean\(x\)"),
        ("y ~ max(x1, x2)", r"pmax\(a, b\)"),
        ("y ~ quantile(x1)", "one value for each row"),
        ("y ~ I(x1 > quantile(x1)[2])", "R counts a subscript from 1"),
        ("y ~ I(k & 1)", r"k != 0"),
        ("y ~ I(~k)", r"k != 0"),
        ("y ~ 1/x1", r"I\(1 / x\)"),
        ("y ~ (x1 + 1)^2", r"I\(x1\^2\)"),
        ("(y + pos) ~ x1", "For arithmetic"),
        ("y ~ x1 ~ x2", "one tilde"),
        ("y ~ x1 + () x2", "unexpected"),
        ("y ~ 'x1'", "backticks"),
        ("y ~ log(length)", "no column 'length'"),
        ("y ~ sqrt(pos, x1)", r"sqrt\(x\)"),
        ("y ~ cr(x1, df=1)", "at least 2"),
        ("y ~ C(f, contr.sum(4))", "for 4 levels, and it has 3"),
        ("y ~ relevel(f, 7)", "not among the levels"),
        ("y ~ C(f:g)", r"interaction\(f, g\)"),
        ("y ~ x1.apply(lambda v: v)", "outside the formula"),
        ("y ~ I(x1 if k else x2)", "ifelse"),
        ("y ~ I(k %in% 1:1e9)", "10,000,000 steps"),
        ("y ~ as.Date(f)", "needs its format"),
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


def test_a_callers_lazy_imports():
    names = {"sdr": sdr, "data": simulated(), "__name__": "script"}
    code = "lazy import numpy as xp\nlazy from scipy.special import expit\n"
    exec(code + "fit = sdr.sir('y ~ xp.sin(x1) + expit(x2)', data, dimension=1)", names)
    expected = sdr.sir("y ~ sin(x1) + plogis(x2)", names["data"], dimension=1).predict()
    assert_allclose(pickle.loads(pickle.dumps(names["fit"])).predict(names["data"]), expected)
