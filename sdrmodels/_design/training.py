"""From a formula, a table and the options on rows to a design and a sample."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .._core.errors import SDRError
from .._core.matrix import Array
from .._core.moments import is_constant
from .._core.sample import Block, MemorySample, Sample
from .columns import Column, Labels, as_labels, as_numbers, label_of
from .design import Design, Values, is_classes, lay_out_terms, response_array
from .encoding import Factor, check_levels
from .expressions import Scope
from .plan import Plan, Reading, describe_gaps
from .rows import RowOptions, wanted_rows, with_positive
from .syntax import Variable
from .table import Table


@dataclass(frozen=True)
class Training:
    """The data behind a fit. `rows` are the positions used, or None for all."""

    design: Design
    sample: Sample
    dropped: int
    # Holding a shallow copy makes pandas copy on write, so the sample's views stay as they are.
    frame: Any
    rows: Array | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out the columns that the fit does not use."""
        if not isinstance(self.frame, pd.DataFrame):
            return vars(self)
        # A slice of the frame would bring its `attrs` along.
        return vars(self) | {"frame": pd.DataFrame(index=self.frame.index)}

    @property
    def index(self) -> pd.Index:
        index: pd.Index = self.frame.index
        return index if self.rows is None else index[self.rows]

    def labels(self, given: Any, name: str) -> Array:
        """Codes for the rows used, from a column's name or a value for each row."""
        sample = self.sample.in_memory(f"Giving {name} as labels")
        frame = self.frame
        if isinstance(given, str) and given == self.design.group_column:
            return sample.rows.cells
        used = self.rows is not None and np.ndim(given) == 1 and len(given) == len(self.rows)
        table = Table(frame.iloc[self.rows, :0] if used else frame)
        labels = as_labels(table.column_or_values(given, name), name)
        labels = (labels if used or self.rows is None else labels[self.rows]).compact()
        if (labels.codes < 0).any():
            raise SDRError(f"{name} has missing values.")
        return labels.codes


@dataclass
class Selection:
    """A table's usable rows, with their weights, groups and source columns."""

    reading: Reading
    rows: Array | None
    n: int
    dropped: int
    gaps: dict[str, int]
    weights: Array | None = None
    groups: Labels | None = None
    columns: dict[str, Column] = field(default_factory=dict)

    @classmethod
    def of(cls, plan: Plan, table: Table, options: RowOptions) -> "Selection":
        reading = Reading.of(plan, table, responses=True)
        wanted = wanted_rows(options.subset, table)
        weights: Any = None
        groups: Any = None
        if options.weights is not None:
            column = table.column_or_values(options.weights, "weights")
            weights = as_numbers(column, "weights").astype(float)
            reading.note_gaps("weights", weights)
            wanted = with_positive(weights, wanted)
        if options.groups is not None:
            groups = as_labels(table.column_or_values(options.groups, "groups"), "groups")
            reading.note_gaps("groups", groups)
        rows, gaps = reading.complete(wanted, options.missing == "raise")
        offered = len(table) if wanted is None else int(wanted.sum())
        n = offered if rows is None else len(rows)
        rows = None if n == len(table) else rows
        if rows is not None:
            weights = None if weights is None else weights[rows]
            groups = None if groups is None else groups[rows]
        return cls(reading, rows, n, offered - n, gaps, weights, groups, reading.columns(rows))

    def block(self, design: Design, values: Values) -> Block:
        cell = None if self.groups is None else self.groups.coded_as(design.groups or [], "groups")
        y = response_array(design.plan, values, design.classes)
        return Block(design.matrix(self.reading, self.rows, values), y, self.weights, cell)

    def labelled(self, values: Values) -> dict[Variable | None, Labels]:
        """The categorical variables, without unused levels. The groups come under None."""
        plan = self.reading.plan
        found: dict[Variable | None, Labels] = {
            variable: value for variable, (value, _) in values.items() if isinstance(value, Labels)
        }
        if is_classes(plan, values):
            only = plan.responses[0]
            found[only] = as_labels(values[only][0], only)
        if self.groups is not None:
            found[None] = self.groups
        return {variable: labels.compact() for variable, labels in found.items()}

    def batch_dependent(self, values: Values) -> tuple[Variable, ...]:
        expressions = self.reading.plan.expressions
        return tuple(
            variable
            for variable, (value, _) in values.items()
            if variable in expressions
            and expressions[variable].opaque
            and not expressions[variable].treats_rows_alone(self.columns, value)
        )


def check_rows(n: int, dropped: int, gaps: dict[str, int]) -> None:
    if n < 3:
        cause = f" {dropped:,} have missing values, in {describe_gaps(gaps)}." if dropped else ""
        raise SDRError(
            f"There are {n or 'no'} rows to fit, after any subset and zero weights.{cause}"
        )


def learn_design(
    formula: str,
    selection: Selection,
    values: Values,
    labelled: Mapping[Variable | None, tuple[Labels, Array]],
    options: RowOptions,
) -> Design:
    """`labelled` has each categorical variable's levels and their counts, over all the rows."""
    plan = selection.reading.plan
    classes = groups = None
    factors = {}
    for variable, (labels, counts) in labelled.items():
        if variable is None:
            advice = "Merge them into a few groups."
            check_levels(replace(labels, declared=True), counts, "groups", advice)
            groups = labels.levels
        elif variable in plan.responses:
            # A few codes such as "0" and "1" are classes however they are read.
            declared = labels.declared or _few_codes(labels)
            advice = "A response must be numeric, or have a few classes."
            check_levels(replace(labels, declared=declared), counts, variable, advice)
            classes = labels.levels
        else:
            factors[variable] = Factor.of(labels, counts, variable)

    def suffixes(variable: Variable) -> list[str]:
        return [f"[{name}]" for name in values[variable][1]] or [""]

    terms, columns = lay_out_terms(plan, factors, suffixes)
    responses = [f"{one}{suffix}" for one in plan.responses for suffix in suffixes(one)]
    textual = {
        name: one[np.empty(0, int)]
        for name, one in selection.columns.items()
        if isinstance(one, Labels)
    }
    group_column = options.groups if isinstance(options.groups, str) else None
    return Design(
        formula, plan, terms, columns, responses, factors, textual, classes, groups,
        group_column, selection.batch_dependent(values),
    )  # fmt: skip


def _few_codes(labels: Labels) -> bool:
    return len(labels.levels) <= 10 and all(str(level).isdigit() for level in labels.levels)


def check_response(design: Design, low: Array, high: Array) -> None:
    if is_constant(high, (high - low) / 2).all():
        names = ", ".join(design.responses)
        raise SDRError(f"The response {names} is constant, so there is nothing to explain.")


def group_names(design: Design) -> tuple[str, ...]:
    return ("",) if design.groups is None else tuple(map(label_of, design.groups))


def train(formula: str, data: Any, scope: Scope, options: RowOptions) -> Training:
    table = Table(data)
    options = options.bound(table, scope)
    plan = Plan.of(formula, table, scope, options.reserved)
    selection = Selection.of(plan, table, options)
    check_rows(selection.n, selection.dropped, selection.gaps)
    values = selection.reading.values(selection.columns, "train")
    labelled = {name: (one, one.counts) for name, one in selection.labelled(values).items()}
    design = learn_design(formula, selection, values, labelled, options)
    block = selection.block(design, values)
    check_response(design, block.y.min(axis=0), block.y.max(axis=0))
    sample = MemorySample.of(block, len(design.classes or ()), group_names(design))
    return Training(design, sample, selection.dropped, table.frame, selection.rows)
