"""How far a row lies from the others: within the components' span (T²), and off it (Q)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.special import betainccinv, chdtri

from ..._core.matrix import Array
from ..._core.moments import squared_norms
from ..._core.sample import Block
from ..._inference.refitting import Refits

_ROUNDING = 1e-18  # of a row's squared size: what is left of it at full rank
# A value over so many times the upper decile would decide the moments alone, and is left out.
_GROSS, _DECILE = 10, 0.9


@dataclass(frozen=True)
class Measure:
    """T² = sum(t² / var(t)) and Q = |x - Pt|², for scores t, loadings P and the scaled x."""

    center: Array
    scale: Array
    vectors: Array
    loadings: Array
    variances: Array

    @classmethod
    def of(cls, fit: Any, dimension: int) -> Measure:
        found, loadings = fit.parts(dimension)
        variances = found.squares / (fit.sample.n - 1)
        return cls(fit.scaling.center, fit.coordinates.scale, found.vectors, loadings, variances)

    def __call__(self, block: Block) -> Array:
        centred, constant = block.matrix.read(self.center), np.isinf(self.scale)
        t = (x := centred / self.scale) @ self.vectors.T
        q = squared_norms(x - t @ self.loadings)
        q[(len(self.vectors) == (~constant).sum()) | (q <= _ROUNDING * squared_norms(x))] = 0
        # A column that was constant has no scale, and counts in its own units.
        moved = np.square(centred[:, constant])
        q += np.sum(moved * (moved > _ROUNDING * self.center[constant] ** 2), axis=1)
        return np.column_stack([t**2 @ (1 / self.variances), q])


def moment_limit(values: Array, w: Array, alpha: float) -> float:
    """Of the scaled chi-square with the values' mean m and variance v: it has 2 m² / v degrees."""
    decile = np.quantile(values, _DECILE, weights=w, method="inverted_cdf")
    kept = values <= (_GROSS * decile or np.inf)
    mean = np.average(values[kept], weights=w[kept])
    variance = np.average((values[kept] - mean) ** 2, weights=w[kept]) / (
        1 - 1 / max(int(kept.sum()), 2)
    )
    if variance <= 1e-20 * mean**2:
        return float(mean * (1 + 1e-9))
    df = 2 * mean**2 / variance
    return float(mean / df * chdtri(df, alpha))


class HeldOutRows(NamedTuple):
    """By row, from a fit without its fold: T² and Q; and the errors of the responses."""

    distances: Array
    errors: Array


class Distances:
    """A row of the fit lies nearer than a new one would, so each kind has its own limits."""

    def __init__(self, fit: Any, dimension: int) -> None:
        self.fit, self.dimension, self.measure = fit, dimension, Measure.of(fit, dimension)

    @cached_property
    def _weights(self) -> Array:
        return self.fit.sample.in_memory("distances").rows.w

    def own_limits(self, alpha: float) -> Array:
        n, d, w = self.fit.sample.n, self.dimension, self._weights
        # With as many components as the rows allow, every row has the greatest T².
        share = (
            betainccinv(d / 2, (n - d - 1) / 2, alpha) if 0 < d < n - 1 else (d > 0) * (1 + 1e-9)
        )
        q = self.fit.sample.collect(self.measure)[:, 1]
        return np.array([(n - 1) ** 2 / n * share, moment_limit(q, w, alpha)])

    def new_limits(self, alpha: float) -> Array:
        return np.array(
            [moment_limit(one, self._weights, alpha) for one in self.held_out.distances.T]
        )

    def flag(self, alpha: float) -> Callable[[Block], Array]:
        """Of rows beyond a limit, and beyond every row of the fit."""
        farthest = self.fit.sample.collect(self.measure).max(axis=0) * (1 + 1e-9)
        return partial(_beyond, self.measure, np.maximum(self.new_limits(alpha), farthest))

    @cached_property
    def held_out(self) -> HeldOutRows:
        sample = self.fit.sample.in_memory("distances")
        found = HeldOutRows(np.empty((sample.n, 2)), np.empty_like(sample.rows.y))
        for refit, positions, rows in Refits(self.fit, self.fit.sampling.folds(), "distances"):
            dimension = refit.attainable(self.dimension)
            found.distances[positions] = rows.collect(Measure.of(refit, dimension))
            link = refit.own_link(dimension)
            assert link is not None
            found.errors[positions] = rows.rows.y - link(rows.collect(refit.reduction(dimension)))
        return found


def _beyond(measure: Measure, limits: Array, block: Block) -> Array:
    return np.asarray(np.any(measure(block) > limits, axis=1))
