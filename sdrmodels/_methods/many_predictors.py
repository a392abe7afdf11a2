"""What ridge SIR and sparse SIR share: standardized rows in memory, their slices, and folds."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._core.errors import SDRError
from .._core.limits import check_magnitudes
from .._core.matrix import Array
from .._core.moments import is_constant, mean_and_spread, with_constant
from .._core.sample import MemorySample, Sample, split_by
from .._core.slicing import slice_response
from .._core.subspace import thin_svd, unit_columns
from .._core.whitening import check_dense
from .base import Fit, oriented
from .sliced import SlicedMethod, indicator_table, slices_detail


@dataclass(frozen=True)
class Rows:
    """Standardized predictors and slice scores, centred, times the roots of the rows' shares.

    Only their inner products are used, so fewer rows with the same ones can stand for the `n`.
    """

    x: Array
    scores: Array
    n: int


def _compact(rows: Array) -> Array:
    """No more rows than columns, with the same inner products."""
    if len(rows) <= 2 * rows.shape[1]:
        return rows
    _, values, axes = thin_svd(rows, 1e-13)
    return values[:, None] * axes


class PenalizedFit(Fit):
    selection = "cv"
    needs_linearity = True
    instead_of_tests = (
        "the asymptotic laws do not hold under a penalty. Use select_dimension('cv') and "
        "bootstrap()."
    )

    sample: MemorySample
    slice_sizes: Array
    _basis: Array

    def __init__(self, method: SlicedMethod, sample: Sample) -> None:
        name = method.about.name
        if len(sample.layout.groups) > 1:
            raise SDRError(f"{name} does not take groups. Add the group as a predictor instead.")
        check_dense(sample)
        self.method, self.sample = method, sample.in_memory(name)
        self.center, self.spread = mean_and_spread(sample, lambda block: block.x)
        check_magnitudes(sample, self.spread)
        self.aliased = is_constant(self.center, self.spread)
        if self.aliased.all():
            raise SDRError("Every predictor is constant.")
        self._scale = np.where(self.aliased, np.inf, self.spread)
        self._cell = slice_response(sample, method.slices)(self.sample.rows).cells
        self.slice_sizes = np.bincount(self._cell)
        self._table = indicator_table(np.bincount(self._cell, self.sample.rows.w) / sample.n)

    def _weighted(self, rows: Array | slice) -> Array:
        """Side by side: a constant, the predictors and the scores, as in `Rows`."""
        n, block = self.sample.n, self.sample.rows.take(rows)
        x, scores = block.matrix.read(self.center) / self._scale, self._table[self._cell[rows]]
        x = x[:, ~self.aliased] if self.aliased.any() else x
        return _compact(block.weigh(with_constant(x, scores), 0.5) / np.sqrt(n))

    def _as_rows(self, values: Array, n: int) -> Rows:
        x, scores = np.split(values[:, 1:], [(~self.aliased).sum()], axis=1)
        return Rows(np.asfortranarray(x), scores, n)

    def rows(self) -> Rows:
        return self._as_rows(self._weighted(slice(None)), self.sample.n)

    def splits(self, count: int) -> Iterator[tuple[Rows, Rows]]:
        """Training and held-out rows, both about the training means and on the same scale."""
        folds = self.folds(count, salt=1)
        members = split_by(folds.codes(), folds.count)
        parts = list(map(self._weighted, members))
        for k, rows in enumerate(members):
            train = _compact(np.vstack(parts[:k] + parts[k + 1 :]))
            share = train[:, 0] @ train[:, 0]
            means = train[:, 0] @ train / share
            train, test = ((one - one[:, :1] * means) / np.sqrt(share) for one in (train, parts[k]))
            yield self._as_rows(train, self.sample.n - len(rows)), self._as_rows(test, len(rows))

    def finish(self, coefficients: Array, eigenvalues: Array) -> None:
        """`coefficients` are of the columns of `Rows`, which leave out the constant ones."""
        block, basis = self.sample.rows, np.zeros((self.sample.p, coefficients.shape[1]))
        basis[~self.aliased] = coefficients / self._scale[~self.aliased, None]
        y = block.y[:, :1] - block.w @ block.y[:, :1] / len(block)
        indices = self.sample.collect(lambda part: part.matrix.read(self.center) @ basis)
        y, indices = (unit_columns(block.weigh(one, 0.5)) for one in (y, indices))
        self._basis = oriented(basis, y[:, 0] @ indices, self.spread)
        self.eigenvalues, self.max_dimension = eigenvalues, coefficients.shape[1]

    @cached_property
    def stand_in(self) -> Fit | None:
        """On the slices' ranks and their squares.

        The response's own squared error is decided by its extremes, and blind to its variance.
        """
        sample, count = self.sample, len(self.slice_sizes)
        if sample.layout.classes or sample.layout.responses > 1:
            return None
        rank = (self._cell - (count - 1) / 2) / self._cell.std()
        scores = np.column_stack([rank, rank**2])
        ranked = copy(self)
        ranked.sample = MemorySample.of(replace(sample.rows, y=scores))
        ranked.method = replace(self.method, slices=[count, 2])
        return ranked

    def basis(self, dimension: int) -> Array:
        return self._basis[:, :dimension]

    def details(self) -> list[tuple[str, str]]:
        return [slices_detail(self.slice_sizes)]
