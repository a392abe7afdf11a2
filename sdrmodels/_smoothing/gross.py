"""The one row that would decide a link, such as one with 9999 for a missing value."""

import numpy as np

from .._core.axes import Axes
from .._core.matrix import Array
from .._core.moments import squared_norms, with_constant
from .._core.sample import Block, Sample

# Held out of the least squares line, its squared error is so many times all the others' together.
# The longest tails of the real data in tests/studies/prediction.py stay under 1.
_GROSS = 1000
_SPARE_ROWS = 10  # beyond the columns: with fewer, the others could be so close by chance


def without_gross_row(indices: Sample) -> Sample:
    """By the rows' values alone: a large weight is no fault."""
    if indices.n < indices.p + _SPARE_ROWS:
        return indices
    head = indices.head()
    origin = np.median(np.hstack([head.x, head.y]), axis=0)

    def variables(block: Block) -> Array:
        return with_constant(np.hstack([block.x, block.y]) - origin)

    products = indices.reduce(lambda block: (v := variables(block)).T @ v)
    sizes = np.sqrt(products.diagonal()) + 1e-150
    products = products / sizes / sizes[:, None]
    whitener = Axes.of(products[:-1, :-1]).above(1e-12).whitener
    along = products[-1, :-1] @ whitener
    total = products[-1, -1] - along @ along
    to_columns = whitener / sizes[:-1, None]

    def is_gross(block: Block) -> Array:
        values = variables(block)
        columns = values[:, :-1] @ to_columns
        error = values[:, -1] / sizes[-1] - columns @ along
        left_out = error / np.maximum(1 - squared_norms(columns), 1e-10)
        # After an exact fit the errors are only rounding.
        return np.asarray(left_out**2 > _GROSS * np.maximum(total - error * left_out, 1e-9))

    if indices.reduce(lambda block: is_gross(block).sum()) != 1:
        return indices
    return indices.map(lambda block: block.take(np.flatnonzero(~is_gross(block))), n=indices.n - 1)
