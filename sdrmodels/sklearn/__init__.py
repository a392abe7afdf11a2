"""scikit-learn estimators, which are also the way in for plain arrays."""

from .._core.errors import require_extra

require_extra("sklearn", "sklearn")

from ._base import Estimator  # noqa: E402
from ._estimators import CUME, CovK, Directional, IHT, IRE, MAVE, OPG, PCR, PHD, PHDK, PLS, SAVE, SIR, SparseSIR  # noqa: E402

__all__ = ['CUME', 'CovK', 'Directional', 'IHT', 'IRE', 'MAVE', 'OPG', 'PCR', 'PHD', 'PHDK', 'PLS', 'SAVE', 'SIR', 'SparseSIR', 'Estimator']
