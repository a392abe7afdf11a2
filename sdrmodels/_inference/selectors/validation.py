"""The smallest dimension whose cross-validated error is within a standard error of the least."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..._core.errors import check_choice
from ..._fits.base import Fit
from ..crossval import Validation, cross_validate
from .base import Choice, Selector


@dataclass(frozen=True)
class CrossValidation(Selector):
    # How many dimensions it tries at first.
    usual: int = 4
    # From a fit to the same on scores of the response, if those are to decide. The response's own
    # squared error is blind to a direction of its variance.
    on_scores: Callable[[Any], Fit | None] | None = None

    name = "cv"
    options = ("rule", "folds", "max_dimension", "groups", "repeats", "rng")

    def __call__(self, fit: Fit, smoother: Any, options: Mapping[str, Any]) -> Choice:
        rest = dict(options)
        rule = pop_rule(rest)
        scored = fit.once(self.on_scores) if self.on_scores else None
        found = cross_validate(
            scored or fit, self.usual, smoother, to_choose=True, of_scores=bool(scored), **rest
        )
        return chosen_by(rule, found)


def pop_rule(options: dict[str, Any]) -> str:
    """Checked before any fold is fitted."""
    rule: str = options.pop("rule", "one_se")
    check_choice("rule", rule, ("one_se", "min"))
    return rule


def chosen_by(rule: str, found: Validation) -> Choice:
    how = "cross-validation, " + ("1-se rule" if rule == "one_se" else "minimum")
    return Choice(found.choose(rule), how, found.columns, found)


def only_if_clear(choice: Choice, options: Mapping[str, Any]) -> Choice:
    """Where the one-standard-error rule alone would find structure in noise a tenth of the time."""
    unclear = choice.validation and not choice.validation.beats_zero
    return choice._replace(dimension=0) if unclear and options.get("rule") != "min" else choice
