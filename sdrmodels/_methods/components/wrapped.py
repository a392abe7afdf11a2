"""A fit that rests on a linear model of components, which may differ by dimension."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

from ..._core.matrix import Array
from ..._core.sample import Sample
from ..._fits.base import Fit, Method, Reduction


class WrappedFit(Fit):
    def __init__(self, method: Method, sample: Sample, inner: Fit) -> None:
        self.method, self.sample, self.inner = method, sample, inner
        self.scaling, self.aliased = inner.scaling, inner.aliased
        self.max_dimension = inner.max_dimension

    @abstractmethod
    def at(self, dimension: int) -> Any:
        """The `ComponentFit` behind a result of this dimension."""

    def attainable(self, dimension: int) -> int:
        return int(self.at(min(dimension, self.max_dimension)).attainable(dimension))

    def basis(self, dimension: int) -> Array:
        return self.at(dimension).basis(dimension)

    def reduction(self, dimension: int) -> Reduction:
        return self.at(dimension).reduction(dimension)

    def troubles(self, dimension: int) -> Iterable[str]:
        return self.at(dimension).troubles(dimension)

    def distances(self, dimension: int) -> Any:
        return self.at(dimension).distances(dimension)
