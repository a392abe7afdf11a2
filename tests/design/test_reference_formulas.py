"""The design's columns against R's model.matrix and formulaic's."""

import formulaic
import numpy as np
import pandas as pd
import pytest
from formula_table import DATA, FRAME, data_for, rows, span_of
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sdrmodels._api.fitting import read
from sdrmodels._design.rows import RowOptions


def training(formula, data):
    return read(formula, data, RowOptions())


@pytest.mark.parametrize("row", rows(), ids=lambda row: row["formula"])
def test_the_references_columns_and_span(row):
    """Where a reference has columns that are constant or aliased, ours leaves those out."""
    formula = row["formula"]
    data = data_for(formula)
    trained = training(formula, data)
    x = trained.sample.rows.x
    rank, span = span_of(x)
    assert x.shape[1] == rank == int(row["rank"]) <= int(row["columns"])
    assert_allclose(span, np.array(row["span"].split(), float), rtol=1e-7)
    if "rank(" not in formula:
        few = {name: column[7:4:-1] for name, column in data.items()}
        again, _ = trained.design.read_new(trained.design.table_of(few), None, False)
        assert_allclose(again.x, x[7:4:-1], atol=1e-9)


def test_the_table_is_long_and_mostly_of_full_rank():
    assert sum(row["columns"] == row["rank"] for row in rows()) > 250
    assert {row["reference"] for row in rows()} == {"R", "formulaic"}


# The two grammars part at %in%, at the dot, and at an intercept inside brackets.
VARIABLES = st.sampled_from(
    ["x", "z", "f", "g", "C(j > 0)", "np.log(pos)", "I(w**2)", "`body mass`", "poly(p, 2)"]
)
SUMS = st.lists(VARIABLES, min_size=2, max_size=3, unique=True).map(" + ".join)


def joined(parts):
    operator = st.sampled_from([" + ", " + ", " - ", " * ", ":", " / "])
    bracketed = parts | parts.map("({})".format)
    return st.tuples(bracketed, operator, bracketed).map("".join)


TERMS = st.recursive(
    VARIABLES | st.builds("({}){}".format, SUMS, st.sampled_from(["**2", "^2", "^3"])),
    joined,
    max_leaves=5,
)


@settings(max_examples=120)
@given(TERMS, st.sampled_from(["", "", " - 1", " + 0", " + 1"]))
def test_the_shared_grammar_is_formulaics(terms, intercept):
    try:
        theirs = formulaic.model_matrix(terms, FRAME)
    except TypeError:
        # Its `/` fails where a subtraction has left no terms.
        theirs = pd.DataFrame()
    assume(1 < theirs.shape[1] < 60)
    try:
        trained = training(f"y ~ {terms}{intercept}", DATA)
    except ValueError as error:
        assume("needs one on its left" not in str(error))
        raise
    expected = {frozenset(map(str, term.factors)) for term in theirs.model_spec.terms[1:]}
    found = {
        frozenset(str(one).replace("**", " ** ") for one in term.product)
        for term in trained.design.terms
    }
    assert found == expected
    x = trained.sample.rows.x
    assert x.shape[1] == theirs.shape[1] - 1
    assert_allclose(span_of(x)[1], span_of(theirs)[1], rtol=1e-7)
