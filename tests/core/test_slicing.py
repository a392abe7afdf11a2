import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import simulated

import sdrmodels as sdr
from sdrmodels._core.slicing import balanced_cuts


def sizes(y, slices=None, formula="y ~ x1 + x2"):
    return sdr.sir(formula, simulated(len(y), 3).assign(y=y), slices=slices).slice_sizes.tolist()


def test_without_ties_the_first_slices_take_the_remainder():
    assert sizes(np.arange(103.0), 10) == [11] * 3 + [10] * 7


@pytest.mark.parametrize(
    ("n", "count"), [(1000, 10), (200, 10), (140, 7), (60, 5), (16, 4), (7, 2)]
)
def test_default_count(n, count):
    assert len(sizes(np.arange(n))) == count


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (np.maximum(np.arange(200), 119), [120, 20, 20, 20, 20]),
        (np.minimum(np.arange(200), 80), [20, 20, 20, 20, 120]),
        (np.r_[np.arange(40), [50] * 120, np.arange(60, 100)], [20, 20, 120, 20, 20]),
        (np.r_[0, [1] * 119, np.arange(2, 82)], [120, 20, 20, 20, 20]),
    ],
)
def test_a_heavy_value_is_its_own_slice_and_leaves_no_remainder(y, expected):
    assert sizes(y, 5) == expected


def test_few_values_get_a_slice_each():
    assert sizes(np.repeat([1, 2, 5], [150, 44, 6]), 10) == [150, 44, 6]


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([150, 30, 12, 4, 3, 1], [150, 30, 12, 8]),
        ([1, 99, 2, 98], [100, 100]),
        ([197, 2, 1], [197, 3]),
    ],
)
@pytest.mark.parametrize("slices", [None, 10])
def test_sparse_values_join_their_neighbours(counts, expected, slices):
    assert sizes(np.repeat(np.arange(len(counts)), counts), slices) == expected


def test_the_summary_says_when_values_were_joined():
    fits = (
        sdr.sir("y ~ .", simulated(200).assign(y=np.repeat([0, 1, 2], [100, 100 - m, m])))
        for m in (3, 9)
    )
    assert ["share a slice" in " ".join(fit.summary().notes) for fit in fits] == [True, False]


def test_small_slices_that_were_asked_for_stay():
    assert sizes(np.arange(60), 30) == [2] * 30
    assert sizes(np.arange(60), [29, 58]) == [30, 29, 1]


def test_cut_points_are_right_closed_and_skip_empty_slices():
    assert sizes(np.arange(100), [-np.inf, -5, 9, 9.5, 49, 200]) == [10, 40, 50]


def test_several_responses():
    y = np.arange(240.0)
    assert sizes(y, 10, "y + x3 ~ x1 + x2") == [20] * 4 + [27, 27, 26] * 2
    assert sizes(y, [2, 3], "y + x3 ~ x1 + x2") == [40] * 6
    assert sizes(y, [[59], 2], "y + x3 ~ x1 + x2") == [30, 30, 90, 90]


@pytest.mark.parametrize("slices", [1, 0, 2.5, True, "ten", [], [3, 1], [np.nan, 1], 10**6, [1000]])
def test_bad_slices(slices):
    with pytest.raises(ValueError, match="slice"):
        sizes(np.arange(100), slices)


@given(
    st.lists(st.integers(1, 3) | st.integers(1, 300), min_size=2, max_size=60), st.integers(2, 12)
)
def test_the_count_is_honoured_whatever_the_ties(weights, count):
    values = np.arange(len(weights), dtype=float)
    cuts = balanced_cuts(values, np.array(weights, float), count)
    assert len(cuts) == min(count, len(values)) - 1
    assert (np.diff(cuts) > 0).all()
    assert cuts[-1] < values[-1]
    np.testing.assert_array_equal(balanced_cuts(values, np.array(weights) * 0.1, count), cuts)
