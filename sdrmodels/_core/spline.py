"""A penalized thin-plate spline with a free linear part, tuned by generalized cross-validation."""

from dataclasses import dataclass

import numpy as np

from .matrix import Array
from .moments import mean_product, squared_norms, with_constant
from .ordering import scramble
from .sample import Block, Sample
from .subspace import complement

_CANDIDATES = 4000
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
        return cls(keys[:_CANDIDATES], points[first[:_CANDIDATES]])

    def __add__(self, other: "_Lowest") -> "_Lowest":
        keys = np.concatenate([self.keys, other.keys])
        return self.of(keys, np.vstack([self.points, other.points]))


def spread_out(points: Array, count: int) -> Array:
    """Up to `count` of the points, each the farthest from those before it."""
    columns, chosen = np.ascontiguousarray(points.T), [0]

    def distance_to(row: int) -> Array:
        return squared_norms((columns - columns[:, row, None]).T)

    distance = distance_to(0)
    while len(chosen) < count and (farthest := distance.max()) > 1e-4:
        chosen.append(int((distance >= farthest * (1 - 1e-6)).argmax()))
        np.minimum(distance, distance_to(chosen[-1]), out=distance)
    return points[chosen]


def fit_spline(sample: Sample, df_cost: float | None = None, most_knots: int = 500) -> Spline:
    """GCV charges `df_cost` for each degree of freedom.

    By default that is 1.4 (Kim and Gu 2004) for a curve or a small sample, where GCV is apt to
    undersmooth, and nearer 1 for a surface with many rows, where it is not.
    """
    df_cost = df_cost or (1.4 if sample.p == 1 else 1 + min(0.4, 20 / sample.n))
    head = sample.head()
    origin = head.y.mean(axis=0)
    moments = mean_product(sample, lambda block: (t := with_constant(block.x), t))
    weight, center = moments[0, 0], moments[0, 1:] / moments[0, 0]
    whitener = _whitener(moments[1:, 1:] / weight - np.outer(center, center))
    d = whitener.shape[1]

    def candidates(block: Block) -> _Lowest:
        points = (block.x - center) @ whitener
        return _Lowest.of(np.round(scramble(np.abs(points) + points / np.pi), 7), points)

    count = min(most_knots, {1: 50, 2: 250}.get(d, most_knots))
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
    values, vectors = np.linalg.eigh(covariance / spread / spread[:, None])
    kept = values > 1e-10
    whitener = vectors[:, kept] / np.sqrt(values[kept])
    # The symmetric root is unique even where eigenvalues tie, as they do for whitened indices.
    return np.asarray((whitener @ vectors.T if kept.all() else whitener) / spread[:, None])


def _penalty_basis(knots: Array) -> Array:
    """Maps coefficients whose squared length is the roughness to the knots' weights."""
    if len(knots) <= knots.shape[1] + 1:
        return np.empty((len(knots), 0))
    allowed = complement(with_constant(knots))
    values, vectors = np.linalg.eigh(allowed.T @ radial_basis(knots, knots) @ allowed)
    kept = values > 1e-12 * values[-1]
    return np.asarray(allowed @ vectors[:, kept] / np.sqrt(values[kept]))


def _ridge(gram: Array, cross: Array, total: Array, n: int, free: int, df_cost: float) -> Array:
    """For each response, the ridge coefficients whose penalty has the least GCV score."""
    if not gram.size:
        return cross
    values, vectors = np.linalg.eigh(gram)
    values, along = np.maximum(values, 0), vectors.T @ cross
    penalties = max(values[-1], 1e-12) * np.logspace(4, -10, 141)[:, None]
    inverse = 1 / (values + penalties)
    explained = ((values + 2 * penalties) * inverse**2) @ along**2
    df, error = (inverse @ values)[:, None], np.maximum(total - explained, 1e-12 * total)
    room = n - free - df_cost * df
    score = np.where(room > 1, error / np.maximum(room, 1) ** 2, np.inf)
    # Under uneven noise GCV can have a second minimum that chases a few rows. Among its local
    # minima a rougher one must therefore win by a margin.
    padded = np.pad(score, ((1, 1), (0, 0)), constant_values=np.inf)
    minima = (score <= padded[:-2]) & (score <= padded[2:])
    best = np.where(minima, score * np.exp(np.minimum(2 * df / n, 0.5)), np.inf).argmin(axis=0)
    return vectors @ (inverse[best].T * along)
