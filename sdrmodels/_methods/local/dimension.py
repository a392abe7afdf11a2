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
from ..._inference.selectors.tests import SequentialTests, has_signal
from ..._inference.testing import USUAL_NULLS
from ..._smoothing.index_model.estimation import gain_over
from ..._smoothing.index_model.radial import knot_count

# On the real data of tests/studies/prediction.py, 5% is less steady and 0.1% predicts worse.
_LEVEL = 0.01
# A further direction is worth cross-validating if it explains this share of what is left, and so
# many residual variances for each coefficient that it adds. One of noise explains one or two.
_SHARE, _BEYOND_CHANCE = 0.1, 3
_FOLDS = 5


class StrictTests(SequentialTests):
    """As a default, it asks 1% of each direction after the first.

    Tests that see every kind of curvature find faint directions in real data, which at 5% come and
    go from one sample to the next.

    The tests are blind to a quick wave, and weak with few rows. So where the local fits seem to
    find one more direction, cross-validation may raise the dimension.
    """

    def serves(self, fit: Any) -> bool:
        return bool(fit.unrefined.has_tests)

    def by_default(self, fit: Fit, smoother: Any, options: Mapping[str, Any] | None) -> Choice:
        if options:
            return super().by_default(fit, smoother, options)
        least = 1 if options is None else USUAL_NULLS
        signal = has_signal(fit)
        tested = self(fit, smoother, {"alpha": _LEVEL if signal else ALPHA}, least)
        dimension = max(tested.dimension, int(signal))
        if _may_have_more(fit.unrefined, dimension):
            with suppress(SDRError):
                found = selector(fit, "cv")(fit.unrefined, smoother, {"folds": _FOLDS})
                if found.dimension > dimension:
                    return found
        return tested._replace(dimension=dimension)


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
