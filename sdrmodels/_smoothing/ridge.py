"""Ridge regression beside a free linear part, with the penalty chosen by leave-one-out errors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core.axes import Axes
from .._core.matrix import Array
from .._core.sample import Block, Sample
from .families import Gaussian

_PENALTIES = np.logspace(2, -9, 23)  # times the largest eigenvalue: from the line to an interpolant
# Leave-one-out errors cannot see a curve that swings between and beyond the rows, but the marginal
# likelihood can. A penalty below its best must keep this share of the best's gain over the line.
_EVIDENCE_KEPT = 0.5
_MOST_LEVERAGE = 0.999
_SETTLED = 1e-3  # a step's fall in the deviance
# The penalty is chosen afresh in the first steps, and then held, since the choice could cycle.
_TUNED_STEPS, _MOST_STEPS = 6, 40


class Ridge(NamedTuple):
    coefficients: Array
    penalty: float
    df: float
    least_loss: float  # the mean leave-one-out loss of the best penalty, if this one was chosen


@dataclass(frozen=True)
class RidgeProblem:
    """The first `free` columns of the rows' x have no penalty."""

    rows: Sample
    free: int
    family: Gaussian

    def solve(self, penalty: float | None = None, start: Array | None = None) -> Ridge:
        """By reweighted least squares, with halving. Without a `penalty`, it chooses one."""
        at = np.zeros(self.rows.p) if start is None else start
        found = Ridge(at, np.nan if penalty is None else penalty, np.nan, np.nan)
        for step in range(_MOST_STEPS):
            path, tuning = _Path.of(self, at), penalty is None and step < _TUNED_STEPS
            found = path.best() if tuning else path.fit(found.penalty, found.least_loss)
            if not self.family.precision:
                return found
            before, change = self._objective(at, found.penalty), found.coefficients - at
            while (fall := before - self._objective(at + change, found.penalty)) < -_SETTLED:
                change = change / 2
            at = at + change
            if fall <= _SETTLED:
                break
        return found._replace(coefficients=at)

    def _objective(self, coefficients: Array, penalty: float) -> float:
        family, (linear, curved) = self.family, np.split(coefficients, [self.free])
        loss = self.rows.reduce(lambda b: b.w @ family.loss(b.y[:, 0], b.x @ coefficients))
        return float(loss + family.precision * linear @ linear + penalty * curved @ curved)


@dataclass(frozen=True)
class _Path:
    """One weighted least squares step, for every penalty at once (Demmler and Reinsch).

    The columns of x @ `rotation` are orthogonal, with squared lengths `values`, and `along` holds
    their products with the response. Under a penalty the coefficients are along / (values + it).
    """

    problem: RidgeProblem
    at: Array
    rotation: Array
    values: Array
    along: Array
    total: float  # the response's sum of squares

    @classmethod
    def of(cls, problem: RidgeProblem, at: Array) -> "_Path":
        family, free = problem.family, problem.free

        def summarize(block: Block) -> tuple[Array, Array, float]:
            x = block.x
            weights, response = family.working(block.y[:, 0], x @ at)
            weights = weights * block.w
            rooted = x if (weights == 1).all() else x * np.sqrt(weights)[:, None]
            return rooted.T @ rooted, (weights * response) @ x, weights @ response**2

        gram, cross, total = problem.rows.reduce(summarize)
        prior = family.precision * np.eye(free)
        linear = Axes.of(gram[:free, :free] + prior).floored(1e-12).whitener
        shared = linear.T @ gram[:free, free:]
        values, vectors = Axes.of(gram[free:, free:] - shared.T @ shared)
        rotation = np.zeros_like(gram)
        rotation[:free, :free], rotation[free:, free:] = linear, vectors
        rotation[:free, free:] = -linear @ shared @ vectors
        return cls(problem, at, rotation, np.append(np.ones(free), values), cross @ rotation, total)

    def _inverses(self, penalties: Array) -> Array:
        """By penalty and column."""
        curved = np.arange(len(self.values)) >= self.problem.free
        return 1 / (self.values + np.outer(penalties, curved))

    def fit(self, penalty: float, least_loss: float) -> Ridge:
        (inverse,) = self._inverses(np.array([penalty]))
        coefficients = self.rotation @ (inverse * self.along)
        return Ridge(coefficients, penalty, inverse @ self.values, least_loss)

    def best(self) -> Ridge:
        """The largest penalty whose loss is within a standard error of its gap to the least.

        A gain that rests on one row is one standard error, so no bend is bought by a single row.
        """
        n, penalties = self.problem.rows.n, self._plausible_penalties()
        totals, products = self._left_out_losses(penalties)
        least = np.argmin(totals)
        gaps = totals - totals[least]
        squares = products.diagonal() - 2 * products[least] + products[least, least]
        gap_se = np.sqrt(np.maximum(squares - gaps**2 / n, 0) * n / max(n - 1, 1))
        # After an exact fit the losses are only rounding.
        chosen = np.argmax(gaps <= gap_se + 1e-20 * n)
        return self.fit(penalties[chosen], totals[least] / n)

    def _plausible_penalties(self) -> Array:
        """By the restricted likelihood, in which the penalized coefficients are normal."""
        problem, values = self.problem, self.values[self.problem.free :]
        penalties = values.max(initial=1e-9) * _PENALTIES
        squares = self.total - self._inverses(penalties) @ self.along**2
        deviance = problem.family.deviance(squares, max(problem.rows.n - problem.free, 1))
        deviance = deviance + np.log1p(values / penalties[:, None]).sum(axis=1)
        kept = deviance[0] - deviance >= _EVIDENCE_KEPT * (deviance[0] - deviance.min())
        return penalties[: np.flatnonzero(kept)[-1] + 1]

    def _left_out_losses(self, penalties: Array) -> tuple[Array, Array]:
        """Their sums and products. Without its row, a residual is divided by 1 - leverage."""
        family, at, rotation = self.problem.family, self.at, self.rotation
        inverses = self._inverses(penalties)
        coefficients = inverses * self.along

        def summarize(block: Block) -> tuple[Array, Array]:
            x, y = block.x, block.y[:, 0]
            weights, response = family.working(y, x @ at)
            columns = rotation.T @ x.T
            residuals = response - coefficients @ columns
            leverage = inverses @ np.square(columns, out=columns)
            leverage *= weights * block.w
            residuals /= 1 - np.minimum(leverage, _MOST_LEVERAGE, out=leverage)
            losses = family.loss(y, response - residuals)
            losses *= block.w
            return losses.sum(axis=1), losses @ losses.T

        return self.problem.rows.reduce(summarize)
