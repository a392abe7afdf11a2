"""The index models that go with a fit, one for each dimension."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from .._core.caching import Cached, remembered
from .._core.limits import GATHERED_CELLS
from .._core.matrix import Array
from .._core.moments import regress
from .._core.sample import Block, Sample, split_by
from .._core.whitening import Whitened
from .._responses import response_of
from .._sampling import Sampling, sampling_of
from .._smoothing.index_model.estimation import (
    IndexModel,
    fit_index_model,
    gain_over,
    next_directions,
    resettled,
)
from .._smoothing.index_model.radial import knot_count
from .._smoothing.index_model.rows import (
    Damping,
    IndexRows,
    Targets,
    some_distinct_rows,
    with_variables,
)
from .._smoothing.index_model.support import Support
from .._smoothing.subsample import Subsample, is_worth_subsampling, subsample
from .base import Visible

_LEAST_DEGREE = 3  # of the polynomials in the rank: a trend, a bowl and one more
# A pilot's last index must lower the error by several times its smooth's coefficients, and so far
# that a linear step leaves no more than this share of a standard error.
_BEYOND_CHANCE, _LEFT_OF_ERROR = 3, 0.1


class IndexModels(Cached):
    """`estimate` gives the method's own basis in z, which is one of the starts."""

    def __init__(
        self, sample: Sample, whitened: Whitened, visible: Visible, estimate: Callable[[int], Array]
    ) -> None:
        self.source, self.visible, self.estimate = sample, visible, estimate
        self.whitened, self.whitening = whitened, whitened.by_group()

    @cached_property
    def sample(self) -> Sample:
        small = self.source.n * self.source.p <= GATHERED_CELLS
        return self.source.gathered() if small else self.source

    @cached_property
    def _counts(self) -> Array:
        groups = len(self.source.layout.groups)
        if groups == 1:
            return np.array([self.source.n])
        return self.sample.reduce(lambda block: np.bincount(block.cells, minlength=groups))

    @cached_property
    def _subsample(self) -> Subsample | None:
        if not is_worth_subsampling(self.source):
            return None
        return subsample(self.sample, self.whitening.z, self._targets(_LEAST_DEGREE), self._counts)

    @cached_property
    def pilot(self) -> IndexModels:
        """The models of a subsample, if the data are long; else these."""
        if self._subsample is None:
            return self
        return IndexModels(self._subsample.for_means, self.whitened, self.visible, self.estimate)

    @remembered
    def few_rows(self, dimension: int) -> Subsample:
        """The model's rows, or on long data some that stand for them."""
        rows = self.model(dimension).rows
        if self._subsample is None:
            return Subsample(rows.sample, rows.sample)
        few = Subsample(*map(rows.like, self._subsample))
        # Some of a cluster's rows cannot stand for its sum.
        return few if self.sampling.by_rows else few._replace(for_variances=rows.sample)

    @cached_property
    def candidates(self) -> Block:
        """Some distinct rows, in the predictors' own units."""
        if self.pilot is not self:
            return self.pilot.candidates
        return some_distinct_rows(self.sample, self.whitening.z, self._counts)

    @cached_property
    def sampling(self) -> Sampling:
        return sampling_of(self.sample, self.whitened.size)

    @property
    def design_effect(self) -> float:
        return self.source.n / self.sampling.effective_n

    @cached_property
    def with_trend(self) -> IndexModels:
        """The models in which a linear trend, too, is an index."""
        visible = self.visible._replace(trend=True)
        if visible == self.visible:
            return self
        return IndexModels(self.source, self.whitened, visible, self.estimate)

    @remembered
    def _targets(self, degree: int) -> Targets:
        functions = response_of(self.sample).functions(self.visible.moments, degree)
        return Targets.of(self.sample, functions)

    def target_count(self, dimension: int) -> int:
        return int(self._targets(_degree(dimension)).mix.shape[1])

    @cached_property
    def _candidates_by_group(self) -> list[Array]:
        z = self.whitening.z(self.candidates)
        return [z[rows] for rows in split_by(self.candidates.cells, len(self._counts))]

    def _rows(self, degree: int, starts: list[Array]) -> IndexRows:
        z, targets, damping = self.whitening.z, self._targets(degree), Damping()
        if self.visible.moments and starts[0].size and response_of(self.sample).is_numeric:
            indices = [self.whitening.rotated(start).z for start in starts]
            damping = Damping(indices, self.visible.moments).normalized(self.sample)
            targets = Targets.of(damping(self.sample), targets.functions)
        sample = with_variables(damping(self.sample), z, self.whitened.rank, targets)
        sizes = self._counts / self.design_effect
        return IndexRows(sample, z, targets, damping, self._candidates_by_group, sizes)

    @remembered
    def model(self, dimension: int) -> IndexModel:
        """As near as a test needs it: on long data, the pilot's if one linear step will do."""
        if self.pilot is not self and self.pilot.is_precise(dimension, self.source.n):
            found = self.pilot.model(dimension)
            rows = replace(found.rows, sample=found.rows.like(self.sample))
            return replace(found, rows=rows)
        slopes = np.empty((self.whitened.rank, 0))
        starts = [slopes]
        if dimension:
            last = self.model(dimension - 1)
            added = next_directions(last, self.visible.crossed, self.visible.squares)
            starts = [self.estimate(dimension), *(np.hstack([last.basis, one]) for one in added)]
        rows = self._rows(_degree(dimension), starts)
        if not self.visible.trend:
            slopes = regress(rows.sample, lambda block: (block.x, block.y))[0]
        return fit_index_model(rows, starts, slopes)

    @remembered
    def estimated(self, dimension: int) -> IndexModel:
        """The model with its directions settled on all the rows."""
        return self.model(dimension) if self.pilot is self else resettled(self.model(dimension))

    @remembered
    def support(self, dimension: int) -> Support:
        return Support.of(self.few_rows(dimension).for_means, self.model(dimension).specification())

    def is_precise(self, dimension: int, rows: int) -> bool:
        """Whether a linear step from this model does as well as a fit to so many rows.

        If the last index lowers the squared error by L residual variances, its squared angle of
        error is about q / L for q free directions. The step leaves that share of the error.
        """
        if not dimension:
            return True
        model = self.model(dimension)
        by_chance = sum(knot_count(size, dimension) for size in model.rows.sizes)
        by_chance *= _BEYOND_CHANCE * self.target_count(dimension)
        needed = (self.whitened.rank - dimension) * np.sqrt(rows / self.source.n) / _LEFT_OF_ERROR
        return bool(gain_over(model, self.model(dimension - 1).basis) > by_chance + needed)


def _degree(dimension: int) -> int:
    """One more polynomial in the rank than indices, so that something is left to test."""
    return max(_LEAST_DEGREE, dimension + 1)
