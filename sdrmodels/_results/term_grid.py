"""The summary's table of terms: their columns' values, and their tests."""

from collections.abc import Sequence

import numpy as np

from .._core.hypothesis import TestResult
from .._core.matrix import Array
from .._design.design import Design
from .._report.text import Grid, number, pvalue_text


def test_cells(test: TestResult) -> list[str]:
    if not test.df:
        return ["", "", ""]
    return [number(test.statistic, 2), f"{test.df:.0f}", pvalue_text(test.pvalue)]


def term_grid(
    design: Design,
    by_column: Grid,
    size: Array,
    tests: Sequence[TestResult],
    most: int,
    notes: list[str],
) -> Grid:
    """Label the rows of `by_column` and add the tests; keep the `most` of greatest `size`.

    A term of several columns has its test on a row above them.
    """
    header, cells, spans = by_column.header, by_column.rows, design.term_columns()

    def strength(k: int) -> tuple[float, float]:
        return tests[k].pvalue if tests else 0, -size[spans[k]].max()

    shown = sorted(sorted(range(len(spans)), key=strength)[:most])
    spare, rows = most - len(shown), []
    for k in shown:
        tested, span = test_cells(tests[k]) if tests else [], spans[k]
        if len(span) == 1 and header:
            rows.append([design.columns[span[0]], *cells[span[0]], *tested])
            continue
        no_values, no_test = [""] * len(header), [""] * len(tested)
        rows.append([design.terms[k].label, *no_values, *tested])
        if not header:
            continue
        chosen = np.sort(span[np.argsort(-size[span], kind="stable")[: max(spare, 0) + 1]])
        spare -= len(chosen) - 1
        rows += [["  " + design.columns[j], *cells[j], *no_test] for j in chosen]
        if more := len(span) - len(chosen):
            rows.append([f"  ({more:,} more columns)", *no_values, *no_test])
    if len(shown) < len(spans):
        notes.append(
            f"The {most} strongest of {len(spans):,} terms are shown; "
            "summary(max_rows=None) has all."
        )
    test_header = ["Statistic", "df", "P-value"] if tests else []
    return Grid(by_column.title, ["", *header, *test_header], rows)
