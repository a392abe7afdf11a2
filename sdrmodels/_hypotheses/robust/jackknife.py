"""A test of a kernel's rank from what leaving out each row does to it.

Moments of the response can rest on a few rows. Derivatives then understate those rows' influence,
and a test built on them rejects far too often.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._core.matrix import Array
from ..._core.moments import squared_norms
from ..._core.sample import Block, Sample
from ..._sampling import Sampling
from ..._sampling.laws import QuadraticForm
from ..._sampling.scores import Scores

_LEAST_ROOM = 0.1  # one less a leverage: caps what one row's absence can be said to do
# A change of a matrix, over the gap in its singular values, whose second order can be ignored.
_NEARLY_LINEAR = 0.02


class LeftOut(NamedTuple):
    """Whitened rows, as columns, and what is needed to take each out of a regression."""

    z: Array
    share: Array  # of the total weight
    odds: Array
    radius: Array  # squared
    boost: Array  # whitening again without a row adds z z' times this
    alone: Array  # in a column, so that its axis goes with it

    @classmethod
    def of(cls, block: Block, n: int) -> "LeftOut":
        z, share = block.x, block.w / n
        odds, radius = share / np.maximum(1 - share, 1e-12), squared_norms(z)
        room = 1 - odds * radius
        alone, boost = room < 1e-8, odds / np.maximum(room, _LEAST_ROOM)
        boost[alone] = -1 / radius[alone]
        return cls(np.ascontiguousarray(z.T), share, odds, radius, boost, alone)

    def shift(self, targets: Array, errors: Array) -> Array:
        """Without a row, least-squares slopes lose its z times this."""
        return self.boost * np.where(self.alone, -targets, errors)

    def along(self, vectors: Array) -> Array:
        """Each row's z times its own vector."""
        return np.einsum("ij,ij->j", self.z, vectors)


def jackknife_rank_form(
    sampling: Sampling,
    rows: Sample,
    kernel: Array,
    losses: Callable[[Block], Array],
    rank: int,
    fits: float,
) -> QuadraticForm:
    """`losses` are what the kernel loses without each row, by (its column, its row, data row).

    The jackknife overstates the error that comes of fitting p slopes. That is taken back as if
    they were fitted `fits` times.
    """
    left, values, right = np.linalg.svd(kernel)
    inactive, contrasts, n = left[:, rank:], right[rank:], rows.n
    tested = contrasts @ kernel.T @ inactive
    gaps = values[np.minimum(np.arange(len(right)), rank - 1)] - values[rank]
    deflation = (1 - rows.p / n) ** (fits / 2)

    def scores(block: Block) -> Array:
        lost = np.tensordot(right, losses(block), 1)
        g = inactive.T @ lost[rank:]
        # A row of great influence also moves the best approximation of that rank: find it again.
        sizes = np.einsum("cpi,cpi->ci", lost, lost)
        great = (sizes > (_NEARLY_LINEAR * gaps[:, None]) ** 2).any(axis=0)
        without = right @ kernel.T - lost[:, :, great].transpose(2, 0, 1)
        spare = np.linalg.eigh(without @ without.mT)[1][:, :, :-rank]
        rest = spare[:, rank:] @ (spare.mT @ without @ inactive)
        g[:, :, great] = (tested - rest).transpose(1, 2, 0)
        g *= deflation * (n / block.w - 1)
        return (g + tested[:, :, None]).reshape(tested.size, -1).T

    return sampling.form(tested, Scores.of(rows, scores, tested.size, kernel.size))
