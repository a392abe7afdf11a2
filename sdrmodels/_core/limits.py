"""Limits on the size of values and of work, which every method shares."""

import numpy as np

from .errors import ColumnError, SDRError
from .matrix import Array
from .sample import Sample
from .scaling import Scaling, is_constant

# A product of four such values, summed over the rows, still fits a float.
MAX_MAGNITUDE = 1e60
# 240 MB. The work on such an array makes a few more of its size, and stays within 2 GB.
MAX_HELD_CELLS = 3 * 10**7
# For a method that holds the whole design matrix, and up to four arrays of its size.
MAX_DENSE_CELLS = 5 * 10**7

_TOO_LARGE = f"has values beyond {MAX_MAGNITUDE:.0e}, whose products would overflow: rescale it."
_TOO_SMALL = f"varies by under {1 / MAX_MAGNITUDE:.0e}, so its products would vanish: rescale it."
# What takes many passes is brought from a cluster if it needs no more room than this.
GATHERED_CELLS = 10**6


def check_dense(sample: Sample, held_rows: int | None = None) -> None:
    """`held_rows` is how many rows the method keeps, if not all."""
    if min(sample.n, held_rows or sample.n) * sample.p > MAX_DENSE_CELLS:
        raise SDRError(
            f"The design has {sample.n:,} rows and {sample.p:,} columns, and this method would "
            f"hold it in memory; the limit is {MAX_DENSE_CELLS:,} cells. Use fewer terms or rows."
        )


def check_magnitudes(sample: Sample, spread: Array) -> None:
    """`spread` is each predictor's root mean square about some centre."""
    if spread.min() > 1 / MAX_MAGNITUDE and spread.max() < MAX_MAGNITUDE:
        return
    for column in np.flatnonzero(~(spread < MAX_MAGNITUDE)):
        raise ColumnError(int(column), _TOO_LARGE)
    varying = np.ptp(sample.head().x, axis=0) > 0
    for column in np.flatnonzero(varying & (spread <= 1 / MAX_MAGNITUDE)):
        raise ColumnError(int(column), _TOO_SMALL)


def check_scaling(sample: Sample, scaling: Scaling) -> Scaling:
    """The predictors' scaling, if it leaves something to fit."""
    check_magnitudes(sample, scaling.spread)
    if scaling.constant.all():
        raise SDRError("Every predictor is constant.")
    return scaling


def check_responses(names: list[str], low: Array, high: Array) -> None:
    """From each response's least and greatest value."""
    for k in np.flatnonzero(np.maximum(high, -low) >= MAX_MAGNITUDE):
        raise SDRError(f"The response {names[k]} {_TOO_LARGE}")
    constant = is_constant(high, (high - low) / 2)
    if constant.all():
        raise SDRError(
            f"The response {', '.join(names)} is constant (or has one class), so there is nothing "
            "to explain."
        )
    for k in np.flatnonzero(~constant & (high - low <= 1 / MAX_MAGNITUDE)):
        raise SDRError(f"The response {names[k]} {_TOO_SMALL}")
