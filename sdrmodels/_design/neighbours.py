"""Which columns a roughness penalty takes as neighbours."""

import numpy as np

from .._core.channels import spectra_among
from .._core.errors import SDRError
from .design import Design
from .encoding import Factor

_LEAST_RUN = 3  # columns, for a second difference


def runs_of(design: Design) -> tuple[tuple[int, ...], ...]:
    """Numbered columns up to each gap, and each other matrix; or with neither, all the columns."""
    for variable, coding in design.codings.items():
        if isinstance(coding, Factor):
            raise SDRError(
                f"smooth= is for ordered, evenly spaced columns, and {variable} is a factor. Leave "
                "it out of the formula."
            )
    spectra = spectra_among(design.columns, _LEAST_RUN)
    runs = [run for one in spectra for run in np.split(one.columns, one.gaps)]
    numbered = {j for run in runs for j in run.tolist()}
    spans = (span for span in design.term_columns() if len(span) >= _LEAST_RUN)
    runs += [span for span in spans if numbered.isdisjoint(span.tolist())]
    return tuple(tuple(run.tolist()) for run in runs)
