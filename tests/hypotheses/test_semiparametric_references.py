"""The index model's statistics beside the dense versions in textbook_index_model.py."""

from functools import partial

import numpy as np
import pytest
import textbook_index_model as dense
from numpy.testing import assert_allclose
from scipy import linalg
from support import arrays, simulated

import sdrmodels as sdr
from sdrmodels._hypotheses.semiparametric import curves
from sdrmodels._smoothing.index_model import estimation, radial

N = 150
WEIGHTS = np.random.default_rng(0).lognormal(0, 0.7, N)
SETTINGS = {
    "sir": sdr.sir,
    "weights": partial(sdr.sir, weights=WEIGHTS),
    "groups": partial(sdr.sir, groups=np.arange(N) % 3 == 0),
    "save": sdr.save,
    "save, groups": partial(sdr.save, groups=np.arange(N) % 3 == 0, weights=WEIGHTS),
    "iht": sdr.iht,
    "covk": partial(sdr.covk, moments=3),
    "phd": sdr.phd,
    "mave": sdr.mave,
}


def one_index(x, noise):
    return np.exp((x[:, 0] + 0.3 * x[:, 1]) / 2) + 0.2 * noise


@pytest.fixture
def straight(monkeypatch):
    monkeypatch.setattr(curves, "_ANY_CURVE", 0)


def dense_model(models, d, basis=None, free=None):
    """At the fitted basis and knots, and on the fitted model's rows."""
    fitted = models.model(d)
    rows, linear = fitted.rows.sample.rows, bool(fitted.slopes.size)
    if basis is None:
        basis, free = fitted.basis, linalg.null_space(fitted.basis.T)
    knots = [one.knots for one in fitted.rows.splines(basis)]
    f = rows.y - rows.x @ fitted.slopes if linear else rows.y
    return dense.Model(rows.x, f, rows.w, rows.cells, basis, free, knots, linear)


def term_pvalue(models, model, column, **options):
    u = linalg.orth(models.whitening.matrix[[column]].T)
    raw = dense.features(model.z @ u, model.z @ model.basis, *models.visible[1:3])
    if options.pop("shared", False):
        options["dropped"] = u
    return model.pvalue(raw, power=1, effect=models.design_effect, **options)


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("d", [1, 2])
def test_the_dimension_test(name, d):
    fit = SETTINGS[name]("y ~ .", simulated(N, 4, model=one_index), dimension=1)
    models = fit._fit.index_models
    model = dense_model(models, d)
    raw = dense.features(model.z @ model.free, model.z @ model.basis, *models.visible[1:3])
    expected = model.pvalue(raw, power=0.25, effect=models.design_effect)
    assert fit.test_dimension(max_dimension=d)["pvalue"][d] == pytest.approx(expected, rel=1e-4)


def test_many_columns_raise_the_power_of_the_leverage():
    """At the least power, one in ten of such tests rejects a true dimension."""
    fit = sdr.sir("y ~ .", simulated(N, 25, model=one_index))
    model = dense_model(fit._fit.index_models, 1)
    expected = model.pvalue(model.z @ model.free, power=1.5)
    assert fit.test_dimension(max_dimension=1)["pvalue"][1] == pytest.approx(expected, rel=1e-4)


def test_a_row_alone_in_its_level_has_its_leverage_capped():
    data = simulated(N, 3, model=one_index).assign(alone=np.arange(N) == 7)
    fit = sdr.iht("y ~ .", data)
    model = dense_model(fit._fit.index_models, 1)
    expected = model.pvalue(dense.features(model.z @ model.free, model.z @ model.basis, 1, 0), 0.25)
    assert fit.test_dimension()["pvalue"][1] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("name", SETTINGS)
def test_the_terms_share_their_passes_with_one_clear_index(name, straight):
    fit = SETTINGS[name]("y ~ .", simulated(N, 4, model=one_index), dimension=1)
    models = fit._fit.index_models.with_trend
    model = dense_model(models, 1)
    say = [1, 0.7, 0.7][: model.f.shape[1]]
    expected = [term_pvalue(models, model, j, say=say, shared=True) for j in range(4)]
    assert_allclose(fit.test_coordinates(dimension=1)["pvalue"], expected, rtol=1e-3)


@pytest.mark.parametrize(("n", "say"), [(150, [1, 0.7, 0.7]), (600, [1, 1, 0.7])])
def test_a_term_in_doubt_gets_a_refit_with_two_indices(n, say, straight):
    """The second direction is clear only in the larger sample. x1 and x2 are the indices."""
    data = simulated(n, 12, model=lambda x, e: x[:, 0] / (0.5 + (x[:, 1] + 1.5) ** 2) + 0.3 * e)
    fit = sdr.sir("y ~ .", data)
    models = fit._fit.index_models
    full, expected, refitted = dense_model(models, 2), [], []
    for j in range(12):
        pvalue = term_pvalue(models, full, j, say=say, shared=True)
        if pvalue < 0.2:
            kept = linalg.null_space(models.whitening.matrix[[j]])
            basis = linalg.orth(kept @ kept.T @ full.basis)
            null = dense_model(models, 2, basis, kept @ linalg.null_space(basis.T @ kept))
            pvalue = term_pvalue(models, null.stepped(2), j, say=say)
            refitted.append(j)
        expected.append(pvalue)
    assert 0 < len(refitted) < 12
    assert_allclose(fit.test_coordinates(dimension=2)["pvalue"], expected, rtol=1e-3)


@pytest.mark.parametrize("d", [1, 2])
def test_the_test_for_a_curve(d):
    data = simulated(N, 3, model=lambda x, e: x[:, 0] + np.tanh(2 * x[:, 1]) + 0.5 * e)
    models = sdr.sir("y ~ .", data)._fit.index_models
    found = curves._curve_tests(models, curves._hinges(models, ()), d)
    expected = [dense_model(models, d).curve_pvalue(column) for column in arrays(data)[0].T]
    assert_allclose([*found.values()], expected, rtol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_the_fit_from_a_poor_start(seed):
    """From the response's ranks to the settled basis."""
    data = simulated(90, 4, seed, one_index)
    rows = sdr.sir("y ~ .", data)._fit.index_models._rows(3, [np.empty((4, 0))])
    z, start = rows.sample.rows.x, np.array([[0.3], [0.1], [0.9], [0.3]])
    f = dense.rank_polynomials(data["y"], 3)
    f = linalg.orth(f - f.mean(axis=0)) * np.sqrt(90)
    knots = rows.splines(start)[0].knots
    places = np.linspace(1, 88, dense.knot_count(90, 1))
    assert_allclose(knots[:, 0], np.interp(places, range(90), np.sort(z @ start[:, 0])), atol=0.03)
    rest = np.ones(90), np.zeros(90, int), start, linalg.null_space(start.T), [knots]
    errors = dense.Model(z, f, *rest).errors
    values, vectors = np.linalg.eigh(errors.T @ errors / 90 + 0.02 * np.eye(3))
    expected = dense.Model(z, f @ vectors / np.sqrt(values), *rest).stepped(6).basis
    found = estimation.fit_index_model(rows, [start], np.empty((4, 0))).basis
    assert sdr.subspace_angles(found, expected) < 1e-5


@pytest.mark.parametrize(("n", "d"), [(30, 1), (300, 1), (300, 3), (10**6, 2), (10**6, 4)])
def test_the_number_of_knots(n, d):
    assert radial.knot_count(n, d) == dense.knot_count(n, d)


def test_powers_are_damped_along_every_start():
    models = sdr.covk("y ~ .", simulated(N, 4))._fit.index_models
    starts = [np.eye(4)[:, :2], np.eye(4)[:, 1:3]]
    rows = models._rows(3, starts).sample.rows
    expected = dense.damping(starts, rows.x, 2)
    assert_allclose(rows.w, expected / expected.mean())
