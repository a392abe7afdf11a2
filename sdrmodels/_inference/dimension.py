"""The dimension of a fit: the method's selectors, and the check of a given one."""

from typing import Any

from .._core.errors import SDRError, TooFewRowsError, check_count, warn
from .._fits.base import Fit
from .selectors.base import Choice, Selector


def selector(fit: Fit, name: str | None = None) -> Selector:
    """The method's selector of this name, or its default."""
    offered: dict[str, Selector] = {one.name: one for one in fit.method.selectors}
    if name is None:
        return next(one for one in offered.values() if one.serves(fit))
    if not isinstance(name, str) or name not in offered:
        calls = " or ".join(f"select_dimension({one!r})" for one in offered)
        raise SDRError(f"{fit.method.about.name} has no selector {name!r}. Use {calls}.")
    return offered[name]


def default_choice(fit: Fit, smoother: Any = None) -> Choice:
    return selector(fit).by_default(fit, smoother, None)


def warn_of_troubles(fit: Fit, dimension: int) -> None:
    for trouble in fit.troubles(dimension):
        warn(trouble)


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
    warn_of_troubles(fit, attained)
    return attained
