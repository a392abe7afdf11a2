"""Why an expression could not be evaluated, in the formula's terms and not in Python's."""

import inspect
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..._core.errors import SDRError
from ..columns import Column, Labels, not_usable
from ..text import check_text
from .summaries import Learning
from .values import TextError, is_text

_OUTSIDE_A_CALL = (
    (SyntaxError, "it is not a valid expression"),
    (RecursionError | MemoryError, "it is too long, or nested too deeply"),
    (LookupError, "a subscript asks for something that is not there"),
    (ArithmeticError, "it divides by zero, or overflows"),
    (ValueError, "its parts differ in size, or hold values that it cannot use"),
    (Exception, "an operator is given values of a kind that it cannot use"),
)


@dataclass(eq=False)
class CallError(Exception):
    """A function failed on its arguments."""

    name: str
    function: Any
    builtin: bool
    error: Exception
    given: tuple[Any, ...]
    options: dict[str, Any]

    def reason(self) -> str:
        if not callable(self.function) and not self.builtin:
            return f"{self.name} is not a function"
        if message := self._own_message():
            return f"{self.name} says: {message}"
        if self.builtin:
            return f"{self.name} cannot take these arguments. It is written {self._usage()}"
        text = any(is_text(one) for one in self.given if isinstance(one, pd.Series))
        return f"{self.name} cannot take these arguments{', of which one is text' * text}"

    def _own_message(self) -> str:
        """What the user's function, or formulaic's, raised on purpose."""
        *_, (frame, _) = traceback.walk_tb(self.error.__traceback__)
        home = frame.f_globals.get("__name__", "")
        if self.builtin:
            own = home.startswith("formulaic.")
        else:
            own = home == getattr(self.function, "__module__", None)
        deliberate = not isinstance(self.error, TypeError | AttributeError | LookupError)
        return str(self.error).strip().rstrip(".") if own and deliberate else ""

    def _usage(self) -> str:
        learning = isinstance(self.function, Learning)
        signature = inspect.signature(self.function.apply if learning else self.function)
        names = [
            "..." if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD) else one.name
            for one in list(signature.parameters.values())[learning:]
            if one.name != "na_rm"
        ]
        spelled = (name.rstrip("_").replace("_", ".") for name in dict.fromkeys(names))
        return f"{self.name}({', '.join(spelled)})"


def explained(error: Exception, text: str, inputs: Mapping[str, Column], opaque: bool) -> SDRError:
    """A column of the wrong kind is the likeliest cause, so look for one first."""
    if isinstance(error, TextError) or not isinstance(error, SDRError):
        for name, column in inputs.items():
            if isinstance(column, Labels):
                check_text(column.compact(), name)
            elif isinstance(column, pd.Series) and not opaque:
                return not_usable(column, name)
    return SDRError(f"Cannot evaluate {text[:200]}: {_reason(error)}.")


def _reason(error: Exception) -> str:
    if isinstance(error, SDRError):
        return str(error).rstrip(".")
    if isinstance(error, CallError):
        return error.reason()
    if isinstance(error, AttributeError):
        return f".{error.name} does not apply there" if error.name else str(error).rstrip(".")
    return next(reason for kind, reason in _OUTSIDE_A_CALL if isinstance(error, kind))
