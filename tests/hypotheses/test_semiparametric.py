"""The default tests on the data that people have. studies/real_predictors.py is the long version.

A bound on a level is the count that a test of level 5% exceeds once in a thousand times.
"""

from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import real_designs as real
from numpy.testing import assert_allclose
from scipy import stats
from support import KERNEL, LOCAL, assert_level, dataset, frame, simulated

import sdrmodels as sdr
from sdrmodels._hypotheses.semiparametric import curves, doubt
from sdrmodels._smoothing import subsample


def real_fits(method, link, runs):
    rng, names = np.random.default_rng(0), [*real.SET_CONSTANTS, *real.HELD_OUT]
    for run in range(runs):
        design = real.predictors(names[run % len(names)])
        truth = real.draw(rng, design, link, 0.8)
        yield method("y ~ .", design.data.assign(y=truth.y)), design, truth


def test_sir_on_real_predictors():
    """The robust tests give too large a dimension in 60% of these, at a level of 13%."""
    too_large, inactive, weak, accuracy = [], [], [], []
    for fit, design, truth in real_fits(sdr.sir, "convex", 200):
        rejected = fit.test_coordinates()["pvalue"].to_numpy() < 0.05
        too_large.append(fit.dimension > 1)
        inactive += [*rejected[truth.inactive]]
        weak.append(rejected[truth.weak])
        directions = fit.with_dimension(1).refine().standardized_directions.to_numpy()
        accuracy.append(real.accuracy(design.x, directions, truth.basis))
    assert_level(too_large)
    assert 0.03 < np.mean(inactive) < 0.075
    assert np.mean(weak) > 0.5
    assert np.mean(accuracy) > 0.988


@pytest.mark.parametrize("method", [sdr.save, sdr.iht, sdr.covk, sdr.phd])
def test_the_other_dimensions_on_real_predictors(method):
    assert_level([fit.dimension > 1 for fit, _, _ in real_fits(method, "convex", 60)])


def test_curves_keep_the_level_under_an_additive_truth(monkeypatch):
    """The inactive v goes with what the indices miss of five curves."""

    def rejected(rng):
        x, (e, f) = rng.standard_normal((300, 5)), rng.standard_normal((2, 300))
        data = frame(x, np.maximum(x, 0).sum(axis=1) + e / 2, v=np.abs(x).sum(axis=1) + 2 * f)
        return sdr.sir("y ~ .", data).test_coordinates(drop="v")["pvalue"].item() < 0.05

    assert_level([rejected(rng) for rng in map(np.random.default_rng, range(30))])
    monkeypatch.setattr(curves, "_ANY_CURVE", 0)
    assert np.mean([rejected(rng) for rng in map(np.random.default_rng, range(10))]) > 0.5


def test_curves_are_seldom_added_to_a_true_index():
    fits = (sdr.sir("y ~ .", simulated(200, 8, k, lambda x, e: x[:, 0] + e)) for k in range(100))
    counts = np.array(
        [len(curves.with_curves(fit._fit.index_models, 1, ()).hinges.knots) for fit in fits]
    )
    assert (counts > 0).sum() <= 20
    assert counts.max() <= 12


def test_noise_is_not_significant_where_the_classes_hardly_overlap():
    """Without a refit for each term, a third of these are rejected."""
    iris, rng = dataset("datasets", "iris"), np.random.default_rng(0)
    fits = (sdr.sir("Species ~ .", iris.assign(z=rng.standard_normal(150))) for _ in range(60))
    assert_level([fit.test_coordinates(drop="z")["pvalue"].item() < 0.05 for fit in fits])


@pytest.mark.parametrize("method", [sdr.sir, sdr.save, sdr.opg])
def test_a_factor_that_is_the_index_is_found(method):
    cells = dataset("datasets", "UCBAdmissions")
    fit = method("Admit ~ Gender + Dept", cells.loc[cells.index.repeat(cells["Freq"])], dimension=1)
    assert fit.test_coordinates()["pvalue"]["Dept"] < 1e-50
    fit = method(
        "body_mass_g ~ species + sex + island", dataset("palmerpenguins", "penguins"), dimension=1
    )
    assert (fit.test_coordinates()["pvalue"] < 0.001).tolist() == [True, True, False]


@pytest.mark.parametrize("normal", [0, 1, 3])
def test_level_and_power_with_binary_predictors(normal):
    def tests(rng):
        x = np.hstack([rng.integers(2, size=(200, 4 - normal)), rng.standard_normal((200, normal))])
        fit = sdr.sir("y ~ .", frame(x, 2 * x[:, 0] + rng.standard_normal(200)))
        return [fit.dimension > 1, *(fit.test_coordinates()["pvalue"] < 0.05)]

    too_large, active, *inactive = np.transpose(
        [*map(tests, map(np.random.default_rng, range(50)))]
    )
    assert active.all()
    assert_level(too_large)
    assert_level(np.ravel(inactive))


def test_step_keeps_the_second_lag_of_the_lynx():
    lynx = np.log10(dataset("datasets", "lynx")["value"])
    for y in (lynx, 10**lynx):
        data = pd.DataFrame({"y": y} | {f"lag{k}": y.shift(k) for k in range(1, 7)}).dropna()
        assert {"lag1", "lag2"} <= set(sdr.sir("y ~ .", data).step().terms)


@pytest.mark.parametrize(
    ("model", "seen"),
    [
        (lambda a, b, e: a + b**2 + e / 2, {"sir": 1, "cume": 1, "phd": 1, "iht": 1, "save": 2}),
        (lambda a, b, e: a**2 + e / 2, {"sir": 0, "iht": 0, "phd": 1, "directional": 1}),
        (lambda a, b, e: a + e / 2, {"phd": 0, "sir": 1}),
        (lambda a, b, e: a + np.exp(b / 2) * e, {"iht": 1, "covk": 2, "sir": 2}),
        (lambda a, b, e: a * (b + 1) + e / 2, {"iht": 2, "phd": 2}),
    ],
)
def test_a_method_counts_only_what_it_can_see(model, seen):
    samples = [simulated(1000, 4, k, lambda x, e: model(*x.T[:2], e)) for k in range(7)]
    for name, dimension in seen.items():
        assert np.median([KERNEL[name]("y ~ .", data).dimension for data in samples]) == dimension


def test_far_indices_add_no_dimension_to_a_mean():
    """Without the damping, a fifth of these are rejected."""

    def rejected(rng):
        x = np.exp(0.7 * rng.standard_normal((200, 10)))
        y = np.exp((x[:, 0] + x[:, 1]) / 2 - 1.3) + rng.standard_normal(200) / 2
        return sdr.iht("y ~ .", frame(x, y)).test_dimension(max_dimension=1)["pvalue"][1] < 0.05

    assert_level([rejected(rng) for rng in map(np.random.default_rng, range(120))])


@pytest.mark.parametrize(
    ("n", "groups", "kind"),
    [(79, 1, "robust"), (80, 1, "semiparametric"), (99, 2, "robust"), (100, 2, "semiparametric")],
)
def test_the_moment_tests_serve_with_few_rows_for_the_columns(n, groups, kind):
    fit = sdr.sir("y ~ .", simulated(n, 20), groups=np.arange(n) % 2 if groups > 1 else None)
    for test in (fit.test_dimension, fit.test_coordinates):
        assert test().attrs["method"].startswith(kind)
        assert test().equals(test(method=kind))
    assert f"tests of the terms ({kind})" in str(fit.summary()).lower()


@pytest.mark.parametrize("name", ["sir", "save", "iht", "mave"])
@pytest.mark.parametrize("kind", [None, "robust"])
def test_each_statistic_is_the_chi_square_of_its_pvalue(name, kind):
    fit = (KERNEL | LOCAL)[name]("y ~ .", simulated(200), dimension=2)
    for table in (fit.test_dimension(kind), fit.test_coordinates(method=kind)):
        assert_allclose(stats.chi2.sf(table["statistic"], table["df"]), table["pvalue"], rtol=1e-6)
        assert table.columns.name.startswith(kind or "semiparametric")


def test_the_wild_bootstrap_agrees():
    fit = sdr.mave("y ~ .", simulated(300), dimension=2)
    for test in (fit.test_dimension, fit.test_coordinates):
        assert_allclose(test(method="bootstrap")["pvalue"], test()["pvalue"], atol=0.06)


def test_with_many_rows_no_term_needs_a_refit(monkeypatch):
    data = simulated(10_000, 4, model=lambda x, e: x[:, 0] + np.tanh(x[:, 1]) * x[:, 0] + e)
    fit = sdr.sir("y ~ .", data.assign(y=data["y"] + 0.02 * data["x3"]))
    shared = fit.test_coordinates(dimension=2)["pvalue"]
    monkeypatch.setattr(doubt, "_LONG", np.inf)
    monkeypatch.setattr(doubt, "_IN_DOUBT", 1)
    refitted = fit.test_coordinates(dimension=2)["pvalue"]
    assert not shared.equals(refitted)
    assert_allclose(shared, refitted, atol=0.05)


class TestLongData:
    """Beyond 60,000 rows, a subsample gives the model and the null law."""

    @staticmethod
    def data(second=0.0, seed=0):
        rng, n = np.random.default_rng(seed), 64_000
        x = np.column_stack([rng.gamma(2, size=(n, 4)), np.arange(n) < 40])
        t = x[:, 0] - x[:, 1] + 0.01 * x[:, 2] + 0.3 * x[:, 4]
        return frame(x, np.logaddexp(0, t) + np.exp(second * x[:, 3]) * rng.standard_normal(n) / 2)

    @pytest.mark.parametrize("method", [sdr.sir, sdr.iht])
    def test_the_results_are_near_those_of_all_the_rows(self, method, monkeypatch):
        method = partial(method, "y ~ .", self.data(), dimension=1)
        fit = method()
        models = fit._fit.index_models
        assert models.pilot.is_precise(1, 64_000)
        assert (models.pilot.sample.rows.x[:, 4] == 1).sum() == 40
        found = fit.test_dimension(max_dimension=1)[1:], fit.test_coordinates(), fit.refine().params
        monkeypatch.setattr(subsample, "_WORTHWHILE", np.inf)
        full = method()
        assert_allclose(found[0], full.test_dimension(max_dimension=1)[1:], rtol=0.15, atol=0.05)
        assert_allclose(found[1][2:], full.test_coordinates()[2:], rtol=0.15, atol=0.05)
        assert_allclose(found[2], full.refine().params, atol=0.02)

    def test_a_direction_that_the_subsample_cannot_place_is_found(self):
        fit = sdr.sir("y ~ .", self.data(second=0.04))
        assert not fit._fit.index_models.pilot.is_precise(2, 64_000)
        assert fit.dimension == 2

    def test_order_and_partitions_change_nothing(self):
        data = self.data()
        frames = dd.from_pandas(data[::-1], 3, sort=False), data
        assert_allclose(*(sdr.sir("y ~ .", one).test_coordinates() for one in frames), atol=1e-7)

    def test_rows_of_few_values_are_all_used(self):
        data = self.data()
        models = sdr.sir("y ~ .", data > data.median())._fit.index_models
        assert models.pilot is models
