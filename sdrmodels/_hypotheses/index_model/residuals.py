"""The tests of OPG and MAVE: the wild bootstrap, or the robust law of the same scores."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..._core.hypothesis import (
    CoordinateTest,
    DimensionTest,
    Hypothesis,
    HypothesisTest,
    TestResult,
)
from ..._core.matrix import Array
from ..._core.progress import progress
from ..._core.resampling import Resampling, permutation_pvalue
from ..._core.subspace import complement
from ..._sampling import Sampling
from ..._sampling.scores import Scores
from .model import IndexModel

_MOST_TESTED = 6  # dimensions, beyond which no smooth can follow the response


class TestedRows(NamedTuple):
    """The rows to test, in the canonical order."""

    z: Array
    targets: Array
    weights: Array


class IndexFit(Protocol):
    """What these tests need of a fit."""

    max_dimension: int

    @property
    def sampling(self) -> Sampling: ...

    @property
    def tested_rows(self) -> TestedRows: ...

    def white_basis(self, dimension: int) -> Array: ...

    def constraints(self, columns: Array) -> Array: ...

    def basis_within(self, kept: Array, dimension: int) -> Array:
        """A refit to the columns z @ kept, in those coordinates."""


class _RobustLaw(HypothesisTest[IndexFit]):
    name = "robust"

    def result(self, block: Array, scores: Scores, resampling: Resampling) -> TestResult:
        return self.fit.sampling.form(block, scores).test()


class _WildBootstrap(_RobustLaw):
    """The same statistic, with a p-value from flipping the scores' signs."""

    name = "bootstrap"

    def result(self, block: Array, scores: Scores, resampling: Resampling) -> TestResult:
        form = self.fit.sampling.form(block, scores)
        resampled = self.fit.sampling.wild_bootstrap(scores, resampling)
        pvalue = float(permutation_pvalue(form.statistic, resampled))
        return form.test()._replace(pvalue=pvalue)


class ResidualTest(_RobustLaw, DimensionTest[IndexFit]):
    @property
    def testable(self) -> int:
        return min(self.fit.max_dimension, _MOST_TESTED)

    def __call__(self, nulls: Sequence[int], resampling: Resampling) -> list[TestResult]:
        tests = []
        for null in progress(nulls, len(nulls), "dimensions"):
            model = IndexModel(*self.fit.tested_rows, self.fit.white_basis(null))
            tests.append(self.result(*model.inactive(), resampling))
        return tests


class ResidualCoordinateTest(_RobustLaw, CoordinateTest[IndexFit]):
    needs_dimension = True

    def __call__(
        self, hypotheses: Sequence[Hypothesis], dimension: int | None, resampling: Resampling
    ) -> list[TestResult]:
        assert dimension is not None
        (z, targets, weights), tests = self.fit.tested_rows, []
        for one in progress(hypotheses, len(hypotheses), "terms"):
            tested = np.linalg.qr(self.fit.constraints(one.columns))[0]
            kept = complement(tested)
            model = IndexModel(z @ kept, targets, weights, self.fit.basis_within(kept, dimension))
            tests.append(self.result(*model.added(z @ tested), resampling))
        return tests


class WildBootstrapTest(_WildBootstrap, ResidualTest):
    """The default test of the dimension."""


class WildBootstrapCoordinateTest(_WildBootstrap, ResidualCoordinateTest):
    """The default test of terms."""
