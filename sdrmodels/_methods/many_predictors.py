"""What ridge SIR and sparse SIR share: standardized rows in memory, their slices, and folds."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._core.errors import SDRError
from .._core.matrix import Array
from .._core.moments import is_constant, mean_and_spread
from .._core.sample import MemorySample, Sample
from .._core.slicing import slice_response
from .._core.whitening import check_dense, check_finite
from .base import Fit, oriented
from .sliced import SlicedMethod, indicator_table, slices_detail


@dataclass(frozen=True)
class Rows:
    """Standardized predictors and slice scores, centred, times the roots of the rows' shares."""

    x: Array
    scores: Array


class PenalizedFit(Fit):
    selection = "cv"
    needs_linearity = True
    instead_of_tests = (
        "the asymptotic laws do not hold under a penalty. Use select_dimension('cv') and "
        "bootstrap()."
    )

    slice_sizes: Array
    _basis: Array

    def __init__(self, method: SlicedMethod, sample: Sample) -> None:
        name = method.about.name
        if len(sample.layout.groups) > 1:
            raise SDRError(f"{name} does not take groups. Add the group as a predictor instead.")
        check_dense(sample)
        self.method, self.sample = method, sample.in_memory(name)
        self.center, self.spread = mean_and_spread(sample, lambda block: block.x)
        check_finite(self.spread)
        self.aliased = is_constant(self.center, self.spread)
        if self.aliased.all():
            raise SDRError("Every predictor is constant.")
        self._scale = np.where(self.aliased, np.inf, self.spread)
        self._cell = slice_response(sample, method.slices)(self.sample.rows).cells
        self.slice_sizes = np.bincount(self._cell)

    def rows(self) -> Rows:
        block = self.sample.in_memory("").rows
        table = indicator_table(np.bincount(self._cell, block.w) / len(block))
        root = np.sqrt(block.w / len(block))[:, None]
        return Rows(block.matrix.read(self.center) / self._scale * root, table[self._cell] * root)

    def splits(self, rows: Rows, count: int) -> Iterator[tuple[Rows, Rows]]:
        """Training and held-out rows, both about the training means and on the same scale."""
        sample = self.sample.in_memory("")
        fold, root = self.folds(count, salt=1).codes(), np.sqrt(sample.rows.w / sample.n)
        for k in range(fold.max() + 1):
            train = fold != k
            share = root[train] @ root[train]
            x, scores = (
                (v - np.outer(root, root[train] @ v[train] / share)) / np.sqrt(share)
                for v in (rows.x, rows.scores)
            )
            yield Rows(x[train], scores[train]), Rows(x[~train], scores[~train])

    def finish(self, rows: Rows, coefficients: Array, eigenvalues: Array) -> None:
        block = self.sample.in_memory("").rows
        y = block.y[:, 0] - block.w @ block.y[:, 0] / len(block)
        indices, y = rows.x @ coefficients, y * np.sqrt(block.w)
        correlation = (
            y @ indices / np.maximum(np.linalg.norm(y) * np.linalg.norm(indices, axis=0), 1e-300)
        )
        self._basis = oriented(coefficients / self._scale[:, None], correlation, self.spread)
        self.eigenvalues, self.max_dimension = eigenvalues, coefficients.shape[1]

    @cached_property
    def stand_in(self) -> Fit:
        """On the slices' ranks and their squares.

        The response's own squared error is decided by its extremes, and blind to its variance.
        """
        sample, count = self.sample.in_memory(""), len(self.slice_sizes)
        if sample.layout.classes or sample.layout.responses > 1:
            return self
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
