"""From an expression in R's or Python's syntax to Python's, with a slot for each name."""

import copy
import keyword
import re
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from ..._core.errors import SDRError
from ..grammar.variables import NAME, NUMBER, STRING
from ..table import Table, nearest
from .compiler import BUILTIN_SLOT, R_COLUMNS, SPELLINGS
from .contrasts import SCHEMES
from .functions import CONSTANTS, FUNCTIONS, ON_LABELS, ON_NUMBERS
from .scope import Scope

_DIGITS = r"\d+(?:_\d+)*"
_TOKEN = re.compile(
    rf"""Q\(\s*(?P<q>{STRING})\s*\)|(?P<string>{STRING})
    |(?P<number>(?:{_DIGITS}\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)L?(?!{NAME})
    |(?:{NAME}::)?(?P<name>{NAME})(?=\s*(?P<next>\(|=(?!=)|\[\s*["'])|)
    |(?P<opener>\[\s*,|[(\[{{])
    |(?P<operator>%(?:in|/|\*|)%|&&?|\|\|?|!(?!=)|[\^$:,)\]}}\n])""",
    re.VERBOSE,
)
_ENDS_A_NEGATION = {"&", "&&", "|", "||", "and", "or", ",", ")", "]", "}"}
_NOT_IN_A_FORMULA = {
    "lambda": "define the function outside the formula, and call it by its name",
    "for": "define a function outside the formula, and call it by its name",
    "if": "for a choice in each row, write ifelse(test, yes, no)",
}


@dataclass(frozen=True)
class Module:
    """Stands for a module, which cannot be pickled."""

    name: str


@dataclass
class Translation:
    """The user's names never reach Python's parser: `source` has slots in their places."""

    source: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    builtins: dict[str, str] = field(default_factory=dict)
    captured: dict[str, Any] = field(default_factory=dict)
    # How the user wrote each slot.
    names: dict[str, str] = field(default_factory=dict)
    # Whether it calls code of which we cannot know that it treats each row alone.
    opaque: bool = False


@dataclass
class _Bracket:
    symbol: str
    function: str = ""
    past_a_comma: bool = False
    negations: int = 0


def translate(text: str, table: Table, scope: Scope) -> Translation:
    translator = _Translator(text, table, scope)
    inner = text[1:-1] if text.startswith("{") and text.endswith("}") else text
    found = translator.found
    found.source = _TOKEN.sub(translator.token, inner).strip() + translator.end_negations()
    found.opaque |= "[" in found.source or "rank" in found.builtins.values()
    return found


class _Translator:
    def __init__(self, text: str, table: Table, scope: Scope) -> None:
        self.text, self.table, self.scope = text, table, scope
        self.found = Translation()
        self.brackets = [_Bracket("(")]
        self.callee = ""

    def token(self, match: re.Match[str]) -> str:
        token = match[0]
        callee, self.callee = self.callee, match["name"] or ""
        if match["opener"]:
            r_columns = token.endswith(",")
            self.brackets.append(_Bracket("(" if r_columns else token, callee))
            return f"[{R_COLUMNS}," if r_columns else token
        ended = self.end_negations() if token in _ENDS_A_NEGATION else ""
        if match["operator"]:
            return ended + self._operator(token)
        if match["q"] or token.startswith("`"):
            name = (match["q"] or token)[1:-1]
            if name not in self.table and not self.scope.lend(name, self.table):
                raise self.table.unknown(name)
            return self._column(name)
        if match["name"]:
            return ended + self._name(match["name"], match["next"] or "")
        # 1_000 is a number, unless a column has that name.
        if match["number"] and "_" in token and token in self.table and not NUMBER.fullmatch(token):
            return self._column(token)
        return match["number"] or token

    def end_negations(self) -> str:
        """R's ! reaches to the next & or |, even after another operator, as in x * !b."""
        count, self.brackets[-1].negations = self.brackets[-1].negations, 0
        return ")" * count

    def _operator(self, symbol: str) -> str:
        bracket = self.brackets[-1]
        if symbol == "$":
            raise SDRError(f"In {self.text}, write the column's name alone, without '$'.")
        if symbol == "!":
            bracket.negations += 1
            return "(not "
        # In a subscript or a dict, the colon is Python's.
        if symbol == ":" and bracket.symbol != "(":
            return symbol
        bracket.past_a_comma |= symbol == ","
        if symbol in (")", "]", "}") and len(self.brackets) > 1:
            self.brackets.pop()
        return SPELLINGS.get(symbol, symbol)

    def _name(self, name: str, before: str) -> str:
        called, bracket = before == "(", self.brackets[-1]
        if before == "=":
            return name.replace(".", "_") + "_" * keyword.iskeyword(name)
        if name in self.table and not called:
            return self._column(name)
        if name in _NOT_IN_A_FORMULA:
            raise SDRError(f"In {self.text}, {_NOT_IN_A_FORMULA[name]}.")
        if keyword.iskeyword(name):
            return name
        if called:
            builtin = name in FUNCTIONS and not self.scope.overrides(name)
        elif name in self.scope.variables:
            builtin = False
        else:
            if bracket.function == "C" and bracket.past_a_comma and f"contr.{name}" in SCHEMES:
                name = f"contr.{name}"
            # Elsewhere a function that is not called, such as `length`, is a missing column.
            passed = bracket.function and bracket.function not in FUNCTIONS
            builtin = name in SCHEMES or (name in FUNCTIONS and bool(passed))
        if builtin:
            return self._slot(self.found.builtins, name, name, BUILTIN_SLOT)
        return self._dotted(name, before)

    def _dotted(self, name: str, before: str) -> str:
        """A column or a variable, perhaps followed by attributes."""
        table, variables, called = self.table, self.scope.variables, before == "("
        head, dot, rest = name.partition(".")
        self.found.opaque |= called or bool(dot)
        if not head:
            return name
        for cut in reversed([k for k, character in enumerate(name) if character == "."]):
            attribute = name[cut + 1 :].split(".")[0]
            if name[:cut] in table and (called or attribute in dir(pd.Series)):
                return self._column(name[:cut]) + name[cut:]
        # A frame that is asked for a column, as in other["w"] or other.w, is not a matrix.
        as_frame = isinstance(self.scope.get(head), pd.DataFrame) and (dot or before)
        if (dot or not called) and not as_frame and self.scope.lend(head, table):
            return self._column(head) + dot + rest
        if head not in variables and head not in CONSTANTS:
            if called or head == "contr":
                advice = nearest(
                    name,
                    [*ON_NUMBERS, *ON_LABELS, "ifelse", "as.numeric"],
                    "Define it, or use one of",
                )
                raise SDRError(f"In {self.text}, {name} is not a known function. {advice}")
            raise table.unknown(name)
        value = self.scope.get(head) if head in variables else CONSTANTS[head]
        if isinstance(value, ModuleType):
            value = Module(value.__name__)
        elif isinstance(value, np.ndarray | pd.Series | pd.DataFrame | list | dict | set):
            value = copy.deepcopy(value)
        return self._slot(self.found.captured, value, head) + dot + rest

    def _column(self, name: str) -> str:
        return self._slot(self.found.columns, name, name)

    def _slot(self, slots: dict[str, Any], value: Any, name: str, stem: str = "_v") -> str:
        slot = f"{stem}{len(self.found.names)}"
        slots[slot], self.found.names[slot] = value, name
        return slot
