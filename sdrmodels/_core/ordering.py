"""Orders and folds that look random, yet depend on the rows' values and not their positions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from .errors import SDRError
from .matrix import Array
from .moments import mean_and_spread
from .sample import Block, MemorySample, Sample
from .slicing import Split, balanced_cuts

_LEAST_GROUP = 30  # rows in a subsample, on average, so that no group is missed


def scramble(standardized: Array, salt: int = 0) -> Array:
    """A number in [0, 1) for each row, unrelated to its values but moved little by rounding."""
    j = np.arange(standardized.shape[1])
    v = standardized @ np.sqrt(2.0 + j * np.pi)
    return np.asarray((v * (1009.37 + 71.13 * salt) + v * v * 101.31 + 0.3183) % 1)


@dataclass(frozen=True)
class RowKey:
    """Scrambles standardized values, so that the units of the data change nothing."""

    read: Callable[[Block], Array]
    center: Array
    spread: Array
    salt: int

    @classmethod
    def of(cls, sample: Sample, read: Callable[[Block], Array], salt: int = 0) -> "RowKey":
        center, spread = mean_and_spread(sample, read)
        return cls(read, center, np.where(spread > 1e-9 * np.abs(center), spread, np.inf), salt)

    def __call__(self, block: Block) -> Array:
        return scramble((self.read(block) - self.center) / self.spread, self.salt)


def with_size(size: Callable[[Block], Array]) -> Callable[[Block], Array]:
    return lambda block: np.column_stack([block.y, size(block)])


def canonical_order(sample: MemorySample, size: Callable[[Block], Array], salt: int = 0) -> Array:
    """The rows in an order that shuffling them does not change.

    `size` tells apart rows with the same response, free of the predictors' units.
    """
    key = np.round(sample.collect(RowKey.of(sample, with_size(size), salt)), 7)
    order = np.argsort(key)
    repeats = np.diff(key[order]) == 0
    tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
    if len(tied):
        rows = sample.rows.take(order[tied])
        columns = (*rows.x.T, *rows.y.T, rows.w, rows.cells, key[order[tied]])
        order[tied] = order[tied][np.lexsort(columns)]
    return order


def subsample(sample: Sample, size: Callable[[Block], Array], count: int) -> MemorySample:
    """About `count` rows, chosen by their values, in memory. A small group keeps all its rows."""
    layout = sample.layout
    if sample.n <= count:
        return sample.gathered()
    key, groups = RowKey.of(sample, with_size(size)), len(layout.groups)
    sizes = sample.reduce(lambda block: np.bincount(block.cells, minlength=groups))
    shares = np.maximum(count / sample.n, _LEAST_GROUP / sizes)

    def chosen(block: Block) -> Block:
        keys = key(block)
        # Copies of a row are separate observations: step their keys on by the golden ratio.
        keys += occurrences(np.round(keys, 10)) * (5**0.5 - 1) / 2
        return block.take(np.flatnonzero(keys % 1 < shares[block.cells]))

    rows = sample.map(chosen).gathered().rows
    return MemorySample.of(rows, layout.classes, layout.groups, layout.ordered)


def make_folds(
    sample: Sample, count: int, size: Callable[[Block], Array] | None = None, salt: int = 0
) -> "Folds | None":
    """Folds by the rows' values: even ranges of a scrambled key.

    Without `size` the response alone decides, which needs no pass over the predictors; the answer
    is then None if it has many ties.
    """
    plain = sample.map(lambda block: Block(block.matrix, block.y), weighted=False)
    exact = RowKey.of(plain, with_size(size) if size else lambda block: block.y, salt)

    def key(block: Block) -> Array:
        # Copies of a row can differ in the last digit, by where they fall in a product.
        return np.round(exact(block), 7)

    edges = plain.cut(key, 1, lambda _, values, sizes: balanced_cuts(values, sizes, count))[0].edges
    split = Split(key, [edges])
    ties = plain.reduce(lambda block: np.isin(key(block), edges).sum()) / max(len(edges), 1)
    tied = len(edges) < count - 1 or ties > max(1.5, 0.02 * sample.n / count)
    if tied and size is None:
        return None
    if not isinstance(sample, MemorySample):
        return Folds(sample.map(partial(_dealt, split, count) if tied else split), count)
    if not tied or size is None:
        return Folds.labelled(sample, sample.collect(lambda block: split(block).cells))
    # Discrete data have many equal rows, which are separate observations and must be dealt out.
    fold = np.empty(sample.n, np.intp)
    fold[canonical_order(sample, size, salt)] = np.arange(sample.n) % count
    return Folds.labelled(sample, fold)


def _dealt(split: Split, count: int, block: Block) -> Block:
    key = split.key(block)
    return block.with_cell(((key * 1e7).astype(np.intp) + occurrences(key)) % count)


def occurrences(key: Array, within: Array | None = None) -> Array:
    """For each row, how many rows with its key come before it, in the order of `within`."""
    order = np.argsort(key) if within is None else np.lexsort((within, key))
    counts = np.empty(len(key), np.intp)
    counts[order] = np.arange(len(key)) - key[order].searchsorted(key[order])
    return counts


def folds_of_clusters(clusters: Array, count: int, order: Array, salt: int) -> Array:
    """Each row's fold: the clusters, largest first, go each to the fold with the fewest rows."""
    sizes = np.bincount(clusters)
    if count >= len(sizes):
        return clusters
    arrival = np.argsort(np.unique(clusters[order], return_index=True)[1])
    shuffled = np.random.default_rng(salt).permutation(arrival)
    # A little jitter in the sizes lets repeats differ.
    jitter = np.random.default_rng(salt).uniform(0.5, 1, len(sizes))
    fold, filled = np.empty(len(sizes), np.intp), np.zeros(count, int)
    for cluster in shuffled[np.argsort(-sizes[shuffled] * jitter)]:
        fold[cluster] = np.argmin(filled)
        filled[fold[cluster]] += sizes[cluster]
    return np.asarray(fold[clusters])


class TrainTest(NamedTuple):
    """The positions of the rows to fit, and of those to predict."""

    train: Array
    test: Array


@dataclass(frozen=True, eq=False)
class Folds:
    """A sample whose cells are its folds."""

    sample: Sample
    count: int

    def __post_init__(self) -> None:
        if self.count < 2:
            raise SDRError("Cross-validation needs at least two folds, each with different rows.")

    @classmethod
    def labelled(cls, sample: Sample, codes: Array) -> "Folds":
        local = sample.in_memory("Leave-one-out, or folds by label,")
        return cls(MemorySample(local.rows.with_cell(codes), local.layout), int(codes.max()) + 1)

    def codes(self) -> Array:
        return self.sample.in_memory("This use of folds").rows.cells

    def split(self, fold: int) -> TrainTest:
        inside = self.codes() == fold
        return TrainTest(np.flatnonzero(~inside), np.flatnonzero(inside))
