"""Choosing the dimension from a kernel's eigenvalues and eigenvectors."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._core.errors import SDRError, check_choice, check_positive
from .._core.matrix import Array
from .._core.resampling import Resampling
from .._methods.base import Fit
from .._methods.kernel import KernelFit
from .bootstrap import replicates
from .hypotheses import dimension_tests

PENALTIES = {
    "n^(1/2)": lambda n: n**0.5,
    "n^(1/3)": lambda n: n ** (1 / 3),
    "0.5n^(1/4)": lambda n: 0.5 * n**0.25,
}

Curve = tuple[int, dict[str, Array]]


def kernel_of(fit: Fit, selector: str) -> KernelFit:
    if not isinstance(fit, KernelFit):
        raise SDRError(
            f"{selector!r} compares a kernel's eigenvalues, and {fit.method.about.name} has none "
            "of that kind. Use select_dimension('cv')."
        )
    return fit.kernel_fit


def _log_likelihood(eigenvalues: Any) -> Any:
    return eigenvalues - np.log1p(eigenvalues)


def bic(fit: KernelFit, resampling: Resampling, penalty: str | float | None) -> Curve:
    """Zhu, Wang, Zhu and Ferre (2010). By default each eigenvalue is charged its noise level."""
    n, p, top = fit.sample.n, fit.whitened.rank, fit.max_dimension
    unit = n / 2 / max(_log_likelihood(fit.spectrum).sum(), 1e-300)
    gains = unit * _log_likelihood(fit.spectrum[:top])
    if penalty is None:
        costs: list[float] = []
        for ceiling in _noise_ceilings(fit, resampling):
            costs.append(unit * _log_likelihood(ceiling))
            if len(costs) >= 4 and (gains[: len(costs)] <= costs).any():
                break
        charged = np.cumsum([0, *costs])
    else:
        if isinstance(penalty, str):
            check_choice("penalty", penalty := penalty.replace(" ", "").replace("*", ""), PENALTIES)
            weight = PENALTIES[penalty](n)
        else:
            weight = check_positive("penalty", penalty)
        charged = weight * np.arange(top + 1) * np.arange(1, top + 2) / p
    criterion = np.cumsum([0, *gains])[: len(charged)] - charged
    dimension = int(np.argmax(criterion))
    if penalty is not None:
        # The published criterion cannot answer 0, so a test decides that.
        dimension = _has_signal(fit) * (1 + int(np.argmax(criterion[1:])))
    return dimension, {"criterion": criterion, "penalty": charged}


def _noise_ceilings(fit: KernelFit, resampling: Resampling) -> Iterator[float]:
    """For each m, how large the next eigenvalue gets when the directions beyond m are permuted."""
    orders = list(resampling.draws(fit.strata, 40, replace=False))
    # The margin grows with n, as BIC's penalty does, so that the choice is consistent.
    margin = math.sqrt(2 * math.log(fit.sample.n))
    for null in range(fit.max_dimension):
        refits = (fit.permuted(null, order, fit.own_vectors) for order in orders)
        roots = np.sqrt([refit.spectrum[null] for refit in refits])
        yield (roots.mean() + margin * roots.std(ddof=1)) ** 2


def _candidates(fit: KernelFit) -> tuple[int, Array]:
    """The largest dimension to consider, and the eigenvalues from the first to one beyond it."""
    p = fit.whitened.rank
    # Near p the eigenvectors have no room to wander, and noise would look like a full subspace.
    top = min(p - 1 if p <= 5 else max(4, int(p / math.log(p))), fit.max_dimension)
    return top, fit.spectrum[: top + 1] * fit.spectrum_unit


def ladle(fit: KernelFit, resampling: Resampling) -> Curve:
    """Luo and Li (2016): past the true dimension, eigenvalues are small and eigenvectors wander."""
    top, eigenvalues = _candidates(fit)
    _check_room(top, "ladle")
    instability = []
    for refit in replicates(fit, resampling, 200):
        available = min(top, refit.max_dimension)
        basis = fit.own_basis(refit, refit.vectors[:, :available])[:, :available]
        overlap = np.zeros((top, top))
        overlap[:, :available] = fit.vectors[:, :top].T @ basis
        instability.append([1 - abs(np.linalg.det(overlap[:k, :k])) for k in range(top + 1)])
    wander = np.mean(instability, axis=0)
    return _minimum(fit, wander / (1 + wander.sum()), eigenvalues / (1 + eigenvalues.sum()))


def augment(fit: KernelFit, resampling: Resampling) -> Curve:
    """Luo and Li (2021): past the true dimension, eigenvectors load on added noise."""
    sample, p = fit.sample.in_memory("Augmentation"), fit.whitened.rank
    top, added = min(p, fit.max_dimension, max(10, p // 3)), p // 5 + 1
    z, order = fit.local_rows.rows.x, np.concatenate(fit.strata)
    lengths, spectra = [], []
    for generator in resampling.repeat(10, "augmentations"):
        noise = np.empty((sample.n, added))
        noise[order] = generator.standard_normal(noise.shape)
        refit = fit.refit(sample.with_x(np.hstack([z, noise])))
        # Whitening keeps the columns' order, so the last coordinates are the noise's.
        lengths.append(np.square(refit.own_vectors[p:, :top]).sum(axis=0))
        spectra.append(refit.spectrum[: top + 1] * fit.spectrum_unit)
    eigenvalues = np.mean(spectra, axis=0)
    on_noise = np.cumsum([0, *np.mean(lengths, axis=0)])
    return _minimum(fit, on_noise, eigenvalues / (1 + eigenvalues.cumsum()))


def _has_signal(fit: KernelFit) -> bool:
    return dimension_tests(fit, most=0)[0].pvalue <= 0.05


def _check_room(top: int, selector: str) -> None:
    if top < 1:
        raise SDRError(f"{selector!r} needs at least two predictors. Use select_dimension('test').")


def _minimum(fit: KernelFit, vectors: Array, values: Array) -> Curve:
    criterion = vectors + values
    columns = {"criterion": criterion, "eigenvector_part": vectors, "eigenvalue_part": values}
    return int(np.argmin(criterion)) * _has_signal(fit), columns
