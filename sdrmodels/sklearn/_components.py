"""What `PCR` and `PLS` have beyond the other estimators, under the names of `PLSRegression`."""

from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from .._core.errors import SDRError
from .._core.matrix import Array
from ._base import Estimator


class Components(Estimator):
    _any_responses = True

    def _keep(self, fit: Any) -> None:
        linear = fit.at(self.n_components_)
        found, loadings = linear.parts(self.n_components_)
        self.x_weights_, self.x_rotations_ = found.weights.T, found.vectors.T
        self.x_loadings_, self.y_loadings_ = loadings.T, found.slopes.T
        self.vip_ = linear.vip(self.n_components_)
        self._x_scale = np.where(linear.aliased, 0, linear.coordinates.scale)

    def inverse_transform(self, X: Any) -> Array:
        """The predictors that these scores stand for."""
        check_is_fitted(self, "components_")
        if (scores := check_array(X)).shape[1] != self.n_components_:
            raise SDRError(f"X must have the {self.n_components_} scores, not {scores.shape[1]}.")
        return np.asarray(self.mean_ + scores @ self.x_loadings_.T * self._x_scale)
