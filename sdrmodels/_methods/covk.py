"""Covariances with powers of the response (Yin and Cook 2002)."""

from dataclasses import dataclass

from .._core.sample import Sample
from .base import LINEARITY, About, Method
from .powers import PowerFit, PowerMoments, check_moments, moment_subspace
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

    def fit(self, sample: Sample) -> PowerFit:
        moments = PowerMoments.of(sample, self.moments, "covk")
        return PowerFit(self, sample, moments, moments.whitened.cross)
