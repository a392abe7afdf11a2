"""The choice of the spline's resolution."""

from dataclasses import dataclass

import numpy as np

from .._core.matrix import Array
from .._core.sample import Sample
from .families import Gaussian
from .points import misses_detail, some_points
from .polyharmonic import RESOLUTIONS, Polyharmonic
from .ridge import Ridge, RidgeProblem
from .surface import Surface

# With so many rows a knot, a bias too slight for neighbours to show can exceed the standard error.
_PLENTY = 250


def problem_in(rows: Sample, basis: Polyharmonic, family: Gaussian) -> RidgeProblem:
    expanded = rows.map(lambda block: block.with_x(basis(block.x)), p=basis.size)
    return RidgeProblem(expanded, 1 + rows.p, family)


@dataclass(frozen=True)
class Pilot:
    """A fit at one resolution, with the rows' own weights."""

    resolution: int
    basis: Polyharmonic
    problem: RidgeProblem
    ridge: Ridge

    @classmethod
    def tuned(cls, rows: Sample, family: Gaussian, n: int) -> Pilot:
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
    ) -> Pilot:
        basis = Polyharmonic.among(candidates, rows.n, resolution)
        problem = problem_in(rows, basis, family)
        return cls(resolution, basis, problem, problem.solve(penalty))

    def predict(self, u: Array) -> Array:
        return self.problem.family.mean(Surface.of(self.basis, self.ridge.coefficients)(u))
