"""Hotelling's test of coefficients, with the jackknife's covariance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..._core.errors import SDRError
from ..._core.hypothesis import CoordinateTest, Hypothesis, TestResult
from ..._core.matrix import Array
from ..._core.resampling import Resampling


@dataclass(frozen=True)
class Jackknife:
    """Estimates, and replicates' deviations scaled so that their products sum to the covariance."""

    estimate: Array
    deviations: Array

    @classmethod
    def of(cls, estimate: Array, replicates: Array) -> "Jackknife":
        """Overwrites the `replicates`, which can be as large as the data."""
        replicates -= replicates.mean(axis=0)
        replicates *= np.sqrt(1 - 1 / len(replicates))
        return cls(estimate, replicates)

    @property
    def df(self) -> int:
        return len(self.deviations) - 1

    @property
    def se(self) -> Array:
        return np.sqrt(np.einsum("f...,f...->...", self.deviations, self.deviations))

    def wald_test(self, rows: Array) -> TestResult:
        """Hotelling's test that these coefficients are 0 for every response."""
        from scipy.special import fdtrc

        estimate = self.estimate[rows].ravel()
        deviations = self.deviations[:, rows].reshape(self.df + 1, -1)
        if len(estimate) > self.df:
            raise SDRError(
                f"The jackknife's {self.df + 1} refits cannot test {len(estimate)} coefficients "
                "at once."
            )
        se = np.sqrt(np.vecdot(deviations.T, deviations.T))
        varying = se > 0
        if not varying.any():
            return TestResult(0.0, 0, 1.0)
        along, values = estimate[varying] / se[varying], np.ones(1)
        if len(along) > 1:
            standardized = deviations[:, varying] / se[varying]
            _, values, axes = np.linalg.svd(standardized, full_matrices=False)
            along, values = (axes @ along)[values > 1e-7], values[values > 1e-7]
        statistic, k = float(np.square(along / values).sum()), len(values)
        room = self.df - k + 1
        return TestResult(statistic, k, float(fdtrc(k, room, statistic * room / (self.df * k))))


class JackknifedFit(Protocol):
    def attainable(self, dimension: int) -> int: ...

    def jackknife(self, dimension: int) -> Jackknife:
        """Of the intercepts, then the slopes."""


class JackknifeTest(CoordinateTest[JackknifedFit]):
    name = "jackknife"
    needs_dimension = True

    def __call__(
        self, hypotheses: Sequence[Hypothesis], dimension: int | None, resampling: Resampling
    ) -> list[TestResult]:
        assert dimension is not None
        jackknife = self.fit.jackknife(self.fit.attainable(dimension))
        return [jackknife.wald_test(one.columns + 1) for one in hypotheses]
