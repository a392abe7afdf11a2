"""A fine grid over one or two bounded indices, so that more knots cost long data nothing."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
lazy from scipy.ndimage import map_coordinates

from .._core.matrix import Array, Matrix
from .._core.moments import bound, bounded, with_constant
from .._core.sample import Block, MemorySample, Sample

# Along each index, by dimension. They are several times as close as the finest knots.
POINTS = {1: 4001, 2: 201}


def _coordinates(w: Array) -> Array:
    """By index and row, from 0 to the last point."""
    d = w.shape[1]
    return np.asarray((w.T / bound(d) + 1) * ((POINTS[d] - 1) / 2))


def binned(rows: Sample) -> Sample:
    """The means of u and y at each point that has rows, with the sum of their weights."""
    d, shape = rows.p, (POINTS[rows.p],) * rows.p

    def summarize(block: Block) -> Array:
        nearest = np.rint(_coordinates(bounded(block.x))).astype(np.intp)
        point = np.ravel_multi_index(tuple(nearest), shape)
        values = block.weigh(with_constant(block.x, block.y))
        return np.array([np.bincount(point, one, POINTS[d] ** d) for one in values.T])

    sums = rows.reduce(summarize)
    weights, means = sums[0, sums[0] > 0], sums[1:, sums[0] > 0].T
    means /= weights[:, None]
    cells = Block(Matrix([means[:, :d]]), means[:, d:], weights)
    return MemorySample(cells, replace(rows.layout, n=len(cells), weighted=True, clusters=None))


@dataclass(frozen=True)
class Tabulated:
    """A function of the bounded indices, interpolated linearly between the points."""

    values: Array

    @classmethod
    def of(cls, function: Callable[[Array], Array], d: int) -> Tabulated:
        axis = np.linspace(-bound(d), bound(d), POINTS[d])
        points = np.array(np.meshgrid(*[axis] * d, indexing="ij"))
        return cls(function(points.reshape(d, -1).T).reshape(points.shape[1:]))

    def __call__(self, w: Array) -> Array:
        return np.asarray(map_coordinates(self.values, _coordinates(w), order=1, mode="nearest"))
