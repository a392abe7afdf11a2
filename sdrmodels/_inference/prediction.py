"""From predictors to predictions."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._core.errors import SDRError
from .._core.matrix import Array
from .._core.predictors import Predictor, fit_predictor
from .._core.sample import Block, MemorySample, Sample
from .._methods.base import Fit


@dataclass(frozen=True)
class Reduction:
    center: Array
    projection: Array

    @classmethod
    def of(cls, fit: Fit, dimension: int) -> "Reduction":
        return cls(fit.center, fit.projection(dimension))

    def __call__(self, block: Block) -> Array:
        return np.asarray(block.matrix.read(self.center) @ self.projection)

    def apply(self, sample: Sample) -> Sample:
        return sample.map(lambda block: block.with_x(self(block)), p=self.projection.shape[1])


@dataclass(frozen=True)
class Model:
    """A reduction, and for each group a predictor from its indices."""

    reduction: Reduction
    predictors: list[Predictor]
    outputs: int

    @classmethod
    def of(cls, fit: Fit, dimension: int, smoother: Any = None) -> "Model":
        """`smoother` is None for the method's default, "spline", or the user's estimator."""
        reduction, layout = Reduction.of(fit, dimension), fit.sample.layout
        own = fit.predictor(dimension) if smoother is None else None
        estimator = None if isinstance(smoother, str) else smoother
        parts = [] if own else by_group(reduction.apply(fit.sample))
        predictors = [own] if own else [fit_predictor(part, estimator) for part in parts]
        return cls(reduction, predictors, layout.classes or layout.responses)

    def __call__(self, block: Block) -> Array:
        indices = self.reduction(block)
        if len(self.predictors) == 1:
            return self.predictors[0](indices)
        predictions = np.empty((len(block), self.outputs))
        for group in np.unique(block.cells):
            rows = block.cells == group
            predictions[rows] = self.predictors[group](indices[rows])
        return predictions


def by_group(sample: Sample) -> list[Sample]:
    groups = len(sample.layout.groups)
    if groups == 1:
        return [sample]
    sizes = sample.reduce(lambda block: np.bincount(block.cells, minlength=groups))
    return [
        sample.map(partial(_members, k), n=int(size), groups=("",)) for k, size in enumerate(sizes)
    ]


def _members(group: int, block: Block) -> Block:
    return block.take(np.flatnonzero(block.cells == group))


def refit_on(fit: Fit, sample: MemorySample, rows: Array) -> Fit:
    try:
        return fit.refit(sample.take(rows))
    except SDRError as error:
        raise SDRError(
            f"Cross-validation cannot refit the method without one of the folds. {error}"
        ) from error
