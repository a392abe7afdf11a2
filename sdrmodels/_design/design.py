"""What a fit remembers of its formula, and how it turns any table into the same columns."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product as all_pairs
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import SDRError
from .._core.matrix import Array, Matrix, Panel
from .._core.sample import Block
from .._core.spelling import composed
from .columns import Column, Labels, as_labels, as_numbers
from .encoding import Dummies, Factor, Interaction
from .grammar.parser import parse
from .grammar.variables import Product, Terms, Variable, collected, key_of, quoted, spelled
from .plan import Plan, Reading, Run
from .table import Table, nearest
from .text import check_text

MAX_COLUMNS = 1_000_000

Values = Mapping[Variable, tuple[Column, list[str]]]


class Term(NamedTuple):
    label: str
    product: Product
    width: int = 1
    # For each variable, whether a factor gets a column for every level.
    full: tuple[bool, ...] = (False,)
    smallest_level: float = math.inf


@dataclass(frozen=True)
class Design:
    formula: str
    plan: Plan
    terms: list[Term]
    columns: list[str]
    responses: list[str]
    factors: dict[Variable, Factor]
    textual: dict[str, Labels]
    classes: list[Any] | None
    ordered: bool  # the classes are
    groups: list[Any] | None
    group_columns: tuple[str, ...]
    # By name, the data's column labels that are not text, such as 900.
    own_labels: dict[str, Any]
    # Terms whose value for a row depends on the other rows, so that new data cannot have them.
    batch_dependent: tuple[Variable, ...] = ()

    @property
    def group_name(self) -> str:
        return ", ".join(self.group_columns)

    def labelled(self, names: Iterable[str]) -> list[Any]:
        """Names of columns, terms or responses, as the data labelled them."""
        own = self.own_labels
        return [own.get(name, name) for name in names] if own else list(names)

    def bundled_columns(self) -> tuple[int, ...]:
        """Those of the terms that have several."""
        return tuple(j for span in self.term_columns() if len(span) > 1 for j in span.tolist())

    def term_columns(self) -> list[Array]:
        stops = np.cumsum([term.width for term in self.terms])
        return [
            np.arange(stop - term.width, stop) for term, stop in zip(self.terms, stops, strict=True)
        ]

    def find(self, wanted: str | Iterable[Any]) -> list[int]:
        """The positions of terms, given as formula text or as a list of labels."""
        labels = {term.label: k for k, term in enumerate(self.terms)}
        keys = {key_of(term.product): k for k, term in enumerate(self.terms)}
        found: set[int] = set()
        if isinstance(wanted, str) or not isinstance(wanted, Iterable):
            wanted = [wanted]
        for text in map(composed, map(str, wanted)):
            if text in labels or text in keys:
                found.add(labels.get(text, keys.get(text, -1)))
                continue
            for key, product in self._expand(text).items():
                if key not in keys:
                    label = ":".join(map(str, product))
                    advice = nearest(label, list(labels), "Its terms are").replace("`", "")
                    raise SDRError(f"{label} is not a term of the model. {advice}")
                found.add(keys[key])
        return sorted(found)

    def _expand(self, text: str) -> Terms:
        terms, absent = parse(text, 1).terms(lambda: collected(one.product for one in self.terms))
        if absent:
            raise SDRError(f"{absent[0]} is subtracted, but is not among the terms before it.")
        return terms

    def only(self, kept: Sequence[int]) -> tuple["Design", Array]:
        """The design with only these terms, and the columns that it keeps."""
        spans = self.term_columns()
        terms = [self.terms[k] for k in kept]
        columns = np.concatenate([spans[k] for k in kept])
        # For display only: the sub-model is built from the terms themselves.
        left = " + ".join(spelled((one,)) for one in self.plan.responses)
        right = " + ".join(spelled(term.product) for term in terms)
        formula = f"{left} ~ {right}"
        plan = self.plan.only([term.product for term in terms])
        names = [self.columns[j] for j in columns]
        return replace(self, formula=formula, plan=plan, terms=terms, columns=names), columns

    def matrix(self, reading: Reading, rows: Array | None, values: Values) -> Matrix:
        terms = {term.product: term for term in self.terms} if reading.variables else {}
        coded = {
            variable: as_labels(values[variable][0], variable).coded_as(factor.levels, variable)
            for variable, factor in self.factors.items()
            if variable in values
        }

        def part(variable: Variable, full: bool) -> Panel:
            if variable in coded:
                return Dummies(coded[variable], self.factors[variable].coding(full)[0])
            numbers = as_numbers(values[variable][0], variable)
            return numbers.reshape(len(numbers), -1)

        panels: list[Panel] = []
        in_place: list[Panel] = []
        for piece in [*reading.pieces, None]:
            if isinstance(piece, Run):
                in_place.append(piece.panel)
                continue
            if in_place:
                panels += in_place if rows is None else [Matrix(in_place, rows)]
                in_place = []
            if piece is not None:
                term = terms[piece]
                parts = list(map(part, term.product, term.full))
                skip = math.prod(one.shape[1] for one in parts) - term.width
                panels.append(parts[0] if len(parts) == 1 else Interaction(parts, skip))
        return panels[0] if len(panels) == 1 and isinstance(panels[0], Matrix) else Matrix(panels)

    def read_new(
        self, table: Table, groups: Any, need_groups: bool, responses: bool = False
    ) -> tuple[Block | None, Array]:
        """New data's complete rows, with groups and perhaps responses; and their positions."""
        reading = Reading.of(self.plan, table, responses, textual=self.textual)
        for variable in self.batch_dependent:
            if variable in reading.variables:
                raise SDRError(
                    f"A row's value of {variable} depends on the other rows, so it cannot be "
                    "computed for new data. Add it to both data sets as a column."
                )
        if groups is not None and self.groups is None:
            raise SDRError("groups= is for a fit with groups, and this one has none.")
        codes = None
        if need_groups and self.groups is not None:
            if groups is None and not self.group_columns:
                raise SDRError(
                    "The fit's groups came as an array, so pass groups= for the new rows too."
                )
            labels = table.labels(groups, "groups", self.group_columns if groups is None else ())
            reading.note_gaps("groups", labels)
            codes = labels.coded_as(self.groups, self.group_name or "groups")
        rows, _ = reading.complete(None)
        positions = np.arange(len(table)) if rows is None else rows
        if not len(positions):
            return None, positions
        values = reading.values(reading.columns(rows), "replay")
        y = np.empty((len(positions), 0))
        if responses:
            y = response_array(self.plan, values, self.classes)
        cells = None if codes is None else codes[positions]
        return Block(self.matrix(reading, rows, values), y, None, cells), positions


def lay_out_terms(
    plan: Plan, factors: Mapping[Variable, Factor], suffixes: Callable[[Variable], list[str]]
) -> tuple[list[Term], list[str]]:
    """The terms and their columns' names.

    As in R, a factor in an interaction gets contrasts if the term without it is in the model,
    and otherwise a column for every level.
    """
    present = {key_of(product) for product in plan.products}
    terms, columns = [], []
    for product in plan.products:
        first = product[0]
        if len(product) == 1 and isinstance(first, str) and first not in factors:
            terms.append(Term(first, product))
            columns.append(first)
            continue
        full = tuple(
            len(product) > 1 and key_of(tuple(v for v in product if v != one)) not in present
            for one in product
        )
        parts = []
        for one, every in zip(product, full, strict=True):
            ends = factors[one].coding(every)[1] if one in factors else suffixes(one)
            parts.append([f"{one}{end}" for end in ends])
        label = ":".join(map(str, product))
        width = math.prod(map(len, parts))
        if len(columns) + width > MAX_COLUMNS:
            raise SDRError(
                f"The term {label} has {width:,} columns, which takes the design past the limit "
                f"of {MAX_COLUMNS:,}. Cross fewer factors, or merge their levels."
            )
        # A column for every cell of some factors would add up to the constant.
        skip = width > 1 and all(full) and all(one in factors for one in product)
        columns += [":".join(names[::-1]) for names in all_pairs(*parts[::-1])][skip:]
        sizes = [factors[one].smallest for one in product if one in factors]
        terms.append(Term(label, product, width - skip, full, min(sizes, default=math.inf)))
    if len(set(columns)) < len(columns) or len({term.label for term in terms}) < len(terms):
        return _distinguished(terms, columns)
    return terms, columns


def _distinguished(terms: list[Term], columns: list[str]) -> tuple[list[Term], list[str]]:
    """Put backticks on a column whose name, such as 'log(x)', is also another term's label."""
    start = 0
    for k, term in enumerate(terms):
        if term.product == (term.label,) and term.width == 1 and columns[start] == term.label:
            terms[k] = term._replace(label=quoted(term.label))
            columns[start] = quoted(term.label)
        start += term.width
    return terms, columns


def response_array(plan: Plan, values: Values, classes: list[Any] | None) -> Array:
    if classes is not None:
        (only,) = plan.responses
        return as_labels(values[only][0], only).coded_as(classes, only).astype(float)[:, None]
    columns = [values[one][0] for one in plan.responses]
    if len(columns) == 1:
        return np.asarray(columns[0], dtype=float).reshape(len(columns[0]), -1)
    return np.column_stack(columns).astype(float)


def is_classes(plan: Plan, values: Values) -> bool:
    for response in plan.responses:
        value = values[response][0]
        if isinstance(value, Labels) and len(plan.responses) > 1:
            check_text(value.compact(), response)
            raise SDRError(f"Several responses must all be numeric, and {response} holds classes.")
    return len(plan.responses) == 1 and (isinstance(value, Labels) or value.dtype == bool)
