"""Sums over rows under random signs."""

from collections.abc import Callable

import numpy as np

from .._core.matrix import Array
from .._core.ordering import RowKey, RowSize, occurrences
from .._core.resampling import Resampling, usual_count
from .._core.sample import Block, Sample
from .scores import Scores


def flipped_in_order(scores: Scores, case: int, resampling: Resampling) -> Array:
    """For each resample, the sum of the scores with signs that are drawn row by row."""
    generator, count = resampling.generator(), resampling.size(usual_count(scores.n))
    weighted = scores.weighted(case)

    def summarize(block: Block) -> Array:
        words = generator.integers(2**64, size=(len(block), -(-count // 64)), dtype=np.uint64)
        return (1.0 - 2 * _coin_flips(words, count).view(np.int8)).T @ weighted(block)

    return scores.rows.reduce(summarize, max(count, scores.work, *scores.widths))


def flipped_by_value(
    sample: Sample, values: Callable[[Block], Array], size: RowSize, resampling: Resampling
) -> tuple[Array, Array]:
    """The weighted sums of `values`, and for each resample those over a random half of the rows.

    Each row's coins come from a hash of its values, so no order of the rows is needed.
    """
    count = resampling.size(usual_count(sample.n))
    seeds = resampling.generator().integers(2**64, size=-(-count // 64), dtype=np.uint64)
    key = RowKey.of(sample, size)

    def summarize(block: Block) -> tuple[Array, Array]:
        weighted = block.weigh(values(block))
        identity = (key(block) * 2**20).astype(np.int64) + (block.cells.astype(np.int64) << 20)
        # Equal rows are separate observations. The value tells them from rows that collide.
        digits = np.round(np.frexp(weighted[:, 0])[0], 4)
        identity += occurrences(identity + digits, weighted[:, -1]) << 40
        flips = _coin_flips(_mixed(identity.astype(np.uint64)[:, None] + seeds), count)
        return weighted.sum(axis=0), flips.T.astype(float) @ weighted

    return sample.reduce(summarize, count, long=True)


def _coin_flips(words: Array, count: int) -> Array:
    """`count` zeros and ones for each row of random 64-bit words."""
    return np.unpackbits(words.view(np.uint8), axis=1, count=count)


def _mixed(values: Array) -> Array:
    """SplitMix64's finalizer."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ values >> np.uint64(shift)) * np.uint64(factor)
    return values ^ values >> np.uint64(31)
