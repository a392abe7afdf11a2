"""The robust null law where a row's influence is a score of its slice times its own features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from .matrix import Array
from .moments import squared_norms
from .robust import (
    EXACT_CELLS,
    EXACT_SIZE,
    Cumulants,
    fits_by_rows,
    from_gram,
    off_diagonal,
    per_row,
)
from .sample import Block, Sample, sorted_by_cell
from .sketch import Probed, probed, sketched_traces
from .subspace import complement

Features = Callable[[Block, int], Array]


@dataclass(frozen=True)
class SliceScores:
    """A vector of scores for each slice, as the rows of `table`."""

    table: Array

    @cached_property
    def gram(self) -> Array:
        return self.table @ self.table.T

    @property
    def rank(self) -> int:
        """The size of the Kronecker factor that `third_trace` needs."""
        return int(self.table.shape[1])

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
    def table(self) -> Array:
        return complement(self.removed) / np.sqrt(self.shares)[:, None]

    @property
    def rank(self) -> int:
        cells, k = self.removed.shape
        return int(min(k, cells - k))

    @cached_property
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
    features: Features,
    widths: Sequence[int],
    scores: Sequence[SliceScores | Indicators],
) -> list[Cumulants]:
    """Cumulants for cases of g = a kron v, where the `scores` a depend on the row's slice alone.

    `features` gives a case's v as a new array. Small cases share a pass.
    """
    n, cells = sample.n, len(scores[0].gram)
    found: dict[int, Cumulants] = {}
    by_slice = []
    for case, (width, one) in enumerate(zip(widths, scores, strict=True)):
        small = 2 * cells * width**2 <= EXACT_CELLS and one.rank * width <= 2 * EXACT_SIZE
        if fits_by_rows(n, width) and (not small or n**3 < 8 * cells * width**3):
            found[case] = _by_rows(sample, features, case, one.gram)
        elif small:
            by_slice.append(case)
        else:
            table = one.table
            apply = partial(_probed, sample, features, case, table)
            found[case] = per_row(n, sketched_traces(apply, width * table.shape[1]))
    step = max(1, 2 * EXACT_CELLS // (2 * cells * max(widths) ** 2))
    for start in range(0, len(by_slice), step):
        cases = by_slice[start : start + step]
        own = [scores[case] for case in cases]
        found.update(zip(cases, _by_slice(sample, features, cases, own, max(widths)), strict=True))
    return [found[case] for case in range(len(widths))]


def _by_rows(sample: Sample, features: Features, case: int, gram: Array) -> Cumulants:
    rows = sample.gathered().rows
    v = rows.weigh(features(rows, case))
    return from_gram(v @ v.T * gram[rows.cells][:, rows.cells])


def _probed(sample: Sample, features: Features, case: int, table: Array, probes: Array) -> Probed:
    """g'V is v times the probes' mix for the row's slice."""
    (cells, count), k = table.shape, probes.shape[1]
    by_slice, sizes = np.tensordot(table, probes.reshape(count, -1, k), 1), squared_norms(table)

    def summarize(block: Block) -> list[Probed]:
        block, stops = sorted_by_cell(block, cells)
        v = block.weigh(features(block, case))
        norms = squared_norms(v) * sizes[block.cells]
        return [
            probed(v[start:stop], own, norms[start:stop])
            for (start, stop), own in zip(pairwise(stops), by_slice, strict=True)
        ]

    outer, weighted, sixth, trace = zip(*sample.reduce(summarize, by_slice.shape[1]), strict=True)
    mixed = (np.tensordot(table.T, np.array(one), 1).reshape(-1, k) for one in (outer, weighted))
    return Probed(next(mixed), next(mixed), sum(sixth), sum(trace))


def _by_slice(
    sample: Sample,
    features: Features,
    cases: list[int],
    scores: Sequence[SliceScores | Indicators],
    width: int,
) -> list[Cumulants]:
    """O is a sum of Kronecker products, whose traces follow from the slices' moments of v."""
    n, cells = sample.n, len(scores[0].gram)

    def summarize(block: Block) -> list[tuple[Array, ...]]:
        block, stops = sorted_by_cell(block, cells)
        sums = []
        for case in cases:
            v = block.weigh(features(block, case))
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
    for one, (c, heavy, sixths) in zip(scores, totals, strict=True):
        gram, own, flat = one.gram, one.gram.diagonal(), c.reshape(cells, -1)
        traces = own @ c.trace(0, 1, 2), np.vdot(gram**2, flat @ flat.T), one.third_trace(c)
        mixed = np.vdot(gram**2 * own, flat @ heavy.reshape(cells, -1).T)
        fourth = own**2 @ heavy.trace(0, 1, 2)
        results.append(off_diagonal(n, traces, fourth, mixed, own**3 @ sixths))
    return results
