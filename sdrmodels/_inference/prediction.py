"""From predictors to predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.matrix import Array
from .._core.progress import progress
from .._core.sample import Block, Sample, split_by
from .._fits.base import Fit, Reduction
from .._smoothing.link import Link


@dataclass(frozen=True)
class Model:
    """A reduction, and for each group a link from its indices."""

    reduction: Reduction
    links: Sequence[Link]
    outputs: int

    @classmethod
    def of(cls, fit: Fit, dimension: int, smoother: Any = None) -> "Model":
        """`smoother` is None for the method's default, "spline", or the user's estimator."""
        reduction, response = fit.reduction(dimension), fit.response
        if smoother is None and (own := fit.own_link(dimension)):
            return cls(reduction, [own], response.outputs)
        estimator = None if isinstance(smoother, str) else smoother
        groups = by_group(reduction.apply(fit.sample))
        links = [
            response.fit_link(one, estimator) for one in progress(groups, len(groups), "groups")
        ]
        return cls(reduction, links, response.outputs)

    def __call__(self, block: Block) -> Array:
        indices = self.reduction(block)
        if len(self.links) == 1:
            return self.links[0](indices)
        predictions = np.empty((len(block), self.outputs))
        for link, rows in zip(self.links, split_by(block.cells, len(self.links)), strict=True):
            if len(rows):
                predictions[rows] = link(indices[rows])
        return predictions


def by_group(sample: Sample) -> Sequence[Sample]:
    groups = len(sample.layout.groups)
    return [sample] if groups == 1 else sample.split(np.arange(groups))
