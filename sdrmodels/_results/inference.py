"""A result's tests, selection of the dimension and the terms, resampling and checks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from .._core.chisq import Test
from .._core.errors import SDRError, check_choice, check_count, check_positive
from .._core.matrix import Array
from .._core.resampling import Resampling, Seed
from .._design.columns import listed
from .._inference import hypotheses, selection
from .._inference.bootstrap import bootstrap
from .._inference.crossval import Validation, cross_validate
from .._inference.dimension import covering
from .._inference.stepwise import eliminate
from .._methods.base import Hypothesis
from .estimates import Estimates
from .findings import diagnose
from .folds import read_folds
from .frames import by_dimension, own_index, test_frame
from .outputs import Bootstrap, Diagnostics, DimensionSelection

Terms = str | Iterable[Any]

_OPTIONS = {
    "test": ("alpha", "test", "max_dimension", "n_resamples", "rng"),
    "bic": ("penalty", "n_resamples", "rng"),
    "ladle": ("n_resamples", "rng"),
    "augment": ("n_resamples", "rng"),
    "cv": ("rule", "folds", "max_dimension", "groups", "repeats", "rng"),
}


def validated_by(rule: str = "one_se") -> str:
    return "cross-validation, " + ("1-se rule" if rule == "one_se" else "minimum")


def tested_at(alpha: float = 0.05) -> str:
    return f"sequential tests, {100 * alpha:g}% level"


class Inference(Estimates):
    def test_dimension(
        self,
        method: str | None = None,
        *,
        max_dimension: int | None = None,
        n_resamples: int | None = None,
        rng: Seed = None,
    ) -> pd.DataFrame:
        """Test each dimension against a larger one: 0 against more, 1 against more, ...

        Parameters
        ----------
        method
            "robust", "classical" (for normal predictors) or "permutation", as far as the method
            has them. By default robust, with dimension 0 permuted if a slice has under 5 rows.
            opg and mave default to "bootstrap", and pcr and pls use "randomization".
        max_dimension
            The last null dimension. By default 3, or the first that is not rejected at 5%.
        n_resamples, rng
            For the resampling tests: by default 999 (199 above 10,000 rows) and a fixed seed.

        Returns
        -------
        DataFrame
            `statistic`, `df` and `pvalue` by null dimension. `df` counts the restrictions; only
            the classical tests refer the statistic to a chi-square with that many degrees.

        Examples
        --------
        >>> tests = sdr.sir("y ~ x1 + x2 + x3", data).test_dimension()
        >>> (tests["pvalue"] < 0.05).tolist()
        [True, False, False]
        """
        resampling = Resampling(n_resamples, rng)
        tests = hypotheses.dimension_tests(self._fit, method, max_dimension, resampling)
        return test_frame(tests, by_dimension(len(tests)))

    def _hypotheses(self, sets: Iterable[Sequence[int]]) -> list[Hypothesis]:
        design = self._training.design
        spans = design.term_columns()
        return [
            hypotheses.hypothesis_on(
                self._fit,
                np.concatenate([spans[k] for k in terms]),
                min(design.terms[k].smallest_level for k in terms),
            )
            for terms in sets
        ]

    def _test_terms(
        self, sets: Iterable[Sequence[int]], dimension: int | None = None, kind: str | None = None,
        resampling: Resampling = Resampling(),
    ) -> list[Test]:  # fmt: skip
        hypotheses.check_kind(self._fit, kind, self._fit.coordinate_kinds, "coordinates")
        if dimension is None and self._fit.tests_need_dimension:
            dimension = self._fit.attainable(max(self.dimension, 1))
        return hypotheses.coordinate_tests(
            self._fit, self._hypotheses(sets), dimension, kind, resampling
        )

    @cached_property
    def _term_tests(self) -> list[Test]:
        return self._test_terms([k] for k in range(len(self.terms)))

    def test_coordinates(
        self,
        *,
        drop: Terms | None = None,
        keep: Terms | None = None,
        dimension: int | None = None,
        method: str | None = None,
        joint: bool = False,
        n_resamples: int | None = None,
        rng: Seed = None,
    ) -> pd.DataFrame:
        """Test that terms can be dropped: that they add nothing, given the others.

        Parameters
        ----------
        drop, keep
            One joint test of the terms in `drop`, or of all but those in `keep`: formula text or
            a list of labels. By default each term is tested alone, a factor or spline as one.
        dimension
            Test given this dimension, which gains power if it is right. (Where its last direction
            is too weak to tell from noise, the test stays marginal.) By default the test is
            marginal, except for opg, mave, pcr and pls, which use the result's dimension.
        method, n_resamples, rng
            As for `test_dimension`. The default cannot see an effect that rests on fewer than 5
            rows, as a rare level's does. "permutation" can, if the term is unrelated to the others.
        joint
            For sir and ire: test the terms and `dimension` together.

        Returns
        -------
        DataFrame
            `statistic`, `df` and `pvalue` by term. A term that the fit left out has `df` 0.

        Examples
        --------
        >>> fit = sdr.sir("y ~ x1 + x2 + x3", data)
        >>> (fit.test_coordinates()["pvalue"] < 0.05).to_dict()
        {'x1': True, 'x2': True, 'x3': False}
        >>> fit.test_coordinates(keep="x1").index.tolist()
        ['x2 + x3']
        """
        design, sets = self._training.design, self._term_sets(drop, keep)
        hypotheses.check_kind(self._fit, method, self._fit.coordinate_kinds, "coordinates")
        if dimension is not None:
            check_count("dimension", dimension, 1, self._fit.max_dimension)
        if joint:
            if dimension is None:
                raise SDRError(
                    "joint=True tests the terms and a dimension together: give dimension=."
                )
            tests = [
                self._fit.joint_test(one, dimension, method or "robust")
                for one in self._hypotheses(sets)
            ]
        elif all(option is None for option in (drop, keep, dimension, method, n_resamples, rng)):
            tests = self._term_tests
        else:
            tests = self._test_terms(sets, dimension, method, Resampling(n_resamples, rng))
        names = [" + ".join(design.terms[k].label for k in terms) for terms in sets]
        return test_frame(tests, own_index(design, names, "term"))

    def _term_sets(self, drop: Terms | None, keep: Terms | None) -> list[list[int]]:
        design = self._training.design
        every = range(len(design.terms))
        if drop is not None and keep is not None:
            raise SDRError("Give drop= or keep=, not both.")
        if drop is not None:
            terms = design.find(drop)
        elif keep is not None:
            terms = sorted(set(every) - set(design.find(keep)))
        else:
            return [[k] for k in every]
        if not terms:
            raise SDRError("That leaves no term to test.")
        return [terms]

    def _validate(
        self,
        folds: Any = 10,
        max_dimension: int | None = None,
        groups: Any = None,
        repeats: int = 1,
        rng: Seed = None,
        to_choose: bool = False,
    ) -> Validation:
        folds, clusters = read_folds(self._training, folds, groups)
        return cross_validate(
            self._fit, folds, max_dimension, clusters, repeats, rng, self._smoother, to_choose
        )

    def _validation_frame(self, found: Validation) -> pd.DataFrame:
        design = self._training.design
        deciding, reported = found.deciding, found.reported
        names = [("rmse", "se"), ("relative_rmse", "relative_se")]
        if design.classes is not None:
            names = [("error_rate", "se"), ("brier", "brier_se")]
        columns: dict[str, Array] = {}
        for (error, se), errors in zip(names, filter(None, (reported, deciding)), strict=False):
            columns |= {error: errors.error, se: errors.se}
        if found.by_response.shape[1] == len(design.responses) > 1:
            columns |= {
                f"rmse[{name}]": error
                for name, error in zip(design.responses, found.by_response.T, strict=True)
            }
        return pd.DataFrame(columns, by_dimension(len(deciding.error)))

    def _unscored_note(self, found: Validation) -> Iterator[str]:
        if len(found.unscored):
            labels = listed(self._training.row_labels(found.unscored))
            rows, verb = ("rows", "are") if len(found.unscored) > 1 else ("row", "is")
            yield (
                f"The {rows} labelled {labels} would alone decide the cross-validation, and {verb} "
                "fitted but not scored. Check for an error in the data."
            )

    def cross_validate(
        self,
        folds: Any = 10,
        *,
        max_dimension: int | None = None,
        groups: Any = None,
        repeats: int = 1,
        rng: Seed = None,
    ) -> pd.DataFrame:
        """The held-out error at each dimension, from 0 (the mean alone).

        The design matrix is built once. Slicing, whitening, `scale=` and the smoother are refitted
        in each fold.

        Parameters
        ----------
        folds
            A count, "loo", or each row's fold (a column's name or an array). With a count, rows
            are assigned by their values, so their order does not matter. Also a scikit-learn
            splitter, or a list of (train, test) positions.
        max_dimension
            By default 4 (3 for opg and mave, 20 for pcr and pls), and more while the choice is
            near the end.
        groups
            Labels of rows that must share a fold, such as measurements of one subject.
        repeats, rng
            Average over several assignments; `rng` gives other ones.

        Returns
        -------
        DataFrame
            `rmse`, or for classes `error_rate`, and its `se` over the folds, by dimension.
            Classes also get `brier` and `brier_se`, by which their dimension is chosen. Several
            responses each get an `rmse[name]`, and choose by `relative_rmse` and `relative_se`, in
            which each is divided by its standard deviation.

        Examples
        --------
        >>> errors = sdr.sir("y ~ x1 + x2 + x3", data).cross_validate(5, max_dimension=1)
        >>> errors["rmse"].round(1).tolist()
        [1.5, 0.5]
        """
        return self._validation_frame(self._validate(folds, max_dimension, groups, repeats, rng))

    def select_dimension(self, method: str | None = None, **options: Any) -> DimensionSelection:
        """Choose the dimension. Every method can answer 0. The result itself does not change.

        Parameters
        ----------
        method
            By default, the way that `dimension=None` chooses.

            - "test": the first dimension that `test_dimension` does not reject. Options: `alpha`
              (0.05) and `test`, the kind of test.
            - "bic": `penalty` is "n^(1/2)", "n^(1/3)", "0.5n^(1/4)" or a number. By default it is
              calibrated to the size of the eigenvalues under permutation.
            - "ladle" and "augment": from eigenvalues and eigenvectors together (Luo and Li).
            - "cv": takes the options of `cross_validate`, and `rule`: "one_se" (the default), the
              smallest dimension within a standard error of the best, or "min". "one_se" does not
              answer 0 when the folds agree that the best dimension beats it. A row whose error
              would decide alone is not scored.
        **options
            As above, and `n_resamples` and `rng` wherever numbers are drawn.

        Examples
        --------
        >>> fit = sdr.sir("y ~ x1 + x2 + x3", data)
        >>> fit.with_dimension(fit.select_dimension("ladle").dimension).dimension
        1
        """
        by_default, method = method is None, method or self._fit.selection
        check_choice("method", method, _OPTIONS)
        for name in options.keys() - _OPTIONS[method]:
            raise SDRError(
                f"select_dimension({method!r}) takes {', '.join(_OPTIONS[method])}, not {name}."
            )
        if method == "cv":
            check_choice("rule", rule := options.pop("rule", "one_se"), ("one_se", "min"))
            found = self._validate(**options, to_choose=True)
            table = self._validation_frame(found)
            notes = tuple(self._unscored_note(found))
            return DimensionSelection(found.choose(rule), table, validated_by(rule), notes)
        resampling = Resampling(options.get("n_resamples"), options.get("rng"))
        if method == "test":
            alpha = check_positive("alpha", options.get("alpha", 0.05), 1)
            kind, most = options.get("test"), options.get("max_dimension")
            tests = hypotheses.dimension_tests(self._fit, kind, most, resampling, alpha)
            dimension = hypotheses.first_accepted(tests, alpha)
            dimension = covering(self._fit, dimension).dimension if by_default else dimension
            table = test_frame(tests, by_dimension(len(tests)))
            return DimensionSelection(dimension, table, tested_at(alpha))
        how, select = {
            "bic": ("BIC", partial(selection.bic, penalty=options.get("penalty"))),
            "ladle": ("ladle", partial(selection.ladle)),
            "augment": ("augmentation", partial(selection.augment)),
        }[method]
        dimension, columns = select(selection.kernel_of(self._fit, method), resampling)
        table = pd.DataFrame(columns, by_dimension(len(columns["criterion"])))
        return DimensionSelection(dimension, table, how)

    def _with_terms(self, kept: list[int]) -> Self:
        if len(kept) == len(self.terms):
            return self
        design, columns = self._training.design.only(kept)
        sample = self._fit.sample.in_memory("step").columns(columns)
        fit = self._fit.method.fit(sample)
        given = None if self._given is None else fit.attainable(self._given)
        training = replace(self._training, design=design, sample=sample)
        return replace(self, _fitted=fit, _training=training, _given=given)

    def step(self, alpha: float = 0.05, *, keep: Terms = ()) -> Self:
        """Drop the term with the largest p-value, refit, and go on while it exceeds `alpha`.

        The tests are the default ones, on the same rows throughout. A term stays while an
        interaction contains it, and so does the last term.

        Parameters
        ----------
        alpha
            The level at which a term stays.
        keep
            Terms that are never dropped.

        Returns
        -------
        Results
            The reduced model. Its `path` lists the terms dropped.

        Examples
        --------
        >>> sdr.sir("y ~ x1 + x2 + x3", data).step().terms
        ['x1', 'x2']
        """
        design = self._training.design
        self._fit.sample.in_memory("step")

        def test(kept: list[int], candidates: list[int]) -> list[Test]:
            return self._with_terms(kept)._test_terms([kept.index(k)] for k in candidates)

        variables = [frozenset[object](term.product) for term in design.terms]
        alpha = check_positive("alpha", alpha, 1)
        kept, dropped = eliminate(variables, design.find(keep), test, alpha)
        index = own_index(design, (design.terms[k].label for k, _ in dropped), "dropped")
        path = test_frame([result for _, result in dropped], index)
        path = path if self._path is None else pd.concat([self._path, path])
        return replace(self._with_terms(kept), _path=path)

    @property
    def path(self) -> pd.DataFrame | None:
        """After `step`, the terms dropped, in order, each with its test at the time."""
        return None if self._path is None else self._path.copy()

    def bootstrap(self, n_resamples: int = 500, *, rng: Seed = None) -> Bootstrap:
        """Standard errors, intervals and angles for the directions, given the dimension.

        Only the span is identified, so each resample's basis is first rotated inside its own span
        to match the estimate. Rows are drawn within groups. Without `rng` the seed is fixed.

        Examples
        --------
        >>> boot = sdr.sir("y ~ x1 + x2 + x3", data).bootstrap(200, rng=1)
        >>> (boot.conf_int().loc["dir1", "lower"] > 0).to_dict()
        {'x1': True, 'x2': True, 'x3': False}
        """
        replicates = bootstrap(self._fit, self.dimension, Resampling(n_resamples, rng))
        return Bootstrap(self.standardized_directions, replicates)

    def diagnose(self) -> Diagnostics:
        """Check linearity, constant variance, skew, leverage, ties and the slice count.

        Only what the method assumes is checked, and only strong evidence is reported. A check that
        cannot run on these data is listed as skipped.

        Examples
        --------
        >>> sdr.sir("y ~ x1 + x2 + x3", data).diagnose()
        No problems found.
        """
        return diagnose(self._fit, self._training, self.dimension)
