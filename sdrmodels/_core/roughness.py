"""The penalty Ω = I + s D'D on a spectrum's coefficients, for their second differences D."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.linalg import cho_solve_banded, cholesky_banded, solve_banded

from .caching import Cached, remembered
from .errors import SDRError, check_positive
from .matrix import Array

SIZES = 0, 1, 1e2, 1e4, 1e6  # that cross-validation tries: each smooths about three times as far
_LARGEST = 1e12  # beyond which the identity is lost in rounding


def checked_size(smooth: Any) -> float:
    if isinstance(smooth, str | bool):
        raise SDRError(f"smooth must be a number or 'cv', not {smooth!r}.")
    return (
        0.0 if np.ndim(smooth) == 0 and smooth == 0 else check_positive("smooth", smooth, _LARGEST)
    )


@dataclass(frozen=True)
class Roughness(Cached):
    """`runs` list the columns that are neighbours, in order; by default all of them."""

    size: float = 0.0
    runs: tuple[tuple[int, ...], ...] = ()

    def __str__(self) -> str:
        return f"{self.size:g}" + f" (in {len(self.runs)} runs)" * (len(self.runs) > 1)

    @remembered
    def _root(self, columns: int) -> tuple[Array, Array]:
        """The columns that have neighbours, and for them the banded U with U'U = Ω."""
        runs = self.runs or (range(columns),)
        # Whether a second difference starts at each column.
        starts = np.concatenate([np.arange(len(run)) < len(run) - 2 for run in runs]) * self.size
        once, twice = np.roll(starts, 1), np.roll(starts, 2)
        bands = np.array([twice, -2 * (once + twice), 1 + starts + 4 * once + twice])
        return np.concatenate(runs), cholesky_banded(bands)

    def solve(self, vectors: Array) -> Array:
        """Ω^-1 times vectors along the last axis."""
        order, root = self._root(vectors.shape[-1])
        found = vectors.reshape(-1, vectors.shape[-1]).copy()
        found[:, order] = cho_solve_banded((root, False), found[:, order].T).T
        return found.reshape(vectors.shape)

    def transformed(self, x: Array) -> Array:
        """x U^-1. A ridge on its coefficients is the penalty on those of x."""
        (order, root), found = self._root(x.shape[1]), x.copy()
        lower = np.array([np.roll(band, -k) for k, band in enumerate(root[::-1])])
        found[:, order] = solve_banded((2, 0), lower, x[:, order].T).T
        return found

    def restored(self, coefficients: Array) -> Array:
        """U^-1 times columns of coefficients."""
        (order, root), found = self._root(len(coefficients)), coefficients.copy()
        found[order] = solve_banded((0, 2), root, coefficients[order])
        return found
