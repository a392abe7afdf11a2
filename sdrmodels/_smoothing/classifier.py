"""Class probabilities from the indices."""

from dataclasses import dataclass
from functools import partial

import numpy as np
lazy from scipy.special import softmax

from .._core.matrix import Array
from .._core.moments import project, row_products, row_squares, squared_norms, with_constant
from .._core.sample import Block, Sample
from .._core.scaling import Scaling
from .._core.subspace import complement
from .link import Link, Range
from .spline import Spline, fit_spline

_MOST_SQUARED = 4  # indices, whose ten products a few hundred rows can still support
_MOST_COEFFICIENTS = 500  # Newton's method costs their square for each row
_PRIOR_PRECISION = 0.01  # of a standardized coefficient: separable classes still get a finite fit
_INTERCEPT_PRECISION = 1e-6  # only so that a class without rows has a finite one
_MOST_STEPS = 60


def indicators(classes: int, block: Block) -> Array:
    return (block.y == np.arange(classes)).astype(float)


def _softmax(scores: Array) -> Array:
    return softmax(scores, axis=1)


def _features(standardized: Array, squared: int) -> Array:
    return with_constant(standardized, row_squares(standardized[:, :squared]) / 2)


@dataclass(frozen=True)
class Classifier:
    """Log odds that are linear in the indices and in the products of the first `squared`."""

    scaling: Scaling
    squared: int
    coefficients: Array

    def __call__(self, indices: Array) -> Array:
        features = _features(self.scaling(indices), self.squared)
        return _softmax(features @ self.coefficients)


@dataclass(frozen=True)
class TwoClasses:
    """`second` gives the second class's probability."""

    second: Spline

    def __call__(self, indices: Array) -> Array:
        probability = self.second(indices)
        return np.hstack([1 - probability, probability])


def fit_classifier(sample: Sample, classes: int, scores: Array | None) -> Link:
    """For two classes, a spline in the log odds; for more, the best by BIC of some logistic models.

    They are linear or quadratic, since SAVE's indices can separate classes by spread alone. Ordered
    classes have `scores`, and so also the models in which each class's log odds are its score times
    one function of the indices. With too many classes for Newton's method, it is linear
    discriminant analysis.
    """
    if classes == 2:
        return TwoClasses(fit_spline(sample, Range(0, 1)))
    scaling = Scaling.of_predictors(sample)
    rows = sample.map(lambda block: block.with_x(scaling(block.x)))
    best = None
    for squared in (0, min(sample.p, _MOST_SQUARED)):
        size = 1 + sample.p + squared * (squared + 1) // 2
        models = [] if size * classes > _MOST_COEFFICIENTS else _models(classes, size, scores)
        for free in models:
            coefficients, deviance = _logistic(rows, classes, squared, free)
            # As in Lumley and Scott's (2015) BIC, a coefficient costs its design effect.
            effect = rows.design_effect(partial(_scores, classes, squared, coefficients))
            score = deviance + free.shape[1] * effect * np.log(sample.n / effect)
            best = (score, squared, coefficients) if best is None or score < best[0] else best
    return Classifier(scaling, *(best[1:] if best else (0, _discriminant(rows, classes))))


def _scores(classes: int, squared: int, coefficients: Array, block: Block) -> Array:
    features = _features(block.x, squared)
    return row_products(indicators(classes, block) - _softmax(features @ coefficients), features)


def _models(classes: int, size: int, scores: Array | None) -> list[Array]:
    """Each one's basis for the coefficients, which are listed by class and then by feature."""
    contrasts, features = complement(np.ones((classes, 1))), np.eye(size)
    nominal = np.kron(contrasts, features)
    if scores is None:
        return [nominal]
    slopes = np.kron((scores - scores.mean())[:, None], features[:, 1:])
    return [np.hstack([np.kron(contrasts, features[:, :1]), slopes]), nominal]


def _logistic(rows: Sample, classes: int, squared: int, free: Array) -> tuple[Array, float]:
    size = len(free) // classes
    prior = np.append(_INTERCEPT_PRECISION, np.full(size - 1, _PRIOR_PRECISION))

    def summarize(coefficients: Array, block: Block) -> tuple[float, Array, Array, Array]:
        features, observed = _features(block.x, squared), indicators(classes, block)
        fitted = _softmax(project(features, coefficients))
        deviance = -2 * block.w @ np.log(np.vecdot(fitted, observed) + 1e-300)
        products = block.weigh(row_products(fitted, features), 0.5)
        own = products.T @ block.weigh(features, 0.5)
        return deviance, features.T @ block.weigh(observed - fitted), own, products.T @ products

    coefficients = step = np.zeros((size, classes))
    least = np.inf
    for _ in range(_MOST_STEPS):
        trial = coefficients + step
        deviance, gradient, own, shared = rows.reduce(partial(summarize, trial), size * classes)
        objective = deviance + prior @ squared_norms(trial)
        if objective > least * (1 + 1e-12):
            step = step / 2
            continue
        coefficients, least = trial, objective
        hessian = -shared.reshape(classes, size, classes, size)
        diagonal = own.reshape(classes, size, size) + np.diag(prior)
        hessian[np.arange(classes), :, np.arange(classes)] += diagonal
        gradient = (gradient - prior[:, None] * trial).T.ravel() @ free
        solved = np.linalg.solve(free.T @ hessian.reshape(len(free), -1) @ free, gradient)
        step = (free @ solved).reshape(classes, size).T
        if solved @ gradient < 1e-7:
            return coefficients + step, least
    return coefficients, least


def _discriminant(rows: Sample, classes: int) -> Array:
    def summarize(block: Block) -> tuple[Array, Array]:
        x = block.x
        return block.weigh(indicators(classes, block)).T @ with_constant(x), x.T @ block.weigh(x)

    sums, products = rows.reduce(summarize, classes)
    weight = np.maximum(sums[:, 0], 1e-300)
    means = sums[:, 1:] / weight[:, None]
    within = (products - means.T @ sums[:, 1:]) / weight.sum() + 1e-6 * np.eye(rows.p)
    slopes = np.linalg.solve(within, means.T)
    return np.vstack([np.log(weight) - np.vecdot(means, slopes.T) / 2, slopes])
