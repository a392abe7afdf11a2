"""Weights for noise that grows or shrinks with the mean, as that of prices and counts does."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._core.matrix import Array
from .._core.moments import mean_product, with_constant
from .._core.sample import Block, Sample

_FLOOR = 0.3  # of the errors' mean size, added to each, so that one near 0 has no great logarithm
_BOUND = 2  # standard deviations of the fitted mean, beyond which a row's weight hardly changes
# Dividing by the variance, or by more than this allows, lets the quiet rows alone choose the
# penalty, which then flattens the curve where the response is large.
_STEEPEST = 1
_CLEAR = 10  # a chi-square on one degree: with less, the noise is taken to be even


def precision_weights(rows: Sample, coefficients: Array) -> Callable[[Block], Block] | None:
    """From the fit x @ coefficients to a centred y: what divides weights by the noise's size.

    The log of an error's size is taken to be linear in the bounded mean.
    """

    def sizes(block: Block) -> Array:
        fitted = block.x @ coefficients
        return np.array([block.w @ fitted**2, block.w @ np.abs(block.y[:, 0] - fitted)])

    square, size = rows.reduce(sizes) / rows.n
    if min(square, size) < 1e-9:
        return None

    def variables(block: Block) -> tuple[Array, Array]:
        fitted = block.x @ coefficients
        level = np.tanh(fitted / (_BOUND * np.sqrt(square)))
        return level, np.log(np.abs(block.y[:, 0] - fitted) + _FLOOR * size)

    moments = mean_product(rows, lambda b: (v := with_constant(np.array(variables(b)).T), v))
    (level, shared), (_, spread) = moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:])
    if rows.n * shared**2 <= _CLEAR * level * spread + 1e-12:
        return None

    slope = np.clip(shared / level, -_STEEPEST, _STEEPEST)

    def weights(block: Block) -> Array:
        return np.asarray(block.w * np.exp(-slope * variables(block)[0]))

    mean = rows.reduce(lambda block: weights(block).sum()) / rows.n
    return lambda block: replace(block, weights=weights(block) / mean)
