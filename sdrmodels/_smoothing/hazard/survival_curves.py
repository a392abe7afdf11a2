"""Survival curves from a baseline and a relative hazard in each slice of time; their summaries."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._core.caching import Cached, remembered
from ..._core.matrix import Array
from .risk_sets import PartialLikelihood

# Of the log cumulative hazard: the step of a table of areas, which errs by about 1e-5 of the time;
# and where the chance of surviving is 1, and where 0, to six digits.
_STEP, _SAFE, _CERTAIN = 0.01, -14, 3
_ALL_BUT = 1 - 1e-12  # of a risk set, where every row in it has the event


@dataclass(frozen=True)
class SurvivalCurves(Cached):
    """S(t) = exp(-sum_s r_s A_s(t)), where A_s sums the baseline's jumps in slice s up to t.

    By slice, `times` are the event times and `cumulative` is A_s after each. The methods take the
    log r_s, with a row for each slice.
    """

    times: Sequence[Array]
    cumulative: Sequence[Array]
    horizon: float  # the default one

    @classmethod
    def of(cls, slices: Sequence[PartialLikelihood], horizon: float) -> SurvivalCurves:
        cumulative = [_product_limit_jumps(one).cumsum() for one in slices]
        return cls([one.risk.times for one in slices], cumulative, horizon)

    def at(self, times: Array, log_hazards: Array) -> Array:
        """A column for each time. The curves are right-continuous."""
        reached = [
            np.append(0, cumulative)[own.searchsorted(times, side="right")]
            for own, cumulative in zip(self.times, self.cumulative, strict=True)
        ]
        return np.asarray(np.exp(-np.exp(log_hazards).T @ np.array(reached)))

    def median(self, log_hazards: Array) -> Array:
        """The first time with S at most 1/2, or infinity."""
        medians = np.full(log_hazards.shape[1], np.inf)
        left = np.full(len(medians), np.log(2) * _ALL_BUT)
        for times, cumulative, r in zip(
            self.times, self.cumulative, np.exp(log_hazards), strict=True
        ):
            found = np.append(times, np.inf)[cumulative.searchsorted(left / r)]
            medians, left = np.minimum(medians, found), left - r * cumulative[-1]
        return medians

    def restricted_mean(self, horizon: float, log_hazards: Array) -> Array:
        """The area under S up to the horizon."""
        means = np.full(log_hazards.shape[1], min(self.times[0][0], horizon))
        alive = np.ones(len(means))
        for s, log_r in enumerate(log_hazards):
            means += alive * np.interp(log_r, *self._areas(s, horizon))
            alive *= np.exp(-np.exp(log_r) * self.cumulative[s][-1])
        return means

    @remembered
    def _areas(self, s: int, horizon: float) -> tuple[Array, Array]:
        """A table by log r of the area under exp(-r A_s(t)), until the next slice's first event.

        It is a convolution in log A, so a row's mean costs the same however many events there are.
        """
        end = self.times[s + 1][0] if s + 1 < len(self.times) else np.inf
        lasting = np.diff(np.minimum(np.append(self.times[s], end), horizon))
        logs = np.log(self.cumulative[s])
        place, part = np.divmod((logs[-1] - logs) / _STEP, 1)
        place, size = place.astype(np.intp), int(place[0]) + 2
        spread = np.bincount(place, lasting * (1 - part), size)
        spread += np.bincount(place + 1, lasting * part, size)
        grid = _SAFE + _STEP * np.arange(size + (_CERTAIN - _SAFE) / _STEP)
        # By the chance of an event from step to step, so that both tails are 0.
        falls = np.diff(np.exp(-np.exp(grid[: len(grid) - size])), prepend=1, append=0)
        return grid - logs[-1], lasting.sum() + np.convolve(spread, falls).cumsum()


def _product_limit_jumps(fitted: PartialLikelihood) -> Array:
    """a_j with exp(-a_j r) = 1 - the events' share of sum(w r), at the events' mean r.

    These are Kalbfleisch and Prentice's, and give Kaplan and Meier's curve where r is constant.
    Breslow's own would make the curve too high where many events are tied.
    """
    risk = fitted.risk
    failing = np.bincount(risk.reached - 1, risk.w * risk.event * fitted.r, len(risk.d))
    return np.asarray(-np.log1p(-np.minimum(failing / fitted.at_risk, _ALL_BUT)) * risk.d / failing)
