"""Testing and dropping terms, which the user names."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from .._core.errors import SDRError, check_count, check_positive
from .._core.hypothesis import TestResult
from .._core.resampling import Resampling
from .._design.design import Design
from .._inference.stepwise import eliminate
from .._inference.testing import coordinate_test, joint_test, test_columns
from .analysis import Analysis
from .frames import named_for, own_index, test_frame

type TermNames = str | Iterable[Any]


def test_coordinates(
    analysis: Analysis,
    sets: list[list[int]] | None,
    dimension: int | None,
    kind: str | None,
    joint: bool,
    resampling: Resampling,
) -> pd.DataFrame:
    """Of these sets of terms, or of each term."""
    fit, design = analysis.fit, analysis.design
    by_default = (sets, dimension, kind, resampling) == (None, None, None, Resampling())
    sets = sets or [[k] for k in range(len(design.terms))]
    coordinate_test(fit, kind)
    if dimension is not None:
        check_count("dimension", dimension, 1, fit.max_dimension)
    if joint:
        if dimension is None:
            raise SDRError("joint=True tests the terms and a dimension together: give dimension=.")
        tests = [joint_test(fit, kind)(one, dimension) for one in analysis.hypotheses(sets)]
    elif by_default:
        tests = analysis.term_tests
    else:
        tests = analysis.test_terms(sets, dimension, kind, resampling)
    names = [" + ".join(design.terms[k].label for k in terms) for terms in sets]
    label = (joint_test if joint else coordinate_test)(fit, kind).name
    return test_frame(tests, own_index(design, names, "term"), label)


def term_sets(
    design: Design, drop: TermNames | None, keep: TermNames | None
) -> list[list[int]] | None:
    if drop is not None and keep is not None:
        raise SDRError("Give drop= or keep=, not both.")
    if drop is not None:
        terms = design.find(drop)
    elif keep is not None:
        terms = sorted(set(range(len(design.terms))) - set(design.find(keep)))
    else:
        return None
    if not terms:
        raise SDRError("That leaves no term to test.")
    return [terms]


def step(analysis: Analysis, alpha: float, keep: TermNames) -> Analysis:
    design = analysis.design
    analysis.fit.sample.in_memory("step")
    if analysis.fit.method.smooths:
        raise SDRError("step would break up the columns that smooth= joins. To select, use keep=.")
    kinds = [] if analysis.path is None else analysis.path.attrs["method"].split(", then ")

    def test(kept: list[int], candidates: list[int]) -> list[TestResult]:
        reduced = _with_terms(analysis, kept)
        kinds.append(coordinate_test(reduced.fit).name)
        return reduced.test_terms([kept.index(k)] for k in candidates)

    alpha = check_positive("alpha", alpha, 1)
    kept, dropped = eliminate(design.needed_by(), design.find(keep), test, alpha)
    index = own_index(design, (design.terms[k].label for k, _ in dropped), "dropped")
    path = pd.DataFrame(test_columns([result for _, result in dropped]), index)
    path = path if analysis.path is None else pd.concat([analysis.path, path])
    path = named_for(", then ".join(dict.fromkeys(kinds)), path)
    return replace(_with_terms(analysis, kept), path=path)


def _with_terms(analysis: Analysis, kept: list[int]) -> Analysis:
    if len(kept) == len(analysis.design.terms):
        return analysis
    design, columns = analysis.design.only(kept)
    sample = analysis.fit.sample.in_memory("step").columns(columns)
    fit = analysis.fit.method.fit(sample)
    given = None if analysis.given is None else fit.attainable(analysis.given)
    training = replace(analysis.training, design=design, sample=sample)
    return replace(analysis, fitted=fit, training=training, given=given)
