"""A formula bound to a table: which columns it reads, and its variables on the complete rows."""

import copy
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import cast

import numpy as np
import pandas as pd

from .._core.errors import SDRError
from .._core.matrix import Array, Panel
from .columns import (
    Column,
    Labels,
    MatrixColumn,
    as_labels,
    as_numbers,
    check_not_matrix,
    listed,
    missing_rows,
    not_usable,
    take,
)
from .expressions.expression import Expression
from .expressions.scope import Scope
from .grammar.parser import parse
from .grammar.tokens import without_comments
from .grammar.variables import Code, Product, Terms, Variable
from .loan import Loan, row_totals
from .matrices import like_training
from .table import Table

_SURV = re.compile(r"(survival::)?Surv\s*\(.*\)", re.DOTALL)


@dataclass(frozen=True)
class Plan:
    responses: tuple[Variable, ...]
    products: list[Product]
    expressions: dict[Variable, Expression]

    @classmethod
    def of(cls, formula: str, table: Table, scope: Scope, reserved: Collection[str]) -> Plan:
        """`reserved` columns, like the responses', stay out of the dot."""
        parsed = parse(formula)
        for name in table.names if "#" in formula else ():
            if "#" in name and name in formula and name not in without_comments(formula):
                raise SDRError(f"In a formula, # starts a comment. For the column, write `{name}`.")
        expressions: dict[Variable, Expression] = {}

        def bind(variable: Variable) -> Collection[str]:
            if isinstance(variable, Code):
                if variable not in expressions:
                    expressions[variable] = Expression.bind(variable.text, table, scope)
                return expressions[variable].columns.values()
            if variable not in table and not scope.lend(variable, table):
                raise table.unknown(variable)
            return (variable,)

        outcomes = [set(bind(response)) for response in parsed.responses]
        censored = _is_censored(parsed.responses)
        if censored:
            outcomes = _by_argument(parsed.responses[0], outcomes[0])
        taken = set(reserved).union(*outcomes)

        def dot() -> Terms:
            return {name: (name,) for name in table.names if name not in taken}

        terms, absent = parsed.terms(dot)
        for variable in absent:
            bind(variable)
        if not terms:
            raise SDRError("The formula has no predictors.")
        for product in terms.values():
            if len(product) > 1 or product[0] in taken or product[0] not in table:
                used = {name for variable in product for name in bind(variable)}
                if any(outcome <= used for outcome in outcomes):
                    label = ":".join(map(str, product))
                    raise SDRError(f"The response cannot also be a predictor, as it is in {label}.")
        calls = {one: [*own.builtins.values()].count("Surv") for one, own in expressions.items()}
        if sum(calls.values()) > censored:
            raise SDRError("Surv(...) must be the whole response, as in 'Surv(time, status) ~ x'.")
        return cls(parsed.responses, list(terms.values()), expressions)

    @property
    def censored(self) -> bool:
        return _is_censored(self.responses)

    def only(self, products: list[Product]) -> Plan:
        return replace(self, products=products)

    def sources(self, variable: Variable) -> Iterable[str]:
        if isinstance(variable, str):
            return (variable,)
        return self.expressions[variable].columns.values()


@dataclass(frozen=True)
class Run:
    """Plain numeric columns that lie side by side: each a term, or together a matrix."""

    panel: Panel


@dataclass
class Reading:
    """A table's columns for a plan, and the rows that lack a value."""

    plan: Plan
    table: Table
    # Where the table is the user's own memory and will be read again later.
    loan: Loan | None = None
    pieces: list[Product | Run] = field(default_factory=list)
    variables: dict[Variable, None] = field(default_factory=dict)
    matrices: dict[str, MatrixColumn] = field(default_factory=dict)
    gaps: dict[str, Array] = field(default_factory=dict)
    infinite: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        plan: Plan,
        table: Table,
        responses: bool,
        examples: Mapping[str, Labels | MatrixColumn] | None = None,
        loan: Loan | None = None,
    ) -> Reading:
        """For new data, `examples` has the columns that did not hold plain numbers."""
        self = cls(plan, table, loan)
        if responses:
            self.variables = dict.fromkeys(plan.responses)
        for plain, products in groupby(plan.products, _is_column):
            if not plain:
                self._add_terms(products)
                continue
            names = (str(product[0]) for product in products)
            for known, run in groupby(names, (examples or ()).__contains__):
                if known and examples:
                    self._add_known({name: examples[name] for name in run})
                else:
                    self._add_columns(list(run), numeric=examples is not None)
        for name in {name: None for one in self.variables for name in plan.sources(one)}:
            if examples is not None:
                table[name] = _like_training(table[name], name, examples.get(name))
            self.note_gaps(name, table[name])
        return self

    def _add_known(self, examples: Mapping[str, Labels | MatrixColumn]) -> None:
        for name, example in examples.items():
            if isinstance(example, MatrixColumn):
                self._add_panel([name], like_training(self.table[name], name, example).values)
            else:
                self._add_terms([(name,)])

    def _add_terms(self, products: Iterable[Product]) -> None:
        for product in products:
            self.pieces.append(product)
            self.variables.update(dict.fromkeys(product))

    def _add_columns(self, names: Sequence[str], numeric: bool) -> None:
        for run, column in self.table.read_run(names):
            if isinstance(column, MatrixColumn) and not numeric:
                self.matrices[run[0]] = column
                self._add_panel(run, column.values)
            elif numeric or isinstance(column, np.ndarray):
                values = as_numbers(column, run[0])
                self._add_panel(run, values if values.ndim == 2 else values[:, None])
            else:
                self._add_terms([(run[0],)])

    def _add_panel(self, names: Sequence[str], panel: Array) -> None:
        """`names` has one for each column, or one for them all."""
        if self.loan is None:
            self.pieces.append(Run(panel))
            floats = panel.dtype.kind == "f"
            totals = (
                row_totals(panel, np.ones(panel.shape[1], panel.dtype)) if floats else np.zeros(0)
            )
        else:
            borrowed, totals = self.loan.borrow(names, panel)
            self.pieces.append(Run(borrowed))
        # The totals show the few rows that are worth a closer look.
        with np.errstate(all="ignore"):
            if panel.dtype.kind != "f" or np.isfinite(totals @ totals):
                return
        rows = np.flatnonzero(~np.isfinite(totals))
        values = panel[rows].reshape(len(rows), len(names), panel.shape[1] // len(names))
        for j in np.flatnonzero(~np.isfinite(values).all(axis=(0, 2))).tolist():
            self.gaps[names[j]] = rows[np.isnan(values[:, j]).any(axis=1)]
            self.infinite[names[j]] = rows[np.isinf(values[:, j]).any(axis=1)]

    def note_gaps(self, name: str, column: Column) -> None:
        missing = missing_rows(column)
        if missing is not None and missing.any():
            self.gaps[name] = np.flatnonzero(missing)

    def complete(
        self, wanted: Array | None, refuse: bool = False
    ) -> tuple[Array | None, dict[str, int]]:
        """The complete rows among those wanted (None for all), and the gaps in each column."""
        counts = {
            name: len(rows) if wanted is None else int(wanted[rows].sum())
            for name, rows in self.gaps.items()
        }
        counts = {name: count for name, count in counts.items() if count}
        if counts and refuse:
            raise SDRError(
                f"There are missing values in {describe_gaps(counts)}, and missing='raise'."
            )
        if counts:
            wanted = np.ones(len(self.table), bool) if wanted is None else wanted.copy()
            for rows in self.gaps.values():
                wanted[rows] = False
        for name, rows in self.infinite.items():
            check_finite(name, len(rows) if wanted is None else wanted[rows].sum())
        return None if wanted is None else np.flatnonzero(wanted), counts

    def columns(self, rows: Array | None) -> dict[str, Column]:
        names = {name for one in self.variables for name in self.plan.sources(one)}
        kept = slice(None) if rows is None else rows
        found = {name: take(self.table[name], kept) for name in names}
        # Only the runs are on loan.
        return found if self.loan is None or rows is not None else copy.deepcopy(found)

    def values(self, columns: dict[str, Column], mode: str) -> dict[Variable, Column]:
        """Each variable on the complete rows: numbers, labels or a matrix."""
        found = {}
        for variable in self.variables:
            if isinstance(variable, str):
                value = columns[variable]
            else:
                value = self.plan.expressions[variable].evaluate(columns, mode)
            if isinstance(value, pd.Series):
                raise not_usable(value, variable)
            if isinstance(value, Labels):
                check_finite(variable, (value.codes < 0).sum())
            else:
                value = value if isinstance(value, MatrixColumn) else as_numbers(value, variable)
                if not (finite := np.isfinite(np.asarray(value))).all():
                    bad = ~finite.reshape(len(value), -1)
                    check_finite(variable, bad.any(axis=1).sum())
            found[variable] = value
        return found


def _is_censored(responses: Sequence[Variable]) -> bool:
    only = responses[0]
    return len(responses) == 1 and isinstance(only, Code) and bool(_SURV.fullmatch(only.text))


def _by_argument(call: Variable, columns: set[str]) -> list[set[str]]:
    """The time and the status are each a response. Their columns, if a call's text shows them."""
    pieces = groupby(cast(Code, call).key, ",".__eq__)
    return [own for _, names in pieces if (own := columns.intersection(names))] + [columns]


def _is_column(product: Product) -> bool:
    return len(product) == 1 and type(product[0]) is str


def _like_training(column: Column, name: str, trained: Labels | MatrixColumn | None) -> Column:
    if isinstance(trained, MatrixColumn):
        return like_training(column, name, trained)
    check_not_matrix(column, name)
    if isinstance(column, pd.Series):
        return column
    if trained is not None:
        return as_labels(column, name).like(trained, name)
    return as_numbers(column, name) if isinstance(column, Labels) else column


def describe_gaps(counts: dict[str, int]) -> str:
    worst = sorted(counts, key=lambda name: -counts[name])
    return listed(f"{name} ({counts[name]:,} row{'s' * (counts[name] > 1)})" for name in worst)


def check_finite(name: object, rows: int | np.integer) -> None:
    if rows:
        raise SDRError(
            f"{name} is infinite or undefined in {rows:,} row{'s' * int(rows > 1)}. "
            "Change the term or the values, or leave those rows out."
        )
