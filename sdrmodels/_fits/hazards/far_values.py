"""Values so far out that one row would hide a column's effect from the tests.

The model's hazard for such a row is wildly wrong, and its residual swamps all the others. Moving
the value in depends on the predictors alone, so a true null stays true.
"""

import numpy as np

from ..._core.matrix import Array

# A far value holds this share of its column's variance, and lies so many deviations out.
_SHARE, _DEVIATIONS = 0.1, 6
_MOST_ROUNDS = 10  # one far value can hide the next


def far_limit(rows: int) -> float:
    """In standard deviations."""
    return float(max(_DEVIATIONS, np.sqrt(_SHARE * rows)))


def drawn_in(values: Array) -> Array:
    """With each far value at the nearest of the others, unless those are all alike."""
    near = values
    for _ in range(_MOST_ROUNDS):
        kept = near[np.abs(near - near.mean()) <= far_limit(len(values)) * near.std()]
        if len(kept) == len(near) or not np.ptp(kept):
            break
        near = kept
    return np.clip(values, near.min(), near.max())
