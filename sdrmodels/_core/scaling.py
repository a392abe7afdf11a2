"""Standardizing columns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .matrix import Array
from .moments import EPS
from .sample import Block, Sample


@dataclass(frozen=True)
class Scaling:
    """(values - center) / spread, and 0 for a constant column."""

    center: Array
    spread: Array

    @classmethod
    def of(cls, sample: Sample, read: Callable[[Block], Array]) -> Scaling:
        """By weighted means and standard deviations, unharmed by a large offset."""

        def summarize(block: Block) -> Array:
            values, weights = read(block) - shift, block.w
            return np.array([weights @ values, weights @ np.square(values, out=values)])

        # Values too large to square are for `check_magnitudes` to refuse.
        with np.errstate(over="ignore", invalid="ignore"):
            shift = read(sample.head()).mean(axis=0)
            first, second = sample.reduce(summarize) / sample.n
            return cls(shift + first, np.sqrt(np.maximum(second - first**2, 0)))

    @classmethod
    def of_predictors(cls, sample: Sample) -> Scaling:
        return cls.of(sample, lambda block: block.x)

    @classmethod
    def of_responses(cls, sample: Sample) -> Scaling:
        return cls.of(sample, lambda block: block.y)

    @cached_property
    def constant(self) -> Array:
        return is_constant(self.center, self.spread)

    @cached_property
    def divisor(self) -> Array:
        return np.where(self.constant, np.inf, self.spread)

    def __call__(self, values: Array) -> Array:
        return (values - self.center) / self.divisor

    def squared_size(self, block: Block) -> Array:
        """Of each row's standardized predictors."""
        return np.square(block.matrix.read(self.center)) @ self.divisor**-2.0

    def predictors(self, block: Block) -> Array:
        """The same of a block's x, with one copy."""
        x = block.matrix.read(self.center)
        x /= self.divisor
        return x


def standardized(values: Array) -> Array:
    """Of an array's columns, without weights."""
    return Scaling(values.mean(axis=0), values.std(axis=0))(values)


def is_constant(center: Array, spread: Array) -> Array:
    """Whether the spread is no more than the rounding of the values."""
    return np.asarray(spread <= 4 * EPS * np.abs(center))


def count_varying(sample: Sample) -> int:
    """The predictors that are not constant: those that a limit or a rule on p should count."""
    return int((~Scaling.of_predictors(sample).constant).sum())
