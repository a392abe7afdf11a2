"""Expressions in a formula: R's or Python's syntax, with the state that they learn in training."""

import copy
import importlib
import keyword
import pickle
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from formulaic import FactorValues

from .._core.errors import SDRError, require_extra
from .._core.matrix import Array
from .._core.spelling import composed
from .columns import Column, Flags, Labels, as_labels, not_usable, read_column
from .functions import CONSTANTS, FUNCTIONS
from .grammar.variables import NAME, STRING
from .operators import HELPERS, SPELLINGS, compiled, labels_as_series
from .summaries import INEXACT, Learner, Learning, Question
from .table import Table, nearest
from .text import check_text

_TOKEN = re.compile(
    rf"""Q\(\s*(?P<q>{STRING})\s*\)|(?P<string>{STRING})
    |(?P<range>\d+\s*:\s*\d+)(?![^\[]*\])
    |(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)L?(?!{NAME})
    |(?:{NAME}::)?(?P<name>{NAME})(?=\s*(?P<next>\(|=(?!=))|)
    |(?P<operator>%in%|%%|%/%|&&?|\|\|?|!(?!=)|\^|\$)""",
    re.VERBOSE,
)
_LABELLING = {
    "C",
    "factor",
    "as.factor",
    "as.character",
    "ordered",
    "as.ordered",
    "relevel",
    "interaction",
}


@dataclass(frozen=True)
class Scope:
    """The variables and functions of whoever wrote the formula."""

    variables: Mapping[str, Any]

    def overrides(self, name: str) -> bool:
        """Only a function that the caller wrote replaces a built-in, not one imported."""
        function = self.variables.get(name)
        home = getattr(function, "__module__", None)
        own = callable(function) and home == self.variables.get("__name__")
        return own and name not in ("C", "I")

    def vector(self, name: str, table: Table) -> bool:
        """Take a caller's variable with a value for each row as one more column."""
        value = self.variables.get(name)
        if not isinstance(value, np.ndarray | pd.Series | pd.Categorical | list):
            return False
        if np.ndim(value) == 0 or len(value) != len(table):
            return False
        if np.ndim(value) > 1:
            raise SDRError(
                f"{name} is a matrix. Add its columns to the data, or use sdrmodels.sklearn."
            )
        table[name] = table.aligned(value, name)
        return True


@dataclass(frozen=True)
class _Module:
    """Stands for a module, which cannot be pickled."""

    name: str


@dataclass(frozen=True)
class _Pickled:
    """Unpickles as the object whose pickle it holds."""

    content: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.content,)


@dataclass
class Expression:
    text: str
    source: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    builtins: dict[str, str] = field(default_factory=dict)
    captured: dict[str, Any] = field(default_factory=dict)
    state: dict[tuple[int, int], Any] = field(default_factory=dict)
    frozen: dict[int, Any] = field(default_factory=dict)
    # Whether it calls code of which we cannot know that it treats each row alone.
    opaque: bool = False

    def __getstate__(self) -> dict[str, Any]:
        """pickle stores a function by name, which finds no lambda, nor one from another script."""
        functions = [value for value in self.captured.values() if isinstance(value, FunctionType)]
        if not any(one.__module__ == "__main__" or "<" in one.__qualname__ for one in functions):
            return vars(self)
        require_extra("cloudpickle", "pickle")
        import cloudpickle

        return vars(self) | {"captured": _Pickled(cloudpickle.dumps(self.captured))}

    @classmethod
    def bind(cls, text: str, table: Table, scope: Scope) -> "Expression":
        self = cls(text := composed(text))
        inner = text[1:-1] if text.startswith("{") and text.endswith("}") else text
        self.source = _TOKEN.sub(lambda match: self._translate(match, table, scope), inner).strip()
        if not self.columns:
            raise SDRError(f"{text} uses no column of the data.")
        if re.search(r"\[\s*,", self.source):
            raise SDRError(f"In {text}, R's [, k] is not supported. Add that column to the data.")
        self.opaque |= "[" in self.source or "rank" in self.builtins.values()
        return self

    def _translate(self, match: re.Match[str], table: Table, scope: Scope) -> str:
        if operator := match["operator"]:
            if operator == "$":
                raise SDRError(f"In {self.text}, write the column's name alone, without '$'.")
            return SPELLINGS.get(operator) or SPELLINGS[operator[0]]
        if match["range"]:
            return f"_range({match['range'].replace(':', ',')})"
        if match["q"] or match[0].startswith("`"):
            name = (match["q"] or match[0])[1:-1]
            if name not in table:
                raise table.unknown(name)
            return self._slot(self.columns, name)
        name, called = match["name"], match["next"] == "("
        if name is None:
            return match["number"] or match[0]
        if match["next"] == "=":
            return name.replace(".", "_")
        if name in table and not called:
            return self._slot(self.columns, name)
        if keyword.iskeyword(name):
            return name
        builtin = name in FUNCTIONS and (called or name not in scope.variables)
        if builtin and not scope.overrides(name):
            return self._slot(self.builtins, name)
        return self._dotted(name, called, table, scope)

    def _dotted(self, name: str, called: bool, table: Table, scope: Scope) -> str:
        """A column or a variable, perhaps followed by attributes."""
        head, dot, rest = name.partition(".")
        self.opaque |= called or bool(dot)
        if not head:
            return name
        for cut in reversed([k for k, character in enumerate(name) if character == "."]):
            if name[:cut] in table and name[cut + 1 :].split(".")[0] in dir(pd.Series):
                return self._slot(self.columns, name[:cut]) + name[cut:]
        if head == "contr":
            return self._slot(self.builtins, head) + dot + rest
        if not dot and not called and scope.vector(head, table):
            return self._slot(self.columns, head)
        if head not in scope.variables and head not in CONSTANTS:
            if called:
                advice = nearest(name, list(FUNCTIONS), "Define it, or use one of")
                raise SDRError(f"In {self.text}, {name} is not a known function. {advice}")
            raise table.unknown(name)
        value = scope.variables[head] if head in scope.variables else CONSTANTS[head]
        if isinstance(value, ModuleType):
            value = _Module(value.__name__)
        elif isinstance(value, np.ndarray | pd.Series | list | dict | set):
            value = copy.deepcopy(value)
        return self._slot(self.captured, value) + dot + rest

    def _slot(self, slots: dict[str, Any], value: Any) -> str:
        # The user's names never reach Python's parser.
        slot = f"_v{len(self.columns) + len(self.builtins) + len(self.captured)}"
        slots[slot] = value
        return slot

    def evaluate(
        self, columns: Mapping[str, Column], mode: str = "replay"
    ) -> tuple[Column, list[str]]:
        """The value, and names for its columns if it has several.

        "train" learns the state from these rows; "share" asks for it with a `Question`. A
        "condition" sees the missing values, and may give some.
        """
        inputs = {name: columns[name] for name in self.columns.values()}
        n = len(next(iter(inputs.values())))
        condition = mode == "condition"
        names = {slot: _series(inputs[name], condition) for slot, name in self.columns.items()}
        functions = FUNCTIONS | {"is.na": pd.isna} if condition else FUNCTIONS
        names |= {slot: functions[name] for slot, name in self.builtins.items()}
        for slot, value in self.captured.items():
            if isinstance(value, _Module):
                value = importlib.import_module(value.name)
            names[slot] = value
        names |= {"_call": self._caller(mode, n), **HELPERS}
        try:
            with np.errstate(all="ignore"):
                value = eval(compiled(self.source), names)
            return _as_column(value, n)
        except Question:
            raise
        except Exception as error:
            for name, column in inputs.items():
                if isinstance(column, Labels) and not isinstance(error, SDRError):
                    check_text(column.compact(), name)
                elif isinstance(column, pd.Series) and not self.opaque:
                    raise not_usable(column, name) from error
            reason = str(error).rstrip(".")
            if isinstance(error, SyntaxError):
                reason = "it is not a valid expression"
            raise SDRError(f"Cannot evaluate {self.text[:200]}: {reason}.") from error

    def _caller(self, mode: str, n: int) -> Callable[..., Any]:
        def call(site: int, names: str, function: Any, /, *args: Any, **options: Any) -> Any:
            if site in self.frozen:
                return self.frozen[site]
            # A call that reads no column, such as sd(c(1, 2)), is the same in every partition.
            shared = mode == "share" and not self.columns.keys().isdisjoint(names.split())
            learn = Learner(self.state, site, "train" if mode == "share" and not shared else mode)
            if isinstance(function, Learning):
                return function.apply(learn, *args, **options)
            if _is_stateful(function):
                options["_state"] = self.state.setdefault((site, 0), {})
            value = function(*args, **options)
            # A summary such as x.mean() keeps its training value, so no row depends on its batch.
            numbers = isinstance(value, int | float | np.generic | np.ndarray | pd.Series)
            summary = mode != "replay" and numbers and np.shape(value)[:1] != (n,)
            if shared:
                inputs = (*args[:1], getattr(function, "__self__", None))
                of_rows = any(_has_rows(one, n) for one in inputs)
                if options.get("_state") or (summary and of_rows):
                    raise SDRError(INEXACT)
            if summary:
                self.frozen[site] = value
            return value

        return call

    @property
    def reads_text(self) -> bool:
        """Whether it may use its columns as text or as labels, and not as numbers."""
        functions = any(
            isinstance(one, FunctionType | str | list) for one in self.captured.values()
        )
        labels = not _LABELLING.isdisjoint(self.builtins.values())
        return functions or labels or bool(re.search(rf"{STRING}|\.str\b", self.source))

    def question(self, columns: Mapping[str, Column]) -> Question | None:
        """The next summary that it needs from all the partitions."""
        try:
            self.evaluate(columns, "share")
        except Question as question:
            return question
        return None

    def treats_rows_alone(self, columns: Mapping[str, Column], trained: Column) -> bool:
        """Whether a few training rows, taken by themselves, get their training values."""
        inputs = [trained, *(columns[name] for name in self.columns.values())]
        # A function of the batch, such as a cap at its mean, may touch only the extremes.
        ends: set[int] = set()
        for one in inputs:
            if not isinstance(one, pd.Series):
                numbers = one.codes if isinstance(one, Labels) else one
                first = numbers.reshape(len(numbers), -1)[:, 0]
                ends.update((int(first.argmin()), int(first.argmax())))
        spread = np.unique(np.linspace(0, len(trained) - 1, 7).astype(int))[::-1]
        for some in (spread, np.array(list(ends)), *(np.array([row]) for row in ends)):
            few = {name: take(columns[name], some) for name in self.columns.values()}
            try:
                alone, _ = self.evaluate(few)
            except SDRError:
                return False
            if isinstance(alone, Labels):
                same = list(_series(alone)) == list(_series(trained[some]))
            else:
                same = np.allclose(alone, trained[some], rtol=1e-9, atol=0, equal_nan=True)
            if not same:
                return False
        return True


def _is_stateful(function: Any) -> bool:
    """formulaic has no public test for its `stateful_transform`; a test of ours pins this mark."""
    return bool(getattr(function, "__is_stateful_transform__", False))


def _has_rows(value: Any, n: int) -> bool:
    if isinstance(value, np.ndarray):
        return value.shape[:1] == (n,)
    return isinstance(value, pd.Series)


def take(column: Column, rows: Array | slice) -> Column:
    if isinstance(column, pd.Series):
        return column.iloc[rows].reset_index(drop=True)
    return column[rows]


def _series(column: Column, nullable: bool = False) -> pd.Series:
    if isinstance(column, Labels):
        return labels_as_series(column)
    if isinstance(column, Flags):
        return pd.Series(pd.arrays.BooleanArray(column.values, column.missing), copy=True)
    if isinstance(column, pd.Series):
        return column.copy()
    # Small integers would overflow, but codes beyond 2^53 would merge as floats.
    huge = column.dtype.kind in "iu" and max(-int(column.min()), int(column.max())) > 2**53
    if huge or column.dtype == bool:
        return pd.Series(column, copy=True)
    values = column.astype(float)
    if nullable:
        return pd.Series(pd.arrays.FloatingArray(values, np.isnan(values)), copy=False)
    return pd.Series(values, copy=False)


def _as_column(value: Any, n: int) -> tuple[Column, list[str]]:
    if isinstance(value, FactorValues):
        categorical = value.__formulaic_metadata__.kind.value == "categorical"
        value = value.__wrapped__
        if categorical and np.ndim(value) == 1:
            value = as_labels(read_column(value), "it")
    names = []
    if isinstance(value, dict | pd.DataFrame):
        names = [str(name) for name in value]
        value = np.column_stack([value[name] for name in value])
    if (not isinstance(value, Labels) and np.ndim(value) not in (1, 2)) or len(value) != n:
        raise SDRError("it does not give one value for each row")
    if isinstance(value, Labels):
        return value, []
    if np.ndim(value) == 1:
        return read_column(value), []
    return np.asarray(value, dtype=float), names or [str(k + 1) for k in range(np.shape(value)[1])]
