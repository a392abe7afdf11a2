"""How a spline's value is fitted to a response: by least squares, or as log odds."""

from typing import ClassVar

import numpy as np
lazy from scipy.special import expit

from .._core.matrix import Array

# Where the classes are separate. It shortens a step, and does not move the solution.
_LEAST_WEIGHT = 1e-8


class Gaussian:
    """The value is the mean, and one least squares step finds it."""

    # Of a normal prior on the linear part, which is free unless it can run off to infinity.
    precision: ClassVar[float] = 0

    def mean(self, value: Array) -> Array:
        return value

    def loss(self, y: Array, value: Array) -> Array:
        errors = y - value
        return np.square(errors, out=errors)

    def working(self, y: Array, value: Array) -> tuple[Array, Array]:
        """The weights and responses of the least squares step from this value."""
        return np.ones(len(y)), y

    def deviance(self, squares: Array, rows: int) -> Array:
        """From that step's sum of squares: -2 log likelihood, up to a constant."""
        return np.asarray(rows * np.log(np.maximum(squares, 1e-12 * rows)))


class Binomial(Gaussian):
    """The value is the log odds, and the steps are repeated."""

    precision = 0.01  # for whitened indices: separable classes still get a finite fit

    def mean(self, value: Array) -> Array:
        return np.asarray(expit(value))

    def loss(self, y: Array, value: Array) -> Array:
        return 2 * (soft_plus(value) - y * value)

    def working(self, y: Array, value: Array) -> tuple[Array, Array]:
        probability = self.mean(value)
        weights = np.maximum(probability * (1 - probability), _LEAST_WEIGHT)
        return weights, value + (y - probability) / weights

    def deviance(self, squares: Array, rows: int) -> Array:
        return squares


def soft_plus(value: Array) -> Array:
    """log(1 + exp(value)), several times as fast as numpy's logaddexp."""
    return np.asarray(np.maximum(value, 0) + np.log1p(np.exp(-np.minimum(np.abs(value), 700))))
