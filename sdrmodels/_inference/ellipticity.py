"""Weights that move the predictors toward an elliptical law (Cook and Nachtsheim 1994)."""

import numpy as np
lazy from scipy.spatial import KDTree
lazy from scipy.special import chdtri

from .._core.axes import Axes
from .._core.errors import SDRError
from .._core.matrix import Array
from .._core.moments import squared_norms
from .._core.ordering import canonical_order
from .._core.resampling import MAX_RESAMPLES, Resampling
from .._core.sample import MemorySample
from .._core.whitening import whiten

_KEPT = 0.75  # of the rows, in the robust covariance: the usual compromise with efficiency
_DRAWS_A_ROW = 50  # a typical weight is then known to 14%
# Half the target's variance keeps its draws inside the data, as Cook and Nachtsheim advise.
_DRAWN_VARIANCE = 0.5
_LEAST_VARIANCE = 1e-2  # of the bulk, along an axis on which all the rows have variance 1
_MOST_STEPS = 50
MAX_COLUMNS = 50


def elliptical_weights(sample: MemorySample, resampling: Resampling) -> Array:
    """Draw from a normal law fitted to the bulk of the rows; a row weighs the draws nearest to it.

    No weights can make a two-valued column normal, so such columns take no part.
    """
    x = sample.rows.x
    continuous = np.flatnonzero(((x > x.min(axis=0)) & (x < x.max(axis=0))).any(axis=0))
    if not 0 < len(continuous) <= MAX_COLUMNS:
        raise SDRError(
            f"Reweighting needs 1 to {MAX_COLUMNS} predictors with more than two values."
        )
    sample = sample.columns(continuous)
    whitening = whiten(sample).whitening
    order = canonical_order(sample, lambda block: squared_norms(whitening.z(block)))
    _, first, which, copies = np.unique(sample.rows.x[order], True, True, True, axis=0)
    z = _robustly_whitened(whitening.z(sample.rows)[order])
    count = resampling.size(min(_DRAWS_A_ROW * len(z), MAX_RESAMPLES))
    draws = resampling.generator().standard_normal((count, z.shape[1]))
    nearest = KDTree(z[first]).query(draws * np.sqrt(_DRAWN_VARIANCE), workers=-1)[1]
    weights = np.empty(len(z))
    weights[order] = (np.bincount(nearest, minlength=len(first)) / copies)[which]
    return np.asarray(weights / weights.mean())


def _robustly_whitened(z: Array) -> Array:
    """Concentration steps toward the minimum covariance determinant, from all the rows."""
    inside = np.ones(len(z), bool)
    for _ in range(_MOST_STEPS):
        whitener = (
            Axes.of(np.atleast_2d(np.cov(z[inside].T))).floored(_LEAST_VARIANCE).symmetric_whitener
        )
        robust = (z - z[inside].mean(axis=0)) @ whitener
        distance = squared_norms(robust)
        inside, before = distance <= np.quantile(distance, _KEPT) * (1 + 1e-9), inside
        if (inside == before).all():
            break
    return np.asarray(
        robust * np.sqrt(chdtri(z.shape[1], 0.5) / max(np.median(distance), _LEAST_VARIANCE))
    )
