import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from support import dataset, simulated

import sdrmodels as sdr


@pytest.mark.parametrize(
    ("method", "dimension", "target"), [(sdr.sir, 2, 9.2), (sdr.sir, 4, 7.2), (sdr.mave, None, 6.0)]
)
def test_held_out_error_on_concrete(method, dimension, target):
    data = dataset("modeldata", "concrete")
    errors = []
    for held_out in (data.index % 5 == k for k in range(5)):
        fit = method("compressive_strength ~ .", data[~held_out], dimension=dimension)
        errors.append(fit.predict(data[held_out]) - data["compressive_strength"][held_out])
    assert np.sqrt(np.mean(np.concatenate(errors) ** 2)) <= target


def test_the_spline_recovers_a_curve_and_extrapolates_linearly():
    fit = sdr.sir(
        "y ~ x1",
        simulated(3000, 1, model=lambda x, noise: x[:, 0] + np.sin(2 * x[:, 0]) + 0.2 * noise),
    )
    grid = np.linspace(-2, 2, 50)
    assert_allclose(fit.predict({"x1": grid}), grid + np.sin(2 * grid), atol=0.08)
    assert np.diff(fit.predict({"x1": [30, 60, 90]}), 2).item() == pytest.approx(0, abs=1e-6)


def test_intervals_follow_a_changing_variance():
    def model(x, noise):
        return 2 * x[:, 0] + 0.5 * np.exp(x[:, 0] / 2) * noise

    new = simulated(20_000, 4, 1, model)
    table = (
        sdr.sir("y ~ .", simulated(3000, 4, 0, model), dimension=1)
        .get_prediction(new)
        .summary_frame(0.1)
    )
    covered = new["y"].between(table["obs_ci_lower"], table["obs_ci_upper"])
    assert_allclose(covered.groupby(np.digitize(new["x1"], [-1, 1])).mean(), 0.9, atol=0.03)
    assert (table["mean_ci_upper"] - table["mean"] > table["mean_se"]).all()


def test_extrapolation_is_flagged():
    data = simulated()
    fit = sdr.sir("y ~ .", data, dimension=2)
    assert not fit.get_prediction().summary_frame()["extrapolation"].any()
    table = fit.get_prediction(data[:3].assign(x1=[0, 8, np.nan])).summary_frame()
    assert table["extrapolation"].tolist() == [False, True, False]
    assert table["mean"].isna().tolist() == [False, False, True]


def test_intervals_for_several_responses():
    table = sdr.pls("y + x4 ~ .", simulated(), dimension=2).get_prediction().summary_frame()
    assert table["x4"].shape == table["y"].shape == (300, 7)


def test_classes_that_differ_only_in_spread():
    def model(x, noise):
        return np.abs(x[:, 0]) + 0.1 * noise > 0.7

    new = simulated(2000, 4, 1, model)
    assert (sdr.save("y ~ .", simulated(600, 4, 0, model)).predict(new) == new["y"]).mean() > 0.85


def test_probabilities_are_calibrated():
    def model(x, noise):
        return x[:, 0] + noise > 0.5

    new = simulated(20_000, 3, 1, model)
    probability = sdr.sir("y ~ .", simulated(5000, 3, 0, model)).predict_proba(new)[True]
    bins = np.digitize(probability, [0.2, 0.4, 0.6, 0.8])
    assert_allclose(new["y"].groupby(bins).mean(), probability.groupby(bins).mean(), atol=0.04)


def test_probabilities_for_an_index_that_is_not_normal():
    rng = np.random.default_rng(0)
    data = simulated(5000, 3).assign(x1=rng.random(5000) < 0.3)
    fit = sdr.sir("y ~ .", data.assign(y=rng.random(5000) < 0.1 + 0.6 * data["x1"]))
    assert_allclose(
        fit.predict_proba({"x1": [0, 1], "x2": 0, "x3": 0})[True], [0.1, 0.7], atol=0.03
    )


def test_very_many_classes():
    data = simulated(3000, 3).assign(y=pd.Categorical(np.arange(3000) % 200))
    data[["x1", "x2"]] += 8 * np.column_stack(np.divmod(data["y"].cat.codes, 15))
    assert (sdr.sir("y ~ .", data, dimension=2).predict() == data["y"]).mean() > 0.99


class TestOwnSmoother:
    data = simulated()

    def test_regressor(self):
        estimator, fit = (
            LinearRegression(),
            sdr.sir("y ~ .", self.data, weights=1 + self.data["x3"] ** 2, dimension=2),
        )
        expected = (
            LinearRegression()
            .fit(fit.transform(), self.data["y"], 1 + self.data["x3"] ** 2)
            .predict(fit.transform())
        )
        own = fit.with_smoother(estimator)
        assert_allclose(own.predict(self.data), expected)
        assert not hasattr(estimator, "coef_")
        assert own.cross_validate(3)["rmse"][2] > fit.cross_validate(3)["rmse"][2]
        assert own.get_prediction().summary_frame().notna().all(axis=None)
        with pytest.raises(ValueError, match="sample_weight"):
            fit.with_smoother(KNeighborsRegressor()).predict()

    def test_classifier(self):
        fit = sdr.sir("Species ~ .", dataset("datasets", "iris")).with_smoother(
            LogisticRegression()
        )
        assert fit.predict_proba().idxmax(axis=1).tolist() == fit.predict().tolist()
        assert fit.predict().iloc[[0, -1]].tolist() == ["setosa", "virginica"]

    def test_errors(self):
        fit = sdr.sir("y ~ .", self.data)
        for bad in ("loess", LinearRegression, None):
            with pytest.raises(ValueError, match="smoother must be"):
                fit.with_smoother(bad)
        with pytest.raises(ValueError, match="classes"):
            fit.predict_proba()
        with pytest.raises(ValueError, match="predict_proba"):
            sdr.sir("I(y > 0) ~ .", self.data).get_prediction()


def test_an_observation_is_never_more_certain_than_its_mean():
    # The surplus directions follow noise, so the refits differ widely.
    ends = sdr.phd("y ~ .", simulated(120, 8), dimension=3).get_prediction().summary_frame()
    assert (ends["obs_ci_lower"] <= ends["mean_ci_lower"]).all()
    assert (ends["obs_ci_upper"] >= ends["mean_ci_upper"]).all()
