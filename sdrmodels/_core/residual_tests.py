"""Tests that an index model leaves no structure in its residuals, for any law of the predictors.

The targets are regressed on a flexible basis in the indices, and on the terms by which a change of
the directions would move the fit. Functions of what the null leaves out are regressed on the same.
The statistic is the squared covariance of the two residuals, so the errors of the smooth and of the
directions enter only as products, and flipping the rows' signs (the wild bootstrap) gives its law.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .chisq import Test
from .matrix import Array, Matrix
from .moments import row_products, row_squares, squared_norms, with_constant
from .resampling import Resampling, coin_flips, permutation_pvalue, usual_count
from .robust import dense_cumulants, quadratic_form
from .sample import Block, MemorySample
from .spline import radial_basis, spread_out
from .subspace import complement, off, thin_svd

MOST_KNOTS = 300
_MOST_CROSSED = 12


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
        knots = spread_out(indices[:4000], min(int(1.5 * d * n**0.4), n // 4, MOST_KNOTS))

        def smooth(points: Array) -> Array:
            return with_constant(points, radial_basis(points, knots))

        flexible, root = smooth(indices), np.sqrt(self.weights)[:, None]
        left, values, right = thin_svd(flexible * root, 1e-7)
        coefficients = right.T / values @ (left.T @ (self.targets * root))
        # By index, the gradient of the mix of targets that changes most along it.
        slopes = [
            (smooth(indices + step) - smooth(indices - step)) @ coefficients
            for step in 0.25 * np.eye(d)
        ]
        leading = [np.linalg.svd(slope, full_matrices=False)[0][:, 0] for slope in slopes]
        gradients = np.column_stack(leading) * np.sqrt(n)
        turning = row_products(gradients, inactive) if d * (p - d) < n / 4 else inactive
        return np.hstack([flexible, turning])

    def test_inactive(self, bootstrap: bool, resampling: Resampling) -> Test:
        """Do the other directions matter: alone, in pairs, or together with an index?"""
        inactive, indices = _bounded(self.z @ complement(self.basis)), _bounded(self.z @ self.basis)
        features = [inactive, row_squares(inactive), row_products(indices, inactive)]
        return self._test(features, bootstrap, resampling)

    def test_added(self, added: Array, bootstrap: bool, resampling: Resampling) -> Test:
        """Do these further predictors matter: alone, squared, or together with another?"""
        u, indices = _bounded(added), _bounded(self.z @ self.basis)
        features = [added, row_products(indices, u)]
        if u.shape[1] <= _MOST_CROSSED:
            features += [row_squares(u), row_products(_bounded(self.z), u) / 2]
        return self._test(features, bootstrap, resampling, self.z)

    def _test(
        self, features: list[Array], bootstrap: bool, resampling: Resampling, *given: Array
    ) -> Test:
        n, root = len(self.z), np.sqrt(self.weights)[:, None]
        regressors = np.hstack([self._regressors, *given]) * root
        regressors /= np.sqrt(squared_norms(regressors.T) + 1e-300)
        space = thin_svd(regressors, 1e-7)[0]
        # Each kind of feature gets an equal say, however many it has.
        tested = np.hstack([kind / kind.shape[1] ** 0.25 for kind in features if kind.size])
        residuals, tested = (off(space, v * root) for v in (self.targets, tested))
        block = residuals.T @ tested / n
        residuals /= np.sqrt(1 - np.minimum(squared_norms(space), 0.95))[:, None]
        rows = MemorySample.of(Block(Matrix([tested]), residuals))

        def influence(part: Block) -> Array:
            return row_products(part.y, part.x)

        form = quadratic_form(block, n, dense_cumulants(rows, influence, block.size))
        scaled = form.on_chi2_scale().test()
        if not bootstrap:
            return scaled
        generator, count = resampling.generator(), resampling.size(usual_count(n))

        def flipped(part: Block) -> Array:
            words = generator.integers(2**64, size=(len(part), -(-count // 64)), dtype=np.uint64)
            return (1.0 - 2 * coin_flips(words, count).view(np.int8)).T @ influence(part)

        resampled = squared_norms(rows.reduce(flipped, max(count, block.size))) / n
        return scaled._replace(pvalue=float(permutation_pvalue(form.statistic, resampled)))


def _bounded(values: Array) -> Array:
    """Pull far rows in along their radius, so that their products do not swamp the rest."""
    radius = np.sqrt(squared_norms(values) + 1e-300)[:, None] / (2 + np.sqrt(values.shape[1]))
    return values * (np.tanh(radius) / radius)
