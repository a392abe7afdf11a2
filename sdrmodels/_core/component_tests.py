"""Tests for regression on components: the jackknife, and van der Voet's (1994) randomization."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .chisq import Test
from .errors import SDRError
from .matrix import Array
from .ordering import RowKey, occurrences, with_size
from .resampling import Resampling, coin_flips, permutation_pvalue, usual_count
from .sample import Block, Sample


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

    def wald_test(self, rows: Array) -> Test:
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
            return Test(0.0, 0, 1.0)
        along, values = estimate[varying] / se[varying], np.ones(1)
        if len(along) > 1:
            standardized = deviations[:, varying] / se[varying]
            _, values, axes = np.linalg.svd(standardized, full_matrices=False)
            along, values = (axes @ along)[values > 1e-7], values[values > 1e-7]
        statistic, k = float(np.square(along / values).sum()), len(values)
        room = self.df - k + 1
        return Test(statistic, k, float(fdtrc(k, room, statistic * room / (self.df * k))))


def randomization_tests(
    sample: Sample,
    losses: Callable[[Block], Array],
    size: Callable[[Block], Array],
    nulls: Sequence[int],
    resampling: Resampling,
) -> list[Test]:
    """Does the best larger dimension have smaller held-out `losses` (by row and dimension)?

    Each row's signs come from a hash of its values, so no order of the rows is needed.
    """
    count = resampling.size(usual_count(sample.n))
    seeds = resampling.generator().integers(2**64, size=-(-count // 64), dtype=np.uint64)
    key = RowKey.of(sample, with_size(size))

    def summarize(block: Block) -> tuple[Array, Array]:
        weighted = block.weigh(losses(block))
        identity = (key(block) * 2**20).astype(np.int64) + (block.cells.astype(np.int64) << 20)
        # Equal rows are separate observations. The loss tells them from rows that collide.
        loss_digits = np.round(np.frexp(weighted[:, 0])[0], 4)
        identity += occurrences(identity + loss_digits, weighted[:, -1]) << 40
        flips = coin_flips(_mixed(identity.astype(np.uint64)[:, None] + seeds), count)
        return weighted.sum(axis=0), flips.T.astype(float) @ weighted

    total, flipped = sample.reduce(summarize, count, long=True)
    tests = []
    for null in nulls:
        # Near-ties go to the smaller model, so that rounding does not decide.
        larger = total[null + 1 :]
        best = null + 1 + int(np.argmax(larger <= larger.min() + 1e-9 * total[0]))
        gain = total[null] - total[best]
        resampled = gain - 2 * (flipped[:, null] - flipped[:, best])
        pvalue = float(permutation_pvalue(gain / total[0], resampled / total[0]))
        tests.append(Test(gain / sample.n, best - null, pvalue))
    return tests


def _mixed(values: Array) -> Array:
    """SplitMix64's finalizer."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ values >> np.uint64(shift)) * np.uint64(factor)
    return values ^ values >> np.uint64(31)
