"""Permutation tests of coordinates, for signals that rest on too few rows for the robust law."""

from collections.abc import Sequence

import numpy as np

from .chisq import Test
from .coordinate_tests import Probe, adjust, unexplained
from .covariance_tests import Part
from .matrix import Array
from .resampling import Resampling, permutation_pvalue, usual_count


def permuted_coordinate_tests(
    parts: Sequence[Part],
    probes: Sequence[Sequence[Probe]],
    rare: Sequence[bool],
    strata: list[Array],
    resampling: Resampling,
) -> list[Test]:
    """Permute the targets' residuals on all the predictors (ter Braak 1992), for all tests at once.

    Two rows share a slice too often to be evidence, but their ranks can be. So a `rare` term is
    also tested on the response's normal scores, and the two statistics are combined.
    """
    n = sum(map(len, strata))
    # A group's part holds that group's rows, in their original order.
    members = [np.sort(rows) for rows in strata] if len(parts) > 1 else [np.arange(n)]
    place = np.empty(n, np.intp)
    for rows in members:
        place[rows] = np.arange(len(rows))
    each = [_Statistics(part, own) for part, own in zip(parts, probes, strict=True)]
    observed = sum(one.observed for one in each)
    resampled = [
        sum(one.permuted(place[order[rows]]) for one, rows in zip(each, members, strict=True))
        for order in resampling.draws(strata, usual_count(n), replace=False)
    ]
    statistics = np.array([observed, *resampled])
    ranked = not parts[0].rows.layout.classes
    tests = []
    for k, few in enumerate(rare):
        pvalue = _combined_pvalue(statistics[:, k, : 2 if few and ranked else 1])
        tests.append(Test(statistics[0, k, 0], sum(one.df[k] for one in each), pvalue))
    return tests


def _combined_pvalue(statistics: Array) -> float:
    """Tippett's combination of the columns, of which the first row is observed."""
    ordered = np.sort(statistics, axis=0)
    below = [
        one.searchsorted(own * (1 - 1e-9) - 1e-12)
        for one, own in zip(ordered.T, statistics.T, strict=True)
    ]
    extremity = np.max(below, axis=0)
    return float(permutation_pvalue(extremity[0], extremity[1:]))


class _Statistics:
    """For one part: by probe, the statistic on the targets and the one on the normal scores."""

    def __init__(self, part: Part, probes: Sequence[Probe]) -> None:
        block, adjusted = part.rows.in_memory("A permutation test").rows, adjust(part, probes)
        z, errors, radius = unexplained(part.targets, part.cross, block)
        n, self.probes, self.count = len(z), probes, errors.shape[1]
        features = [one.residuals(z, errors, radius)[1] for one in adjusted]
        self.stops = np.cumsum([one.shape[1] for one in features])[:-1]
        self.features = block.weigh(np.hstack(features)) / np.sqrt(n)
        scores = np.column_stack([_normal_scores(column) for column in block.y.T])
        scores -= block.w @ scores / n
        slopes = z.T @ block.weigh(scores) / n
        self.errors = np.ascontiguousarray(np.hstack([errors, scores - z @ slopes]))
        self.errors *= np.sqrt(n / max(n - part.rows.p - part.means_fitted, 1))
        blocks = [one.probe.combine(one.block.reshape(1, -1)) for one in adjusted]
        self.df = [probe.df or found.size for probe, found in zip(probes, blocks, strict=True)]
        on_targets = [np.vdot(found, found) for found in blocks]
        on_scores = [np.square(probe.tested.T @ slopes).sum() for probe in probes]
        self.observed = n * np.column_stack([on_targets, on_scores])

    def permuted(self, order: Array) -> Array:
        products = np.split(self.errors.take(order, axis=0).T @ self.features, self.stops, axis=1)
        found = []
        for probe, own in zip(self.probes, products, strict=True):
            targets = probe.combine(own[: self.count].reshape(1, -1), inflate=True)
            scores = own[self.count :, : probe.tested.shape[1]]
            found.append((np.vdot(targets, targets), np.vdot(scores, scores)))
        return np.array(found)


def _normal_scores(values: Array) -> Array:
    from scipy.special import ndtri

    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ndtri((counts.cumsum() - counts / 2) / len(values))[which]
