"""refine(): the index model's directions, on which everything else works."""

import pickle

import numpy as np
import pandas as pd
import pytest
import real_designs as real
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import check_estimator
from support import (
    COMPONENTS,
    KERNEL,
    LOCAL,
    PENALIZED,
    arrays,
    assert_same_fit,
    dataset,
    frame,
    simulated,
)

import sdrmodels as sdr
from sdrmodels import sklearn as adapters

TRUTH = np.array([1, 1, 0, 0])


def bent(n=400, seed=0):
    """One index, and an inactive predictor that is far from linear in it."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, 4))
    x[:, 2] += np.exp(x @ TRUTH / 2)
    return frame(x, np.logaddexp(0, 2 * x @ TRUTH) + 0.3 * rng.standard_normal(n))


@pytest.mark.parametrize("name", KERNEL | LOCAL)
def test_everything_works_on_a_refined_fit(name):
    data = bent()
    plain = (KERNEL | LOCAL)[name]("y ~ .", data)
    fit = plain.refine()
    assert fit.dimension == 1
    assert sdr.subspace_angles(fit, TRUTH) < 0.06
    assert "Refined" in str(fit.summary())
    assert max(map(len, str(fit.summary()).splitlines())) <= 80
    assert fit.test_coordinates()["pvalue"][:2].max() < 1e-6
    assert {"x1", "x2"} <= set(fit.step().terms)
    assert np.std(fit.predict(data) - data["y"]) < 0.33
    assert fit.cross_validate(3, max_dimension=1)["rmse"][1] < 0.4
    assert fit.bootstrap(10).bse.to_numpy().max() < 0.1
    assert not fit.diagnose().findings
    assert_same_fit(pickle.loads(pickle.dumps(fit)), fit)
    assert_same_fit(fit.refine(), fit)
    assert_same_fit(plain, (KERNEL | LOCAL)[name]("y ~ .", data), tests=False)


def test_plots_and_intervals():
    fit = sdr.sir("y ~ .", bent()).refine()
    for plot in (fit.plot, fit.plot_indices, fit.plot_scree, fit.plot_slice_means):
        assert plot().axes[0].has_data()
    table = fit.get_prediction(new := bent(seed=1)).summary_frame()
    assert 0.92 < new["y"].between(table["obs_ci_lower"], table["obs_ci_upper"]).mean() < 0.98


def test_a_given_dimension_stays():
    assert sdr.sir("y ~ .", bent(), dimension=3).refine().dimension == 3
    assert sdr.sir("y ~ .", bent(), dimension=0).refine().directions.shape == (4, 0)


def test_order_units_and_mixing_change_nothing():
    data, mix = bent(), np.random.default_rng(1).standard_normal((4, 4))
    x, y = arrays(data)
    first, second = (
        sdr.sir("y ~ .", one).refine() for one in (data, frame(x @ mix + 9, 1e3 * y)[::-1])
    )
    assert_allclose(second.transform().corrwith(first.transform()), 1, atol=1e-9)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x1 + x2 + x3 + x4", {"weights": "w"}),
        ("I(y * (2 * g - 1)) ~ x1 + x2 + x3 + x4", {"groups": "g"}),
        ("label ~ x1 + x2 + x3 + x4", {}),
        ("grade ~ x1 + x2 + x3 + x4", {}),
        ("y + v ~ x1 + x2 + x3 + x4", {}),
    ],
)
def test_weights_groups_classes_and_several_responses(formula, options):
    data, rng = bent(1000), np.random.default_rng(2)
    grade = pd.qcut(data["y"], 4, list("cadb"))
    data = data.assign(w=rng.gamma(2, size=1000), g=rng.integers(2, size=1000), grade=grade)
    data = data.assign(label=grade.astype(str), v=np.sin(data.x1 + data.x2) + rng.random(1000))
    fit = sdr.sir(formula, data, dimension=1, **options).refine()
    assert sdr.subspace_angles(fit, TRUTH) < 0.06
    assert fit.test_dimension()["pvalue"][1] > 0.001
    assert (fit.test_coordinates()["pvalue"] < 0.001).tolist() == [True, True, False, False]


@pytest.mark.parametrize("name", COMPONENTS | PENALIZED)
def test_a_shrunken_fit_refuses(name):
    with pytest.raises(sdr.SDRError, match="no index model"):
        (COMPONENTS | PENALIZED)[name]("y ~ .", simulated(), dimension=1).refine()


def test_the_estimators_take_refine():
    data = bent()
    estimator, fit = adapters.SIR(refine=True).fit(*arrays(data)), sdr.sir("y ~ .", data).refine()
    assert_allclose(estimator.transform(arrays(data)[0]), fit.transform(), atol=1e-9)
    assert_allclose(estimator.predict(arrays(data)[0]), fit.fittedvalues, atol=1e-7)


@pytest.mark.filterwarnings("ignore")
def test_check_estimator():
    unequal = {"check_sample_weight_equivalence_on_dense_data": "knots go by the number of rows"}
    results = check_estimator(adapters.SIR(refine=True), expected_failed_checks=unequal)
    assert {one["status"] for one in results} <= {"passed", "skipped", "xfail"}


def test_intervals_cover_the_truth_where_sir_is_biased():
    """Intervals about SIR's own estimate cover about two times in three here."""
    rng, covered = np.random.default_rng(0), []
    for name in [*real.SET_CONSTANTS] * 5:
        design = real.predictors(name)
        truth = real.draw(rng, design, "convex", 0.8)
        true, active = truth.basis[:, 0], np.concatenate([design.terms[k] for k in truth.strong])
        true = true / np.linalg.norm(true)
        fit = sdr.sir("y ~ .", design.data.assign(y=truth.y), dimension=1)
        lower, upper = fit.bootstrap(50, rng=rng).conf_int(standardized=True).to_numpy().T
        covered += [*((lower <= true) & (true <= upper))[active]]
    assert np.mean(covered) > 0.88


@pytest.mark.parametrize("name", ["sir", "save", "ire", "phd"])
@pytest.mark.parametrize("kind", ["classical", "robust", "permutation"])
def test_the_methods_own_tests_stay(name, kind):
    fit = KERNEL[name]("y ~ .", simulated(200))
    first, second = (one.test_dimension(kind, max_dimension=2) for one in (fit, fit.refine()))
    assert first.equals(second)


def test_intervals_of_a_factorial_experiment_come_from_the_resamples():
    """An index tells the six cells apart wherever it turns, so the index model has no interval."""
    boot = sdr.sir(
        "len ~ supp + C(dose)", dataset("datasets", "ToothGrowth"), dimension=1
    ).bootstrap()
    lower, upper = boot.conf_int().to_numpy().T
    assert_allclose((upper - lower) / boot.bse["dir1"], 2 * 1.96, rtol=0.3)
