"""The robust test of a dimension: a block that is 0 under the null, and the law of its size."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from ..._core.hypothesis import DimensionTest, TestResult
from ..._core.progress import progress
from ..._core.resampling import Resampling
from ..._fits.spectral import Moments, SpectralFit
from ..._sampling.laws import Form
from .base import RobustTest


class RobustDimensionTest[M: Moments](RobustTest[M], DimensionTest[SpectralFit[M]]):
    @abstractmethod
    def form(self, null: int) -> Form: ...

    def quadratic_forms(self, nulls: Sequence[int]) -> list[Form]:
        return [self.form(null) for null in progress(nulls, len(nulls), "dimensions")]

    def __call__(self, nulls: Sequence[int], resampling: Resampling) -> list[TestResult]:
        self.check_size()
        return [form.test() for form in self.quadratic_forms(nulls)]

    def df(self, null: int) -> float:
        """The restrictions in a rank: (p - m)(c - m), for c targets."""
        targets = sum(one.cross.shape[1] for one in self.fit.moments.covariances)
        return (self.fit.whitened.rank - null) * (targets - null)


def robust_dimension_test(fit: SpectralFit[Any]) -> RobustDimensionTest[Any]:
    """The fit's robust test, whose df and basis the other kinds share."""
    robust = (one for one in fit.method.dimension_tests if issubclass(one, RobustDimensionTest))
    return fit.once(next(robust))
