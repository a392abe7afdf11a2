"""The test that the slices' slopes have rank m: that G'KP is 0.

G and P are the kernel's left and right singular vectors after the first m.
"""

from collections.abc import Sequence

import numpy as np

from ..._core.hypothesis import DimensionTest, TestResult
from ..._core.resampling import Resampling
from ..._core.subspace import complement
from ..._fits.hazards.fit import HazardFit
from ..._fits.hazards.regressions import HazardRegressions
from .scores import Tested, forms


class HazardRankTest(DimensionTest[HazardFit]):
    name = "robust"

    def model(self, null: int) -> HazardRegressions:
        return self.fit.regressions

    def __call__(self, nulls: Sequence[int], resampling: Resampling) -> list[TestResult]:
        return [self._test(null) for null in nulls]

    def _test(self, null: int) -> TestResult:
        model = self.model(null)
        left, _, right = np.linalg.svd(model.kernel.values)
        constraints = complement(model.root @ left[:, :null])
        slopes = model.kernel.along(left[:, null:])
        if null == 0 and not self.fit.sampling.by_rows:
            # Cox's fit takes too much from the residuals of a few clusters.
            model = model.anchored_without(constraints)
            slopes, _ = model.tested(constraints)
        (form,) = forms(self.fit, model, [Tested(slopes, right[null:].T, constraints)])
        return form.test()


class CurvedHazardRankTest(HazardRankTest):
    """The hazard may bend in the null's indices."""

    name = "semiparametric"

    def model(self, null: int) -> HazardRegressions:
        return self.fit.curved(null)
