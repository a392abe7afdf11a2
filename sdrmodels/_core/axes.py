"""The principal axes of a covariance or Gram matrix, and whitening along them."""

from typing import NamedTuple

import numpy as np

from .matrix import Array


class Axes(NamedTuple):
    """M = V diag(values) V', with the values ascending and none below 0."""

    values: Array
    vectors: Array

    @classmethod
    def of(cls, matrix: Array) -> Axes:
        values, vectors = np.linalg.eigh(matrix)
        return cls(np.maximum(values, 0), vectors)

    def descending(self) -> Axes:
        return Axes(self.values[::-1], self.vectors[:, ::-1])

    def above(self, least: float, relative: bool = False) -> Axes:
        """Without the axes whose value is at most `least`, or that share of the largest."""
        kept = self.values > least * (self.values.max() if relative else 1)
        return Axes(self.values[kept], self.vectors[:, kept])

    def floored(self, least: float) -> Axes:
        return Axes(np.maximum(self.values, least), self.vectors)

    @property
    def complete(self) -> bool:
        return len(self.values) == len(self.vectors)

    @property
    def root(self) -> Array:
        """R with RR' = M."""
        return self.vectors * np.sqrt(self.values)

    @property
    def whitener(self) -> Array:
        """W with W'MW = I."""
        return self.vectors / np.sqrt(self.values)

    @property
    def symmetric_whitener(self) -> Array:
        """M^(-1/2), which is unique even where the values tie."""
        return self.whitener @ self.vectors.T
