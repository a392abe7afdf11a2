"""One type for each column of a Dask DataFrame: the one that it would have in memory.

Dask stores objects as text, even where they are numbers, and lets each partition have its own
categories.
"""

import heapq
from collections.abc import Collection, Sequence
from functools import partial
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import dask
import pandas as pd
from dask.dataframe.utils import make_meta

from .._core.errors import SDRError
from .._core.spelling import composed
from .training import are_class_codes

# As Python prints them: "007" and "1,5" were text all along.
_PRINTED = {
    "Float64": r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?|-?inf",
    "boolean": "True|False",
}


def with_common_types(data: Any, responses: Collection[object], as_text: Collection[str]) -> Any:
    """Text that the formula uses `as_text` stays so."""
    dtypes = dict(data.dtypes.items())
    factors = [label for label, one in dtypes.items() if isinstance(one, pd.CategoricalDtype)]
    texts = [label for label, one in dtypes.items() if isinstance(one, pd.StringDtype)]
    texts = [label for label in texts if composed(str(label)) not in as_text]
    if texts:
        # Nearly always the first partition shows that a column is text.
        first = dask.delayed(_describe)(data[texts].to_delayed()[0]).compute()
        texts = [label for label in texts if first[label][0]]
    if not factors and not texts:
        return data
    found = dask.compute(*map(dask.delayed(_describe), data[factors + texts].to_delayed()))
    types: dict[Any, Any] = {}
    for label in factors:
        own = [one[label] for one in found if isinstance(one[label], pd.CategoricalDtype)]
        if any(not one.categories.equals(own[0].categories) for one in own):
            types[label] = _common_categories(label, own)
    for label in texts:
        kinds, values = zip(*(one[label] for one in found), strict=True)
        classes = str(label) in responses and are_class_codes(set().union(*values))
        if not classes and (possible := set.intersection(*kinds)):
            types[label] = min(possible)
    if not types:
        return data
    convert = partial(_converted, types)
    return data.map_partitions(convert, meta=convert(make_meta(data)))


def _describe(frame: pd.DataFrame) -> dict[Any, Any]:
    """A categorical's dtype; for text, the types that it could have been, and a few values."""
    found = {}
    for label, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            found[label] = column.dtype
            continue
        values = pd.Series(column.dropna().unique(), dtype="string")
        kinds = {kind for kind, form in _PRINTED.items() if values.str.fullmatch(f"({form})").all()}
        found[label] = kinds, values.iloc[:100].tolist()
    return found


def _common_categories(label: Any, dtypes: Sequence[pd.CategoricalDtype]) -> pd.CategoricalDtype:
    """In an order that agrees with every partition's, and is otherwise sorted."""
    ordered = any(one.ordered for one in dtypes)
    graph: TopologicalSorter[Any] = TopologicalSorter()
    every = pd.Index(list({level for one in dtypes for level in one.categories})).sort_values()
    for one in dtypes:
        places = every.get_indexer(one.categories).tolist()
        for place in places:
            graph.add(place)
        for earlier, later in pairwise(places):
            graph.add(later, earlier)
    try:
        graph.prepare()
    except CycleError:
        if ordered:
            raise SDRError(
                f"The partitions order the categories of {label} in conflicting ways. Give them "
                "one order with .cat.set_categories()."
            ) from None
        return pd.CategoricalDtype(every)
    ready: list[int] = []
    places = []
    while graph.is_active():
        for place in graph.get_ready():
            heapq.heappush(ready, place)
        places.append(heapq.heappop(ready))
        graph.done(places[-1])
    return pd.CategoricalDtype(every[places], ordered)


def _converted(types: dict[Any, Any], frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for label, kind in types.items():
        column = frame[label]
        if isinstance(kind, pd.CategoricalDtype):
            column = column.astype("category")
            frame[label] = column.cat.set_categories(kind.categories, kind.ordered)
        else:
            frame[label] = (column == "True" if kind == "boolean" else column).astype(kind)
    return frame
