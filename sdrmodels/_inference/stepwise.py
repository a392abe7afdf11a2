"""Backward elimination of whole terms."""

from collections.abc import Callable, Collection, Sequence

from .._core.hypothesis import TestResult
from .._core.progress import progress


def eliminate(
    needed_by: Sequence[Collection[int]],
    protected: Collection[int],
    test: Callable[[list[int], list[int]], list[TestResult]],
    alpha: float,
) -> tuple[list[int], list[tuple[int, TestResult]]]:
    """The terms kept, and those dropped with their tests. One term always stays.

    `test(kept, candidates)` tests each candidate in the model with the kept terms. A term is no
    candidate while one that it is `needed_by` is kept.
    """
    kept, path = list(range(len(needed_by))), []
    for _ in progress(range(len(kept) - 1), len(kept) - 1, "terms dropped"):
        present = set(kept)
        candidates = [k for k in kept if k not in protected and present.isdisjoint(needed_by[k])]
        if not candidates:
            break
        tests = zip(candidates, test(kept, candidates), strict=True)
        weakest, result = max(tests, key=lambda pair: (pair[1].pvalue, -pair[1].statistic))
        if result.pvalue <= alpha:
            break
        kept.remove(weakest)
        path.append((weakest, result))
    return kept, path
