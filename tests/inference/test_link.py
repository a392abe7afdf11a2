"""The default link: against a dense reference, on hard shapes, and without each of its rules."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit
from statsmodels.miscmodels.ordinal_model import OrderedModel
from support import dataset, frame, simulated

import sdrmodels as sdr
from sdrmodels._core.matrix import Matrix
from sdrmodels._core.sample import Block, MemorySample
from sdrmodels._smoothing import families, noise, points, ridge, spline, surface
from sdrmodels._smoothing.link import Range
from sdrmodels.sklearn import SIR


def rows_of(x, y, weights=None):
    return MemorySample.of(Block(Matrix([x]), y[:, None], weights))


def smooth(x, y, values=None, weights=None):
    link = spline.fit_spline(rows_of(x, y, weights), values or Range())
    return lambda new: link(new)[:, 0]


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


def test_the_penalty_is_that_of_refitting_without_each_row():
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(40), rng.standard_normal((40, 7))])
    y, weights = x @ np.linspace(1, 0, 8) + rng.standard_normal(40), rng.uniform(0.5, 2, 40)
    problem = ridge.RidgeProblem(rows_of(x, y, weights), 2, families.Gaussian())
    penalties, w = ridge._Path.of(problem, np.zeros(8))._plausible_penalties(), problem.rows.rows.w

    def solve(penalty, w):
        return np.linalg.solve((x.T * w) @ x + penalty * np.diag(np.arange(8) > 1), x.T @ (w * y))

    losses = w * np.square(
        [
            [y[i] - x[i] @ solve(one, w * (np.arange(40) != i)) for i in range(40)]
            for one in penalties
        ]
    )
    gaps = losses - losses[losses.sum(axis=1).argmin()]
    chosen = np.argmax(gaps.mean(axis=1) <= gaps.std(axis=1, ddof=1) / np.sqrt(40))
    found = problem.solve()
    assert 0 < chosen < losses.sum(axis=1).argmin()
    assert found.penalty == pytest.approx(penalties[chosen])
    assert found.least_loss == pytest.approx(losses.mean(axis=1).min())
    assert_allclose(found.coefficients, solve(found.penalty, w))


def test_it_is_the_line_where_curvature_does_not_pay():
    gaps = []
    for seed in range(20):
        data = simulated(200, 1, seed, lambda x, e: x[:, 0] + e)
        line = sm.OLS(data["y"], sm.add_constant(data["x1"])).fit().fittedvalues
        gaps.append(rmse(sdr.sir("y ~ x1", data, dimension=1).predict() - line))
    assert np.median(gaps) < 0.005
    assert np.mean(gaps) < 0.02


@pytest.mark.parametrize("where", [0.0, 2.5, 6.0])
def test_one_row_buys_no_bend(where):
    rng = np.random.default_rng(1)
    x = np.append(where, rng.exponential(size=300) - 1)[:, None]
    y = x[:, 0] + rng.standard_normal(301) + 15 * (np.arange(301) == 0)
    assert (np.diff(smooth(x, y)(np.linspace(-1, 7, 200)[:, None])) > 0).all()


def test_a_house_is_worth_more_as_it_grows():
    ames = dataset("modeldata", "ames")
    formula = (
        "Sale_Price ~ Gr_Liv_Area + Lot_Area + Total_Bsmt_SF + Year_Built + Garage_Cars + Full_Bath"
        " + Central_Air + Bldg_Type + Neighborhood"
    )
    house = ames.iloc[[ames["Sale_Price"].idxmax()] * 30]
    grown = house.assign(Gr_Liv_Area=np.linspace(1500, 5200, 30))
    prices = sdr.sir(formula, ames, dimension=1).predict(grown).to_numpy()
    # The three largest houses were sold unfinished, so the curve may level off, but not swing.
    assert np.abs(np.diff(np.sign(np.diff(prices)))).sum() <= 2
    assert 300_000 < prices[15:].min() < prices.max() < 700_000


def test_detail_gets_more_knots(monkeypatch):
    rng = np.random.default_rng(2)
    x, new = rng.uniform(-2, 2, (1500, 1)), np.linspace(-2, 2, 500)[:, None]
    y = np.sin(12 * x[:, 0]) + 0.2 * rng.standard_normal(1500)
    assert rmse(smooth(x, y)(new) - np.sin(12 * new[:, 0])) < 0.07
    monkeypatch.setattr(points, "_LEAST_SHARED", 2)
    assert rmse(smooth(x, y)(new) - np.sin(12 * new[:, 0])) > 0.3


def test_uneven_noise_is_weighed_down(monkeypatch):
    def error(seed):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal((400, 1))
        return rmse(
            smooth(x, 2 * x[:, 0] + np.exp(x[:, 0]) * rng.standard_normal(400))(x) - 2 * x.T
        )

    weighted = np.mean(list(map(error, range(20))))
    monkeypatch.setattr(noise, "_CLEAR", np.inf)
    assert weighted < 0.85 * np.mean(list(map(error, range(20))))


def test_the_quiet_rows_do_not_flatten_the_rest():
    grid, found = np.array([[0.0], [2.0]]), []
    for rng in map(np.random.default_rng, range(20)):
        x = rng.standard_normal((300, 1))
        y = np.maximum(x[:, 0] - 1 + 0.3 * rng.standard_normal(300), 0)
        found.append(smooth(x, y, Range(0))(grid))
    assert_allclose(np.mean(found, axis=0), [0, 1], atol=0.12)


@pytest.mark.parametrize("column", [0, 1])
def test_a_missing_value_code_does_not_spoil_the_other_rows(column):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(300)
    values = np.column_stack([x, np.tanh(2 * x) + 0.1 * rng.standard_normal(300)])
    expected = smooth(values[1:, :1], values[1:, 1])(values[1:, :1])
    values[0, column] = 9999
    assert_allclose(smooth(values[:, :1], values[:, 1])(values[1:, :1]), expected, atol=1e-9)


def test_one_heavy_weight_leaves_finite_limits():
    data = simulated().assign(w=np.where(np.arange(300) == 1, 1e6, 1))
    ends = sdr.sir("y ~ .", data, weights="w", dimension=1).get_prediction().conf_int(obs=True)
    assert np.abs(ends).max() < 1e4


def test_beyond_the_rows_it_keeps_near_the_line(monkeypatch):
    def error():
        found = []
        for rng in map(np.random.default_rng, range(10)):
            x = rng.uniform(-2, 2, (200, 1))
            y = x[:, 0] + np.sin(2 * x[:, 0]) + 0.2 * rng.standard_normal(200)
            found.append(smooth(x, y)(np.array([[-8.0], [8.0]])) - [-8, 8])
        return rmse(found)

    assert error() < 2
    monkeypatch.setattr(surface, "_ROOM", 1e9)
    assert error() > 4


def test_few_rows_are_not_interpolated(monkeypatch):
    def errors():
        found = []
        for seed in range(100):
            rng = np.random.default_rng(seed)
            x, new = rng.standard_normal((25, 2)), rng.standard_normal((200, 2))
            found.append(rmse(smooth(x, x[:, 0] + rng.standard_normal(25))(new) - new[:, 0]))
        return np.mean(found)

    guarded = errors()
    monkeypatch.setattr(ridge, "_EVIDENCE_KEPT", -1e300)
    assert guarded < errors()


@pytest.mark.parametrize(("d", "values"), [(1, Range(0, 1)), (2, Range()), (3, Range())])
def test_long_data_use_every_row(d, values):
    rng = np.random.default_rng(d)
    x, weights = rng.standard_normal((150_000, d)), rng.uniform(0.5, 2, 150_000)
    mean = expit(np.sin(2 * x[:, 0]) + x[:, -1])
    y = 1.0 * (rng.random(len(x)) < mean)
    whole, part = (smooth(x[:n], y[:n], values, weights[:n])(x[-5000:]) for n in (None, 20_000))
    assert rmse(whole - mean[-5000:]) < 0.65 * rmse(part - mean[-5000:])


def test_long_data_on_dask(monkeypatch):
    monkeypatch.setattr("sdrmodels._inference.prediction.GATHERED_CELLS", 0)
    data = simulated(65_000, 2, model=lambda x, e: np.exp(x[:, 0] + 0.3 * e))
    fits = (sdr.sir("y ~ .", one, dimension=1) for one in (data, dd.from_pandas(data, 2)))
    assert_allclose(*(fit.predict(data[:100]) for fit in fits), rtol=1e-4)


def test_an_index_that_is_constant_in_a_group():
    data = simulated(120, 1, model=lambda x, e: x[:, 0] + e).assign(g=np.arange(120) < 20)
    data.loc[:19, "x1"] = 1.0
    fit = sdr.sir("y ~ x1", data, groups="g", pooled=True, dimension=1)
    assert_allclose(fit.predict()[:20], data["y"][:20].mean())
    assert not fit.get_prediction().summary_frame()["extrapolation"].any()


class TestResponses:
    data = simulated(1500, 3, model=lambda x, e: 1.0 * (2 * x[:, 0] + 1.7 * e > 2))
    far = frame(np.outer([-50, -3, 0, 3, 50], [1, 0, 0]), 0.0)

    def test_zeros_and_ones_get_probabilities(self):
        fit = sdr.sir("y ~ .", self.data)
        logit = sm.Logit(self.data["y"], sm.add_constant(fit.transform())).fit(disp=0)
        assert rmse(fit.predict() - logit.predict()) < 0.01
        assert_allclose(fit.predict(), sdr.sir("I(y > 0) ~ .", self.data).predict_proba()[True])
        assert_allclose(sdr.sir("I(2 * y + 1) ~ .", self.data).predict(), 2 * fit.predict() + 1)
        table = fit.get_prediction(self.far).summary_frame().drop(columns="extrapolation")
        assert ((table >= 0) & (table <= 1)).all(axis=None)
        assert table.iloc[2][["obs_ci_lower", "obs_ci_upper"]].tolist() == [0, 1]
        assert table.iloc[1]["obs_ci_upper"] < 0.05

    def test_probabilities_can_bend(self):
        errors = []
        for rng in map(np.random.default_rng, range(5)):
            x = rng.uniform(-3, 3, (3000, 1))
            chance = expit(2 * np.sin(2 * x[:, 0]))
            errors.append(smooth(x, 1.0 * (rng.random(3000) < chance), Range(0, 1))(x) - chance)
        assert rmse(errors) < 0.04

    def test_separate_classes(self):
        fit = sdr.sir("y ~ x1", self.data.assign(y=1 * (self.data["x1"] > 0)))
        assert_allclose(fit.predict({"x1": [-9, -0.3, 0.3, 9]}), [0, 0, 1, 1], atol=0.01)

    def test_counts_are_not_negative(self):
        visits = dataset("AER", "DoctorVisits")
        fit = sdr.sir("visits ~ .", visits, dimension=2)
        new = pd.concat([visits, visits.assign(illness=-5, reduced=-10)])
        table = fit.get_prediction(new).summary_frame().drop(columns="extrapolation")
        assert (table >= 0).all(axis=None)
        assert fit.predict().min() > 0
        assert fit.predict().mean() == pytest.approx(visits["visits"].mean(), rel=0.03)

    def test_rows_that_are_all_zero_are_not_lifted(self):
        level = np.arange(600) % 3
        y = np.array([0, 1, 50])[level] * np.random.default_rng(0).lognormal(0, 0.8, 600)
        fit = sdr.sir("y ~ C(level)", {"level": level, "y": y}, dimension=2)
        assert_allclose(fit.predict()[:3], [y[k::3].mean() for k in range(3)], rtol=1e-3, atol=1e-3)

    def test_the_floor_leaves_a_distant_response_alone(self):
        data = simulated()
        shifted = sdr.sir("y ~ .", data.assign(y=data["y"] + 50)).predict()
        assert_allclose(shifted, sdr.sir("y ~ .", data).predict() + 50)

    def test_each_response_has_its_own_range(self):
        data = self.data.assign(size=np.exp(self.data["x1"]), level=self.data["x1"] - 1)
        found = sdr.sir("y + size + level ~ x1 + x2", data, dimension=1).predict(self.far)
        assert (found[["y", "size"]] >= 0).all(axis=None)
        assert found["y"].max() <= 1
        assert found["level"].min() < -30

    def test_every_interface_agrees(self):
        expected = sdr.sir("y ~ .", self.data, dimension=1).predict()
        lazy = sdr.sir("y ~ .", dd.from_pandas(self.data, 2), dimension=1)
        assert_allclose(lazy.predict(self.data), expected, atol=1e-6)
        x = self.data.drop(columns="y")
        assert_allclose(SIR(1).fit(x, self.data["y"]).predict(x), expected, atol=1e-9)

    @pytest.mark.parametrize("method", [sdr.pls, sdr.pcr])
    def test_component_methods_stay_linear(self, method):
        fit = method("y ~ .", self.data, dimension=3)
        assert_allclose(
            fit.predict(self.far), fit.params.iloc[0] + fit.params["x1"] * self.far["x1"]
        )
        assert fit.get_prediction(self.far).conf_int(obs=True).min() < -1

    def test_ordered_classes_use_their_order(self):
        def graded(n, seed):
            cuts = [-np.inf, -2, -1, -0.4, 0.2, 1, 2, np.inf]
            data = simulated(n, 1, seed, lambda x, e: 1.5 * x[:, 0] + e)
            return data.assign(y=pd.cut(data["y"], cuts, labels=list("gacbfed")))

        errors, new = [], graded(500, 99)
        for data in (graded(80, seed) for seed in range(10)):
            reference = OrderedModel(data["y"], data[["x1"]]).fit(method="bfgs", disp=0)
            expected = np.asarray(reference.predict(new[["x1"]]))
            plain = data.assign(y=data["y"].cat.as_unordered())
            fits = (sdr.sir("y ~ x1", one, dimension=1) for one in (data, plain))
            errors.append([rmse(fit.predict_proba(new).to_numpy() - expected) for fit in fits])
        ordered, unordered = np.mean(errors, axis=0)
        assert ordered < 0.5 * unordered


class TestGaps:
    data = simulated(400, 2, model=lambda x, e: x[:, 0] + 0.3 * e)
    data = data.assign(side=data["x1"] > 0) + 0
    data[["x1", "y"]] = data[["x1", "y"]].add(6 * data["side"], axis=0)
    new = pd.DataFrame({"x1": [-0.5, 3, 6.5], "x2": 0.0, "side": 1})

    def flags(self, fit, new):
        return fit.get_prediction(new).summary_frame()["extrapolation"]

    @pytest.mark.parametrize("dimension", [1, 2])
    @pytest.mark.parametrize("method", [sdr.sir, sdr.pls])
    def test_an_empty_gap_is_flagged(self, method, dimension):
        fit = method("y ~ x1 + x2", self.data, dimension=dimension)
        assert self.flags(fit, self.new).tolist() == [False, True, False]
        assert not self.flags(fit, self.data).any()

    def test_another_groups_rows_are_no_support(self):
        fit = sdr.sir("y ~ x1 + x2", self.data, groups="side", dimension=1)
        assert self.flags(fit, self.new).tolist() == [True, True, False]

    @pytest.mark.parametrize("dimension", [1, 3, 6])
    def test_rows_like_the_fit_s_are_seldom_flagged(self, dimension):
        fit = sdr.pcr("y ~ .", simulated(500, 6), dimension=dimension)
        assert self.flags(fit, simulated(4000, 6, 1)).mean() < 0.04
