"""Choosing the components for classes, by the held-out errors of Fisher's discriminant.

The indicators' squared error is a poor guide: it stops falling early where a class lies between
others, and goes on long after distinct classes are told apart. Fisher's rule needs no pass to fit,
since the classes' mean scores are in the Y loadings.
"""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
lazy from scipy.special import softmax

from ..._core.axes import Axes
from ..._core.errors import check_count
from ..._core.matrix import Array
from ..._core.sample import Block, split_by
from ..._fits.held_out import HeldOut, RowLosses
from ..._hypotheses.components.randomization import USUAL_COMPONENTS
from ..._inference.crossval import Validation, resolve_splits
from ..._inference.selectors.base import Choice
from ..._inference.selectors.validation import CrossValidation, chosen_by, only_if_clear
from ..._responses.classes import CLASS_LOSS
from ..._sampling.base import USUAL_FOLDS
from ..._sampling.folds import Folds

_LEAST_WITHIN = 1e-6  # of a score's variance, where it tells the classes apart exactly


def by_fisher(fit: Any, smoother: Any, options: Mapping[str, Any]) -> Choice:
    """For a `ComponentFit` to indicators. Splits that are not folds go by their squared error."""
    if isinstance(options.get("folds"), list):
        return only_if_clear(CrossValidation(USUAL_COMPONENTS)(fit, None, options), options)
    given = {"folds": USUAL_FOLDS, "clusters": None, "rng": None, "rule": "one_se", **options}
    rule, most = given.pop("rule"), given.pop("max_dimension", None)
    usual = max(USUAL_COMPONENTS, 2 * fit.response.outputs)
    top = fit.attainable(usual if most is None else check_count("max_dimension", most, 0))
    found = _validation(fit, cast(list[Folds], resolve_splits(fit, **given)), top)
    return only_if_clear(chosen_by(rule, found), options)


def _validation(fit: Any, repeats: list[Folds], top: int) -> Validation:
    """No standard error is under half a wrong row's loss: without one, the scores tend to 0."""
    found = Validation.of([_held_out(fit, folds, top) for folds in repeats], CLASS_LOSS, False)
    names, brier = [*found.errors.items()][-1]
    found.errors[names] = brier._replace(se=np.maximum(brier.se, 1 / fit.sample.n))
    return found


def _held_out(fit: Any, folds: Folds, top: int) -> HeldOut:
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


def _chances(fit: Any, shares: Array, n: float, t: Array) -> Array:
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
