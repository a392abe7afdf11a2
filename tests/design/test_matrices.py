"""A matrix as one term."""

import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars
import pytest
from numpy.testing import assert_allclose
from support import assert_same_fit, dataset, simulated

import sdrmodels as sdr

MEATS = dataset("modeldata", "meats")
NIR, FAT = MEATS.filter(like="x_").set_axis(range(850, 1050, 2), axis=1), MEATS["fat"]
HOLED = NIR.mask((NIR.index == 3)[:, None] & (NIR.columns == 860))
FLAT = sdr.pls("fat ~ .", NIR.assign(fat=FAT), dimension=6)
FIT = sdr.pls("fat ~ NIR", {"fat": FAT, "NIR": NIR}, dimension=6)


def nested():
    return pd.concat({"fat": FAT, "NIR": NIR}, axis=1)


def arrays():
    return polars.DataFrame({"fat": FAT.to_numpy(), "NIR": NIR.to_numpy()})


def records():
    return np.array(
        list(zip(FAT, NIR.to_numpy(), strict=True)), [("fat", "f8"), ("NIR", "f8", 100)]
    )


LABELLED = {
    "frame in a dict": lambda: {"fat": FAT, "NIR": NIR},
    "shuffled": lambda: {"fat": FAT, "NIR": NIR.sample(frac=1, random_state=0)},
    "nullable": lambda: {"fat": FAT, "NIR": NIR.convert_dtypes()},
    "MultiIndex": nested,
    "Dask MultiIndex": lambda: dd.from_pandas(nested(), 2),
}
UNLABELLED = {
    "array in a dict": lambda: {"fat": FAT.to_numpy()[:, None], "NIR": NIR.to_numpy()},
    "lists": lambda: {"fat": FAT.tolist(), "NIR": NIR.to_numpy().tolist()},
    "polars Array": arrays,
    "Arrow lists": lambda: arrays().to_pandas(use_pyarrow_extension_array=True),
    "records": records,
}


@pytest.mark.parametrize("form", LABELLED | UNLABELLED)
def test_every_form_gives_the_flat_frames_fit(form):
    data = (LABELLED | UNLABELLED)[form]()
    with dask.config.set(scheduler="synchronous"):
        fit = sdr.pls("fat ~ NIR", data, dimension=6)
        assert_allclose(fit.params, FLAT.params, rtol=1e-6)
        assert_allclose(np.asarray(fit.predict(data)), FLAT.predict(), rtol=1e-6)
    assert fit.terms == ["NIR"]
    names = list(NIR) if form in LABELLED else [f"NIR[{k}]" for k in range(1, 101)]
    assert list(fit.vip.index) == names


def test_it_is_one_term_in_the_tests():
    data = simulated(200, 4)
    matrix = {"y": data["y"], "A": data[["x1", "x2"]], "B": data[["x3", "x4"]]}
    for method in (sdr.sir, sdr.pls):
        fit, flat = method("y ~ .", matrix), method("y ~ .", data)
        assert_same_fit(fit, flat, tests=False)
        table = fit.test_coordinates()
        assert list(table.index) == ["A", "B"]
        assert_allclose(table.loc[["B"]], flat.test_coordinates(drop="x3 + x4"), rtol=1e-6)
    kept = sdr.sir("y ~ .", matrix).step()
    assert kept.terms == ["A"]
    assert_allclose(kept.predict(data[["x2", "x1"]]), kept.predict())


def test_labels_that_clash_get_their_matrixs_name():
    data = {"Y": MEATS[["fat", "water"]], "A": NIR, "B": NIR**2, "C": MEATS[["x_001", "x_002"]]}
    params = sdr.pls("Y ~ A + B + C + log(A[, 2:3])", data, dimension=2).params
    assert list(params) == ["fat", "water"]
    assert list(params.index[[1, 101, 201, -1]]) == [
        *("A[850]", "B[850]", "x_001", "log(A[, 2:3])[854]")
    ]


def test_the_callers_matrix_and_function():
    def normalized(x):
        return x / x.sum(axis=1, keepdims=True)

    fit = sdr.pls("fat ~ normalized(NIR)", MEATS, dimension=3)
    same = sdr.pls("fat ~ I(NIR / rowSums(NIR))", nested(), dimension=3)
    assert_allclose(fit.params, same.params, rtol=1e-6)
    assert fit.params.index[1] == "normalized(NIR)[850]"
    assert_allclose(same.predict(NIR[:100]), same.predict()[:100])


@pytest.mark.parametrize(
    "new",
    [NIR[:1], NIR.iloc[0], NIR.to_numpy()[0], {"NIR": NIR.iloc[:1, ::-1]}, nested().iloc[0]],
    ids=["columns", "row", "array", "reordered", "nested row"],
)
def test_new_data(new):
    assert_allclose(pickle.loads(pickle.dumps(FIT)).predict(new), FLAT.predict()[:1])


def test_two_matrices_are_not_filled_from_the_same_columns():
    fit = sdr.pls("fat ~ A + B", {"fat": FAT, "A": NIR, "B": NIR**2}, dimension=2)
    with pytest.raises(sdr.SDRError, match="no column 'A'"):
        fit.predict(NIR)


def test_a_callers_vector_goes_by_columns_unless_the_matrix_is_square():
    mean = NIR.mean()
    fit = sdr.pls("fat ~ I(NIR / mean)", nested(), dimension=3)
    assert_allclose(
        fit.predict(NIR[:100]),
        sdr.pls("fat ~ .", (NIR / mean).assign(fat=FAT), dimension=3).predict()[:100],
    )
    values = mean.to_numpy()  # noqa: F841
    with pytest.raises(sdr.SDRError, match="both the rows and the matrix's columns"):
        sdr.pls("fat ~ I(NIR / values)", nested()[:100])


def test_columns_that_change_places_lose_their_labels():
    fit = sdr.pls("fat ~ np.flip(NIR, axis=1)", nested(), dimension=1)
    assert fit.params.index[1] == "np.flip(NIR, axis=1)[1]"


def test_a_missing_value_drops_its_row():
    cells = [None if k == 3 else row for k, row in enumerate(NIR.to_numpy())]
    for matrix in (HOLED, cells):
        for formula in ("fat ~ NIR", "fat ~ log(NIR)"):
            fit = sdr.pls(formula, {"fat": FAT, "NIR": matrix}, dimension=2)
            assert fit.nobs == 214
            assert np.flatnonzero(fit.predict({"NIR": matrix}).isna()).tolist() == [3]


def test_later_edits_do_not_reach_the_fit():
    x = NIR.to_numpy().copy()
    fit = sdr.pls("fat ~ NIR", {"fat": FAT, "NIR": x}, dimension=6)
    x[:] = 0
    assert_allclose(fit.predict(), FLAT.predict())


def test_a_large_nested_frame_is_read_in_place_and_checked():
    x = np.random.default_rng(0).standard_normal((3000, 100))
    columns = pd.MultiIndex.from_tuples([("y", ""), *(("X", k) for k in range(99))])
    fit = sdr.pls("y ~ X", pd.DataFrame(x, columns=columns, copy=False), dimension=1)
    x[:, 5] *= 2
    with pytest.raises(sdr.SDRError, match="some of X were overwritten"):
        fit.predict()


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (NIR.assign(id="a"), {}, r"NIR\[id\] must be numeric"),
        (NIR.to_numpy()[:9], {}, "differ in length"),
        (np.ones((215, 2, 2)), {}, "shape is"),
        ([[1, 2]] * 214 + [[1]], {}, "from 1 to 2 values"),
        (HOLED.fillna(np.inf), {}, "NIR is infinite or undefined in 1 row"),
        (HOLED, {"missing": "raise"}, r"NIR \(1 row\)"),
        (NIR, {"weights": "NIR"}, "must be one column"),
        (pd.Series(map(str, NIR.to_numpy())), {}, "arrays as text"),
    ],
)
def test_errors_name_the_cause(matrix, options, message):
    with pytest.raises(sdr.SDRError, match=message):
        sdr.pls("fat ~ NIR", {"fat": FAT, "NIR": matrix}, **options)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"NIR": NIR.iloc[:, 1:]}, "lacks the fit's columns 850"),
        (NIR.to_numpy()[:, 1:], "100 columns in the fit, and has 99"),
        ({"NIR": NIR.to_numpy()[0]}, "One row is a matrix too"),
    ],
)
def test_new_data_must_have_the_fits_columns(new, message):
    with pytest.raises(sdr.SDRError, match=message):
        FIT.predict(new)


@pytest.mark.parametrize("matrix", [NIR.to_numpy(), NIR.add_suffix(" nm")], ids=["array", "units"])
def test_coefficients_are_drawn_as_a_curve(matrix):
    axes = sdr.pls("fat ~ NIR", {"fat": FAT, "NIR": matrix}, dimension=6).plot_coefficients().axes
    assert_allclose(axes[0].lines[0].get_ydata(), FLAT.params[1:], rtol=1e-6)
