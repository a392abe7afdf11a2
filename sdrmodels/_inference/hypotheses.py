"""Which test is the default, and which hypotheses get tested."""

from collections.abc import Sequence

import numpy as np

from .._core.chisq import Test
from .._core.errors import SDRError, check_count
from .._core.matrix import Array
from .._core.resampling import Resampling
from .._core.sample import MemorySample
from .._methods.base import FEW_ROWS, Fit, Hypothesis

_UNTESTED = Test(0.0, 0, 1.0)


def check_kind(fit: Fit, kind: str | None, offered: tuple[str, ...], what: str) -> None:
    if not offered:
        raise SDRError(
            f"There is no test of {what} for {fit.method.about.name}: {fit.instead_of_tests}"
        )
    if kind is not None and kind not in offered:
        listed = " or ".join(map(repr, offered))
        raise SDRError(f"{fit.method.about.name} tests {what} with method={listed}, not {kind!r}.")


def _default_kind(fit: Fit, offered: tuple[str, ...], rare: bool) -> str:
    """The robust tests cannot see a signal in a few rows; permuting can."""
    can_permute = "permutation" in offered and isinstance(fit.sample, MemorySample)
    return "permutation" if can_permute and (rare or fit.smallest_slice < FEW_ROWS) else offered[0]


def dimension_kind(fit: Fit) -> str:
    return _default_kind(fit, fit.dimension_kinds, False)


def dimension_tests(
    fit: Fit,
    kind: str | None = None,
    most: int | None = None,
    resampling: Resampling = Resampling(),
    alpha: float = 0.05,
) -> list[Test]:
    """For null dimensions 0 to `most`; by default to 3, and on until one is not rejected."""
    check_kind(fit, kind, fit.dimension_kinds, "the dimension")
    kind = kind or dimension_kind(fit)
    known: list[Test] = (
        fit.memo.setdefault(("dimension", kind), []) if resampling == Resampling() else []
    )

    def extend(count: int) -> None:
        if len(known) < count:
            known.extend(fit.dimension_tests(range(len(known), count), kind, resampling))

    count = min(fit.testable, 4 if most is None else check_count("max_dimension", most, 0) + 1)
    extend(count)
    while (
        most is None
        and count < fit.testable
        and all(test.pvalue <= alpha for test in known[:count])
    ):
        extend(count := count + 1)
    return known[:count]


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
            found = fit.coordinate_tests(
                [hypotheses[k] for k in chosen], dimension, each, resampling
            )
            for k, test in zip(chosen, found, strict=True):
                tests[k] = test
    return tests, kinds
