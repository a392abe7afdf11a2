"""Narrowing a coordinate test to the functions of the response that define some directions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._core.matrix import Array
from ..._core.moments import mean_product, project, row_products, squared_norms
from ..._core.sample import Block
from ..._core.subspace import off
from ..._fits.spectral import CrossCovariance
from .features import Features

# How far the last direction must stand above the edge of the noise; with no such rule, the test
# rejected 28% of the time in tests/studies/level.py.
_CLEAR = 1.5
_MOST_LEANING = 0.5  # the share of a direction's strength that may be put down to noise


def given_dimension(
    group: CrossCovariance, each: Sequence[Features], active: Array, curved: bool, kept_only: bool
) -> list[Features]:
    """Narrow the features to the response's functions that define the `active` directions.

    If the last of those is hardly above noise, narrowing would pick the noise: then do not.
    """
    targets, cross, d = group.targets, group.cross, active.shape[1]

    def factors(block: Block) -> tuple[Array, Array]:
        z, t = block.x, targets(block)
        indices = project(z, active)
        if curved:
            bent = row_products(t - project(z, cross), indices).T.reshape(t.shape[1], d, -1)
            t = np.concatenate([t.T[:, None], bent], axis=1).reshape(-1, len(z)).T
        return t, np.concatenate([indices.T, block.weigh(t).T]).T

    loadings, variance = np.split(mean_product(group.rows, factors), [d], axis=1)
    mix, strength, _ = np.linalg.svd(loadings, full_matrices=False)
    # Clusters raise the noise in the targets' products with every direction.
    n = group.rows.n / group.rows.design_effect(lambda block: row_products(targets(block), block.x))
    weakest = n * strength[-1] ** 2
    if len(mix) > d and weakest < _CLEAR * _noise_edge(variance, mix, len(active)):
        return list(each)
    # The mix is estimated from the same rows, so it leans toward the noise that it then tests.
    noise = max(variance.trace() - np.vdot(mix, variance @ mix), 0) / n
    if curved and not kept_only:
        # So do the indices that multiply u, and they have all the inactive directions to lean in.
        bent = mix[np.arange(len(mix)) % (d + 1) > 0]
        noise += (len(active) - d) * squared_norms(bent.T) / n
    inflation = 1 / (1 - np.minimum(noise / np.maximum(strength**2, 1e-300), _MOST_LEANING))

    def narrowed(features: Features) -> Features:
        along = (off(features.tested, active) if kept_only else active) if curved else None
        return replace(features, along=along, squares=0, df=None, mix=mix, inflation=inflation)

    return [narrowed(features) for features in each]


def _noise_edge(variance: Array, mix: Array, p: int) -> float:
    """About the largest that n times the last squared singular value gets if it is only noise."""
    earlier = mix[:, :-1]
    rest = np.linalg.eigvalsh(off(earlier, off(earlier, variance).T))
    return float(np.sqrt(abs(rest.sum())) + np.sqrt(abs(rest[-1]) * (p - earlier.shape[1]))) ** 2
