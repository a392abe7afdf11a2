"""The default link: a free linear part, and a penalized radial spline that is bounded.

A far row therefore cannot buy a bend of its own, and far from the data the link is linear. The
constants here and in its modules were set on the first two lists of tests/studies/prediction.py.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._core.axes import Axes
from .._core.matrix import Array, Matrix
from .._core.moments import mean_product, project, with_constant
from .._core.ordering import KEY_DIGITS, scramble
from .._core.sample import Block, Sample
from .._core.scaling import Scaling
from .families import Binomial, Gaussian, soft_plus
from .knots import CANDIDATES
from .link import Range
from .multiquadric import RESOLUTIONS, Multiquadrics
from .noise import precision_weights
from .ridge import Ridge, RidgeProblem
from .subsample import is_worth_subsampling, subsample

# A curve that uses this share of its knots' freedom is tried at the next resolution, which is kept
# if it lowers the leave-one-out loss by this share.
_SATURATED, _WORTH_MORE = 0.25, 0.005


@dataclass(frozen=True)
class Whitener:
    center: Array
    matrix: Array

    @classmethod
    def of(cls, indices: Sample) -> "Whitener":
        """It drops an index that the others determine."""
        moments = mean_product(indices, lambda block: (t := with_constant(block.x), t))
        center = moments[0, 1:] / moments[0, 0]
        covariance = moments[1:, 1:] / moments[0, 0] - np.outer(center, center)
        spread = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
        axes = Axes.of(covariance / spread / spread[:, None]).above(1e-10)
        # The eigenvalues of whitened indices tie.
        matrix = axes.symmetric_whitener if axes.complete else axes.whitener
        return cls(center, matrix / spread[:, None])

    def __call__(self, indices: Array) -> Array:
        return project(indices - self.center, self.matrix)


@dataclass(frozen=True)
class Spline:
    """The mean is `origin` plus `unit` times the family's mean of the spline's value.

    A response with a floor gets s log(1 + exp(mean / s)), which is the mean itself except within
    a few s of 0. The `softness` s is the fit's usual standard error.
    """

    whitener: Whitener
    resolution: int
    basis: Multiquadrics
    ridge: Ridge
    values: Range
    origin: float
    unit: float
    softness: float

    def __call__(self, indices: Array) -> Array:
        value = self.basis.times(self.whitener(indices), self.ridge.coefficients)
        mean = self.origin + self.unit * _family(self.values).mean(value)
        return (self.softness * soft_plus(mean / self.softness) if self.softness else mean)[:, None]


@dataclass(frozen=True)
class Splines:
    """One for each response."""

    each: list[Spline]

    @classmethod
    def fit(cls, indices: Sample, ranges: Sequence[Range]) -> "Splines":
        return cls(list(map(fit_spline, _by_response(indices), ranges)))

    def refit(self, indices: Sample) -> "Splines":
        """To similar rows, with the same resolutions and penalties."""
        pairs = zip(_by_response(indices), self.each, strict=True)
        return Splines([fit_spline(rows, one.values, one) for rows, one in pairs])

    def __call__(self, indices: Array) -> Array:
        return np.hstack([spline(indices) for spline in self.each])


def _by_response(indices: Sample) -> Iterator[Sample]:
    def only(column: int, block: Block) -> Block:
        return replace(block, y=block.y[:, column : column + 1])

    for column in range(indices.layout.responses):
        yield indices.map(partial(only, column), responses=1)


def fit_spline(indices: Sample, values: Range, like: Spline | None = None) -> Spline:
    """Of one response. It takes its tuning from `like`, or on long data from a subsample."""
    whitener, family = Whitener.of(indices), _family(values)
    origin, unit = _origin_and_unit(indices, values)
    rows = indices.map(
        lambda b: Block(Matrix([whitener(b.x)]), (b.y - origin) / (unit or 1), b.weights),
        p=whitener.matrix.shape[1],
    )
    few = _standing_for(rows)
    pilot = _Pilot.tuned(few, family) if like is None else _Pilot.like(like, few)
    problem, ridge = pilot.problem, pilot.ridge
    weighted = None if values.is_binary else precision_weights(problem.rows, ridge.coefficients)
    if weighted:
        problem = _reweighted(problem, weighted)
        ridge = problem.solve(None if like is None else ridge.penalty)
    least_loss = ridge.least_loss if like is None else like.ridge.least_loss
    if few.n < rows.n:
        problem = _reweighted(_problem(rows, pilot.basis, family), weighted)
        ridge = problem.solve(ridge.penalty, ridge.coefficients)
    softness = unit * max(np.sqrt(least_loss * ridge.df / rows.n), 1e-9) * values.has_floor
    ridge = ridge._replace(least_loss=least_loss)
    return Spline(whitener, pilot.resolution, pilot.basis, ridge, values, origin, unit, softness)


def _family(values: Range) -> Gaussian:
    return Binomial() if values.is_binary else Gaussian()


def _origin_and_unit(indices: Sample, values: Range) -> tuple[float, float]:
    if values.is_binary:
        return values.low, values.high - values.low
    scaling = Scaling.of_responses(indices)
    return scaling.center[0], scaling.spread[0]


def _standing_for(rows: Sample) -> Sample:
    if not is_worth_subsampling(rows):
        return rows
    found = subsample(rows, lambda block: block.x, lambda block: block.y, np.array([rows.n]))
    return rows if found is None else found.for_means


def _problem(rows: Sample, basis: Multiquadrics, family: Gaussian) -> RidgeProblem:
    expanded = rows.map(lambda block: block.with_x(basis(block.x)), p=basis.size)
    return RidgeProblem(expanded, 1 + rows.p, family)


def _reweighted(problem: RidgeProblem, change: Callable[[Block], Block] | None) -> RidgeProblem:
    return replace(problem, rows=problem.rows.map(change, weighted=True)) if change else problem


@dataclass(frozen=True)
class _Pilot:
    """A fit at one resolution, with the rows' own weights."""

    resolution: int
    basis: Multiquadrics
    problem: RidgeProblem
    ridge: Ridge

    @classmethod
    def tuned(cls, rows: Sample, family: Gaussian) -> "_Pilot":
        """At the finest resolution that pays."""
        candidates, best = rows.reduce(_Candidates.of).points, None
        for resolution in range(len(RESOLUTIONS)):
            basis = Multiquadrics.among(candidates, rows.n, resolution)
            problem = _problem(rows, basis, family)
            ridge = problem.solve()
            if best and ridge.least_loss >= (1 - _WORTH_MORE) * best.ridge.least_loss:
                break
            best = cls(resolution, basis, problem, ridge)
            if ridge.df - problem.free < _SATURATED * len(basis.knots):
                break
        assert best is not None
        return best

    @classmethod
    def like(cls, other: Spline, rows: Sample) -> "_Pilot":
        basis = Multiquadrics.among(rows.reduce(_Candidates.of).points, rows.n, other.resolution)
        problem = _problem(rows, basis, _family(other.values))
        return cls(other.resolution, basis, problem, problem.solve(other.ridge.penalty))


@dataclass(frozen=True)
class _Candidates:
    """The distinct points with the lowest keys: a subsample that merges, whatever the order."""

    keys: Array
    points: Array

    @classmethod
    def of(cls, block: Block) -> "_Candidates":
        u = block.x
        return cls._lowest(np.round(scramble(np.abs(u) + u / np.pi), KEY_DIGITS), u)

    @classmethod
    def _lowest(cls, keys: Array, points: Array) -> "_Candidates":
        keys, first = np.unique(keys, return_index=True)
        return cls(keys[:CANDIDATES], points[first[:CANDIDATES]])

    def __add__(self, other: "_Candidates") -> "_Candidates":
        keys = np.concatenate([self.keys, other.keys])
        return self._lowest(keys, np.vstack([self.points, other.points]))
