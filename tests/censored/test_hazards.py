"""The estimate and the tests of a censored response."""

from functools import partial

import censored_designs as designs
import numpy as np
import pandas as pd
import pytest
import textbook_hazards as textbook
from censored_designs import FORMULA, PBC, simulated
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.duration.hazard_regression import PHReg
from support import assert_level, assert_same_fit, dataset

import sdrmodels as sdr
from sdrmodels._fits.hazards import curves
from sdrmodels._fits.hazards.far_values import drawn_in
from sdrmodels._smoothing.hazard import risk_sets

few_events = pytest.mark.filterwarnings("ignore:.* events:sdrmodels.SDRWarning")


def rng(seed=0):
    return np.random.default_rng(seed)


def pvalue(fit, term, **options):
    return fit.test_coordinates(drop=term, **options)["pvalue"].item()


@pytest.mark.parametrize("method", [None, "robust"])
def test_reference_values_on_pbc(method):
    fit = sdr.sir(PBC, dataset("survival", "pbc"))
    assert (fit.nobs, fit.dimension, fit.slice_sizes.tolist()) == (416, 2, [40] * 4)
    assert_allclose(fit.eigenvalues, [1.4278, 0.1591, 0.0469, 0.0124, 0], atol=5e-5)
    first = [-0.3775, -0.1841, -0.8025, 0.3211, -0.2767]
    assert_allclose(fit.standardized_directions["dir1"], first, atol=5e-5)
    assert_allclose(fit.test_dimension(method)["pvalue"][1:], [0.00141, 0.257, 0.410], rtol=4e-3)
    assert_allclose(pvalue(fit, "edema", method=method), 0.0185, atol=5e-5)
    assert_same_fit(sdr.sir(PBC, dataset("survival", "pbc"), slices=[597, 1083, 2071]), fit)


def test_the_anchor_without_its_ridge_is_coxs_fit(monkeypatch):
    monkeypatch.setattr(risk_sets, "RIDGE", 1e-12)
    fit = sdr.sir(PBC, dataset("survival", "pbc"))._fit
    ours, rows = fit.whitened.whitening.matrix @ fit.regressions.anchor, fit.sample.rows
    theirs = PHReg(rows.y[:, 0], rows.x, rows.y[:, 1], ties="breslow").fit()
    assert_allclose(ours, theirs.params, rtol=1e-7)
    assert_allclose(ours, [0.039604, 0.894596, 0.863025, -2.496571, 2.385580], atol=1e-6)  # coxph
    matrix = fit.whitened.whitening.matrix
    covariance = matrix @ np.linalg.inv(fit.regressions.informations.sum(axis=0)) @ matrix.T
    assert_allclose(covariance, theirs.cov_params(), rtol=1e-6)


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_against_the_textbook(ties, weighted):
    data = simulated(rng(), "two", 160, 0.3, mixed=True, ties=ties)
    data["x1"] += 6 * (data["time"] == data["time"].max())  # rows of high leverage
    w = rng(1).uniform(0.3, 3, len(data)) if weighted else None
    edges = np.unique(np.quantile(data["time"][data["status"]], [0.3, 0.6], method="lower"))
    fit = sdr.sir(FORMULA, data, weights=w, slices=edges, dimension=2)
    time, event = data["time"].to_numpy(), data["status"].to_numpy()
    slowly = partial(textbook.Hazards, data.iloc[:, :6].to_numpy(), time, event, edges, w)
    dense = slowly()
    assert_allclose(fit.eigenvalues[:3], dense.eigenvalues, rtol=1e-5)
    assert_allclose(fit.directions, dense.directions(2), atol=1e-5)
    at_zero, *tests = fit.test_dimension("robust")["pvalue"]
    assert_allclose(tests, [dense.dimension(1), dense.dimension(2)], rtol=1e-4)
    # With weights, the residuals are those of the null.
    every = list(range(6))
    assert_allclose(at_zero, slowly(every * weighted).coordinates(every), rtol=1e-4)
    for terms, columns in (("x5", [4]), ("x3 + x4", [2, 3])):
        expected = slowly(columns * weighted).coordinates(columns)
        assert_allclose(pvalue(fit, terms, method="robust"), expected, atol=2e-3)


def test_given_a_clear_dimension_only():
    data = simulated(rng(), "ph", 200, x5=0.2)
    fit, time, event = sdr.sir(FORMULA, data), data["time"].to_numpy(), data["status"].to_numpy()
    dense = textbook.Hazards(data.iloc[:, :6].to_numpy(), time, event, fit._fit.edges)
    given = pvalue(fit, "x5", dimension=1, method="robust")
    assert_allclose(given, dense.coordinates([4], 1), atol=1e-3)
    assert fit.test_coordinates(dimension=1)["df"].tolist() == [1] * 6
    assert fit.test_coordinates(dimension=3)["df"].tolist() == [4] * 6


@settings(max_examples=6)
@given(st.integers(0, 10**6), st.sampled_from(["ph", "two"]), st.booleans())
def test_order_units_and_the_scale_of_time_change_nothing(seed, model, ties):
    data = simulated(rng(seed), model, mixed=True, ties=ties)
    other = data.sample(frac=1, random_state=seed).assign(time=lambda d: d["time"] ** 0.3)
    other = other.assign(x2=7 + 1e4 * other["x2"], x4=other["x4"] / 50 - 3)
    assert_same_fit(sdr.sir(FORMULA, other), fit := sdr.sir(FORMULA, data), 1e-6)
    flipped = sdr.sir(FORMULA, data.assign(x2=-data["x2"]))
    assert_allclose(flipped.test_coordinates(), fit.test_coordinates(), rtol=1e-6)
    assert_allclose(flipped.predict(), fit.predict(), rtol=1e-6)


def test_whole_weights_are_repeated_rows():
    data, counts = simulated(rng(), "two", ties=True), rng().integers(1, 4, 400)
    fit = sdr.sir(FORMULA, data, weights=counts, dimension=2)
    repeated = sdr.sir(FORMULA, data.loc[data.index.repeat(counts)], dimension=2)
    assert_allclose(fit.directions, repeated.directions, atol=1e-10)
    assert fit.horizon == repeated.horizon
    assert_allclose(*(one.with_dimension(0).predict(data) for one in (fit, repeated)))


def test_it_finds_what_coxs_model_cannot_and_ignores_the_censoring():
    for model in ("cross", "two"):
        data = simulated(rng(), model, 2000)
        fit = sdr.sir(FORMULA, data)
        d = designs.TRUTH[model].shape[1]
        assert fit.select_dimension("test", alpha=0.001).dimension == d
        assert designs.accuracy(fit.with_dimension(d), data, model) > 0.96


def test_the_year_of_surgery_is_not_the_first_direction():
    formula = "Surv(dtime, death) ~ year + age + size + grade + nodes + pgr"
    first = sdr.sir(formula, dataset("survival", "rotterdam")).standardized_directions["dir1"]
    assert first.abs().idxmax() == "nodes"
    assert first["nodes"] < 0 and abs(first["year"]) < 0.25


def test_level_under_dependent_censoring():
    generator = rng()
    fits = [sdr.sir(FORMULA, simulated(generator, "ph", mixed=True)) for _ in range(100)]
    assert_level([fit.dimension > 1 for fit in fits])
    assert_level([pvalue(fit, "x3") < 0.05 for fit in fits])


def with_a_stand_in(generator, n=3000):
    """x2 goes with x1's square, and does nothing."""
    x = generator.standard_normal((n, 3))
    x[:, 1] = 0.5 * x[:, 1] + x[:, 0] ** 2
    return x, designs.log_exponential(generator, n), designs.log_exponential(generator, n)


def test_a_curve_in_a_column_makes_no_other_term_significant():
    x, e, censoring = with_a_stand_in(rng())
    fit = sdr.sir(FORMULA, designs.observed(x, e - x[:, 2] - np.abs(x[:, 0]), censoring, 0.3))
    assert pvalue(fit, "x2", method="robust") < 1e-6
    assert pvalue(fit, "x2") > 0.001
    # Nor has x1 a slope: only its curve shows that it matters.
    assert pvalue(fit, "x1") < 1e-6 < 0.001 < pvalue(fit, "x1", method="robust")


def test_a_curve_in_the_index_makes_no_further_direction():
    x, e, censoring = with_a_stand_in(rng())
    time = e * np.exp(0.5 * np.clip(x[:, 0], -3, 3)) - np.logaddexp(0, 3 * x[:, 0])
    fit = sdr.sir(FORMULA, designs.observed(x, time, censoring, 0.3))
    assert fit.test_dimension("robust")["pvalue"][1] < 1e-6
    assert fit.test_dimension()["pvalue"][1] > 0.001


def test_long_slices_are_fitted_in_parts():
    """x1's slope changes within a slice, and so does its tie to x2 among those at risk."""
    x = np.sign((generator := rng()).standard_normal((30_000, 2)))
    time = np.exp(0.7 * x[:, 0]) * designs.log_exponential(generator, len(x))
    # Rows with both high leave early, and the others stay.
    censoring = np.where(x.min(axis=1) > 0, generator.normal(-2, 0.5, len(x)), 2)
    data = designs.observed(x, time, censoring, np.mean(time > censoring))
    fit = sdr.sir(FORMULA, data, slices=2)
    in_parts, whole = (fit.test_coordinates(method=kind) for kind in (None, "robust"))
    assert in_parts["statistic"]["x2"] < whole["statistic"]["x2"] / 2


@pytest.mark.parametrize("term", ["x6", "C(1 - x6)"])
def test_a_level_without_events_is_judged_by_those_expected(term):
    formula, found = f"Surv(time, status) ~ x1 + x2 + {term}", []
    for rows in (30, 400):
        data = designs.with_rare_level(rng(), 2000, 0.95, rows, effect=-30)
        with pytest.warns(sdr.SDRWarning, match="has fewer than 5 events"):
            fit = sdr.sir(formula, data)
        assert "fewer than 5 events" in " ".join(str(fit.summary()).split())
        found.append(pvalue(fit, term))
    assert found[0] > 0.2 and found[1] < 0.001


def test_few_events_for_the_columns():
    data = simulated(rng(), "ph", 100, 0.7)
    with pytest.warns(sdr.SDRWarning, match="30 events for 6 columns"):
        sdr.sir(FORMULA, data, dimension=1)
    with pytest.raises(sdr.SDRError, match="needs more events than columns"):
        sdr.sir(FORMULA, simulated(rng(), "ph", 100, 0.95))


@few_events
@pytest.mark.parametrize(("events", "slices"), [(30, 2), (60, 3), (400, 4)])
def test_the_default_slices(events, slices):
    assert len(sdr.sir(FORMULA, simulated(rng(), "ph", events, share=0)).slice_sizes) == slices


def test_a_predictor_that_orders_the_times_exactly():
    data = simulated(rng(), "ph", 2000)
    fit = sdr.sir(FORMULA, data.assign(time=np.exp(data["x4"])))
    assert fit.directions["dir1"]["x4"] > 0.99
    assert np.isfinite(fit.test_coordinates()).all(axis=None) and np.isfinite(fit.predict()).all()


def test_events_at_one_time_are_one_slice():
    data = simulated(rng(), "ph")
    fit = sdr.sir(
        FORMULA, data.assign(time=np.where(data["time"] < 1, 1, 2), status=data["time"] < 1)
    )
    assert (fit.dimension, len(fit.slice_sizes)) == (1, 1)
    assert pvalue(fit, "x1") < 1e-6


def test_level_with_clusters():
    generator, sizes = rng(), np.full(30, 20)
    drawn = [designs.clustered(generator, sizes, "ph") for _ in range(50)]
    fits = [sdr.sir(FORMULA, data, cluster="id") for data in drawn]
    assert_level([pvalue(fit, "x6") < 0.05 for fit in fits])
    assert all(fit.dimension and pvalue(fit, "x1") < 0.05 for fit in fits)
    by_rows = [pvalue(sdr.sir(FORMULA + " - id", data), "x6") < 0.05 for data in drawn]
    assert np.mean(by_rows) > 0.15


def test_copies_in_one_cluster_add_no_evidence():
    data = simulated(rng(), "ph", 300, x5=0.25).assign(id=np.arange(300))
    once, thrice = (
        sdr.sir(FORMULA, rows, cluster="id") for rows in (data, data.loc[data.index.repeat(3)])
    )
    # They differ only in the allowance for leverage.
    for test in (sdr.Results.test_coordinates, sdr.Results.test_dimension):
        assert_allclose(
            *(test(fit, method="robust")["statistic"] for fit in (once, thrice)), rtol=0.1
        )


def test_step_and_the_bootstrap():
    data = simulated(rng(), "two", 1500)
    fit = sdr.sir(FORMULA, data, dimension=2)
    reduced = fit.step(0.001)
    assert reduced.formula == "Surv(time, status) ~ x1 + x2"
    assert_same_fit(reduced, sdr.sir(reduced.formula, data, dimension=2))
    ends = fit.bootstrap(60).conf_int(0.001).drop(["x1", "x2"], level="predictor")
    assert (ends["lower"] < 0).all() and (ends["upper"] > 0).all()


def test_the_bootstrap_keeps_correlated_indices():
    """Its resamples scatter about the estimate, and not about the nearest uncorrelated pair."""
    fit = sdr.sir(FORMULA, simulated(rng(), "two", 4000, mixed=True), dimension=2)
    draws = fit.bootstrap(20)._replicates.raw
    assert abs(fit.transform().corr().iloc[0, 1]) > 0.05
    assert_allclose(draws.resampled.mean(axis=0)[:2], draws.estimate[:2], atol=0.03)


def test_a_curve_in_the_index_does_not_take_a_terms_effect():
    """The treatment was randomized, and coxph gives it 6e-6 beside a spline of nodes."""
    colon = dataset("survival", "colon").query("etype == 1")
    assert sdr.sir("Surv(time, status) ~ rx + nodes", colon).step(0.005).terms == ["rx", "nodes"]


def test_a_far_value_hides_no_effect():
    """One patient's creatinine is 22, and the mean is 1.3. coxph's likelihood ratio gives 1e-5."""
    fit = sdr.sir("Surv(futime, death) ~ creat", dataset("survival", "mgus2"))
    assert fit.dimension == 1
    assert pvalue(fit, "creat") < pvalue(fit, "creat", method="robust") < 1e-4
    assert "far values of creat" in " ".join(str(fit.summary()).split())


def test_a_code_for_a_missing_value_hides_no_effect():
    data = simulated(rng(), "ph", x5=0.5)
    data.loc[data["time"].rank() == 200, "x5"] = 9999
    assert (
        pvalue(fit := sdr.sir(FORMULA, data), "x5")
        < 1e-4
        < 0.05
        < pvalue(fit, "x5", method="robust")
    )


def test_a_rare_level_is_no_far_value():
    data = designs.with_rare_level(rng(), 400, 0, 6, effect=3)
    assert pvalue(fit := sdr.sir(FORMULA, data), "x6") < 0.01
    assert "far values" not in str(fit.summary())


def test_uneven_weights_show_no_curves():
    fit = sdr.sir(FORMULA, simulated(rng(), "ph", 2000), weights=rng(1).lognormal(0, 1.5, 2000))
    assert not fit._fit.curved(1).curves


def test_slight_terms_share_a_model_and_hardly_differ_for_it(monkeypatch):
    data = simulated(rng(), "aft", 3000).join(pd.DataFrame(rng(1).normal(size=(3000, 6))))
    data = data.rename(columns=lambda name: f"w{name}" if isinstance(name, int) else name)
    fit = sdr.sir(FORMULA, data)
    shared = fit.test_coordinates()["pvalue"]
    assert shared["w0"] == pytest.approx(pvalue(fit, "w0"))
    monkeypatch.setattr("sdrmodels._hypotheses.hazards.curved_coordinates._SLIGHT", 0)
    apart = sdr.sir(FORMULA, data).test_coordinates()["pvalue"]
    assert 0 < (shared - apart).abs().max() < 0.05


def test_which_values_are_far():
    few, many = rng().normal(size=20), rng().normal(size=5000)
    for values in (np.append(few, 5), np.append(many, 12)):
        assert (drawn_in(values) == values).all()
    assert drawn_in(np.append(many, [99, 9999])).max() == many.max()


def test_curves_must_be_clearer_among_many_columns_and_leave_events_to_spare(monkeypatch):
    data = simulated(rng(), "ph", 1500).join(
        pd.DataFrame(rng(1).normal(size=(1500, 54))).add_prefix("w")
    )
    narrow, wide = (
        sdr.sir(right, data)._fit.regressions for right in ("Surv(time, status) ~ x1 + x2", FORMULA)
    )
    monkeypatch.setattr(curves, "_score_test", lambda *_: lambda dispersion: 0.005)
    assert [len(curves.needed(one, {0: np.eye(one.p)[:, :1]})) for one in (narrow, wide)] == [1, 0]
    small = sdr.sir(FORMULA, simulated(rng(), "ph", 100))._fit.regressions
    every = {j: np.eye(6)[:, [j]] for j in range(6)}
    assert len(curves.with_curves(small, every).x) == 60 / 5


def test_a_chosen_curve_pays_for_being_chosen(monkeypatch):
    x, e, censoring = with_a_stand_in(rng(), 500)
    data = designs.observed(x[:, [0, 2]], e - x[:, 2] - np.abs(x[:, 0]), censoring, 0.3)
    paid = pvalue(sdr.sir(FORMULA, data), "x1")
    monkeypatch.setattr("sdrmodels._hypotheses.hazards.curved_coordinates._CURVES_COST", 1)
    assert paid / pvalue(sdr.sir(FORMULA, data), "x1") == pytest.approx(10)
