"""The test that some columns have no slope in any slice of time: that A'K is 0.

Given the dimension d it is A'KQ, for the kernel's first d right singular vectors Q.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._core.caching import Cached, remembered
from ..._core.hypothesis import ALPHA, CoordinateTest, Hypothesis, TestResult
from ..._core.matrix import Array
from ..._core.progress import progress
from ..._core.resampling import Resampling
from ..._core.slicing import FEW_ROWS, balanced_cuts
from ..._core.subspace import unit_columns
from ..._fits.hazards.curves import with_curves
from ..._fits.hazards.fit import HazardFit
from ..._fits.hazards.regressions import HazardRegressions
from ..._sampling.laws import weighted_chi2_test, with_pvalue
from .dimension import CurvedHazardRankTest, HazardRankTest
from .scores import Tested, forms

# A d-th direction with a larger p-value may be noise, and Q would then be chosen by the very noise
# that it tests. The test is then the marginal one.
_CLEAR = 0.002
# Slopes also change inside a slice. Where it has the events, it is fitted in so many parts.
_MOST_PARTS, _EVENTS_A_PART = 3, 200


class HazardCoordinateTest(Cached, CoordinateTest[HazardFit]):
    name = "robust"
    rank_test: type[HazardRankTest] = HazardRankTest

    def model(self, dimension: int | None, bundled: tuple[int, ...]) -> HazardRegressions:
        return self.fit.regressions

    def in_parts(self, model: HazardRegressions) -> HazardRegressions:
        return model

    def rank(self, null: int) -> TestResult:
        test = self.fit.once(self.rank_test)
        test.known.extend(test(range(len(test.known), null + 1), Resampling()))
        return test.known[null]

    def __call__(
        self, hypotheses: Sequence[Hypothesis], dimension: int | None, resampling: Resampling
    ) -> list[TestResult]:
        fit, whole = self.fit, self.model(dimension, hypotheses[0].bundled)
        model = self.in_parts(whole)
        # Orthonormal columns that sum the parts of each slice.
        owner = whole.edges.searchsorted(np.append(model.edges, np.inf))
        mix = (
            np.eye(len(whole.shares))[owner] * np.sqrt(model.shares / whole.shares[owner])[:, None]
        )
        if dimension and self.rank(dimension - 1).evidence < _CLEAR:
            mix = mix @ np.linalg.svd(whole.kernel.values, full_matrices=False)[2][:dimension].T
        each = [np.linalg.qr(fit.whitened.whitening.matrix[one.columns].T)[0] for one in hypotheses]
        if fit.sampling.by_rows:
            found = self._tests(model, each, mix)
        else:
            # Cox's fit of a term takes too much from the residuals of a few clusters.
            terms = progress(each, len(each), "terms")
            found = [self._tests(model.anchored_without(one), [one], mix)[0] for one in terms]
        for k, hypothesis in enumerate(hypotheses):
            if fit.fewest_events(hypothesis.columns) < FEW_ROWS:
                both = found[k], _by_expected_events(model, each[k], mix)
                found[k] = max(both, key=lambda test: test.pvalue)
        return found

    def _tests(self, model: HazardRegressions, each: list[Array], mix: Array) -> list[TestResult]:
        tested = [Tested(model.tested(one)[0], mix, one) for one in each]
        return [form.test() for form in forms(self.fit, model, tested)]


class CurvedHazardCoordinateTest(HazardCoordinateTest):
    """The hazard may bend in the indices, and in each numeric column that is a term by itself."""

    name, rank_test = "semiparametric", CurvedHazardRankTest

    @remembered
    def model(self, dimension: int | None, bundled: tuple[int, ...]) -> HazardRegressions:
        """By default the indices are as many as the tests of the dimension find."""
        fit, top = self.fit, self.fit.max_dimension
        indices = dimension or next((m for m in range(1, top) if self.rank(m).pvalue > ALPHA), top)
        columns = unit_columns(
            np.delete(fit.whitened.loadings, [*bundled, *fit.aliased.nonzero()[0]], axis=0).T
        )
        return with_curves(fit.curved(indices), list(columns.T[:, :, None]))

    def in_parts(self, model: HazardRegressions) -> HazardRegressions:
        counts = np.clip(self.fit.slice_sizes // _EVENTS_A_PART, 1, _MOST_PARTS)
        if counts.max() == 1:
            return model
        each = zip(model.slices, counts.tolist(), strict=True)
        cuts = [balanced_cuts(one.risk.times, one.risk.d, count) for one, count in each]
        return replace(model, edges=np.sort(np.concatenate([model.edges, *cuts])))


def _by_expected_events(model: HazardRegressions, constraints: Array, mix: Array) -> TestResult:
    """Cox's score test, whose variance counts the events that the null expects.

    The rows' scores cannot: a level that has no event by chance would seem surely immune.
    """
    slopes, covariances = model.anchored_without(constraints).tested(constraints)
    block = slopes.values @ mix
    covariance = np.einsum("sab,st,su->atbu", covariances, mix, mix).reshape(block.size, -1)
    found = weighted_chi2_test(np.vdot(block, block), np.linalg.eigvalsh(covariance), 1)
    return with_pvalue(block.size, found.pvalue)
