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
# A term is also significant if its own curve is, as a U-shaped effect has no slope. The curve was
# chosen by the data, and its p-value counts so many times over: 5% becomes 5.5% at the most.
_CURVES_COST = 10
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
        curves = {
            k: own for k, one in enumerate(hypotheses) if (own := _curves_of(model, one)).size
        }
        found = self._tests(
            model, [*each, *curves.values()], [*each, *(each[k] for k in curves)], mix
        )
        for k, of_curves in zip(curves, found[len(each) :], strict=True):
            if _CURVES_COST * of_curves.pvalue < found[k].pvalue:
                found[k] = with_pvalue(found[k].df, _CURVES_COST * of_curves.pvalue)
        for k, hypothesis in enumerate(hypotheses):
            if fit.fewest_events(hypothesis.columns) < FEW_ROWS:
                both = found[k], _by_expected_events(model, each[k], mix)
                found[k] = max(both, key=lambda test: test.pvalue)
        return found[: len(each)]

    def _tests(
        self, model: HazardRegressions, constraints: list[Array], in_z: list[Array], mix: Array
    ) -> list[TestResult]:
        each = list(zip(constraints, in_z, strict=True))

        def at(anchored: HazardRegressions, some: list[tuple[Array, Array]]) -> list[TestResult]:
            tested = [Tested(anchored.tested(own)[0], mix, z) for own, z in some]
            return [form.test() for form in forms(self.fit, anchored, tested)]

        if self.fit.sampling.by_rows:
            return at(model, each)
        # Cox's fit of a term takes too much from the residuals of a few clusters.
        terms = progress(each, len(each), "terms")
        return [at(model.anchored_without(one[0]), [one])[0] for one in terms]


class CurvedHazardCoordinateTest(HazardCoordinateTest):
    """The hazard may bend in the indices, and in each numeric column that is a term by itself."""

    name, rank_test = "semiparametric", CurvedHazardRankTest

    @remembered
    def model(self, dimension: int | None, bundled: tuple[int, ...]) -> HazardRegressions:
        """By default the indices are as many as the tests of the dimension find."""
        fit, top = self.fit, self.fit.max_dimension
        indices = dimension or next((m for m in range(1, top) if self.rank(m).pvalue > ALPHA), top)
        along = unit_columns(fit.whitened.loadings.T)
        columns = set(np.flatnonzero(~fit.aliased).tolist()) - set(bundled)
        return with_curves(fit.curved(indices), {j: along[:, [j]] for j in sorted(columns)})

    def in_parts(self, model: HazardRegressions) -> HazardRegressions:
        counts = np.clip(self.fit.slice_sizes // _EVENTS_A_PART, 1, _MOST_PARTS)
        if counts.max() == 1:
            return model
        each = zip(model.slices, counts.tolist(), strict=True)
        cuts = [balanced_cuts(one.risk.times, one.risk.d, count) for one, count in each]
        return replace(model, edges=np.sort(np.concatenate([model.edges, *cuts])))


def _curves_of(model: HazardRegressions, hypothesis: Hypothesis) -> Array:
    """The constraints in x that the tested columns have no curves."""
    own = np.zeros(len(model.x), bool)
    for curve in model.curves:
        own[curve.rows] = curve.column in hypothesis.columns.tolist()
    return np.eye(len(own))[:, own]


def _by_expected_events(model: HazardRegressions, constraints: Array, mix: Array) -> TestResult:
    """Cox's score test, whose variance counts the events that the null expects.

    The rows' scores cannot: a level that has no event by chance would seem surely immune.
    """
    slopes, covariances = model.anchored_without(constraints).tested(constraints)
    block = slopes.values @ mix
    covariance = np.einsum("sab,st,su->atbu", covariances, mix, mix).reshape(block.size, -1)
    found = weighted_chi2_test(np.vdot(block, block), np.linalg.eigvalsh(covariance), 1)
    return with_pvalue(block.size, found.pvalue)
