"""A sample's normal equations, in each form that a fit may need. Fits to one sample share them."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..._core.caching import Cached
from ..._core.errors import SDRError
from ..._core.limits import check_dense, check_scaling
from ..._core.sample import Sample
from ..._core.scaling import Scaling
from ..._core.subspace import thin_svd
from ..._core.whitening import MAX_PREDICTORS
from ..._sampling import Sampling, sampling_of
from ..._sampling.base import USUAL_FOLDS
from ..._sampling.folds import Folds
from .equations import Coordinates, FirstPass, NormalEquations, Sums, WideEquations, by_gram

_WIDE = "A fit with more columns than rows"


class Systems(Cached):
    """`plain` is x'x, unless the columns outnumber the rows."""

    def __init__(self, sample: Sample, name: str, scaled: bool, by_fold: bool) -> None:
        """Summing `by_fold` from the start saves cross-validation a pass."""
        self.sample, n, p = sample, sample.n, sample.p
        if min(n, p) > MAX_PREDICTORS:
            raise SDRError(
                f"The design has {n:,} rows and {p:,} columns; {name} needs one of the two to be "
                f"at most {MAX_PREDICTORS:,}."
            )
        first = self._first_pass(by_fold) if p < min(n, MAX_PREDICTORS + 1) else None
        if first is None:
            check_dense(sample.in_memory(_WIDE))
        x = check_scaling(sample, first.scaling if first else Scaling.of_predictors(sample))
        y = Scaling.of_responses(sample)
        self.aliased, self.scaling = x.constant, Scaling(x.center, x.spread * ~x.constant)
        self.y_center, self.y_spread = y.center, y.spread * ~y.constant
        scale = x.divisor if scaled else np.where(x.constant, np.inf, 1)
        self.coordinates = Coordinates(x.center, scale, y.center, n, None, self.y_spread)
        self.plain: NormalEquations | None = None
        if first:
            coordinates = replace(first.coordinates, scale=scale, y_spread=self.y_spread)
            sums = first.sums.scaled(scale)
            self.plain = NormalEquations.of(coordinates, sums.total())
            if first.folds:
                self.fold_sums[first.folds, True] = sums

    def _first_pass(self, by_fold: bool) -> FirstPass:
        sample, folds = self.sample, None
        if by_fold and sample.n > 4 * USUAL_FOLDS:
            folds = self.sampling.folds_by_response(USUAL_FOLDS, 0)
        return FirstPass.of(sample, folds if folds and by_gram(folds, sample.p) else None)

    @cached_property
    def fold_sums(self) -> dict[tuple[Folds, bool], Sums]:
        """By the folds, and by whether the sums are in the plain coordinates or the rotated."""
        return {}

    @cached_property
    def wide(self) -> WideEquations:
        return WideEquations.of_rows(self.coordinates, self.sample.in_memory(_WIDE).rows)

    @cached_property
    def rotated(self) -> NormalEquations:
        if self.plain is None:
            rotation = thin_svd(self.wide.whole, 1e-15)[2].T
        else:
            rotation = np.linalg.eigh(self.plain.whole)[1][:, ::-1].copy()
        rotation[self.aliased] = 0
        coordinates = replace(self.coordinates, rotation=rotation)
        return NormalEquations.of(coordinates, Sums.of(self.sample, coordinates))

    @cached_property
    def sampling(self) -> Sampling:
        return sampling_of(self.sample, lambda: self.scaling.squared_size)
