"""The fitter of IRE: SIR's kernel, approximated at a lower rank with optimal weights."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._core.caching import remembered
from .._core.errors import TooFewRowsError
from .._core.matrix import Array
from .._core.moments import project, row_products
from .._core.sample import Block
from .._core.subspace import complement, orthonormal
from .base import Method
from .discrepancy import Discrepancy
from .index_models import IndexModels
from .slices import SlicedMoments
from .spectral import CrossCovariance, SpectralFit
from .whitened import WhitenedFit

_SINGULAR = 1e-5  # a residual standard deviation among moments whose own are near 1


class Solution(NamedTuple):
    discrepancy: Discrepancy
    basis: Array
    value: float


class DiscrepancyFit(WhitenedFit):
    """The eigenvalues are those of the `spectral` fit, whose subspace it estimates better."""

    def __init__(self, method: Method, spectral: SpectralFit[SlicedMoments]) -> None:
        super().__init__(method, spectral.sample, spectral.whitened)
        self.spectral = spectral
        self.max_dimension, self.slice_sizes = spectral.max_dimension, spectral.slice_sizes
        if self.max_dimension > 1:
            self.first_stage  # noqa: B018 (a singular weight matrix is refused at once)

    @property
    def eigenvalues(self) -> Array:
        return self.spectral.eigenvalues

    def _discrepancy(self, basis: Array | None) -> Discrepancy:
        """Weights from the residuals on `basis`, or on all the predictors."""
        p, columns = self.spectral.kernel.shape
        groups = self.spectral.moments.covariances
        precision, start = np.zeros((columns * p, columns * p)), 0
        for group in groups:
            slopes = group.cross
            if basis is not None:
                own = orthonormal(np.linalg.solve(group.whitener, basis))
                slopes = own @ (own.T @ slopes)
            stop = start + slopes.size
            precision[start:stop, start:stop] = _precision(group, slopes)
            start = stop
        target = np.hstack([group.whitener @ group.kernel.kernel for group in groups])
        return Discrepancy(target, precision)

    @cached_property
    def first_stage(self) -> Discrepancy:
        return self._discrepancy(None)

    @remembered
    def solution(self, dimension: int) -> Solution:
        """In two steps: the second takes its weights from the first's basis."""
        basis, _ = self.first_stage.minimize(self.spectral.spectrum.vectors[:, :dimension])
        discrepancy = self._discrepancy(basis)
        return Solution(discrepancy, *discrepancy.minimize(basis))

    def white_basis(self, dimension: int) -> Array:
        """The fitted subspace; each direction is the best single one that is left in it."""
        if self.max_dimension == 1 or dimension == 0:
            return self.spectral.spectrum.vectors[:, :dimension]
        discrepancy, space, _ = self.solution(dimension)
        ordered = []
        while space.shape[1] > 1:
            inside, _ = discrepancy.restricted(space)
            best, _ = inside.minimize(np.linalg.svd(inside.target)[0][:, :1])
            ordered.append(space @ best)
            space = space @ complement(best)
        return np.hstack([*ordered, space])

    @property
    def index_models(self) -> IndexModels:
        return self.spectral.index_models

    def details(self) -> list[tuple[str, str]]:
        return self.spectral.details()

    def notes(self, dimension: int) -> Iterable[str]:
        return self.spectral.moments.notes(self, dimension)


def _precision(group: CrossCovariance, slopes: Array) -> Array:
    targets, whitener = group.targets, group.whitener

    def summarize(block: Block) -> tuple[Array, Array]:
        z = block.x
        g = row_products(targets(block) - project(z, slopes), project(z, whitener))
        rooted = block.weigh(g, 0.5)
        return block.w @ g, rooted.T @ rooted

    mean, second = (total / group.rows.n for total in group.rows.reduce(summarize, slopes.size))
    covariance = second - np.outer(mean, mean)
    try:
        if (
            group.rows.n > slopes.size + 1
            and np.linalg.cholesky(covariance).diagonal().min() > _SINGULAR
        ):
            return np.linalg.inv(covariance)
    except np.linalg.LinAlgError:
        pass
    raise TooFewRowsError(
        f"ire's weight matrix is singular: it estimates the covariance of {slopes.size:,} moments "
        f"from {group.rows.n:,} rows. Every slice needs more rows than predictors, and every "
        "predictor must vary in it. Use fewer slices or predictors, or sir."
    )
