"""Data as users bring them, for fitting and for predicting."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from statsmodels.datasets import longley
from support import KERNEL, arrays, assert_same_fit, assert_same_tests, dataset, frame, simulated

import sdrmodels as sdr

RNG = np.random.default_rng(6)
DATA = simulated(200, 3).assign(
    k=RNG.integers(1, 5, 200), b=RNG.random(200) < 0.5, f=RNG.choice(list("abc"), 200)
)
CLEAN = sdr.sir("y ~ .", DATA)
GAPS = np.arange(200) % 17 == 0


@pytest.mark.parametrize(
    "convert",
    [
        lambda data: data.convert_dtypes(),
        lambda data: data.convert_dtypes(dtype_backend="pyarrow"),
        lambda data: data.astype(object),
        lambda data: data.astype({"f": "category"}),
        lambda data: data.astype({"f": pd.CategoricalDtype(["a", "unused", "b", "c"])}),
        lambda data: data.astype({"x1": "Sparse[float64]", "k": "Sparse[float64]"}),
        lambda data: data.assign(x1=data["x1"].map(Decimal, na_action="ignore")),
        lambda data: data.set_axis([0] * len(data)),
        lambda data: data.set_index([data["k"], data["f"]]),
        lambda data: data.to_dict("list"),
        lambda data: {name: data[name].to_numpy() for name in data},
        lambda data: polars.from_pandas(
            data.convert_dtypes().assign(x1=data["x1"]), nan_to_null=False
        ),
        lambda data: polars.from_pandas(data.convert_dtypes()).with_columns(
            polars.col("f").cast(polars.Enum(list("abc")))
        ),
        lambda data: pyarrow.table(data.convert_dtypes()),
    ],
)
@pytest.mark.parametrize("column", [None, "y", "x1", "k", "b", "f"])
def test_containers_and_dtypes(convert, column):
    data = DATA.assign(**{column: DATA[column].mask(GAPS)}) if column else DATA
    fit = sdr.sir("y ~ .", convert(data))
    assert_same_fit(fit, sdr.sir("y ~ .", DATA[~GAPS]) if column else CLEAN)
    missing = GAPS if column not in (None, "y") else np.zeros(200, bool)
    predicted = CLEAN.predict(convert(data)).to_numpy()
    assert_allclose(predicted, CLEAN.fittedvalues.mask(missing))


def test_a_categorical_of_numbers_beside_numbers_is_a_factor():
    data = DATA[["y", "x1", "x2", "k"]].astype({"k": "category"})
    assert_same_fit(sdr.sir("y ~ .", data), sdr.sir("y ~ x1 + x2 + C(k)", DATA))


def test_one_mask_for_all_missing_values():
    data = DATA.assign(w=1.5 + DATA["x3"].abs(), g=DATA["b"].astype(object))
    complete = data[4:]
    for row, name in enumerate(["y", "x1", "w", "g"]):
        data.loc[row, name] = np.nan
    formula, options = "y ~ scale(x1) + I(x1 > 1) + x2", {"weights": "w", "groups": "g"}
    fit = sdr.sir(formula, data, **options)
    assert_same_fit(fit, sdr.sir(formula, complete, **options))
    assert "196 (4 dropped)" in str(fit.summary())
    assert fit.fittedvalues.index.equals(complete.index)
    with pytest.raises(ValueError, match=r"missing values in .*x1 \(1 row\)"):
        sdr.sir(formula, data, missing="raise")


def test_a_level_that_only_dropped_rows_have_is_ignored():
    data = DATA.assign(f=DATA["f"].mask(GAPS, "gone"), x1=DATA["x1"].mask(GAPS))
    assert_same_fit(sdr.sir("y ~ .", data), sdr.sir("y ~ .", DATA[~GAPS]))


@pytest.mark.parametrize(
    "subset",
    [
        DATA["k"] > 1,
        (DATA["k"] > 1)[::-1],
        (DATA["k"] > 1).tolist(),
        np.flatnonzero(DATA["k"] > 1),
        "k > 1",
        "use",
    ],
)
def test_subset(subset):
    data = DATA.assign(use=DATA["k"] > 1, x1=DATA["x1"].where(DATA["k"] > 1, np.inf))
    assert_same_fit(
        sdr.sir("y ~ x1 + x2 + f", data, subset=subset),
        sdr.sir("y ~ x1 + x2 + f", DATA[DATA["k"] > 1]),
    )


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("k == 1 | x3 > 0", (DATA["k"] == 1) | (~GAPS & (DATA["x3"] > 0))),
        ("!(x3 > 0)", ~GAPS & (DATA["x3"] <= 0)),
        ("f != 'a'", ~GAPS & (DATA["f"] != "a")),
        ("!is.na(x3)", ~GAPS),
    ],
)
def test_a_condition_has_three_valued_logic(condition, expected):
    data = DATA.assign(x3=DATA["x3"].mask(GAPS), f=DATA["f"].mask(GAPS))
    assert sdr.sir("y ~ x1 + x2", data, subset=condition).fittedvalues.index.equals(
        data.index[expected]
    )


def test_a_series_of_weights_goes_by_its_index():
    weights = pd.Series(RNG.gamma(3, size=200))
    assert_same_fit(
        sdr.sir("y ~ .", DATA, weights=weights[::-1]),
        sdr.sir("y ~ .", DATA, weights=weights.to_numpy()),
    )


@pytest.mark.parametrize(
    "convert", [lambda y: y, lambda y: y.astype(str), lambda y: y.astype("category")]
)
def test_classes(convert):
    y = convert(DATA["y"] > 0.5)
    fit = sdr.sir("y ~ .", DATA.assign(y=y))
    assert fit.slice_sizes.tolist() == [(DATA["y"] <= 0.5).sum(), (DATA["y"] > 0.5).sum()]
    assert (fit.predict(DATA) == y).mean() > 0.1 + y.value_counts(normalize=True).max()
    assert_allclose(fit.predict_proba(DATA).sum(axis=1), 1)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            {"x1": DATA["x1"].map(lambda v: f"{v:.2f}".replace(".", ","))},
            {},
            r"x1 holds numbers as text, such as '-0,",
        ),
        ({"k": DATA["k"].map("{}%".format)}, {}, "k holds numbers as text, such as '1%'"),
        (
            {"x1": DATA["x1"].astype(object).mask(GAPS, "n/a")},
            {},
            "x1 holds numbers as text, such as 'n/a'",
        ),
        ({"k": [f"{k % 30} kg" for k in range(200)]}, {}, "k holds numbers as text"),
        ({"y": DATA["y"].astype(str)}, {}, "y holds numbers as text"),
        ({"f": DATA["f"].mask(GAPS, "a ")}, {}, "differ only in spaces"),
        ({"id": [f"case {k}" for k in range(200)]}, {}, "id has 200 different values.*identifier"),
        *(
            ({"day": pd.date_range("2020", periods=200).strftime(form)}, {}, "day holds dates or")
            for form in ("%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y %H:%M", "%d %b %Y", "%B %d, %Y")
        ),
        ({"x1": DATA["x1"].abs().round(2).astype(str).mask(GAPS, "<0.1")}, {}, "such as '<0.1'"),
        ({"k": (DATA["k"] / 2).astype(str).mask(GAPS, "<0.5")}, {}, "such as '<0.5'"),
        ({"k": DATA["k"].astype(str).mask(GAPS, "3-4")}, {}, "such as '3-4'"),
        ({"day": pd.date_range("2020", periods=200)}, {}, "day holds date"),
        ({"day": pd.date_range("2020", periods=200).date}, {}, "day holds date"),
        ({"day": pd.period_range("2020", periods=200, freq="D")}, {}, "day holds date"),
        ({"z": DATA["x1"] * 1j}, {}, "z holds complex"),
        ({"z": [{1: 2}] * 200}, {}, "z holds"),
        ({"x2": DATA["x2"].mask(GAPS, np.inf)}, {}, "x2 is infinite or undefined in 12 rows"),
        ({"x2": DATA["x2"] * 1e200}, {}, "overflow"),
        ({"y": 0.1}, {}, "response y is constant"),
        ({"y": "a"}, {}, "response y is constant"),
        ({"x3": np.nan}, {}, r"no rows.*x3 \(200 rows\)"),
        ({}, {"subset": np.zeros(200, bool)}, "no rows"),
        ({}, {"subset": np.arange(200) < 5}, "ridge.*sparse_sir"),
        ({}, {"subset": "f"}, "True or False"),
        ({}, {"weights": "x1"}, "not negative"),
        ({}, {"weights": "f"}, "weights must be numeric"),
        ({}, {"weights": [1, 2]}, "200 rows"),
        ({}, {"weights": pd.Series(1.0, range(1, 201))}, "index does not match"),
        ({}, {"groups": "F"}, "Did you mean f"),
        ({}, {"groups": ["b", "F"]}, "Did you mean f"),
        ({}, {"missing": "none"}, "missing must be"),
        ({}, {"dimension": 8}, "at most 7"),
        ({}, {"dimension": 1.5}, "whole number"),
        ({}, {"pooled": "no"}, "True or False"),
        ({}, {"ridge": -1}, "ridge"),
    ],
)
def test_errors_name_the_cause(change, options, message):
    with pytest.raises(sdr.SDRError, match=message):
        sdr.sir("y ~ .", DATA.assign(**change), **options)


@pytest.mark.parametrize(
    "levels",
    [
        ["<=20", "20-50", ">50"],
        ["1", "2", "3+"],
        ["0", "1-2", ">2"],
        ["<$10", "$10 to $20", ">$20"],
    ],
)
def test_bins_are_a_factor(levels):
    binned = DATA.assign(f=DATA["f"].map(dict(zip("abc", levels, strict=True))))
    assert_allclose(sdr.sir("y ~ .", binned).test_coordinates(), CLEAN.test_coordinates())


@pytest.mark.parametrize("dtype", [object, "category"])
class TestTwins:
    composed, decomposed = "caf\u00e9", "cafe\u0301"

    def spelled(self, first, second, dtype):
        names = np.where(GAPS, first, second)
        return DATA.assign(f=DATA["f"].mask(DATA["f"] == "c", names).astype(dtype))

    def test_unicode_forms_are_one_level(self, dtype):
        mixed = self.spelled(self.composed, self.decomposed, dtype)
        fit = sdr.sir("y ~ .", mixed)
        assert_same_fit(fit, CLEAN)
        assert_allclose(fit.predict(mixed), CLEAN.fittedvalues)
        assert_same_fit(*(sdr.sir("y ~ x1 + x2", one, groups="f") for one in (mixed, DATA)))
        for name in (self.composed, self.decomposed):
            assert sdr.sir("y ~ x1", mixed, subset=f"f == '{name}'").nobs == sum(DATA["f"] == "c")

    def test_classes_come_back_as_they_were_spelled(self, dtype):
        data = self.spelled(self.decomposed, self.decomposed, dtype)
        assert set(sdr.sir("f ~ x1", data).predict_proba()) == set(data["f"])

    def test_case_draws_a_warning(self, dtype):
        data = self.spelled("Tea", "tea", dtype)
        for formula, options in [("y ~ f", {}), ("f ~ x1", {}), ("y ~ x1", {"groups": "f"})]:
            with pytest.warns(sdr.SDRWarning, match="'Tea' and 'tea', which differ only in case"):
                sdr.sir(formula, data, **options)
        assert len(sdr.sir("y ~ C(f)", data).directions) == 3


def test_dropping_most_rows_is_announced():
    data = simulated(100, 30)
    data.loc[:59, "x7"], data.loc[55:74, "x2"] = np.nan, np.nan
    blame = r"75 rows were dropped for missing values, in x7 \(60 rows\), x2 \(20 rows\)"
    with pytest.warns(sdr.SDRWarning, match=f"Only 25 of 100 rows are fitted. {blame}"):
        sdr.pls("y ~ .", data)
    with pytest.warns(sdr.SDRWarning), pytest.raises(sdr.SDRError, match=f"for 25 rows.*{blame}"):
        sdr.sir("y ~ .", data)


def test_groups_from_several_columns():
    data = DATA.assign(f=DATA["f"].mask(GAPS))
    joined = data["b"].astype(str) + data["f"]
    expected = sdr.sir("y ~ x1 + x2 + x3 + k", data, groups=joined)
    for groups in (["b", "f"], ("b", "f"), data[["b", "f"]]):
        fit = sdr.sir("y ~ .", data, groups=groups)
        assert_same_fit(fit, expected)
        assert_allclose(fit.predict(data), expected.predict(data, groups=joined))
        assert "6 (b, f)" in str(fit.summary())
    arrays = [data["b"].to_numpy(), data["f"].to_numpy()]
    assert_same_fit(sdr.sir("y ~ x1 + x2 + x3 + k", data, groups=arrays), expected)


def test_cume_goes_by_the_order_of_classes():
    grade = pd.qcut(DATA["y"], 4, ["poor", "fair", "good", "best"])
    data = DATA.assign(grade=grade, code=grade.cat.codes)
    expected = sdr.cume("code ~ x1 + x2 + x3", data)
    for response in ("grade", "ordered(code)"):
        assert_same_fit(sdr.cume(f"{response} ~ x1 + x2 + x3", data), expected)
    assert sdr.cume("grade ~ x1 + x2", data).bootstrap(5).n_resamples == 5
    with pytest.raises(sdr.SDRError, match="numeric, ordered or two-class"):
        sdr.cume("factor(code) ~ x1", data)


def test_other_bad_tables():
    for data, message in [
        (pd.concat([DATA, DATA["x1"]], axis=1), "more than one column named 'x1'"),
        (DATA[:0], "no rows"),
        (DATA.to_numpy(), "sdrmodels.sklearn"),
        (DATA.set_index("y"), "reset_index"),
    ]:
        with pytest.raises(sdr.SDRError, match=message):
            sdr.sir("y ~ .", data)
    with pytest.raises(sdr.SDRError, match="slice has one row"):
        sdr.save("y ~ .", DATA.assign(y=np.arange(200) == 0))


@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize("name", KERNEL)
def test_aliased_columns_are_left_out(name, offset):
    data = simulated(200, 3)
    data.iloc[:, :3] += offset
    with pytest.warns(sdr.SDRWarning, match=": copy, sum, one") as caught:
        fit = KERNEL[name](
            "y ~ .",
            data.assign(copy=data["x2"], sum=data["x1"] - 3.3 * data["x3"], one="a"),
            dimension=2,
        )
    assert caught[0].filename == __file__
    clean = KERNEL[name]("y ~ .", data, dimension=2)
    assert_allclose(fit.directions, np.vstack([clean.directions, np.zeros((3, 2))]), atol=1e-7)
    assert_allclose(fit.test_coordinates()[:3], clean.test_coordinates(), rtol=1e-6)
    assert fit.test_coordinates()["df"].iloc[3:].tolist() == [0, 0, 0]
    assert "copy, sum, one" in " ".join(str(fit.summary()).split())


@pytest.mark.parametrize("name", KERNEL)
class TestNumerics:
    # On a grid, so that adding 1e9 loses nothing.
    x, y = (np.round(values * 2**20) / 2**20 for values in arrays(simulated(400, 4)))

    def test_offsets_and_scales(self, name):
        clean = KERNEL[name]("y ~ .", frame(self.x, self.y))
        for x, y in [(self.x + 1e9, self.y + 1e9), (self.x * [1e-9, 1e9, 1, 1e-4], self.y)]:
            assert_same_fit(KERNEL[name]("y ~ .", frame(x, y)), clean, 1e-6)

    def test_condition_number_of_ten_million(self, name):
        left, right = (
            np.linalg.qr(np.random.default_rng(k).standard_normal((4, 4)))[0] for k in (1, 2)
        )
        clean, mixed = (
            KERNEL[name]("y ~ .", frame(x, self.y))
            for x in (self.x, self.x @ (left * np.logspace(0, -7, 4)) @ right)
        )
        assert_allclose(mixed.eigenvalues, clean.eigenvalues, rtol=1e-6, atol=1e-9)
        assert_allclose(mixed.test_dimension(), clean.test_dimension(), rtol=1e-6, atol=1e-7)


def test_raw_polynomial_of_degree_six():
    data = simulated(500, 2).assign(x1=lambda d: 12 + d["x1"])
    raw, orthogonal = (sdr.sir(f"y ~ poly(x1, 6{more}) + x2", data) for more in (", raw=TRUE", ""))
    assert_allclose(raw.eigenvalues, orthogonal.eigenvalues, rtol=1e-6)
    assert_same_tests(raw, orthogonal, 1e-6)


def test_longley():
    data = longley.load_pandas().data
    x = data.drop(columns="TOTEMP")
    orthogonal = frame(np.linalg.qr(x - x.mean())[0], data["TOTEMP"])
    fits = sdr.sir("TOTEMP ~ .", data, slices=3), sdr.sir("y ~ .", orthogonal, slices=3)
    assert_allclose(*(fit.eigenvalues for fit in fits), atol=1e-10)
    assert_allclose(*(fit.test_dimension("robust") for fit in fits), rtol=1e-6)


class TestNewData:
    fit = sdr.sir(
        "y ~ bs(x1, df=4) + scale(x2) + poly(x3, 2) + C(k) + b + f + I(x2^2 / x2.std())",
        DATA,
        dimension=2,
    )

    def test_one_row_in_any_form(self):
        row, expected = DATA.drop(columns="y").iloc[3], self.fit.fittedvalues[3]
        for one in (
            row,
            row.to_frame().T,
            row.to_dict(),
            DATA.iloc[[3], ::-1],
            {k: [v] for k, v in row.items()},
        ):
            assert self.fit.predict(one).item() == pytest.approx(expected)

    def test_index_order_and_gaps(self):
        new = (
            DATA[:6]
            .set_axis(list("cbaabc"))
            .assign(x2=DATA["x2"][:6].mask(lambda v: v.index == 2).to_numpy())
        )
        expected = self.fit.transform()[:6].set_axis(new.index)
        expected.iloc[2] = np.nan
        assert_frame_equal(self.fit.transform(new), expected)
        assert self.fit.predict(new[:0]).empty
        assert self.fit.predict(new.iloc[[2]]).isna().all()

    @pytest.mark.parametrize("dtype", [float, "string", "category", "Int8"])
    def test_a_factor_is_read_as_in_training(self, dtype):
        assert_allclose(self.fit.predict(DATA.astype({"k": dtype})), self.fit.fittedvalues)
        trained = sdr.sir("y ~ x1 + k", DATA.astype({"k": str}).astype({"k": "category"}))
        assert_allclose(trained.predict(DATA.astype({"k": dtype})), trained.fittedvalues)

    def test_an_expression_reads_a_factor_as_in_training(self):
        grade = pd.Categorical.from_codes(DATA["k"] % 3, ["low", "mid", "high"], ordered=True)
        data = DATA.assign(grade=grade, k=DATA["k"].astype("category"))
        fit = sdr.sir("y ~ x1 + I(grade >= 'mid') + I(k == 2)", data, dimension=3)
        assert_allclose(fit.transform(data.astype({"grade": str, "k": str})), fit.transform())

    def test_errors(self):
        x3 = DATA["x3"]  # noqa: F841
        for new, message in [
            (DATA.assign(f="new"), "f has the level 'new'"),
            (DATA.assign(k=9), "level '9'"),
            (DATA.drop(columns="x3"), "no column 'x3'"),
            (DATA.assign(x2="1,5"), "x2 must be numeric.*'1,5'"),
            (DATA.assign(x2=np.inf), "infinite"),
        ]:
            with pytest.raises(sdr.SDRError, match=message):
                self.fit.predict(new)

    def test_a_spline_goes_beyond_its_range(self):
        assert np.isfinite(self.fit.predict(DATA.assign(x1=9))).all()

    def test_a_term_that_depends_on_its_batch_is_refused(self):
        def zscore(values):
            return (values - values.mean()) / values.std()

        def cap(values):
            return values.clip(upper=values.mean() + 2 * values.std())

        for term in ("zscore(x1)", "cap(x1)", "rank(x1)", "x1.cumsum()"):
            with pytest.raises(sdr.SDRError, match="depends on the other rows"):
                sdr.sir(f"y ~ {term} + x2", DATA).transform(DATA)


class TestSavedFiles:
    data = dataset("DAAG", "ais")[["lbm", "wt", "ssf", "sex"]]
    text = data.to_csv(index=False)

    def fit(self, text, **options):
        return sdr.sir("lbm ~ wt + ssf + sex", pd.read_csv(io.StringIO(text), **options))

    def test_forms_that_give_the_clean_result(self):
        clean, header = self.fit(self.text), "lbm,wt,ssf,sex\n"
        assert_same_fit(self.fit(self.text.replace(header, header + ",,,\n\n,,,\n")), clean)
        assert_same_fit(self.fit(self.text + "n/a,70,n/a,f\n"), clean)
        assert_same_fit(
            self.fit(self.data.to_csv(sep=";", decimal=","), sep=";", decimal=","), clean
        )

    def test_forms_that_name_the_cause(self):
        european = self.data.to_csv(sep=";", decimal=",", index=False)
        for text, options, message in [
            (european, {"sep": ";"}, "numbers as text.*decimal="),
            (european, {}, "wrong sep="),
            (self.text.replace(",wt,", ", wt ,"), {}, "Did you mean ` wt `"),
            (self.text.replace(",wt,", ",WT,"), {}, "Did you mean WT"),
            (self.text.replace("sex\n", "sex\nkg,kg,mm,\n"), {}, "such as 'kg'.*row of units"),
            (self.text + "60,70,N.A.,f\n", {}, "ssf holds numbers as text, such as 'N.A.'"),
        ]:
            with pytest.raises(sdr.SDRError, match=message):
                self.fit(text, **options)
