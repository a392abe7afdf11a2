"""One or several numeric responses."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from .._core.errors import SDRError, constant_response
from .._core.matrix import Array
from .._core.sample import Block, MemorySample, Sample
from .._core.scaling import Scaling
from .._core.slicing import MOST_BY_DEFAULT, Slices, Slicing, slice_response
from .._smoothing.link import Link, Range, UserRegressor, fit_mean
from .._smoothing.spline import Splines
from .base import Criterion, Loss, Response
from .rank_scores import RankPolynomials, cumulative_scores

# Slices so fine that their cumulative indicators stand for those of every value, and the mixes of
# those that hold nearly all their variance: the k-th has a share of about 1 / k^2.
_FINE_SLICES, _CUMULATIVE_SCORES = 40, 6


class Numeric(Response):
    units = "a slice", "slices"
    is_numeric = True

    @property
    def outputs(self) -> int:
        return self.sample.layout.responses

    @property
    def class_of(self) -> Callable[[Block], Array] | None:
        return (lambda block: block.y.argmax(axis=1)) if self.sample.layout.indicators else None

    def require(self, method: str, needs: str) -> None:
        if needs != "numbers" and self.outputs > 1:
            raise SDRError(
                f"{method} takes one response. For several, use sir, save, directional or mave."
            )

    def slicing(self, slices: Slices, most: int = MOST_BY_DEFAULT) -> Slicing:
        return slice_response(self.sample, slices, most)

    def targets(self, central: bool) -> Array:
        rows = self.sample.in_memory("A local fit").rows
        varying = np.ptp(rows.y, axis=0) > 0
        if not varying.any():
            raise constant_response()
        if not central:
            return self._normalized(Scaling.of_responses(self.sample)(rows.y)[:, varying])
        each = [_cumulative_targets(replace(rows, y=y[:, None])) for y in rows.y.T[varying]]
        columns = range(_CUMULATIVE_SCORES)
        interleaved = [one[:, k] for k in columns for one in each if k < one.shape[1]]
        return self._normalized(np.column_stack(interleaved))

    def functions(self, moments: int | None, degree: int) -> Callable[[Block], Array]:
        if moments is None:
            return RankPolynomials.of(self.sample, degree)
        scaling = Scaling.of_responses(self.sample)
        return lambda block: np.hstack([scaling(block.y) ** (k + 1) for k in range(moments)])

    def fit_link(self, indices: Sample, estimator: Any = None) -> Link:
        if indices.p == 0:
            return fit_mean(indices, lambda block: block.y)
        if estimator is not None:
            return UserRegressor.fit(indices, estimator)
        return Splines.fit(indices, self.ranges)

    @cached_property
    def ranges(self) -> list[Range]:
        """Of the whole sample, since a group may lack some values by chance."""
        return [_range(np.unique(one)) for one in self.sample.collect(_extremes).T]

    def loss(self, new: Sample | None = None) -> Loss:
        """The RMSE of several responses has their units, so the relative one decides."""
        loss = squared_error(self.outputs)
        if self.outputs == 1:
            return loss
        scaling = Scaling.of_responses(self.sample)
        equal_say = scaling.divisor**-2.0 / (~scaling.constant).sum()
        relative = Criterion("relative_rmse", "relative_se", equal_say)
        return replace(loss, criteria=[*loss.criteria, relative])


def _extremes(block: Block) -> Array:
    """By response: its least value, its greatest, and the greatest below that."""
    low, high = block.y.min(axis=0), block.y.max(axis=0)
    return np.array([low, high, np.where(block.y < high, block.y, low).max(axis=0)])


def _range(extremes: Array) -> Range:
    if len(extremes) == 2:
        return Range(*extremes)
    return Range(0) if extremes[0] >= 0 else Range()


def squared_error(columns: int) -> Loss:
    rmse = Criterion("rmse", "se", np.full(columns, 1 / columns))
    return Loss(lambda block, predicted: np.square(block.y - predicted), [rmse], squared=True)


def _cumulative_targets(rows: Block) -> Array:
    cell = slice_response(MemorySample.of(rows), _FINE_SLICES)(rows).cells
    return cumulative_scores(np.bincount(cell, rows.w) / len(rows), _CUMULATIVE_SCORES)[cell]
