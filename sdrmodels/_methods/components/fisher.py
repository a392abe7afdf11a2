"""The held-out errors of Fisher's discriminant on the scores, for tuning with classes.

The indicators' squared error goes on falling long after the classes are told apart, and would keep
every column. Fisher's rule needs no pass to fit: the classes' mean scores are in the Y loadings.
"""

import numpy as np
lazy from scipy.special import softmax

from ..._core.axes import Axes
from ..._core.matrix import Array
from ..._core.sample import Block, split_by
from ..._fits.held_out import HeldOut, RowLosses
from ..._inference.crossval import Validation
from ..._responses.classes import CLASS_LOSS
from ..._sampling.folds import Folds
from .fit import ComponentFit, FoldFit

_LEAST_WITHIN = 1e-6  # of a score's variance, where it tells the classes apart exactly


def fisher_validation(fit: ComponentFit, repeats: list[Folds], top: int) -> Validation:
    return Validation.of([_held_out(fit, folds, top) for folds in repeats], CLASS_LOSS, False)


def _held_out(fit: ComponentFit, folds: Folds, top: int) -> HeldOut:
    coordinates, fits = fit.fold_fits(folds, top)
    n, sizes = fit.sample.n, folds.sample.reduce(lambda b: np.bincount(b.cells, b.w, len(fits)))

    def losses(block: Block) -> Array:
        t, found = coordinates.read(block)[0], np.empty((len(block), top + 1, 2))
        for one, size, rows in zip(fits, sizes, split_by(block.cells, len(fits)), strict=True):
            chances = _chances(one, one.y_mean + coordinates.y_center, n - size, t[rows])
            wrong = chances.argmax(axis=2) != block.y[rows].argmax(axis=1)[:, None]
            brier = np.square(chances - block.y[rows, None]).sum(axis=2)
            found[rows] = np.stack([wrong, brier], axis=2)
        return found

    return HeldOut.of(RowLosses(folds.sample, losses), len(fits))


def _chances(fit: FoldFit, shares: Array, n: float, t: Array) -> Array:
    """By row, dimension from 0, and class. Cholesky's factor whitens every dimension at once."""
    shares, spread = np.maximum(shares, 1e-12), np.sqrt(fit.squares / n)
    means = fit.slopes * spread[:, None] / shares * (shares > 1e-9)
    root = Axes.of(np.eye(len(means)) - means * shares @ means.T).floored(_LEAST_WITHIN).root
    whitener = np.linalg.inv(np.linalg.cholesky(root @ root.T))
    scores = (t - fit.x_mean) @ fit.vectors.T / np.where(spread > 0, spread, np.inf)
    scores, means = scores @ whitener.T, whitener @ means
    gains = np.cumulative_sum(
        scores[:, :, None] * means - means**2 / 2, axis=1, include_initial=True
    )
    return np.asarray(softmax(np.log(shares) + gains, axis=2))
