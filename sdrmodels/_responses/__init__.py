"""The kinds of response: how each is sliced, scored and predicted."""

from .._core.sample import Sample
from .base import Response
from .classes import Classes
from .numeric import Numeric
from .survival import Survival


def response_of(sample: Sample) -> Response:
    if sample.layout.censored:
        return Survival(sample)
    return Classes(sample) if sample.layout.classes else Numeric(sample)
