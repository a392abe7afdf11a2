"""What a formula's function learns from the training rows, in memory or over partitions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

import numpy as np
import pandas as pd

from ..._core.errors import SDRError
from ..._core.matrix import Array

INEXACT = (
    "its state cannot be learnt exactly across Dask partitions. Use scale, center, mean, sd, "
    "min, max, median, quantile, bs, ns or poly, or add the columns to the data"
)


@dataclass(frozen=True)
class Stats:
    """A column's summary, which merges exactly across partitions."""

    count: int
    mean: Any
    squares: Any
    low: Any
    high: Any

    @classmethod
    def of(cls, values: Any) -> Stats:
        x = np.asarray(values, dtype=float)
        mean = x.mean(axis=0)
        return cls(len(x), mean, np.square(x - mean).sum(axis=0), x.min(axis=0), x.max(axis=0))

    def __add__(self, other: Stats) -> Stats:
        count, gap = self.count + other.count, other.mean - self.mean
        squares = self.squares + other.squares + gap**2 * self.count * other.count / count
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Stats(count, self.mean + gap * other.count / count, squares, low, high)

    def sd(self) -> Any:
        return np.sqrt(self.squares / (self.count - 1))


@dataclass(frozen=True)
class Quantiles:
    """The one summary whose shares do not add; partitions find it from order statistics."""

    probs: Any

    def __call__(self, values: Any) -> Any:
        return np.quantile(values, self.probs)

    def from_ranks(self, count: int, ranked: Callable[[Array], Array]) -> Any:
        """`ranked` gives the values at increasing ranks, which count from 0."""
        places = (count - 1) * np.asarray(self.probs, dtype=float)
        below, above = np.floor(places), np.ceil(places)
        ranks = np.union1d(below, above)
        pairs = ranked(ranks)[ranks.searchsorted(np.column_stack([below.ravel(), above.ravel()]))]
        # numpy's own interpolation, so that a row on a quantile compares as it does in memory.
        found = list(map(np.quantile, pairs, np.ravel(places - below), strict=True))
        return np.reshape(found, places.shape)[()]


class Question(Exception):
    """A summary must come from all the partitions; here are this one's values."""

    def __init__(self, key: tuple[int, int], summarize: Callable[[Any], Any], values: Any) -> None:
        self.key, self.summarize = key, summarize
        self.values = np.atleast_1d(np.asarray(values, dtype=float))

    def share(self) -> Any:
        """This partition's part of the answer, or None. For quantiles, the count and range."""
        if not self.values.size:
            return None
        if isinstance(self.summarize, Quantiles):
            return Stats.of(self.values.ravel())
        return self.summarize(self.values)


@dataclass
class Learner:
    """Gives one call its summaries, in the order asked, and keeps them for new data."""

    answers: dict[tuple[int, int], Any]
    site: int
    mode: str
    asked: int = 0

    def __call__(self, summarize: Callable[[Any], Any], values: Any) -> Any:
        """`summarize` of all the training values. It is `Quantiles`, or its results add."""
        key = self._next_key()
        if key not in self.answers:
            if self.mode == "share":
                raise Question(key, summarize, values)
            if self.mode == "condition" and isinstance(values, pd.Series):
                values = values.dropna()
            if not np.size(values):
                raise SDRError("there are no values to summarize")
            self.answers[key] = summarize(values)
        return self.answers[key]

    def state(self) -> dict[Any, Any]:
        """A place for what can be learnt only from all the rows at once."""
        if self.mode == "share":
            raise SDRError(INEXACT)
        state: dict[Any, Any] = self.answers.setdefault(self._next_key(), {})
        return state

    def _next_key(self) -> tuple[int, int]:
        self.asked += 1
        return self.site, self.asked


@dataclass(frozen=True)
class Learning:
    """A function that is given a `Learner` before its arguments."""

    apply: Callable[..., Any]


def with_stats(function: Callable[..., Any]) -> Learning:
    """A function that is given the training `Stats` of its first argument before it."""

    @wraps(function)
    def apply(learn: Learner, x: Any, /, *args: Any, **options: Any) -> Any:
        return function(learn(Stats.of, x), x, *args, **options)

    return Learning(apply)
