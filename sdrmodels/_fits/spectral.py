"""The one fitter for methods that decompose a kernel matrix M = KK' of the whitened predictors.

A method gives K and the moments that it is made of. The directions are M's leading eigenvectors.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._core.axes import Axes
from .._core.caching import Cached, remembered
from .._core.matrix import Array
from .._core.sample import Block, Sample
from .._core.subspace import complement
from .._core.whitening import Whitened
from .base import Fit, Method
from .groups import OwnKernel, common_basis
from .whitened import WhitenedFit


@dataclass(frozen=True)
class CrossCovariance:
    """cov(z, targets) in rows that are whitened by themselves: the whole sample, or one group.

    `targets` are centred functions of the response. The symmetric `whitener` takes the pooled z
    to these rows' own.
    """

    rows: Sample
    targets: Callable[[Block], Array]
    cross: Array
    whitener: Array
    share: float = 1.0
    means_fitted: int = 1

    def own(self, tested: Array) -> Array:
        """In the rows' own z, an orthonormal basis of constraints stated in the pooled z."""
        own = self.whitener @ tested
        return own / np.linalg.norm(own) if own.shape[1] == 1 else np.linalg.qr(own)[0]

    def split(self, inactive: Array) -> tuple[Array, Array]:
        """The rows' own bases of the active and the inactive directions."""
        own = self.own(inactive)
        return complement(own), own

    @property
    def kernel(self) -> OwnKernel:
        return OwnKernel(np.sqrt(self.share) * self.cross, self.whitener)


class Moments(Cached, ABC):
    """The moments of z with functions of the response, which kernels and tests are made of."""

    whitened: Whitened
    slice_sizes: Array | None = None

    @cached_property
    def rows(self) -> Sample:
        """The sample with z for x."""
        return self.whitened.rows()

    @property
    @abstractmethod
    def covariances(self) -> list[CrossCovariance]:
        """One for each set of rows that is whitened by itself."""

    @property
    @abstractmethod
    def fewest_rows(self) -> int:
        """The fewest rows on which one of the targets rests."""

    def details(self, method: Method) -> list[tuple[str, str]]:
        return []

    def notes(self, fit: Fit, dimension: int) -> Iterable[str]:
        return ()


class Spectrum(NamedTuple):
    """All of M's eigenvalues, largest first, and at least its leading eigenvectors."""

    values: Array
    vectors: Array

    @classmethod
    def of(cls, kernel: Array) -> Spectrum:
        p, columns = kernel.shape
        if columns > 2 * p:
            return cls(*Axes.of(kernel @ kernel.T).descending())
        vectors, values, _ = np.linalg.svd(kernel, full_matrices=False)
        return cls(np.concatenate([values**2, np.zeros(p - len(values))]), vectors)

    def completed(self) -> Spectrum:
        """With a full basis of z."""
        if self.vectors.shape[1] == len(self.vectors):
            return self
        return Spectrum(self.values, np.hstack([self.vectors, complement(self.vectors)]))


class SpectralFit[M: Moments](WhitenedFit):
    def __init__(
        self,
        method: Method,
        sample: Sample,
        moments: M,
        kernel: Array,
        *,
        spectrum: Spectrum | None = None,
        eigenvalues: Array | None = None,
        groups: Sequence[OwnKernel] = (),
    ) -> None:
        """A method may know its `spectrum` already, and may report other `eigenvalues`.

        `groups` are the parts of the kernel, where each has its own metric.
        """
        super().__init__(method, sample, moments.whitened)
        self.moments, self.kernel, self._groups = moments, kernel, groups
        self.spectrum = spectrum or Spectrum.of(kernel)
        self._eigenvalues = self.spectrum.values if eigenvalues is None else eigenvalues
        self.max_dimension, self.slice_sizes = min(kernel.shape), moments.slice_sizes

    @property
    def spectral(self) -> Self:
        """Tests and selectors of a spectrum ask for this, so that IRE can hand them SIR's."""
        return self

    @property
    def eigenvalues(self) -> Array:
        return self._eigenvalues

    @remembered
    def white_basis(self, dimension: int) -> Array:
        if any(group.noisy for group in self._groups):
            return common_basis(self._groups, dimension)
        return untied(self.spectrum.vectors, self.eigenvalues, dimension)[:, :dimension]

    def z_from(self, other: WhitenedFit) -> Array:
        """This fit's z as a linear function of another's."""
        return other.whitened.loadings.T @ self.whitened.whitening.matrix

    def own_basis(self, other: SpectralFit[Any], white: Array) -> Array:
        """Vectors in another fit's z, as the start of an orthonormal basis of this one's."""
        if other is self:
            return white
        return np.linalg.qr(other.z_from(self) @ white, "complete")[0]

    def details(self) -> list[tuple[str, str]]:
        return self.moments.details(self.method)

    def notes(self, dimension: int) -> Iterable[str]:
        return self.moments.notes(self, dimension)


def untied(vectors: Array, values: Array, count: int) -> Array:
    """Where eigenvalues tie, as in a balanced design, a basis that rounding does not pick."""
    values = values[: vectors.shape[1]]
    tied = np.abs(values[1:] - values[:-1]) <= 1e-10 * np.abs(values[1:]) + 1e-24 * abs(values[0])
    if not tied[:count].any():
        return vectors
    vectors, ruler = vectors.copy(), np.sqrt(np.arange(2, len(vectors) + 2))
    for run in np.split(np.arange(len(values)), np.flatnonzero(~tied) + 1):
        vectors[:, run] @= np.linalg.eigh(vectors[:, run].T * ruler @ vectors[:, run])[1]
    return vectors
