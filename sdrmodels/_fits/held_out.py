"""Held-out losses, and the rule that no single row decides between dimensions.

A row far outside the others, such as one with 9999 for a missing value, is predicted so badly when
it is held out that its error outweighs all the rest, and the mean alone seems best. Such a row
stays in the fits, whose faults the other rows then show, but it is not scored.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._core.matrix import Array, Matrix
from .._core.sample import Block, Layout, MemorySample, Sample

# The share of a dimension's loss that one row may add to what it has under the mean alone. At twice
# a fold's usual share, the folds' sums show when no row need be looked at.
_DECISIVE_SHARE = 0.2
# A response that holds most of the variance only widens the standard errors.
_OUTLYING_SHARE = 0.5
# In a small sample any row has a large share, so it must also be this many errors' sizes out.
_FAR = 6.0
_MOST_ROUNDS = 10  # a response with more such rows than this has heavy tails, not faults


@dataclass(frozen=True)
class RowLosses:
    """`compute` gives a block's losses by row, dimension and response. The cells are the folds."""

    sample: Sample
    compute: Callable[[Block], Array]

    @classmethod
    def stored(cls, losses: Array, weights: Array, fold: Array) -> RowLosses:
        flat, shape = losses.reshape(len(losses), -1), losses.shape[1:]
        rows = Block(Matrix([flat]), flat[:, :0], weights, fold)
        sample = MemorySample(rows, Layout(*flat.shape, weighted=True))
        return cls(sample, lambda block: block.x.reshape(-1, *shape))


@dataclass(frozen=True)
class Scoring:
    """Leaves out the rows whose loss, or its rise from dimension 0, passes a limit."""

    mix: Array
    limits: Array

    def __call__(self, block: Block, losses: Array) -> Array:
        """Whether each row is scored."""
        excess = losses @ self.mix
        excess[:, 1:] -= excess[:, :1]
        # A row that stands for many is not at fault for its weight.
        return (excess * np.minimum(block.w, 1)[:, None] <= self.limits).all(axis=1)


@dataclass(frozen=True)
class HeldOut:
    """Weighted sums of losses by fold, dimension and response, and the folds' weights.

    The `rows` behind them may cost a pass. `positions` are theirs in the sample that was split.
    """

    losses: Array
    weights: Array
    rows: Callable[[], RowLosses]
    positions: Array | None = None
    scoring: Scoring | None = None

    @classmethod
    def of(cls, rows: RowLosses, folds: int, positions: Array | None = None) -> HeldOut:
        return cls(*_sums(rows, folds, None), lambda: rows, positions)

    @classmethod
    def of_rows(cls, losses: Array, weights: Array, fold: Array, positions: Array) -> HeldOut:
        return cls.of(RowLosses.stored(losses, weights, fold), int(fold.max()) + 1, positions)

    def without_decisive_rows(self, mix: Array) -> HeldOut:
        """Leave out the rows that pass the limits, and again, since one can hide the next."""
        n, dimensions = self.weights.sum(), self.losses.shape[1]
        shares = np.append(_OUTLYING_SHARE, np.full(dimensions - 1, _DECISIVE_SHARE))
        shares = np.maximum(shares, _FAR**2 / (_FAR**2 + n))
        found, rows = self, None
        for _ in range(_MOST_ROUNDS):
            by_fold = found.losses @ mix
            # After an exact fit the losses are only rounding.
            limits = shares * by_fold.sum(axis=0) + 1e-12 * by_fold[:, 0].sum()
            if (by_fold <= limits).all():
                break
            rows, scoring = rows or self.rows(), Scoring(mix, limits)
            losses, weights = _sums(rows, len(self.weights), scoring)
            if found.weights.sum() - weights.sum() < 1e-9 * n:
                break
            found = replace(self, losses=losses, weights=weights, scoring=scoring)
        return found

    def unscored(self) -> Array:
        """The positions of the rows left out."""
        if self.scoring is None:
            return np.empty(0, int)
        rows, scoring = self.rows(), self.scoring
        compute = rows.compute
        found = rows.sample.where(lambda block: ~scoring(block, compute(block)))
        return found if self.positions is None else self.positions[found]


def _sums(rows: RowLosses, folds: int, scoring: Scoring | None) -> tuple[Array, Array]:
    compute = rows.compute

    def summarize(block: Block) -> tuple[Array, Array]:
        losses = compute(block)
        weights = block.w if scoring is None else block.w * scoring(block, losses)
        sums = np.zeros((folds, *losses.shape[1:]))
        np.add.at(sums, block.cells, losses * weights[:, None, None])
        return sums, np.bincount(block.cells, weights, folds)

    return rows.sample.reduce(summarize)
