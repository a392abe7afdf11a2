"""The rows that a permutation moves, which must be in memory."""

from typing import Any

from ..._core.limits import MAX_HELD_CELLS
from ..._core.matrix import Array
from ..._core.sample import Block, MemorySample
from ..._fits.spectral import SpectralFit

MOST_GATHERED = MAX_HELD_CELLS


def in_memory(fit: SpectralFit[Any]) -> SpectralFit[Any] | None:
    """The fit itself; from Dask, a refit to the gathered rows if those fit in memory with ease."""
    if isinstance(fit.sample, MemorySample):
        return fit
    small = fit.sample.n * fit.sample.p <= MOST_GATHERED
    return fit.refit(fit.sample.gathered()) if small else None


def whitened_rows(fit: SpectralFit[Any]) -> Block:
    return fit.moments.rows.in_memory("A permutation test").rows


def permuted(fit: SpectralFit[Any], null: int, order: Array, basis: Array) -> SpectralFit[Any]:
    """A refit with the rows of the directions beyond the first `null` permuted together."""
    z = fit.once(whitened_rows).x @ basis
    z[:, null:] = z[order, null:]
    return fit.refit(fit.sample.in_memory("A permutation test").with_x(z))
