"""Principal component regression."""

from dataclasses import dataclass

import numpy as np

from .._core.matrix import Array
from .._core.products import System
from .._core.progress import progress
from .._core.subspace import thin_svd
from .base import About
from .components import ComponentMethod, Components

_LARGE = 1000  # columns, above which finding only the leading axes saves seconds


@dataclass(frozen=True)
class PCR(ComponentMethod):
    @property
    def about(self) -> About:
        return About(
            "pcr",
            "Principal Component Regression",
            "a linear model on the components of largest variance",
            "the mean is linear in the predictors",
            "nonlinear dependence, and directions of little variance: try pls or mave",
        )

    @property
    def downdates(self) -> bool:
        return not self.scale

    def least_size(self, system: System) -> float:
        # An eigenvalue's error is relative to the largest.
        return 0.01 * float(system.whole.trace())

    def listed(self, most: int) -> int:
        return most

    def components(self, system: System, count: int) -> Components:
        cross = system.outward(system.xy.mT)
        sets, _, p = cross.shape
        vectors, squares = np.zeros((sets, count, p)), np.zeros((sets, count))
        for k in progress(range(sets), sets, "folds"):
            values, axes = _downdated_axes(system, k, count) or _axes(system, k, count)
            kept = min(count, len(values))
            squares[k, :kept], vectors[k, :kept] = values[:kept], axes[:kept]
        alive = squares > system.noise(system.inward(vectors))
        vectors *= alive[:, :, None]
        slopes = vectors @ cross.mT / np.where(alive, squares, 1)[:, :, None]
        return Components(vectors, slopes, squares * alive, vectors)


def _axes(system: System, k: int, count: int) -> tuple[Array, Array]:
    """One set's sums of squares along at least `count` principal axes, and the axes as rows."""
    gram, stretch = system.matrix(k), 1 if system.stretch is None else system.stretch[k]
    if system.frame.rotation is None:
        gram, p = gram * np.outer(stretch, stretch), len(gram)
        if p > _LARGE and 0 < count < p / 5:
            from scipy.linalg import eigh

            values, vectors = eigh(gram, subset_by_index=(p - count, p - 1), overwrite_a=True)
        else:
            values, vectors = np.linalg.eigh(gram)
        return values[::-1], vectors.T[::-1]
    root = _root(gram, system.whole)
    if system.stretch is None:
        _, values, axes = np.linalg.svd(root)
    else:
        _, values, axes = thin_svd(system.frame.unrotate(root) * stretch, 1e-15)
    return values**2, axes


def _downdated_axes(system: System, k: int, count: int) -> tuple[Array, Array] | None:
    """The same from the axes of all the rows, where the set lacks only one row."""
    if system.removed is None or system.removed.shape[1] > 1:
        return None
    if system.stretch is not None or system.frame.rotation is None:
        return None
    whole = _whole_axes(system)
    return whole and _without_row(*whole, system.removed[k, 0], count)


def _root(gram: Array, whole: Array) -> Array:
    """R with R'R = gram, as accurate in each column as the graded matrix is."""
    size = np.sqrt(np.maximum(whole.diagonal(), 1e-300))
    values, vectors = np.linalg.eigh(gram / size / size[:, None])
    return (vectors * np.sqrt(np.where(values > 1e-13, values, 0))).T * size


def _whole_axes(system: System) -> tuple[Array, Array] | None:
    if "axes" not in system.frame.cache:
        _, values, axes = np.linalg.svd(_root(system.whole, system.whole))
        kept = values**2 > system.noise(axes)
        distinct = (values[kept][1:] < values[kept][:-1] * (1 - 1e-9)).all()
        system.frame.cache["axes"] = (values[kept], axes[kept]) if distinct else None
    found: tuple[Array, Array] | None = system.frame.cache["axes"]
    return found


def _without_row(
    singular: Array, axes: Array, row: Array, count: int
) -> tuple[Array, Array] | None:
    """The leading axes after a rank-one downdate, from the secular equation; None if degenerate.

    LAPACK solves it for an update, which is what the downdate is to the inverse.
    """
    from scipy.linalg.lapack import dlasd4

    white = axes @ row / singular
    if count >= len(singular) or len(singular) < 3 or np.abs(white[: count + 1]).min() < 1e-9:
        return None
    inverse, update = singular[0] / singular, white * singular[0] / singular
    length = np.linalg.norm(update)
    update, strength = update / length, length**2 / max(1 - white @ white, 1e-14)
    roots, gaps = np.empty(count), np.empty((count, len(singular)))
    for j in range(count):
        below, roots[j], above, failed = dlasd4(j, inverse, update, strength)
        if failed:
            return None
        np.multiply(below, above, out=gaps[j])
    vectors = update / gaps
    vectors /= np.sqrt(np.vecdot(vectors, vectors))[:, None]
    return (singular[0] / roots) ** 2, vectors @ axes
