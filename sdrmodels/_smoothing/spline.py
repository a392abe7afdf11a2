"""The default link: a free linear part, and a penalized radial spline that is bounded.

A far row therefore cannot buy a bend of its own, and far from the data the link is linear. The
constants here and in its modules were set on the first two lists of tests/studies/prediction.py.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._core.axes import Axes
from .._core.matrix import Array, Matrix
from .._core.moments import bounded, project, regress, with_constant
from .._core.sample import Block, Sample
from .._core.scaling import Scaling
from .families import Binomial, Gaussian, soft_plus
from .grid import POINTS, Tabulated, binned
from .gross import without_gross_row
from .link import Range
from .noise import precision_weights
from .points import misses_detail, some_points
from .polyharmonic import RESOLUTIONS, Polyharmonic
from .ridge import Ridge, RidgeProblem
from .subsample import is_worth_subsampling, subsample

# With so many rows a knot, a bias too slight for neighbours to show can exceed the standard error.
_PLENTY = 250
_ROOM = 0.1  # of the band's width, on each side: for a curve to go on a little beyond the rows


@dataclass(frozen=True)
class Whitener:
    center: Array
    matrix: Array

    @classmethod
    def of(cls, indices: Sample) -> "Whitener":
        """By where the rows lie, whatever their weights. It drops a dependent index."""
        moments = indices.reduce(lambda block: (t := with_constant(block.x)).T @ t)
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
class _Surface:
    """a + b'u + curve(u bounded), kept within a band about a line."""

    linear: Array
    curve: Callable[[Array], Array]
    band: tuple[Array, float, float] | None = None

    @classmethod
    def of(cls, basis: Polyharmonic, coefficients: Array) -> "_Surface":
        linear, curved = np.split(coefficients, [1 + basis.knots.shape[1]])
        return cls(linear, partial(basis.curve, curved))

    def __call__(self, u: Array) -> Array:
        value = self.linear[0] + u @ self.linear[1:] + self.curve(bounded(u))
        if self.band is None:
            return np.asarray(value)
        slopes, low, high = self.band
        line = u @ slopes
        return np.asarray(np.clip(value, line + low, line + high))

    def banded(self, rows: Sample) -> "_Surface":
        """About its own least squares line, and little wider than it strays at these rows.

        Only the rows at the edge set b, so beyond them it could go anywhere.
        """
        fitted = rows.map(lambda block: replace(block, y=self(block.x)[:, None]))
        slopes = regress(fitted, lambda block: (with_constant(block.x), block.y))[0][1:, 0]

        def extremes(block: Block) -> Array:
            strays = block.y[:, 0] - block.x @ slopes
            return np.array([strays.min(), strays.max()])

        ends = fitted.collect(extremes)
        room = _ROOM * np.ptp(ends)
        return replace(self, band=(slopes, ends.min() - room, ends.max() + room))


class Tuning(NamedTuple):
    resolution: int
    penalty: float
    least_loss: float


@dataclass(frozen=True)
class Spline:
    """The mean is `origin` plus `unit` times the family's mean of the surface.

    A response with a floor gets s log(1 + exp(mean / s)), which is the mean itself except within
    a few times the `softness` s of 0.
    """

    whitener: Whitener
    surface: _Surface
    tuning: Tuning
    values: Range
    origin: float
    unit: float
    softness: float

    def __call__(self, indices: Array) -> Array:
        value = self.surface(self.whitener(indices))
        mean = self.origin + self.unit * _family(self.values).mean(value)
        return (self.softness * soft_plus(mean / self.softness) if self.softness else mean)[:, None]


@dataclass(frozen=True)
class Splines:
    """One for each response."""

    each: list[Spline]

    @classmethod
    def fit(cls, indices: Sample, ranges: Sequence[Range]) -> "Splines":
        return cls(list(map(fit_spline, _by_response(indices), ranges)))

    def refit(self, indices: Sample, share: float = 1) -> "Splines":
        """To similar rows, with the same resolutions and this share of the penalties."""
        tunings = (one.tuning._replace(penalty=share * one.tuning.penalty) for one in self.each)
        ranges = (one.values for one in self.each)
        return Splines(list(map(fit_spline, _by_response(indices), ranges, tunings)))

    def __call__(self, indices: Array) -> Array:
        return np.hstack([spline(indices) for spline in self.each])


def _by_response(indices: Sample) -> Iterator[Sample]:
    def only(column: int, block: Block) -> Block:
        return replace(block, y=block.y[:, column : column + 1])

    for column in range(indices.layout.responses):
        yield indices.map(partial(only, column), responses=1)


def fit_spline(indices: Sample, values: Range, tuning: Tuning | None = None) -> Spline:
    """Of one response. Without a `tuning` it chooses one; on long data, from a subsample."""
    indices = indices if values.is_binary else without_gross_row(indices)
    whitener, family = Whitener.of(indices), _family(values)
    origin, unit = _origin_and_unit(indices, values)
    rows = indices.map(
        lambda b: Block(Matrix([whitener(b.x)]), (b.y - origin) / (unit or 1), b.weights),
        p=whitener.matrix.shape[1],
    )
    few = _standing_for(rows)
    if tuning is None:
        pilot = _Pilot.tuned(few, family, rows.n)
    else:
        pilot = _Pilot.at(few, some_points(few), family, tuning.resolution, tuning.penalty)
    problem, ridge = pilot.problem, pilot.ridge
    weighted = None if values.is_binary else precision_weights(problem.rows, ridge.coefficients)
    if weighted:
        ridge = _reweighted(problem, weighted).solve(tuning.penalty if tuning else None)
    tuning = tuning or Tuning(pilot.resolution, ridge.penalty, ridge.least_loss)
    on_grid = few.n < rows.n and rows.p in POINTS
    if few.n < rows.n:
        problem = _problem(binned(rows) if on_grid else rows, pilot.basis, family)
        ridge = _reweighted(problem, weighted).solve(ridge.penalty, ridge.coefficients)
    surface = _Surface.of(pilot.basis, ridge.coefficients)
    if on_grid:
        surface = replace(surface, curve=Tabulated.of(surface.curve, rows.p))
    surface, softness = surface.banded(few), 0.0
    if values.has_floor:
        error = np.sqrt(tuning.least_loss * ridge.df / rows.n)
        softness = unit * _softness(few, surface, -origin / (unit or 1), error)
    return Spline(whitener, surface, tuning, values, origin, unit, softness)


def _softness(rows: Sample, surface: _Surface, floor: float, error: float) -> float:
    """Half the fit's usual standard error, or half the mean of the rows within that of the floor.

    So a fit of 0 or less is lifted to under the mean of such rows, and not at all if they are 0.
    """

    def summarize(block: Block) -> Array:
        near = block.w * (surface(block.x) < floor + error)
        return np.array([near.sum(), near @ (block.y[:, 0] - floor)])

    weight, total = rows.reduce(summarize)
    return float(max(min(error, total / weight if weight else error) / 2, 1e-9))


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
    scaling = Scaling.of_responses(rows)
    found = subsample(
        rows, lambda block: block.x, lambda block: scaling(block.y), np.array([rows.n])
    )
    return rows if found is None else found.for_means


def _problem(rows: Sample, basis: Polyharmonic, family: Gaussian) -> RidgeProblem:
    expanded = rows.map(lambda block: block.with_x(basis(block.x)), p=basis.size)
    return RidgeProblem(expanded, 1 + rows.p, family)


def _reweighted(problem: RidgeProblem, change: Callable[[Block], Block] | None) -> RidgeProblem:
    return replace(problem, rows=problem.rows.map(change, weighted=True)) if change else problem


@dataclass(frozen=True)
class _Pilot:
    """A fit at one resolution, with the rows' own weights."""

    resolution: int
    basis: Polyharmonic
    problem: RidgeProblem
    ridge: Ridge

    @classmethod
    def tuned(cls, rows: Sample, family: Gaussian, n: int) -> "_Pilot":
        """At the finest resolution that pays, where the `rows` stand for n."""
        candidates = some_points(rows)
        best = cls.at(rows, candidates, family, 0)
        for resolution in range(1, len(RESOLUTIONS)):
            plenty = resolution == 1 and n >= _PLENTY * len(best.basis.knots)
            if not (plenty or misses_detail(rows, best.predict, best.ridge.df)):
                break
            finer = cls.at(rows, candidates, family, resolution)
            # By chance it gains a chi-square's standard deviation, in rows' worth of loss.
            chance = np.sqrt(2 * finer.ridge.df) / rows.n
            if finer.ridge.least_loss * (1 + chance) < best.ridge.least_loss:
                best = finer
        return best

    @classmethod
    def at(
        cls,
        rows: Sample,
        candidates: Array,
        family: Gaussian,
        resolution: int,
        penalty: float | None = None,
    ) -> "_Pilot":
        basis = Polyharmonic.among(candidates, rows.n, resolution)
        problem = _problem(rows, basis, family)
        return cls(resolution, basis, problem, problem.solve(penalty))

    def predict(self, u: Array) -> Array:
        return self.problem.family.mean(_Surface.of(self.basis, self.ridge.coefficients)(u))
