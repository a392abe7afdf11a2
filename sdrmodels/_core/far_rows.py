"""Less weight for rows so far out that one of them could pass for a direction of curvature."""

from functools import partial

import numpy as np

from .matrix import Array
from .moments import squared_norms
from .sample import Block, Sample


def steadied(whitened: Sample) -> Sample:
    """The rows of z with the far ones weighed down; the same object if none is far.

    The limit is where a row's zz'/n nears the norm of the others' noise. It grows with n, so the
    weights bias nothing in the end, and normal rows seldom reach it.
    """
    limit = whitened.p + np.sqrt(whitened.p * whitened.n) / 2

    def summarize(block: Block) -> tuple[Array, Array]:
        shares = _shares(limit, block)
        return block.w @ shares, (shares < 1).sum()

    weight, far = whitened.reduce(summarize)
    if not far:
        return whitened
    return whitened.map(partial(_reweighted, limit, whitened.n / float(weight)), weighted=True)


def _shares(limit: float, block: Block) -> Array:
    return np.square(limit / np.maximum(squared_norms(block.x), limit))


def _reweighted(limit: float, scale: float, block: Block) -> Block:
    return Block(block.matrix, block.y, scale * block.w * _shares(limit, block), block.cell)
