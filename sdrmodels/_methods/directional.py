"""Directional regression (Li and Wang 2007)."""

from dataclasses import dataclass

from .._core.matrix import Array
from .._core.sample import Sample
from .base import CONSTANT_VARIANCE, About
from .second_moments import SecondMomentFit, directional_kernel
from .sliced import SlicedMethod, SliceMoments


@dataclass(frozen=True)
class Directional(SlicedMethod):
    second_moments = True
    most_slices = 5

    @property
    def about(self) -> About:
        return About(
            "directional",
            "Directional Regression",
            "the central subspace",
            CONSTANT_VARIANCE,
            "dependence that moves neither the predictors' mean nor their variance: try mave",
        )

    def kernel(self, slices: SliceMoments) -> Array:
        return directional_kernel(slices)

    def fit(self, sample: Sample) -> SecondMomentFit:
        return SecondMomentFit(self, sample)
