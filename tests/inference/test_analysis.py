"""What follows a fit: selection, cross-validation, elimination, the bootstrap and the checks."""

import io

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg
from support import dataset, frame, simulated

import sdrmodels as sdr


def noise_only(x, noise):
    return noise


def linear(x, noise):
    return x[:, 0] + x[:, 1] + 0.5 * noise


def rational(x, noise):
    return x[:, 0] / (0.5 + (x[:, 1] + 1.5) ** 2) + 0.2 * noise


@pytest.mark.parametrize("selector", ["test", "bic", "ladle", "augment", "cv"])
@pytest.mark.parametrize(("dimension", "model"), list(enumerate([noise_only, linear, rational])))
def test_selectors(selector, dimension, model):
    fits = (sdr.sir("y ~ .", simulated(600, 7, seed, model)) for seed in range(3))
    choices = [fit.select_dimension(selector) for fit in fits]
    assert np.median([choice.dimension for choice in choices]) == dimension
    assert choices[0].table.index[0] == 0


@pytest.mark.parametrize("method", [sdr.sir, sdr.directional, sdr.phd])
def test_the_ladle_does_not_run_to_the_end_of_its_range(method):
    fit = method(
        "y ~ .", simulated(400, 10, model=lambda x, noise: x[:, 0] + x[:, 0] ** 2 + 0.5 * noise)
    )
    assert fit.select_dimension("ladle", n_resamples=40).dimension == 1


def test_published_bic():
    fit = sdr.sir("y ~ .", simulated(600, 7, model=rational))
    terms, k = np.log1p(fit.eigenvalues) - fit.eigenvalues, np.arange(1, 8)
    for penalty, weight in [
        ("n^(1/2)", 600**0.5),
        ("n^(1/3)", 600 ** (1 / 3)),
        ("0.5 n^(1/4)", 600**0.25 / 2),
        (3, 3),
    ]:
        expected = 300 * terms.cumsum() / terms.sum() - weight * k * (k + 1) / 7
        choice = fit.select_dimension("bic", penalty=penalty)
        assert_allclose(choice.table["criterion"][1:], expected)
        assert choice.dimension == expected.idxmax()
    assert (
        sdr.sir("y ~ .", simulated(model=noise_only))
        .select_dimension("bic", penalty="n^(1/2)")
        .dimension
        == 0
    )


def test_selector_errors():
    data = simulated()
    with pytest.raises(ValueError, match="not alpha"):
        sdr.sir("y ~ .", data).select_dimension("ladle", alpha=0.1)
    with pytest.raises(ValueError, match=r"select_dimension\('cv'\)"):
        sdr.pls("y ~ .", data).select_dimension("bic")


class TestCrossValidation:
    data = simulated(120, 3).assign(fold=np.arange(120) % 4, subject=np.arange(120) // 3)
    fit = sdr.sir("y ~ x1 + x2 + x3", data, slices=5)

    def test_equals_refitting(self):
        squares = [
            np.square(
                part["y"]
                - sdr.sir(
                    "y ~ x1 + x2 + x3", self.data.drop(part.index), slices=5, dimension=2
                ).predict(part)
            ).mean()
            for _, part in self.data.groupby("fold")
        ]
        rmse = np.sqrt(np.mean(squares))
        assert_allclose(
            self.fit.cross_validate("fold").loc[2], [rmse, np.std(squares, ddof=1) / 2 / (2 * rmse)]
        )

    def test_groups_stay_together(self):
        rng = np.random.default_rng(0)
        data = simulated(30, 40, model=noise_only).loc[np.arange(120) // 4]
        fit = sdr.pls("y ~ .", data + 0.01 * rng.standard_normal(data.shape))
        assert (
            fit.cross_validate(5)["rmse"][10]
            < 0.3
            < 0.8
            < fit.cross_validate(5, groups=data.index)["rmse"][10]
        )

    def test_equal_classes_do_not_become_the_folds(self):
        dose = np.arange(200) % 10
        data = simulated(200, 2).assign(y=dose)
        assert sdr.pls("y ~ .", data).cross_validate()["rmse"][0] == pytest.approx(
            dose.std(), rel=0.02
        )

    def test_equal_rows_of_discrete_data_are_dealt_out(self):
        rng = np.random.default_rng(0)
        x = rng.random((1000, 3)) < 0.5
        data = frame(x, 1.0 * (rng.random(1000) < 0.25 + 0.5 * x[:, 0]))
        fit, backward = sdr.pls("y ~ .", data), sdr.pls("y ~ .", data[::-1])
        assert_allclose(fit.cross_validate()["rmse"][:2], [0.5, 0.75**0.5 / 2], atol=0.02)
        assert fit.test_dimension()["pvalue"][0] == 0.001
        assert_allclose(backward.test_dimension(), fit.test_dimension())
        assert sdr.sir("y ~ .", data).get_prediction().se_mean.max() < 0.1

    def test_an_outlier_or_a_large_majority_does_not_hide_a_signal(self):
        data = simulated(1000, 5, model=linear)
        assert sdr.pls("y ~ .", data.assign(y=data["y"].mask(data.index == 0, 80))).dimension == 1
        rare = data.assign(y=data["y"] + 2 * simulated(1000, 2, 1)["x1"] > 3.2)
        assert sdr.sir("y ~ .", rare, ridge="cv").dimension == 1

    def test_repeats_and_rng(self):
        fit = sdr.pls("y ~ x1 + x2 + x3", self.data)
        for options in ({}, {"groups": "subject"}):
            once, thrice, other = (
                fit.cross_validate(5, **options, **more)
                for more in ({}, {"repeats": 3}, {"rng": 1})
            )
            assert not once.equals(thrice)
            assert not once.equals(other)
            assert other.equals(fit.cross_validate(5, rng=1, **options))
            assert_allclose(thrice["rmse"], once["rmse"], rtol=0.1)

    def test_classes(self):
        table = sdr.sir("I(y > 0.5) ~ x1 + x2", self.data).cross_validate()
        assert list(table) == ["error_rate", "se", "brier", "brier_se"]
        assert table["error_rate"][1] < table["error_rate"][0] - 0.1


class TestStep:
    def test_keeps_the_active_terms_on_the_same_rows(self):
        data = simulated(400, 6, model=linear)
        data.loc[:19, "x6"] = np.nan
        full = sdr.sir("y ~ .", data)
        reduced = full.step(0.01)
        assert (reduced.terms, reduced.nobs, reduced.formula) == (["x1", "x2"], 380, "y ~ x1 + x2")
        assert reduced.path["pvalue"].iloc[0] == full.test_coordinates()["pvalue"].max()
        assert_allclose(reduced.directions, sdr.sir("y ~ x1 + x2", data[20:]).directions)
        assert reduced.predict(data[["x1", "x2"]]).notna().all()
        assert "follow that selection" in " ".join(str(reduced.summary()).split())
        assert full.path is None
        assert full.step(0.01, keep="x5").terms == ["x1", "x2", "x5"]

    def test_marginality(self):
        data = simulated(500, 3, model=lambda x, noise: x[:, 0] * x[:, 1] + 0.3 * noise).assign(
            f=["a", "b"] * 250
        )
        assert sdr.sir("y ~ x1 * x2 + x3 * f", data).step(0.01).terms == ["x1", "x2", "x1:x2"]


class TestBootstrap:
    def test_standard_errors_match_the_sampling_spread(self):
        spread = np.std(
            [
                sdr.sir("y ~ .", simulated(300, 4, seed, linear), dimension=1).directions
                for seed in range(300)
            ],
            axis=0,
        )
        found = [
            sdr.sir("y ~ .", simulated(300, 4, seed, linear), dimension=1).bootstrap(100).bse
            for seed in range(10)
        ]
        assert_allclose(np.mean(found, axis=0), spread, rtol=0.2)

    def test_tied_eigenvalues_do_not_blur_a_sharp_subspace(self):
        data = simulated(900, 4)
        data["y"] = np.floor(1.5 * (1 + np.arctan2(data["x1"], data["x2"]) / np.pi))
        boot = sdr.sir("y ~ .", data, dimension=2).bootstrap(100)
        assert boot.bse.max(axis=None) < 0.05
        assert not boot.poorly_determined

    def test_a_noise_direction_is_called_unreadable(self):
        boot = sdr.sir("y ~ .", simulated(300, 8, model=linear), dimension=2).bootstrap(100)
        assert boot.poorly_determined == ["dir2"]
        assert "dir2 is too poorly determined" in str(boot)
        assert boot.angles.shape == (100, 2)
        assert boot.conf_int().index[9] == ("dir2", "x2")

    def test_intervals_when_a_noisy_coefficient_is_most_of_the_length(self):
        def covers(seed):
            data = simulated(200, 4, seed, linear).assign(x4=lambda d: d.x4 / 100)
            ends = sdr.sir("y ~ .", data, dimension=1).bootstrap(60).conf_int().loc["dir1", "x1"]
            return ends["lower"] <= 0.5**0.5 <= ends["upper"]

        assert sum(map(covers, range(40))) >= 34

    def test_rng_decides_and_row_order_does_not(self):
        data = simulated()
        first, second, third = (
            sdr.sir("y ~ .", one, dimension=1).bootstrap(20, rng=seed).bse
            for one, seed in [(data, 1), (data[::-1], 1), (data, 2)]
        )
        assert_allclose(first, second)
        assert not np.allclose(first, third)


class TestDiagnose:
    @pytest.mark.parametrize("method", [sdr.sir, sdr.save, sdr.pls])
    def test_quiet_on_clean_data(self, method):
        fits = (method("y ~ .", simulated(300, 5, seed, linear)) for seed in range(60))
        assert sum(bool(fit.diagnose().findings) for fit in fits) <= 3

    @pytest.mark.parametrize(
        ("change", "check", "words"),
        [
            (lambda d: d.assign(x2=np.exp(d.x2)), "linearity", "refine"),
            (lambda d: d.assign(x2=np.exp(d.x2)), "scale", r"bend in .*x2\. .*log"),
            (lambda d: d.assign(x1=d.x1.mask(d.index == 77, 40)), "leverage", "labelled 77"),
            (lambda d: d.assign(y=d.y.clip(upper=2)), "ties", "a cap"),
        ],
    )
    def test_findings(self, change, check, words):
        found = sdr.sir("y ~ .", change(simulated(500, 4, model=linear))).diagnose()
        assert found.table["flagged"][check]
        assert pd.Series(found.findings).str.contains(words).any()

    @pytest.mark.parametrize(
        "change",
        [
            lambda d: d.assign(x4=np.exp(d.x4)),
            lambda d: d.assign(x4=d.x3**2 + 0.5 * d.x4),
            lambda d: d.assign(x4=d.x4.mask(d.index == 77, 15)),
        ],
    )
    def test_what_changes_no_conclusion_is_not_reported(self, change):
        assert not sdr.sir("y ~ .", change(simulated(500, 4, model=linear))).diagnose().findings

    @pytest.mark.parametrize("rows", [60, 115, 215])
    def test_a_far_spectrum_is_named_however_few_the_rows(self, rows):
        data = dataset("modeldata", "meats").drop(columns=["water", "protein"])[:rows]
        assert "17" not in str(sdr.pls("fat ~ .", data).diagnose())
        data.iloc[17, :100] *= 100
        assert "rows labelled 17" in " ".join(sdr.pls("fat ~ .", data).diagnose().findings)

    def test_one_far_cell_of_wide_data_is_named(self):
        data = simulated(50, 400, model=linear)
        assert not sdr.pls("y ~ .", data).diagnose().table["flagged"]["leverage"]
        data.loc[31, "x9"] = 999
        assert "rows labelled 31." in sdr.pls("y ~ .", data).diagnose().findings[0]

    def test_a_skipped_check_says_so(self):
        fit = sdr.save("y ~ .", simulated(40, 18), dimension=1)
        found = fit.diagnose()
        assert list(found.skipped) == ["linearity", "scale"]
        assert found.table["skipped"].sum() == 2
        assert "too many for the rows" in " ".join(str(found).split())
        assert "No problems found" not in str(found)
        assert "the tests are the robust ones" in " ".join(fit.summary().notes)
        assert "slice count" in sdr.sir("y ~ .", simulated(), ridge=1).diagnose().skipped

    def test_ties_in_any_response(self):
        data = simulated(300, 3).assign(v=lambda d: d.x1.clip(upper=1))
        assert "% of v is tied" in str(sdr.pls("y + v ~ x2 + x3", data).diagnose())

    def test_a_conclusion_that_depends_on_the_slice_count(self):
        data = simulated(800, 3).assign(y=np.arange(800.0))
        data["x1"] += np.where(np.arange(800) // 100 % 2, 1, -1)
        assert "slices=8" in str(sdr.sir("y ~ .", data, slices=4).diagnose())

    def test_the_summary_says_when_refining_matters(self):
        data = simulated(500, 4, model=linear)
        unequal = data.assign(x3=data.x3 * np.exp(data.x1 + data.x2))
        for method in (sdr.save, sdr.directional):
            assert "refine()" not in str(method("y ~ .", data).summary())
            assert "refine()" in str(method("y ~ .", unequal).summary())
            assert "refine()" not in str(method("y ~ .", unequal).refine().summary())


def test_reweighting_straightens_the_predictors():
    data = simulated(1000, 3).assign(x2=lambda d: d.x1**2 / 2 + d.x2, b=[0, 1] * 500)
    data.loc[0, "x3"] = np.nan
    weights = sdr.elliptical_weights("y ~ .", data)
    assert weights.isna().tolist() == [True] + [False] * 999
    bend = [
        np.polyfit(data.x1[1:], data.x2[1:], 2, w=np.sqrt(w))[0]
        for w in (np.ones(999), weights[1:])
    ]
    assert abs(bend[1]) < bend[0] / 3
    assert np.average(data["b"][1:], weights=weights[1:]) == pytest.approx(0.5, abs=0.1)
    assert_allclose(sdr.elliptical_weights("y ~ .", data[::-1])[::-1], weights)


def test_subspace_distances():
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((6, 2)), rng.standard_normal((6, 3))
    assert_allclose(sdr.subspace_angles(a, b), linalg.subspace_angles(a, b)[::-1])
    assert sdr.trace_correlation(a, a @ [[1, 2], [3, 4]]) == pytest.approx(1)
    assert sdr.trace_correlation(np.eye(3)[:, :2], np.eye(3)[0]) == pytest.approx(0.5**0.5)
    assert sdr.subspace_angles([1, 0], [1, 1e-10]) == pytest.approx(1e-10)


def test_compare_is_free_of_units_and_order():
    data = simulated()
    tables = [
        sdr.compare(
            sdr.sir("y ~ .", one),
            sdr.sir("y ~ x2 + x1", one),
            second=sdr.iht("y ~ x4 + x3 + x2 + x1", one),
        )
        for one in (data, data.assign(x3=data["x3"] * 1e-4))
    ]
    assert list(tables[0]) == ["sir 1", "sir 2", "second"]
    assert_allclose(*tables)


@pytest.mark.parametrize("terminal", [False, True])
@pytest.mark.parametrize("delay", [0, 60])
@pytest.mark.parametrize("work", ["rows", "permutations", "partitions"])
def test_slow_work_shows_progress_in_a_terminal(terminal, delay, work, monkeypatch):
    stream, data = io.StringIO(), simulated(40_000 if work == "rows" else 100)
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    for module in ("progress", "distributed"):
        monkeypatch.setattr(f"sdrmodels._core.{module}.DELAY", delay)
    fit = sdr.sir("y ~ .", dd.from_pandas(data, 2) if work == "partitions" else data)
    if work == "permutations":
        assert fit.test_dimension("permutation", n_resamples=99)["pvalue"][0] == 0.01
    assert (work in stream.getvalue()) == (terminal and not delay)
