"""The options that choose, weigh and label rows."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .._core.errors import SDRError, check_choice
from .._core.matrix import Array
from .._core.spelling import composed
from .columns import Column, Flags
from .expressions.expression import Expression
from .expressions.scope import Scope
from .table import Table

_LABELS = ("groups", "cluster", "strata")
_GIVEN = ("weights", "subset", *_LABELS)


@dataclass(frozen=True)
class RowOptions:
    weights: Any = None
    subset: Any = None
    groups: Any = None
    missing: str = "drop"
    cluster: Any = None
    strata: Any = None
    # Once `bound`: the columns that each of groups, cluster and strata names.
    named: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("missing", self.missing, ("drop", "raise"))

    def bound(self, table: Table, scope: Scope) -> RowOptions:
        """With a condition compiled, and with a Series that is a column replaced by its name.

        The name alone proves nothing: `data.x > 0` is also named x.
        """
        found: dict[str, Any] = {"named": {}}
        for option in _GIVEN:
            given = getattr(self, option)
            if given is None:
                continue
            if isinstance(given, pd.Series) and table.has_series(given):
                given = given.name
            if option in _LABELS:
                if isinstance(given, pd.DataFrame):
                    own = all(table.has_series(column) for _, column in given.items())
                    given = given.columns.tolist() if own else given
                found["named"][option] = table.names_in(given, option) or ()
            elif option == "subset" and isinstance(given, str) and composed(given) not in table:
                found[option] = Expression.bind(given, table, scope)
            elif np.ndim(given) == 0:
                found[option] = table.checked_name(given, option)
        return replace(self, **found)

    @property
    def reserved(self) -> list[str]:
        """The columns that these options name."""
        named = (given for given in (self.weights, self.subset) if isinstance(given, str))
        return [*named, *self.label_columns]

    @property
    def label_columns(self) -> list[str]:
        return [name for names in self.named.values() for name in names]

    @property
    def group_columns(self) -> tuple[str, ...]:
        return self.named.get("groups", ())

    def name_of(self, option: str) -> str:
        """For messages: "cluster (school)", or "cluster" if it came as values."""
        names = self.named.get(option)
        return f"{option} ({', '.join(names)})" if names else option


def wanted_rows(subset: Any, table: Table) -> Array | None:
    if subset is None:
        return None
    n = len(table)
    if isinstance(subset, Expression):
        columns = {name: table[name] for name in subset.columns.values()}
        return _flags(subset.evaluate(columns, "condition")) if n else np.empty(0, bool)
    values = np.asarray(subset)
    integers = values.ndim == 1 and values.dtype.kind in "iu"
    if integers and not (len(values) == n and np.isin(values, (0, 1)).all()):
        positional = table.frame.index.equals(pd.RangeIndex(n))
        distinct = len(np.unique(values)) == len(values)
        if not (positional and distinct and np.isin(values, np.arange(n)).all()):
            raise SDRError(
                "subset can list row numbers (distinct, from 0) only if the data's index is "
                "0, 1, 2, ... Pass True or False for each row, such as data.index.isin(labels)."
            )
        return np.isin(np.arange(n), values)
    return _flags(table.column_or_values(subset, "subset"))


def _flags(column: Column) -> Array:
    if isinstance(column, Flags):
        return column.values
    if not isinstance(column, np.ndarray) or not (np.isin(column, (0, 1)) | np.isnan(column)).all():
        raise SDRError("subset must be True or False for each row.")
    return np.asarray(column == 1)


def with_positive(weights: Array, wanted: Array | None) -> Array | None:
    used = weights if wanted is None else weights[wanted]
    if bad := int(((used < 0) | np.isinf(used)).sum()):
        raise SDRError(f"weights must be finite and not negative; {bad:,} are not.")
    if used.all():
        return wanted
    return np.asarray(weights != 0) & (True if wanted is None else wanted)
