"""From predictors to predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.errors import SDRError
from .._core.matrix import Array
from .._core.predictors import Predictor, fit_predictor
from .._core.progress import progress
from .._core.sample import Block, MemorySample, Sample, split_by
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
        fitted = (fit_predictor(part, estimator) for part in progress(parts, len(parts), "groups"))
        predictors = [own] if own else list(fitted)
        return cls(reduction, predictors, layout.classes or layout.responses)

    def __call__(self, block: Block) -> Array:
        indices = self.reduction(block)
        if len(self.predictors) == 1:
            return self.predictors[0](indices)
        predictions = np.empty((len(block), self.outputs))
        for predictor, rows in zip(
            self.predictors, split_by(block.cells, len(self.predictors)), strict=True
        ):
            if len(rows):
                predictions[rows] = predictor(indices[rows])
        return predictions


def by_group(sample: Sample) -> Sequence[Sample]:
    groups = len(sample.layout.groups)
    return [sample] if groups == 1 else sample.split(np.arange(groups))


def refit_on(fit: Fit, sample: MemorySample, rows: Array) -> Fit:
    try:
        return fit.refit(sample.take(rows))
    except SDRError as error:
        raise SDRError(
            f"Cross-validation cannot refit the method without one of the folds. {error}"
        ) from error
