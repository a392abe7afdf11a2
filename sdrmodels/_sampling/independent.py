"""Rows that were sampled independently, within the groups if there are any."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from .._core.caching import Cached, remembered
from .._core.matrix import Array
from .._core.moments import project, row_squares, squared_norms
from .._core.ordering import RowSize, canonical_order
from .._core.resampling import Resampling, usual_count
from .._core.sample import Block, Sample, split_by
from .column_traces import column_cumulants
from .folds import Folds, make_folds
from .laws import QuadraticForm
from .scores import AnyScores, ColumnScores, GroupedScores, Scores, SlicedScores
from .sign_flips import flipped_by_value, flipped_in_order
from .sliced_traces import sliced_cumulants
from .traces import dense_cumulants, grouped_cumulants

USUAL_FOLDS = 10


class Independent(Cached):
    """No draw or fold depends on the order of the rows, or on the units of the data."""

    def __init__(self, sample: Sample, row_size: Callable[[], RowSize]) -> None:
        self.sample, self._row_size = sample, row_size

    def quadratic_forms(
        self, blocks: Sequence[Array], scores: AnyScores, df: Sequence[float | None] = ()
    ) -> list[QuadraticForm]:
        """For each tested block, n times its squared size, with the null law from the rows' scores.

        `df` is by default the block's number of entries.
        """
        match scores:
            case SlicedScores():
                laws = sliced_cumulants(scores)
            case ColumnScores():
                laws = column_cumulants(scores)
            case GroupedScores():
                laws = [grouped_cumulants(scores)]
            case Scores():
                laws = dense_cumulants(scores)
        return [
            QuadraticForm(scores.n * float(np.vdot(block, block)), own or block.size, *law)
            for block, own, law in zip(blocks, df or [None] * len(blocks), laws, strict=True)
        ]

    def form(self, block: Array, scores: AnyScores, df: float | None = None) -> QuadraticForm:
        return self.quadratic_forms([block], scores, [df])[0]

    def wild_bootstrap(self, scores: Scores, case: int, resampling: Resampling) -> Array:
        """The statistic under random signs of the scores, which are in the canonical `order`."""
        return squared_norms(flipped_in_order(scores, case, resampling)) / scores.n

    def flipped_sums(
        self, rows: Sample, values: Callable[[Block], Array], resampling: Resampling
    ) -> tuple[Array, Array]:
        """The weighted sums of `values`, and for each resample those over a random half."""
        return flipped_by_value(rows, values, self._row_size(), resampling)

    def squared_skewness(self, rows: Sample, basis: Array) -> float:
        """Half the squared size of the third moments along the basis, less each unit's own part."""

        def summarize(block: Block) -> tuple[Array, float]:
            w = project(block.x, basis)
            return block.weigh(w, 2).T @ row_squares(w), block.w**4 @ squared_norms(w) ** 3

        third, own = rows.reduce(summarize, basis.shape[1] ** 2 // 2)
        return max(float(np.vdot(third, third) - own), 0) / 2 / rows.n**2

    @cached_property
    def effective_n(self) -> float:
        """Kish's sample size, with which classical tests allow for weights."""
        if not self.sample.layout.weighted:
            return self.sample.n
        return self.sample.n**2 / float(self.sample.reduce(lambda block: block.w @ block.w))

    @cached_property
    def strata(self) -> list[Array]:
        """Each group's rows in the canonical order, on which every random draw acts."""
        sample = self.sample.in_memory("Resampling")
        order = canonical_order(sample, self._row_size())
        return [
            order[rows] for rows in split_by(sample.rows.cells[order], len(sample.layout.groups))
        ]

    @property
    def order(self) -> Array:
        return np.concatenate(self.strata)

    def resamples(self, resampling: Resampling, default: int) -> Iterator[Array]:
        """For each bootstrap resample, the row that takes each row's place."""
        for generator in resampling.repeat(default, "bootstrap"):
            yield self._in_place([generator.choice(rows, len(rows)) for rows in self.strata])

    def permutations(self, resampling: Resampling, default: int | None = None) -> Iterator[Array]:
        """The same without replacement; by default as many as a test takes."""
        for generator in resampling.repeat(default or usual_count(self.sample.n), "permutations"):
            yield self._in_place([generator.permutation(rows) for rows in self.strata])

    def _in_place(self, drawn: list[Array]) -> Array:
        rows = np.empty(self.sample.n, np.intp)
        for places, own in zip(self.strata, drawn, strict=True):
            rows[places] = own
        return rows

    @remembered
    def folds_by_response(self, count: int, salt: int) -> Folds | None:
        """The same as `folds` before the predictors are read; None if the response is tied."""
        return make_folds(self.sample, count, None, salt)

    def folds(self, count: int = USUAL_FOLDS, salt: int = 0) -> Folds:
        """Each `salt` gives other folds."""
        return self._folds(count, salt)

    def leave_one_out(self) -> Folds:
        """A fold for each unit, with the rows brought into memory."""
        return Folds.labelled(self.sample.gathered(), np.arange(self.sample.n))

    @remembered
    def _folds(self, count: int, salt: int) -> Folds:
        if count >= self.sample.n:
            return Folds.labelled(self.sample, np.arange(self.sample.n))
        folds = self.folds_by_response(count, salt)
        folds = folds or make_folds(self.sample, count, self._row_size(), salt)
        assert folds is not None
        return folds
