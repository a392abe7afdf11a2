"""The dimension of a fit: the default choice, and the check of a given one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .._core.errors import TooFewRowsError, check_count, warn
from .._methods.base import Fit
from .crossval import Validation, cross_validate
from .hypotheses import dimension_tests, first_accepted


class Choice(NamedTuple):
    """A dimension, and the errors behind it unless tests chose it."""

    dimension: int
    validation: Validation | None = None
    captured: Sequence[int] = ()


def default_choice(fit: Fit, smoother: Any = None) -> Choice:
    if fit.selection == "cv":
        validation = cross_validate(fit, smoother=smoother, to_choose=True)
        return Choice(validation.choose(), validation)
    return covering(fit, first_accepted(dimension_tests(fit, least=fit.nulls_at_once), 0.05))


def covering(fit: Fit, tested: int) -> Choice:
    """The tests do not count a direction that far rows have captured, but it takes up a place."""
    captured = fit.captured(tested)
    return Choice(tested + len(captured), None, captured)


def checked_dimension(fit: Fit, dimension: int, name: str = "dimension") -> int:
    """Refuse a dimension that the method cannot give; lower one that these data cannot."""
    if check_count(name, dimension, 0) > fit.max_dimension:
        slices = "" if fit.slice_sizes is None else f" and {len(fit.slice_sizes)} slices"
        raise TooFewRowsError(
            f"{name}={dimension} is too large: with {fit.sample.n:,} rows, "
            f"{(~fit.aliased).sum():,} predictors{slices}, {fit.method.about.name} finds at most "
            f"{fit.max_dimension} here."
        )
    attained = fit.attainable(int(dimension))
    if attained < dimension:
        warn(
            f"The data support only {attained} of the {dimension} dimensions asked for; "
            f"using {attained}."
        )
    fit.report(attained)
    return attained
