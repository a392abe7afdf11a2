"""PCR and PLS."""

import tracemalloc

import numpy as np
import pytest
import statsmodels.api as sm
import textbook
from numpy.testing import assert_allclose
from support import dataset, frame, simulated

import sdrmodels as sdr

both = pytest.mark.parametrize("name", ["pls", "pcr"])
either_scale = pytest.mark.parametrize("scale", [False, True])


def correlated(n, p, responses=1, seed=0):
    rng = np.random.default_rng(seed)
    x = 5 + rng.standard_normal((n, p)) * rng.uniform(0.5, 2, p) + rng.standard_normal((n, 1))
    y = x @ rng.standard_normal((p, responses)) / p**0.5 + 0.3 * rng.standard_normal((n, responses))
    names = ["y", *(f"v{k}" for k in range(1, responses))]
    return (
        frame(x, 0.0).assign(**dict(zip(names, y.T, strict=True))),
        x,
        y,
        " + ".join(names) + " ~ .",
    )


@both
@either_scale
@pytest.mark.parametrize(
    ("n", "p", "responses", "folds"),
    [(120, 6, 1, 4), (40, 9, 3, 40), (24, 60, 2, 5), (20, 50, 1, 20)],
)
def test_fit_and_folds_equal_refitting(name, scale, n, p, responses, folds):
    data, x, y, formula = correlated(n, p, responses)
    w, fold = np.random.default_rng(1).gamma(4, size=n), np.arange(n) % folds
    fit = getattr(sdr, name)(formula, data, scale=scale, weights=w, dimension=4)
    params = textbook.components(name, x, y, 4, scale, w)
    assert_allclose(np.reshape(fit.params, params.shape), params, atol=1e-9)
    assert_allclose(np.reshape(fit.predict(data), y.shape), params[0] + x @ params[1:], atol=1e-9)
    errors, replicates = np.empty((5, n)), []
    for held_out in (fold == k for k in range(folds)):
        for d in range(5):
            params = textbook.components(name, x[~held_out], y[~held_out], d, scale, w[~held_out])
            errors[d, held_out] = np.square(
                y[held_out] - params[0] - x[held_out] @ params[1:]
            ).mean(axis=1)
        replicates.append(params)
    assert_allclose(
        fit.cross_validate(fold, max_dimension=4)["rmse"], np.sqrt(errors @ w / w.sum()), rtol=1e-8
    )
    expected = np.std(replicates, axis=0) * np.sqrt(folds - 1)
    assert_allclose(np.reshape(fit.jackknife(fold).bse, expected.shape), expected, rtol=1e-7)


@both
@either_scale
def test_exact_on_ill_conditioned_spectra(name, scale):
    data = dataset("modeldata", "meats").drop(columns=["water", "protein"])
    x, y = data.iloc[:, :100].to_numpy(), data["fat"].to_numpy()
    for count in (20, 50, 100):
        params = textbook.components(name, x, y, count, scale)[:, 0]
        fit = getattr(sdr, name)("fat ~ .", data, scale=scale, dimension=count)
        assert_allclose(fit.fittedvalues, params[0] + x @ params[1:], atol=1e-6)
    leverage = np.square(np.linalg.qr(sm.add_constant(x))[0]).sum(axis=1)
    press = np.sqrt(np.mean((fit.resid / (1 - leverage)) ** 2))
    assert fit.cross_validate("loo", max_dimension=100)["rmse"][100] == pytest.approx(
        press, rel=1e-6
    )


@both
@either_scale
def test_the_parts_fit_together(name, scale):
    data, x, y, _ = correlated(80, 7)
    fit = getattr(sdr, name)("y ~ .", data, scale=scale, dimension=7)
    scores, centered = fit.scores.to_numpy(), (x - x.mean(axis=0)) / (x.std(axis=0) if scale else 1)
    assert_allclose(fit.transform(data), scores, atol=1e-12)
    assert_allclose(np.corrcoef(scores.T), np.eye(7), atol=1e-10)
    assert_allclose(scores @ fit.loadings.T, centered, atol=1e-10)
    assert_allclose(y.mean() + scores @ fit.y_loadings.T, fit.fittedvalues.to_frame())
    assert_allclose(fit.weights.T @ fit.weights, np.eye(7), atol=1e-9)
    assert_allclose(fit.explained_variance.sum(), [1, sm.OLS(y, sm.add_constant(x)).fit().rsquared])
    assert_allclose(fit.with_dimension(1).vip, np.sqrt(7) * fit.weights["dir1"].abs())
    assert (fit.vip**2).mean() == pytest.approx(1)


def test_at_full_rank_the_jackknife_is_least_squares_hc3():
    data, x, y, _ = correlated(400, 4)
    fit, ols = (
        sdr.pls("y ~ .", data, dimension=4),
        sm.OLS(y, sm.add_constant(x)).fit(cov_type="HC3"),
    )
    assert_allclose(fit.params, ols.params)
    assert_allclose(fit.bse, ols.bse, rtol=0.003)
    assert_allclose(fit.conf_int(), ols.conf_int(), atol=0.002)
    assert_allclose(fit.test_coordinates()["pvalue"], fit.pvalues[1:], rtol=1e-6)
    joint = ols.wald_test(np.eye(5)[1:3], scalar=True).statistic
    assert fit.test_coordinates(drop="x1 + x2")["statistic"].item() == pytest.approx(
        joint, rel=0.005
    )


def test_randomization_test():
    data = simulated(200, 5, model=lambda x, noise: x[:, 0] + x[:, 1] + 0.5 * noise)
    data[["x1", "x2"]] *= [9, 4]
    assert (sdr.pcr("y ~ .", data).test_dimension()["pvalue"] < 0.01).tolist() == [
        True,
        True,
        False,
        False,
    ]


@both
class TestWhatUsersHit:
    def test_an_all_zero_response_column(self, name):
        data = correlated(60, 5)[0]
        fit, alone = (
            getattr(sdr, name)("zero + y ~ .", data.assign(zero=0.0)),
            getattr(sdr, name)("y ~ .", data),
        )
        assert (fit.params["zero"] == 0).all()
        assert_allclose(fit.params["y"], alone.params)
        assert "nan" not in str(fit.summary()).replace("variance", "")

    @either_scale
    def test_more_components_than_the_rank(self, name, scale):
        data, x, y, _ = correlated(50, 3)
        data = data.assign(x4=x[:, 0] + x[:, 1], x5=x[:, 2])
        with pytest.warns(sdr.SDRWarning, match="only 3 of the 5"):
            fit = getattr(sdr, name)("y ~ .", data, dimension=5, scale=scale)
        assert_allclose(fit.fittedvalues, sm.OLS(y, sm.add_constant(x)).fit().fittedvalues)
        assert len(fit.cross_validate(max_dimension=5)) == 4
        with pytest.raises(ValueError, match="at most 5"):
            fit.with_dimension(6)

    @either_scale
    @pytest.mark.parametrize("folds", [5, "loo"])
    def test_more_components_than_the_rank_of_a_fold(self, name, scale, folds):
        data = correlated(50, 3)[0].assign(once=np.arange(50) == 0)
        errors = getattr(sdr, name)("y ~ .", data, scale=scale).cross_validate(folds)["rmse"]
        assert len(errors) == 5
        assert errors[4] < 0.5

    def test_ten_folds_on_eight_rows(self, name):
        fit = getattr(sdr, name)("y ~ .", correlated(8, 12)[0])
        assert_allclose(fit.cross_validate(10), fit.cross_validate("loo"))
        assert fit.cross_validate()["rmse"].max() < 10

    def test_a_tiny_response(self, name):
        data = correlated(90, 12)[0]
        usual, tiny = (
            getattr(sdr, name)("y ~ .", one) for one in (data, data.assign(y=data["y"] * 1e-6))
        )
        assert_allclose(tiny.params * 1e6, usual.params)

    def test_six_responses_and_hundreds_of_predictors(self, name):
        data, x, y, formula = correlated(120, 400, 6)
        assert_allclose(
            getattr(sdr, name)(formula, data, dimension=15).params,
            textbook.components(name, x, y, 15),
            atol=1e-8,
        )

    def test_no_components_is_best(self, name):
        fit = getattr(sdr, name)(
            "y ~ .", simulated(60, 40, model=lambda x, noise: 0.02 * x[:, 0] + noise)
        )
        assert fit.dimension == 0
        assert (fit.params[1:] == 0).all()
        assert "Intercept" in str(fit.summary())

    def test_an_orthogonal_design(self, name):
        x = np.array([[a, b, c] for a in (-1, 1) for b in (-1, 1) for c in (-1, 1)] * 3, float)
        fit = getattr(sdr, name)("y ~ .", frame(x, x @ [1, 2, 3] + 4))
        assert_allclose(fit.params, [4, 1, 2, 3])
        assert np.isfinite(fit.cross_validate("loo")).all(axis=None)

    def test_no_p_by_p_matrix(self, name):
        data = correlated(100, 20_000)[0]
        tracemalloc.start()
        getattr(sdr, name)("y ~ .", data, scale=True).cross_validate(max_dimension=5)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 20_000**2 * 8 / 10


def test_the_default_dimension_can_pass_twenty():
    data = simulated(400, 30, model=lambda x, noise: x.sum(axis=1) + 0.1 * noise)
    assert sdr.pcr("y ~ .", data).dimension == 30


def test_a_smoother_on_the_scores():
    data = simulated(400, 4, model=lambda x, noise: np.exp(x[:, 0]) + 0.1 * noise)
    fit = sdr.pls("y ~ .", data, dimension=1)
    assert fit.with_smoother().resid.std() < 0.6 * fit.resid.std()
    assert_allclose(fit.with_smoother().params, fit.params)


@pytest.mark.parametrize("method", [sdr.pls, sdr.pcr])
def test_wide_data_stop_at_their_rank(method):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((40, 4)) @ rng.standard_normal((4, 120))
    fit = method("y ~ .", frame(x, x[:, 0] + rng.standard_normal(40)))
    assert len(fit.cross_validate()) == 5
    with pytest.warns(sdr.SDRWarning, match="only 4 of the 8"):
        assert fit.with_dimension(8).dimension == 4
