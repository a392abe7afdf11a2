"""A result that is kept: while the data change, and in a pickle."""

import copy
import pickle
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import StandardScaler
from support import arrays, assert_same_fit, simulated
from threadpoolctl import threadpool_limits

import sdrmodels as sdr
from sdrmodels.sklearn import SIR


def scaled(values):
    StandardScaler(copy=False).fit_transform(values)


def one_cell(values):
    values[200, 2] += values[:, 2].std()


def one_column_reversed(values):
    values[:, 1] = values[::-1, 1].copy()


def the_response(values):
    values[:, 3] = 0


def over(values):
    return pd.DataFrame(values, columns=["x1", "x2", "x3", "y"], copy=False)


def array(n, dtype=float):
    return (simulated(n, 3).to_numpy() * [1e4, 10, 1e-4 if dtype is float else 10, 10]).astype(
        dtype
    )


@pytest.mark.parametrize("edit", [scaled, one_cell, one_column_reversed, the_response])
@pytest.mark.parametrize("n", [300, 70_000])
@pytest.mark.parametrize("method", [sdr.sir, sdr.pls])
def test_a_write_to_the_memory_changes_nothing_or_is_refused(edit, n, method):
    values = array(n)
    values[5, 0] = np.nan
    fit, expected = (method("y ~ .", over(one)) for one in (values, values.copy()))
    edit(values)
    if n < 1000 or edit is the_response:
        assert_same_fit(fit, expected, tests=n < 1000)
        assert_allclose(fit.resid, expected.resid, atol=1e-7)
        return
    for call in (fit.test_coordinates, fit.transform, fit.diagnose, lambda: pickle.dumps(fit)):
        with pytest.raises(sdr.SDRError, match="data have changed since the fit: some of x1"):
            call()


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_other_dtypes_are_watched_and_new_rows_still_served(dtype):
    values = array(70_000, dtype)
    values[50, 2] = 999_999_999
    fit = sdr.sir("y ~ .", over(values), dimension=1)
    new = over(values[:3].copy())
    before = fit.predict(new)
    one_column_reversed(values)
    with pytest.raises(sdr.SDRError, match="data have changed"):
        fit.summary()
    assert fit.predict(new).equals(before)


def test_a_large_frame_can_be_edited_and_threads_limited():
    data = over(array(70_000))
    fit, expected = (sdr.sir("y ~ x1 + x2 * x3", one, dimension=1) for one in (data, data.copy()))
    data.iloc[:100] = 0
    data["x1"] *= 2
    with threadpool_limits(1):
        assert_allclose(fit.test_dimension("robust"), expected.test_dimension("robust"))
    assert_allclose(pickle.loads(pickle.dumps(fit)).transform(), expected.transform())


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.assign(x3=data["x3"][::-1].to_numpy()),
        lambda data: data.assign(y=data["y"] + 1),
        lambda data: data.assign(w=data["w"] ** 2),
        lambda data: data[1:],
        lambda data: data[:0],
    ],
)
def test_a_rewritten_file_is_refused_but_not_a_reordered_one(change, tmp_path):
    data, path = simulated(400, 3).assign(w=1 + np.arange(400) % 3), tmp_path / "data.parquet"
    data.to_parquet(path)
    fit = sdr.sir("y ~ .", dd.read_parquet(path), weights="w")
    data[::-1].reset_index(drop=True).to_parquet(path)
    assert fit.dimension == sdr.sir("y ~ .", data, weights="w").dimension
    change(data).to_parquet(path)
    # The index model has kept these few rows, so its tests are still those of the fit.
    assert_allclose(fit.test_coordinates(), sdr.sir("y ~ .", data, weights="w").test_coordinates())
    for call in (partial(fit.test_coordinates, method="robust"), fit.transform):
        with pytest.raises(sdr.SDRError, match="data have changed"):
            call()


class TestPickles:
    fit = sdr.pls("y ~ .", simulated(60))
    kept = (
        fit,
        sdr.sir("y ~ .", simulated(60)),
        fit.jackknife(),
        fit.summary(),
        fit.bootstrap(5),
        fit.diagnose(),
        fit.select_dimension(),
        fit.get_prediction(),
        SIR().fit(*arrays(simulated(60))),
    )

    @pytest.mark.parametrize("thing", kept, ids=lambda thing: type(thing).__name__)
    def test_only_the_version_that_wrote_it_loads_it(self, thing, monkeypatch):
        written, version = pickle.dumps(thing), sdr.__version__
        assert vars(pickle.loads(written)).keys() == vars(copy.deepcopy(thing)).keys()
        assert vars(pickle.loads(written)).keys() == vars(thing).keys()
        monkeypatch.setattr(sdr, "__version__", "9.9")
        # The version is checked before any class is looked for.
        moved = written.replace(b"_core.sample", b"_core.absent")
        with pytest.raises(sdr.SDRError, match=f"written by sdrmodels {version}, and this is 9.9"):
            pickle.loads(moved)

    def test_one_that_recorded_no_version(self):
        # How 0.2.0's pickles begin: the class, and an instance made from nothing.
        start = b"\x80\x02csdrmodels._results.results\nResults\n)\x81."
        with pytest.raises(sdr.SDRError, match=r"0\.2\.0 or earlier"):
            pickle.loads(start)
        with pytest.raises(sdr.SDRError, match=r"0\.2\.0 or earlier"):
            SIR().__setstate__({"components_": np.ones((1, 2))})

    def test_an_unfitted_estimator_is_only_its_options(self, monkeypatch):
        written = pickle.dumps(SIR(2))
        monkeypatch.setattr(sdr, "__version__", "9.9")
        assert pickle.loads(written).n_components == 2
