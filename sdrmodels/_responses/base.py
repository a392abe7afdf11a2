"""What a kind of response provides: its slices, its targets, its link and its loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from .._core.matrix import Array
from .._core.moments import squared_norms
from .._core.sample import Block, Sample
from .._core.slicing import MOST_BY_DEFAULT, Slices, Slicing
from .._core.whitening import first_response
from .._smoothing.link import Link, Range


class Criterion(NamedTuple):
    """An error to report: its name, that of its standard error, and its mix of a row's losses."""

    name: str
    se_name: str
    mix: Array
    # For a share of pairs of rows, the mix that counts a row's pairs.
    pairs: Array | None = None


@dataclass(frozen=True)
class Loss:
    """`compute` gives the rows' losses from their predictions. The last criterion decides."""

    compute: Callable[[Block, Array], Array]
    criteria: list[Criterion]
    # Squared errors, one for each response. Their means are reported as roots, and have no bound.
    squared: bool
    # From a link to the predictions that it takes, if those are not the link's own.
    predictor: Callable[[Link], Link] = lambda link: link

    @property
    def deciding(self) -> Array:
        return self.criteria[-1].mix


@dataclass(frozen=True)
class Response(ABC):
    """The response of one sample."""

    sample: Sample

    # What its slices are called, one and many.
    units: ClassVar[tuple[str, str]]
    # Whether its slices are cut from a scale, so that their number is a choice.
    is_numeric: ClassVar[bool]
    at_dimension_zero: ClassVar[str] = "the mean"
    # What to use in place of residuals and intervals, if it has none.
    instead_of_numbers: ClassVar[str] = ""

    @property
    @abstractmethod
    def outputs(self) -> int:
        """How many numbers a link predicts for a row."""

    @property
    def orientation(self) -> Callable[[Block], Array]:
        """The column with which each index is made to rise."""
        return first_response

    @property
    def class_of(self) -> Callable[[Block], Array] | None:
        """Each row's class, as a code below `outputs`, where folds should be stratified."""
        return None

    @abstractmethod
    def require(self, method: str, needs: Literal["numbers", "one number", "ranks"]) -> None:
        """Refuse a method that needs what this response is not."""

    @abstractmethod
    def slicing(self, slices: Slices, most: int = MOST_BY_DEFAULT) -> Slicing: ...

    def fewest_rows(self, slice_sizes: Sequence[Array]) -> int:
        """On how many rows the smallest slice rests, from the sizes in each group."""
        return sum(int(sizes.min()) for sizes in slice_sizes)

    @abstractmethod
    def targets(self, central: bool) -> Array:
        """Centred functions of the response, of total variance 1, for each row in memory.

        Their means given the predictors determine the response's, or if `central` its law. The
        first are the smoothest.
        """

    @abstractmethod
    def functions(self, moments: int | None, degree: int) -> Callable[[Block], Array]:
        """What an index model fits: so many powers, or with None polynomials in the rank.

        They may be dependent, and have any scale.
        """

    @abstractmethod
    def fit_link(self, indices: Sample, estimator: Any = None) -> Link:
        """For rows whose x are the indices. `estimator` is the user's, with `fit` and `predict`."""

    def predictor(self, link: Link) -> Link:
        """A link from other rows, made to predict the very thing that this sample's does."""
        return link

    @property
    @abstractmethod
    def ranges(self) -> Sequence[Range]:
        """What each output of the default link is kept within."""

    @abstractmethod
    def loss(self, new: Sample | None = None) -> Loss:
        """For held-out rows of this sample, or for `new` ones."""

    def _normalized(self, values: Array) -> Array:
        weights, n = self.sample.in_memory("A local fit").rows.w, self.sample.n
        values = values - weights @ values / n
        return values / np.sqrt(weights @ squared_norms(values) / n)
