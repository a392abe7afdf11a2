"""The index models that go with a fit, one for each dimension."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from .._core.caching import Cached, remembered
from .._core.matrix import Array
from .._core.moments import regress
from .._core.sample import Block, Sample, split_by
from .._core.whitening import Whitened
from .._responses import response_of
from .._sampling import Sampling, sampling_of
from .._smoothing.index_model.estimation import IndexModel, fit_index_model, next_directions
from .._smoothing.index_model.rows import (
    IndexRows,
    Targets,
    damped,
    some_distinct_rows,
    with_variables,
)
from .base import Visible

_LEAST_DEGREE = 3  # of the polynomials in the rank: a trend, a bowl and one more
# A model takes many passes, so rows that need no more room than this are brought from a cluster.
_GATHERED_CELLS = 10**6


class IndexModels(Cached):
    """`estimate` gives the method's own basis in z, which is one of the starts."""

    def __init__(
        self, sample: Sample, whitened: Whitened, visible: Visible, estimate: Callable[[int], Array]
    ) -> None:
        self.source, self.visible, self.estimate = sample, visible, estimate
        self.whitened, self.whitening = whitened, whitened.by_group()

    @cached_property
    def sample(self) -> Sample:
        small = self.source.n * self.source.p <= _GATHERED_CELLS
        return self.source.gathered() if small else self.source

    @cached_property
    def _counts(self) -> Array:
        return np.bincount(self.whitened.group, self.whitened.counts)

    @cached_property
    def candidates(self) -> Block:
        """Some distinct rows, in the predictors' own units."""
        return some_distinct_rows(self.sample, self.whitening.z, self._counts)

    @cached_property
    def sampling(self) -> Sampling:
        return sampling_of(self.sample, self.whitened.size)

    @property
    def design_effect(self) -> float:
        return self.source.n / self.sampling.effective_n

    @cached_property
    def with_trend(self) -> "IndexModels":
        """The models in which a linear trend, too, is an index."""
        visible = self.visible._replace(trend=True)
        if visible == self.visible:
            return self
        return IndexModels(self.source, self.whitened, visible, self.estimate)

    @remembered
    def _functions(self, degree: int) -> Callable[[Block], Array]:
        return response_of(self.sample).functions(self.visible.moments, degree)

    @remembered
    def _targets(self, degree: int) -> Targets:
        return Targets.of(self.sample, self._functions(degree))

    def target_count(self, dimension: int) -> int:
        return int(self._targets(_degree(dimension)).mix.shape[1])

    @cached_property
    def _candidates_by_group(self) -> list[Array]:
        z = self.whitening.z(self.candidates)
        return [z[rows] for rows in split_by(self.candidates.cells, len(self._counts))]

    def _rows(self, degree: int, starts: list[Array]) -> IndexRows:
        source, targets, moments = self.sample, self._targets(degree), self.visible.moments
        if moments and starts[0].size and response_of(source).is_numeric:
            source = damped(source, [self.whitening.rotated(one).z for one in starts], moments)
            targets = Targets.of(source, self._functions(degree))
        sample = with_variables(source, self.whitening.z, self.whitened.rank, targets)
        sizes = self._counts / self.design_effect
        return IndexRows(source, sample, targets, self._candidates_by_group, sizes)

    @remembered
    def model(self, dimension: int) -> IndexModel:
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


def _degree(dimension: int) -> int:
    """One more polynomial in the rank than indices, so that something is left to test."""
    return max(_LEAST_DEGREE, dimension + 1)
