"""The Hessian of a fitted quadratic."""

import numpy as np

from .._core.matrix import Array


def hessian_of(coefficients: Array, p: int) -> Array:
    """From the coefficients of `row_squares`."""
    upper = np.diag(coefficients[:p])
    upper[np.triu_indices(p, 1)] = coefficients[p:] * np.sqrt(2)
    return upper + upper.T
