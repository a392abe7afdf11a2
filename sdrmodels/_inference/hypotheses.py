"""Which test is the default, and which hypotheses get tested."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from .._core.chisq import Test
from .._core.errors import SDRError, check_count
from .._core.matrix import Array
from .._core.progress import progress
from .._core.resampling import Resampling, usual_count
from .._core.slicing import FEW_ROWS
from .._methods.base import Fit, Hypothesis

_UNTESTED = Test(0.0, 0, 1.0)


def check_kind(fit: Fit, kind: str | None, offered: tuple[str, ...], what: str) -> None:
    if not offered:
        name = fit.method.about.name
        raise SDRError(f"There is no test of {what} for {name}: {fit.instead_of_tests}")
    if kind is not None and kind not in offered:
        listed = " or ".join(map(repr, offered))
        raise SDRError(f"{fit.method.about.name} tests {what} with method={listed}, not {kind!r}.")


def _tester(fit: Fit, kind: str) -> Fit:
    return (fit.permutable or fit) if kind == "permutation" else fit


def exact_at_zero(fit: Fit, robust: Test, resampling: Resampling = Resampling()) -> Test | None:
    """A permutation test of dimension 0, where a signal could rest on a few rows.

    The robust test cannot see such a signal. Dimension 0 is the one null under which rows are
    exchangeable, so it is the only one that is permuted by default.
    """
    # Permuting could not give a smaller p-value than this.
    if robust.pvalue * (1 + resampling.size(usual_count(fit.sample.n))) < 1:
        return None
    if fit.smallest_slice >= FEW_ROWS:
        return None
    if resampling != Resampling():
        return fit.independence_test(resampling)
    if "independence" not in fit.memo:
        fit.memo["independence"] = fit.independence_test(resampling)
    return fit.memo["independence"]


def dimension_tests(
    fit: Fit,
    kind: str | None = None,
    most: int | None = None,
    resampling: Resampling = Resampling(),
    alpha: float = 0.05,
    least: int = 4,
) -> list[Test]:
    """For null dimensions 0 to `most`; by default the `least`, and on until one is not rejected."""
    check_kind(fit, kind, fit.dimension_kinds, "the dimension")
    by_default, kind = kind is None, kind or fit.dimension_kinds[0]
    known: list[Test] = []
    if resampling == Resampling():
        known = fit.memo.setdefault(("dimension", kind), known)

    @cache
    def at_zero() -> Test | None:
        return exact_at_zero(fit, known[0], resampling) if by_default and known else None

    def first(count: int) -> list[Test]:
        if nulls := range(len(known), min(count, fit.testable)):
            known.extend(_tester(fit, kind).dimension_tests(nulls, kind, resampling))
        exact = at_zero()
        return [exact, *known[1:count]] if exact else known[:count]

    if most is not None:
        return first(check_count("max_dimension", most, 0) + 1)
    tests = first(least)
    counts = range(least + fit.nulls_at_once, fit.testable + fit.nulls_at_once, fit.nulls_at_once)
    for count in progress(counts, len(counts), "dimensions"):
        if first_accepted(tests, alpha) < len(tests):
            break
        tests = first(count)
    return tests[: max(least, first_accepted(tests, alpha) + 1)]


def first_accepted(tests: Sequence[Test], alpha: float) -> int:
    return next((null for null, test in enumerate(tests) if test.pvalue > alpha), len(tests))


def rare_columns(fit: Fit) -> Array:
    """Whether each column has the same value in all but a few rows."""
    if "rare" not in fit.memo:
        head = fit.sample.head().x
        usual = np.sort(head, axis=0)[len(head) // 2]
        rare = (head != usual).sum(axis=0) < FEW_ROWS
        if rare.any():
            rare &= fit.sample.reduce(lambda block: (block.x != usual).sum(axis=0)) < FEW_ROWS
        fit.memo["rare"] = rare & ~fit.aliased
    return np.asarray(fit.memo["rare"])


def hypothesis_on(fit: Fit, columns: Array, smallest_level: float) -> Hypothesis:
    columns = columns[~fit.aliased[columns]]
    return Hypothesis(columns, bool(smallest_level < FEW_ROWS or rare_columns(fit)[columns].any()))


def coordinate_tests(
    fit: Fit,
    hypotheses: Sequence[Hypothesis],
    dimension: int | None,
    kind: str | None = None,
    resampling: Resampling = Resampling(),
) -> list[Test]:
    """Columns that the fit left out have nothing to test."""
    check_kind(fit, kind, fit.coordinate_kinds, "coordinates")
    kind = kind or fit.coordinate_kinds[0]
    testable = [one for one in hypotheses if len(one.columns)]
    if not testable:
        return [_UNTESTED] * len(hypotheses)
    found = iter(_tester(fit, kind).coordinate_tests(testable, dimension, kind, resampling))
    return [next(found) if len(one.columns) else _UNTESTED for one in hypotheses]
