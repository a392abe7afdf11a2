"""One subspace for the kernels of groups that are each whitened by their own covariance.

A group's symmetric `whitener` takes the pooled z to its own. It also takes the group's kernel into
the pooled metric, where its columns lie in the common subspace, and magnifies their noise
wherever the group has much less spread than the others.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._core.matrix import Array
from .._core.subspace import off

# A group with a third of the pooled spread has nine times the noise, which already hides a signal.
_MOST_MAGNIFICATION = 3.0
_MAX_STEPS, _SETTLED = 100, 1e-5  # radians, far below any sampling error


class OwnKernel(NamedTuple):
    """A kernel in its group's z, times the root of the group's share."""

    kernel: Array
    whitener: Array

    @property
    def noisy(self) -> bool:
        return bool(np.linalg.norm(self.whitener, 2) > _MOST_MAGNIFICATION)


def pooled_kernel(groups: Sequence[OwnKernel]) -> Array:
    """The kernels side by side in the pooled metric, with the magnification capped."""
    if len(groups) == 1 and not (groups[0].whitener - np.eye(len(groups[0].whitener))).any():
        return groups[0].kernel
    parts = []
    for kernel, whitener in groups:
        values, vectors = np.linalg.eigh(whitener)
        parts.append(vectors * np.minimum(values, _MOST_MAGNIFICATION) @ (vectors.T @ kernel))
    return np.hstack(parts)


def common_basis(groups: Sequence[OwnKernel], dimension: int) -> Array:
    """The subspace that leaves least of the kernels, each measured in its own z."""
    pooled = pooled_kernel(groups)
    basis = np.linalg.svd(pooled, full_matrices=dimension > min(pooled.shape))[0][:, :dimension]
    if not 0 < dimension < len(basis) or (len(groups) == 1 and not groups[0].noisy):
        return basis
    roots = np.linalg.inv([group.whitener for group in groups])
    squares, pulled = (
        roots @ roots,
        [root @ one.kernel for root, one in zip(roots, groups, strict=True)],
    )
    for _ in range(_MAX_STEPS):
        inverses = np.linalg.pinv(roots @ basis)
        coordinates = [inverse @ one.kernel for inverse, one in zip(inverses, groups, strict=True)]
        # The sum over the groups of (C C') kron (root root).
        normal = np.tensordot([c @ c.T for c in coordinates], squares, (0, 0))
        normal = normal.transpose(0, 2, 1, 3).reshape(basis.size, basis.size)
        pull = sum(own @ c.T for own, c in zip(pulled, coordinates, strict=True))
        # The small pull toward the present basis holds a direction that no kernel has.
        hold = 1e-12 * normal.trace() + 1e-300
        normal += hold * np.eye(basis.size)
        solved = np.linalg.solve(normal, (pull + hold * basis).T.ravel())
        before, basis = basis, np.linalg.qr(solved.reshape(dimension, -1).T)[0]
        if np.linalg.norm(off(before, basis)) < _SETTLED:
            break
    return basis @ np.linalg.svd(basis.T @ pooled)[0]
