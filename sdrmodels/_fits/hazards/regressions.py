"""Hazard regressions by slice of time, each one Newton step from Cox's fit to all the times.

The slopes of the log hazard in any slice lie in the event time's subspace, whatever the censoring
depends on. With Cox's b as the anchor, slice s has the score U_s and the information V_s, and
the kernel's column s is sqrt(f_s) (b + W_s^-1 U_s). f_s is the slice's share of the events, and W_s
is V_s with a floor. The kernel is taken in coordinates where the total information J is D times I.

The variables x are the whitened predictors z, and then any curves of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._core.matrix import Array
from ..._core.subspace import complement
from ..._smoothing.hazard.risk_sets import RIDGE, PartialLikelihood, RiskSets, cox

# Of a slice's share of the information. A level that has left the risk set has none there.
_LEAST_INFORMATION = 0.5
_MOST_LEVERAGE = 0.8
_ROWS_AT_ONCE = 4096


class Curve(NamedTuple):
    """Some rows of x, which are functions of the indices `along` these directions of z."""

    rows: slice
    along: Array
    column: int | None = None  # of the predictors, if that is the one index


class Slopes(NamedTuple):
    """A column for each slice. Row i moves column s by own[s] m_is + shared[s] sum_k m_ik."""

    values: Array
    own: Array
    shared: Array | None = None

    def along(self, basis: Array) -> Slopes:
        shared = None if self.shared is None else basis.T @ self.shared
        return Slopes(basis.T @ self.values, basis.T @ self.own, shared)


class _Partial(NamedTuple):
    """By slice, for some slopes: the map to their part of U that no other slope explains; W^-1."""

    efficient: Array
    floored_inverse: Array


@dataclass(frozen=True, eq=False)
class HazardRegressions:
    """x has a row for each variable."""

    risk: RiskSets
    edges: Array
    x: Array
    anchor: Array
    curves: Sequence[Curve] = ()

    @property
    def p(self) -> int:
        return self.curves[0].rows.start if self.curves else len(self.x)

    @cached_property
    def slices(self) -> list[PartialLikelihood]:
        eta = self.anchor @ self.x
        return [PartialLikelihood(one, self.x, eta) for one in self.risk.sliced(self.edges)]

    @cached_property
    def shares(self) -> Array:
        return np.array([one.risk.events for one in self.slices]) / self.risk.events

    @cached_property
    def scores(self) -> Array:
        return np.array([one.score for one in self.slices])

    @cached_property
    def informations(self) -> Array:
        return np.array([one.information for one in self.slices])

    @cached_property
    def total(self) -> Array:
        """J."""
        return self.informations.sum(axis=0) + RIDGE * self.risk.events * np.eye(len(self.x))

    @cached_property
    def total_inverse(self) -> Array:
        return np.linalg.inv(self.total)

    @cached_property
    def _linear_inverse(self) -> Array:
        return np.linalg.inv(self.total[: self.p, : self.p])

    @cached_property
    def _ridged(self) -> Array:
        """V_s, made invertible without regard to the coordinates."""
        return self.informations + RIDGE * self.shares[:, None, None] * self.total

    @cached_property
    def inverses(self) -> Array:
        return np.linalg.inv(self._ridged)

    def _trends(self, information: Array) -> Array:
        """From x's coefficients to the slopes in z: a curve counts as its line on its indices."""
        trends = np.zeros_like(information[..., : self.p, :]) + np.eye(self.p, len(self.x))
        for rows, along, _ in self.curves:
            of_indices = along.T @ information[..., : self.p, :]
            line = np.linalg.solve(of_indices[..., : self.p] @ along, of_indices[..., rows])
            trends[..., rows] = along @ line
        return trends

    @cached_property
    def root(self) -> Array:
        """From the kernel's coordinates to slopes in z."""
        return self._root_of(self._trends(self.total))

    def _root_of(self, contrasts: Array) -> Array:
        return np.linalg.cholesky(self.risk.events * contrasts @ self.total_inverse @ contrasts.T)

    def _partial(self, contrasts: Array) -> _Partial:
        """`contrasts` take each slice's coefficients to the slopes that are wanted."""
        spread = contrasts @ self.inverses
        efficient = np.linalg.solve(spread @ contrasts.mT, spread)
        values, vectors = np.linalg.eigh(efficient @ self.informations @ efficient.mT)
        least = _LEAST_INFORMATION * self.risk.events * self.shares[:, None]
        return _Partial(efficient, vectors / np.maximum(values, least)[:, None] @ vectors.mT)

    @cached_property
    def kernel(self) -> Slopes:
        """Where a slice says little of a slope, that stays near the anchor's."""
        contrasts = np.linalg.inv(self.root) @ self._trends(self._ridged)
        efficient, floored_inverse = self._partial(contrasts)
        root_shares = np.sqrt(self.shares)[:, None, None]
        contrasts, own = root_shares * contrasts, root_shares * floored_inverse @ efficient
        values = contrasts @ self.anchor + np.matvec(own, self.scores)
        return Slopes(values.T, own, (contrasts - own @ self.informations) @ self.total_inverse)

    def tested(self, constraints: Array) -> tuple[Slopes, Array]:
        """The slopes along constraints in z or x, and the model's covariance of each slice's.

        Where a slice says little of one, it stays near 0. The anchor's own would not do: it need
        not be 0 under the null, unless the hazards are proportional.
        """
        contrasts = self.in_x(constraints).T
        scaled = np.linalg.inv(self._root_of(contrasts)) @ contrasts
        efficient, floored_inverse = self._partial(scaled)
        own = np.sqrt(self.shares)[:, None, None] * floored_inverse @ efficient
        weighted = own @ self.informations
        values = np.matvec(own, self.scores) + weighted @ self.anchor
        return Slopes(values.T, own), weighted @ own.mT

    def in_x(self, constraints: Array) -> Array:
        return np.vstack(
            [constraints, np.zeros((len(self.x) - len(constraints), constraints.shape[1]))]
        )

    def anchored_without(self, constraints: Array) -> HazardRegressions:
        """At Cox's fit under the null."""
        free = complement(self.in_x(constraints))
        anchor = free @ cox(self.risk, free.T @ self.x, self.anchor @ free)
        return HazardRegressions(self.risk, self.edges, self.x, anchor, self.curves)

    def residuals(self, rows: slice) -> Array:
        """m_is / (1 - l_i), by slice, variable and row. l_i is the row's leverage in z."""
        found = np.zeros((len(self.slices), len(self.x), rows.stop - rows.start))
        leverage = np.zeros(found.shape[2])
        for own, one in zip(found, self.slices, strict=True):
            if rows.start < len(one.risk):
                centred = one.x[: self.p, rows] - one.center[: self.p, None]
                distances = np.einsum("qi,qi->i", centred, self._linear_inverse @ centred)
                own[:, : len(distances)] = one.residuals(rows)
                leverage[: len(distances)] += one.expected[rows] * distances
        found /= 1 - np.minimum(self.risk.w[rows] * leverage, _MOST_LEVERAGE)
        return found

    @cached_property
    def dispersion(self) -> float:
        """The variance of the score by the rows' residuals, over that by the model."""
        n, total = len(self.risk), 0.0
        for start in range(0, n, _ROWS_AT_ONCE):
            rows = slice(start, min(start + _ROWS_AT_ONCE, n))
            m = self.residuals(rows).sum(axis=0) * self.risk.w[rows]
            total += float(np.vdot(m, self.total_inverse @ m))
        return total / len(self.x)
