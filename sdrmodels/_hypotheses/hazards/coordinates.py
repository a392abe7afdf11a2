"""The test that some columns have no slope in any slice of time: that A'K is 0.

Given the dimension d it is A'KQ, for the kernel's first d right singular vectors Q.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..._core.caching import Cached, remembered
from ..._core.hypothesis import ALPHA, CoordinateTest, Hypothesis, TestResult
from ..._core.matrix import Array
from ..._core.progress import progress
from ..._core.resampling import Resampling
from ..._core.slicing import FEW_ROWS, balanced_cuts
from ..._core.subspace import off, unit_columns
from ..._fits.hazards.curves import Offered, needed, with_curves
from ..._fits.hazards.fit import HazardFit
from ..._fits.hazards.regressions import HazardRegressions
from ..._sampling.laws import with_pvalue
from .dimension import CurvedHazardRankTest, HazardRankTest
from .zero_slopes import Null, by_expected_events, zero_slopes

# A d-th direction with a larger p-value may be noise, and Q would then be chosen by the very noise
# that it tests. The test is then the marginal one.
_CLEAR = 0.002
# A term is also significant if its own curve is, as a U-shaped effect has no slope. The curve was
# chosen by the data, and its p-value counts so many times over.
_CURVES_COST = 10
_SETTLED = 1e-10  # a p-value that is not worth a further fit
# Slopes also change inside a slice. Where it has the events, it is fitted in so many parts.
_MOST_PARTS, _EVENTS_A_PART = 3, 200


class HazardCoordinateTest(Cached, CoordinateTest[HazardFit]):
    name = "robust"
    rank_test: type[HazardRankTest] = HazardRankTest

    def rank(self, null: int) -> TestResult:
        test = self.fit.once(self.rank_test)
        test.known.extend(test(range(len(test.known), null + 1), Resampling()))
        return test.known[null]

    def mix(self, dimension: int | None) -> Array:
        """Q, or every slice."""
        if not dimension or self.rank(dimension - 1).evidence > _CLEAR:
            return np.eye(len(self.fit.slice_sizes))
        kernel = self.fit.once(self.rank_test).model(dimension).kernel.values
        return np.linalg.svd(kernel, full_matrices=False)[2][:dimension].T

    def constraints(self, hypothesis: Hypothesis) -> Array:
        return np.linalg.qr(self.fit.whitened.whitening.matrix[hypothesis.columns].T)[0]

    def __call__(
        self, hypotheses: Sequence[Hypothesis], dimension: int | None, resampling: Resampling
    ) -> list[TestResult]:
        return self.in_model(self.fit.regressions, hypotheses, self.mix(dimension))

    def in_model(
        self, model: HazardRegressions, hypotheses: Sequence[Hypothesis], mix: Array
    ) -> list[TestResult]:
        each = list(map(self.constraints, hypotheses))
        found = zero_slopes(self.fit, model, [Null(one, one) for one in each], mix)
        for k, hypothesis in enumerate(hypotheses):
            if self.fit.fewest_events(hypothesis.columns) < FEW_ROWS:
                both = found[k], by_expected_events(model, each[k], mix)
                found[k] = max(both, key=lambda test: test.pvalue)
        return found


class CurvedHazardCoordinateTest(HazardCoordinateTest):
    """The hazard may bend in the indices, and in each numeric column that is a term by itself.

    A term is tested beside the curves as they would be without it, or they would take its effect.
    """

    name, rank_test = "semiparametric", CurvedHazardRankTest

    def __init__(self, fit: HazardFit) -> None:
        super().__init__(fit.without_far_values or fit)

    @remembered
    def _offered(self, bundled: tuple[int, ...]) -> Offered:
        along = unit_columns(self.fit.whitened.loadings.T)
        columns = set(np.flatnonzero(~self.fit.aliased).tolist()) - set(bundled)
        return {j: along[:, [j]] for j in sorted(columns)}

    @remembered
    def _with_every_curve(
        self, dimension: int | None, bundled: tuple[int, ...]
    ) -> HazardRegressions:
        """By default the indices are as many as the tests of the dimension find."""
        top = self.fit.max_dimension
        count = dimension or next((m for m in range(1, top) if self.rank(m).pvalue > ALPHA), top)
        model = self.fit.curved(count)
        return with_curves(model, needed(model, self._offered(bundled)))

    @cached_property
    def _parts(self) -> tuple[Array, Array]:
        """Their edges, and orthonormal columns that sum the parts of each slice."""
        whole = self.fit.regressions
        counts = np.clip(self.fit.slice_sizes // _EVENTS_A_PART, 1, _MOST_PARTS).tolist()
        each = zip(whole.slices, counts, strict=True)
        cuts = [
            balanced_cuts(one.risk.times, one.risk.d, count) for one, count in each if count > 1
        ]
        edges = np.sort(np.concatenate([whole.edges, *cuts]))
        owner = whole.edges.searchsorted(np.append(edges, np.inf))
        shares = np.bincount(edges.searchsorted(whole.risk.times), whole.risk.d) / whole.risk.events
        return edges, np.eye(len(counts))[owner] * np.sqrt(shares / whole.shares[owner])[:, None]

    def _in_parts(self, model: HazardRegressions) -> HazardRegressions:
        edges, _ = self._parts
        return model if len(edges) == len(model.edges) else replace(model, edges=edges)

    def __call__(
        self, hypotheses: Sequence[Hypothesis], dimension: int | None, resampling: Resampling
    ) -> list[TestResult]:
        full = self._with_every_curve(dimension, hypotheses[0].bundled)
        mix, curved = self._parts[1] @ self.mix(dimension), {one.column for one in full.curves}
        apart = [not curved.isdisjoint([None, *one.columns.tolist()]) for one in hypotheses]
        others = [one for one, own in zip(hypotheses, apart, strict=True) if not own]
        shared = iter(self.in_model(self._in_parts(full), others, mix) if others else ())
        each = progress(zip(hypotheses, apart, strict=True), len(apart), "terms")
        return [self._in_own_model(full, one, mix) if own else next(shared) for one, own in each]

    def _in_own_model(
        self, full: HazardRegressions, hypothesis: Hypothesis, mix: Array
    ) -> TestResult:
        tested, columns = self.constraints(hypothesis), hypothesis.columns.tolist()
        rest = {
            one.column: _without(tested, one.along)
            for one in full.curves
            if one.column not in columns
        }
        model = with_curves(
            self.fit.regressions, {k: one for k, one in rest.items() if one.size}, full
        )
        (found,) = self.in_model(self._in_parts(model), [hypothesis], mix)
        own = {j: one for j, one in self._offered(hypothesis.bundled).items() if j in columns}
        if found.pvalue < _SETTLED or (bent := with_curves(model, needed(model, own))) is model:
            return found
        # The line with its curve: in each slice, and as one for all times.
        curves = np.eye(len(bent.x))[:, len(model.x) :]
        null, bent = Null(np.hstack([bent.in_x(tested), curves]), tested), self._in_parts(bent)
        mixes = mix, np.sqrt(bent.shares)[:, None]
        pvalue = _CURVES_COST * min(
            zero_slopes(self.fit, bent, [null], one)[0].pvalue for one in mixes
        )
        return with_pvalue(found.df, pvalue) if pvalue < found.pvalue else found


def _without(tested: Array, along: Array) -> Array:
    """The indices' regression on the columns that are kept."""
    left, lengths, _ = np.linalg.svd(off(tested, along), full_matrices=False)
    return along if lengths.min() > 1 - 1e-9 else left[:, lengths > 1e-6]
