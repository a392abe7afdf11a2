"""A statistic that is referred to a chi-square. Weights count by Kish's effective sample size."""

from abc import abstractmethod
from collections.abc import Sequence

from ..._core.hypothesis import CoordinateTest, DimensionTest, Hypothesis, TestResult
from ..._core.matrix import Array
from ..._core.resampling import Resampling
from ..._fits.base import Fit


class ClassicalDimensionTest[F: Fit](DimensionTest[F]):
    name, needs_independent_rows = "classical", True

    @abstractmethod
    def test(self, null: int) -> TestResult: ...

    def __call__(self, nulls: Sequence[int], resampling: Resampling) -> list[TestResult]:
        return list(map(self.test, nulls))


class ClassicalCoordinateTest[F: Fit](CoordinateTest[F]):
    name, needs_independent_rows = "classical", True

    @abstractmethod
    def test(self, columns: Array, dimension: int | None) -> TestResult: ...

    def __call__(
        self, hypotheses: Sequence[Hypothesis], dimension: int | None, resampling: Resampling
    ) -> list[TestResult]:
        return [self.test(one.columns, dimension) for one in hypotheses]
