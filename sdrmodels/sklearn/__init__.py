"""scikit-learn estimators, which are also the way in for plain arrays."""

from .._core.errors import require_extra

require_extra("sklearn", "sklearn")

from ._base import Estimator
from ._estimators import (
    CUME,
    IHT,
    IRE,
    MAVE,
    OPG,
    PCR,
    PHD,
    PHDK,
    PLS,
    SAVE,
    SIR,
    CovK,
    Directional,
    SparseSIR,
)

__all__ = [
    "CUME",
    "IHT",
    "IRE",
    "MAVE",
    "OPG",
    "PCR",
    "PHD",
    "PHDK",
    "PLS",
    "SAVE",
    "SIR",
    "CovK",
    "Directional",
    "Estimator",
    "SparseSIR",
]
