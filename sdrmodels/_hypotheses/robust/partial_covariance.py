"""The test that two sets of variables are uncorrelated, given a third."""

from collections.abc import Callable, Sequence

import numpy as np

from ..._core.matrix import Array
from ..._core.moments import mean_product, project, regress, row_products, squared_norms
from ..._core.sample import Block, Sample
from ..._sampling import Sampling
from ..._sampling.laws import QuadraticForm
from ..._sampling.scores import Scores
from .leverage import TWO_RESIDUALS, leverage_factor


def partial_form(
    sampling: Sampling,
    rows: Sample,
    variables: Callable[[Block], Sequence[Array]],
    power: float = TWO_RESIDUALS,
) -> QuadraticForm:
    """Test that targets and features are uncorrelated given regressors; `variables` gives them.

    The block is the covariance of the two residuals, and a row's score is their product.
    """
    count, features, regressors = (
        group.shape[1] for group in variables(rows.head().take(slice(1)))
    )

    def stacked(block: Block) -> tuple[Array, Array]:
        targets, tested, given = variables(block)
        return given, np.concatenate([targets.T, tested.T]).T

    coefficients, whitener = regress(rows, stacked, features + regressors)
    n = rows.n

    def residuals(block: Block) -> tuple[Array, Array, Array]:
        given, both = stacked(block)
        both -= project(given, coefficients)
        return both[:, :count], both[:, count:], given

    def scores(block: Block) -> Array:
        targets, tested, given = residuals(block)
        factor = leverage_factor(
            block, squared_norms(given @ whitener), whitener.shape[1], n, power
        )
        return row_products(targets * factor[:, None], tested)

    block = mean_product(rows, lambda block: residuals(block)[:2], features + regressors)
    form = sampling.form(block, Scores.of(rows, scores, block.size))
    if form.s1 < 1e-14:
        # Only rounding is left, as when the regressors span the squares of a factor's columns.
        return QuadraticForm(0, block.size, 0, 0, 0)
    return form
