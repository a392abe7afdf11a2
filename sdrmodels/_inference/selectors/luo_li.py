"""Luo and Li's selectors, which add a measure of the eigenvectors' noise to the eigenvalues."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.errors import SDRError
from ..._core.matrix import Array
from ..._fits.base import Fit
from ..._hypotheses.permutation.rows import whitened_rows
from ..._hypotheses.robust.base import own_spectrum
from ..bootstrap import replicates
from .base import Choice, Selector, resampling_in
from .tests import has_signal

_RESAMPLES = 200  # enough for a mean, which is all that the ladle takes from them
# Up to this many predictors the ladle tries p - 1 dimensions; beyond, p / log p, as they advise for
# large p. Near p the eigenvectors have no room to wander, and noise would look like a full
# subspace.
_FEW_PREDICTORS = 5
# Their choices: ten augmentations, each with a noise column for every five predictors, and one
# more.
_AUGMENTATIONS, _PREDICTORS_A_NOISE = 10, 5
_LEAST_TRIED, _PREDICTORS_A_DIMENSION = 10, 3  # far more dimensions than any plot can show


@dataclass(frozen=True)
class Ladle(Selector):
    """Luo and Li (2016): past the true dimension, eigenvalues are small and eigenvectors wander."""

    # Brings the eigenvalues to about SIR's scale, which the criterion presumes.
    unit: float = 1.0

    name = "ladle"

    def __call__(self, fit: Any, smoother: Any, options: Mapping[str, Any]) -> Choice:
        fit, p = fit.spectral, fit.whitened.rank
        top = p - 1 if p <= _FEW_PREDICTORS else max(_FEW_PREDICTORS - 1, int(p / math.log(p)))
        top = min(top, fit.max_dimension)
        if top < 1:
            raise SDRError("'ladle' needs at least two predictors. Use select_dimension('test').")
        eigenvalues = fit.spectrum.values[: top + 1] * self.unit
        instability = []
        for refit in replicates(fit, resampling_in(options), _RESAMPLES):
            available = min(top, refit.max_dimension)
            basis = fit.own_basis(refit, refit.spectrum.vectors[:, :available])[:, :available]
            overlap = np.zeros((top, top))
            overlap[:, :available] = fit.spectrum.vectors[:, :top].T @ basis
            instability.append([1 - abs(np.linalg.det(overlap[:k, :k])) for k in range(top + 1)])
        wander = np.mean(instability, axis=0)
        return _minimum(
            fit, "ladle", wander / (1 + wander.sum()), eigenvalues / (1 + eigenvalues.sum())
        )


@dataclass(frozen=True)
class Augmentation(Selector):
    """Luo and Li (2021): past the true dimension, eigenvectors load on added noise."""

    unit: float = 1.0

    name = "augment"

    def __call__(self, fit: Any, smoother: Any, options: Mapping[str, Any]) -> Choice:
        fit = fit.spectral
        sample, p = fit.sample.in_memory("Augmentation"), fit.whitened.rank
        top, added = (
            min(p, fit.max_dimension, max(_LEAST_TRIED, p // _PREDICTORS_A_DIMENSION)),
            p // _PREDICTORS_A_NOISE + 1,
        )
        z = fit.once(whitened_rows).x
        lengths, spectra = [], []
        for generator in resampling_in(options).repeat(_AUGMENTATIONS, "augmentations"):
            noise = fit.sampling.noise(generator, z, added)
            refit = fit.refit(sample.with_x(np.hstack([z, noise])))
            # Whitening keeps the columns' order, so the last coordinates are the noise's.
            lengths.append(np.square(own_spectrum(refit).vectors[p:, :top]).sum(axis=0))
            spectra.append(refit.spectrum.values[: top + 1] * self.unit)
        eigenvalues = np.mean(spectra, axis=0)
        on_noise = np.cumsum([0, *np.mean(lengths, axis=0)])
        return _minimum(fit, "augmentation", on_noise, eigenvalues / (1 + eigenvalues.cumsum()))


def _minimum(fit: Fit, how: str, vectors: Array, values: Array) -> Choice:
    criterion = vectors + values
    columns = {"criterion": criterion, "eigenvector_part": vectors, "eigenvalue_part": values}
    return Choice(int(np.argmin(criterion)) * has_signal(fit), how, columns)
