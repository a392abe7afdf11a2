"""From a sample whose rows have their clusters' codes to one with its `Clusters`."""

import copy
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .clusters import Clusters
from .errors import SDRError
from .matrix import Array
from .ordering import KEY_DIGITS, RowKey, RowSize, occurrences
from .sample import Block, Sample
from .scaling import Scaling

# Unions of independent clusters are independent too, and so many give a variance to about 3%.
MOST_UNITS = 2000
FEW_CLUSTERS = 3  # the null law's third cumulant needs triples
_KEYS = 10**KEY_DIGITS  # whole numbers, whose sums do not depend on the order of the rows


def clustered[S: Sample](sample: S, count: int, stratum: Array | None = None) -> S:
    """The codes run up to `count`, and `stratum` has a code for each of them."""
    if count < 2:
        raise SDRError(
            "All the rows are in one cluster, so nothing shows how clusters vary. If the rows are "
            "independent within it, leave the clusters out."
        )
    weights, keys = _weights_and_keys(sample, count, None)
    # A discrete response gives clusters one key more often than chance would.
    if count - len(np.unique(keys)) > 3 * count**2 / _KEYS:
        keys = _weights_and_keys(sample, count, _telling_apart(sample))[1]
    order = np.argsort(keys, kind="stable") if stratum is None else np.lexsort((stratum, keys))
    strata = _by_arrival(np.zeros(count, np.intp) if stratum is None else stratum[order])
    sizes = np.bincount(strata)
    kept = np.minimum(sizes, np.maximum(sizes * MOST_UNITS // count, 2))
    unit = np.empty(count, np.intp)
    unit[order] = (kept.cumsum() - kept)[strata] + occurrences(strata, np.arange(count)) % kept[
        strata
    ]
    effective = float(weights.sum() ** 2 / (weights @ weights))
    found = copy.copy(sample)
    clusters = Clusters(unit, np.arange(len(kept)).repeat(kept), stratum is not None, effective)
    found.layout = replace(sample.layout, clusters=clusters)
    return found


def _weights_and_keys(sample: Sample, count: int, size: RowSize | None) -> tuple[Array, Array]:
    key = RowKey.of(sample, size)

    def summarize(block: Block) -> Array:
        codes = np.asarray(block.cluster)
        return np.array(
            [np.bincount(codes, one, count) for one in (block.w, np.rint(key(block) * _KEYS))]
        )

    weights, totals = sample.reduce(summarize)
    return weights, totals % _KEYS


def _telling_apart(sample: Sample) -> RowSize:
    """A number for each row, which differs even between rows of a few binary predictors."""
    scaling, mix = Scaling.of_predictors(sample), np.sqrt(2 + np.pi * np.arange(sample.p))

    def number(block: Block) -> Array:
        z = scaling.predictors(block)
        return np.asarray((np.abs(z) + z / np.pi) @ mix + np.log(block.w) + np.e * block.cells)

    return number


def _by_arrival(codes: Array) -> Array:
    """Numbered in the order in which they first appear."""
    _, first, places = np.unique(codes, return_index=True, return_inverse=True)
    return first.argsort().argsort()[places]


def most_clusters_in_a_group(sample: Sample) -> int:
    clusters, groups = sample.layout.clusters, len(sample.layout.groups)
    assert clusters is not None

    def summarize(block: Block) -> Array:
        places = block.cells * clusters.units + clusters.of(block.cluster)
        return np.bincount(places, minlength=groups * clusters.units)

    return int((sample.reduce(summarize).reshape(groups, -1) > 0).sum(axis=1).max())


def in_few_clusters(sample: Sample, read: Callable[[Block], Array]) -> Array:
    """Of the columns read, the 0/1 ones that are 1, or 0, in some clusters but too few."""
    clusters = sample.layout.clusters
    binary = np.flatnonzero(np.isin(read(sample.head()), (0, 1)).all(axis=0))
    if clusters is None or not len(binary):
        return binary[:0]

    def summarize(block: Block) -> tuple[Array, Array]:
        x = read(block)[:, binary]
        return clusters.sums(block.cluster, np.hstack([x == 0, x == 1])), (x * x != x).sum(axis=0)

    counts, others = sample.reduce(summarize)
    fewest = (counts > 0).sum(axis=0).reshape(2, -1).min(axis=0)
    return binary[(others == 0) & (fewest > 0) & (fewest < FEW_CLUSTERS)]
