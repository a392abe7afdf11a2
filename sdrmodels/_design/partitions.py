"""Training on a Dask DataFrame: the in-memory steps on each partition, with their state merged."""

import copy
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import dask
import numpy as np
import pandas as pd
from dask.dataframe.utils import make_meta

from .._core.distributed import DistributedSample
from .._core.errors import SDRError
from .._core.limits import check_responses
from .._core.matrix import Array, Matrix
from .._core.sample import Block, Layout, add
from .._core.spelling import composed, one_spelling
from .columns import Column, Labels, take
from .design import Design, response_array
from .expressions.expression import Expression
from .expressions.scope import Scope
from .expressions.summaries import Quantiles, Question, Stats
from .grammar.variables import Variable
from .nesting import Nesting, with_clusters
from .partition_types import with_common_types
from .plan import Plan
from .rows import RowOptions
from .table import Table
from .training import (
    MAX_LEVELS,
    Dropped,
    Selection,
    Training,
    check_labelled,
    group_names,
    learn_design,
    nesting_of,
)


@dataclass(frozen=True)
class _Recipe:
    plan: Plan
    options: RowOptions

    def select(self, frame: pd.DataFrame) -> Selection:
        return Selection.of(self.plan, Table(frame), self.options)

    def usable(self, frame: pd.DataFrame) -> pd.DataFrame:
        rows = self.select(frame).rows
        return frame if rows is None else frame.iloc[rows]

    def block(
        self, design: Design, weight_scale: float, nesting: Nesting | None, frame: pd.DataFrame
    ) -> Block | None:
        selection = self.select(frame)
        if not selection.n:
            return None
        block = selection.block(
            design, selection.reading.values(selection.columns, "replay"), nesting
        )
        if block.weights is not None:
            block.weights = block.weights * weight_scale if weight_scale else None
        return block

    def asked_about(self, variable: Variable, frame: pd.DataFrame) -> Block:
        """The values in the variable's next question, as a response."""
        expression = copy.deepcopy(self.plan.expressions[variable])
        question = expression.question(self.select(frame).columns)
        assert question is not None
        values = question.values.reshape(-1, 1)
        return Block(Matrix([values]), values)


class _Need(NamedTuple):
    """A `Question` with its share in place of its values, which stay on the worker."""

    key: tuple[int, int]
    summarize: Callable[[Any], Any]
    share: Any


@dataclass
class _Survey:
    """What a partition tells of the design; only its row counts until it has no `needs`."""

    n: int
    dropped: Dropped
    needs: dict[Variable, _Need]
    labelled: dict[Variable | None, tuple[Labels, Counter[Any]]]
    response: Stats | None = None
    weights: Stats | None = None
    example: pd.DataFrame | None = None
    memberships: pd.DataFrame | None = None
    batch_dependent: tuple[Variable, ...] = ()


def _survey(recipe: _Recipe, frame: pd.DataFrame) -> _Survey:
    # Threads share the recipe, and evaluating may write state.
    selection = copy.deepcopy(recipe).select(frame)
    survey = _Survey(selection.n, selection.dropped, {}, {})
    if not selection.n:
        return survey
    plan = selection.reading.plan
    for variable in selection.reading.variables:
        expression = plan.expressions.get(variable)
        if expression and (question := expression.question(selection.columns)):
            if expression.opaque and not _splits(expression, question, selection.columns):
                raise _depends_on_batch(variable)
            with np.errstate(all="ignore"):
                survey.needs[variable] = _Need(question.key, question.summarize, question.share())
    if survey.needs:
        return survey
    values = selection.reading.values(selection.columns, "replay")
    for name, labels in selection.labelled(values).items():
        if len(labels.levels) > MAX_LEVELS:
            check_labelled(plan, name, labels, labels.counts, recipe.options)
        # The levels before unused ones were removed carry the order that the user gave.
        whole = values[name] if name is not None else selection.groups
        ordered = isinstance(whole, Labels) and len(whole.levels) <= MAX_LEVELS
        ordering: Any = whole if ordered else labels
        counts = Counter(dict(zip(labels.levels, labels.counts.tolist(), strict=True)))
        survey.labelled[name] = ordering[np.empty(0, int)], counts
    if plan.responses[0] not in survey.labelled:
        with np.errstate(over="ignore"):
            survey.response = Stats.of(response_array(plan, values, None))
    survey.weights = None if selection.weights is None else Stats.of(selection.weights)
    survey.example = frame.iloc[[0 if selection.rows is None else selection.rows[0]]].copy()
    survey.memberships = selection.memberships()
    survey.batch_dependent = selection.batch_dependent(values)
    return survey


def _splits(expression: Expression, question: Question, columns: dict[str, Column]) -> bool:
    """Whether two halves of the rows give the values asked about, as rank(x) would not."""
    n = len(next(iter(columns.values())))
    if n < 2:
        return True
    halves = []
    for rows in (slice(n // 2), slice(n // 2, None)):
        half = expression.question({name: take(column, rows) for name, column in columns.items()})
        if half is None:
            return False
        halves.append(half.values.ravel())
    whole, joined = question.values.ravel(), np.concatenate(halves)
    return len(joined) == len(whole) and np.allclose(joined, whole, 1e-9, 0, equal_nan=True)


def _depends_on_batch(variable: Variable) -> SDRError:
    return SDRError(
        f"A row's value of {variable} depends on the other rows, so it cannot be computed "
        "one partition at a time. Add it to the data as a column."
    )


def _answer(recipe: _Recipe, variable: Variable, needs: list[tuple[Any, _Need]]) -> Any:
    """The summary over all the partitions, each of which comes with its need."""
    needs = [(partition, need) for partition, need in needs if need.share is not None]
    if not needs:
        raise SDRError(f"Cannot evaluate {variable}: there are no values to summarize.")
    summarize = needs[0][1].summarize
    with np.errstate(all="ignore"):
        total = reduce(add, (need.share for _, need in needs))
    if not isinstance(summarize, Quantiles):
        return total
    if not np.isfinite([total.low, total.high]).all():
        raise SDRError(f"Cannot evaluate {variable}: some values are infinite or undefined.")
    partitions = [partition for partition, _ in needs]
    decode = partial(recipe.asked_about, variable)
    sample = DistributedSample(partitions, decode, Layout(total.count, 1))

    def ranked(ranks: Array) -> Array:
        def rule(cell: int, values: Array, counts: Array) -> Array:
            return values[counts.cumsum().searchsorted(ranks, side="right")]

        return sample.cut(_response, 1, rule)[0].edges

    return summarize.from_ranks(total.count, ranked)


def _response(block: Block) -> Array:
    return block.y[:, 0]


def _merge_levels(found: list[tuple[Labels, Counter[Any]]]) -> tuple[Labels, Any]:
    first, counts = found[0][0], Counter[Any]()
    for _, own in found:
        for level, count in own.items():
            counts[composed(level)] += count
    spelled = one_spelling(level for labels, _ in found for level in labels.levels)
    if any(labels.levels != first.levels for labels, _ in found):
        order = {level: key for one, _ in found for level, key in (one.order or {}).items()}
        spelled = dict(sorted(spelled.items(), key=lambda pair: order.get(pair[0], pair[0])))
    levels = [level for key, level in spelled.items() if key in counts]
    dropped = tuple(level for key, level in spelled.items() if key not in counts)
    sizes = np.array([counts[composed(level)] for level in levels])
    return replace(first, levels=levels, dropped=dropped), sizes


def _used(plan: Plan) -> set[str]:
    variables = {one for product in (plan.responses, *plan.products) for one in product}
    return {name for variable in variables for name in plan.sources(variable)}


def _read_as_text(recipe: _Recipe) -> set[str]:
    expressions = [*recipe.plan.expressions.values(), recipe.options.subset]
    textual = (one for one in expressions if isinstance(one, Expression) and one.reads_text)
    return {
        *recipe.options.label_columns,
        *(name for one in textual for name in one.columns.values()),
    }


def train_on_partitions(formula: str, data: Any, scope: Scope, options: RowOptions) -> Training:
    header = Table(make_meta(data))
    for name in ("weights", "subset", "groups", "cluster", "strata"):
        given = getattr(options, name)
        several = name not in ("weights", "subset") and isinstance(given, list | tuple)
        if not (
            isinstance(given, str | int | float | None)
            or (several and len(given) <= len(header.names))
        ):
            raise SDRError(f"With a Dask DataFrame, {name} must be the name of a column.")
    if options.strata is not None and options.cluster is None:
        raise SDRError(
            "With a Dask DataFrame, strata= needs cluster=. If each row is a sampling unit, name a "
            "column of row identifiers there."
        )
    options = options.bound(header, scope)
    recipe = _Recipe(Plan.of(formula, header, scope, options.reserved), options)
    if recipe.plan.censored:
        raise SDRError(
            "A censored response needs the rows in memory, sorted by time, and cannot be fitted on "
            "Dask. Use sir with data[columns].compute(), or with data.sample(frac=0.1).compute()."
        )
    names = _used(recipe.plan) | set(options.reserved)
    if isinstance(condition := options.subset, Expression):
        names.update(condition.columns.values())
        if condition.opaque or not set(condition.builtins.values()) <= {"c", "is.na", "abs", "log"}:
            raise SDRError("With a Dask DataFrame, put so complex a subset in a column first.")
    data = data[header.labels_of(names)]
    data = with_common_types(data, recipe.plan.responses, _read_as_text(recipe))
    partitions = data.to_delayed()
    while True:
        task = dask.delayed(partial(_survey, copy.deepcopy(recipe)))
        surveys = dask.compute(*map(task, partitions))
        filled = [survey for survey in surveys if survey.n]
        occupied = [one for one, survey in zip(partitions, surveys, strict=True) if survey.n]
        n = sum(survey.n for survey in filled)
        if n < 3 or not filled[0].needs:
            break
        for variable, need in filled[0].needs.items():
            needs = zip(occupied, (survey.needs[variable] for survey in filled), strict=True)
            answer = _answer(recipe, variable, list(needs))
            recipe.plan.expressions[variable].state[need.key] = answer
    gaps = sum((Counter(survey.dropped.gaps) for survey in surveys), Counter[str]())
    dropped = Dropped(sum(survey.dropped.count for survey in surveys), gaps)
    dropped.check(n)
    design = _merged_design(formula, recipe, filled)
    weights = reduce(add, (survey.weights for survey in filled))
    scale = 1 / weights.mean if weights is not None and weights.high > weights.low else 0
    p, responses, classes = len(design.columns), len(design.responses), len(design.classes or ())
    layout = Layout(n, p, responses, classes, group_names(design), bool(scale), design.ordered)
    nesting = nesting_of([survey.memberships for survey in filled], options)
    sample = DistributedSample(occupied, partial(recipe.block, design, scale, nesting), layout)
    sample = with_clusters(sample, nesting, design)
    usable = data.map_partitions(recipe.usable, meta=make_meta(data))
    return Training(design, sample, dropped, usable)


def _merged_design(formula: str, recipe: _Recipe, surveys: list[_Survey]) -> Design:
    for survey in surveys:
        for name in survey.labelled.keys() ^ surveys[0].labelled.keys():
            raise SDRError(f"{name} holds numbers in some partitions and text in others.")
        for variable in survey.batch_dependent:
            raise _depends_on_batch(variable)
    labelled = {
        name: _merge_levels([survey.labelled[name] for survey in surveys])
        for name in surveys[0].labelled
    }
    example = recipe.select(surveys[0].example)
    values = example.reading.values(example.columns, "replay")
    design = learn_design(formula, example, values, labelled, recipe.options)
    with np.errstate(over="ignore"):
        response = reduce(add, (survey.response for survey in surveys))
    if response is None:
        check_responses(design.responses, np.zeros(1), np.array([len(design.classes or ()) - 1.0]))
    else:
        check_responses(design.responses, response.low, response.high)
    return design


def map_partitions(data: Any, compute: Callable[[pd.DataFrame], Any]) -> Any:
    """`compute` on each partition, lazily. It must accept a frame without rows."""
    # Dask takes the result's index, with its name and dtype, from the example.
    empty = pd.DataFrame(index=make_meta(data).index, columns=data.columns, dtype=float)
    return data.map_partitions(compute, meta=compute(empty))
