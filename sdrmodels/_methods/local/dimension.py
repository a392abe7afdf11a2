"""The default dimension of the local methods."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..._core.errors import SDRError
from ..._core.hypothesis import ALPHA
from ..._fits.base import Fit
from ..._hypotheses.semiparametric.base import is_within_limits
from ..._inference.dimension import selector
from ..._inference.selectors.base import Choice
from ..._inference.selectors.tests import SequentialTests
from ..._inference.testing import USUAL_NULLS, dimension_test, dimension_tests
from ..._smoothing.index_model.estimation import gain_over
from ..._smoothing.index_model.radial import knot_count

_SECOND_LEVEL, _FALL = 0.01, 0.1  # set on the real data of tests/studies/prediction.py
# A further direction is worth cross-validating if it explains this share of what is left, and so
# many residual variances for each coefficient that it adds. One of noise explains one or two.
_SHARE, _BEYOND_CHANCE = 0.1, 3
_FOLDS = 5


class StrictTests(SequentialTests):
    """As a default, it asks 5% of the first direction, 1% of the second, 0.1% of the third, ...

    Tests that see every kind of curvature find ever fainter directions in real data, whose
    p-values rise slowly. Levels that fall cross them at much the same place in every sample.

    The tests are blind to a quick wave, and weak with few rows. So where the local fits seem to
    find one more direction, cross-validation may raise the dimension.
    """

    def serves(self, fit: Any) -> bool:
        return bool(fit.unrefined.has_tests)

    def by_default(self, fit: Fit, smoother: Any, options: Mapping[str, Any] | None) -> Choice:
        if options:
            return super().by_default(fit, smoother, options)
        dimension, testable = 0, dimension_test(fit).testable
        while dimension < testable:
            level = _SECOND_LEVEL * _FALL ** (dimension - 1) if dimension else ALPHA
            if dimension_tests(fit, most=dimension)[dimension].pvalue > level:
                break
            dimension += 1
        if _may_have_more(fit.unrefined, dimension):
            with suppress(SDRError):
                found = selector(fit, "cv")(fit.unrefined, smoother, {"folds": _FOLDS})
                if found.dimension > dimension:
                    return found
        last = dimension if options is None else max(dimension, USUAL_NULLS - 1)
        shown = self(fit, smoother, {"max_dimension": last})
        return shown._replace(dimension=dimension, how="tests at 5%, 1%, 0.1%, ...")


def _may_have_more(fit: Any, dimension: int) -> bool:
    """Whether a smooth on one more of the search's directions fits far better than the model."""
    models, wider = fit.index_models.pilot, dimension + 1
    if wider > fit.max_dimension or not is_within_limits(models, wider):
        return False
    model, targets = models.model(dimension), models.target_count(dimension)
    gain = -gain_over(model, models.estimate(wider)) / models.design_effect
    (rows,) = model.rows.sizes
    knots = knot_count(rows, wider) - (knot_count(rows, dimension) if dimension else 1)
    added = targets * knots + fit.whitened.rank - wider
    return bool(gain > max(_BEYOND_CHANCE * added, _SHARE * rows * targets))
