"""The first dimension that is not rejected."""

from collections.abc import Mapping
from typing import Any

from ..._core.errors import check_positive
from ..._core.hypothesis import ALPHA
from ..._fits.base import Fit
from ..testing import (
    USUAL_NULLS,
    dimension_label,
    dimension_test,
    dimension_tests,
    first_accepted,
    test_columns,
)
from .base import Choice, Selector, resampling_in


class SequentialTests(Selector):
    name = "test"
    options = ("alpha", "test", "max_dimension", "n_resamples", "rng")

    def __call__(
        self, fit: Fit, smoother: Any, options: Mapping[str, Any], least: int = USUAL_NULLS
    ) -> Choice:
        alpha = check_positive("alpha", options.get("alpha", ALPHA), 1)
        kind, most = options.get("test"), options.get("max_dimension")
        tests = dimension_tests(fit, kind, most, resampling_in(options), alpha, least)
        how = f"sequential tests, {100 * alpha:g}% level"
        return Choice(
            first_accepted(tests, alpha),
            how,
            test_columns(tests),
            tests=dimension_label(fit, kind, tests),
        )

    def by_default(self, fit: Fit, smoother: Any, options: Mapping[str, Any] | None) -> Choice:
        least = dimension_test(fit).nulls_at_once if options is None else USUAL_NULLS
        return self(fit, smoother, options or {}, least)


def has_signal(fit: Fit) -> bool:
    """For the selectors that cannot answer 0 by themselves."""
    return dimension_tests(fit, most=0)[0].pvalue <= ALPHA
