"""Where a radial spline's knots go, and the distances to them."""

import numpy as np

from .._core.matrix import Array
from .._core.moments import bounded, squared_norms

CANDIDATES = 4000  # rows among which the knots are chosen, which bounds that search's cost
# Nearer knots are dependent: in whitened units, and on a line as a share of the knots' spread.
_LEAST_DISTANCE, _LEAST_GAP = 0.01, 0.03


def place_knots(points: Array, count: int) -> Array:
    """Quantiles on a line; else `spread_knots`.

    Turning or reflecting the whitened points does the same to the knots.
    """
    n, d = points.shape
    if d == 1:
        ends = 1 if n > count + 1 else 0
        quantiles = np.interp(
            np.linspace(ends, n - 1 - ends, count), np.arange(n), np.sort(points[:, 0])
        )
        gap = _LEAST_GAP * quantiles.std() + 1e-9
        return (np.unique(np.round(quantiles / gap)) * gap)[:, None]
    return spread_knots(points, count)


def spread_knots(points: Array, count: int) -> Array:
    """Far-apart points, each moved to the mean of those nearest to it: a step of k-means."""
    if not points.size:
        return points[:1]
    pulled_in = bounded(points)
    centres = _spread_out(pulled_in, count, int(squared_norms(points).argmin()))
    nearest = (squared_norms(centres) - 2 * pulled_in @ centres.T).argmin(axis=1)
    sums = np.column_stack([np.bincount(nearest, index) for index in points.T])
    return sums / np.bincount(nearest)[:, None]


def _spread_out(points: Array, count: int, first: int) -> Array:
    """Up to `count` of the points, each the farthest from those before it."""
    columns, chosen = np.ascontiguousarray(points.T), [first]

    def squares_from(row: int) -> Array:
        return squared_norms((columns - columns[:, row, None]).T)

    squares = squares_from(first)
    while len(chosen) < count and (farthest := squares.max()) > _LEAST_DISTANCE**2:
        chosen.append(int((squares >= farthest * (1 - 1e-6)).argmax()))
        np.minimum(squares, squares_from(chosen[-1]), out=squares)
    return points[chosen]


def distances(points: Array, knots: Array) -> Array:
    """By knot and point."""
    if points.shape[1] == 1:
        differences = knots - points.T
        return np.abs(differences, out=differences)
    squares = _squared_distances(points, knots)
    return np.asarray(np.sqrt(squares, out=squares))


def cubed_distances(points: Array, knots: Array, out: Array | None = None) -> Array:
    """By knot and point."""
    lengths = distances(points, knots)
    out = np.square(lengths, out=out)
    out *= lengths
    return out


def _squared_distances(points: Array, knots: Array) -> Array:
    """As one product, since each further pass over the result costs as much."""
    left = np.column_stack([-2 * knots, squared_norms(knots), np.ones(len(knots))])
    squares = left @ np.vstack([points.T, np.ones(len(points)), squared_norms(points)])
    return np.abs(squares, out=squares)
