"""A result's plots: which of its numbers go into each."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._core.errors import SDRError, check_choice, check_count
from .._core.matrix import Array
from .._core.sample import Block, MemorySample, split_by
from .._core.spelling import composed
from .._core.spline import fit_spline
from .._design.columns import label_of
from .._inference.prediction import Reduction
from .._methods.sliced import SlicedFit
from .._report import plots
from .frames import direction_names
from .inference import Inference
from .outputs import Bootstrap

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS = 6


class Plotting(Inference):
    """Each plot takes `ax` (several, for a plot with panels) and returns the figure."""

    def _indices(self, least: int) -> pd.DataFrame:
        """At least `least` indices, even at a lower dimension: seeing nothing there is useful."""
        dimension = self._fit.attainable(max(self.dimension, least))
        if dimension < least:
            raise SDRError(
                f"This plot needs {least} direction{'s' * (least > 1)}, and the fit has "
                f"{dimension}."
            )
        values = self._fit.sample.in_memory("This plot").collect(Reduction.of(self._fit, dimension))
        return pd.DataFrame(values, columns=direction_names(dimension))

    @property
    def _plotted_rows(self) -> Block:
        return self._fit.sample.in_memory("This plot").rows

    def _response_place(self, label: Any) -> int:
        names = self._training.design.responses
        check_choice("response", name := names[0] if label is None else composed(str(label)), names)
        return names.index(name)

    def _response(self, label: Any) -> pd.Series:
        design, place = self._training.design, self._response_place(label)
        values, name = self._plotted_rows.y[:, place], design.responses[place]
        if design.classes is None:
            return pd.Series(values, name=name)
        return _labelled(values, design.classes, name)

    def _groups(self) -> pd.Series | None:
        design = self._training.design
        if design.groups is None:
            return None
        return _labelled(self._plotted_rows.cells, design.groups, design.group_name or "group")

    def plot(self, ax: Any = None, *, response: str | None = None) -> "Figure":
        """The response against each index, with a smooth on that index for each group.

        Examples
        --------
        >>> sdr.sir("y ~ x1 + x2 + x3", data).plot().axes[0].get_xlabel()
        'dir1'
        """
        indices, y, groups = self._indices(1), self._response(response), self._groups()
        figure, axes = plots.panels(ax, min(indices.shape[1], _MOST_PANELS))
        rows = replace(self._plotted_rows, y=y.to_numpy()[:, None])
        members = split_by(rows.cells, len(self._fit.sample.layout.groups))
        for one, name in zip(axes, indices, strict=False):
            smooths = []
            if self._training.design.classes is None:
                block = rows.with_x(indices[[name]].to_numpy())
                smooths = [_smooth(block.take(group)) for group in members]
            plots.response_by_index(one, indices[name], y, groups, smooths)
        return figure

    def plot_indices(
        self, first: int = 1, second: int = 2, *, color: str | None = None, ax: Any = None
    ) -> "Figure":
        """Two indices against each other, coloured by a response or by "groups".

        Examples
        --------
        >>> sdr.sir("y ~ x1 + x2 + x3", data).plot_indices().axes[0].get_ylabel()
        'dir2'
        """
        first, second = check_count("first", first, 1), check_count("second", second, 1)
        indices, colour = self._indices(max(first, second)), None
        if color in ("groups", self._training.design.group_name or "groups"):
            colour = self._groups()
        colour = self._response(color) if colour is None else colour
        figure, (axes,) = plots.panels(ax)
        plots.scatter(axes, indices.iloc[:, first - 1], indices.iloc[:, second - 1], colour)
        return figure

    def plot_scree(self, ax: Any = None) -> "Figure":
        """The leading eigenvalues, with the dimension marked.

        Examples
        --------
        >>> sdr.sir("y ~ x1 + x2 + x3", data).plot_scree().axes[0].get_ylabel()
        'eigenvalue'
        """
        figure, (axes,) = plots.panels(ax)
        leading = self.eigenvalues.iloc[: max(20, self.dimension + 5)]
        plots.curves(axes, leading.to_frame(), self.dimension, "eigenvalue")
        return figure

    def plot_directions(
        self, bootstrap: Bootstrap | None = None, *, alpha: float = 0.05, ax: Any = None
    ) -> "Figure":
        """The standardized directions, with intervals if given the result of `bootstrap()`.

        Examples
        --------
        >>> fit = sdr.sir("y ~ x1 + x2 + x3", data)
        >>> fit.plot_directions(fit.bootstrap(100)).axes[0].get_title()
        'dir1'
        """
        directions = (self if self.dimension else self.with_dimension(1)).standardized_directions
        ends = None if bootstrap is None else bootstrap.conf_int(alpha, standardized=True)
        if ends is not None and len(ends) != directions.size:
            raise SDRError("The bootstrap is of another model or dimension.")
        height = plots.coefficient_height(len(directions))
        figure, axes = plots.panels(ax, min(directions.shape[1], _MOST_PANELS), height)
        unit, band = "coefficient per standard deviation", f"{100 * (1 - alpha):g}% interval"
        for one, name in zip(axes, directions, strict=False):
            interval = None if ends is None else ends.loc[[name]]
            plots.coefficients(one, directions[name], interval, unit, band)
        return figure

    def plot_slice_means(self, ax: Any = None) -> "Figure":
        """The inverse regression: the mean of each index in each slice.

        Examples
        --------
        >>> sdr.sir("y ~ x1 + x2 + x3", data).plot_slice_means().axes[0].get_xlabel()
        'mean of y in the slice'
        """
        fit, design = self._fit, self._training.design
        if not isinstance(fit, SlicedFit):
            raise SDRError("plot_slice_means is for sir, save, directional and ire. Use plot().")
        indices, y = self._indices(1).iloc[:, :4], self._response(None)
        cell = fit.whitened.source.in_memory("This plot").rows.cells
        indices -= indices.groupby(fit.whitened.group[cell]).transform("mean")
        slices = (indices / indices.std()).groupby(cell)
        means = {
            str(name): (slices[name].mean().to_numpy(), slices[name].sem().fillna(0).to_numpy())
            for name in indices
        }
        if design.classes is not None:
            x = y.groupby(cell).first().astype(str)
        elif len(design.responses) > 1:
            x = pd.Series(np.arange(1, len(fit.slice_sizes) + 1), name="slice")
        else:
            x = y.groupby(cell).mean().rename(f"mean of {y.name} in the slice")
        figure, (axes,) = plots.panels(ax)
        plots.slice_means(axes, x, means, fit.whitened.group)
        return figure

    def plot_selection(
        self, method: str | None = None, *, ax: Any = None, **options: Any
    ) -> "Figure":
        """The curve behind `select_dimension`, which takes the same arguments.

        Examples
        --------
        >>> sdr.sir("y ~ x1 + x2 + x3", data).plot_selection("augment").axes[0].get_title()
        'augmentation'
        """
        return self.select_dimension(method, **options).plot(ax)

    def plot_predictions(self, ax: Any = None, *, response: str | None = None) -> "Figure":
        """The fitted values against the observed ones.

        Examples
        --------
        >>> sdr.pls("y ~ x1 + x2 + x3", data).plot_predictions().axes[0].get_ylabel()
        'predicted y'
        """
        self._check_numeric("plot_predictions")
        y = self._response(response)
        fitted = (
            pd.DataFrame(self.fittedvalues)
            .iloc[:, self._response_place(response)]
            .rename(f"predicted {y.name}")
        )
        figure, (axes,) = plots.panels(ax)
        plots.scatter(axes, y.rename(f"observed {y.name}"), fitted, self._groups(), diagonal=True)
        return figure


def _labelled(codes: Array, levels: list[Any], name: str) -> pd.Series:
    labels = pd.Index(map(label_of, levels))
    return pd.Series(pd.Categorical.from_codes(codes.astype(int), labels), name=name)


def _smooth(block: Block) -> tuple[Array, Array]:
    grid = np.linspace(block.x.min(), block.x.max(), 200)
    return grid, fit_spline(MemorySample.of(block))(grid[:, None])[:, 0]
