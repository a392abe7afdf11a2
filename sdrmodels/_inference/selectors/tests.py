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

_SECOND_LEVEL, _FALL = 0.01, 0.1  # set on the real data of tests/studies/prediction.py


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


class StrictTests(SequentialTests):
    """As a default, it asks 5% of the first direction, 1% of the second, 0.1% of the third, ...

    Tests that see every kind of curvature find ever fainter directions in real data, whose
    p-values rise slowly. Levels that fall cross them at much the same place in every sample.
    """

    def serves(self, fit: Any) -> bool:
        return bool(fit.unrefined.has_tests)

    def by_default(self, fit: Fit, smoother: Any, options: Mapping[str, Any] | None) -> Choice:
        if options:
            return super().by_default(fit, smoother, options)
        dimension, testable = 0, dimension_test(fit).testable
        while dimension < testable:
            level = _SECOND_LEVEL * _FALL ** (dimension - 1) if dimension else ALPHA
            if dimension_tests(fit, most=dimension)[dimension].pvalue > level:
                break
            dimension += 1
        last = dimension if options is None else max(dimension, USUAL_NULLS - 1)
        shown = self(fit, smoother, {"max_dimension": last})
        return shown._replace(dimension=dimension, how="tests at 5%, 1%, 0.1%, ...")


def has_signal(fit: Fit) -> bool:
    """For the selectors that cannot answer 0 by themselves."""
    return dimension_tests(fit, most=0)[0].pvalue <= ALPHA
