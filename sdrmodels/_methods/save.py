"""Sliced average variance estimation (Cook and Weisberg 1991)."""

from dataclasses import dataclass

import numpy as np

from .._core.chisq import Test, chi2_test
from .._core.errors import SDRError
from .._core.matrix import Array
from .._core.sample import Sample
from .base import CONSTANT_VARIANCE, About
from .second_moments import SecondMomentFit
from .sliced import SlicedMethod, SliceMoments


@dataclass(frozen=True)
class SAVE(SlicedMethod):
    second_moments = True
    most_slices = 5

    @property
    def about(self) -> About:
        return About(
            "save",
            "Sliced Average Variance Estimation",
            "the central subspace",
            CONSTANT_VARIANCE,
            "weak trends in small samples: try sir or directional",
        )

    def kernel(self, slices: SliceMoments) -> Array:
        return slices.side_by_side(np.eye(len(slices.turn)) - slices.variances)

    def fit(self, sample: Sample) -> "SAVEFit":
        return SAVEFit(self, sample)


class SAVEFit(SecondMomentFit):
    dimension_kinds = coordinate_kinds = ("robust", "classical", "permutation")

    def classical_dimension_test(self, null: int) -> Test:
        return self._classical_test(self.vectors[:, null:])

    def classical_coordinate_test(self, columns: Array, dimension: int | None) -> Test:
        if dimension is not None:
            raise SDRError("For save, only the robust test of coordinates takes a dimension.")
        return self._classical_test(self.constraints(columns))

    def _classical_test(self, tested: Array) -> Test:
        """Shao, Cook and Weisberg (2007), for normal predictors."""
        size, total = tested.shape[1], 0.0
        for slices, part in zip(self.groups, self.group_parts, strict=True):
            own = part.own(tested)
            blocks = np.eye(size) - own.T @ slices.variances @ own
            total += slices.share * np.square(slices.side_by_side(blocks)).sum()
        return chi2_test(self.effective_n * total / 2, self.dimension_df(len(tested) - size))
