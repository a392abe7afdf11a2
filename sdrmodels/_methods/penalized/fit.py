"""What ridge SIR and sparse SIR share."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._core.matrix import Array
from ..._core.sample import MemorySample, Sample
from ..._core.slicing import Slices
from ..._core.subspace import unit_columns
from ..._fits.base import Fit, Method, Reduction, oriented
from ..._fits.slices import slices_detail
from ..._inference.selectors.validation import CrossValidation
from ..._responses.rank_scores import quadratic_scores
from .rows import ScaledRows, SlicedRows

# The penalty is tuned on other folds than those that then choose the dimension.
_TUNING_SALT = 1


def _on_scores(fit: PenalizedFit) -> Fit | None:
    """On the slices' ranks and their squares, which the response's extremes cannot decide."""
    response = fit.response
    if not response.is_numeric or response.outputs > 1:
        return None
    scores = quadratic_scores(fit.slice_sizes)[fit.rows.cell]
    sample = MemorySample.of(
        replace(fit.sample.rows, y=scores), clusters=fit.sample.layout.clusters
    )
    return fit.with_same_penalty(replace(fit.method, slices=[len(fit.slice_sizes), 2]), sample)


@dataclass(frozen=True)
class PenalizedMethod(Method):
    slices: Slices = None

    selectors = (CrossValidation(on_scores=_on_scores),)
    instead_of_tests = (
        "the asymptotic laws do not hold under a penalty. Use select_dimension('cv') and "
        "bootstrap()."
    )
    needs_linearity = True
    distributed, takes_wide = False, True


class PenalizedFit(Fit):
    method: PenalizedMethod
    sample: MemorySample
    slice_sizes: Array

    def __init__(self, method: PenalizedMethod, sample: Sample) -> None:
        self.method, self.rows = method, SlicedRows(sample, method.slices, method.about.name)
        self.sample, self.scaling = self.rows.sample, self.rows.scaling
        self.aliased, self.slice_sizes = self.scaling.constant, np.bincount(self.rows.cell)
        coefficients, self._eigenvalues, self.max_dimension = self.solve()
        self._basis = self._signed_basis(coefficients)

    @abstractmethod
    def solve(self) -> tuple[Array, Array, int]:
        """Coefficients of the varying columns, their eigenvalues, and the `max_dimension`."""

    @abstractmethod
    def with_same_penalty(self, method: Any, sample: Sample) -> Self: ...

    def refit(self, sample: Sample) -> Self:
        return self.with_same_penalty(self.method, sample)

    def tuning_splits(self, count: int) -> Iterator[tuple[ScaledRows, ScaledRows]]:
        return self.rows.splits(self.sampling.folds(count, _TUNING_SALT))

    def _signed_basis(self, coefficients: Array) -> Array:
        block, scaling = self.sample.rows, self.scaling
        basis = np.zeros((self.sample.p, coefficients.shape[1]))
        basis[~self.aliased] = coefficients / scaling.spread[~self.aliased, None]
        y = self.response.orientation(block)
        indices = self.sample.collect(Reduction(scaling.center, basis))
        y, indices = (
            unit_columns(block.weigh(one, 0.5)) for one in (y - block.w @ y / len(y), indices)
        )
        return oriented(basis, y[:, 0] @ indices, scaling.spread)

    @property
    def eigenvalues(self) -> Array:
        return self._eigenvalues

    def basis(self, dimension: int) -> Array:
        return self._basis[:, :dimension]

    def details(self) -> list[tuple[str, str]]:
        return [slices_detail(self.slice_sizes)]
