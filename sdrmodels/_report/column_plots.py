"""Plots with a value for each predictor column, and of the rows' distances."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._core.channels import Spectrum, spectra_among
from .._core.errors import SDRError
from .._core.matrix import Array
from .plots import MOST_POINTS, label, panels, plain, point_size

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_LABELS = 30
_LEAST_CHANNELS = 6  # that are named by a number alone; x1, x2, ... must be too many to label
_MOST_SPECTRA, _MOST_NAMED = 5, 5


def _parts(names: pd.Index) -> tuple[list[Spectrum], Array]:
    """The spectra, and the other columns."""
    found = spectra_among(list(map(str, names)), _LEAST_CHANNELS)
    spectra = [one for one in found if not one.name or len(one.columns) > _MOST_LABELS]
    # Names such as those of genes can share a stem by chance, and are then a small part of all.
    spectra = sorted(spectra, key=lambda one: -len(one.columns))[:_MOST_SPECTRA]
    if 2 * sum(len(one.columns) for one in spectra) < len(names):
        spectra = []
    drawn = [column for one in spectra for column in one.columns.tolist()]
    return spectra, np.setdiff1d(np.arange(len(names)), drawn)


def height_for(names: pd.Index) -> float:
    return max(3.8, 1 + 0.2 * min(len(_parts(names)[1]), _MOST_LABELS))


def by_column(
    ax: Any,
    values: pd.DataFrame,
    unit: str,
    interval: pd.DataFrame | None = None,
    band: str = "",
    reference: float = 0,
) -> Figure:
    """A panel for each spectrum, and one for the other columns."""
    spectra, others = _parts(values.index)
    figure, axes = panels(ax, len(spectra) + bool(len(others)), height_for(values.index))
    draw(axes, values, unit, interval, band, reference)
    return figure


def draw(
    axes: Sequence[Axes],
    values: pd.DataFrame,
    unit: str,
    interval: pd.DataFrame | None,
    band: str,
    reference: float = 0,
) -> None:
    """With too few axes, the largest spectra come first, and the title says what is left out."""
    spectra, others = _parts(values.index)
    title = str(values.columns[0]) if values.shape[1] == 1 else ""
    hidden = len(values) - sum(len(one.columns) for one in spectra[: len(axes)])
    if hidden and len(axes) <= len(spectra):
        title += f" ({hidden:,} other column{'s' * (hidden > 1)} not shown)"
    ends = None if interval is None else interval.to_numpy()
    for ax, spectrum in zip(axes, spectra, strict=False):
        _line(ax, spectrum, values, ends, band)
        ax.axhline(reference, color="grey", linewidth=0.8)
        label(ax, f"{spectrum.name or 'column'} (the number in its name)", unit, title)
    for ax in axes[len(spectra) : len(spectra) + 1]:
        shown = _dots(ax, values.iloc[others], None if ends is None else ends[others], band)
        ax.axvline(reference, color="grey", linewidth=0.8)
        more = f" (largest {shown} of {len(others):,})" if shown < len(others) else ""
        label(ax, unit, "", title + more)


def _line(
    ax: Axes, spectrum: Spectrum, values: pd.DataFrame, ends: Array | None, band: str
) -> None:
    def broken(column: Array) -> Array:
        return np.insert(column.astype(float), spectrum.gaps, np.nan)

    x = broken(spectrum.places)
    # A channel between two gaps has no line, and shows by its marker.
    alone = np.isnan(np.append(np.nan, x[:-1])) & np.isnan(np.append(x[1:], np.nan))
    for name, column in values.items():
        shown = plain(name) if values.shape[1] > 1 else "estimate" if ends is not None else None
        ax.plot(x, broken(column.to_numpy()[spectrum.columns]), ".-", markevery=alone, label=shown)
    if ends is not None:
        low, high = map(broken, ends[spectrum.columns].T)
        ax.fill_between(x, low, high, alpha=0.25, linewidth=0, label=plain(band))


def _dots(ax: Axes, values: pd.DataFrame, ends: Array | None, band: str) -> int:
    """Of the largest; how many."""
    sizes = values.abs().max(axis=1).to_numpy()
    count = len(sizes) if len(sizes) <= _MOST_LABELS else max(int((sizes > 0).sum()), 1)
    shown = np.sort(np.argsort(-sizes, kind="stable")[: min(count, _MOST_LABELS)])
    y, several = np.arange(len(shown)), values.shape[1] > 1
    if ends is not None:
        ax.hlines(y, *ends[shown].T, label=plain(band))
    for name, column in values.items():
        ax.plot(
            column.to_numpy()[shown], y, "o", markersize=5, label=plain(name) if several else None
        )
    ax.set_yticks(y, [plain(name) for name in values.index[shown]])
    ax.set_ylim(len(shown) - 0.5, -0.5 - (ends is not None) * (0.3 + len(shown) / 12))
    return len(shown)


def distances(ax: Any, table: pd.DataFrame, title: str) -> Figure:
    """On square-root scales, so that a gross row leaves the others in view."""
    if table.empty:
        raise SDRError("There are no rows to plot.")
    figure, (axes,) = panels(ax)
    limits = table[["t2_limit", "q_limit"]].iloc[0].to_numpy()
    excess = (table[["t2", "q"]] / np.where(limits > 0, limits, np.inf)).max(axis=1).fillna(0)
    outlier, size = table["outlier"].to_numpy(), point_size(len(table))
    for name, rows, colour in (("within the limits", ~outlier, "C0"), ("outlier", outlier, "C3")):
        x, y = table.loc[rows, ["t2", "q"]].to_numpy().T
        axes.scatter(x, y, size, colour, label=name, linewidths=0, rasterized=len(x) > MOST_POINTS)
    for row in np.argsort(-excess.to_numpy())[: min(_MOST_NAMED, int(outlier.sum()))]:
        place = table["t2"].iloc[row], table["q"].iloc[row]
        axes.annotate(
            plain(table.index[row]), place, (3, 3), textcoords="offset points", fontsize="small"
        )
    axes.axvline(limits[0], color="grey", linestyle="--", linewidth=0.8)
    axes.axhline(limits[1], color="grey", linestyle="--", linewidth=0.8)
    roots = (lambda v: np.sign(v) * np.sqrt(np.abs(v))), (lambda v: v * np.abs(v))
    axes.set_xscale("function", functions=roots)
    axes.set_yscale("function", functions=roots)
    axes.margins(0.08)
    axes.set(xlim=(max(axes.get_xlim()[0], 0), None), ylim=(max(axes.get_ylim()[0], 0), None))
    label(axes, "T² (distance among the scores)", "Q (squared residual)", title)
    return figure
