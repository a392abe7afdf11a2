"""The result of a fit, and what goes into its summary."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from .._core.chisq import Test
from .._core.errors import DataChangedError, SDRError, check_count
from .._core.slicing import FEW_ROWS
from .._design.columns import listed
from .._inference import hypotheses
from .._inference.diagnostics import Diagnosis
from .._methods.base import Fit
from .._methods.kernel import WhitenedFit
from .._report.summary import Grid, Summary, number
from .findings import UNEQUAL_SPREAD
from .frames import direction_names
from .inference import tested_at, validated_by
from .plotting import Plotting
from .term_grid import term_grid, test_cells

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
        most = len(self._training.design.columns)
        if max_rows is not None:
            most = check_count("max_rows", max_rows, 1)
        notes: list[str] = []
        grids = [
            self._dimension_grid(notes),
            *self._response_grid(),
            *self._term_grids(most, notes),
        ]
        title = f"{self._fit.method.about.title} Results"
        return Summary(title, self._facts(), grids, [*self._notes(), *notes])

    def _facts(self) -> list[tuple[str, str]]:
        design, fit, how = self._training.design, self._fit, "given"
        if self._given is None:
            how = validated_by() if self._choice.validation else tested_at()
        facts = [
            ("Dep. Variable:", listed(design.responses, 3)),
            ("Dimension:", f"{self.dimension} ({how})"),
            ("No. Observations:", f"{self.nobs} ({self._training.dropped.count} dropped)"),
            *fit.details(),
        ]
        if design.groups is not None:
            facts.append(("Groups:", f"{len(design.groups)} ({design.group_name or 'given'})"))
        if fit.sample.layout.weighted:
            facts.append(("Weights:", "sampling weights"))
        return facts

    def _dimension_grid(self, notes: list[str]) -> Grid:
        fit = self._fit
        if fit.selection == "cv":
            return self._validation_grid({"Eigenvalue": list(map(number, fit.eigenvalues[:50]))})
        tests = _or_note(lambda: hypotheses.dimension_tests(fit), "The dimension is", notes)
        if not tests:
            return Grid("", [], [])
        rows = [
            [f"d = {m}", number(fit.eigenvalues[m]), *test_cells(test)]
            for m, test in enumerate(tests)
        ]
        kind = fit.dimension_kinds[0]
        if tests[:1] != hypotheses.dimension_tests(fit, kind, most=0):
            kind += "; d = 0 by permutation"
        title = f"Tests of the dimension d against a larger one ({kind})"
        return Grid(title, ["H0", "Eigenvalue", "Statistic", "df", "P-value"], rows)

    def _validation_grid(self, columns: dict[str, list[str]]) -> Grid:
        """`columns` start at dimension 1. Errors are shown only if they chose the dimension."""
        count = self.dimension + 1
        columns = {name: ["", *cells] for name, cells in columns.items()}
        if self._given is None and self._choice.validation:
            errors = self._validation_frame(self._choice.validation)
            count = min(len(errors), max(5, self.dimension + 3))
            shown = {"rmse": "CV RMSE", "se": "se"}
            if "brier" in errors:
                shown = {"error_rate": "CV error rate", "brier": "CV Brier", "brier_se": "se"}
            elif "relative_rmse" in errors:
                shown = {"relative_rmse": "CV RMSE / sd", "relative_se": "se"}
            columns |= {label: list(map(number, errors[name])) for name, label in shown.items()}
        rows = [
            [str(d), *(cells[d] if d < len(cells) else "" for cells in columns.values())]
            for d in range(count)
        ]
        return Grid("", ["Dimension", *columns], rows[self._given is not None :])

    def _response_grid(self) -> Iterator[Grid]:
        """Each of several responses' errors, where those chose the dimension."""
        found = self._choice.validation if self._given is None else None
        responses = self._training.design.responses
        if found and not found.of_scores and len(responses) > 1:
            errors = found.by_response[[0, self.dimension]].T
            rows = [[name, *map(number, own)] for name, own in zip(responses, errors, strict=True)]
            header = ["", "Mean alone", f"Dimension {self.dimension}"]
            yield Grid("Cross-validated RMSE of each response", header, rows)

    def _term_grids(self, most: int, notes: list[str]) -> list[Grid]:
        shown = min(self.dimension, _MOST_DIRECTIONS)
        directions = self._fit.standardized_directions(self.dimension)[:, :shown]
        if shown < self.dimension:
            notes.append(
                f"The first {shown} directions are shown; standardized_directions has all."
            )
        tests = self._summary_tests(notes)
        parts = ["directions per standard deviation"] if shown else []
        parts += ["tests that the term can be dropped"] if tests else []
        if not parts:
            return []
        cells = [[f"{value:z.3f}" for value in row] for row in directions.tolist()]
        by_column = Grid(", and ".join(parts).capitalize(), direction_names(shown), cells)
        size = np.abs(directions).sum(axis=1)
        return [term_grid(self._training.design, by_column, size, tests, most, notes)]

    def _summary_tests(self, notes: list[str]) -> list[Test]:
        fit = self._fit
        if not fit.coordinate_kinds:
            return []
        tests = _or_note(lambda: self._term_tests, "The terms are", notes)
        notes.extend(self._few_rows_note() if tests else ())
        return tests

    def _few_rows_note(self) -> Iterator[str]:
        fit = self._fit
        if "permutation" not in fit.coordinate_kinds:
            return
        each = self._hypotheses([k] for k in range(len(self.terms)))
        rare = [term for term, one in zip(self.terms, each, strict=True) if one.rare]
        sources = [f"a level or value of {listed(rare)}"] if rare else []
        if fit.smallest_slice < FEW_ROWS:
            sources.insert(0, "a class" if fit.sample.layout.classes else "a slice")
        if sources:
            yield (
                f"Fewer than {FEW_ROWS} rows have {' or '.join(sources)}. The robust tests cannot "
                "see an effect that rests on those rows alone; method='permutation' can, but "
                "assumes that the term is unrelated to the others."
            )

    def _far_rows_note(self) -> Iterator[str]:
        chosen = self._given is None
        captured = self._choice.captured if chosen else self._fit.captured(self.dimension)
        if names := [f"dir{k + 1}" for k in captured if k < self.dimension]:
            outcome = "The dimension is raised to keep" if chosen else "Raise the dimension to get"
            yield (
                f"Only a few far rows support {listed(names)}, which the tests do not count. "
                f"{outcome} the directions that they do. diagnose() names the rows."
            )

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
        if self._given is None and fit.stand_in:
            yield "The cross-validated errors are of scores of the response's rank, not its units."
        if self._given is None and self._choice.validation:
            yield from self._unscored_note(self._choice.validation)
        yield from self._far_rows_note()
        if fit.aliased.any():
            yield left_out(fit, self._training.design.columns)
        if fit.needs_constant_variance and self.dimension:
            check = Diagnosis(fit, self.dimension).constant_variance()
            if check.skipped:
                yield f"Constant variance is not checked: {check.skipped}."
            elif check.flagged:
                yield UNEQUAL_SPREAD
        if self._path is not None:
            dropped = listed(self._path.index) or "no term"
            yield (
                f"Backward elimination dropped {dropped}. The p-values follow that selection, "
                "so they are too small."
            )


def _or_note(tests: Callable[[], list[Test]], subject: str, notes: list[str]) -> list[Test]:
    """A test that is refused leaves the rest of the summary worth reading."""
    try:
        return tests()
    except DataChangedError:
        raise
    except SDRError as error:
        notes.append(f"{subject} not tested. {error}")
        return []


def left_out(fit: Fit, columns: Sequence[str]) -> str:
    names = listed(columns[j] for j in np.flatnonzero(fit.aliased).tolist())
    if not isinstance(fit, WhitenedFit):
        return f"Left out as constant: {names}."
    return f"Left out as constant or aliased (a combination of earlier columns): {names}."
