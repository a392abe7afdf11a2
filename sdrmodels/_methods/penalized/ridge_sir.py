"""SIR with a ridge on the predictors' correlation matrix, solved in the row space of one SVD."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._core.errors import check_flag, check_positive
from ..._core.matrix import Array
from ..._core.sample import Sample
from ..._core.subspace import thin_svd
from ..._fits.base import About, Method
from ..._sampling.base import USUAL_FOLDS
from ..inverse.sir import SIR
from .fit import PenalizedFit, PenalizedMethod
from .rows import ScaledRows

_SCORED_DIRECTIONS = 3  # later ones are mostly noise, at any ridge
_RIDGES = np.logspace(2, -5, 22)  # times the mean variance along the axes: three to a decade


def sir_method(slices: Any, pooled: bool, ridge: Any) -> Method:
    check_flag("pooled", pooled)
    if ridge is True or (isinstance(ridge, str) and ridge in ("cv", "auto")):
        return RidgeSIR(slices)
    if ridge is None or (np.ndim(ridge) == 0 and ridge == 0):
        return SIR(slices, pooled)
    return RidgeSIR(slices, check_positive("ridge, unless 'cv',", ridge))


@dataclass(frozen=True)
class RidgeSIR(PenalizedMethod):
    ridge: float | None = None

    @property
    def about(self) -> About:
        title = "Ridge Sliced Inverse Regression"
        return SIR().about._replace(name="sir with a ridge", title=title)

    def fit(self, sample: Sample) -> RidgeFit:
        return RidgeFit(self, sample)


class RidgeFit(PenalizedFit):
    method: RidgeSIR

    def solve(self) -> tuple[Array, Array, int]:
        axes, variances, cross = _on_principal_axes(self.rows.whole())
        self.ridge = self.method.ridge or self._choose(variances)
        coefficients, eigenvalues, _ = _solve(variances, cross, self.ridge)
        return axes @ coefficients, eigenvalues, coefficients.shape[1]

    def _choose(self, variances: Array) -> float:
        """The ridge whose held-out indices correlate best with their slice scores."""
        ridges = variances.mean() * _RIDGES
        count = min(_SCORED_DIRECTIONS, len(self.slice_sizes) - 1, len(variances))
        sums = np.zeros((len(ridges), 3, count))
        for train, test in self.tuning_splits(USUAL_FOLDS):
            axes, own, cross = _on_principal_axes(train)
            held_out = test.columns() @ axes
            del axes  # as large as wide data, like the next fold's
            for k, ridge in enumerate(ridges):
                coefficients, _, mix = _solve(own, cross, ridge)
                spread = np.sqrt(np.maximum(own @ coefficients**2, 1e-300))
                index = (held_out @ coefficients / spread)[:, :count]
                score = test.scores @ mix[:, :count]
                products = np.sum([index * score, index**2, score**2], axis=1)
                sums[k, :, : index.shape[1]] += products
        correlation = np.maximum(sums[:, 0], 0) / np.sqrt(sums[:, 1] * sums[:, 2] + 1e-300)
        return float(ridges[np.argmax(np.round(np.square(correlation).sum(axis=1), 9))])

    def with_same_penalty(self, method: RidgeSIR, sample: Sample) -> Self:
        return type(self)(replace(method, ridge=self.ridge), sample)

    def details(self) -> list[tuple[str, str]]:
        how = "given" if self.method.ridge else "cross-validation"
        return [*super().details(), ("Ridge:", f"{self.ridge:.3g} ({how})")]


def _on_principal_axes(rows: ScaledRows) -> tuple[Array, Array, Array]:
    """The axes, the variances along them, and their covariances with the slice scores."""
    left, values, right = thin_svd(rows.columns(), 1e-12)
    return right.T, values**2, values[:, None] * (left.T @ rows.scores)


def _solve(variances: Array, cross: Array, ridge: float) -> tuple[Array, Array, Array]:
    """For uncorrelated predictors: directions, eigenvalues and mixes of slice scores."""
    root = np.sqrt(variances + ridge)[:, None]
    left, values, right = np.linalg.svd(cross / root, full_matrices=False)
    return left / root, values**2, right.T
