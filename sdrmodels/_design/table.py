"""The user's data as a pandas frame whose columns are found by name."""

import difflib
import re
import sys
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
lazy import pyarrow

from .._core.errors import SDRError
from .._core.matrix import Array
from .._core.spelling import composed
from .columns import Column, Labels, as_labels, crossed, listed, read_column
from .grammar.variables import quoted
from .matrices import places_among, read_cells, read_matrix


def is_dask(data: Any) -> bool:
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(data, module.DataFrame)


def as_frame(data: Any, copy: bool) -> tuple[pd.DataFrame, dict[str, Column]]:
    """With `copy`, one that shares no memory with `data`. A dict's matrices come beside it."""
    if isinstance(data, pd.DataFrame):
        return data.copy(deep=copy), {}
    if isinstance(data, pd.Series):
        return data.to_frame().T, {}
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if isinstance(data, Mapping):
        return _from_columns(data, copy)
    if hasattr(data, "__arrow_c_stream__"):
        return pyarrow.table(data).to_pandas().copy(deep=copy), {}
    raise SDRError(
        "data must be a DataFrame (pandas, polars, pyarrow or Dask) or a dict of columns, "
        f"not {type(data).__name__}. Write {{'y': y, 'X': X}} for arrays, or use sdrmodels.sklearn."
    )


def _from_columns(data: Mapping[Any, Any], copy: bool) -> tuple[pd.DataFrame, dict[str, Column]]:
    columns, matrices = dict(data), {}
    for label, given in data.items():
        if not isinstance(given, list | tuple) and np.ndim(given) > 1:
            if hasattr(given, "__arrow_c_stream__") and hasattr(given, "columns"):
                given = as_frame(given, copy=False)[0]
            # Its row numbers stand in for it, so that pandas aligns it with the other columns.
            rows = np.arange(np.shape(given)[0])
            columns[label] = (
                pd.Series(rows, given.index) if isinstance(given, pd.DataFrame) else rows
            )
            matrices[label] = given
    one_row = not any(map(pd.api.types.is_list_like, columns.values()))
    try:
        frame = pd.DataFrame(columns, index=[0] if one_row else None)
    except ValueError as error:
        sizes = listed(
            f"{label} ({len(one):,})"
            for label, one in columns.items()
            if pd.api.types.is_list_like(one)
        )
        raise SDRError(
            f"The columns in data do not make a table: {sizes} differ in length or index."
        ) from error
    found = {}
    for label, given in matrices.items():
        if isinstance(given, pd.DataFrame) and not given.index.equals(frame.index):
            given = given.reindex(frame.index)
        matrix = read_matrix(given, name := composed(str(label)))
        found[name] = deepcopy(matrix) if copy else matrix
    return frame, found


class Table:
    """Columns by name. Labels that are not text, such as 0 or 850.5, are named by their text.

    With several levels of labels, the columns under one first label are a matrix.
    """

    def __init__(self, data: Any, copy: bool = False) -> None:
        self.frame, self._columns = as_frame(data, copy)
        self._nested = self.frame.columns.nlevels > 1
        first = self.frame.columns.unique(level=0) if self._nested else self.frame.columns
        self._labels = first.tolist()
        self.names = list(map(str, self._labels))
        if not "".join(self.names).isascii():
            self.names = list(map(composed, self.names))
        self.position = dict(zip(self.names, range(len(self.names)), strict=True))
        self._repeated = set()
        if len(self.position) < len(self.names):
            self._repeated = {name for name, count in Counter(self.names).items() if count > 1}
        self._added: dict[str, pd.Series] = {}

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, name: object) -> bool:
        return name in self.position or name in self._columns

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = _read(self._series(name), name)
        return self._columns[name]

    def __setitem__(self, name: str, column: Column) -> None:
        self._columns[name] = column

    def add(self, name: str, values: Any) -> None:
        """A copy of a column or a matrix from outside the frame."""
        given = self._in_order(values, name)
        if isinstance(given, list | pd.Categorical) or given.ndim == 1:
            given = self._added[name] = pd.Series(given)
        self[name] = deepcopy(_read(given, name))

    def gather(self, name: str, labels: Sequence[Any]) -> None:
        """Make a matrix of these columns, if they are all there."""
        places = places_among(self._labels, labels)
        if min(places) >= 0 and not self._nested and not self._repeated:
            self[name] = read_matrix(self.frame.iloc[:, places], name)

    def has_integers(self, name: str) -> bool:
        given = self._series(name) if name in self.position else self._added.get(name)
        return isinstance(given, pd.Series) and pd.api.types.infer_dtype(given) == "integer"

    def labels_of(self, names: Collection[str]) -> list[Any]:
        """The frame's labels for these columns, in its order."""
        wanted = {
            label for label, name in zip(self._labels, self.names, strict=True) if name in names
        }
        return [one for one in self.frame.columns if (one[0] if self._nested else one) in wanted]

    def own_labels(self) -> dict[str, Any]:
        """By name, the frame's labels that are not the same as their names."""
        if self.names == self._labels:
            return {}
        pairs = zip(self.names, self._labels, strict=True)
        return {name: label for name, label in pairs if name != label}

    def _series(self, name: str) -> pd.Series | pd.DataFrame:
        place = self._locate(name)
        if self._nested:
            found = self.frame[self._labels[place]]
            return found.iloc[:, 0] if found.shape[1:] == (1,) else found
        # By name is quicker, but to pandas the labels 1, 1.0 and True are one.
        if type(self._labels[place]) is str:
            return self.frame[self._labels[place]]
        return self.frame.iloc[:, place]

    def _locate(self, name: str) -> int:
        if name in self._repeated:
            raise SDRError(f"The data has more than one column named {name!r}: rename them.")
        if name not in self.position:
            raise self.unknown(name)
        return self.position[name]

    def unknown(self, name: str) -> SDRError:
        if len(self.names) == 1 and re.search("[;\t|]", self.names[0]):
            only = self.names[0][:40]
            advice = f"Its only column is {only!r}: was the file read with the wrong sep=?"
        elif name.split(".")[0] in self.position and hasattr(pd.Series, f"{name}.".split(".")[1]):
            advice = f"For an attribute of a column, write I({name})."
        elif not self.names:
            advice = "It has no columns; a pickled result keeps none, so pass an array."
        elif name in self.frame.index.names:
            advice = "It is in the index: use data.reset_index()."
        else:
            advice = nearest(name, self.names, "Its columns are")
        return SDRError(f"There is no column {name!r} in the data. {advice}")

    def aligned(self, values: Any, name: str) -> Column:
        """A value for each row from outside the frame."""
        values = self._in_order(values, name)
        if np.ndim(values) != 1 or len(values) != len(self):
            raise SDRError(
                f"{name} must be a column's name or have one value for each of the "
                f"{len(self):,} rows; its shape is {np.shape(values)}."
            )
        return read_column(pd.Series(values, copy=True))

    def _in_order(self, values: Any, name: str) -> Any:
        """pandas' objects go by their index, and others by position."""
        index = self.frame.index
        if not isinstance(values, pd.Series | pd.DataFrame) or values.index.equals(index):
            return values
        if not values.index.is_unique or not index.isin(values.index).all():
            raise SDRError(
                f"{name} is a {type(values).__name__} whose index does not match the data's. "
                "To go by position, pass its .to_numpy()."
            )
        return values.reindex(index)

    def column_or_values(self, given: Any, name: str) -> Column:
        if np.ndim(given) == 0:
            return self[self.checked_name(given, name)]
        return self.aligned(given, name)

    def names_in(self, given: Any, option: str) -> tuple[str, ...] | None:
        """The columns that `given` names, as one label or a list; None if it holds values."""
        if isinstance(given, list | tuple):
            labels = 0 < len(given) != len(self) and all(np.ndim(one) == 0 for one in given)
            # A few texts can only be names, and a misspelt one should be told as such.
            if labels and (str(given[0]) in self or len(given) < 4):
                return tuple(self.checked_name(one, option) for one in given)
            return None
        return (self.checked_name(given, option),) if np.ndim(given) == 0 else None

    def labels(self, given: Any, option: str, names: Sequence[str] = ()) -> Labels:
        """From columns' `names`, or else from `given`, which is names or values for each row.

        Several columns give their combinations.
        """
        if names := names or self.names_in(given, option) or ():
            columns = [self[name] for name in names]
        elif isinstance(given, pd.DataFrame):
            columns = [self.aligned(column, option) for _, column in given.items()]
        elif isinstance(given, list | tuple) and 0 < len(given) != len(self) and np.ndim(given[0]):
            columns = [self.aligned(column, option) for column in given]
        else:
            columns = [self.aligned(given, option)]
        parts = [as_labels(column, option) for column in columns]
        return parts[0] if len(parts) == 1 else crossed(parts, ", ")

    def checked_name(self, given: Any, option: str) -> str:
        if (name := composed(str(given))) in self:
            return name
        cause = f" {self.unknown(given)}" if isinstance(given, str) else ""
        raise SDRError(
            f"{option} must be a column's name or have a value for each row, not {given!r}.{cause}"
        )

    def has_series(self, series: pd.Series) -> bool:
        name = composed(str(series.name))
        return name in self.position and series.equals(self._series(name))

    def read_run(self, names: Sequence[str]) -> list[tuple[Sequence[str], Column]]:
        """The columns in order; numbers that pandas holds side by side come as one 2-D view."""
        places = [-2 if name in self._columns else self._locate(name) for name in names]
        found: list[tuple[Sequence[str], Column]] = []
        start = 0
        for stop in range(1, len(names) + 1):
            if stop < len(names) and places[stop] == places[stop - 1] + 1:
                continue
            view = self._view(places[start], stop - start)
            run = names[start:stop]
            found += [([name], self[name]) for name in run] if view is None else [(run, view)]
            start = stop
        return found

    def _view(self, first: int, count: int) -> Array | None:
        if count < 2 or self._nested:
            return None
        run = self.frame.iloc[:, first : first + count]
        try:
            view = np.asarray(run, copy=False)
        except ValueError:
            return None
        return view if view.dtype.kind in "fiub" else None


def _read(given: Any, name: str) -> Column:
    return read_cells(given, name) if isinstance(given, pd.Series) else read_matrix(given, name)


def nearest(name: str, names: Sequence[str], otherwise: str) -> str:
    folded = {other.strip().casefold(): other for other in names}
    wanted = name.strip().casefold()
    close = [wanted] if wanted in folded else difflib.get_close_matches(wanted, folded, n=1)
    if close:
        return f"Did you mean {quoted(folded[close[0]])}?"
    return f"{otherwise} {listed(names)}."
