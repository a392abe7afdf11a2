"""Cutting many predictors down to those worth a nonparametric fit."""

import numpy as np

from .matrix import Array
from .moments import is_constant, squared_norms, with_constant
from .subspace import off

_ROUNDS = 5


def screen(x: Array, targets: Array, weights: Array, count: int) -> tuple[Array, Array]:
    """The columns to keep, and which columns are constant.

    A column scores by what it and its square explain of the targets' residuals on the columns
    kept so far, so one that matters only given others is found in a later round.
    """
    root = np.sqrt(weights / weights.sum())[:, None]
    center = weights @ x / weights.sum()
    spread = np.linalg.norm((x - center) * root, axis=0)
    constant = is_constant(center, spread)
    x = (x - center) / np.where(constant, np.inf, spread)
    # Bounded, so that one outlier does not win a place.
    squares = np.tanh(x / 3) ** 2
    kept = np.empty(0, int)
    for size in np.linspace(0, count, _ROUNDS + 1)[1:].astype(int):
        basis = np.linalg.qr(with_constant(x[:, kept]) * root)[0]
        rest, linear, curved = (off(basis, v * root) for v in (targets, x, squares))
        linear /= np.sqrt(squared_norms(linear.T) + 1e-10)
        curved -= linear * np.vecdot(linear.T, curved.T)
        curved /= np.sqrt(squared_norms(curved.T) + 1e-10)
        score = squared_norms(linear.T @ rest) + squared_norms(curved.T @ rest)
        score[kept] = -1
        kept = np.append(kept, np.argsort(-score, kind="stable")[: size - len(kept)])
    return np.sort(kept), constant
