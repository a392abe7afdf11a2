"""What a link is, and the plain ones: a line, a mean, and the user's own estimator."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import SDRError
from .._core.matrix import Array
from .._core.moments import with_constant
from .._core.sample import Block, Sample

# From indices to a column for each response, or to a probability for each class.
type Link = Callable[[Array], Array]


class Range(NamedTuple):
    """What a response can be: any number, one that is not negative, or one of two values."""

    low: float = -np.inf
    high: float = np.inf

    @property
    def is_binary(self) -> bool:
        return self.high < np.inf

    @property
    def has_floor(self) -> bool:
        return self.low == 0 and not self.is_binary


@dataclass(frozen=True)
class Linear:
    intercept: Array
    slopes: Array

    def __call__(self, indices: Array) -> Array:
        return np.asarray(self.intercept + indices @ self.slopes)


def fit_mean(sample: Sample, outcomes: Callable[[Block], Array]) -> Linear:
    """The link at dimension 0."""
    sums = sample.reduce(lambda block: block.w @ with_constant(outcomes(block)))
    return Linear(sums[1:] / sums[0], np.empty((0, len(sums) - 1)))


@dataclass(frozen=True)
class UserRegressor:
    """Copies of the user's estimator, one for each response."""

    models: list[Any]

    @classmethod
    def fit(cls, sample: Sample, estimator: Any) -> UserRegressor:
        rows = sample.in_memory("A smoother of your own").rows
        return cls([_fitted(estimator, rows, column) for column in rows.y.T])

    def __call__(self, indices: Array) -> Array:
        return np.column_stack([model.predict(indices) for model in self.models])


@dataclass(frozen=True)
class UserClassifier:
    """A copy of the user's estimator, which the classes reach as codes."""

    model: Any
    classes: int
    present: Array

    @classmethod
    def fit(cls, sample: Sample, estimator: Any, classes: int) -> UserClassifier:
        rows = sample.in_memory("A smoother of your own").rows
        codes = rows.y[:, 0].astype(np.intp)
        return cls(_fitted(estimator, rows, codes), classes, np.unique(codes))

    def __call__(self, indices: Array) -> Array:
        if hasattr(self.model, "predict_proba"):
            probabilities = np.zeros((len(indices), self.classes))
            probabilities[:, self.present] = self.model.predict_proba(indices)
            return probabilities
        codes = np.asarray(self.model.predict(indices))
        if not np.isin(codes, self.present).all():
            raise SDRError("The response has classes, so the smoother must be a classifier.")
        return np.eye(self.classes)[codes.astype(np.intp)]


def _fitted(estimator: Any, rows: Block, y: Array) -> Any:
    model = deepcopy(estimator)
    options = {} if rows.weights is None else {"sample_weight": rows.weights}
    try:
        model.fit(rows.x, y, **options)
    except TypeError as error:
        if "sample_weight" not in str(error):
            raise
        raise SDRError(
            "This fit has weights, so the smoother's fit must take sample_weight."
        ) from error
    return model
