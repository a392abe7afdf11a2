"""The result of a fit, and what goes into its summary."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._core.chisq import Test
from .._core.errors import SDRError, check_count
from .._core.matrix import Array
from .._core.sample import MemorySample
from .._core.subspace import unit_columns
from .._design.columns import listed
from .._inference import hypotheses
from .._inference.diagnostics import Diagnosis
from .._methods.base import FEW_ROWS
from .._report.summary import Grid, Summary, number, pvalue_text
from .findings import UNEQUAL_SPREAD
from .plotting import Plotting

_MOST_DIRECTIONS = 4


class Results(Plotting):
    """A fitted reduction. It never changes: `with_dimension` and the like return a new one.

    Tests, the dimension and the smoother are computed on first use. A pickle holds the rows of
    the fit, and is for the version that wrote it.
    """

    def summary(self, *, max_rows: int | None = 30) -> Summary:
        """The dimension tests, the standardized directions and the coordinate tests.

        Parameters
        ----------
        max_rows
            With more predictor columns than this, only the strongest terms are listed. None
            lists all.

        Examples
        --------
        >>> "Sliced Inverse Regression" in str(sdr.sir("y ~ x1 + x2 + x3", data).summary())
        True
        """
        most = (
            len(self._training.design.columns)
            if max_rows is None
            else check_count("max_rows", max_rows, 1)
        )
        notes: list[str] = []
        grids = [self._dimension_grid(notes), *self._term_grids(most, notes)]
        return Summary(
            f"{self._fit.method.about.title} Results",
            self._facts(),
            grids,
            [*self._notes(), *notes],
        )

    def _facts(self) -> list[tuple[str, str]]:
        training, fit = self._training, self._fit
        facts = [
            ("Dep. Variable:", listed(training.design.responses, 3)),
            (
                "Dimension:",
                f"{self.dimension} ({self._selection.how if self._given is None else 'given'})",
            ),
            ("No. Observations:", f"{self.nobs} ({training.dropped} dropped)"),
            *fit.details(),
        ]
        if training.design.groups is not None:
            facts.append(
                (
                    "Groups:",
                    f"{len(training.design.groups)} ({training.design.group_column or 'given'})",
                )
            )
        if fit.sample.layout.weighted:
            facts.append(("Weights:", "sampling weights"))
        return facts

    def _dimension_grid(self, notes: list[str]) -> Grid:
        fit = self._fit
        if fit.selection == "cv":
            return self._validation_grid(
                {"Eigenvalue": [number(value) for value in fit.eigenvalues[:50]]}
            )
        try:
            tests = hypotheses.dimension_tests(fit)
        except SDRError as error:
            notes.append(f"The dimension is not tested. {error}")
            return Grid("", [], [])
        rows = [
            [f"d = {m}", number(fit.eigenvalues[m]), *test_cells(test)]
            for m, test in enumerate(tests)
        ]
        title = f"Tests of the dimension d against a larger one ({hypotheses.dimension_kind(fit)})"
        return Grid(title, ["H0", "Eigenvalue", "Statistic", "df", "P-value"], rows)

    def _validation_grid(self, columns: dict[str, list[str]]) -> Grid:
        """`columns` start at dimension 1. Errors are shown only if they chose the dimension."""
        count = self.dimension + 1
        columns = {name: ["", *cells] for name, cells in columns.items()}
        if self._given is None:
            errors = self._selection.table
            count = min(len(errors), max(5, self.dimension + 3))
            names = {"error_rate": "CV error rate", "brier": "CV Brier", "brier_se": "se"}
            shown = names if "brier" in errors else {"rmse": "CV RMSE", "se": "se"}
            columns |= {label: list(map(number, errors[name])) for name, label in shown.items()}
        rows = [
            [str(d), *(cells[d] if d < len(cells) else "" for cells in columns.values())]
            for d in range(count)
        ]
        return Grid("", ["Dimension", *columns], rows[self._given is not None :])

    def _term_grids(self, most: int, notes: list[str]) -> list[Grid]:
        fit, shown = self._fit, min(self.dimension, _MOST_DIRECTIONS)
        directions = unit_columns(fit.basis(self.dimension) * fit.spread[:, None])[:, :shown]
        if shown < self.dimension:
            notes.append(
                f"The first {shown} directions are shown; standardized_directions has all."
            )
        cells = [[f"{value:z.3f}" for value in row] for row in directions.tolist()]
        tests = self._summary_tests(notes)
        parts = ["directions per standard deviation"] * bool(shown) + [
            "tests that the term can be dropped"
        ] * bool(tests)
        header = [f"dir{k + 1}" for k in range(shown)]
        title = ", and ".join(parts).capitalize()
        return (
            [
                self._term_grid(
                    title, header, cells, np.abs(directions).sum(axis=1), tests, most, notes
                )
            ]
            if parts
            else []
        )

    def _summary_tests(self, notes: list[str]) -> list[Test]:
        if not self._fit.coordinate_kinds:
            return []
        try:
            tests, kinds = self._term_tests
        except SDRError as error:
            notes.append(f"The terms are not tested. {error}")
            return []
        permuted = [
            label for label, kind in zip(self.terms, kinds, strict=True) if kind == "permutation"
        ]
        if self._fit.smallest_slice < FEW_ROWS and "permutation" in self._fit.coordinate_kinds:
            reason = (
                f"A slice or class has fewer than {FEW_ROWS} rows, which the robust tests "
                "cannot see"
            )
            notes.append(
                reason
                + (
                    ", so terms are tested by permutation."
                    if permuted
                    else "; in memory, permutation tests can."
                )
            )
        elif permuted:
            notes.append(
                f"Tested by permutation, for varying in fewer than {FEW_ROWS} rows: "
                f"{listed(permuted)}."
            )
        return tests

    def _term_grid(
        self,
        title: str,
        header: list[str],
        cells: list[list[str]],
        size: Array,
        tests: Sequence[Test],
        most: int,
        notes: list[str],
    ) -> Grid:
        """A row for each column; a term of several columns has its test on a row above them."""
        design = self._training.design
        spans = design.term_columns()
        strength = [
            (tests[k].pvalue if tests else 0, -size[span].max()) for k, span in enumerate(spans)
        ]
        listed_terms = sorted(sorted(range(len(spans)), key=strength.__getitem__)[:most])
        spare, rows = most - len(listed_terms), []
        for k in listed_terms:
            tested, span = test_cells(tests[k]) if tests else [], spans[k]
            if len(span) == 1:
                rows.append(
                    [
                        design.columns[span[0]] if header else design.terms[k].label,
                        *cells[span[0]],
                        *tested,
                    ]
                )
                continue
            rows.append([design.terms[k].label, *[""] * len(header), *tested])
            chosen = (
                np.sort(span[np.argsort(-size[span], kind="stable")[: max(spare, 0) + 1]])
                if header
                else span[:0]
            )
            spare -= len(chosen) - 1
            rows += [["  " + design.columns[j], *cells[j], *[""] * len(tested)] for j in chosen]
            if header and len(chosen) < len(span):
                rows.append(
                    [
                        f"  ({len(span) - len(chosen):,} more columns)",
                        *[""] * (len(header) + len(tested)),
                    ]
                )
        if len(listed_terms) < len(spans):
            notes.append(
                f"The {most} strongest of {len(spans):,} terms are shown; "
                "summary(max_rows=None) has all."
            )
        return Grid(title, ["", *header, *["Statistic", "df", "P-value"] * bool(tests)], rows)

    def _notes(self) -> Iterator[str]:
        fit, about = self._fit, self._fit.method.about
        within = " within groups" if len(fit.sample.layout.groups) > 1 else ""
        yield f"Estimates {about.estimates}{within}. Assumes that {about.assumes}."
        if self.dimension == 0:
            yield (
                f"At dimension 0 the prediction is the mean. {about.name} is blind to "
                f"{about.blind_to}."
            )
        yield from fit.notes(self.dimension)
        if self._given is None and fit.stand_in is not fit:
            yield "The cross-validated errors are of scores of the response's rank, not its units."
        if fit.aliased.any():
            yield left_out(fit.aliased, self._training.design.columns)
        at_risk = fit.needs_constant_variance and isinstance(fit.sample, MemorySample)
        if at_risk and Diagnosis(fit, self.dimension).constant_variance().flagged:
            yield UNEQUAL_SPREAD
        if self._path is not None:
            dropped = listed(self._path.index) or "no term"
            yield (
                f"Backward elimination dropped {dropped}. The p-values follow that selection, "
                "so they are too small."
            )


def test_cells(test: Test) -> list[str]:
    return (
        [number(test.statistic, 2), f"{test.df:.0f}", pvalue_text(test.pvalue)]
        if test.df
        else ["", "", ""]
    )


def left_out(aliased: Array, columns: Sequence[str]) -> str:
    names = listed(columns[j] for j in np.flatnonzero(aliased).tolist())
    return f"Left out as constant or aliased (a combination of earlier columns): {names}."
