"""Ways to predict the response from the indices."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .errors import SDRError
from .matrix import Array
from .moments import row_products, squared_norms
from .sample import Block, Sample
from .spline import fit_spline

# From indices to a column for each response, or to a probability for each class.
Predictor: TypeAlias = Callable[[Array], Array]


@dataclass(frozen=True)
class Linear:
    intercept: Array
    slopes: Array

    def __call__(self, indices: Array) -> Array:
        return np.asarray(self.intercept + indices @ self.slopes)


def outcomes(classes: int, block: Block) -> Array:
    """What a predictor estimates the mean of: the responses, or the classes' indicators."""
    return np.eye(classes)[block.y[:, 0].astype(np.intp)] if classes else block.y


def fit_predictor(sample: Sample, estimator: Any = None) -> Predictor:
    """Fit to a sample whose x are the indices. `estimator` has `fit` and `predict`."""
    classes = sample.layout.classes
    if sample.p == 0:
        sums, weight = sample.reduce(
            lambda block: (block.w @ outcomes(classes, block), block.w.sum())
        )
        return Linear(sums / weight, np.empty((0, len(sums))))
    if estimator is not None:
        return UserModel.fit(sample, estimator)
    return Discriminant.fit(sample) if classes else fit_spline(sample)


@dataclass(frozen=True)
class Discriminant:
    """Normal classes, each with its own covariance shrunk toward the pooled one.

    Unequal covariances are needed: SAVE's indices can separate classes by spread alone.
    """

    means: Array
    whiteners: Array
    constants: Array

    @classmethod
    def fit(cls, sample: Sample) -> "Discriminant":
        classes, d = sample.layout.classes, sample.p

        def summarize(block: Block) -> tuple[Array, Array, Array]:
            member, t = block.weigh(outcomes(classes, block)), block.x
            return member.sum(axis=0), member.T @ t, member.T @ row_products(t, t)

        weight, first, second = sample.reduce(summarize, classes + d * d)
        means = first / np.maximum(weight, 1e-300)[:, None]
        scatter = second.reshape(-1, d, d) - first[:, :, None] * means[:, None]
        total = second.sum(axis=0).reshape(d, d) / weight.sum()
        pooled = scatter.sum(axis=0) / weight.sum() + 1e-6 * np.diag(total.diagonal()) + 1e-300
        prior = d + 2
        roots = np.linalg.cholesky((scatter + prior * pooled) / (weight + prior)[:, None, None])
        with np.errstate(divide="ignore"):
            constants = np.log(weight) - np.log(roots.diagonal(0, 1, 2)).sum(axis=1)
        return cls(means, np.linalg.inv(roots).mT, constants)

    def __call__(self, indices: Array) -> Array:
        distances = [
            squared_norms((indices - m) @ w)
            for m, w in zip(self.means, self.whiteners, strict=True)
        ]
        scores = self.constants - np.column_stack(distances) / 2
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class UserModel:
    """Copies of the user's estimator, one for each response. Classes reach it as codes."""

    models: list[Any]
    classes: int
    present: Array

    @classmethod
    def fit(cls, sample: Sample, estimator: Any) -> "UserModel":
        from copy import deepcopy

        rows, classes = sample.in_memory("A smoother of your own").rows, sample.layout.classes
        y = rows.y.astype(np.intp) if classes else rows.y
        options = {} if rows.weights is None else {"sample_weight": rows.weights}
        models = [deepcopy(estimator) for _ in y.T]
        for model, column in zip(models, y.T, strict=True):
            try:
                model.fit(rows.x, column, **options)
            except TypeError as error:
                if "sample_weight" not in str(error):
                    raise
                raise SDRError(
                    "This fit has weights, so the smoother's fit must take sample_weight."
                ) from error
        return cls(models, classes, np.unique(y) if classes else np.empty(0))

    def __call__(self, indices: Array) -> Array:
        if not self.classes:
            return np.column_stack([model.predict(indices) for model in self.models])
        (model,) = self.models
        if hasattr(model, "predict_proba"):
            probabilities = np.zeros((len(indices), self.classes))
            probabilities[:, self.present] = model.predict_proba(indices)
            return probabilities
        codes = np.asarray(model.predict(indices))
        if not np.isin(codes, self.present).all():
            raise SDRError("The response has classes, so the smoother must be a classifier.")
        return np.eye(self.classes)[codes.astype(np.intp)]
