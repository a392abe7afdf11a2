"""Choosing an option of PLS together with its dimension, by cross-validation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from ..._core.caching import remembered
from ..._core.matrix import Array
from ..._core.progress import progress
from ..._core.sample import Sample
from ..._fits.base import About, Fit, Method
from ..._hypotheses.components.jackknife import Jackknife
from ..._hypotheses.components.randomization import USUAL_COMPONENTS
from ..._inference.selectors.base import Choice
from ..._inference.selectors.validation import CrossValidation, only_if_clear
from ..._smoothing.link import Link
from .discriminant import for_response
from .fisher import by_fisher
from .fit import ComponentFit, ComponentMethod
from .wrapped import WrappedFit

_BY_DIMENSION = CrossValidation(USUAL_COMPONENTS)


class Tunable(ABC):
    @abstractmethod
    def candidates(self, columns: int) -> Sequence[ComponentMethod]:
        """The method with each value of its option."""

    def roughly(self) -> Self:
        """A quicker form, which is good enough to compare candidates by."""
        return self

    @abstractmethod
    def complexity(self, fit: ComponentFit, top: int) -> Array:
        """At the dimensions 1 to `top`. Of models that predict about as well, the least wins."""


class _Trial(NamedTuple):
    """One candidate at one dimension. They sort from the simplest."""

    complexity: int
    dimension: int
    error: float
    se: float
    candidate: int


def _simplest(trials: Sequence[_Trial], best: _Trial, allowance: float = 1) -> _Trial | None:
    return min(
        (one for one in trials if one.error <= best.error + allowance * best.se), default=None
    )


def _best(trials: Sequence[_Trial]) -> _Trial:
    return min(trials, key=lambda one: one.error)


class _Table:
    """The candidates' cross-validated errors, all on the same folds."""

    def __init__(self, fit: TunedFit, smoother: Any, options: Mapping[str, Any]) -> None:
        tried = [ComponentFit(one.roughly(), fit.inner.systems) for one in fit.methods]
        each = progress(tried, len(tried), "candidates")
        select = by_fisher if fit.method.tunable.classes else _BY_DIMENSION
        self.choices = [select(one, smoother, options) for one in each]
        self._options, self.trials = options, list[_Trial]()
        for k, (one, choice) in enumerate(zip(tried, self.choices, strict=True)):
            assert choice.validation is not None
            errors, se, _ = choice.validation.deciding
            sizes = fit.method.tunable.complexity(one, len(errors) - 1)
            self.trials += [_Trial(size, d, errors[d], se[d], k) for d, size in enumerate(sizes, 1)]

    def choice(self, allowed: Callable[[int], int | None] | None = None) -> Choice:
        """Perhaps with only one candidate `allowed` at each dimension."""
        trials = self.trials
        if allowed:
            only = {d: allowed(d) for d in {one.dimension for one in trials}}
            trials = [one for one in trials if only[one.dimension] in (None, one.candidate)]
        if not trials:
            return self.choices[0]
        best = _best(trials)
        if not (leading := only_if_clear(self.choices[best.candidate], self._options)).dimension:
            return leading
        chosen = _simplest(trials, best, self._options.get("rule") != "min") or best
        return self.choices[chosen.candidate]._replace(dimension=chosen.dimension)

    def candidate_at(self, dimension: int) -> int | None:
        """The simplest that is close to the best of all, or else to the best of this dimension."""
        own = [one for one in self.trials if one.dimension == dimension]
        if not own:
            return None
        return (
            _simplest(own, _best(self.trials)) or _simplest(own, _best(own)) or own[0]
        ).candidate


class _Jointly(CrossValidation):
    def __call__(self, fit: Any, smoother: Any, options: Mapping[str, Any]) -> Choice:
        """With other folds or rules, it chooses among the models that `with_dimension` gives."""
        usual: _Table = fit.table(None)
        if not options and smoother is None:
            return usual.choice()
        return _Table(fit, smoother, options).choice(usual.candidate_at)


@dataclass(frozen=True)
class Tuned(Method):
    tunable: Any  # a ComponentMethod that is Tunable

    selectors = (_Jointly(USUAL_COMPONENTS),)
    takes_wide = True

    def __post_init__(self) -> None:
        own = self.tunable
        instead = own.instead_of_tests or "the same data chose its penalty. Give smooth= a number."
        vars(self).update(
            coordinate_tests=own.coordinate_tests, instead_of_tests=instead, smooths=own.smooths
        )

    @property
    def about(self) -> About:
        return self.tunable.about

    def along(self, runs: tuple[tuple[int, ...], ...]) -> Method:
        return Tuned(self.tunable.along(runs))

    def for_sample(self, sample: Sample) -> Method:
        of_indicators = Tuned(replace(self.tunable, classes=True))
        return for_response(super().for_sample(sample), of_indicators, sample)

    def fit(self, sample: Sample) -> Fit:
        return TunedFit(self, sample, self.tunable.fit_to_select(sample))


class TunedFit(WrappedFit):
    """A refit tunes afresh, so held-out errors count the tuning too."""

    method: Tuned
    inner: ComponentFit

    @cached_property
    def methods(self) -> Sequence[Any]:
        return self.method.tunable.candidates(int((~self.aliased).sum()))

    @remembered
    def _candidate(self, k: int) -> ComponentFit:
        return ComponentFit(self.methods[k], self.inner.systems)

    @remembered
    def table(self, top: int | None) -> _Table:
        return _Table(self, None, {"max_dimension": top})

    def at(self, dimension: int) -> ComponentFit:
        found = self.table(None).candidate_at(max(dimension, 1))
        if found is None:
            found = self.table(dimension).candidate_at(dimension)
        return self._candidate(-1 if found is None else found)

    @property
    def eigenvalues(self) -> Array:
        return self.at(self.table(None).choice().dimension).eigenvalues

    def own_link(self, dimension: int) -> Link:
        return self.at(dimension).own_link(dimension)

    def jackknife(self, dimension: int) -> Jackknife:
        return self.at(dimension).jackknife(dimension)

    def notes(self, dimension: int) -> Iterator[str]:
        yield (
            "Cross-validation chose the penalty too, so the table's errors are a little too small. "
            "cross_validate() tunes inside each fold."
        )
