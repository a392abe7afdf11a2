"""Summaries and plots."""

import csv
import html
import io

import numpy as np
import pytest
from matplotlib import pyplot
from support import dataset, simulated

import sdrmodels as sdr
from sdrmodels._report.text import width_of

NAMES = ["<b>x</b>", "a_b%", "$x$", "体重", "=1+1", "_a,[b]&#{\\}"]
ODD = simulated(200, 6).set_axis([*NAMES, "y"], axis=1).rename(columns={"y": "<y> $a_1^$"})
FIT = sdr.sir("`<y> $a_1^$` ~ . + I(体重^2)", ODD, dimension=2)


def test_names_stay_as_typed():
    summary = FIT.summary()
    cells = {row[0] for row in csv.reader(io.StringIO(summary.as_csv())) if row}
    for name in [*NAMES, "I(体重^2)"]:
        assert name in summary.as_text()
        assert html.escape(name) in summary._repr_html_()
        assert ("'" + name if name[0] == "=" else name) in cells
    assert "<b>" not in summary.as_html()
    for escaped in [
        r"\textless{}b\textgreater{}x",
        r"a\_b\%",
        r"\$x\$",
        r"\textasciicircum{}2",
        r"\&\#\{\textbackslash{}\}",
    ]:
        assert escaped in summary.as_latex()


def test_wide_characters_line_up():
    rows = str(FIT.summary().tables[2]).splitlines()[1:]
    assert len({width_of(row) for row in rows}) == 1


def test_the_summary_shows_the_results_numbers():
    table = FIT.summary().tables[2]
    row = [cell.data for cell in table[1]]
    expected = [
        *FIT.standardized_directions.iloc[0],
        *FIT.test_coordinates().iloc[0][["statistic", "df"]],
    ]
    assert row[0] == NAMES[0]
    assert [float(cell) for cell in row[1:5]] == pytest.approx(expected, abs=0.005)


def test_three_hundred_predictors_fit_on_a_page():
    data = simulated(2000, 300, model=lambda x, noise: x[:, 0] + x[:, 1] + noise).iloc[:, ::-1]
    fit = sdr.sir("y ~ .", data)
    text = str(fit.summary())
    assert len(text.splitlines()) < 55
    assert " x1 " in text
    assert "30 strongest of 300" in text
    assert len(str(fit.summary(max_rows=None)).splitlines()) > 300


def test_long_names_and_many_levels():
    data = simulated(900, 2).assign(
        **{"long " * 13 + "name": [f"level{k % 60}" for k in range(900)]}
    )
    lines = str(sdr.sir("y ~ .", data, dimension=2).summary()).splitlines()
    assert len(lines) < 85
    assert any("more columns" in line for line in lines)


PLOTS = [
    "plot",
    "plot_indices",
    "plot_scree",
    "plot_directions",
    "plot_slice_means",
    "plot_selection",
    "plot_predictions",
]


@pytest.mark.parametrize("plot", PLOTS)
def test_plots_draw_odd_names(plot):
    figure = getattr(FIT, plot)()
    figure.canvas.draw()
    assert all(ax.get_xlabel() for ax in figure.axes[:1])
    own, ax = pyplot.subplots()
    assert getattr(FIT, plot)(ax=ax) is own
    assert ax.has_data()


def test_plotted_values():
    data = simulated()
    fit = sdr.sir("y ~ .", data, dimension=2)
    np.testing.assert_allclose(
        fit.plot().axes[1].collections[0].get_offsets(), np.c_[fit.transform()["dir2"], data["y"]]
    )
    np.testing.assert_allclose(
        fit.plot_scree().axes[0].lines[0].get_ydata().astype(float), fit.eigenvalues
    )


def test_classes_and_groups_get_a_legend():
    iris = dataset("datasets", "iris")
    for figure in (
        sdr.sir("Species ~ .", iris).plot_indices(),
        sdr.sir("Sepal.Length ~ .", iris, groups="Species").plot(),
        sdr.sir("Sepal.Length ~ .", iris, groups="Species").plot_indices(color="Species"),
    ):
        assert [text.get_text() for text in figure.axes[0].get_legend().get_texts()] == [
            "setosa",
            "versicolor",
            "virginica",
        ]


def test_many_rows_are_drawn_as_a_density():
    ax = sdr.sir("y ~ .", simulated(50_000, 3), dimension=1).plot().axes[0]
    assert len(ax.collections[0].get_offsets()) < 5000


def test_coefficients_against_wavelength():
    data = simulated(80, 12).set_axis([*np.arange(850.5, 874, 2), "y"], axis=1)
    fit = sdr.pls("y ~ .", data, dimension=2)
    np.testing.assert_allclose(
        fit.plot_coefficients().axes[0].lines[0].get_xydata(),
        np.c_[data.columns[:-1].astype(float), fit.params[1:]],
    )
    assert fit.plot_validation().axes[0].get_ylabel().startswith("rmse")
