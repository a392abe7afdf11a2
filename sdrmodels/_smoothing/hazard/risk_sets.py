"""Who is at risk at each event time, and the running sums of Cox's partial likelihood."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from ..._core.matrix import Array, Matrix, take_rows
from ..._core.sample import Block

# For each event and whitened coefficient. A level without events then gets a finite one.
RIDGE = 0.001
# Of the log likelihood. The step that follows is taken too, which squares the error.
_CONVERGED = 1e-9
_MOST_STEPS = 100


def by_time(rows: Block, x: Array) -> Block:
    """With this x, from the latest time to the earliest: each risk set is the first so many."""
    order = np.argsort(-rows.y[:, 0])
    return replace(rows.take(order), matrix=Matrix([take_rows(np.asfortranarray(x), order)]))


@dataclass(frozen=True)
class RiskSets:
    """A row is at risk at the event time t_j if its time is t_j or later: ties share a risk set."""

    # By row: its weight; whether it has an event; how many of the event times it is at risk for.
    w: Array
    event: Array
    reached: Array
    # By event time, from the earliest: the time, the events' weight d_j, and the last row at risk.
    times: Array
    d: Array
    last: Array

    @classmethod
    def of(cls, rows: Block) -> RiskSets:
        """Of rows that are `by_time`."""
        (time, event), w = np.ascontiguousarray(rows.y.T), rows.w
        ends = np.append(time[1:] != time[:-1], True).nonzero()[0]
        starts = np.append(0, ends[:-1] + 1)
        d = np.add.reduceat(w * event, starts)[::-1]
        reached = (d > 0).cumsum()[::-1].repeat(ends - starts + 1)
        last = ends[::-1][d > 0]
        return cls(w, event, reached, time[last], d[d > 0], last)

    def __len__(self) -> int:
        return len(self.w)

    @cached_property
    def events(self) -> float:
        """D, their weight."""
        return float(self.d.sum())

    @cached_property
    def effective_events(self) -> float:
        """Kish's count, which is their number if the weights are equal."""
        return self.events**2 / float(self.w**2 @ self.event)

    def between(self, start: int, stop: int) -> RiskSets:
        """Of those event times alone, with the rows that are at risk for any."""
        rows, times = slice(self.last[start] + 1), slice(start, stop)
        reached = self.reached[rows]
        event, reached = self.event[rows] * (reached <= stop), np.minimum(reached, stop) - start
        return RiskSets(
            self.w[rows], event, reached, self.times[times], self.d[times], self.last[times]
        )

    def sliced(self, edges: Array) -> list[RiskSets]:
        """One for each slice of the event times. The edges are right-closed."""
        stops = [*self.times.searchsorted(edges, side="right").tolist(), len(self.times)]
        return [self.between(*ends) for ends in zip([0, *stops], stops, strict=False)]

    def totals(self, values: Array) -> Array:
        """The sum over each risk set, along the last axis."""
        return values.cumsum(axis=-1).take(self.last, axis=-1)

    def so_far(self, values: Array) -> Array:
        """Along the last axis, the sums over the first 0, 1, ... event times."""
        sums = np.zeros((*values.shape[:-1], len(self.times) + 1))
        values.cumsum(axis=-1, out=sums[..., 1:])
        return sums


class PartialLikelihood:
    """Cox's, with Breslow's ties, at the relative hazards r = exp(eta).

    x has a row for each variable. It and eta may go on past the rows that are at risk.
    """

    def __init__(self, risk: RiskSets, x: Array, eta: Array) -> None:
        self.risk, self.x, self._eta = risk, x[:, : len(risk)], eta[: len(risk)]
        self.r = np.exp(self._eta)
        self.at_risk = risk.totals(risk.w * self.r)

    @property
    def value(self) -> float:
        risk = self.risk
        return float((risk.w * risk.event) @ self._eta - risk.d @ np.log(self.at_risk))

    @cached_property
    def jumps(self) -> Array:
        """a_j = d_j / sum(w r), of the baseline's cumulative hazard."""
        return self.risk.d / self.at_risk

    @cached_property
    def expected(self) -> Array:
        """E_i = r_i sum(a_j), over the times when row i is at risk."""
        return self.r * self.risk.so_far(self.jumps)[self.risk.reached]

    @cached_property
    def means(self) -> Array:
        """c_j, of x in each risk set, weighted by w r."""
        return self._means_of(self.x)

    def _means_of(self, x: Array) -> Array:
        return self.risk.totals(x * (self.risk.w * self.r)) / self.at_risk

    @cached_property
    def score(self) -> Array:
        """U = sum(w x) over the events, less sum(d_j c_j)."""
        return self.x @ (self.risk.w * (self.risk.event - self.expected))

    @cached_property
    def information(self) -> Array:
        """V = sum(w E x x') - sum(d_j c_j c_j')."""
        x, c = self.x * np.sqrt(self.risk.w * self.expected), self.means * np.sqrt(self.risk.d)
        return np.asarray(x @ x.T - c @ c.T)

    def bordered(self, more: Array) -> tuple[Array, Array, Array]:
        """For `more` variables: their U, their V with x, and their own V."""
        risk, more = self.risk, more[:, : len(self.risk)]
        means = self._means_of(more)
        rows, times = more * (risk.w * self.expected), means * risk.d
        score = more @ (risk.w * (risk.event - self.expected))
        return score, rows @ self.x.T - times @ self.means.T, rows @ more.T - times @ means.T

    @cached_property
    def center(self) -> Array:
        """sum(d_j c_j) / D."""
        return self.means @ self.risk.d / self.risk.events

    @cached_property
    def _drift(self) -> Array:
        return self.risk.so_far(self.means * self.jumps)

    def residuals(self, rows: slice) -> Array:
        """Each row's part of U: m_i = (x_i - c at its event) - r_i sum(a_j (x_i - c_j))."""
        event, reached = self.risk.event[rows], self.risk.reached[rows]
        own = self.x[:, rows] * (event - self.expected[rows])
        own -= self.means.take(reached - 1, axis=1) * event
        own += self._drift.take(reached, axis=1) * self.r[rows]
        return np.asarray(own)


class Likelihood(Protocol):
    @property
    def value(self) -> float: ...

    @property
    def score(self) -> Array: ...

    @property
    def information(self) -> Array: ...


def maximized(likelihood: Callable[[Array], Likelihood], penalty: Array, start: Array) -> Array:
    """Of the log likelihood less b' penalty b / 2, by Newton's method with step halving."""
    b, step, best = start, np.zeros_like(start), -np.inf
    for _ in range(_MOST_STEPS):
        trial = b + step
        # A step that is too long can overflow, and is halved like any other.
        with np.errstate(all="ignore"):
            found = likelihood(trial)
            value = found.value - trial @ penalty @ trial / 2
            better = value + 1e-12 * abs(value) >= best
            better = better and np.isfinite(value + found.information.sum())
        if not better:
            step = step / 2
            continue
        b, best, gradient = trial, value, found.score - penalty @ trial
        step = np.linalg.solve(found.information + penalty, gradient)
        if step @ gradient < _CONVERGED:
            return np.asarray(b + step)
    return b


def cox(risk: RiskSets, x: Array, start: Array | None = None) -> Array:
    """Cox's coefficients for whitened x, with a slight ridge."""
    start = np.zeros(len(x)) if start is None else start
    penalty = RIDGE * risk.events * np.eye(len(x))
    return maximized(lambda b: PartialLikelihood(risk, x, b @ x), penalty, start)
