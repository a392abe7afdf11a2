"""Standardized predictors and slice scores in memory: of all the rows, and of each fold."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._core.errors import SDRError
from ..._core.limits import check_dense, check_scaling
from ..._core.matrix import Array, take_rows
from ..._core.moments import with_constant
from ..._core.progress import progress
from ..._core.sample import Sample, split_by
from ..._core.scaling import Scaling
from ..._core.slicing import Slices
from ..._core.subspace import thin_svd
from ..._responses import response_of
from ..._responses.rank_scores import indicator_scores
from ..._sampling.base import USUAL_FOLDS
from ..._sampling.folds import Folds

_CHUNK_CELLS = 2**22


@dataclass(frozen=True)
class ScaledRows:
    """Standardized predictors X and slice scores, centred, times the roots of the rows' shares.

    Only their inner products are used, so fewer rows with the same ones can stand for the `n`.
    X is the `members` of a matrix that all the folds share, less `shift`, over `scale`.
    """

    shared: Array
    members: Array
    shift: tuple[Array, Array]  # the factors of an outer product
    scale: float
    scores: Array
    n: int

    @property
    def p(self) -> int:
        return int(self.shared.shape[1])

    def columns(self, chosen: Array | slice = slice(None)) -> Array:
        x = take_rows(self.shared[:, chosen], self.members)
        x -= np.outer(self.shift[0], self.shift[1][chosen])
        x /= self.scale
        return x

    def times(self, coefficients: Array) -> Array:
        """X times coefficients that are mostly 0."""
        chosen = np.flatnonzero(
            coefficients if coefficients.ndim == 1 else coefficients.any(axis=1)
        )
        return self.columns(chosen) @ coefficients[chosen]

    def cross(self, centered: Array) -> Array:
        """X' times vectors that are centred, and so orthogonal to the shift."""
        padded = np.zeros((len(self.shared), *centered.shape[1:]))
        padded[self.members] = centered / self.scale
        return self.shared.T @ padded


def _compact(rows: Array) -> Array:
    """No more rows than columns, with the same inner products."""
    if len(rows) <= 2 * rows.shape[1]:
        return rows
    _, values, axes = thin_svd(rows, 1e-13)
    return values[:, None] * axes


class SlicedRows:
    """A sample in memory, with its predictors' scaling and each row's slice."""

    def __init__(self, sample: Sample, slices: Slices, name: str) -> None:
        if len(sample.layout.groups) > 1:
            raise SDRError(f"{name} does not take groups. Add the group as a predictor instead.")
        # Each of ten folds keeps at most twice as many rows as columns.
        check_dense(sample, 2 * USUAL_FOLDS * sample.p)
        self.sample = sample.in_memory(name)
        self.scaling = check_scaling(sample, Scaling.of_predictors(sample))
        self.cell = response_of(sample).slicing(slices)(self.sample.rows).cells
        self._table = indicator_scores(np.bincount(self.cell, self.sample.rows.w) / sample.n)

    def _weighted(self, rows: Array) -> Array:
        """Side by side: a constant, the varying predictors and the scores, as in `ScaledRows`."""
        varying, kept = ~self.scaling.constant, np.empty((0, 0))
        step = max(_CHUNK_CELLS // self.sample.p, 4 * self.sample.p)
        for some in np.split(rows, range(step, len(rows), step)):
            block = self.sample.rows.take(some)
            x = self.scaling.predictors(block)
            values = with_constant(
                x if varying.all() else x[:, varying], self._table[self.cell[some]]
            )
            values *= np.sqrt(block.w / self.sample.n)[:, None]
            kept = _compact(np.vstack([kept, values]) if kept.size else values)
        return kept

    def _about_means(self, values: Array, train: Array, members: Array, n: int) -> ScaledRows:
        """The `members` of the values, about the means of the `train` rows and on their scale."""
        constant, p = np.where(train, values[:, 0], 0), int((~self.scaling.constant).sum())
        share = constant @ constant
        means, rows = constant @ values / share, np.flatnonzero(members)
        scores = (values[rows, p + 1 :] - values[rows, :1] * means[p + 1 :]) / np.sqrt(share)
        shift = values[rows, 0], means[1 : p + 1]
        return ScaledRows(values[:, 1 : p + 1], rows, shift, np.sqrt(share), scores, n)

    def whole(self) -> ScaledRows:
        values = self._weighted(np.arange(self.sample.n))
        every = np.ones(len(values), bool)
        return self._about_means(values, every, every, self.sample.n)

    def splits(self, folds: Folds) -> Iterator[tuple[ScaledRows, ScaledRows]]:
        """Training and held-out rows, both about the training means and on the same scale."""
        members = split_by(folds.codes(), folds.count)
        parts = list(map(self._weighted, members))
        fold = np.arange(folds.count).repeat(list(map(len, parts)))
        values = np.concatenate([part.T for part in parts], axis=1).T
        del parts
        for k, rows in enumerate(progress(members, folds.count, "folds")):
            train = fold != k
            yield (
                self._about_means(values, train, train, self.sample.n - len(rows)),
                self._about_means(values, train, ~train, len(rows)),
            )
