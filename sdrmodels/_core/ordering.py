"""Orders that look random, yet depend on the rows' values and not their positions."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .matrix import Array
from .sample import Block, MemorySample, Sample
from .scaling import Scaling

# Copies of a row can differ in the last digit, by where they fall in a product.
KEY_DIGITS = 7
# A column whose spread is under this share of its mean would give keys that rounding decides.
_LEAST_SPREAD = 1e-9

type RowSize = Callable[[Block], Array]


def scramble(standardized: Array, salt: int = 0) -> Array:
    """A number in [0, 1) for each row, unrelated to its values but moved little by rounding."""
    j = np.arange(standardized.shape[1])
    v = standardized @ np.sqrt(2.0 + j * np.pi)
    mixed = v * (1009.37 + 71.13 * salt) + v * v * 101.31 + 0.3183
    # The same as mixed % 1, and several times as fast.
    return np.asarray(mixed - np.floor(mixed))


@dataclass(frozen=True)
class RowKey:
    """Scrambles standardized values, so that the units of the data change nothing."""

    read: Callable[[Block], Array]
    scaling: Scaling
    salt: int

    @classmethod
    def of(
        cls, sample: Sample, size: RowSize | None, salt: int = 0, with_response: bool = True
    ) -> RowKey:
        """From the response, and a `size` that tells apart rows with the same response."""

        def read(block: Block) -> Array:
            y = block.y if with_response else block.y[:, :0]
            return y if size is None else np.column_stack([y, size(block)])

        scaling = Scaling.of(sample, read)
        usable = scaling.spread > _LEAST_SPREAD * np.abs(scaling.center)
        return cls(read, replace(scaling, spread=scaling.spread * usable), salt)

    def __call__(self, block: Block) -> Array:
        return scramble(self.scaling(self.read(block)), self.salt)


def canonical_order(sample: MemorySample, size: RowSize, salt: int = 0) -> Array:
    """The rows in an order that shuffling them does not change."""
    key = np.round(sample.collect(RowKey.of(sample, size, salt)), KEY_DIGITS)
    order = np.argsort(key)
    repeats = np.diff(key[order]) == 0
    tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
    if len(tied):
        rows = sample.rows.take(order[tied])
        columns = (*rows.x.T, *rows.y.T, rows.w, rows.cells, key[order[tied]])
        order[tied] = order[tied][np.lexsort(columns)]
    return order


def occurrences(key: Array, within: Array | None = None) -> Array:
    """For each row, how many rows with its key come before it, in the order of `within`."""
    order = np.argsort(key) if within is None else np.lexsort((within, key))
    counts = np.empty(len(key), np.intp)
    counts[order] = np.arange(len(key)) - key[order].searchsorted(key[order])
    return counts
