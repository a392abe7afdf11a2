"""Cumulative mean estimation (Zhu, Zhu and Feng 2010)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from .._core.chisq import QuadraticForm
from .._core.covariance_tests import Part, sliced_rank_cumulants
from .._core.matrix import Array
from .._core.robust import quadratic_form
from .._core.sample import MemorySample, Sample
from .._core.sliced_cumulants import SliceScores
from .._core.slicing import default_count
from .._core.whitening import Whitening, whiten
from .base import LINEARITY, About, Method, check_one_response
from .kernel import KernelFit
from .sir import SIR, SYMMETRIC, SIRFit
from .sliced import cumulative_mix, first_response, look_up


@dataclass(frozen=True)
class CUME(Method):
    distributed = False

    @property
    def about(self) -> About:
        return About(
            "cume", "Cumulative Mean Estimation", "the central subspace", LINEARITY, SYMMETRIC
        )

    def fit(self, sample: Sample) -> "CUMEFit":
        check_one_response(sample, "cume", by_rank=True)
        whitened = whiten(sample, first_response)
        kernel = _kernel(sample.in_memory("cume"), whitened.whitening)
        return CUMEFit(self, sample, whitened, kernel)


def _kernel(sample: MemorySample, whitening: Whitening) -> Array:
    order = np.argsort(sample.rows.y[:, 0])
    ordered = MemorySample(sample.rows.take(order), sample.layout)
    ends = np.append(np.flatnonzero(np.diff(ordered.rows.y[:, 0])), sample.n - 1)
    # Tied rows share one cumulative mean, which is counted at the last of them.
    mass = np.zeros(sample.n)
    mass[ends] = np.diff(ordered.rows.w.cumsum()[ends], prepend=0)
    rank = whitening.matrix.shape[1]
    kernel, carried, start = np.zeros((rank, rank)), np.zeros(rank), 0
    for block in ordered.blocks():
        sums = block.weigh(whitening.z(block)).cumsum(axis=0) + carried
        carried, stop = sums[-1].copy(), start + len(block)
        sums *= np.sqrt(mass[start:stop])[:, None]
        kernel += sums.T @ sums
        start = stop
    values, vectors = np.linalg.eigh(kernel / float(sample.n) ** 3)
    return np.asarray(vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1][:, : len(ends) - 1]


class CUMEFit(KernelFit):
    """The tests take the cumulative means at up to 20 quantiles, which hold nearly all."""

    spectrum_unit = 10.0
    nulls_at_once = 4

    @cached_property
    def _grid(self) -> SIRFit:
        return SIR(default_count(self.sample.n, 20)).fit(self.sample)

    @cached_property
    def _table(self) -> Array:
        (slices,) = self._grid.groups
        return slices.table @ cumulative_mix(slices.shares, 10)

    @cached_property
    def parts(self) -> list[Part]:
        (slices,) = self._grid.groups
        cross = (slices.means.T * slices.shares) @ self._table
        return [Part(self._grid.rows, partial(look_up, self._table), cross, slices.turn)]

    def dimension_forms(self, nulls: Sequence[int]) -> list[QuadraticForm]:
        left, values, right = np.linalg.svd(self.parts[0].cross)
        scores = [SliceScores(self._table @ right[m:].T) for m in nulls]
        cumulants = sliced_rank_cumulants(self._grid.whitened.rows(left), nulls, scores, 1.5)
        return [
            quadratic_form(values[m:], self.sample.n, found, self.dimension_df(m))
            for m, found in zip(nulls, cumulants, strict=True)
        ]

    @property
    def smallest_slice(self) -> int:
        below = self._grid.slice_sizes.cumsum()
        return int(np.minimum(below, self.sample.n - below).max())

    @property
    def testable(self) -> int:
        return min(self.parts[0].cross.shape)
