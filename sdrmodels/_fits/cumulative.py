"""The moments that CUME's tests rest on: cumulative means at a grid of quantiles."""

from functools import cached_property, partial

import numpy as np

from .._core.matrix import Array
from .._core.sample import Sample
from .._core.slicing import default_count
from .._core.whitening import whiten
from .._responses import response_of
from .._responses.rank_scores import cumulative_scores, look_up
from .slices import SlicedMoments
from .spectral import CrossCovariance, Moments

# The k-th cumulative score has a share of about 1 / k^2, so these hold nearly all of CUME's kernel.
_MOST_QUANTILES, _MOST_SCORES = 20, 10


class CumulativeMoments(Moments):
    def __init__(self, sample: Sample) -> None:
        self.sample, self.whitened = sample, whiten(sample, response_of(sample).orientation)

    @cached_property
    def grid(self) -> SlicedMoments:
        slicing = response_of(self.sample).slicing(default_count(self.sample.n, _MOST_QUANTILES))
        return SlicedMoments(self.sample, slicing, pooled=False, second=False)

    @cached_property
    def table(self) -> Array:
        """The targets, by slice of the grid."""
        return cumulative_scores(self.grid.groups[0].shares, _MOST_SCORES)

    @cached_property
    def covariances(self) -> list[CrossCovariance]:
        (slices,) = self.grid.groups
        cross = (slices.means.T * slices.shares) @ self.table
        return [
            CrossCovariance(self.grid.rows, partial(look_up, self.table), cross, slices.whitener)
        ]

    @property
    def fewest_rows(self) -> int:
        below = self.grid.slice_sizes.cumsum()
        return int(np.minimum(below, self.sample.n - below).max())
