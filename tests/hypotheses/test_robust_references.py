"""Each robust test against its dense reference in textbook_robust.py."""

from functools import partial

import numpy as np
import pytest
import textbook
import textbook_robust as dense
from numpy.testing import assert_allclose
from scipy import stats
from support import frame

import sdrmodels as sdr

DESIGNS = "plain", "weights", "wide", "far rows", "far rows and weights"
every_design = pytest.mark.parametrize("design", DESIGNS)


def draw(design, shape=None):
    """x, y, five classes of y, and weights of mean 1. The last predictors are noise."""
    rng, (n, p) = np.random.default_rng(0), shape or ((50, 16) if design == "wide" else (120, 5))
    x = rng.uniform(-1.7, 1.7, (n, p)) if design == "plain" else rng.standard_normal((n, p))
    if "skewed" in design:
        x[:, 2:] = rng.exponential(size=(n, p - 2))
    if "far rows" in design:
        x[:3] *= 4
    y = x[:, 0] + np.tanh(x[:, 0] * x[:, 1]) + 0.3 * x[:, 1] ** 2 + 0.3 * rng.standard_normal(n)
    w = rng.gamma(3, size=n) if "weights" in design else np.ones(n)
    w /= w.mean()
    mixed = x + 0.4 * x[:, :1] + 3
    return mixed, y, textbook.slices(y, 5), w


def fitted(method, x, y, w, **options):
    return method("y ~ .", frame(x, y), weights=w if np.ptp(w) else None, **options)


def assert_dimensions(fit, reference, most=2, rtol=1e-6):
    found = fit.test_dimension("robust", max_dimension=most)[["df", "pvalue"]]
    assert_allclose(found, [reference(m) for m in range(most + 1)], rtol=rtol)


def assert_coordinates(fit, reference, dimensions=(None, 1, 2)):
    """An active predictor and an inactive one, and then two at once."""
    for dimension in dimensions:
        test = partial(fit.test_coordinates, method="robust", dimension=dimension)
        found = [test(drop=terms)[["df", "pvalue"]].iloc[0] for terms in ("x2", "x4", "x3 + x4")]
        expected = [reference(columns, dimension) for columns in ([1], [3], [2, 3])]
        assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("design", ["plain", "far rows", "far rows and weights"])
def test_the_designs_are_with_and_without_a_refit(design):
    x, _, _, w = draw(design)
    least = (dense.without_far_rows(x, w) / w).min()
    assert least == 1 if design == "plain" else least < 0.5


@every_design
def test_sir(design):
    x, _, labels, w = draw(design)
    fit, t = fitted(sdr.sir, x, labels, w, slices=5), dense.slice_targets(labels, w)
    assert_dimensions(fit, partial(dense.rank_test, x, t, w, power=1.0))
    assert_coordinates(fit, partial(dense.linear_coordinate_test, x, t, w))
    for m in (1, 2):
        found = fit.test_coordinates(drop="x3 + x4", dimension=m, joint=True, method="robust")
        expected = dense.joint_test(x, t, w, [2, 3], m)
        assert_allclose(found[["df", "pvalue"]].iloc[0], expected, rtol=1e-6)


def test_sir_with_a_row_nearly_alone_in_its_column():
    x, _, labels, w = draw("plain")
    x[0, 4] = 100
    fit, t = fitted(sdr.sir, x, labels, w, slices=5), dense.slice_targets(labels, w)
    assert_coordinates(fit, partial(dense.linear_coordinate_test, x, t, w), [None])


def test_sir_given_a_direction_that_is_more_than_half_noise():
    """A direction is clear at about 1.5 times the noise, so only a narrow band reaches the cap."""
    x, _, _, w = draw("normal", (400, 2))
    z, noise = dense.whitened(x, w)[0], np.random.default_rng(1).standard_normal(400)
    for signal in np.arange(0.3, 1, 0.01):
        y = signal * z[:, 0] + noise
        t = dense.slice_targets(textbook.slices(y, 100), w)
        if mixing := dense.response_mix(z, t, z @ dense.left_vectors(z.T @ t)[:, :1], w):
            break
    assert mixing[1] == 2
    fit = fitted(sdr.sir, x, y, w, slices=100)
    found = fit.test_coordinates(drop="x2", dimension=1, method="robust")[["df", "pvalue"]]
    assert_allclose(found.iloc[0], dense.linear_coordinate_test(x, t, w, [1], 1), rtol=1e-6)


def draw_groups(design):
    x, y, labels, w = draw(design, (240, 5))
    groups = np.arange(240) % 5 < 2
    x[groups, 2:] = 1 + 1.5 * x[groups, 2:] + 0.7 * x[groups, :1]
    return x, y, labels, groups, w


@pytest.mark.parametrize("design", ["plain", "weights"])
def test_sir_with_separate_groups(design):
    x, _, labels, groups, w = draw_groups(design)
    fit = fitted(sdr.sir, x, labels, w, slices=5, groups=groups)
    # The package stops its search for the common subspace at a step of 1e-5 radians.
    assert_dimensions(fit, partial(dense.grouped_rank_test, x, labels, groups, w), rtol=1e-4)
    reference = partial(dense.grouped_coordinate_test, x, labels, groups, w)
    assert_coordinates(fit, reference, [None])


def test_sir_with_separate_groups_given_a_dimension():
    x, y, labels, groups, w = draw_groups("plain")
    for rows in (groups, ~groups):
        labels[rows] = textbook.slices(y[rows], 4)
    directions = textbook.partial_sir(x, y, groups, 4)[1]
    assert_coordinates(
        fitted(sdr.sir, x, y, w, slices=4, groups=groups),
        lambda columns, d: dense.grouped_coordinate_test(
            x, labels, groups, w, columns, directions[:, :d]
        ),
        [1, 2],
    )


@pytest.mark.parametrize("design", ["plain", "weights"])
def test_sir_with_pooled_groups(design):
    x, _, labels, groups, w = draw_groups(design)
    fit = fitted(sdr.sir, x, labels, w, slices=5, groups=groups, pooled=True)
    assert_dimensions(fit, partial(dense.rank_test, *dense.pooled(x, labels, groups, w), w))
    assert_coordinates(
        fit, lambda columns, _: dense.pooled_coordinate_test(x, labels, groups, w, columns), [None]
    )


@every_design
def test_cume_on_a_few_values(design):
    x, _, labels, w = draw(design)
    fit, t = fitted(sdr.cume, x, labels, w), dense.cumulative_targets(labels, w)
    assert_dimensions(fit, partial(dense.rank_test, x, t, w))
    assert_coordinates(fit, partial(dense.linear_coordinate_test, x, t, w))


def test_cume_on_a_grid_of_quantiles():
    x, y, _, w = draw("plain", (280, 5))
    fit, t = fitted(sdr.cume, x, y, w), dense.cumulative_targets(textbook.slices(y, 14), w)
    assert_dimensions(fit, partial(dense.rank_test, x, t, w))
    assert_coordinates(fit, partial(dense.linear_coordinate_test, x, t, w), [None])


@every_design
def test_covk(design):
    x, y, _, w = draw(design)
    fit = fitted(sdr.covk, x, y, w, moments=3)
    assert_dimensions(fit, partial(dense.covk_test, x, y, w, 3))
    assert_coordinates(
        fit, partial(dense.linear_coordinate_test, x, dense.power_targets(y, 3, w), w)
    )


@every_design
@pytest.mark.parametrize("moments", [1, 2])
def test_iht_dimension_of_the_response_kind(design, moments):
    x, y, _, w = draw(design)
    fit = fitted(sdr.iht, x, y, w, moments=moments, kind="response")
    assert_dimensions(fit, partial(dense.iht_test, x, y, w, moments, False))


@every_design
@pytest.mark.parametrize("moments", [1, 2])
def test_iht_dimension_of_the_residual_kind(design, moments):
    x, y, _, w = draw(design)
    fit = fitted(sdr.iht, x, y, w, moments=moments)
    assert_dimensions(fit, partial(dense.iht_test, x, y, w, moments, True, exact=False))


@pytest.mark.parametrize("design", ["plain", "weights"])
def test_iht_is_near_the_exact_jackknife_of_the_residual_kind(design):
    """The term that it drops is smaller than those it keeps by a leverage, p / n on average."""
    x, y, _, w = draw(design)
    found = fitted(sdr.iht, x, y, w).test_dimension("robust", max_dimension=2)["pvalue"][1:]
    expected = [dense.iht_test(x, y, w, 1, True, m)[1] for m in (1, 2)]
    leverage = x.shape[1] / len(x)
    assert_allclose(stats.norm.isf(found), stats.norm.isf(expected), rtol=leverage, atol=leverage)


@every_design
@pytest.mark.parametrize(("moments", "kind"), [(1, "residual"), (2, "response")])
def test_iht_coordinates(design, moments, kind):
    """With many predictors, the fit ends a sequence where rounding makes it dependent."""
    x, y, _, w = draw(design, (20, 6) if design == "wide" else None)
    fit = fitted(sdr.iht, x, y, w, moments=moments, kind=kind)
    assert_coordinates(
        fit, partial(dense.iht_coordinate_test, x, y, w, moments, kind != "response")
    )


@every_design
@pytest.mark.parametrize(
    ("method", "moments", "residual"),
    [(sdr.phd, 1, True), (partial(sdr.phd, kind="response"), 1, False), (sdr.phdk, 2, False)],
    ids=["phd", "phd response", "phdk"],
)
def test_phd(design, method, moments, residual):
    x, y, _, w = draw(design)
    fit = fitted(method, x, y, w)
    assert_dimensions(fit, partial(dense.phd_test, x, y, w, moments, residual))
    assert_coordinates(fit, partial(dense.phd_coordinate_test, x, y, w, moments, residual))


@pytest.mark.parametrize("design", [*DESIGNS, "skewed", "skewed and weights"])
@pytest.mark.parametrize("method", [sdr.save, sdr.directional])
def test_second_moments(design, method):
    x, _, labels, w = draw(design)
    fit = fitted(method, x, labels, w, slices=5)
    assert_dimensions(fit, partial(dense.save_test, x, labels, w))
    assert_coordinates(fit, partial(dense.save_coordinate_test, x, labels, w))
