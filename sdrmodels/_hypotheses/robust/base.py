"""What the robust tests of a spectral fit share."""

from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from ..._core.errors import SDRError
from ..._core.matrix import Array
from ..._core.whitening import MAX_PREDICTORS
from ..._fits.spectral import Moments, SpectralFit, Spectrum
from .far_rows import at_earlier_scale, with_far_rows_downweighted

# Tests on all the predictors' products take n p^3 operations for each null and each term.
MAX_SQUARED_COLUMNS = 200
# The jackknife's tests take a pass for each term, and a decomposition for each row.
MAX_JACKKNIFED_COLUMNS = 1000


class Basis(NamedTuple):
    """A fit, and a full basis of its z. The null of dimension m takes the first m as active."""

    fit: SpectralFit[Any]
    vectors: Array


def own_spectrum(fit: SpectralFit[Any]) -> Spectrum:
    return fit.spectrum.completed()


class RobustTest[M: Moments]:
    name: ClassVar[str] = "robust"
    most_columns: ClassVar[int] = MAX_PREDICTORS
    # Whether it looks at curvature, for which one far row can pass.
    curved: ClassVar[bool] = False
    # The spectrum whose leading vectors the nulls take as active.
    spectrum_of = staticmethod(own_spectrum)

    def __init__(self, fit: Any) -> None:
        self.fit: SpectralFit[M] = fit.spectral

    @property
    def as_fitted(self) -> Basis:
        return Basis(self.fit, self.fit.once(self.spectrum_of).vectors)

    @cached_property
    def basis(self) -> Basis:
        """What the test goes by: for curvature, a fit that a few far rows do not dominate."""
        refit = self.fit.once(with_far_rows_downweighted) if self.curved else None
        if refit is None:
            return self.as_fitted
        spectrum = refit.once(self.spectrum_of)
        if not self.fit.method.needs_constant_variance:
            return Basis(refit, spectrum.vectors)
        return Basis(refit, at_earlier_scale(self.fit.z_from(refit), spectrum))

    def check_size(self) -> None:
        if self.fit.whitened.rank > self.most_columns:
            raise SDRError(
                f"There are {self.fit.whitened.rank:,} predictor columns; the limit for the tests "
                f"of {self.fit.method.about.name} is {self.most_columns:,}. Give dimension=, or "
                "use fewer terms, or sir."
            )
