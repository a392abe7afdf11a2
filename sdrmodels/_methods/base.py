"""What every method and every fit provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from .._core.chisq import Test
from .._core.errors import SDRError
from .._core.held_out import HeldOut
from .._core.matrix import Array
from .._core.ordering import Folds, canonical_order, make_folds
from .._core.predictors import Predictor
from .._core.resampling import Resampling
from .._core.sample import Block, MemorySample, Sample
from .._core.subspace import unit_columns

MOST_GATHERED = 3 * 10**7  # cells

LINEARITY = "the predictors are linearly related to the indices"
CONSTANT_VARIANCE = LINEARITY + " and have constant variance given them"


class About(NamedTuple):
    """What the summary says of a method."""

    name: str
    title: str
    estimates: str
    assumes: str
    blind_to: str


class Hypothesis(NamedTuple):
    """Columns to test, and whether they vary in only a few rows."""

    columns: Array
    rare: bool = False


@dataclass(frozen=True)
class Method(ABC):
    """A method's options."""

    # Whether it needs nothing of the rows but blockwise sums, and so can run on Dask.
    distributed: ClassVar[bool] = True
    # Whether it takes more columns than rows.
    takes_wide: ClassVar[bool] = False

    @property
    @abstractmethod
    def about(self) -> About: ...

    @abstractmethod
    def fit(self, sample: Sample) -> "Fit": ...


class Fit(ABC):
    """A method fitted to a sample, at every dimension."""

    # The kinds of test on offer, the default first; and how the dimension is chosen by default.
    dimension_kinds: ClassVar[tuple[str, ...]] = ()
    coordinate_kinds: ClassVar[tuple[str, ...]] = ()
    selection: ClassVar[str] = "test"
    instead_of_tests: ClassVar[str] = ""
    tests_need_dimension: ClassVar[bool] = False
    needs_linearity: ClassVar[bool] = False
    needs_constant_variance: ClassVar[bool] = False
    # How many null dimensions it tests for about the price of one.
    nulls_at_once: ClassVar[int] = 1
    # How many dimensions cross-validation tries at first.
    usual_dimensions: ClassVar[int] = 4

    method: Any
    sample: Sample
    center: Array
    spread: Array
    eigenvalues: Array
    max_dimension: int
    aliased: Array
    slice_sizes: Array | None = None

    @abstractmethod
    def basis(self, dimension: int) -> Array:
        """Directions in the predictors' units, of any length, signed by `oriented`."""

    def attainable(self, dimension: int) -> int:
        """The dimension, or the largest below it that these data support."""
        return min(dimension, self.max_dimension)

    def directions(self, dimension: int) -> Array:
        return unit_columns(self.basis(dimension))

    def standardized_directions(self, dimension: int) -> Array:
        return unit_columns(self.basis(dimension) * self.spread[:, None])

    def projection(self, dimension: int) -> Array:
        """What turns centred predictors into indices."""
        return self.directions(dimension)

    def predictor(self, dimension: int) -> Predictor | None:
        """The method's own way to predict from the indices, if it has one."""
        return None

    @property
    def testable(self) -> int:
        """How many null dimensions, from 0, can be tested."""
        return self.max_dimension

    @property
    def smallest_slice(self) -> int:
        """The fewest rows on which a function of the response in the tests rests."""
        return self.sample.n

    def independence_test(self, resampling: Resampling) -> Test | None:
        """The exact test of dimension 0, if the method has one and the rows are at hand."""
        return None

    def dimension_tests(
        self, nulls: Sequence[int], kind: str, resampling: Resampling
    ) -> list[Test]:
        raise NotImplementedError

    def coordinate_tests(
        self,
        hypotheses: Sequence[Hypothesis],
        dimension: int | None,
        kind: str,
        resampling: Resampling,
    ) -> list[Test]:
        raise NotImplementedError

    def joint_test(self, hypothesis: Hypothesis, dimension: int, kind: str) -> Test:
        raise SDRError("joint=True, which tests the dimension too, is offered by sir and ire.")

    def captured(self, dimension: int) -> list[int]:
        """Directions that only far rows support, and that come before so many real ones."""
        return []

    @property
    def stand_in(self) -> "Fit | None":
        """A fit to scores of y, if its cross-validated error is to choose the dimension."""
        return None

    def held_out(self, folds: Folds, top: int) -> HeldOut | None:
        """Cross-validation without refitting, if the method has a way; see `crossval`."""
        return None

    def details(self) -> list[tuple[str, str]]:
        """Labelled values for the head of the summary."""
        return []

    def report(self, dimension: int) -> None:
        """Warn of any trouble at the dimension that the user will see."""
        return

    def notes(self, dimension: int) -> Iterable[str]:
        return ()

    def refit(self, sample: Sample) -> Self:
        """The same method on other rows or columns."""
        fit: Self = self.method.fit(sample)
        return fit

    @property
    def permutable(self) -> Self | None:
        """This fit with its rows in memory; from Dask, only if they fit there with ease."""
        if isinstance(self.sample, MemorySample):
            return self
        if self.sample.n * self.sample.p <= MOST_GATHERED and "gathered" not in self.memo:
            self.memo["gathered"] = self.refit(self.sample.gathered())
        return self.memo.get("gathered")

    def row_size(self) -> Callable[[Block], Array]:
        """A number for each row that the predictors' units and order do not change."""
        center = self.center
        precision = np.divide(1, self.spread, out=np.zeros_like(center), where=~self.aliased) ** 2
        return lambda block: np.square(block.matrix.read(center)) @ precision

    def folds(self, count: int, salt: int = 0) -> Folds:
        """Folds that the order and the units of the data do not change."""
        sample, key = self.sample, ("folds", count, salt)
        if count >= sample.n:
            return Folds.labelled(sample, np.arange(sample.n))
        if not self.memo.get(key):
            by_response = make_folds(sample, count, None, salt)
            self.memo[key] = by_response or make_folds(sample, count, self.row_size(), salt)
        return self.memo[key]

    def index_space(self) -> Array:
        """A matrix whose products with directions have the inner products of their indices."""
        sample = self.sample.in_memory("Comparing directions")
        x = sample.rows.weigh(sample.rows.matrix.read(self.center), 0.5)
        return x if len(x) <= x.shape[1] else np.asarray(np.linalg.qr(x, mode="r"))

    @cached_property
    def memo(self) -> dict[Any, Any]:
        """Whatever has been computed on first use."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        lazy = {
            name
            for kind in type(self).__mro__
            for name, v in vars(kind).items()
            if isinstance(v, cached_property)
        }
        return {name: value for name, value in vars(self).items() if name not in lazy}

    @cached_property
    def strata(self) -> list[Array]:
        """Each group's rows in the canonical order, on which every random draw acts."""
        sample = self.sample.in_memory("Resampling")
        order = canonical_order(sample, self.row_size())
        group = sample.rows.cells[order]
        return [order[group == k] for k in range(len(sample.layout.groups))]


def oriented(basis: Array, correlation: Array, spread: Array) -> Array:
    """Sign each direction so that its index rises with the response.

    Where the two are uncorrelated, the largest standardized coefficient is made positive.
    """
    signs = np.sign(correlation)
    for j in np.flatnonzero(np.abs(correlation) < 1e-7):
        size = np.abs(basis[:, j] * spread)
        signs[j] = -1 if basis[np.argmax(size >= size.max() * (1 - 1e-6)), j] < 0 else 1
    return np.asarray(basis * signs + 0.0)


def check_one_response(sample: Sample, name: str, by_rank: bool = False) -> None:
    """A method that goes `by_rank` alone also takes ordered classes."""
    if sample.layout.responses > 1:
        raise SDRError(
            f"{name} takes one response. For several, use sir, save, directional or mave."
        )
    if sample.layout.classes > 2 and not (by_rank and sample.layout.ordered):
        kinds = "numeric, ordered" if by_rank else "numeric"
        raise SDRError(
            f"{name} needs a {kinds} or two-class response. For {sample.layout.classes} classes, "
            "use sir, save or directional."
        )
