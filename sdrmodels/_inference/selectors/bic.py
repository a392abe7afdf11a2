"""Zhu, Wang, Zhu and Ferre's (2010) criterion: the eigenvalues' log likelihood, less a penalty."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..._core.errors import check_choice, check_positive
from ..._core.resampling import Resampling
from ..._fits.spectral import SpectralFit
from ..._hypotheses.permutation.rows import permuted
from ..._hypotheses.robust.base import own_spectrum
from ..._sampling.independent import of_rows
from ..testing import USUAL_NULLS
from .base import Choice, Selector, resampling_in
from .tests import has_signal

PENALTIES = {
    "n^(1/2)": lambda n: n**0.5,
    "n^(1/3)": lambda n: n ** (1 / 3),
    "0.5n^(1/4)": lambda n: 0.5 * n**0.25,
}


_PERMUTATIONS = 40  # enough for a mean and a standard deviation


class BIC(Selector):
    """By default each eigenvalue is charged what it reaches under permutation."""

    name = "bic"
    options = ("penalty", "n_resamples", "rng")

    def __call__(self, fit: Any, smoother: Any, options: Mapping[str, Any]) -> Choice:
        fit, penalty, resampling = fit.spectral, options.get("penalty"), resampling_in(options)
        of_rows(fit.sampling, "BIC")
        n, p, top = fit.sample.n, fit.whitened.rank, fit.max_dimension
        unit = n / 2 / max(_log_likelihood(fit.spectrum.values).sum(), 1e-300)
        gains = unit * _log_likelihood(fit.spectrum.values[:top])
        if penalty is None:
            costs: list[float] = []
            for ceiling in _noise_ceilings(fit, resampling):
                costs.append(unit * _log_likelihood(ceiling))
                if len(costs) >= USUAL_NULLS and (gains[: len(costs)] <= costs).any():
                    break
            charged = np.cumsum([0, *costs])
        else:
            if isinstance(penalty, str):
                check_choice(
                    "penalty", penalty := penalty.replace(" ", "").replace("*", ""), PENALTIES
                )
                weight = PENALTIES[penalty](n)
            else:
                weight = check_positive("penalty", penalty)
            charged = weight * np.arange(top + 1) * np.arange(1, top + 2) / p
        criterion = np.cumsum([0, *gains])[: len(charged)] - charged
        dimension = int(np.argmax(criterion))
        if penalty is not None:
            # The published criterion cannot answer 0, so a test decides that.
            dimension = has_signal(fit) * (1 + int(np.argmax(criterion[1:])))
        return Choice(dimension, "BIC", {"criterion": criterion, "penalty": charged})


def _log_likelihood(eigenvalues: Any) -> Any:
    return eigenvalues - np.log1p(eigenvalues)


def _noise_ceilings(fit: SpectralFit[Any], resampling: Resampling) -> Iterator[float]:
    """For each m, how large the next eigenvalue gets when the directions beyond m are permuted."""
    orders = list(of_rows(fit.sampling, "BIC").permutations(resampling, _PERMUTATIONS))
    basis = fit.once(own_spectrum).vectors
    # The margin grows with n, as BIC's penalty does, so that the choice is consistent.
    margin = math.sqrt(2 * math.log(fit.sample.n))
    for null in range(fit.max_dimension):
        refits = (permuted(fit, null, order, basis) for order in orders)
        roots = np.sqrt([refit.spectrum.values[null] for refit in refits])
        yield (roots.mean() + margin * roots.std(ddof=1)) ** 2
