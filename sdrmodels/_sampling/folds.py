"""Folds that depend on the rows' values and not on their positions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from .._core.errors import SDRError
from .._core.matrix import Array
from .._core.ordering import KEY_DIGITS, RowKey, RowSize, canonical_order, occurrences
from .._core.sample import Block, MemorySample, Sample
from .._core.slicing import Split, balanced_cuts
from .._responses import response_of

# The response is too tied to make folds alone if the value at a cut has more rows than this, on
# average, and more than this share of a fold: its rows would all be held out together.
_TIED_ROWS, _TIED_SHARE = 1.5, 0.02


class TrainTest(NamedTuple):
    """The positions of the rows to fit, and of those to predict."""

    train: Array
    test: Array


@dataclass(frozen=True, eq=False)
class Folds:
    """A sample whose cells are its folds. `stratum` has each one's, if they lie within strata."""

    sample: Sample
    count: int
    stratum: Array | None = None

    def __post_init__(self) -> None:
        if self.count < 2:
            raise SDRError("Cross-validation needs at least two folds, each with different rows.")

    @classmethod
    def labelled(cls, sample: Sample, codes: Array) -> Folds:
        local = sample.in_memory("Leave-one-out, or folds by label,")
        clusters, strata = local.layout.clusters, None
        if clusters and clusters.stratified:
            strata = strata_of_folds(codes, clusters.stratum[clusters.of(local.rows.cluster)])
        rows = MemorySample(local.rows.with_cell(codes), local.layout)
        return cls(rows, int(codes.max()) + 1, strata)

    def codes(self) -> Array:
        return self.sample.in_memory("This use of folds").rows.cells

    def split(self, fold: int) -> TrainTest:
        inside = self.codes() == fold
        return TrainTest(np.flatnonzero(~inside), np.flatnonzero(inside))


def strata_of_folds(fold: Array, stratum: Array) -> Array | None:
    """By fold, if each lies within one stratum and no stratum is a single fold."""
    found = np.zeros(fold.max() + 1, np.intp)
    found[fold] = stratum
    return found if (found[fold] == stratum).all() and 1 not in np.bincount(found) else None


def make_folds(
    sample: Sample, count: int, size: RowSize | None = None, salt: int = 0
) -> Folds | None:
    """Folds by the rows' values: even ranges of a scrambled key.

    Without `size` the response alone decides, which needs no pass over the predictors; the answer
    is then None if it has many ties.
    """
    plain = sample.map(lambda block: Block(block.matrix, block.y), weighted=False)
    class_of = response_of(sample).class_of
    if class_of and size is None:
        return None
    # The classes' codes follow their names, which are to decide nothing.
    exact = RowKey.of(plain, size, salt, with_response=class_of is None)

    def key(block: Block) -> Array:
        return np.round(exact(block), KEY_DIGITS)

    edges = plain.cut(key, 1, lambda _, values, sizes: balanced_cuts(values, sizes, count))[0].edges
    split = Split(key, [edges])
    ties = plain.reduce(lambda block: np.isin(key(block), edges).sum()) / max(len(edges), 1)
    tied = len(edges) < count - 1 or ties > max(_TIED_ROWS, _TIED_SHARE * sample.n / count)
    if tied and size is None:
        return None
    into: Callable[[Block], Block] = split
    if class_of and not tied:
        into = _stratified(plain, class_of, key, count)
    if not isinstance(sample, MemorySample):
        return Folds(sample.map(partial(_dealt, split, count) if tied else into), count)
    if not tied or size is None:
        return Folds.labelled(sample, sample.collect(lambda block: into(block).cells))
    # Discrete data have many equal rows, which are separate observations and must be dealt out.
    fold, order = np.empty(sample.n, np.intp), canonical_order(sample, size, salt)
    if class_of:
        order = order[np.argsort(sample.collect(class_of)[order], kind="stable")]
    fold[order] = np.arange(sample.n) % count
    return Folds.labelled(sample, fold)


def _stratified(
    plain: Sample, class_of: Callable[[Block], Array], key: Callable[[Block], Array], count: int
) -> Callable[[Block], Block]:
    """Even ranges of the key in each class. A small class goes on from where the last ended."""
    classes = response_of(plain).outputs

    def summarize(block: Block) -> Array:
        return np.array([np.bincount(class_of(block), one, classes) for one in (key(block), None)])

    keys, sizes = plain.reduce(summarize)
    present, code = sizes > 0, np.argsort(np.lexsort((keys.round(KEY_DIGITS), -sizes)))

    def by_class(block: Block) -> Block:
        return block.with_cell(code[class_of(block)])

    cuts = plain.map(by_class).cut(
        key, int(present.sum()), lambda _, values, sizes: balanced_cuts(values, sizes, count)
    )
    split = Split(key, [one.edges for one in cuts])
    return lambda block: block.with_cell(split(by_class(block)).cells % count)


def _dealt(split: Split, count: int, block: Block) -> Block:
    key = split.key(block)
    return block.with_cell(((key * 10.0**KEY_DIGITS).astype(np.intp) + occurrences(key)) % count)


def folds_of_clusters(clusters: Array, count: int, order: Array, salt: int) -> Array:
    """Each row's fold. The clusters are taken as they arrive in this `order` of the rows."""
    sizes = np.bincount(clusters)
    if count >= len(sizes):
        return clusters
    arrival = np.argsort(np.unique(clusters[order], return_index=True)[1])
    return dealt_by_size(sizes[arrival], count, salt)[np.argsort(arrival)[clusters]]


def dealt_by_size(sizes: Array, count: int, salt: int) -> Array:
    """Each cluster's fold: largest first, they go each to the fold with the fewest rows."""
    if count >= len(sizes):
        return np.arange(len(sizes))
    shuffled = np.random.default_rng(salt).permutation(len(sizes))
    # A little jitter in the sizes lets repeats differ.
    jitter = np.random.default_rng(salt).uniform(0.5, 1, len(sizes))
    fold, filled = np.empty(len(sizes), np.intp), np.zeros(count, int)
    for cluster in shuffled[np.argsort(-sizes[shuffled] * jitter)]:
        fold[cluster] = np.argmin(filled)
        filled[fold[cluster]] += sizes[cluster]
    return fold
