"""Cross-products for regression on components: of all the rows, and of all but each fold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._core.limits import MAX_HELD_CELLS
from ..._core.matrix import Array
from ..._core.moments import EPS, squared_norms, with_constant
from ..._core.progress import progress
from ..._core.sample import Block, MemorySample, Sample, sorted_by_cell, split_by
from ..._core.scaling import Scaling
from ..._sampling.folds import Folds


@dataclass(frozen=True)
class Coordinates:
    """Coordinates t = (x - center) / scale @ rotation. A constant column's scale is infinite.

    Rotated to the principal axes, t has a graded Gram matrix whose small entries are accurate,
    which those of x'x are not. With more columns than rows, t also has fewer columns than x.
    """

    center: Array
    scale: Array
    y_center: Array
    rows: int
    rotation: Array | None = None
    y_spread: Array | float = 1.0  # 0 for a constant response

    def read(self, block: Block) -> tuple[Array, Array]:
        x = block.matrix.read(self.center)
        if (self.scale != 1).any():
            x /= self.scale
        return self.rotate(x), block.y - self.y_center

    def rotate(self, vectors: Array) -> Array:
        """Row vectors, from the scaled predictors' space to t's."""
        return vectors if self.rotation is None else vectors @ self.rotation

    def unrotate(self, vectors: Array) -> Array:
        return vectors if self.rotation is None else vectors @ self.rotation.T


class Sums(NamedTuple):
    """Weighted sums of 1, t and y and of their products, with the folds on the first axis."""

    weight: Array
    x: Array
    y: Array
    xx: Array
    xy: Array
    yy: Array

    @classmethod
    def of(cls, sample: Sample, coordinates: Coordinates, folds: int = 1) -> Sums:
        plain = coordinates.rotation is None

        def summarize(block: Block) -> list[tuple[Array, ...]]:
            stops = [0, len(block)]
            if folds > 1:
                block, stops = sorted_by_cell(block, folds)
            t = block.matrix.read(coordinates.center) if plain else coordinates.read(block)[0]
            t, y = (
                block.weigh(t, 0.5),
                block.weigh(with_constant(block.y - coordinates.y_center), 0.5),
            )
            parts = ((t[start:stop], y[start:stop]) for start, stop in pairwise(stops))
            return [(t.T @ t, y.T @ t, y.T @ y) for t, y in parts]

        with np.errstate(over="ignore", invalid="ignore"):
            xx, yx, yy = map(np.array, zip(*sample.reduce(summarize, long=folds > 1), strict=True))
        squares = yy.diagonal(0, 1, 2)[:, 1:]
        sums = cls(yy[:, 0, 0], yx[:, 0], yy[:, 0, 1:], xx, yx[:, 1:].mT, squares)
        return sums.scaled(coordinates.scale) if plain else sums

    def scaled(self, scale: Array) -> Sums:
        if (scale == 1).all():
            return self
        return self._replace(
            x=self.x / scale, xx=self.xx / np.outer(scale, scale), xy=self.xy / scale[:, None]
        )

    def total(self) -> Sums:
        if len(self.x) == 1:
            return self
        return Sums(*(part.sum(axis=0, keepdims=True) for part in self))

    def others(self) -> Sums:
        """For each fold, the sums over the rest: added up, since subtracting could cancel."""
        rest = 1 - np.eye(len(self.x))
        return Sums(*(np.tensordot(rest, part, 1) for part in self))

    def means(self) -> tuple[Array, Array]:
        return self.x / self.weight[:, None], self.y / self.weight[:, None]

    def about(self, x: Array, y: Array) -> Sums:
        """The sums with the origin moved to these points."""
        w = self.weight[:, None]
        dx, dy, half = self.x - w * x, self.y - w * y, self.x - w * x / 2
        xx = self.xx - np.stack([x, half], axis=-1) @ np.stack([half, x], axis=-2)
        xy = self.xy - x[:, :, None] * self.y[:, None] - dx[:, :, None] * y[:, None]
        return Sums(self.weight, dx, dy, xx, xy, self.yy - y * (self.y + dy))


class FirstPass(NamedTuple):
    """Sums about the first rows' means, by fold if there are any, and the scaling that follows."""

    coordinates: Coordinates
    folds: Folds | None
    sums: Sums
    scaling: Scaling

    @classmethod
    def of(cls, sample: Sample, folds: Folds | None) -> FirstPass:
        head, n = sample.head(), sample.n
        about = Coordinates(head.x.mean(axis=0), np.ones(sample.p), head.y.mean(axis=0), n)
        sums = Sums.of(folds.sample, about, folds.count) if folds else Sums.of(sample, about)
        with np.errstate(over="ignore", invalid="ignore"):
            offset = sums.x.sum(axis=0) / n
            variance = sums.xx.diagonal(0, 1, 2).sum(axis=0) / n - offset**2
        return cls(
            about, folds, sums, Scaling(about.center + offset, np.sqrt(np.maximum(variance, 0)))
        )


@dataclass(frozen=True)
class NormalEquations:
    """The centred normal equations of several training sets.

    Their Gram matrices are `gram`, less H'H for each set's rows H of `removed`, if given.
    """

    coordinates: Coordinates
    whole: Array  # the Gram matrix of all the rows
    gram: Array
    xy: Array
    yy: Array
    x_mean: Array
    y_mean: Array
    removed: Array | None = None
    # Each set's inverse standard deviations, where scaling is redone. Vectors are then in the
    # space of the predictors, and not that of t.
    stretch: Array | None = None

    @classmethod
    def of(
        cls, coordinates: Coordinates, sums: Sums, whole: Array | None = None
    ) -> NormalEquations:
        means = sums.means()
        centered = sums.about(*means)
        whole = centered.xx[0] if whole is None else whole
        return cls(coordinates, whole, centered.xx, centered.xy, centered.yy, *means)

    @property
    def diagonal(self) -> Array:
        """Of the Gram matrix of all the rows."""
        return self.whole.diagonal()

    def inward(self, vectors: Array) -> Array:
        """To t's space, for vectors of shape (set, ..., coordinate)."""
        return vectors if self.stretch is None else self.coordinates.rotate(self.stretched(vectors))

    def outward(self, vectors: Array) -> Array:
        return (
            vectors if self.stretch is None else self.stretched(self.coordinates.unrotate(vectors))
        )

    def stretched(self, vectors: Array) -> Array:
        assert self.stretch is not None
        return vectors * (self.stretch if vectors.ndim == 2 else self.stretch[:, None])

    def times(self, vectors: Array) -> Array:
        """Each set's Gram matrix times its vector in t's space."""
        if self.removed is None:
            return np.matvec(self.gram, vectors)
        return vectors @ self.whole - np.vecmat(np.matvec(self.removed, vectors), self.removed)

    def matrix(self, k: int) -> Array:
        if self.removed is None:
            return self.gram[k]
        return self.whole - self.removed[k].T @ self.removed[k]

    def noise(self, vectors: Array) -> Array:
        """The sum of squares below which a score in t's space is only rounding."""
        diagonal, coordinates = self.diagonal, self.coordinates
        offset = np.square(coordinates.center / coordinates.scale).max() * coordinates.rows
        return np.square(vectors) @ (1e-13 * diagonal + (30 * EPS) ** 2 * (diagonal.sum() + offset))

    def response_stretch(self) -> Array:
        """Each set's inverse standard deviations of the responses, up to a factor."""
        full = self.coordinates.rows * np.square(self.coordinates.y_spread)
        return _inverse_root(self.yy, np.where(full > 0, full, np.inf))

    def rescaled(self) -> NormalEquations:
        rotation = self.coordinates.rotation

        def variances(gram: Array) -> Array:
            if rotation is None:
                return gram.diagonal(0, -2, -1)
            return np.vecdot(rotation @ gram, rotation)

        full = variances(self.whole)
        if self.removed is None:
            own = variances(self.gram)
        else:
            own = full - np.square(self.coordinates.unrotate(self.removed)).sum(axis=1)
        return replace(self, stretch=_inverse_root(own, full))


def _inverse_root(own: Array, full: Array) -> Array:
    """0 for a column that is constant in a training set, though not in the `full` one."""
    return np.where(own > 1e-11 * full, np.maximum(own, 1e-300), np.inf) ** -0.5


@dataclass(frozen=True)
class WideEquations(NormalEquations):
    """One set with more columns than rows. For its Gram matrix R'R, `whole` holds just R."""

    @classmethod
    def of_rows(cls, coordinates: Coordinates, rows: Block) -> WideEquations:
        t, y = coordinates.read(rows)
        x_mean, y_mean = (rows.w @ values / len(rows) for values in (t, y))
        t -= x_mean
        t, y = rows.weigh(t, 0.5), rows.weigh(y - y_mean, 0.5)
        return cls(
            coordinates, t, t, (t.T @ y)[None], squared_norms(y.T)[None], x_mean[None], y_mean[None]
        )

    @cached_property
    def diagonal(self) -> Array:
        return squared_norms(self.whole.T)

    def times(self, vectors: Array) -> Array:
        return vectors @ self.whole.T @ self.whole


def by_gram(folds: Folds, width: int) -> bool:
    """Whether to hold a Gram matrix for each fold, as suits few folds of many rows."""
    many_rows = folds.sample.n > 4 * folds.count and folds.sample.n * 2 > width * folds.count
    return not isinstance(folds.sample, MemorySample) or (
        many_rows and folds.count <= 200 and folds.count * width**2 <= MAX_HELD_CELLS
    )


def systems_by_rows(
    whole: NormalEquations, folds: Folds, vectors: int
) -> Iterator[tuple[NormalEquations, Array, Array, Array]]:
    """A few folds at a time: their training sets, and their own t, y and weights, padded with 0."""
    sample = folds.sample.in_memory("This cross-validation")
    members, weights = split_by(folds.codes(), folds.count), sample.rows.w
    longest, p = max(map(len, members)), len(whole.whole)
    # Enough folds for matrix products to pay, and few enough for their vectors to stay in cache.
    step = max(1, min(2**18 // vectors, 2**22 // (longest * p)))
    starts = range(0, folds.count, step)
    for start in progress(starts, len(starts), "folds"):
        some = members[start : start + step]
        filled = np.arange(longest) < np.array([len(rows) for rows in some])[:, None]
        rows = np.concatenate(some)
        w, t, y = (np.zeros((*filled.shape, *tail)) for tail in ((), (p,), whole.y_mean.shape[1:]))
        t[filled], y[filled] = whole.coordinates.read(sample.rows.take(rows))
        w[filled] = weights[rows]
        rest = sample.n - w.sum(axis=1, keepdims=True)
        hx, x_mean = _downdate(t - whole.x_mean, w, rest)
        hy, y_mean = _downdate(y - whole.y_mean, w, rest)
        x_mean, y_mean, xy = x_mean + whole.x_mean, y_mean + whole.y_mean, whole.xy - hx.mT @ hy
        yy = whole.yy - np.square(hy).sum(axis=1)
        yield replace(whole, xy=xy, yy=yy, x_mean=x_mean, y_mean=y_mean, removed=hx), t, y, w


def _downdate(values: Array, weights: Array, rest: Array) -> tuple[Array, Array]:
    """Rows whose products are what a centred Gram matrix loses with these, and the new mean."""
    total: Array = np.vecmat(weights, values)
    if weights.shape[1] == 1:
        return values * np.sqrt(weights + weights**2 / rest)[:, :, None], -total / rest
    rows = [values * np.sqrt(weights)[:, :, None], (total / np.sqrt(rest))[:, None]]
    return np.concatenate(rows, axis=1), -total / rest
