"""The default link: a free linear part, and a penalized radial spline that is bounded.

A far row therefore cannot buy a bend of its own, and far from the data the link is linear. The
constants here and in its modules were set on the first two lists of tests/studies/prediction.py.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._core.matrix import Array, Matrix
from .._core.sample import Block, Sample
from .._core.scaling import Scaling
from .families import Binomial, Gaussian, soft_plus
from .grid import POINTS, Tabulated, binned
from .gross import without_gross_row
from .link import Range
from .noise import precision_weights
from .pilot import Pilot, problem_in
from .points import some_points
from .ridge import RidgeProblem
from .subsample import is_worth_subsampling, subsample
from .surface import Surface, Whitener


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
    surface: Surface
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
    def fit(cls, indices: Sample, ranges: Sequence[Range]) -> Splines:
        return cls(list(map(fit_spline, _by_response(indices), ranges, strict=True)))

    def refit(self, indices: Sample, share: float = 1) -> Splines:
        """To similar rows, with the same resolutions and this share of the penalties."""
        tunings = (one.tuning._replace(penalty=share * one.tuning.penalty) for one in self.each)
        ranges = (one.values for one in self.each)
        return Splines(list(map(fit_spline, _by_response(indices), ranges, tunings, strict=True)))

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
        lambda b: Block(
            Matrix([whitener(b.x)]), (b.y - origin) / (unit or 1), b.weights, None, b.cluster
        ),
        p=whitener.matrix.shape[1],
    )
    few = _standing_for(rows)
    if tuning is None:
        pilot = Pilot.tuned(few, family, rows.n)
    else:
        pilot = Pilot.at(few, some_points(few), family, tuning.resolution, tuning.penalty)
    problem, ridge = pilot.problem, pilot.ridge
    weighted = None if values.is_binary else precision_weights(problem.rows, ridge.coefficients)
    if weighted:
        ridge = _reweighted(problem, weighted).solve(tuning.penalty if tuning else None)
    tuning = tuning or Tuning(pilot.resolution, ridge.penalty, ridge.least_loss)
    on_grid = few.n < rows.n and rows.p in POINTS
    if few.n < rows.n:
        problem = problem_in(binned(rows) if on_grid else rows, pilot.basis, family)
        ridge = _reweighted(problem, weighted).solve(ridge.penalty, ridge.coefficients)
    surface = Surface.of(pilot.basis, ridge.coefficients)
    if on_grid:
        surface = replace(surface, curve=Tabulated.of(surface.curve, rows.p))
    surface, softness = surface.banded(few), 0.0
    if values.has_floor:
        error = np.sqrt(tuning.least_loss * ridge.df / rows.n)
        softness = unit * _softness(few, surface, -origin / (unit or 1), error)
    return Spline(whitener, surface, tuning, values, origin, unit, softness)


def _softness(rows: Sample, surface: Surface, floor: float, error: float) -> float:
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
    if not (rows.p and is_worth_subsampling(rows)):
        return rows
    scaling = Scaling.of_responses(rows)
    found = subsample(
        rows, lambda block: block.x, lambda block: scaling(block.y), np.array([rows.n])
    )
    return rows if found is None else found.for_means


def _reweighted(problem: RidgeProblem, change: Callable[[Block], Block] | None) -> RidgeProblem:
    return replace(problem, rows=problem.rows.map(change, weighted=True)) if change else problem
