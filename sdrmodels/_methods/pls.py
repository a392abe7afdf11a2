"""Partial least squares by the kernel algorithm (Dayal and MacGregor 1997), over many folds."""

from dataclasses import dataclass

import numpy as np

from .._core.matrix import Array
from .._core.products import System
from .base import About
from .components import ComponentMethod, Components


@dataclass(frozen=True)
class PLS(ComponentMethod):
    by_products = True

    @property
    def about(self) -> About:
        return About(
            "pls",
            "Partial Least Squares Regression",
            "a linear model on the components that covary most with the response",
            "the mean is linear in the predictors",
            "nonlinear dependence: try directional or mave",
        )

    def components(self, system: System, count: int) -> Components:
        cross = np.array(system.outward(system.xy.mT), order="C")
        sets, responses, p = cross.shape
        # The fit itself is worth a second orthogonalization, which keeps late scores uncorrelated.
        careful = sets == 1 and system.removed is None
        vectors, loadings = np.zeros((2, sets, count, p))
        weights = np.zeros((sets, count * careful, p))
        slopes, squares = np.zeros((sets, count, responses)), np.zeros((sets, count))
        say = system.response_stretch()[:, :, None] if self.scale and responses > 1 else None
        for a in range(count):
            done, known = vectors[:, :a], loadings[:, :a]
            if careful:
                cross -= cross @ done.mT @ known
            vector = weight = _leading_direction(cross if say is None else cross * say)
            for _ in range(1 + careful if a else 0):
                vector = vector - np.vecmat(np.matvec(known, vector), done)
            inside = system.inward(vector)
            product = system.times(inside)
            size = np.vecdot(inside, product)
            # Past the rank, the earlier components leave nothing of a unit vector.
            alive = (size > system.noise(inside)) & (np.vecdot(vector, vector) > 1e-12)
            inverse = (alive / np.where(alive, size, 1))[:, None]
            covariance = np.matvec(cross, vector)
            np.multiply(vector, alive[:, None], out=vectors[:, a])
            np.multiply(system.outward(product), inverse, out=loadings[:, a])
            slopes[:, a], squares[:, a] = covariance * inverse, size * alive
            cross -= covariance[:, :, None] * loadings[:, a, None]
            if careful:
                weights[:, a] = weight
        return Components(vectors, slopes, squares, weights)


def _leading_direction(cross: Array) -> Array:
    """For each set, the unit vector whose scores covary most with the responses."""
    direction = cross[:, 0]
    if cross.shape[1] > 1:
        cross = cross / np.maximum(np.abs(cross).max(axis=(1, 2), keepdims=True), 1e-300)
        direction = np.vecmat(np.linalg.eigh(cross @ cross.mT)[1][:, :, -1], cross)
    length = np.sqrt(np.vecdot(direction, direction))
    return direction / np.where(length > 0, length, np.inf)[:, None]
