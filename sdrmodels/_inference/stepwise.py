"""Backward elimination of whole terms."""

from collections.abc import Callable, Collection, Sequence

from .._core.hypothesis import TestResult
from .._core.progress import progress


def eliminate(
    variables: Sequence[frozenset[object]],
    protected: Collection[int],
    test: Callable[[list[int], list[int]], list[TestResult]],
    alpha: float,
) -> tuple[list[int], list[tuple[int, TestResult]]]:
    """The terms kept, and those dropped with their tests. One term always stays.

    `test(kept, candidates)` tests each candidate in the model with the kept terms. A term is no
    candidate while an interaction contains it.
    """
    kept, path = list(range(len(variables))), []
    for _ in progress(range(len(kept) - 1), len(kept) - 1, "terms dropped"):
        interactions = [variables[k] for k in kept if len(variables[k]) > 1]
        candidates = [
            k
            for k in kept
            if k not in protected and not any(variables[k] < other for other in interactions)
        ]
        if not candidates:
            break
        tests = zip(candidates, test(kept, candidates), strict=True)
        weakest, result = max(tests, key=lambda pair: (pair[1].pvalue, -pair[1].statistic))
        if result.pvalue <= alpha:
            break
        kept.remove(weakest)
        path.append((weakest, result))
    return kept, path
