"""What an index model leaves in its residuals.

The targets are regressed on a flexible basis in the indices, and on the terms by which a change of
the directions would move the fit. Functions of what the null leaves out are regressed on the same.
The statistic is the squared covariance of the two residuals, so the errors of the smooth and of the
directions enter only as products, and flipping the rows' signs (the wild bootstrap) gives its law.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._core.matrix import Array, Matrix
from ..._core.moments import row_products, row_squares, squared_norms, with_constant
from ..._core.sample import Block, MemorySample
from ..._core.subspace import complement, off, thin_svd
from ..._sampling.scores import Scores
from ..._smoothing.spline import CANDIDATES, radial_basis, spread_out

# Knots: this times d n^0.4, which grows faster than is best for a fit, so that the smooth's bias
# stays below the test's noise.
_KNOTS, _KNOT_GROWTH, MOST_KNOTS = 1.5, 0.4, 300
_ROWS_A_REGRESSOR = 4  # at the least, for the knots and for the terms that turn the directions
_STEP = 0.25  # of a difference quotient, in standard deviations: wide, so that it is not noisy
_MOST_CROSSED = 12  # tested columns, beyond which their products would drown their own effect
_MOST_LEVERAGE = 0.95  # a row alone in its level has leverage 1, and no residual to restore
_DEPENDENT = 1e-7  # a relative singular value: about the root of the rounding
_CROSSED_SCALE = 0.5  # of the products with all of z, which repeat those with the indices
# The sum of squares of k features has a standard deviation of order sqrt(k). Dividing them by k to
# this power gives each kind an equal say.
_EQUAL_SAY = 0.25
_BOUND = 2  # standard deviations beyond a normal row's usual radius


@dataclass(frozen=True)
class IndexModel:
    """Whitened z in the canonical order, the targets, the weights and the indices' basis."""

    z: Array
    targets: Array
    weights: Array
    basis: Array

    @cached_property
    def _regressors(self) -> Array:
        z, (n, p), d = self.z, self.z.shape, self.basis.shape[1]
        if d == 0:
            return np.ones((n, 1))
        indices, inactive = z @ self.basis, z @ complement(self.basis)
        knots = spread_out(
            indices[:CANDIDATES],
            min(int(_KNOTS * d * n**_KNOT_GROWTH), n // _ROWS_A_REGRESSOR, MOST_KNOTS),
        )

        def smooth(points: Array) -> Array:
            return with_constant(points, radial_basis(points, knots))

        flexible, root = smooth(indices), np.sqrt(self.weights)[:, None]
        left, values, right = thin_svd(flexible * root, _DEPENDENT)
        coefficients = right.T / values @ (left.T @ (self.targets * root))
        # By index, the gradient of the mix of targets that changes most along it.
        slopes = [
            (smooth(indices + step) - smooth(indices - step)) @ coefficients
            for step in _STEP * np.eye(d)
        ]
        leading = [np.linalg.svd(slope, full_matrices=False)[0][:, 0] for slope in slopes]
        gradients = np.column_stack(leading) * np.sqrt(n)
        turning = (
            row_products(gradients, inactive) if d * (p - d) < n / _ROWS_A_REGRESSOR else inactive
        )
        return np.hstack([flexible, turning])

    def inactive(self) -> tuple[Array, Scores]:
        """Do the other directions matter: alone, in pairs, or together with an index?"""
        inactive, indices = _bounded(self.z @ complement(self.basis)), _bounded(self.z @ self.basis)
        features = [inactive, row_squares(inactive), row_products(indices, inactive)]
        return self._scored(features)

    def added(self, added: Array) -> tuple[Array, Scores]:
        """Do these further predictors matter: alone, squared, or together with another?"""
        u, indices = _bounded(added), _bounded(self.z @ self.basis)
        features = [added, row_products(indices, u)]
        if u.shape[1] <= _MOST_CROSSED:
            features += [row_squares(u), _CROSSED_SCALE * row_products(_bounded(self.z), u)]
        return self._scored(features, self.z)

    def _scored(self, features: list[Array], *given: Array) -> tuple[Array, Scores]:
        """The covariance of the two residuals, and the rows' scores for it."""
        n, root = len(self.z), np.sqrt(self.weights)[:, None]
        regressors = np.hstack([self._regressors, *given]) * root
        regressors /= np.sqrt(squared_norms(regressors.T) + 1e-300)
        space = thin_svd(regressors, _DEPENDENT)[0]
        tested = np.hstack([kind / kind.shape[1] ** _EQUAL_SAY for kind in features if kind.size])
        residuals, tested = (off(space, v * root) for v in (self.targets, tested))
        block = residuals.T @ tested / n
        residuals /= np.sqrt(1 - np.minimum(squared_norms(space), _MOST_LEVERAGE))[:, None]
        rows = MemorySample.of(Block(Matrix([tested]), residuals))
        return block, Scores.of(rows, lambda some: row_products(some.y, some.x), block.size)


def _bounded(values: Array) -> Array:
    """Pull far rows in along their radius, so that their products do not swamp the rest."""
    radius = np.sqrt(squared_norms(values) + 1e-300)[:, None] / (_BOUND + np.sqrt(values.shape[1]))
    return values * (np.tanh(radius) / radius)
