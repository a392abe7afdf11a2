"""PLS with classes, distances, sparsity and smoothness."""

import json
import pickle
from functools import cache
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import assert_same_axes, dataset, frame, simulated

import sdrmodels as sdr
from sdrmodels._core.roughness import Roughness

VALUES = json.loads((Path(__file__).parent / "more_values.json").read_text(encoding="utf-8"))
MEATS = dataset("modeldata", "meats").drop(columns=["water", "protein"])
TRAIN, TEST = MEATS[:172], MEATS[172:]
IRIS = dataset("datasets", "iris")


@cache
def tissue():
    return dataset("dslabs", "tissue_gene_expression")


def rng(seed=0):
    return np.random.default_rng(seed)


def linear(n=80, p=30, seed=0):
    return simulated(n, p, seed, lambda x, e: x[:, :3].sum(axis=1) + 0.5 * e)


class TestClasses:
    @pytest.mark.parametrize(("name", "keep"), [("plsda", None), ("sparse_plsda", 20)])
    def test_mixomics_values(self, name, keep):
        peer, new = VALUES[name]["peer"], tissue().index % 4 == 0
        fit = sdr.pls("y ~ .", tissue()[~new], scale=True, dimension=4, keep=keep)
        assert_allclose(fit.explained_variance["x"], peer["x_explained"], rtol=1e-8)
        assert_same_axes(fit.scores[:5] * np.sqrt(140 / 141), peer["scores_first5"], 1e-6)
        assert fit.params.columns.tolist() == peer["classes"]
        fitted = fit.params.iloc[0] + tissue()[new].drop(columns="y")[:5] @ fit.params.iloc[1:]
        assert_allclose(fitted, peer["indicator_fit_new_first5"], atol=1e-7)
        wrong = (fit.predict(tissue()[new]) != tissue()["y"][new]).sum()
        assert wrong <= min(peer["errors_new"].values())
        if keep:
            assert set(fit.selected) == set(np.ravel(peer["selected"]))

    @pytest.mark.parametrize("method", [sdr.pls, sdr.pcr])
    def test_it_is_the_fit_to_the_standardized_indicators(self, method):
        data = IRIS[20:]
        y = pd.get_dummies(data["Species"], dtype=float)
        both = data.drop(columns="Species").join(y / y.std())
        expected = method("setosa + versicolor + virginica ~ .", both, dimension=2)
        fit = method("Species ~ .", data, dimension=2)
        assert_same_axes(fit.scores, expected.scores, 1e-9)
        assert_allclose(fit.params, expected.params * y.std(), atol=1e-9)
        assert fit.scores["dir1"].groupby(data["Species"]).mean().is_monotonic_increasing
        assert_allclose(fit.predict_proba().sum(axis=1), 1)

    def test_a_class_between_two_others_is_not_masked(self):
        fit = sdr.pls("Species ~ Petal.Length + Petal.Width", IRIS, dimension=1)
        assert (fit.cross_val_predict(5) != IRIS["Species"]).mean() < 0.07

    def test_noise_has_dimension_0_and_no_error_in_sample_is_shown(self):
        generator, labels = rng(), np.resize(["a", "b"], 60)
        fits = [
            sdr.pls("y ~ X", {"X": generator.normal(size=(60, 300)), "y": labels})
            for _ in range(60)
        ]
        assert sum(fit.dimension > 0 for fit in fits) <= 2
        given = fits[0].with_dimension(3)
        assert (given.scores["dir1"] > 0).tolist() == (labels == "b").tolist()
        rate = np.mean(given.cross_val_predict() != labels)
        assert rate > 0.3 and f"CV error rate: {rate:.1%}" in " ".join(str(given.summary()).split())
        assert_allclose(fits[0].with_dimension(0).predict_proba(), 0.5)

    def test_folds_are_stratified_and_a_class_of_one_row_is_no_error(self):
        data = pd.concat([IRIS[:73], IRIS[-1:]])
        fit = sdr.pls("Species ~ .", data)
        counts = pd.crosstab(fit._fit.sampling.folds().codes(), data["Species"].to_numpy())
        assert (np.ptp(counts.to_numpy(), axis=0) <= 1).all()
        assert fit.dimension and fit.cross_validate(max_dimension=2)["error_rate"][2] < 0.05
        with pytest.raises(sdr.SDRError, match="one class"):
            sdr.pls("Species ~ .", IRIS[:50])

    @pytest.mark.parametrize(("rows", "cases", "shifted"), [(60, 2, 20), (80, 5, 30)])
    def test_wide_data_get_their_dimension_and_sound_probabilities(self, rows, cases, shifted):
        generator, found = rng(), []
        for _ in range(5):
            x, y = generator.normal(size=(rows + 500, 1000)), np.arange(rows + 500) % cases == 0
            x[y, :shifted] += 1
            fit = sdr.pls("y ~ X", {"X": x[:rows], "y": y[:rows]})
            chances = fit.predict_proba(x[rows:])[True]
            found.append([fit.dimension > 0, chances.mean(), np.mean(chances[y[rows:]] > 0.5)])
        chosen, mean, sensitivity = np.mean(found, axis=0)
        assert chosen == 1 and abs(mean - 1 / cases) < 0.05 and sensitivity > 0.6

    @pytest.mark.parametrize("keep", [None, 5])
    def test_a_class_of_one_row_is_no_signal(self, keep):
        data = {"X": rng().normal(size=(40, 50)), "y": list("a" * 39 + "b")}
        assert sdr.pls("y ~ X", data, keep=keep).dimension == 0

    def test_many_small_classes_get_fishers_rule(self, monkeypatch):
        data = dataset("ISLR", "NCI60").iloc[:, -1501:]
        data = data[data.groupby("labs")["labs"].transform("size") > 4]
        fit = sdr.pls("labs ~ .", data, scale=True, dimension=8)

        def brier():
            return (
                np.square(fit.cross_val_predict(proba=True) - pd.get_dummies(data["labs"]))
                .sum()
                .sum()
            )

        by_fisher = brier()
        monkeypatch.setattr("sdrmodels._methods.components.discriminant._ROWS_A_COEFFICIENT", 0)
        assert by_fisher < brier()

    def test_the_classes_names_decide_nothing(self):
        olive = dataset("dslabs", "olive").drop(columns="region")
        renamed = olive.assign(area=olive["area"].str[::-1])
        tables = (
            sdr.pls("area ~ .", one, scale=True).select_dimension().table
            for one in (olive, renamed)
        )
        assert_allclose(*tables, rtol=1e-6)

    def test_two_classes_have_the_tests_of_their_indicator(self):
        data = linear(200, 5)
        fit, numeric = (
            sdr.pls(f"{y} ~ .", data, dimension=2) for y in ("I(y > 0)", "I(1 * (y > 0))")
        )
        assert_allclose(fit.test_coordinates(), numeric.test_coordinates(), rtol=1e-6)
        assert_allclose(fit.params[True], numeric.params)


class TestDistances:
    def test_mdatools_values(self):
        fit, values = sdr.pls("fat ~ .", TRAIN, dimension=5), VALUES["distances"]
        for rows, kind in ((None, "train"), (TEST, "new")):
            found = fit.distances(rows)
            assert found.columns.tolist() == ["t2", "q", "t2_limit", "q_limit", "outlier"]
            for name in ("T2", "Q"):
                expected = values["peer"][f"{name}_{kind}_first5"]
                assert_allclose(found[name.lower()][:5], expected, rtol=1e-6)
        own = fit.distances().iloc[0]
        assert_allclose(own["q_limit"], values["derived"]["Q_box_unrounded_df"], rtol=1e-6)
        assert_allclose(own["t2_limit"], 171**2 / 172 * stats.beta.isf(0.05, 2.5, 83))

    @pytest.mark.parametrize("method", [sdr.pls, sdr.pcr])
    def test_the_limits_hold_for_new_rows(self, method):
        generator, shares = rng(), []
        for _ in range(15):
            t = generator.normal(size=(350, 3))
            x = t @ generator.normal(size=(3, 500)) + generator.normal(size=(350, 500))
            found = method("y ~ X", {"X": x[:50], "y": t[:50].sum(axis=1)}, dimension=3).distances(
                x[50:]
            )
            shares.append([(found[k] > found[f"{k}_limit"]).mean() for k in ("t2", "q")])
        assert_allclose(np.mean(shares, axis=0), 0.05, atol=0.02)

    def test_edges(self):
        data = linear(60, 4)
        full, none = (sdr.pls("y ~ .", data, dimension=d, scale=True) for d in (4, 0))
        for rows in (None, data * 3):
            assert (full.distances(rows)[["q", "q_limit"]] == 0).all(axis=None)
            assert (none.distances(rows)[["t2", "t2_limit"]] == 0).all(axis=None)
        new = data[:3].assign(x1=[np.nan, 0, 50])
        found = full.with_dimension(2).distances(new)
        assert found["outlier"].tolist() == [False, False, True] and found["q"].isna()[0]
        assert_allclose(
            full.with_dimension(2).distances(new[2:]).astype(float), found[2:].astype(float)
        )

    @pytest.mark.filterwarnings("ignore:Left out")
    def test_a_column_that_was_constant(self):
        fit = sdr.pls("y ~ .", (data := linear(60, 4).assign(c=0.1)), dimension=4)
        assert (fit.distances(data[:2].assign(c=[0.1, 5]))["q"] > 0).tolist() == [False, True]

    def test_one_gross_row_neither_hides_another_nor_flags_the_rest(self):
        data = TRAIN.copy()
        data.loc[7, "x_050"] += 30
        fit = sdr.pcr("fat ~ .", data, dimension=5)
        assert "labelled 7." in fit.diagnose().findings[0]
        spiked = TEST.assign(x_020=TEST["x_020"] + 0.3 * (TEST.index == 180))
        found = fit.distances(spiked)
        assert found["outlier"][180] and (found["q"] > found["q_limit"]).mean() < 0.2

    def test_extrapolation_sees_off_the_components(self):
        fit = sdr.pcr("fat ~ .", TRAIN, dimension=3)
        new = pd.concat([TRAIN[:1], TRAIN[:1] + 0.05 * (-1) ** np.arange(101)])
        assert_allclose(*fit.transform(new).to_numpy(), atol=0.01)
        assert fit.get_prediction(new).summary_frame()["extrapolation"].tolist() == [False, True]

    def test_good_wide_rows_are_seldom_extrapolation(self):
        data = simulated(460, 500)
        flags = sdr.pcr("y ~ .", data[:60], dimension=10).get_prediction(data[60:]).summary_frame()
        assert flags["extrapolation"].mean() < 0.05

    def test_a_gross_response_is_named(self):
        assert not sdr.pls("fat ~ .", TRAIN).diagnose().findings
        data = TRAIN.assign(fat=TRAIN["fat"].where(TRAIN.index != 30, 250))
        (finding,) = sdr.pls("fat ~ .", data).diagnose().findings
        assert "responses of the rows labelled 30 " in finding


def slow_sparse_pls(x, y, keep):
    """The coefficients, by deflating the data."""
    x, y, parts = x - x.mean(axis=0), y - y.mean(axis=0), []
    for k in keep:
        v = np.linalg.svd(cross := x.T @ y)[2][0]
        for _ in range(300):
            z = cross @ v
            w = np.sign(z) * np.maximum(np.abs(z) - np.sort(np.abs(z))[-k - 1], 0)
            v = cross.T @ w / np.linalg.norm(cross.T @ w)
        t = x @ w
        parts.append((w, p := x.T @ t / (t @ t), c := y.T @ t / (t @ t)))
        x, y = x - np.outer(t, p), y - np.outer(t, c)
    W, P, C = (np.array(one).T for one in zip(*parts, strict=True))
    return W @ np.linalg.solve(P.T @ W, C.T)


class TestSparse:
    def test_mixomics_values(self):
        peer = VALUES["sparse_pls"]["peer"]
        fit = sdr.pls("fat ~ .", TRAIN, scale=True, keep=10, dimension=3)
        assert_allclose(fit.predict(TEST), peer["predict_new"], rtol=1e-7)
        assert [list(one.index[one != 0]) for _, one in fit.weights.items()] == peer["selected"]
        assert set(fit.selected) == set(np.ravel(peer["selected"]))

    @pytest.mark.parametrize("n", [25, 200])
    def test_against_deflating_the_data(self, n):
        data = linear(n, 40).eval("y2 = x4 * x4 + x5 - y")
        fit = sdr.pls("y + y2 ~ .", data, keep=[3, 8, 2], dimension=3)
        x, y = data.iloc[:, :40].to_numpy(), data[["y", "y2"]].to_numpy()
        assert_allclose(fit.params[1:], slow_sparse_pls(x, y, [3, 8, 2]), atol=1e-7)

    def test_keeping_all_is_plain_pls_and_copies_are_kept_equally(self):
        data = linear()
        assert_allclose(*(sdr.pls("y ~ .", data, keep=k, dimension=3).params for k in (None, 30)))
        best = data.corr()["y"].drop("y").idxmax()
        fit = sdr.pls(
            "y ~ .", data.assign(copy=0.3 * data[best] + 7), keep=1, dimension=1, scale=True
        )
        assert fit.selected == [best, "copy"]
        assert_allclose(fit.params[best], 0.3 * fit.params["copy"])

    def test_tuning_finds_the_few_columns(self):
        fit = sdr.pls("y ~ .", linear(100, 300), keep="cv", scale=True)
        assert fit.selected[:3] == ["x1", "x2", "x3"] and len(fit.selected) < 10
        assert fit.with_dimension(fit.dimension).selected == fit.selected
        assert f"Selected: {len(fit.selected)} columns" in " ".join(str(fit.summary()).split())

    def test_tuning_with_classes_stops_when_they_are_told_apart(self):
        fit = sdr.pls("y ~ .", tissue(), keep="cv", scale=True)
        assert len(fit.selected) < 100 and (fit.predict() == tissue()["y"]).mean() > 0.97

    def test_a_choice_with_other_folds_can_be_applied(self):
        fit = sdr.pls("fat ~ .", TRAIN, keep="cv")
        chosen = fit.select_dimension("cv", rng=3)
        count = int((fit.with_dimension(chosen.dimension).weights["dir1"] != 0).sum())
        expected = sdr.pls("fat ~ .", TRAIN, keep=count).cross_validate(rng=3)["rmse"]
        assert_allclose(chosen.table["rmse"][chosen.dimension], expected[chosen.dimension])

    def test_no_standard_errors(self):
        fit = sdr.pls("y ~ .", linear(), keep=3)
        for call in (lambda: fit.pvalues, fit.conf_int, fit.test_coordinates, fit.step):
            with pytest.raises(sdr.SDRError, match="selected by the same data"):
                call()
        assert "std err" not in str(fit.summary())

    def test_weights_that_do_not_settle_are_reported(self, monkeypatch):
        method = sdr._methods.components.sparse_pls.SparsePLS(keep=5, stopping=(1e-10, 1))
        monkeypatch.setattr("sdrmodels._api.components.pls_method", lambda *_: method)
        with pytest.warns(sdr.SDRWarning, match="did not settle"):
            sdr.pls("y + x4 ~ .", linear().eval("x4 = x4 + y"), dimension=1)


class TestSmooth:
    def test_the_peers_values(self):
        peer, fit = (
            VALUES["smooth_pls"]["peer"],
            sdr.pls("fat ~ .", TRAIN, smooth=1000, dimension=8),
        )
        assert_allclose(
            fit.params, [peer["intercept"], *peer["coefficients"]], rtol=1e-6, atol=1e-6
        )
        assert_allclose(fit.predict(TEST), peer["predict_new"], rtol=1e-7)
        peer = VALUES["smooth_sir"]["peer"]
        fit = sdr.sir("fat ~ .", TRAIN, slices=peer["cuts"], ridge=1e-6, smooth=1000, dimension=2)
        assert_allclose(fit.eigenvalues, peer["eigenvalues"], rtol=1e-7)
        assert_same_axes(fit.directions, peer["directions_d2"], 1e-6)

    def test_the_banded_penalty_is_the_dense_one(self):
        runs, omega = ((4, 0, 1, 2, 7), (3, 8), (5, 9, 10, 11)), np.eye(12)
        for run in runs:
            differences = np.diff(np.eye(12)[list(run)], 2, axis=0)
            omega += 30 * differences.T @ differences
        penalty, x = Roughness(30, runs), rng().normal(size=(5, 12))
        assert_allclose(penalty.solve(x), np.linalg.solve(omega, x.T).T)
        assert_allclose(penalty.restored(penalty.transformed(x).T), penalty.solve(x).T)

    def test_neighbours_go_by_their_numbers_and_stop_at_gaps_and_covariates(self):
        data = TRAIN.drop(columns=[f"x_0{k}" for k in range(40, 45)]).assign(age=np.arange(172))
        fit = sdr.pls("fat ~ .", data, smooth=100, dimension=4)
        assert [len(run) for run in fit._fit.method.roughness.runs] == [39, 56]
        shuffled = sdr.pls(
            "fat ~ .", data.sample(frac=1, axis=1, random_state=0), smooth=100, dimension=4
        )
        assert_allclose(shuffled.predict(), fit.predict())

    @pytest.mark.parametrize(
        "labels",
        [
            *((900 + step * np.arange(100)).round().astype(int) for step in (1.1, 1.3, 1.8)),
            [f"x{900 + k / 4:.2f}".replace(".", "_") for k in range(100)],
            [f"{0.5 + k / 25:.2f}".replace(".", ",") for k in range(100)],
            np.arange(5, -5, -0.1),
            [f"sensor1_{k}" for k in range(100)],
        ],
    )
    def test_labels_as_instruments_write_them(self, labels):
        data = {"fat": TRAIN["fat"], "NIR": TRAIN.filter(like="x_").set_axis(labels, axis=1)}
        fits = (
            sdr.pls("fat ~ NIR", data, smooth=100, dimension=3),
            sdr.pls("fat ~ .", TRAIN, smooth=100, dimension=3),
        )
        assert_allclose(*(fit.predict() for fit in fits))

    @pytest.mark.parametrize("method", [sdr.pls, sdr.sir])
    def test_it_helps_noisy_channels(self, method):
        x, truth = rng().normal(size=(100, 100)), np.sin(np.linspace(0, 2 * np.pi, 100)) / 5
        fit = method("y ~ .", frame(x, x @ truth + 0.5 * rng(1).normal(size=100)), smooth="cv")
        slopes = fit.params[1:] if method is sdr.pls else fit.directions["dir1"]
        assert np.degrees(sdr.subspace_angles(slopes.to_numpy(), truth)) < 15


OPTIONS = [{"keep": 4}, {"keep": "cv"}, {"smooth": 10}, {"smooth": "cv"}]


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("n", [24, 120])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_selection_and_tuning_stay_inside_the_folds(options, n, scale):
    data, fold = linear(n), np.arange(n) % 3
    options = options | {"dimension": 2, "scale": scale}
    errors = [
        sdr.pls("y ~ .", data[fold != k], **options).predict(data[fold == k]) - data["y"][fold == k]
        for k in range(3)
    ]
    found = sdr.pls("y ~ .", data, **options).cross_validate(fold, max_dimension=2).loc[2]
    assert_allclose(found["rmse"] ** 2, np.mean(pd.concat(errors) ** 2))
    assert_allclose(found["q2"], 1 - found["rmse"] ** 2 / data["y"].var(ddof=0))


@pytest.mark.parametrize("response", ["y", "cut(y, 3)"])
@pytest.mark.parametrize("options", [{}, *OPTIONS], ids=str)
def test_the_whole_interface_in_memory_and_on_dask(options, response):
    data = linear(150, 8)
    fit = pickle.loads(pickle.dumps(sdr.pls(f"{response} ~ .", data, **options)))
    lazy = sdr.pls(f"{response} ~ .", dd.from_pandas(data, 2), **options)
    assert lazy.dimension == fit.dimension > 0
    assert_allclose(lazy.params, fit.params, atol=1e-8)
    assert max(map(len, str(fit.with_dimension(2).summary()).splitlines())) <= 80
    assert fit.distances(data[:4]).shape == (4, 5) and not fit.diagnose().findings
    assert fit.bootstrap(3).bse.shape == (8, fit.dimension)
    assert fit.plot_coefficients().axes and fit.evaluate(data, max_dimension=1).notna().all(
        axis=None
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": 0}, "at least 1"),
        ({"keep": 0.5}, "whole number"),
        ({"keep": "auto"}, "a list of counts or 'cv'"),
        ({"keep": [2, 2], "dimension": 3}, "at most 2"),
        ({"smooth": -1}, "smooth must be"),
        ({"smooth": True}, "a number or 'cv'"),
        ({"smooth": 1, "keep": 2}, "not both"),
        ({"smooth": 1}, "Species is a factor"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(sdr.SDRError, match=message):
        sdr.pls("Sepal.Length ~ .", IRIS, **options)


class TestPlots:
    def test_a_spectrum_breaks_at_its_gap_and_covariates_stand_apart(self):
        nir = TRAIN.filter(like="x_").set_axis(range(850, 1050, 2), axis=1).drop(columns=[900, 902])
        fit = sdr.pls("fat ~ NIR + age", {"fat": TRAIN["fat"], "NIR": nir, "age": np.arange(172)})
        for figure in (fit.plot_coefficients(), fit.plot_vip(), fit.plot_loadings([2])):
            line, dots = figure.axes
            x = line.lines[0].get_xdata()
            assert np.flatnonzero(np.isnan(x)).tolist() == [25] and (x[0], x[-1]) == (850, 1048)
            assert [one.get_text() for one in dots.get_yticklabels()] == ["age"]
        assert_allclose(np.delete(line.lines[0].get_ydata(), 25), fit.loadings["dir2"][:98])
        assert "1 other column not shown" in fit.plot_directions().axes[0].get_title()

    def test_each_response_has_a_validation_curve(self):
        fit = sdr.pls("fat + water ~ . - protein", dataset("modeldata", "meats"))
        axes, errors = fit.plot_validation().axes, fit.cross_validate()
        assert [one.get_title() for one in axes[1:]] == ["fat", "water"]
        assert_allclose(axes[2].lines[0].get_ydata().astype(float), errors["rmse[water]"])
        assert_allclose(errors["q2"], errors[["q2[fat]", "q2[water]"]].mean(axis=1))

    def test_the_farthest_outliers_are_named(self):
        spiked = TEST.assign(x_020=TEST["x_020"] + 0.3 * (TEST.index == 180))
        axes = sdr.pls("fat ~ .", TRAIN, dimension=5).plot_distances(spiked).axes[0]
        assert axes.texts[0].get_text() == "180"
