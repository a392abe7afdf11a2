"""The dimension of a fit: the default choice, and the check of a given one."""

from .._core.errors import SDRError, check_count, warn
from .._methods.base import Fit
from .crossval import cross_validate
from .hypotheses import dimension_tests, first_accepted


def default_dimension(fit: Fit) -> int:
    if fit.selection == "cv":
        paired = fit.stand_in is not fit
        return cross_validate(fit.stand_in, paired=paired).choose("one_se", paired)
    return first_accepted(dimension_tests(fit), 0.05)


def checked_dimension(fit: Fit, dimension: int, name: str = "dimension") -> int:
    """Refuse a dimension that the method cannot give; lower one that these data cannot."""
    if check_count(name, dimension, 0) > fit.max_dimension:
        slices = "" if fit.slice_sizes is None else f" and {len(fit.slice_sizes)} slices"
        raise SDRError(
            f"{name}={dimension} is too large: with {fit.sample.n:,} rows, "
            f"{(~fit.aliased).sum():,} "
            f"predictors{slices}, {fit.method.about.name} finds at most {fit.max_dimension} here."
        )
    attained = fit.attainable(int(dimension))
    if attained < dimension:
        warn(
            f"The data support only {attained} of the {dimension} dimensions asked for; using "
            f"{attained}."
        )
    fit.report(attained)
    return attained
