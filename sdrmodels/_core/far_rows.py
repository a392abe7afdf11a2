"""Less weight for rows so far out that one of them could pass for a direction of curvature."""

from functools import partial

import numpy as np

from .matrix import Array
from .moments import squared_norms
from .sample import Block, Sample
from .whitening import Whitened, Whitening


def steadied(whitened: Whitened) -> Sample | None:
    """The sample with its far rows weighed down, or None if it has none.

    The limit is where a row's zz'/n nears the norm of the others' noise. It grows with n, so the
    weights bias nothing in the end, and normal rows seldom reach it.
    """
    sample, p = whitened.source, whitened.rank
    shares = partial(_shares, whitened.whitening, p + np.sqrt(p * sample.n) / 2)

    def summarize(block: Block) -> Array:
        kept = shares(block)
        return np.array([block.w @ kept, (kept < 1).sum()])

    weight, far = sample.reduce(summarize)
    scale, group = sample.n / weight, whitened.group

    def reweighted(block: Block) -> Block:
        return Block(block.matrix, block.y, scale * block.w * shares(block), group[block.cells])

    return sample.map(reweighted, weighted=True) if far else None


def _shares(whitening: Whitening, limit: float, block: Block) -> Array:
    reach = squared_norms(whitening.z(block)) * np.minimum(block.w, 1)
    return np.square(limit / np.maximum(reach, limit))
