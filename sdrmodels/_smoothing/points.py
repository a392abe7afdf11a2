"""A few of the whitened indices' points, and whether neighbours among them share their errors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
lazy from scipy.spatial import KDTree

from .._core.matrix import Array
from .._core.ordering import KEY_DIGITS, scramble
from .._core.sample import Block, Sample
from .knots import CANDIDATES

_COMPARED_ROWS, _NEIGHBOURS = 2000, 3
# Of the errors' variance: what neighbours must share, at the least and in standard errors.
_LEAST_SHARED, _CLEAR = 0.04, 2


@dataclass(frozen=True)
class _Lowest:
    """The distinct points with the lowest keys: a subsample that merges, whatever the order."""

    keys: Array
    points: Array

    @classmethod
    def of(cls, keys: Array, points: Array) -> _Lowest:
        keys, first = np.unique(keys, return_index=True)
        return cls(keys[:CANDIDATES], points[first[:CANDIDATES]])

    def __add__(self, other: _Lowest) -> _Lowest:
        keys = np.concatenate([self.keys, other.keys])
        return self.of(keys, np.vstack([self.points, other.points]))


def some_points(rows: Sample, read: Callable[[Block], Array] = lambda block: block.x) -> Array:
    """Distinct rows of standardized values, in an order that looks random."""

    def summarize(block: Block) -> _Lowest:
        values = read(block)
        return _Lowest.of(np.round(scramble(np.abs(values) + values / np.pi), KEY_DIGITS), values)

    return rows.reduce(summarize).points


def misses_detail(rows: Sample, predict: Callable[[Array], Array], df: float) -> bool:
    """Whether neighbours' errors are correlated, by about the share that a finer fit could save.

    The fit itself lowers their correlation by its mean leverage, `df` over the rows.
    """
    found = some_points(rows, lambda block: np.column_stack([block.x, block.y, block.w]))
    compared = found[:_COMPARED_ROWS]
    points, (y, weights), count = compared[:, :-2], compared[:, -2:].T, len(compared)
    if count <= _NEIGHBOURS or not points.size:
        return False
    errors = weights * (y - predict(points))
    nearest = KDTree(points).query(points, _NEIGHBOURS + 1)[1]
    others = nearest != np.arange(count)[:, None]
    products = errors * np.mean(errors[nearest], axis=1, where=others)
    # Most pairs are counted from both sides.
    se = np.sqrt(2 * products @ products)
    shared = products.sum() + df / rows.n * errors @ errors
    return bool(shared > max(_LEAST_SHARED * errors @ errors, _CLEAR * se, 1e-12 * count))
