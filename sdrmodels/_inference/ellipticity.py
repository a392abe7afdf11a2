"""Weights that move the predictors toward an elliptical law (Cook and Nachtsheim 1994)."""

import numpy as np

from .._core.errors import SDRError
from .._core.matrix import Array
from .._core.moments import squared_norms
from .._core.ordering import canonical_order
from .._core.resampling import Resampling
from .._core.sample import MemorySample
from .._core.whitening import whiten
from .._methods.sliced import first_response

_KEPT = 0.75
MAX_COLUMNS = 50


def elliptical_weights(sample: MemorySample, resampling: Resampling) -> Array:
    """Draw from a normal law fitted to the bulk of the rows; a row weighs the draws nearest to it.

    No weights can make a two-valued column normal, so such columns take no part.
    """
    from scipy.spatial import KDTree

    x = sample.rows.x
    continuous = np.flatnonzero(((x > x.min(axis=0)) & (x < x.max(axis=0))).any(axis=0))
    if not 0 < len(continuous) <= MAX_COLUMNS:
        raise SDRError(
            f"Reweighting needs 1 to {MAX_COLUMNS} predictors with more than two values."
        )
    sample = sample.columns(continuous)
    whitening = whiten(sample, first_response).whitening
    order = canonical_order(sample, lambda block: squared_norms(whitening.z(block)))
    _, first, which, copies = np.unique(sample.rows.x[order], True, True, True, axis=0)
    z = _robustly_whitened(whitening.z(sample.rows)[order])
    count = resampling.size(min(50 * len(z), 10**6))
    draws = resampling.generator().standard_normal((count, z.shape[1]))
    # Half the target's variance keeps its draws inside the data, as Cook and Nachtsheim advise.
    nearest = KDTree(z[first]).query(draws * np.sqrt(0.5), workers=-1)[1]
    weights = np.empty(len(z))
    weights[order] = (np.bincount(nearest, minlength=len(first)) / copies)[which]
    return np.asarray(weights / weights.mean())


def _robustly_whitened(z: Array) -> Array:
    """Concentration steps toward the minimum covariance determinant, from all the rows."""
    from scipy.special import chdtri

    inside = np.ones(len(z), bool)
    for _ in range(50):
        values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(z[inside].T)))
        whitener = vectors / np.sqrt(np.maximum(values, 1e-2)) @ vectors.T
        robust = (z - z[inside].mean(axis=0)) @ whitener
        distance = squared_norms(robust)
        inside, before = distance <= np.quantile(distance, _KEPT) * (1 + 1e-9), inside
        if (inside == before).all():
            break
    return np.asarray(robust * np.sqrt(chdtri(z.shape[1], 0.5) / max(np.median(distance), 1e-2)))
