"""Which test is the default, and which hypotheses get tested."""

from collections.abc import Sequence

import numpy as np

from .._core.chisq import Test
from .._core.errors import SDRError, check_count
from .._core.matrix import Array
from .._core.resampling import Resampling
from .._methods.base import FEW_ROWS, Fit, Hypothesis

_UNTESTED = Test(0.0, 0, 1.0)


def check_kind(fit: Fit, kind: str | None, offered: tuple[str, ...], what: str) -> None:
    if not offered:
        name = fit.method.about.name
        raise SDRError(f"There is no test of {what} for {name}: {fit.instead_of_tests}")
    if kind is not None and kind not in offered:
        listed = " or ".join(map(repr, offered))
        raise SDRError(f"{fit.method.about.name} tests {what} with method={listed}, not {kind!r}.")


def _default_kind(fit: Fit, offered: tuple[str, ...], rare: bool) -> str:
    """The robust tests cannot see a signal in a few rows; permuting can."""
    few = "permutation" in offered and (rare or fit.smallest_slice < FEW_ROWS)
    return "permutation" if few and fit.permutable else offered[0]


def _tester(fit: Fit, kind: str) -> Fit:
    return (fit.permutable or fit) if kind == "permutation" else fit


def dimension_kind(fit: Fit) -> str:
    return _default_kind(fit, fit.dimension_kinds, False)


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
    kind = kind or dimension_kind(fit)
    known: list[Test] = []
    if resampling == Resampling():
        known = fit.memo.setdefault(("dimension", kind), known)

    def first(count: int) -> list[Test]:
        if nulls := range(len(known), min(count, fit.testable)):
            known.extend(_tester(fit, kind).dimension_tests(nulls, kind, resampling))
        return known[:count]

    if most is not None:
        return first(check_count("max_dimension", most, 0) + 1)
    tests = first(least)
    while first_accepted(tests, alpha) == len(tests) < fit.testable:
        tests = first(len(tests) + fit.nulls_at_once)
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
) -> tuple[list[Test], list[str]]:
    """The tests, and the kind of each. Columns that the fit left out have nothing to test."""
    check_kind(fit, kind, fit.coordinate_kinds, "coordinates")
    kinds = [kind or _default_kind(fit, fit.coordinate_kinds, one.rare) for one in hypotheses]
    tests = [_UNTESTED] * len(hypotheses)
    for each in dict.fromkeys(kinds):
        chosen = [k for k, one in enumerate(hypotheses) if kinds[k] == each and len(one.columns)]
        if chosen:
            some = [hypotheses[k] for k in chosen]
            found = _tester(fit, each).coordinate_tests(some, dimension, each, resampling)
            for k, test in zip(chosen, found, strict=True):
                tests[k] = test
    return tests, kinds
