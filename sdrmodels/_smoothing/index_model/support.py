"""How far the data support a linear view of an index model, in which it moves along its tangent."""

from typing import NamedTuple

import numpy as np

from ..._core.axes import Axes
from ..._core.matrix import Array
from ..._core.sample import Block, Sample
from .smooth import Smooth, Specification, work_for


class Support(NamedTuple):
    """`left` is the covariance of z off the smooth, and `whole` that of z itself.

    `pulling` is Kish's count of the rows that pull on the directions, as a share of all.
    """

    left: Array
    whole: Array
    free: Array
    pulling: float

    @classmethod
    def of(cls, rows: Sample, model: Specification) -> Support:
        smooth, free = Smooth.fit(rows, model), model.free

        def summarize(block: Block) -> tuple[Array, Array, float, float]:
            residuals = smooth.residuals(block)
            tangent, z = residuals.tangent, block.weigh(block.x, 0.5)
            pulls = np.square(tangent.along_indices(residuals.targets.T)).sum(axis=0)
            return tangent.free @ tangent.free.T, z.T @ z, pulls.sum(), pulls @ pulls

        left, whole, total, squares = rows.reduce(summarize, work_for(rows, model))
        return cls(free @ left @ free.T, whole, free, total**2 / max(squares, 1e-300) / rows.n)

    def share_left(self, directions: Array) -> float:
        """The least share of its variance that the smooth leaves to a mix of these directions.

        It is 0 for an index, and for every direction where an index tells a factor's cells apart.
        """
        whitener = Axes.of(directions.T @ self.whole @ directions).floored(1e-300).whitener
        mixes = directions @ whitener
        return float(np.linalg.eigvalsh(mixes.T @ self.left @ mixes).min(initial=1))

    @property
    def least_left(self) -> float:
        """Of the directions outside the basis."""
        return self.share_left(self.free)
