"""From the options of `pls` to its method."""

from typing import Any

from ..._core.errors import SDRError
from ..._core.roughness import Roughness, checked_size
from ..._fits.base import Method
from .pls import PLS
from .smooth_pls import SmoothPLS
from .sparse_pls import SparsePLS
from .tuning import Tuned


def pls_method(scale: bool, keep: Any, smooth: Any) -> Method:
    if keep is not None and smooth is not None:
        raise SDRError("Give keep= for a few columns or smooth= for a smooth curve, not both.")
    if isinstance(tuned := smooth if keep is None else keep, str) and tuned == "cv":
        return Tuned(SmoothPLS(scale) if keep is None else SparsePLS(scale))
    if keep is not None:
        return SparsePLS(scale, SparsePLS.checked(keep))
    return PLS(scale) if smooth is None else SmoothPLS(scale, Roughness(checked_size(smooth)))
