"""An expression in a formula, with the state that it learns in training."""

import importlib
import pickle
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

import numpy as np
import pandas as pd
lazy import cloudpickle

from ..._core.errors import SDRError, require_extra
from ..._core.spelling import composed
from ..columns import Column, Labels, MatrixColumn, take
from ..grammar.tokens import without_comments
from ..grammar.variables import STRING
from ..table import Table
from .compiler import compiled
from .failures import CallError, explained
from .functions import FUNCTIONS, ON_LABELS, ON_NUMBERS
from .operators import HELPERS
from .scope import Scope
from .summaries import INEXACT, Learner, Learning, Question
from .translation import Module, Translation, translate
from .values import from_column, labelled_like, numbers, plain, to_column


@dataclass(frozen=True)
class _Pickled:
    """Unpickles as the object whose pickle it holds."""

    content: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.content,)


@dataclass
class Expression(Translation):
    text: str = ""
    # The columns that held integers in training, whatever type new data give them.
    integers: frozenset[str] = frozenset()
    state: dict[tuple[int, int], Any] = field(default_factory=dict)
    frozen: dict[int, Any] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        """pickle stores a function by name, which finds no lambda, nor one from another script."""
        functions = [value for value in self.captured.values() if isinstance(value, FunctionType)]
        if not any(one.__module__ == "__main__" or "<" in one.__qualname__ for one in functions):
            return vars(self)
        require_extra("cloudpickle", "pickle")
        return vars(self) | {"captured": _Pickled(cloudpickle.dumps(self.captured))}

    @classmethod
    def bind(cls, text: str, table: Table, scope: Scope) -> Expression:
        text = without_comments(composed(text))
        found = translate(text, table, scope)
        if not found.columns:
            raise SDRError(f"{text} uses no column of the data.")
        _check_not_square(text, found, table)
        # Only the user's code and pandas' methods can tell an integer from a float.
        names = found.columns.values() if found.opaque else ()
        return cls(**vars(found), text=text, integers=frozenset(filter(table.has_integers, names)))

    def evaluate(self, columns: Mapping[str, Column], mode: str = "replay") -> Column:
        """The value on these rows.

        "train" learns the state from them; "share" asks for it with a `Question`. A "condition"
        sees the missing values, and may give some.
        """
        inputs = {name: columns[name] for name in self.columns.values()}
        n = len(next(iter(inputs.values())))
        condition = mode == "condition"
        names = {
            slot: from_column(inputs[name], name in self.integers, nullable=condition)
            for slot, name in self.columns.items()
        }
        functions = FUNCTIONS | {"is.na": lambda x: pd.isna(plain(x))} if condition else FUNCTIONS
        names |= {slot: functions[name] for slot, name in self.builtins.items()}
        for slot, value in self.captured.items():
            names[slot] = (
                importlib.import_module(value.name) if isinstance(value, Module) else value
            )
        names |= {"_call": self._caller(mode, n), **HELPERS}
        try:
            with np.errstate(all="ignore"):
                return to_column(eval(compiled(self.source), names), n)
        except Question:
            raise
        except Exception as error:
            raise explained(error, self.text, inputs, self.opaque) from error

    def _caller(self, mode: str, n: int) -> Callable[..., Any]:
        def call(
            site: int, callee: str, slots: str, function: Any, /, *given: Any, **options: Any
        ) -> Any:
            if site in self.frozen:
                return self.frozen[site]
            # A call that reads no column, such as sd(c(1, 2)), is the same in every partition.
            shared = mode == "share" and not self.columns.keys().isdisjoint(slots.split())
            learn = Learner(self.state, site, "train" if mode == "share" and not shared else mode)
            builtin = self.builtins.get(callee)
            args, options = _arguments(builtin, given, options)
            if _is_stateful(function):
                options["_state"] = self.state.setdefault((site, 0), {})
            try:
                if isinstance(function, Learning):
                    return labelled_like(function.apply(learn, *args, **options), *given[:1])
                value = function(*args, **options)
            except Question, SDRError:
                raise
            except Exception as error:
                name = re.sub(r"\b_[a-z]\d+", lambda slot: self.names.get(slot[0], ""), callee)
                raise CallError(name, function, bool(builtin), error, args, options) from error
            # A summary such as x.mean() keeps its training value, so no row depends on its batch.
            numeric = pd.api.types.is_scalar(value) or isinstance(value, np.ndarray | pd.Series)
            summary = mode != "replay" and numeric and np.shape(value)[:1] != (n,)
            if shared:
                inputs = (*args[:1], getattr(function, "__self__", None))
                of_rows = any(_has_rows(one, n) for one in inputs)
                if options.get("_state") or (summary and of_rows):
                    raise SDRError(INEXACT)
            if summary:
                self.frozen[site] = value
            return labelled_like(value, *given[:1])

        return call

    @property
    def reads_text(self) -> bool:
        """Whether it may use its columns as text or as labels, and not as numbers."""
        functions = any(
            isinstance(one, FunctionType | str | list) for one in self.captured.values()
        )
        labels = not ON_LABELS.keys().isdisjoint(self.builtins.values())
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
                values = one.codes if isinstance(one, Labels) else plain(one)
                first = values.reshape(len(values), -1)[:, 0]
                ends.update((int(first.argmin()), int(first.argmax())))
        spread = np.unique(np.linspace(0, len(trained) - 1, 7).astype(int))[::-1]
        for some in (spread, np.array(list(ends)), *(np.array([row]) for row in ends)):
            few = {name: take(columns[name], some) for name in self.columns.values()}
            try:
                alone = self.evaluate(few)
            except SDRError:
                return False
            if isinstance(alone, Labels):
                same = list(plain(alone)) == list(plain(trained[some]))
            else:
                same = np.shape(alone)[1:] == np.shape(trained)[1:] and np.allclose(
                    alone, trained[some], rtol=1e-9, atol=0, equal_nan=True
                )
            if not same:
                return False
        return True


def _check_not_square(text: str, found: Translation, table: Table) -> None:
    """Beside a square matrix, a caller's vector could have a value for each row or each column."""
    names = set(found.columns.values())
    lent = [name for name in names - table.position.keys() if np.ndim(table[name]) == 1]
    if lent and any(np.shape(table[name])[1:] == (len(table),) for name in names):
        raise SDRError(
            f"In {text}, {lent[0]} is as long as both the rows and the matrix's columns. For the "
            f"rows, add it to the data; for the columns, use a variable that holds "
            f"np.atleast_2d({lent[0]})."
        )


def _arguments(
    builtin: str | None, args: tuple[Any, ...], options: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Other libraries and the user get pandas' and numpy's types."""
    if builtin is None:
        return tuple(map(plain, args)), {name: plain(one) for name, one in options.items()}
    if builtin in ON_NUMBERS:
        columns = (pd.Series, Labels, MatrixColumn)
        args = tuple(numbers(one) if isinstance(one, columns) else one for one in args)
    return args, options


def _is_stateful(function: Any) -> bool:
    """formulaic has no public test for its `stateful_transform`; a test of ours pins this mark."""
    return bool(getattr(function, "__is_stateful_transform__", False))


def _has_rows(value: Any, n: int) -> bool:
    if isinstance(value, np.ndarray):
        return value.shape[:1] == (n,)
    return isinstance(value, pd.Series)
