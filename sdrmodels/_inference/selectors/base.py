"""What a selector is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from ..._core.matrix import Array
from ..._core.resampling import Resampling
from ..._fits.base import Fit
from ..crossval import Validation


class Choice(NamedTuple):
    """A dimension, how it was chosen, and the columns behind it by dimension."""

    dimension: int
    how: str
    table: dict[str, Array]
    validation: Validation | None = None
    tests: str = ""  # which tests the table holds


class Selector(ABC):
    # What the user passes to `select_dimension`.
    name: ClassVar[str]
    options: ClassVar[tuple[str, ...]] = ("n_resamples", "rng")

    @abstractmethod
    def __call__(self, fit: Fit, smoother: Any, options: Mapping[str, Any]) -> Choice: ...

    def serves(self, fit: Fit) -> bool:
        """Whether it can choose for this fit. The first that can is the default."""
        return True

    def by_default(self, fit: Fit, smoother: Any, options: Mapping[str, Any] | None) -> Choice:
        """As the method's default. Without `options`, only the dimension is wanted."""
        return self(fit, smoother, options or {})


def resampling_in(options: Mapping[str, Any]) -> Resampling:
    return Resampling(options.get("n_resamples"), options.get("rng"))
