"""The hazard given the indices v: log h(t | v) = baseline(t) + v'alpha + v'gamma_s + phi(v)'theta.

s is the slice of t, so hazards may cross. phi has the squares, products and cubes of v.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._core.axes import Axes
from ..._core.matrix import Array
from ..._core.sample import Block, MemorySample
from .risk_sets import RIDGE, PartialLikelihood, RiskSets, by_time, cox, maximized
from .survival_curves import SurvivalCurves

_CLIPPED = 0.025  # at each end of an index, so that no polynomial follows the far rows
_PENALTIES = 100, 10, 1  # on gamma and theta; AIC chooses among these and Cox's model
_MOST_CURVED = 4  # indices, whose ten products a few hundred events can still support
_FARTHEST = 200  # a log relative hazard, beyond which sums could overflow


@dataclass(frozen=True)
class Features:
    """From the indices to the whitened v and then phi(v), with a row for each."""

    whitener: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, rows: Block) -> Features:
        """The indices have mean 0."""
        indices = rows.x
        spread = np.sqrt(rows.w @ indices**2 / len(rows))
        axes = Axes.of((indices / spread).T @ rows.weigh(indices / spread) / len(rows))
        whitener = axes.symmetric_whitener / spread[:, None]
        v = (indices @ whitener)[:, :_MOST_CURVED]
        # The upper end is found as the lower is, so that the sign of an index changes nothing.
        low, high = (
            np.quantile(side, _CLIPPED, axis=0, weights=rows.weights, method="inverted_cdf")
            for side in (v, -v)
        )
        return cls(whitener, low, -high)

    def __call__(self, indices: Array) -> Array:
        v = self.whitener.T @ indices.T
        clipped = np.clip(v[:_MOST_CURVED], self.low[:, None], self.high[:, None])
        first, second = np.triu_indices(len(clipped))
        return np.vstack([v, clipped[first] * clipped[second], clipped * clipped * clipped / 3])


@dataclass(frozen=True)
class Hazard:
    """The link of a censored response. `coefficients` of the features have a row for each slice."""

    features: Features
    coefficients: Array
    curves: SurvivalCurves

    def __call__(self, indices: Array) -> Array:
        return self.restricted_mean(self.curves.horizon, indices)

    def _log_hazards(self, indices: Array) -> Array:
        return np.clip(self.coefficients @ self.features(indices), -_FARTHEST, _FARTHEST)

    def restricted_mean(self, horizon: float, indices: Array) -> Array:
        return self.curves.restricted_mean(horizon, self._log_hazards(indices))[:, None]

    def survival(self, times: Array, indices: Array) -> Array:
        return self.curves.at(times, self._log_hazards(indices))

    def median(self, indices: Array) -> Array:
        return self.curves.median(self._log_hazards(indices))[:, None]


class _Sums(NamedTuple):
    value: float
    score: Array
    information: Array


def fit_hazard(indices: MemorySample, edges: Array, horizon: float) -> Hazard:
    """`edges` close the slices. Without indices it is the Kaplan-Meier curve."""
    features = Features.of(indices.rows)
    rows = by_time(indices.rows, features(indices.rows.x).T)
    risk, x, d = RiskSets.of(rows), rows.x.T, indices.p
    slices = risk.sliced(edges)
    # Slice s has the coefficients maps[s] @ (alpha, theta, gamma_1, ..., gamma_h).
    maps = np.zeros((len(slices), len(x), len(x) + d * len(slices)))
    for s, own in enumerate(maps):
        own[:, : len(x)], own[:d, len(x) + s * d :][:, :d] = np.eye(len(x)), np.eye(d)
    coefficients = np.zeros(maps.shape[2])
    if d:
        coefficients[:d] = cox(risk, x[:d])
        linear = PartialLikelihood(risk, x, coefficients[:d] @ x[:d])
        scores = MemorySample(rows, indices.layout).with_x(linear.residuals(slice(None)).T)
        # As in Lumley and Scott's (2015) AIC, a coefficient costs its design effect.
        cost = scores.design_effect(lambda block: block.x)
        coefficients = _best_by_aic(slices, x, maps, coefficients, d, cost)
    by_slice = maps @ coefficients
    each = zip(slices, by_slice, strict=True)
    fitted = [PartialLikelihood(one, x, b @ x[:, : len(one)]) for one, b in each]
    return Hazard(features, by_slice, SurvivalCurves.of(fitted, horizon))


def _summed(slices: Sequence[RiskSets], x: Array, maps: Array, coefficients: Array) -> _Sums:
    each = zip(slices, maps @ coefficients, strict=True)
    parts = [PartialLikelihood(one, x, b @ x[:, : len(one)]) for one, b in each]
    scores = np.array([one.score for one in parts])
    information = maps.mT @ np.array([one.information for one in parts]) @ maps
    value = sum(one.value for one in parts)
    return _Sums(value, np.einsum("sq,sqk->k", scores, maps), information.sum(axis=0))


def _best_by_aic(
    slices: Sequence[RiskSets], x: Array, maps: Array, linear: Array, d: int, cost: float
) -> Array:
    """df is tr[(information + penalty)^-1 information]."""
    likelihood, ridge = partial(_summed, slices, x, maps), RIDGE * sum(one.events for one in slices)
    best, most, coefficients = linear, likelihood(linear).value - cost * d, linear
    for size in _PENALTIES:
        penalty = np.diag(np.where(np.arange(len(linear)) < d, ridge, size * cost))
        coefficients = maximized(likelihood, penalty, coefficients)
        value, _, information = likelihood(coefficients)
        score = value - cost * float(np.linalg.solve(information + penalty, information).trace())
        if score > most:
            best, most = coefficients, score
    return best
