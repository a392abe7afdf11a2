"""Sliced inverse regression (Li 1991), with the coordinate tests of Cook (2004)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from .._core.chisq import QuadraticForm, Test, chi2_test, weighted_chi2_test
from .._core.covariance_tests import rank_form, sliced_rank_cumulants
from .._core.errors import SDRError
from .._core.matrix import Array
from .._core.sample import Sample
from .._core.sliced_cumulants import Indicators
from .._core.subspace import off
from .base import LINEARITY, About, Hypothesis
from .sliced import SlicedFit, SlicedMethod

SYMMETRIC = "dependence that is symmetric about the mean, such as y = x^2: try directional or mave"


@dataclass(frozen=True)
class SIR(SlicedMethod):
    @property
    def about(self) -> About:
        return About(
            "sir", "Sliced Inverse Regression", "the central subspace", LINEARITY, SYMMETRIC
        )

    def fit(self, sample: Sample) -> "SIRFit":
        return SIRFit(self, sample)


class SIRFit(SlicedFit):
    dimension_kinds = coordinate_kinds = ("robust", "classical", "permutation")
    nulls_at_once = 4

    def referred(self, forms: Iterable[QuadraticForm]) -> list[Test]:
        return [form.test() for form in forms]

    def dimension_forms(self, nulls: Sequence[int]) -> list[QuadraticForm]:
        if len(self.sample.layout.groups) > 1:
            return super().dimension_forms(nulls)
        (slices,) = self.groups
        left, _, right = np.linalg.svd(self.kernel)
        root = np.sqrt(slices.shares)[:, None]
        removed = np.hstack([root, root * slices.table @ right.T])
        scores = [Indicators(slices.shares, removed[:, : m + 1]) for m in nulls]
        cumulants = sliced_rank_cumulants(self.whitened.rows(left), nulls, scores, 1)
        return [
            QuadraticForm(self.tail(m), self.dimension_df(m), *found)
            for m, found in zip(nulls, cumulants, strict=True)
        ]

    def classical_dimension_test(self, null: int) -> Test:
        tail = rank_form(self.parts, null).statistic if self.separate else self.tail(null)
        return chi2_test(tail * self.effective_n / self.sample.n, self.dimension_df(null))

    def classical_coordinate_test(self, columns: Array, dimension: int | None) -> Test:
        if dimension is not None and len(self.parts) > 1:
            raise SDRError("With groups, only the robust test of coordinates takes a dimension.")
        statistic, weights = 0.0, []
        for part in self.parts:
            tested = part.own(self.constraints(columns))
            kept = off(tested, part.cross)
            full, reduced = (
                np.linalg.eigvalsh(k.T @ k)[::-1][:dimension] for k in (part.cross, kept)
            )
            statistic += self.effective_n * part.share * max(full.sum() - reduced.sum(), 0)
            weights.append(1 - full)
        return weighted_chi2_test(statistic, np.concatenate(weights), len(columns))

    def joint_test(self, hypothesis: Hypothesis, dimension: int, kind: str) -> Test:
        if kind != "robust":
            raise SDRError("The joint test is robust for sir, and robust or classical for ire.")
        (form,) = self.coordinate_forms([hypothesis], None)
        kept = np.setdiff1d(np.flatnonzero(~self.aliased), hypothesis.columns)
        if dimension < min(len(kept), self.max_dimension):
            rows = self.sample.in_memory("The joint test").columns(kept)
            reduced = SIR(self.method.slices, self.method.pooled).fit(rows)
            form += reduced.dimension_forms([dimension])[0]
        return form.test()

    def permuted_tails(self, nulls: Sequence[int], draws: Iterable[Array]) -> Array:
        """Without refitting: only the covariances with the permuted directions change."""
        if self.sample.layout.weighted or len(self.sample.layout.groups) > 1:
            return super().permuted_tails(nulls, draws)
        rows, c = self.local_rows.rows, self.kernel.shape[1]
        basis = self.tested_vectors
        z = rows.x @ basis
        fixed = np.hstack([self.parts[0].targets(rows), z[:, : max(nulls)]])
        fixed = np.ascontiguousarray(fixed) / len(z)
        moved = np.empty_like(fixed)

        def products_with(order: Array) -> Array:
            # Moving the few fixed columns the other way costs less than moving z.
            moved[order] = fixed
            return moved.T @ z

        kernel, remaining, tails = basis.T @ self.kernel, iter(draws), []
        while batch := list(map(products_with, islice(remaining, 200))):
            products, by_null = np.array(batch), []
            for m in nulls:
                overlap = products[:, c : c + m, m:]
                rest = products[:, :c, m:] - kernel[:m].T @ overlap
                # Whiten again, by Woodbury's identity.
                shared = overlap @ rest.mT
                residual = np.eye(m) * (1 + 1e-12) - overlap @ overlap.mT
                gram = kernel[:m].T @ kernel[:m] + rest @ rest.mT
                gram += shared.mT @ np.linalg.solve(residual, shared)
                by_null.append(np.linalg.eigvalsh(gram)[:, : c - m].sum(axis=1))
            tails.append(np.column_stack(by_null))
        return np.asarray(len(z) * np.vstack(tails))
