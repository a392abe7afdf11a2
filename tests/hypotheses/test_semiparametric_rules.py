"""Each rule of the index model's tests applies where it should, and not elsewhere."""

import numpy as np
import pytest
from support import assert_same_tests, frame, simulated

import sdrmodels as sdr
from sdrmodels._hypotheses.semiparametric import coordinates, curves
from sdrmodels._hypotheses.semiparametric.dimension import DimensionResults
from sdrmodels._hypotheses.semiparametric.doubt import in_doubt
from sdrmodels._inference.testing import coordinate_test
from sdrmodels._sampling.laws import with_pvalue


def doubted(data, pvalue, dimension=1, is_clear=True):
    """The columns that would get a refit if their shared tests had this p-value."""
    models = sdr.sir("y ~ .", data)._fit.index_models
    straight = curves.with_curves(models, 1, tuple(range(models.source.p)))
    terms = [coordinates._term(straight, np.array([j])) for j in range(models.source.p)]
    tests = [with_pvalue(1, pvalue)] * len(terms)
    return in_doubt(models, dimension, is_clear, terms, tests)


def spread(x, noise):
    return x[:, :6].sum(axis=1) + noise


def test_with_one_clear_index_of_many_terms_none_is_in_doubt():
    for pvalue in (1e-9, 0.03, 0.5):
        assert doubted(simulated(500, 8, model=spread), pvalue) == []


def test_many_columns_alone_put_no_term_in_doubt():
    assert doubted(simulated(600, 80, model=spread), 1e-9) == []


def test_a_rare_outcome_with_many_cases_puts_no_term_in_doubt():
    data = simulated(10_000, 8, model=lambda x, e: spread(x, e) > 6)
    assert doubted(data, 0.03) == []


def test_an_unclear_direction_puts_every_small_pvalue_in_doubt():
    data = simulated(500, 8, model=spread)
    assert len(doubted(data, 1e-9, is_clear=False)) == len(doubted(data, 0.1, is_clear=False)) == 8
    assert doubted(data, 0.3, is_clear=False) == []


def test_two_indices_put_terms_in_doubt_unless_the_rows_are_many():
    assert {2, 3} <= set(doubted(simulated(500), 0.03, 2))
    assert not {2, 3} & set(doubted(simulated(500), 1e-9, 2))
    assert not {2, 3} & set(doubted(simulated(10_000), 0.03, 2))


def test_a_term_that_is_much_of_the_index_is_in_doubt():
    half = simulated(500, model=lambda x, e: x[:, 0] + x[:, 1] + e)
    assert (doubted(half, 0.5), doubted(half, 1e-9)) == ([0, 1], [])
    assert doubted(simulated(500, model=lambda x, e: 2 * x[:, 0] + e), 1e-9) == [0]


def test_an_index_in_clusters_puts_the_other_terms_in_doubt():
    data = simulated(1000, 12).assign(x1=lambda d: d.x1 > 0)
    noise = np.random.default_rng(1).standard_normal(1000)
    assert len(doubted(data.assign(y=2 * data.x1 + noise), 0.03)) == 12


def test_a_rare_level_is_in_doubt():
    data = simulated(500, 8, model=spread).assign(f=np.arange(500) < 4)
    assert doubted(data, 0.03) == doubted(data, 1e-9) == [8]


def test_an_index_that_tells_the_cells_apart_leaves_nothing_to_test():
    for rng in map(np.random.default_rng, range(30)):
        x = rng.integers(2, size=(200, 3))
        fit = sdr.sir("y ~ .", frame(x, x @ [1, 2.1, 4.5] + rng.standard_normal(200)))
        assert fit.test_dimension()["pvalue"][1] == 1


@pytest.mark.parametrize("seed", range(3))
def test_rounding_does_not_move_an_index_of_few_values(seed):
    data = simulated(1500, 3, seed).assign(x1=lambda d: np.digitize(d.x1, [-0.43, 0.43]))
    assert_same_tests(*(sdr.sir("y ~ C(x1) + x3", one) for one in (data, data[::-1])), 1e-7)


def test_a_second_column_gets_its_curve_on_less_evidence(monkeypatch):
    def bent(*pvalues):
        monkeypatch.setattr(curves, "_curve_tests", lambda *_: dict(enumerate(pvalues)))
        models = sdr.sir("y ~ .", simulated())._fit.index_models
        return set(curves.with_curves(models, 1, ()).hinges.columns)

    assert bent(0.03, 0.04, 0.06, 0.5) == set()
    assert bent(0.02, 0.04, 0.06, 0.5) == {0, 1}


@pytest.mark.parametrize(("many", "kind"), [(200, "semiparametric"), (260, "robust")])
def test_the_moment_tests_serve_with_very_many_groups_or_classes(many, kind):
    data, labels = simulated(8000, 5), np.arange(8000) % many
    for fit in (sdr.sir("y ~ .", data, groups=labels), sdr.sir("C(y) ~ .", data.assign(y=labels))):
        assert coordinate_test(fit._fit).name == kind


@pytest.mark.parametrize(("columns", "kind"), [(113, "semiparametric"), (115, "robust")])
def test_the_moment_tests_serve_with_very_many_products(columns, kind):
    assert coordinate_test(sdr.save("y ~ .", simulated(600, columns))._fit).name == kind


class TestSubsample:
    N = 70_000

    def models(self, data, **options):
        return sdr.sir("y ~ .", data, **options)._fit.index_models

    def test_it_keeps_rare_classes_and_small_groups(self):
        data, rows = simulated(self.N, 2), np.arange(self.N)
        pilot = self.models(data.assign(y=rows < 30), groups=rows % 200 == 0).pilot
        assert 20_000 < pilot.source.n < 30_000
        assert (pilot.sample.rows.y.sum(), pilot.sample.rows.cells.sum()) == (30, 350)

    def test_it_is_weighted_to_the_whole(self):
        data = simulated(self.N, 2).assign(x2=lambda d: np.exp(d.x2))
        weights = np.random.default_rng(1).lognormal(size=self.N)
        few, w = self.models(data, weights=weights)._subsample, weights / weights.mean()
        for power, sample in enumerate(few, 1):
            found = np.mean((sample.rows.w * sample.rows.x[:, 1]) ** power)
            assert found == pytest.approx(np.mean((w * data.x2) ** power), rel=0.02)

    def test_a_large_pile_of_copies_rules_it_out(self):
        """Whether the pile is drawn or missed."""
        for value in range(6):
            data = simulated(self.N, 2)
            data.iloc[: self.N // 10] = value / 10
            models = self.models(data)
            assert models.pilot is models

    def test_copies_of_a_few_thousand_rows_rule_it_out(self):
        data = simulated(3500, 2)
        models = self.models(data.loc[data.index.repeat(20)])
        assert models.pilot is models

    def test_only_an_obvious_rejection_is_left_to_it(self):
        models = self.models(simulated(self.N, 3))
        found, pilot = (one.once(DimensionResults) for one in (models, models.pilot))
        assert found.at(1) == pilot.at(1)
        assert found.at(2) != pilot.at(2)

    def test_its_model_serves_only_as_far_as_its_last_index_is_known(self):
        x, noise = np.split(np.random.default_rng(0).standard_normal((self.N, 4)), [3], axis=1)
        pilot = self.models(frame(x, x[:, 0] + noise[:, 0])).pilot
        assert [pilot.is_precise(d, self.N) for d in (1, 2)] == [True, False]
        assert not pilot.is_precise(1, 10**12)
