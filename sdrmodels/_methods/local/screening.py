"""Cutting many predictors down to those worth a nonparametric fit."""

import numpy as np

from ..._core.matrix import Array
from ..._core.moments import squared_norms
from ..._core.subspace import orthonormal

_ROUNDS = 5  # each costs a pass, and few columns hide behind more than a few others
_BOUND = 3  # standard deviations


def screen(x: Array, targets: Array, weights: Array, count: int) -> Array:
    """The columns of the standardized x to keep. It overwrites x.

    A column scores by what it and its square explain of the targets' residuals on the columns
    kept so far, so one that matters only given others is found in a later round.
    """
    root = np.sqrt(weights / weights.sum())[:, None]
    # Bounded, so that one outlier does not win a place.
    squares = np.square(np.tanh(x / _BOUND))
    kept, rest = np.empty(0, int), [targets * root, x, squares]
    x *= root
    squares *= root
    basis = root
    for size in np.linspace(0, count, _ROUNDS + 1)[1:].astype(int):
        for values in rest:
            values -= basis @ (basis.T @ values)
        errors, linear, curved = rest
        length = squared_norms(linear.T) + 1e-10
        slope = np.einsum("ij,ij->j", linear, curved) / length
        # The square counts for what it adds to the column itself.
        spare = np.maximum(squared_norms(curved.T) - slope**2 * length, 0) + 1e-10
        along = linear.T @ errors
        beyond = curved.T @ errors - slope[:, None] * along
        score = squared_norms(along) / length + squared_norms(beyond) / spare
        score[kept] = -1
        added = np.argsort(-score, kind="stable")[: size - len(kept)]
        kept, basis = np.append(kept, added), orthonormal(linear[:, added], 1e-7)
    return np.sort(kept)
