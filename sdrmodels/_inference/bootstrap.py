"""The bootstrap of directions, of which only the span is identified."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from .._core.errors import SDRError
from .._core.matrix import Array
from .._core.resampling import Resampling
from .._core.subspace import principal_angles, unit_columns
from .._methods.base import Fit

F = TypeVar("F", bound=Fit)


def replicates(fit: F, resampling: Resampling, default: int) -> Iterator[F]:
    """Refits to rows drawn within groups. A few may fail, as when a rare class is not drawn twice."""
    sample = fit.sample.in_memory("The bootstrap")
    sample = sample.with_x(np.ascontiguousarray(sample.rows.x))
    failures = 0
    for rows in resampling.draws(fit.strata, default, replace=True):
        try:
            yield fit.refit(sample.take(rows))
        except SDRError as error:
            failures += 1
            if failures > resampling.size(default) / 4:
                raise SDRError(f"More than a quarter of the resamples cannot be fitted. {error}") from error


@dataclass(frozen=True)
class Replicates:
    """Unit directions, raw and per standard deviation, and angles, by resample."""

    directions: Array
    standardized: Array
    angles: Array
    # How far each direction lies from the resample's subspace.
    departures: Array


def bootstrap(fit: Fit, dimension: int, resampling: Resampling) -> Replicates:
    """Each resample's basis is rotated, inside its span, to lie closest to the estimate.

    Closeness is that of the indices over the data, so the predictors' units do not matter.
    """
    if dimension == 0:
        raise SDRError("At dimension 0 there are no directions to bootstrap. Use with_dimension(1).")
    to_scores = fit.index_space()
    estimate = unit_columns(to_scores @ fit.basis(dimension))
    found = []
    for refit in replicates(fit, resampling, 500):
        if refit.attainable(dimension) < dimension:
            continue
        basis = refit.basis(dimension)
        scores = to_scores @ basis
        left, values, right = np.linalg.svd(scores, full_matrices=False)
        u, cosines, vt = np.linalg.svd(overlap := left.T @ estimate)
        aligned = basis @ (right.T / np.maximum(values, 1e-14 * values[0])) @ u @ vt
        found.append((
            unit_columns(aligned),
            unit_columns(aligned * refit.spread[:, None]),
            principal_angles(left, estimate) if cosines[0] > 1 - 1e-9 else np.arccos(cosines),
            np.arccos(np.minimum(np.linalg.norm(overlap, axis=0), 1)),
        ))  # fmt: skip
    if len(found) < 2:
        raise SDRError(f"Almost no resample has {dimension} directions. Use a smaller dimension.")
    return Replicates(*map(np.array, zip(*found, strict=True)))
