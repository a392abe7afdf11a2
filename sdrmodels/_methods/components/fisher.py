"""Choosing the components for classes, by Fisher's discriminant on held-out fitted indicators.

The indicators' squared error alone stops falling too early where a class lies between others. Nor
can a rule be learnt from the fit's own rows, which many columns separate too well.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
lazy from scipy.special import softmax

from ..._core.errors import check_count
from ..._core.matrix import Array
from ..._core.sample import Block, split_by
from ..._core.scaling import Scaling
from ..._fits.held_out import HeldOut, RowLosses
from ..._hypotheses.components.randomization import USUAL_COMPONENTS
from ..._inference.crossval import Validation, resolve_splits
from ..._inference.selectors.base import Choice
from ..._inference.selectors.validation import CrossValidation, chosen_by, only_if_clear, pop_rule
from ..._responses.base import Criterion
from ..._responses.classes import CLASS_LOSS
from ..._sampling.base import USUAL_FOLDS
from ..._sampling.folds import Folds
from ..._smoothing.classifier import Classifier
from ..._smoothing.link import Link

_LEAST_WITHIN = 1e-9  # the variance of a fitted indicator in a class, if it is predicted exactly
# A row's losses are those of any classifier, and then the standardized indicators' squared error.
_FISHER = replace(
    CLASS_LOSS, criteria=[one._replace(mix=np.append(one.mix, 0)) for one in CLASS_LOSS.criteria]
)
_LINEAR = replace(CLASS_LOSS, criteria=[Criterion("rmse", "se", np.eye(3)[2])], squared=True)


def by_fisher(fit: Any, smoother: Any, options: Mapping[str, Any]) -> Choice:
    """For a `ComponentFit` to indicators. Splits that are not folds go by their squared error."""
    if isinstance(options.get("folds"), list):
        return only_if_clear(CrossValidation(USUAL_COMPONENTS)(fit, None, options), options)
    given = {"folds": USUAL_FOLDS, "clusters": None, "rng": None, **options}
    rule, most = pop_rule(given), given.pop("max_dimension", None)
    usual = max(USUAL_COMPONENTS, 2 * fit.response.outputs)
    top = fit.attainable(usual if most is None else check_count("max_dimension", most, 0))
    repeats = [
        _held_out(fit, folds, top) for folds in cast(list[Folds], resolve_splits(fit, **given))
    ]
    found, linear = (Validation.of(repeats, loss, of_scores=False) for loss in (_FISHER, _LINEAR))
    # Half of what a wrong row costs. Without one the scores tend to 0, and smaller gaps are idle.
    (names, brier), least = [*found.errors.items()][-1], 1 / fit.sample.n
    found.errors[names] = brier._replace(
        se=np.maximum(brier.se, least), gap_se=np.maximum(brier.gap_se, least)
    )
    choice = only_if_clear(chosen_by(rule, found), options)
    if rule == "min":
        return choice
    # Too few components cost a classifier far more than too many, so both errors must be content.
    has_signal = choice.dimension and linear.choose("min")
    return choice._replace(dimension=max(choice.dimension, linear.choose()) if has_signal else 0)


def _held_out(fit: Any, folds: Folds, top: int) -> HeldOut:
    """Each fold's rule is learnt from the other folds' fitted indicators, at every dimension."""
    (coordinates, fits), classes = fit.fold_fits(folds, top), fit.response.outputs

    def fitted(block: Block) -> list[tuple[Array, Array]]:
        """By fold: its rows, and their centred fits by dimension, row and class."""
        t, found = coordinates.read(block)[0], []
        for one, rows in zip(fits, split_by(block.cells, len(fits)), strict=True):
            steps = (one.vectors @ (t[rows] - one.x_mean).T)[:, :, None] * one.slopes[:, None]
            found.append((rows, np.cumulative_sum(steps, axis=0, include_initial=True)))
        return found

    def summarize(block: Block) -> list[tuple[Array, ...]]:
        y, w = block.weigh(block.y), block.w[:, None]
        return [
            (y[rows].sum(axis=0), f.mT @ y[rows], f.mT @ (f * w[rows])) for rows, f in fitted(block)
        ]

    width = (top + 1) * classes
    sums = [np.array(one) for one in zip(*folds.sample.reduce(summarize, width), strict=True)]
    totals = [one.sum(axis=0) for one in sums]
    rules = [
        _rule(*(all_ - own[k] for all_, own in zip(totals, sums, strict=True)))
        for k in range(len(fits))
    ]

    precision = np.where(fit.y_spread > 0, fit.y_spread, np.inf) ** -2.0

    def losses(block: Block) -> Array:
        found = np.empty((len(block), top + 1, 3))
        for (rows, values), (slopes, intercepts), one in zip(
            fitted(block), rules, fits, strict=True
        ):
            chances, y = softmax(values @ slopes + intercepts[:, None], axis=2), block.y[rows]
            wrong, brier = (
                chances.argmax(axis=2) != y.argmax(axis=1),
                np.square(chances - y).sum(axis=2),
            )
            squared = np.square(y - coordinates.y_center - one.y_mean - values) @ precision
            found[rows] = np.transpose([wrong, brier, squared])
        return found

    return HeldOut.of(RowLosses(folds.sample, losses), len(fits))


def fisher_link(scores: Block, y_loadings: Array) -> Link:
    """From held-out scores and their indicators, the same rule as a link."""
    fitted, y = scores.x @ y_loadings, scores.weigh(scores.y)
    slopes, intercepts = _rule(
        y.sum(axis=0), (fitted.T @ y)[None], (fitted.T @ scores.weigh(fitted))[None]
    )
    d = len(y_loadings)
    return Classifier(
        Scaling(np.zeros(d), np.ones(d)), 0, np.vstack([intercepts, y_loadings @ slopes[0]])
    )


def _rule(sizes: Array, by_class: Array, products: Array) -> tuple[Array, Array]:
    """By dimension, the slopes and intercepts of the classes' log odds.

    Held-out fits to noise can run against the classes, and are then not to be used in reverse.
    """
    classes, n = len(sizes), sizes.sum()
    means = by_class / np.where(sizes > 1e-9, sizes, np.inf)
    within = (products - means @ by_class.mT) / max(n - classes, 1)
    # As if there were a few more rows with uncorrelated values, so that many classes need few.
    prior = np.trace(within, axis1=1, axis2=2)[:, None, None] / n + _LEAST_WITHIN
    slopes = np.linalg.solve(within + prior * np.eye(classes), means)
    slopes *= np.trace(by_class, axis1=1, axis2=2)[:, None, None] > 0
    return slopes, np.log(np.maximum(sizes / n, 1e-12)) - np.sum(means * slopes, axis=1) / 2
