"""A fit whose directions are found among the whitened predictors z."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from .._core.matrix import Array
from .._core.ordering import RowSize
from .._core.sample import Sample
from .._core.scaling import Scaling
from .._core.whitening import Whitened
from .base import Fit, Method, oriented
from .index_models import IndexModels


class WhitenedFit(Fit):
    def __init__(self, method: Method, sample: Sample, whitened: Whitened) -> None:
        self.method, self.sample, self.whitened = method, sample, whitened
        self.scaling = Scaling(whitened.center, whitened.spread)
        self.aliased = np.count_nonzero(whitened.whitening.matrix, axis=1) == 0

    @abstractmethod
    def white_basis(self, dimension: int) -> Array:
        """An orthonormal basis in z."""

    def basis(self, dimension: int) -> Array:
        white = self.white_basis(dimension)
        correlation = white.T @ self.whitened.trend
        return oriented(self.whitened.whitening.matrix @ white, correlation, self.scaling.spread)

    def constraints(self, columns: Array) -> Array:
        """Vectors in z to which a direction is orthogonal when it leaves out these columns."""
        return np.asarray(self.whitened.whitening.matrix[columns].T)

    def index_space(self) -> Array:
        return self.whitened.loadings.T

    def row_size(self) -> RowSize:
        return self.whitened.size()

    @cached_property
    def index_models(self) -> IndexModels:
        return IndexModels(self.sample, self.whitened, self.method.visible, self.white_basis)
