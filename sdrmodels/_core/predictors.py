"""Ways to predict the response from the indices."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .classifier import fit_classifier, indicators
from .errors import SDRError
from .matrix import Array
from .moments import with_constant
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
    return indicators(classes, block) if classes else block.y


def fit_predictor(sample: Sample, estimator: Any = None) -> Predictor:
    """Fit to a sample whose x are the indices. `estimator` has `fit` and `predict`."""
    classes = sample.layout.classes
    if sample.p == 0:
        sums = sample.reduce(lambda block: block.w @ with_constant(outcomes(classes, block)))
        return Linear(sums[1:] / sums[0], np.empty((0, len(sums) - 1)))
    if estimator is not None:
        return UserModel.fit(sample, estimator)
    return fit_classifier(sample) if classes else fit_spline(sample)


@dataclass(frozen=True)
class UserModel:
    """Copies of the user's estimator, one for each response. Classes reach it as codes."""

    models: list[Any]
    classes: int
    present: Array

    @classmethod
    def fit(cls, sample: Sample, estimator: Any) -> "UserModel":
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
