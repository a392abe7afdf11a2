"""`cross_val_predict`, `evaluate` and their plot, against loops written out."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import TimeSeriesSplit
from support import METHODS, dataset, simulated

import sdrmodels as sdr

DATA = simulated(150).rename(index="r{}".format)
NEW = simulated(80, seed=1)
FOLD = np.arange(150) % 3


@pytest.mark.parametrize("name", ["sir", "phd", "mave", "pls scaled", "ridge"])
def test_held_out_predictions_are_those_of_refitting(name):
    fit = METHODS[name]("y ~ .", DATA, dimension=2)
    refits = (METHODS[name]("y ~ .", DATA[k != FOLD], dimension=2) for k in range(3))
    expected = pd.concat([one.predict(DATA[k == FOLD]) for k, one in enumerate(refits)])
    found = fit.cross_val_predict(FOLD)
    pd.testing.assert_series_equal(found, expected[DATA.index])
    rmse = fit.cross_validate(FOLD, max_dimension=2)["rmse"][2]
    assert np.sqrt(np.mean((found - DATA["y"]) ** 2)) == pytest.approx(rmse)


@pytest.mark.parametrize("method", [sdr.sir, sdr.pls])
def test_a_count_of_folds_gives_the_folds_of_cross_validate(method):
    fit, options = method("y ~ .", DATA, dimension=1), {"groups": np.arange(150) // 5, "rng": 3}
    for given in ({}, options):
        errors = fit.cross_val_predict(4, **given) - DATA["y"]
        expected = fit.cross_validate(4, max_dimension=1, **given)["rmse"][1]
        assert np.sqrt(np.mean(errors**2)) == pytest.approx(expected)


def test_rows_that_are_dropped_or_never_held_out():
    fit = sdr.sir("y ~ .", DATA.assign(x1=DATA["x1"].mask(DATA.index == "r140")), dimension=1)
    found = fit.cross_val_predict(TimeSeriesSplit(2, test_size=40))
    assert found.index.equals(DATA.index.drop("r140"))
    assert found.isna().tolist() == [True] * 69 + [False] * 80


def test_classes():
    iris = dataset("datasets", "iris")
    fit = sdr.sir("Species ~ .", iris[::2], dimension=1)
    chances = fit.cross_val_predict(3, proba=True)
    assert chances.idxmax(axis=1).tolist() == fit.cross_val_predict(3).tolist()
    wrong = fit.predict(iris[1:100:2]) != iris["Species"][1:100:2]
    assert fit.evaluate(iris[1:100:2])["error_rate"][1] == pytest.approx(wrong.mean())
    with pytest.raises(sdr.SDRError, match="daisy"):
        fit.evaluate(iris.assign(Species="daisy"))
    with pytest.raises(sdr.SDRError, match="needs a response with classes"):
        sdr.sir("y ~ .", DATA).cross_val_predict(proba=True)


@pytest.mark.parametrize("name", ["sir", "mave", "pcr", "sparse"])
def test_errors_on_new_data(name):
    fit = METHODS[name]("I(y / 2) ~ .", DATA, dimension=1)
    table = fit.evaluate(NEW, max_dimension=2)
    squares = [(fit.with_dimension(d).predict(NEW) - NEW["y"] / 2) ** 2 for d in range(3)]
    assert_allclose(table["rmse"], np.sqrt(np.mean(squares, axis=1)))
    assert_allclose(table["se"], [one.sem() / 2 / np.sqrt(one.mean()) for one in squares])
    assert table.columns.equals(fit.cross_validate(2, max_dimension=0).columns)


def test_new_data_with_gaps_weights_groups_and_a_smoother():
    data, new = (one.assign(g=one["x4"] > 0, w=np.arange(len(one)) % 3) for one in (DATA, NEW))
    fit = sdr.sir("y ~ x1 + x2", data, groups="g", dimension=1).with_smoother(LinearRegression())
    new.loc[1, "y"], new.loc[2, "x1"] = np.nan, np.nan
    squares = ((fit.predict(new) - new["y"]) ** 2).dropna()
    expected = np.sqrt(np.average(squares, weights=new["w"][squares.index]))
    assert fit.evaluate(new, weights="w")["rmse"][1] == pytest.approx(expected)


def test_several_responses_and_a_fit_on_dask():
    local, lazy = (sdr.pls("y + x4 ~ .", one, dimension=2) for one in (NEW, dd.from_pandas(NEW, 2)))
    assert list(local.cross_val_predict(3)) == ["y", "x4"]
    assert local.evaluate(DATA)["rmse[x4]"][2] == pytest.approx(
        np.sqrt(np.mean((local.predict(DATA) - DATA)["x4"] ** 2))
    )
    assert_allclose(lazy.evaluate(DATA), local.evaluate(DATA))
    with pytest.raises(sdr.SDRError, match="in memory"):
        lazy.cross_val_predict()


@pytest.mark.parametrize(
    ("new", "message"),
    [(NEW.drop(columns="y"), "y"), (NEW.assign(y=np.nan), "no row"), (NEW[:0], "no row")],
)
def test_new_data_without_a_response(new, message):
    with pytest.raises(sdr.SDRError, match=message):
        sdr.sir("y ~ .", DATA).evaluate(new)


def test_the_plot_shows_the_rows_asked_for():
    fit = sdr.sir("y ~ .", DATA, dimension=2)
    for options, observed, predicted, title in [
        ({}, DATA["y"], fit.predict(), "rows of the fit"),
        ({"data": NEW}, NEW["y"], fit.predict(NEW), "new rows"),
        ({"folds": 3}, DATA["y"], fit.cross_val_predict(3), "held-out rows"),
    ]:
        (axes,) = fit.plot_predictions(**options).axes
        assert_allclose(axes.collections[0].get_offsets(), np.column_stack([observed, predicted]))
        assert axes.get_title().startswith(title)
    with pytest.raises(sdr.SDRError, match="not both"):
        fit.plot_predictions(data=NEW, folds=3)
