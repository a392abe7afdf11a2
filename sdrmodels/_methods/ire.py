"""The inverse regression estimator (Cook and Ni 2005; with groups, Wen and Cook 2007)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._core.chisq import Test, chi2_test
from .._core.covariance_tests import Part, own_kernels
from .._core.discrepancy import Discrepancy
from .._core.errors import SDRError, TooFewRowsError
from .._core.matrix import Array
from .._core.moments import project, row_products, varying_columns
from .._core.sample import Block, Sample
from .._core.subspace import complement, orthonormal
from .base import LINEARITY, About, Hypothesis
from .sir import SIR, SYMMETRIC, SIRFit

MAX_MOMENTS = 3000


@dataclass(frozen=True)
class IRE(SIR):
    @property
    def about(self) -> About:
        return About(
            "ire", "Inverse Regression Estimator", "the central subspace", LINEARITY, SYMMETRIC
        )

    def check_size(self, sample: Sample, slices: int) -> None:
        columns = slices - len(sample.layout.groups)
        if sample.p * columns <= MAX_MOMENTS:
            return
        if (size := len(varying_columns(sample)) * columns) > MAX_MOMENTS:
            raise SDRError(
                f"ire would invert a matrix of {size:,} rows (predictors times slices less one); "
                f"the limit is {MAX_MOMENTS:,}. Use fewer slices or predictors, or sir."
            )

    def fit(self, sample: Sample) -> "IREFit":
        fit = IREFit(self, sample)
        if fit.max_dimension > 1:
            fit.first_stage  # noqa: B018 (a singular weight matrix is refused at once)
        return fit


class IREFit(SIRFit):
    """Eigenvalues and robust tests are SIR's, whose subspace this estimates more efficiently."""

    @cached_property
    def kernel_fit(self) -> SIRFit:
        return SIR(self.method.slices, self.method.pooled).fit(self.sample)

    def _discrepancy(self, basis: Array | None) -> Discrepancy:
        """Weights from the residuals on `basis`, or on all the predictors."""
        p, columns = self.kernel.shape
        precision, start = np.zeros((columns * p, columns * p)), 0
        for part in self.parts:
            slopes = part.cross
            if basis is not None:
                own = orthonormal(np.linalg.solve(part.turn, basis))
                slopes = own @ (own.T @ slopes)
            stop = start + slopes.size
            precision[start:stop, start:stop] = _precision(part, slopes)
            start = stop
        target = np.hstack([turn @ kernel for kernel, turn in own_kernels(self.parts)])
        return Discrepancy(target, precision)

    @cached_property
    def first_stage(self) -> Discrepancy:
        return self._discrepancy(None)

    def solution(self, dimension: int) -> tuple[Discrepancy, Array, float]:
        if ("solution", dimension) not in self.memo:
            basis, _ = self.first_stage.minimize(self.vectors[:, :dimension])
            discrepancy = self._discrepancy(basis)
            self.memo["solution", dimension] = discrepancy, *discrepancy.minimize(basis)
        return self.memo["solution", dimension]

    def white_basis(self, dimension: int) -> Array:
        """The fitted subspace; each direction is the best single one that is left in it."""
        if self.max_dimension == 1 or dimension == 0:
            return self.vectors[:, :dimension]
        discrepancy, space, _ = self.solution(dimension)
        ordered = []
        while space.shape[1] > 1:
            inside, _ = discrepancy.restricted(space)
            best, _ = inside.minimize(np.linalg.svd(inside.target)[0][:, :1])
            ordered.append(space @ best)
            space = space @ complement(best)
        return np.hstack([*ordered, space])

    def classical_dimension_test(self, null: int) -> Test:
        return chi2_test(self.effective_n * self.solution(null)[2], self.dimension_df(null))

    def _without(self, columns: Array, dimension: int) -> float:
        """The least discrepancy at this dimension when the columns are left out."""
        kept = complement(self.constraints(columns))
        inside, outside = self.solution(dimension)[0].restricted(kept)
        return outside + inside.minimize(np.linalg.svd(inside.target)[0][:, :dimension])[1]

    def classical_coordinate_test(self, columns: Array, dimension: int | None) -> Test:
        if dimension is None:
            wald = self.first_stage.restricted(complement(self.constraints(columns)))[1]
            return chi2_test(self.effective_n * wald, len(columns) * self.kernel.shape[1])
        rise = max(self._without(columns, dimension) - self.solution(dimension)[2], 0)
        return chi2_test(self.effective_n * rise, len(columns) * dimension)

    def joint_test(self, hypothesis: Hypothesis, dimension: int, kind: str) -> Test:
        if kind != "classical":
            return super().joint_test(hypothesis, dimension, kind)
        df = self.dimension_df(dimension) + dimension * len(hypothesis.columns)
        return chi2_test(self.effective_n * self._without(hypothesis.columns, dimension), df)


def _precision(part: Part, slopes: Array) -> Array:
    targets, turn = part.targets, part.turn

    def summarize(block: Block) -> tuple[Array, Array]:
        z = block.x
        g = row_products(targets(block) - project(z, slopes), project(z, turn))
        rooted = block.weigh(g, 0.5)
        return block.w @ g, rooted.T @ rooted

    mean, second = (total / part.rows.n for total in part.rows.reduce(summarize, slopes.size))
    covariance = second - np.outer(mean, mean)
    try:
        if part.rows.n > slopes.size + 1 and np.linalg.cholesky(covariance).diagonal().min() > 1e-5:
            return np.linalg.inv(covariance)
    except np.linalg.LinAlgError:
        pass
    raise TooFewRowsError(
        f"ire's weight matrix is singular: it estimates the covariance of {slopes.size:,} moments "
        f"from {part.rows.n:,} rows. Every slice needs more rows than predictors, and every "
        "predictor must vary in it. Use fewer slices or predictors, or sir."
    )
