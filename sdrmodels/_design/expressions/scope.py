"""The variables and functions of whoever wrote the formula."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import LazyImportType
from typing import Any

import numpy as np
import pandas as pd

from ..table import Table


@dataclass(frozen=True)
class Scope:
    variables: Mapping[str, Any]

    def get(self, name: str) -> Any:
        """The caller's variable, or None. One that was imported lazily is loaded now."""
        value = self.variables.get(name)
        return value.resolve() if isinstance(value, LazyImportType) else value

    def overrides(self, name: str) -> bool:
        """Only a function that the caller wrote replaces a built-in, not one imported."""
        function = self.variables.get(name)
        home = getattr(function, "__module__", None)
        own = callable(function) and home == self.variables.get("__name__")
        return own and name not in ("C", "I")

    def lend(self, name: str, table: Table) -> bool:
        """Take a caller's vector or matrix with a row for each of the table's as its column."""
        value = self.get(name)
        if not isinstance(value, np.ndarray | pd.Series | pd.DataFrame | pd.Categorical | list):
            return False
        if not getattr(value, "ndim", 1) or len(value) != len(table):
            return False
        table.add(name, value)
        return True
