"""A penalized thin-plate spline with a free linear part, tuned by generalized cross-validation."""

from dataclasses import dataclass

import numpy as np

from .._core.axes import Axes
from .._core.matrix import Array
from .._core.moments import mean_product, squared_norms, with_constant
from .._core.ordering import KEY_DIGITS, scramble
from .._core.sample import Block, Sample
from .._core.subspace import complement

CANDIDATES = 4000  # rows among which the knots are chosen, which bounds that search's cost
# By dimension; beyond these the penalty, and not the count, decides the fit.
_KNOTS, _MOST_KNOTS = {1: 50, 2: 250}, 500
_LEAST_GAP = 1e-4  # between knots, squared and in whitened units: nearer ones are dependent
_DF_COST = 1.4  # Kim and Gu (2004)
_SMALL_SAMPLE = 20  # over n: how much of that a surface still needs; set on the concrete data
_PENALTIES = np.logspace(4, -10, 141)[:, None]  # times the largest eigenvalue: line to interpolant
# A rougher minimum of log GCV must win by this times df / n, as AIC would ask, up to the cap.
_ROUGH_MARGIN, _MOST_MARGIN = 2, 0.5
_CHUNK = 512


@dataclass(frozen=True)
class Spline:
    """Far from the knots the radial part grows no faster than the linear part, in any dimension."""

    center: Array
    whitener: Array
    knots: Array
    linear: Array
    radial: Array

    def __call__(self, indices: Array) -> Array:
        points = (indices - self.center) @ self.whitener
        fitted = with_constant(points) @ self.linear
        for start in range(0, len(points) if len(self.knots) else 0, _CHUNK):
            rows = slice(start, start + _CHUNK)
            fitted[rows] += radial_basis(points[rows], self.knots) @ self.radial
        return np.asarray(fitted)


def radial_basis(points: Array, knots: Array) -> Array:
    """r^3 in one dimension, and r^2 log r (twice) in more."""
    if points.shape[1] == 1:
        distance = np.abs(points - knots.T)
        return np.asarray(distance * distance * distance)
    left = with_constant(points, squared_norms(points)[:, None])
    squares = left @ np.vstack([squared_norms(knots), -2 * knots.T, np.ones(len(knots))])
    np.maximum(squares, 1e-30, out=squares)
    squares *= np.log(squares)
    return np.asarray(squares)


@dataclass(frozen=True)
class _Lowest:
    """The distinct points with the lowest keys: a subsample that merges, whatever the order."""

    keys: Array
    points: Array

    @classmethod
    def of(cls, keys: Array, points: Array) -> "_Lowest":
        keys, first = np.unique(keys, return_index=True)
        return cls(keys[:CANDIDATES], points[first[:CANDIDATES]])

    def __add__(self, other: "_Lowest") -> "_Lowest":
        keys = np.concatenate([self.keys, other.keys])
        return self.of(keys, np.vstack([self.points, other.points]))


def spread_out(points: Array, count: int, first: int = 0) -> Array:
    """Up to `count` of the points, each the farthest from those before it."""
    columns, chosen = np.ascontiguousarray(points.T), [first]

    def distance_to(row: int) -> Array:
        return squared_norms((columns - columns[:, row, None]).T)

    distance = distance_to(first)
    while len(chosen) < count and (farthest := distance.max()) > _LEAST_GAP:
        chosen.append(int((distance >= farthest * (1 - 1e-6)).argmax()))
        np.minimum(distance, distance_to(chosen[-1]), out=distance)
    return points[chosen]


def fit_spline(
    sample: Sample, df_cost: float | None = None, most_knots: int = _MOST_KNOTS
) -> Spline:
    """GCV charges `df_cost` for each degree of freedom.

    By default that is Kim and Gu's for a curve or a small sample, where GCV is apt to
    undersmooth, and nearer 1 for a surface with many rows, where it is not.
    """
    df_cost = df_cost or (
        _DF_COST if sample.p == 1 else min(_DF_COST, 1 + _SMALL_SAMPLE / sample.n)
    )
    head = sample.head()
    origin = head.y.mean(axis=0)
    moments = mean_product(sample, lambda block: (t := with_constant(block.x), t))
    weight, center = moments[0, 0], moments[0, 1:] / moments[0, 0]
    whitener = _whitener(moments[1:, 1:] / weight - np.outer(center, center))
    d = whitener.shape[1]

    def candidates(block: Block) -> _Lowest:
        points = (block.x - center) @ whitener
        return _Lowest.of(np.round(scramble(np.abs(points) + points / np.pi), KEY_DIGITS), points)

    count = min(most_knots, _KNOTS.get(d, most_knots))
    knots = spread_out(sample.reduce(candidates).points, count)
    to_radial = _penalty_basis(knots)
    knots = knots if to_radial.size else knots[:0]

    def summarize(block: Block) -> Array:
        points = (block.x - center) @ whitener
        design = np.empty((1 + d + to_radial.shape[1] + len(origin), len(block)))
        design[0], design[1 : d + 1], design[-len(origin) :] = 1, points.T, (block.y - origin).T
        if len(knots):
            np.matmul(to_radial.T, radial_basis(points, knots).T, out=design[d + 1 : -len(origin)])
        rooted = block.weigh(design.T, 0.5)
        return rooted.T @ rooted

    products = sample.reduce(summarize, len(knots)) / weight
    free, k = d + 1, to_radial.shape[1]
    on_linear = np.linalg.solve(products[:free, :free], products[:free, free:])
    rest = products[free:, free:] - products[free:, :free] @ on_linear
    bends = _ridge(rest[:k, :k], rest[:k, k:], rest.diagonal()[k:], sample.n, free, df_cost)
    linear = on_linear[:, k:] - on_linear[:, :k] @ bends
    linear[0] += origin
    return Spline(center, whitener, knots, linear, to_radial @ bends)


def _whitener(covariance: Array) -> Array:
    spread = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
    axes = Axes.of(covariance / spread / spread[:, None]).above(1e-10)
    # The eigenvalues of whitened indices tie.
    return (axes.symmetric_whitener if axes.complete else axes.whitener) / spread[:, None]


def _penalty_basis(knots: Array) -> Array:
    """Maps coefficients whose squared length is the roughness to the knots' weights."""
    if len(knots) <= knots.shape[1] + 1:
        return np.empty((len(knots), 0))
    allowed = complement(with_constant(knots))
    roughness = Axes.of(allowed.T @ radial_basis(knots, knots) @ allowed)
    return allowed @ roughness.above(1e-12, relative=True).whitener


def _ridge(gram: Array, cross: Array, total: Array, n: int, free: int, df_cost: float) -> Array:
    """For each response, the ridge coefficients whose penalty has the least GCV score."""
    if not gram.size:
        return cross
    values, vectors = Axes.of(gram)
    along = vectors.T @ cross
    penalties = max(values[-1], 1e-12) * _PENALTIES
    inverse = 1 / (values + penalties)
    explained = ((values + 2 * penalties) * inverse**2) @ along**2
    df, error = (inverse @ values)[:, None], np.maximum(total - explained, 1e-12 * total)
    room = n - free - df_cost * df
    score = np.where(room > 1, error / np.maximum(room, 1) ** 2, np.inf)
    # Under uneven noise GCV can have a second minimum that chases a few rows. Among its local
    # minima a rougher one must therefore win by a margin.
    padded = np.pad(score, ((1, 1), (0, 0)), constant_values=np.inf)
    minima = (score <= padded[:-2]) & (score <= padded[2:])
    margin = np.minimum(_ROUGH_MARGIN * df / n, _MOST_MARGIN)
    best = np.where(minima, score * np.exp(margin), np.inf).argmin(axis=0)
    return vectors @ (inverse[best].T * along)
