"""Covariances with powers of the response (Yin and Cook 2002)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._core.chisq import QuadraticForm
from .._core.covariance_tests import rank_form
from .._core.jackknife_tests import LeftOut, jackknife_rank_form
from .._core.matrix import Array
from .._core.sample import Block, Sample
from .._core.subspace import off
from .base import LINEARITY, About, Method
from .powers import PowerFit, PowerMoments, Powers, check_moments, moment_subspace
from .sir import SYMMETRIC


@dataclass(frozen=True)
class CovK(Method):
    moments: int = 2

    def __post_init__(self) -> None:
        check_moments(self.moments)

    @property
    def about(self) -> About:
        subspace = f"at most one direction a moment in {moment_subspace(self.moments)}"
        return About("covk", "Covariance with k Moments", subspace, LINEARITY, SYMMETRIC)

    def fit(self, sample: Sample) -> "CovKFit":
        moments = PowerMoments.of(sample, self.moments, "covk")
        return CovKFit(self, sample, moments, moments.whitened.cross)


class CovKFit(PowerFit):
    most_tested = 1000

    def dimension_forms(self, nulls: Sequence[int]) -> list[QuadraticForm]:
        return [self._jackknife_form(m) if m else rank_form(self.parts, 0) for m in nulls]

    def _jackknife_form(self, null: int) -> QuadraticForm:
        tested = off(self.vectors[:, :null], self.kernel)
        losses = partial(_losses, self.powers, self.kernel, tested, self.rows.n)
        return jackknife_rank_form(self.rows, self.kernel, losses, null, 0.5)


def _losses(powers: Powers, slopes: Array, tested: Array, n: int, block: Block) -> Array:
    """The fit's residuals understate a row's influence and the null's overstate it: go halfway."""
    out, t = LeftOut.of(block, n), powers(block).T
    toward_null = tested.T @ out.z / 2 * np.clip(out.boost, 0, 2 * out.odds)
    shift = out.shift(t, t - slopes.T @ out.z) + toward_null
    return shift[:, None] * out.z - tested.T[:, :, None] * out.odds / 2
