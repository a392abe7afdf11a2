"""Training on a Dask DataFrame: the in-memory steps on each partition, with their state merged."""

import copy
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import dask
import dask.dataframe
import numpy as np
import pandas as pd

from .._core.distributed import DistributedSample
from .._core.errors import SDRError
from .._core.sample import Block, Layout, add
from .columns import Labels
from .design import Design, response_array
from .encoding import MAX_LEVELS, check_levels
from .expressions import Expression, NeedsStats, Scope
from .functions import Stats
from .plan import Plan
from .rows import RowOptions
from .syntax import Variable
from .table import Table
from .training import (
    Selection,
    Training,
    check_response,
    check_rows,
    group_names,
    learn_design,
)  # fmt: skip


@dataclass(frozen=True)
class _Recipe:
    plan: Plan
    options: RowOptions

    def select(self, frame: pd.DataFrame) -> Selection:
        return Selection.of(self.plan, Table(frame), self.options)

    def usable(self, frame: pd.DataFrame) -> pd.DataFrame:
        rows = self.select(frame).rows
        return frame if rows is None else frame.iloc[rows]

    def block(self, design: Design, weight_scale: float, frame: pd.DataFrame) -> Block | None:
        selection = self.select(frame)
        if not selection.n:
            return None
        block = selection.block(design, selection.reading.values(selection.columns, "replay"))
        block.weights = (
            None if block.weights is None or not weight_scale else block.weights * weight_scale
        )
        return block


@dataclass
class _Survey:
    """What a partition tells of the design; only its row counts until it has no `needs`."""

    n: int
    dropped: int
    gaps: Counter[str]
    needs: dict[tuple[Variable, int], Stats]
    labelled: dict[Variable | None, tuple[Labels, Counter[Any]]]
    response: Stats | None = None
    weights: Stats | None = None
    example: pd.DataFrame | None = None
    batch_dependent: tuple[Variable, ...] = ()


def _survey(recipe: _Recipe, frame: pd.DataFrame) -> _Survey:
    # Threads share the recipe, and evaluating may write state.
    selection = copy.deepcopy(recipe).select(frame)
    survey = _Survey(selection.n, selection.dropped, Counter(selection.gaps), {}, {})
    if not selection.n:
        return survey
    plan = selection.reading.plan
    for variable in selection.reading.variables:
        try:
            if variable in plan.expressions:
                plan.expressions[variable].evaluate(selection.columns, "share")
        except NeedsStats as need:
            survey.needs[variable, need.args[0]] = need.args[1]
    if survey.needs:
        return survey
    values = selection.reading.values(selection.columns, "replay")
    for name, labels in selection.labelled(values).items():
        if len(labels.levels) > MAX_LEVELS:
            check_levels(labels, labels.counts, name or "groups")
        # The levels before unused ones were removed carry the order that the user gave.
        whole = values[name][0] if name is not None else selection.groups
        ordering = (
            whole if isinstance(whole, Labels) and len(whole.levels) <= MAX_LEVELS else labels
        )
        counts = Counter(dict(zip(labels.levels, labels.counts.tolist(), strict=True)))
        survey.labelled[name] = ordering[np.empty(0, int)], counts
    if plan.responses[0] not in survey.labelled:
        survey.response = Stats.of(response_array(plan, values, None))
    survey.weights = None if selection.weights is None else Stats.of(selection.weights)
    survey.example = frame.iloc[[0 if selection.rows is None else selection.rows[0]]].copy()
    survey.batch_dependent = selection.batch_dependent(values)
    return survey


def _merge_levels(found: list[tuple[Labels, Counter[Any]]]) -> tuple[Labels, Any]:
    counts: Counter[Any] = sum((count for _, count in found), Counter())
    first = found[0][0]
    agreed = all(labels.levels == first.levels for labels, _ in found)
    levels = [level for level in first.levels if level in counts] if agreed else sorted(counts)
    return replace(first, levels=levels), np.array([counts[level] for level in levels])


def _used(plan: Plan) -> set[str]:
    variables = {one for product in (plan.responses, *plan.products) for one in product}
    return {name for variable in variables for name in plan.sources(variable)}


def train_on_partitions(formula: str, data: Any, scope: Scope, options: RowOptions) -> Training:
    for name in ("weights", "subset", "groups"):
        if not isinstance(getattr(options, name), str | int | None):
            raise SDRError(f"With a Dask DataFrame, {name} must be the name of a column.")
    header = Table(pd.DataFrame(columns=data.columns))
    options = options.bound(header, scope)
    recipe = _Recipe(Plan.of(formula, header, scope, options.reserved), options)
    names = _used(recipe.plan) | set(options.reserved)
    if isinstance(condition := options.subset, Expression):
        names.update(condition.columns.values())
        if condition.opaque or not set(condition.builtins.values()) <= {"c", "is.na", "abs", "log"}:
            raise SDRError("With a Dask DataFrame, put so complex a subset in a column first.")
    data = data[[label for label in data.columns if str(label) in names]]
    partitions = data.to_delayed()
    while True:
        task = dask.delayed(partial(_survey, copy.deepcopy(recipe)))
        surveys = dask.compute(*map(task, partitions))
        filled = [survey for survey in surveys if survey.n]
        n, dropped = sum(survey.n for survey in filled), sum(survey.dropped for survey in surveys)
        check_rows(n, dropped, sum((survey.gaps for survey in surveys), Counter[str]()))
        if not filled[0].needs:
            break
        for variable, site in filled[0].needs:
            recipe.plan.expressions[variable].state[site] = reduce(
                add, (s.needs[variable, site] for s in filled)
            )
    design = _merged_design(formula, recipe, filled)
    weights = reduce(add, (survey.weights for survey in filled))
    scale = 1 / weights.mean if weights is not None and weights.high > weights.low else 0
    layout = Layout(
        n,
        len(design.columns),
        len(design.responses),
        len(design.classes or ()),
        group_names(design),
        bool(scale),
    )
    occupied = [
        partition for partition, survey in zip(partitions, surveys, strict=True) if survey.n
    ]
    return Training(
        design,
        DistributedSample(occupied, partial(recipe.block, design, scale), layout),
        dropped,
        data.map_partitions(recipe.usable, meta=dask.dataframe.utils.make_meta(data)),
    )


def _merged_design(formula: str, recipe: _Recipe, surveys: list[_Survey]) -> Design:
    for survey in surveys:
        for name in survey.labelled.keys() ^ surveys[0].labelled.keys():
            raise SDRError(f"{name} holds numbers in some partitions and text in others.")
        for variable in survey.batch_dependent:
            raise SDRError(
                f"A row's value of {variable} depends on the other rows, so it cannot be computed "
                "one partition at a time. Add it to the data as a column."
            )
    labelled = {
        name: _merge_levels([survey.labelled[name] for survey in surveys])
        for name in surveys[0].labelled
    }
    example = recipe.select(surveys[0].example)
    design = learn_design(
        formula,
        example,
        example.reading.values(example.columns, "replay"),
        labelled,
        recipe.options,
    )
    response = reduce(add, (survey.response for survey in surveys))
    if response is None:
        check_response(design, np.zeros(1), np.array([len(design.classes or ()) - 1.0]))
    else:
        check_response(design, response.low, response.high)
    return design


def map_partitions(data: Any, compute: Callable[[pd.DataFrame], Any]) -> Any:
    """`compute` on each partition, lazily. It must accept a frame without rows."""
    return data.map_partitions(
        compute, meta=compute(pd.DataFrame(columns=data.columns, dtype=float))
    )
