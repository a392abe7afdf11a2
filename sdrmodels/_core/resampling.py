"""The one loop over resamples."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .errors import SDRError, check_count
from .matrix import Array
from .progress import progress

type Seed = int | np.random.Generator | np.random.SeedSequence | None

MAX_RESAMPLES = 10**6
# One less than a round number, so that 5% is attainable exactly; fewer where each costs much.
_MANY, _FEW, _LONG = 999, 199, 10**4


@dataclass(frozen=True)
class Resampling:
    """The user's `n_resamples` and `rng`. Without a seed, a fixed one is used."""

    count: int | None = None
    rng: Seed = None

    def size(self, default: int) -> int:
        if self.count is None:
            return default
        return check_count("n_resamples", self.count, 2, MAX_RESAMPLES)

    def generator(self) -> np.random.Generator:
        seed: Any = 0 if self.rng is None else self.rng
        try:
            return np.random.default_rng(seed)
        except TypeError, ValueError:
            raise SDRError(f"rng must be a seed or a numpy Generator, not {seed!r}.") from None

    def repeat(self, default: int, label: str) -> Iterator[np.random.Generator]:
        generator, count = self.generator(), self.size(default)
        return (generator for _ in progress(range(count), count, label))


def usual_count(rows: int) -> int:
    """How many resamples a test takes by default."""
    return _MANY if rows <= _LONG else _FEW


def permutation_pvalue(observed: Array | float, resampled: Array) -> Array:
    """(1 + the resamples that reach the observed value, up to rounding) / (1 + their number)."""
    reached = resampled >= observed - 1e-9 * np.abs(observed) - 1e-12
    return np.asarray((1 + reached.sum(axis=0)) / (len(resampled) + 1))
