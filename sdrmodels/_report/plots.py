"""Plots of labelled frames. matplotlib is imported on use."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
lazy from matplotlib import pyplot, rcParams
lazy from matplotlib.ticker import MaxNLocator

from .._core.errors import require_extra
from .._core.matrix import Array
from .text import latex_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_POINTS = 10_000
_MOST_COLOURS = 10


def plain(text: object) -> str:
    """Text that matplotlib will not typeset, nor leave out of a legend."""
    if rcParams["text.usetex"]:
        return latex_text(str(text))
    escaped = str(text).replace("$", r"\$") if rcParams["text.parse_math"] else str(text)
    return " " + escaped if escaped.startswith("_") else escaped


def panels(ax: Any, count: int = 1, height: float = 3.8) -> tuple[Figure, list[Axes]]:
    """The user's axes, of which there may be fewer than `count`, or new ones."""
    if ax is None:
        require_extra("matplotlib", "plot")
        columns = min(count, 3) if count != 4 else 2
        rows = -(-count // columns)
        size = (5.6 if count == 1 else 4.3 * columns, height * rows)
        _, grid = pyplot.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False)
        ax = grid.ravel()
        for spare in ax[count:]:
            spare.remove()
    axes = list(np.ravel(ax))[:count]
    return axes[0].get_figure(root=True), axes


def label(ax: Axes, x: object, y: object, title: str = "", legend: object = "") -> None:
    ax.set(xlabel=plain(x), ylabel=plain(y), title=plain(title))
    if ax.get_legend_handles_labels()[0]:
        ax.legend(title=plain(legend), fontsize="small", title_fontsize="small", loc="best")


def point_size(count: int) -> float:
    return float(np.clip(6000 / count, 3, 20))


def points(
    ax: Axes, x: Array, y: Array, colour: pd.Series | None = None, event: Array | None = None
) -> None:
    """A scatter; for many rows their density, or if coloured or censored a sample of them."""
    if colour is None and event is None and len(x) > MOST_POINTS:
        cells = ax.hexbin(x, y, gridsize=60, bins="log", mincnt=1, cmap="viridis", linewidths=0.1)
        ax.figure.colorbar(cells, ax=ax, label="rows")
        return
    rows: Array | slice = slice(None)
    if len(x) > MOST_POINTS:
        rows = np.random.default_rng(0).choice(len(x), MOST_POINTS, replace=False)
        ax.set_title(f"{MOST_POINTS:,} of {len(x):,} rows", loc="right", fontsize="small")
    x, y = x[rows], y[rows]
    style: dict[str, Any] = {"s": point_size(len(x)), "alpha": 0.7, "linewidths": 0}
    if event is not None:
        shades = None if colour is None else colour.iloc[rows]
        _events_and_censorings(ax, x, y, shades, event[rows] > 0, style)
    elif colour is None:
        ax.scatter(x, y, **style)
    elif isinstance(colour.dtype, pd.CategoricalDtype):
        codes = colour.cat.codes.to_numpy()[rows]
        for code, level in enumerate(colour.cat.categories):
            name = plain(level) if code < 2 * _MOST_COLOURS else None
            marker = "o^sD"[code // _MOST_COLOURS % 4]
            own = codes == code
            ax.scatter(x[own], y[own], label=name, color=f"C{code}", marker=marker, **style)
    else:
        dots = ax.scatter(x, y, c=colour.to_numpy()[rows], **style)
        ax.figure.colorbar(dots, ax=ax, label=plain(colour.name))


def _events_and_censorings(
    ax: Axes, x: Array, y: Array, colour: pd.Series | None, event: Array, style: dict[str, Any]
) -> None:
    crosses: dict[str, Any] = {"marker": "+", "linewidths": 0.7, "s": 2 * style["s"]}
    legible: dict[str, Any] = {"s": 25}
    for name, rows, marks in (("censored", ~event, crosses), ("event", event, {})):
        shade: dict[str, Any] = {"color": "C3" if name == "event" else "C0"}
        if colour is not None:
            shade = {"c": colour[rows], "vmin": colour.min(), "vmax": colour.max()}
        dots = ax.scatter(x[rows], y[rows], **style | marks | shade)
        ax.scatter([], [], label=name, color=shade.get("color", "grey"), **marks | legible)
    if colour is not None:
        ax.figure.colorbar(dots, ax=ax, label=plain(colour.name))


def response_by_index(
    ax: Axes,
    index: pd.Series,
    response: pd.Series,
    groups: pd.Series | None,
    smooths: Sequence[tuple[Array, Array]],
) -> None:
    if isinstance(response.dtype, pd.CategoricalDtype):
        jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(response))
        points(ax, index.to_numpy(), response.cat.codes.to_numpy() + jitter, groups)
        names = list(map(plain, response.cat.categories))
        ax.set_yticks(range(len(names)), names)
    else:
        points(ax, index.to_numpy(), response.to_numpy(), groups)
    for k, curve in enumerate(smooths):
        if groups is None:
            ax.plot(*curve, color="C3", linewidth=2, label="smooth")
        else:
            ax.plot(*curve, color=f"C{k}", linewidth=2)
    label(ax, index.name, response.name, legend="" if groups is None else groups.name)


def scatter(
    ax: Axes,
    x: pd.Series,
    y: pd.Series,
    colour: pd.Series | None,
    diagonal: bool = False,
    event: Array | None = None,
) -> None:
    points(ax, x.to_numpy(), y.to_numpy(), colour, event)
    if diagonal:
        ax.axline((y.mean(), y.mean()), slope=1, color="C3", linewidth=1, label="equal")
    label(ax, x.name, y.name, legend="" if colour is None or event is not None else colour.name)


def curves(
    ax: Axes, table: pd.DataFrame, chosen: int | None, y: str, errors: pd.Series | None = None
) -> None:
    """Columns against a whole-number index, with the chosen dimension marked."""
    for k, name in enumerate(table):
        style: dict[str, Any] = {"marker": "o", "markersize": 4, "capsize": 3}
        style["linestyle"] = "--" if k else "-"
        name_shown = plain(str(name).replace("_", " ")) if table.shape[1] > 1 else None
        ax.errorbar(table.index, table[name], None if k else errors, label=name_shown, **style)
    if chosen is not None:
        ax.axvline(chosen, color="grey", linestyle=":", label=f"dimension {chosen}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    label(ax, table.index.name, y)


def slice_means(
    ax: Axes,
    x: pd.Series,
    means: Mapping[str, tuple[Array, Array]],
    runs: Array,
    y: str = "mean of the standardized index",
) -> None:
    """Each index's mean and two standard errors by slice, joined inside each of the `runs`."""
    named = not pd.api.types.is_numeric_dtype(x)
    at = np.arange(len(x)) if named else x.to_numpy()
    for k, (name, (mean, se)) in enumerate(means.items()):
        for run in np.unique(runs):
            rows = runs == run
            style: dict[str, Any] = {"marker": "o", "markersize": 4, "capsize": 2, "color": f"C{k}"}
            shown = name if run == runs[0] else None
            ax.errorbar(at[rows], mean[rows], 2 * se[rows], label=shown, **style)
    if named:
        ax.set_xticks(at, list(map(plain, x)), rotation=90 if len(x) > 6 else 0)
    ax.axhline(0, color="grey", linewidth=0.8)
    label(ax, x.name, f"{y}, ± 2 se")
