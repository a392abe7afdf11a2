"""The robust null law where a row's influence is a score of its slice times its own features."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .matrix import Array
from .moments import squared_norms
from .robust import MAX_WIDTH, Cumulants, check_width, from_gram, off_diagonal
from .sample import Block, MemorySample, Sample, sorted_by_cell


@dataclass(frozen=True)
class SliceScores:
    """A vector of scores for each slice, as the rows of `table`."""

    table: Array

    @property
    def gram(self) -> Array:
        return self.table @ self.table.T

    def third_trace(self, sums: Array) -> float:
        """The trace of the cube of the sum, over slices, of (a a') kron sums."""
        o = _kronecker_sum(self.table, sums)
        return float(np.vdot(o @ o.T, o))


@dataclass(frozen=True)
class Indicators:
    """Scores that are each slice's indicator over the root of its share, off `removed`.

    With many slices these are far quicker to handle by way of the few orthonormal columns removed.
    """

    shares: Array
    removed: Array

    @property
    def gram(self) -> Array:
        root = np.sqrt(self.shares)
        return (np.eye(len(root)) - self.removed @ self.removed.T) / root / root[:, None]

    def third_trace(self, sums: Array) -> float:
        (cells, k), c = self.removed.shape, sums / self.shares[:, None, None]
        if cells - k <= k:
            return SliceScores(np.linalg.svd(self.removed)[0][:, k:]).third_trace(c)
        squares = c @ c
        cubes = np.einsum("sij,sij->s", squares, c)
        o = _kronecker_sum(self.removed, c)
        inner = 3 * np.vdot(_kronecker_sum(self.removed, squares), o) - np.vdot(o @ o.T, o)
        return float(cubes @ (1 - 3 * squared_norms(self.removed)) + inner)


def _kronecker_sum(table: Array, blocks: Array) -> Array:
    size = table.shape[1] * blocks.shape[1]
    pairs = np.tensordot(table[:, :, None] * table[:, None], blocks, (0, 0))
    return pairs.transpose(0, 2, 1, 3).reshape(size, size)


def sliced_cumulants(
    sample: Sample,
    features: Callable[[Block], Iterable[Array]],
    widths: Sequence[int],
    scores: Sequence[SliceScores | Indicators],
) -> list[Cumulants]:
    """Cumulants for cases of g = a kron v, where the `scores` a depend on the row's slice alone.

    `features` yields each case's v as a new array. O is then a sum of Kronecker products, whose
    traces follow from the slices' moments of v.
    """
    grams = [one.gram for one in scores]
    n, cells, width, local = sample.n, len(grams[0]), max(widths), isinstance(sample, MemorySample)
    check_width(width, n if local else MAX_WIDTH + 1, 2 * cells * len(widths))
    if local and n <= MAX_WIDTH and n**3 < 8 * cells * width**3:
        rows = sample.gathered().rows
        pairs = zip(map(rows.weigh, features(rows)), grams, strict=True)
        return [from_gram(v @ v.T * gram[rows.cells][:, rows.cells]) for v, gram in pairs]

    def summarize(block: Block) -> list[tuple[Array, ...]]:
        block, stops = sorted_by_cell(block, cells)
        sums = []
        for v in map(block.weigh, features(block)):
            norms = squared_norms(v)
            products = np.empty((2, cells, v.shape[1], v.shape[1]))
            parts = [v[start:stop] for start, stop in pairwise(stops)]
            for part, out in zip(parts, products[0], strict=True):
                np.matmul(part.T, part, out=out)
            # In place, since a second array of this size costs more in page faults than in flops.
            v *= np.sqrt(norms)[:, None]
            for part, out in zip(parts, products[1], strict=True):
                np.matmul(part.T, part, out=out)
            sums.append((*products, np.bincount(block.cells, norms * norms * norms, cells)))
        return sums

    results, totals = [], sample.reduce(summarize, 3 * width // 2)
    for one, gram, (c, heavy, sixths) in zip(scores, grams, totals, strict=True):
        own, flat = gram.diagonal(), c.reshape(cells, -1)
        traces = own @ c.trace(0, 1, 2), np.vdot(gram**2, flat @ flat.T), one.third_trace(c)
        mixed = np.vdot(gram**2 * own, flat @ heavy.reshape(cells, -1).T)
        fourth = own**2 @ heavy.trace(0, 1, 2)
        results.append(off_diagonal(n, traces, fourth, mixed, own**3 @ sixths))
    return results
