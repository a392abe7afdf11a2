"""Why each of the robust tests' larger corrections is there.

A bound on a level is the count that a test of level 5% exceeds once in a thousand times.
"""

from functools import partial
from itertools import compress

import numpy as np
import pytest
from support import assert_level, frame

import sdrmodels as sdr
from sdrmodels._hypotheses.robust import phd


def draws(runs, n, p, model, tails=None):
    """Normal predictors, or multivariate t with `tails` degrees of freedom."""
    for rng in map(np.random.default_rng, range(runs)):
        x, noise = rng.standard_normal((n, p)), rng.standard_normal(n)
        if tails:
            x *= np.sqrt((tails - 2) / rng.chisquare(tails, (n, 1)))
        yield frame(x, model(x[:, 0], x[:, 1], noise))


def rejected(method, samples, null):
    tests = (method("y ~ .", data).test_dimension("robust", max_dimension=null) for data in samples)
    return np.array([test["pvalue"][null] < 0.05 for test in tests])


def trend(a, b, noise):
    return a + noise / 2


def square(a, b, noise):
    return a**2 + noise / 2


def product(a, b, noise):
    return a * b + 0.3 * noise


def linked(a, b, noise):
    return a + a * b / 2 + 0.3 * noise


def test_a_row_alone_in_its_level_is_no_direction_of_save():
    """It needs both the refit, and the refit's directions ranked at the first fit's scale."""
    samples = (data.assign(rare=data.index == 0) for data in draws(20, 200, 5, trend))
    assert_level(rejected(sdr.save, samples, 1))


def test_iht_keeps_its_level_with_nearly_as_many_columns_as_rows():
    assert_level(rejected(sdr.iht, draws(20, 50, 30, linked), 2))


def test_far_rows_do_not_hide_a_direction_from_iht():
    assert rejected(sdr.iht, draws(40, 200, 10, linked, tails=3), 1).mean() > 0.5


def test_damping_keeps_the_misfit_of_a_quadratic_from_passing_for_a_direction():
    assert_level(rejected(sdr.phdk, draws(100, 1000, 10, square, tails=5), 1))


def test_a_second_start_undoes_most_false_rejections_of_a_count(monkeypatch):
    """The higher moments of a count are noisy, and can lead away from the mean's directions."""
    rng, method = np.random.default_rng(0), partial(sdr.phdk, moments=3)
    samples = [
        data.assign(y=rng.poisson(np.exp(1 + np.tanh(data["y"]))))
        for data in draws(200, 200, 12, product)
    ]
    with monkeypatch.context() as patch:
        patch.setattr(phd, "_SECOND_START", 0)
        misled = list(compress(samples, rejected(method, samples, 2)))
    assert rejected(method, misled, 2).sum() < len(misled) / 2


def test_phd_does_not_test_a_quadratic_that_leaves_hardly_any_residuals():
    assert not rejected(sdr.phd, draws(20, 50, 24, square), 1).any()


@pytest.mark.parametrize("null", [0, 1])
def test_save_keeps_its_level_with_many_predictors(null):
    samples = draws(40, 50, 30, trend if null else lambda a, b, noise: noise)
    assert_level(rejected(sdr.save, samples, null))


def test_a_direction_that_is_only_noise_does_not_narrow_the_coordinate_test():
    def pvalue(data):
        fit = sdr.sir("y ~ .", data, slices=40)
        return fit.test_coordinates(drop="x3", dimension=1, method="robust")["pvalue"].item()

    assert_level([pvalue(data) < 0.05 for data in draws(50, 400, 3, square)])


def test_deflating_the_jackknife_gives_iht_power_with_many_predictors():
    assert rejected(sdr.iht, draws(30, 100, 25, linked), 1).mean() > 0.5


def test_a_row_nearly_alone_in_its_column_does_not_hide_a_direction_from_covk():
    def model(a, b, noise):
        return a + np.exp(0.4 * b) * noise

    samples = draws(30, 400, 5, model)
    samples = (data.assign(x5=np.r_[1, data["x5"][1:] / 1e4]) for data in samples)
    assert rejected(sdr.covk, samples, 1).mean() > 0.8
