"""Where the training rows' indices lie, and so where a prediction has no rows to rest on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.spatial import KDTree

from .._core.matrix import Array
from .._core.moments import squared_norms
from .._core.sample import Sample
from .._smoothing.surface import Whitener

# A gap is farther from every row than this many standard deviations, and than all but this share
# of the rows are from their nearest neighbours.
_LEAST_GAP, _LONELY_SHARE = 0.25, 0.01
_GAP_INDICES = 4  # in more, every point is far from the others
_MEASURED_ROWS = 5000  # whose neighbours give that distance
_SLACK = 1e-9


@dataclass(frozen=True)
class Extent:
    """A box, an ellipsoid, and the neighbourhoods of the rows. A point must be inside all three."""

    low: Array
    high: Array
    whitener: Whitener
    squared_radius: float
    leading: Whitener
    tree: Any
    gap: float

    @classmethod
    def of(cls, indices: Sample) -> Extent:
        values = indices.collect(lambda block: block.x)
        first = indices.map(lambda block: block.with_x(block.x[:, :_GAP_INDICES]))
        whitener, leading = Whitener.of(indices), Whitener.of(first)
        points = _with_zero(leading(values[:, :_GAP_INDICES]))
        tree = KDTree(points, balanced_tree=False)
        measured = points[np.argsort(points[:, 0])[:: 1 + len(points) // _MEASURED_ROWS]]
        nearest = np.minimum(tree.query(measured, [2])[0], 1e9)
        gap = max(np.quantile(nearest, 1 - _LONELY_SHARE), _LEAST_GAP)
        radius = squared_norms(whitener(values)).max()
        return cls(values.min(axis=0), values.max(axis=0), whitener, radius, leading, tree, gap)

    def excludes(self, indices: Array) -> Array:
        slack = _SLACK * (self.high - self.low + np.abs(self.high))
        outside = ((indices < self.low - slack) | (indices > self.high + slack)).any(axis=1)
        outside |= squared_norms(self.whitener(indices)) > self.squared_radius * (1 + _SLACK)
        points = _with_zero(self.leading(indices[:, :_GAP_INDICES]))
        nearest = self.tree.query(points, distance_upper_bound=self.gap)[0]
        return np.asarray(outside | np.isinf(nearest))


def _with_zero(points: Array) -> Array:
    """A tree needs a column, even where no index varies."""
    return points if points.shape[1] else np.zeros((len(points), 1))
