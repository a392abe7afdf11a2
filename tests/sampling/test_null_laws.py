"""The one place that turns scores into a null law, against the definition."""

from functools import partial

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import assert_same_tests, simulated

import sdrmodels as sdr
from sdrmodels._core.matrix import Matrix
from sdrmodels._core.sample import Block, MemorySample
from sdrmodels._sampling.independent import Independent
from sdrmodels._sampling.scores import (
    ColumnScores,
    GroupedScores,
    Scores,
    SlicedScores,
    SliceIndicators,
    SliceTable,
)


def by_definition(g):
    """The traces of the powers of O, over distinct rows only."""
    gram = g @ g.T / len(g)
    apart = gram - np.diag(gram.diagonal())
    return gram.trace(), (apart @ apart).trace(), (apart @ apart @ apart).trace()


def rows_of(x, weights=None, cell=None):
    return MemorySample.of(Block(Matrix([x]), x[:, :1], weights, cell))


def scores_of(g, weights=None):
    return Scores.of(rows_of(g, weights), lambda block: block.x, g.shape[1])


def cumulants(scores):
    form = Independent(None, None).form(np.zeros(1), scores)
    return form.s1, form.s2, form.s3


@pytest.mark.parametrize(("n", "width"), [(200, 6), (20, 50)])
def test_any_scores(n, width):
    rng = np.random.default_rng(0)
    g, weights = rng.standard_t(5, (n, width)), rng.gamma(3, size=n)
    expected = by_definition(g * (weights / weights.mean())[:, None])
    assert_allclose(cumulants(scores_of(g, weights)), expected)


@pytest.mark.parametrize("removed", [None, 1, 2, 5])
@pytest.mark.parametrize(("n", "width"), [(300, 4), (30, 20)])
def test_sliced_scores(removed, n, width):
    rng = np.random.default_rng(0)
    v, cell = rng.standard_t(5, (n, width)), np.arange(n) % 7
    by_slice = SliceTable(rng.standard_normal((7, 3)))
    if removed:
        basis = np.linalg.qr(rng.standard_normal((7, removed)))[0]
        by_slice = SliceIndicators(rng.dirichlet(np.full(7, 9)), basis)
    scores = SlicedScores(rows_of(v, cell=cell), lambda b, _: b.x.copy(), [width], [by_slice])
    g = np.einsum("ia,ib->iab", by_slice.table[cell], v).reshape(n, -1)
    assert_allclose(cumulants(scores), by_definition(g))


def test_column_scores():
    rng = np.random.default_rng(0)
    x, k = rng.standard_t(5, (200, 6)), rng.standard_normal((1, 4))
    scores = ColumnScores(rows_of(x), lambda b: np.split(b.x.T.copy(), [4, 5]), k)
    e, u, f = np.split(x, [4, 5], axis=1)
    for form in (scores, scores.plain()):
        assert_allclose(cumulants(form), by_definition(f * u * (e + u * k)))


def with_exact_size(monkeypatch, size):
    for module in ("traces", "sliced_traces"):
        monkeypatch.setattr(f"sdrmodels._sampling.{module}.EXACT_SIZE", size)


@pytest.mark.parametrize(("exact", "tolerance"), [(1000, 1e-9), (5, 0.1)])
def test_cumulants_by_group_are_those_of_the_whole_vectors(exact, tolerance, monkeypatch):
    rng, widths = np.random.default_rng(0), [30, 50, 40]
    blocks = [rng.standard_t(8, (300, width)) * rng.uniform(0.5, 2, width) for width in widths]
    removed = np.linalg.qr(rng.standard_normal((120, 6)))[0]
    whole = np.zeros((900, 120))
    for k, stop in enumerate(np.cumsum(widths)):
        whole[300 * k : 300 * (k + 1), stop - widths[k] : stop] = blocks[k]

    expected = by_definition(whole - whole @ removed @ removed.T)
    with_exact_size(monkeypatch, exact)
    found = cumulants(GroupedScores(list(map(scores_of, blocks)), removed))
    assert_allclose(found, expected, rtol=tolerance)


@pytest.mark.parametrize(
    "method", [sdr.sir, sdr.cume, sdr.save, sdr.phd, partial(sdr.sir, groups="g", pooled=True)]
)
def test_the_sketch_gives_nearly_the_exact_pvalues(method, monkeypatch):
    data = simulated(1200, 30, model=lambda x, e: x[:, 0] ** 2 + x[:, 0] + e)
    data = data.assign(g=np.arange(1200) % 2)
    exact = method("y ~ . - g", data).test_dimension(max_dimension=1)
    with_exact_size(monkeypatch, 10)
    frames = data, data[::-1], dd.from_pandas(data, 3)
    first, *others = (
        method("y ~ . - g", one).test_dimension(max_dimension=1)
        for one in frames[: 2 if method is sdr.cume else 3]
    )
    assert not first.equals(exact)
    assert_allclose(first["pvalue"], exact["pvalue"], atol=0.02)
    for other in others:
        assert_allclose(other, first, rtol=1e-6, atol=1e-9)


def test_many_slices_by_the_general_route(monkeypatch):
    data = simulated(600, 3)
    general = sdr.sir("y ~ .", data, slices=60)
    general.test_coordinates()
    monkeypatch.setattr("sdrmodels._sampling.column_traces._MOST_PAIRED", 100)
    assert_same_tests(sdr.sir("y ~ .", data, slices=60), general)
