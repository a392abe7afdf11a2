"""What must not decide a cross-validated choice, and the ways to give folds."""

from functools import partial

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import model_selection
from sklearn.cross_decomposition import PLSRegression
from support import arrays, dataset, simulated

import sdrmodels as sdr
from sdrmodels.sklearn import MAVE, PLS

BY_VALIDATION = {
    "pls": sdr.pls,
    "pls scaled": partial(sdr.pls, scale=True),
    "pcr": sdr.pcr,
    "opg": sdr.opg,
    "mave": sdr.mave,
    "mave central": partial(sdr.mave, target="central"),
    "ridge": partial(sdr.sir, ridge="cv"),
}


def linear(n=150, p=4, seed=0, noise=0.3):
    return simulated(n, p, seed, lambda x, e: x[:, 0] + x[:, 1] + noise * e)


def notes(fit):
    return " ".join(fit.summary().notes)


class TestOneRow:
    data = linear().rename(index="r{}".format)
    data.loc["r7", "x3"] = 9999
    new = linear(500, seed=1)

    @pytest.mark.parametrize("name", BY_VALIDATION)
    def test_a_missing_value_code_is_named_and_decides_nothing(self, name):
        fit = BY_VALIDATION[name]("y ~ .", self.data)
        assert (fit.predict(self.new) - self.new["y"]).std() < 0.4
        assert "labelled r7" in notes(fit)
        assert "The row labelled r7 would alone decide" in str(fit.select_dimension("cv"))

    def test_the_reported_errors_keep_every_row(self):
        assert sdr.pls("y ~ .", self.data).cross_validate()["rmse"][1] > 10

    @pytest.mark.parametrize(
        "options", [{"method": "test"}, {"folds": "loo"}, {"folds": 3}, {"repeats": 3}]
    )
    def test_other_ways_to_choose(self, options):
        assert sdr.pls("y ~ .", self.data).select_dimension(**options).dimension >= 2

    @pytest.mark.parametrize("estimator", [PLS, MAVE])
    def test_from_arrays(self, estimator):
        assert estimator().fit(*arrays(self.data)).score(*arrays(self.new)) > 0.9

    def test_on_dask(self):
        data = linear(600).set_axis(np.arange(600) + 1000)
        data.loc[1407, "x3"], data.loc[1003, "x1"] = 9999, np.nan
        lazy, local = (sdr.pls("y ~ .", one) for one in (dd.from_pandas(data, 3), data))
        assert "row labelled 1407" in notes(lazy)
        assert str(lazy.summary()) == str(local.summary())

    def test_several_rows_and_a_weak_signal(self):
        data = linear(p=8, noise=2)
        data.loc[7, "x3"], data.loc[9, "x4"], data.loc[11, "x5"] = 9999, -999, 9999
        fit = sdr.pls("y ~ .", data, scale=True)
        assert fit.dimension >= 1
        assert "rows labelled 7, 9, 11" in notes(fit)

    def test_a_spike_in_one_channel_of_a_spectrum(self):
        data = dataset("modeldata", "meats").drop(columns=["water", "protein"])
        data.loc[17, "x_050"] += 0.5
        fit = sdr.pls("fat ~ .", data)
        assert fit.resid.std() < 3
        assert "labelled 17" in notes(fit)

    def test_a_far_response_is_named(self):
        data = linear()
        data.loc[7, "y"] = 9999
        assert "row labelled 7" in notes(sdr.pls("y ~ .", data))

    def test_a_row_that_hides_every_direction_is_named(self):
        data = linear()
        data.iloc[7, :4] = 9999
        assert "labelled 7" in notes(sdr.sparse_sir("y ~ .", data))

    def test_a_few_events_are_scored(self):
        data = simulated(200, 3).assign(y=1.0 * (np.arange(200) < 4))
        data.loc[:3, "x1"] += 7
        assert not sdr.pls("y ~ .", data).select_dimension().notes

    @pytest.mark.parametrize("n", [20, 60, 300])
    def test_normal_rows_are_scored(self, n):
        fits = (sdr.pls("y ~ .", linear(n, seed=seed)) for seed in range(100))
        assert sum(bool(fit.select_dimension().notes) for fit in fits) <= 2

    @pytest.mark.parametrize("method", [sdr.opg, sdr.mave])
    def test_a_response_that_varies_in_one_row(self, method):
        fit = method("y ~ .", linear().assign(y=1.0 * (np.arange(150) == 3)))
        assert "dimension 0" in notes(fit)
        with pytest.raises(sdr.SDRError, match="response is constant in the rows that are left"):
            fit.cross_validate()


class TestSeveralResponses:
    data = simulated(200, 6, model=lambda x, e: x[:, 0] + e).rename(columns={"y": "cost"})
    data["purity"] = data["x2"] - data["x3"] + 0.1 * simulated(200, 1, 1, lambda x, e: e)["y"]
    cents = data.assign(cost=100 * data["cost"])
    formula = "cbind(cost, purity) ~ ."

    @pytest.mark.parametrize("name", ["pls scaled", "pcr", "mave"])
    def test_units_change_nothing(self, name):
        first, second = (BY_VALIDATION[name](self.formula, one) for one in (self.data, self.cents))
        assert first.dimension == second.dimension
        assert_allclose(second.fittedvalues, first.fittedvalues * [100, 1], atol=1e-5)
        assert_allclose(*(fit.test_dimension() for fit in (first, second)), rtol=1e-5)
        if name == "pls scaled":
            assert_allclose(first.vip, second.vip)
            assert_allclose(first.explained_variance, second.explained_variance)

    def test_without_scaling_the_choice_still_serves_both(self):
        fit = sdr.pls(self.formula, self.cents)
        assert fit.resid["purity"].std() < 0.25
        errors = fit.cross_validate().loc[fit.dimension]
        rows = fit.summary().tables[2].as_text().splitlines()[2:]
        assert [row.split()[-1] for row in rows] == [
            f"{errors[f'rmse[{name}]']:.3f}" for name in ("cost", "purity")
        ]
        relative = errors.filter(like="rmse[") / self.cents[["cost", "purity"]].std(ddof=0).values
        assert errors["relative_rmse"] == pytest.approx(np.sqrt(np.mean(relative**2)))

    def test_scaling_is_scikit_learns(self):
        x, y = self.cents.filter(like="x"), self.cents[["cost", "purity"]]
        expected = PLSRegression(3, tol=1e-20, max_iter=5000).fit(x, y).predict(x)
        assert_allclose(PLS(3, scale=True).fit(x, y).predict(x), expected, atol=1e-6)

    @pytest.mark.parametrize("method", [sdr.pls, sdr.sir, sdr.mave])
    def test_a_response_that_is_all_zero_has_limits_of_zero(self, method):
        fit = method("cbind(cost, zero) ~ x1 + x2", self.data.assign(zero=0.0), dimension=1)
        table = fit.get_prediction(self.data[:5]).summary_frame()
        assert (table["zero"].drop(columns="extrapolation") == 0).all(axis=None)
        assert (table["cost", "obs_ci_upper"] > table["cost", "mean"] + 1).all()


@pytest.mark.parametrize("method", [sdr.pls, sdr.sir])
class TestFolds:
    data = linear(60).assign(fold=np.arange(60) // 20, site=np.arange(60) % 2)
    formula = "y ~ x1 + x2 + x3"

    def test_splitters_and_pairs_equal_labels(self, method):
        fit, splitter = method(self.formula, self.data), model_selection.KFold(3)
        pairs = list(splitter.split(self.data))
        masks = [(self.data["fold"] != k, self.data["fold"] == k) for k in range(3)]
        lists = [(train.tolist(), test.tolist()) for train, test in pairs]
        for folds in (splitter, pairs, iter(pairs), masks, lists):
            assert fit.cross_validate(folds).equals(fit.cross_validate("fold"))
        by_group = fit.cross_validate(model_selection.LeaveOneGroupOut(), groups=["fold", "site"])
        assert_allclose(by_group, fit.cross_validate(["fold", "site"]))

    def test_splits_that_are_no_partition(self, method):
        splitter, squares = model_selection.TimeSeriesSplit(3), []
        for train, test in splitter.split(self.data):
            refit, new = (
                method(self.formula, self.data.iloc[train], dimension=1),
                self.data.iloc[test],
            )
            squares.extend((refit.predict(new) - new["y"]) ** 2)
        found = method(self.formula, self.data).cross_validate(splitter, max_dimension=1)
        assert found["rmse"][1] == pytest.approx(np.sqrt(np.mean(squares)))

    def test_positions_count_the_data_or_the_rows_used(self, method):
        data = self.data.assign(x1=self.data["x1"].mask(self.data.index < 6))
        fit, splitter = method(self.formula, data), model_selection.KFold(3)
        assert fit.cross_validate(splitter.split(data)).equals(fit.cross_validate("fold"))
        assert fit.cross_validate(splitter.split(data[6:])).equals(fit.cross_validate(splitter))

    def test_bad_splits(self, method):
        fit, first, last = method(self.formula, self.data), np.arange(30), np.arange(30, 60)
        for folds, message in [
            ([(first, last)], "at least two"),
            ([(first, last), (last, first + 99)], "from 0 to 59"),
            ([(first, last), (last, first / 2)], "by position"),
        ]:
            with pytest.raises(sdr.SDRError, match=message):
                fit.cross_validate(folds)
