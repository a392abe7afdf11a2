"""What ridge SIR and sparse SIR share: standardized rows in memory, their slices, and folds."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._core.errors import SDRError
from .._core.limits import check_dense, check_magnitudes
from .._core.matrix import Array, take_rows
from .._core.moments import is_constant, mean_and_spread, with_constant
from .._core.progress import progress
from .._core.sample import MemorySample, Sample, split_by
from .._core.slicing import slice_response
from .._core.subspace import thin_svd, unit_columns
from .base import Fit, oriented
from .sliced import SlicedMethod, indicator_table, slices_detail

_CHUNK_CELLS = 2**22


@dataclass(frozen=True)
class Rows:
    """Standardized predictors X and slice scores, centred, times the roots of the rows' shares.

    Only their inner products are used, so fewer rows with the same ones can stand for the `n`.
    X is the `members` of a matrix that all the folds share, less `shift`, over `scale`.
    """

    shared: Array
    members: Array
    shift: tuple[Array, Array]  # the factors of an outer product
    scale: float
    scores: Array
    n: int

    @property
    def p(self) -> int:
        return int(self.shared.shape[1])

    def columns(self, chosen: Array | slice = slice(None)) -> Array:
        x = take_rows(self.shared[:, chosen], self.members)
        x -= np.outer(self.shift[0], self.shift[1][chosen])
        x /= self.scale
        return x

    def times(self, coefficients: Array) -> Array:
        """X times coefficients that are mostly 0."""
        chosen = np.flatnonzero(
            coefficients if coefficients.ndim == 1 else coefficients.any(axis=1)
        )
        return self.columns(chosen) @ coefficients[chosen]

    def cross(self, centered: Array) -> Array:
        """X' times vectors that are centred, and so orthogonal to the shift."""
        padded = np.zeros((len(self.shared), *centered.shape[1:]))
        padded[self.members] = centered / self.scale
        return self.shared.T @ padded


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
        # Each of ten folds keeps at most twice as many rows as columns.
        check_dense(sample, 20 * sample.p)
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

    def _weighted(self, rows: Array) -> Array:
        """Side by side: a constant, the varying predictors and the scores, as in `Rows`."""
        varying, kept = ~self.aliased, np.empty((0, 0))
        step = max(_CHUNK_CELLS // self.sample.p, 4 * self.sample.p)
        for some in np.split(rows, range(step, len(rows), step)):
            block = self.sample.rows.take(some)
            x = block.matrix.read(self.center)
            x /= self._scale
            values = with_constant(
                x if varying.all() else x[:, varying], self._table[self._cell[some]]
            )
            values *= np.sqrt(block.w / self.sample.n)[:, None]
            kept = _compact(np.vstack([kept, values]) if kept.size else values)
        return kept

    def _about_means(self, values: Array, train: Array, members: Array, n: int) -> Rows:
        """The `members` of the values, about the means of the `train` rows and on their scale."""
        constant, p = np.where(train, values[:, 0], 0), int((~self.aliased).sum())
        share = constant @ constant
        means, rows = constant @ values / share, np.flatnonzero(members)
        scores = (values[rows, p + 1 :] - values[rows, :1] * means[p + 1 :]) / np.sqrt(share)
        shift = values[rows, 0], means[1 : p + 1]
        return Rows(values[:, 1 : p + 1], rows, shift, np.sqrt(share), scores, n)

    def rows(self) -> Rows:
        values = self._weighted(np.arange(self.sample.n))
        every = np.ones(len(values), bool)
        return self._about_means(values, every, every, self.sample.n)

    def splits(self, count: int) -> Iterator[tuple[Rows, Rows]]:
        """Training and held-out rows, both about the training means and on the same scale."""
        folds = self.folds(count, salt=1)
        members = split_by(folds.codes(), folds.count)
        parts = list(map(self._weighted, members))
        fold = np.arange(folds.count).repeat(list(map(len, parts)))
        values = np.concatenate([part.T for part in parts], axis=1).T
        del parts
        for k, rows in enumerate(progress(members, folds.count, "folds")):
            train = fold != k
            yield (
                self._about_means(values, train, train, self.sample.n - len(rows)),
                self._about_means(values, train, ~train, len(rows)),
            )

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
