"""What every kind of sampling provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from .._core.caching import Cached
from .._core.matrix import Array
from .._core.ordering import RowSize, canonical_order
from .._core.resampling import Resampling
from .._core.sample import Block, MemorySample, Sample, split_by
from .folds import Folds
from .laws import Form
from .scores import AnyScores, Scores

USUAL_FOLDS = 10


class Sampling(Cached, ABC):
    """No draw or fold depends on the order of the rows, or on the units of the data."""

    by_rows: ClassVar[bool]

    def __init__(self, sample: Sample, row_size: Callable[[], RowSize]) -> None:
        """`row_size` is called only if an order of the rows is needed."""
        self.sample, self._row_size = sample, row_size

    @property
    @abstractmethod
    def units(self) -> int:
        """How many things were sampled independently."""

    @property
    @abstractmethod
    def df(self) -> float:
        """Those of a variance that is estimated from the units, for an interval's t."""

    @abstractmethod
    def quadratic_forms(
        self, blocks: Sequence[Array], scores: AnyScores, df: Sequence[float | None] = ()
    ) -> list[Form]:
        """For each tested block, n times its squared size, with the null law from the rows' scores.

        `df` is by default the block's number of entries.
        """

    def form(self, block: Array, scores: AnyScores, df: float | None = None) -> Form:
        return self.quadratic_forms([block], scores, [df])[0]

    @abstractmethod
    def squared_skewness(self, rows: Sample, basis: Array) -> float:
        """What `Form.plus_correlated` needs to know of the third moments along the basis."""

    @abstractmethod
    def flipped_sums(
        self, rows: Sample, values: Callable[[Block], Array], resampling: Resampling
    ) -> tuple[Array, Array]:
        """The weighted sums of `values`, and for each resample those over a random half."""

    @abstractmethod
    def resampled(
        self, sample: MemorySample, resampling: Resampling, default: int
    ) -> Iterator[MemorySample]:
        """Bootstrap resamples of this sample, or of one with the same rows."""

    @abstractmethod
    def resampled_sums(self, scores: Scores, resampling: Resampling, default: int) -> Array:
        """For each of those resamples, the change in the weighted sum of the scores."""

    @abstractmethod
    def noise(self, generator: np.random.Generator, z: Array, columns: int) -> Array:
        """Columns of unit variance that are unrelated to the response, and sampled as z is."""

    @abstractmethod
    def folds(self, count: int = USUAL_FOLDS, salt: int = 0) -> Folds:
        """Each `salt` gives other folds."""

    @abstractmethod
    def folds_by_response(self, count: int, salt: int) -> Folds | None:
        """The same as `folds`, if they can be had before the predictors are read."""

    @abstractmethod
    def leave_one_out(self) -> Folds:
        """A fold for each unit, with the rows brought into memory."""

    def jackknife_folds(self, count: int) -> Folds:
        """About so many, whose refits vary as the design says."""
        return self.folds(count)

    def check_enough(self, what: str) -> None:
        """Refuse where the units are too few to show how they vary, as rows never are."""

    @cached_property
    def effective_n(self) -> float:
        """Kish's sample size, which allows for the weights alone."""
        if not self.sample.layout.weighted:
            return self.sample.n
        return self.sample.n**2 / float(self.sample.reduce(lambda block: block.w @ block.w))

    @cached_property
    def by_group(self) -> list[Array]:
        """Each group's rows in the canonical order, on which every random draw of rows acts."""
        sample = self.sample.in_memory("Resampling")
        order = canonical_order(sample, self._row_size())
        return [
            order[rows] for rows in split_by(sample.rows.cells[order], len(sample.layout.groups))
        ]

    @property
    def order(self) -> Array:
        return np.concatenate(self.by_group)
