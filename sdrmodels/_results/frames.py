"""Labels for what the array layers compute."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._core.errors import SDRError
from .._core.hypothesis import TestResult
from .._core.matrix import Array
from .._core.sample import Block, MemorySample
from .._design.design import Design
from .._design.table import Table, is_dask
from .._design.training import Training
from .._fits.base import Fit
from .._fits.whitened import WhitenedFit
from .._inference.testing import test_columns
from .._methods.components.fit import ComponentFit
lazy from .._design.partitions import map_partitions


def direction_names(dimension: int) -> list[str]:
    return [f"dir{k + 1}" for k in range(dimension)]


def own_index(design: Design, names: Iterable[str], name: str | None = None) -> pd.Index:
    return pd.Index(design.labelled(names), name=name, tupleize_cols=False)


def test_frame(tests: Sequence[TestResult], index: pd.Index, label: str) -> pd.DataFrame:
    return named_for(label, pd.DataFrame(test_columns(tests), index=index))


def named_for(label: str, table: pd.DataFrame) -> pd.DataFrame:
    """With the name of its test where it prints, and where a program can read it."""
    table.columns.name, table.attrs["method"] = label, label
    return table


def by_dimension(count: int) -> pd.Index:
    return pd.RangeIndex(count, name="dimension")


def for_rows(
    training: Training,
    data: Any,
    groups: Any,
    compute: Callable[[Block], Array],
    width: int,
    finish: Callable[[Array, pd.Index], Any],
    need_groups: bool = True,
) -> Any:
    """`compute` for the rows of `data`, or the training rows; lazily if those are in Dask."""
    if data is None and isinstance(training.sample, MemorySample):
        training.loan.doubt()
        return finish(training.sample.collect(compute), training.index)
    if data is None:
        # Any pass checks that the data are still those of the fit.
        training.sample.reduce(len)
    data, design = training.frame if data is None else data, training.design

    def on_frame(frame: Any) -> Any:
        return finish(
            *_on_new_rows(design, design.table_of(frame), groups, need_groups, compute, width)
        )

    if not is_dask(data):
        return on_frame(data)
    if np.ndim(groups) and not Table(pd.DataFrame(columns=data.columns)).names_in(groups, "groups"):
        raise SDRError("With a Dask DataFrame, groups must be the name of a column.")
    return map_partitions(data, on_frame)


def _on_new_rows(
    design: Design,
    table: Table,
    groups: Any,
    need_groups: bool,
    compute: Callable[[Block], Array],
    width: int,
) -> tuple[Array, pd.Index]:
    block, rows = design.read_new(table, groups, need_groups)
    values = np.full((len(table), width), np.nan)
    if block is not None:
        found = MemorySample.of(block).collect(compute)
        values[rows if len(rows) < len(table) else slice(None)] = found
    return values, table.frame.index


def as_columns(names: Sequence[Any], values: Array, index: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(values, index=index, columns=list(names), copy=False)


def as_response(design: Design, values: Array, index: pd.Index, lazy: bool = False) -> Any:
    """A Series for one response, of the likeliest classes if it has those; else a frame."""
    responses = design.labelled(design.responses)
    if design.classes is not None:
        codes = np.where(np.isnan(values[:, 0]), -1, values.argmax(axis=1))
        classes = pd.Series(design.classes, name=responses[0])
        # Every partition must have one dtype, whether or not it has an incomplete row.
        return (classes.convert_dtypes() if lazy else classes).reindex(codes).set_axis(index)
    if len(design.responses) == 1:
        return pd.Series(values[:, 0], index=index, name=responses[0], copy=False)
    return as_columns(responses, values, index)


def slice_sizes(fit: Fit, design: Design) -> pd.Series | None:
    sizes = fit.slice_sizes
    if sizes is None:
        return None
    index = pd.Index(design.classes or range(1, len(sizes) + 1), name="slice")
    if design.groups is not None and isinstance(fit, WhitenedFit):
        group = pd.Series(design.groups, name="group")[fit.whitened.group]
        index = pd.MultiIndex.from_arrays(
            [group, group.groupby(level=0).cumcount() + 1], names=["group", "slice"]
        )
    return pd.Series(sizes, index, name="rows", copy=True)


def outputs_of(design: Design) -> list[Any]:
    """What a linear model has a column for: the responses, or the classes' indicators."""
    return design.labelled(design.responses) if design.classes is None else design.classes


def explained_shares(fit: ComponentFit, design: Design, dimension: int) -> pd.DataFrame:
    total = np.square(fit.scaling.spread / fit.coordinates.scale).sum()
    y, each = fit.response_shares(dimension)
    shares, names = {"x": fit.explained(dimension)[0] / total, "y": y}, outputs_of(design)
    if len(names) > 1:
        shares |= {f"y[{name}]": column for name, column in zip(names, each.T, strict=True)}
    return pd.DataFrame(shares, by_dimension(dimension + 1)[1:])
