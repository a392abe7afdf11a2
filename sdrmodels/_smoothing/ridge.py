"""Ridge regression beside a free linear part, with the penalty chosen by leave-one-out errors."""

from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from .._core.axes import Axes
from .._core.cluster_design import FEW_CLUSTERS
from .._core.matrix import Array
from .._core.sample import Block, Sample, add, split_by
from .families import Gaussian

_PENALTIES = np.logspace(2, -9, 23)  # times the largest eigenvalue: from the line to an interpolant
# Leave-one-out errors cannot see a curve that swings between and beyond the rows, but the marginal
# likelihood can. A penalty below its best must keep this share of the best's gain over the line.
_EVIDENCE_KEPT = 0.5
_MOST_LEVERAGE = 0.999
_SETTLED = 1e-3  # a step's fall in the deviance
# The penalty is chosen afresh in the first steps, and then held, since the choice could cycle.
_TUNED_STEPS, _MOST_STEPS = 6, 40
_FOLDS = 10

type _Sums = tuple[Array, Array, float]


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
    def of(cls, problem: RidgeProblem, at: Array, sums: _Sums | None = None) -> _Path:
        family, free = problem.family, problem.free
        gram, cross, total = sums or problem.rows.reduce(partial(_sums, family, at))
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
        totals, covariance = self._losses_by_cluster(penalties) or self._left_out_losses(penalties)
        least = np.argmin(totals)
        gaps = totals - totals[least]
        variances = covariance.diagonal() - 2 * covariance[least] + covariance[least, least]
        gap_se = np.sqrt(np.maximum(variances, 0))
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
        """Their sums and covariance. Without its row, a residual is divided by 1 - leverage."""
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

        n, (totals, products) = self.problem.rows.n, self.problem.rows.reduce(summarize)
        return totals, (products - np.outer(totals, totals) / n) * n / max(n - 1, 1)

    def _losses_by_cluster(self, penalties: Array) -> tuple[Array, Array] | None:
        """The same where whole clusters are held out, by folds; None without clusters to hold out.

        A row that is left out alone is predicted by its cluster's other rows, and a curve through
        each cluster would seem best.
        """
        rows, family, at = self.problem.rows, self.problem.family, self.at
        clusters = rows.layout.clusters
        if clusters is None:
            return None
        weights = rows.reduce(lambda block: clusters.sums(block.cluster, block.w))
        if (present := int(np.count_nonzero(weights))) < FEW_CLUSTERS:
            return None
        count = min(present, _FOLDS)
        fold = ((weights > 0).cumsum() % count)[clusters.unit]

        def by_fold(block: Block) -> list[_Sums]:
            return [
                _sums(family, at, block.take(own)) for own in split_by(fold[block.cluster], count)
            ]

        each = rows.reduce(by_fold)
        paths = [
            _Path.of(self.problem, at, reduce(add, each[:k] + each[k + 1 :])) for k in range(count)
        ]
        coefficients = [one.rotation @ (one._inverses(penalties) * one.along).T for one in paths]

        def summarize(block: Block) -> Array:
            x, predicted = block.x, np.empty((len(penalties), len(block)))
            for own, mix in zip(split_by(fold[block.cluster], count), coefficients, strict=True):
                predicted[:, own] = (x[own] @ mix).T
            return clusters.sums(
                block.cluster, block.weigh(family.loss(block.y[:, 0], predicted).T)
            )

        losses = rows.reduce(summarize)
        totals = losses.sum(axis=0)
        deviations = losses - np.outer(weights / weights.sum(), totals)
        return totals, deviations.T @ deviations * present / (present - 1)


def _sums(family: Gaussian, at: Array, block: Block) -> _Sums:
    """x'x, x'y and y'y, for the working response and weights."""
    x = block.x
    weights, response = family.working(block.y[:, 0], x @ at)
    weights = weights * block.w
    rooted = x if (weights == 1).all() else x * np.sqrt(weights)[:, None]
    return rooted.T @ rooted, (weights * response) @ x, weights @ response**2
