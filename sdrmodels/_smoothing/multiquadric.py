"""The link's basis: Hardy's multiquadrics, on whitened indices that are pulled in by a tanh."""

from dataclasses import dataclass

import numpy as np

from .._core.axes import Axes
from .._core.matrix import Array
from .._core.moments import bounded
from .._core.subspace import complement
from .knots import place_knots, squared_distances

_KNOTS = 12, 40, 70, 100  # at the first resolution, by dimension
_ROWS_A_KNOT, _CANDIDATES_A_KNOT, _MOST_KNOTS = 4, 20, 500
# From smooth to sharp: how many times those knots, and the width of a cone's rounded tip. Wide
# tips follow a smooth surface with few degrees of freedom, and narrow ones a rough surface.
RESOLUTIONS = (1, 1.3), (3, 0.25), (12, 0.03)
_WIDTH_GROWTH = 0.75  # its power of the dimension, since the knots then lie farther apart
_CHUNK_CELLS = 2**15  # of the cones at a time, which then stay in cache


@dataclass(frozen=True)
class Multiquadrics:
    """1, u, and mixes of the cones sqrt(|w - knot|^2 + width^2), where w is u bounded.

    The squared length of the mixes' coefficients is the function's own norm, its roughness.
    """

    knots: Array
    width: float
    mix: Array

    @classmethod
    def among(cls, candidates: Array, rows: float, resolution: int) -> "Multiquadrics":
        """The `candidates` are in random order."""
        d, (times, width) = candidates.shape[1], RESOLUTIONS[resolution]
        first = min(_KNOTS[min(d, len(_KNOTS)) - 1], max(int(rows / _ROWS_A_KNOT), d + 2))
        count, width = min(times * first, _MOST_KNOTS), width * d**_WIDTH_GROWTH
        knots = bounded(place_knots(candidates[: _CANDIDATES_A_KNOT * count], count))
        if len(knots) <= d + 1:
            return cls(knots, 1, np.empty((len(knots), 0)))
        contrasts = complement(np.ones((len(knots), 1)))
        roughness = Axes.of(-contrasts.T @ _cones(knots, knots, width) @ contrasts)
        return cls(knots, width, contrasts @ roughness.above(1e-11, relative=True).whitener)

    @property
    def size(self) -> int:
        return int(1 + self.knots.shape[1] + self.mix.shape[1])

    def __call__(self, u: Array) -> Array:
        free, design = 1 + u.shape[1], np.empty((self.size, len(u)))
        design[0], design[1:free] = 1, u.T
        self._mixed(self.mix, u, design[free:])
        return design.T

    def times(self, u: Array, coefficients: Array) -> Array:
        """`self(u) @ coefficients`, at a fraction of its cost."""
        linear, curved = np.split(coefficients, [1 + u.shape[1]])
        value = self._mixed(self.mix @ curved, u, np.empty(len(u)))
        return np.asarray(value + linear[0] + u @ linear[1:])

    def _mixed(self, mix: Array, u: Array, out: Array) -> Array:
        w, step = bounded(u), max(_CHUNK_CELLS // len(self.knots), 256)
        for rows in (slice(start, start + step) for start in range(0, len(u), step)):
            np.matmul(mix.T, _cones(w[rows], self.knots, self.width), out=out[..., rows])
        return out


def _cones(w: Array, knots: Array, width: float) -> Array:
    """By knot and point."""
    squares = squared_distances(w, knots, width**2)
    return np.asarray(np.sqrt(squares, out=squares))
