"""Permutation tests of coordinates, for signals that rest on too few rows for the robust law."""

from collections.abc import Sequence

import numpy as np

from .chisq import Test
from .coordinate_tests import Adjusted, Probe, adjust, fitted_count, off, unexplained
from .covariance_tests import Part
from .matrix import Array
from .resampling import Resampling, permutation_pvalue
from .sample import Block


def permuted_coordinate_tests(
    parts: Sequence[Part],
    probes: Sequence[Sequence[Probe]],
    rare: Sequence[bool],
    strata: list[Array],
    resampling: Resampling,
) -> list[Test]:
    """Permute the targets' residuals on the kept predictors (Freedman and Lane)."""
    n = sum(map(len, strata))
    # A group's part holds that group's rows, in their original order.
    members = [np.sort(rows) for rows in strata] if len(parts) > 1 else [np.arange(n)]
    place = np.empty(n, np.intp)
    for rows in members:
        place[rows] = np.arange(len(rows))
    blocks = [part.rows.in_memory("A permutation test").rows for part in parts]
    adjusted = [adjust(part, each) for part, each in zip(parts, probes, strict=True)]
    tests = []
    for k, is_rare in enumerate(rare):
        terms = [
            _Statistic(part, block, each[k], is_rare)
            for part, block, each in zip(parts, blocks, adjusted, strict=True)
        ]
        observed = sum(term.value(slice(None)) for term in terms)
        draws = resampling.draws(strata, 999 if n <= 10**4 else 199, replace=False)
        resampled = [
            sum(t.ratio * t.value(place[order[rows]]) for t, rows in zip(terms, members, strict=True))
            for order in draws
        ]
        pvalue = _combined_pvalue(np.array([observed, *resampled]))
        tests.append(Test(np.ravel(observed)[0], sum(term.df for term in terms), pvalue))
    return tests


def _combined_pvalue(statistics: Array) -> float:
    """Tippett's combination of the columns, of which the first row is observed."""
    ordered = np.sort(statistics, axis=0)
    below = [one.searchsorted(own * (1 - 1e-9)) for one, own in zip(ordered.T, statistics.T, strict=True)]
    extremity = np.max(below, axis=0)
    return float(permutation_pvalue(extremity[0], extremity[1:]))


class _Statistic:
    def __init__(self, part: Part, block: Block, adjusted: Adjusted, rare: bool) -> None:
        self.probe = probe = adjusted.probe
        z, errors, radius = unexplained(part.targets, part.cross, block)
        targets, features, _ = adjusted.residuals(z, errors, radius)
        self.targets, self.features = np.ascontiguousarray(targets), block.weigh(features)
        self.ratio = len(z) / (len(z) - fitted_count(part, probe))
        self.df = probe.df or probe.combine(adjusted.block.reshape(1, -1)).size
        self.scores = None
        if rare and not part.rows.layout.classes:
            # Two rows share a slice too often to be evidence; their ranks can be.
            scores = np.column_stack([_normal_scores(column) for column in block.y.T])
            scores -= block.w @ scores / len(z)
            scores -= z @ off(probe.tested, z.T @ block.weigh(scores) / len(z))
            self.scores = scores

    def value(self, order: Array | slice) -> Array:
        block = self.probe.combine((self.targets[order].T @ self.features).reshape(1, -1))
        totals = [np.vdot(block, block)]
        if self.scores is not None:
            u = self.features[:, : self.probe.tested.shape[1]]
            totals.append(np.square(self.scores[order].T @ u).sum())
        return np.array(totals) / len(self.features)


def _normal_scores(values: Array) -> Array:
    from scipy.special import ndtri

    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(ndtri((counts.cumsum() - counts / 2) / len(values))[which])
