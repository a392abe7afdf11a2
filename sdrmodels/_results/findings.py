"""The diagnostic checks in words."""

import pandas as pd

from .._design.columns import listed
from .._design.training import Training
from .._fits.base import Fit
from .._inference.diagnostics import Check, Diagnosis
from .outputs import Diagnostics

_CURVED = (
    "That breaks the linearity condition, and can bias the directions or add a false one. "
    "Transform the predictors, pass a factor as groups=, reweight with elliptical_weights, or use "
    "mave or opg, which do not need it."
)
_PILES = {-1: "its minimum (a floor?)", 0: "one value", 1: "its maximum (a cap?)"}
UNEQUAL_SPREAD = (
    "The predictors' spread changes with the indices, so the constant-variance condition fails: "
    "save, directional, phd and the classical tests can find directions that are not there. "
    "The default tests of sir and iht, and mave, do not need it."
)


def high_leverage(training: Training, check: Check) -> str:
    return (
        f"High leverage (up to {check.size:.2f}) in the rows labelled "
        f"{listed(training.index[list(check.where)])}. "
        "Check them, and refit without them to see whether the directions hold."
    )


def diagnose(fit: Fit, training: Training, dimension: int) -> Diagnostics:
    fit.sample.in_memory("diagnose")
    diagnosis, columns = Diagnosis(fit, dimension), training.design.columns
    checks: dict[str, Check] = {}
    if fit.method.needs_linearity:
        checks |= {"linearity": diagnosis.linearity(), "curved pair": diagnosis.curved_pair()}
        checks["constant variance"] = diagnosis.constant_variance()
    checks |= {"skew": diagnosis.skew(), "leverage": diagnosis.leverage()}
    if fit.response.is_numeric:
        checks["ties"] = diagnosis.ties()
        if fit.slice_sizes is not None:
            checks["slice count"] = diagnosis.slice_count()

    def words(name: str, check: Check) -> str:
        where = check.where
        match name:
            case "linearity":
                return (
                    "The predictors are nonlinearly related to the indices, "
                    f"{columns[where[0]]} most. {_CURVED}"
                )
            case "curved pair":
                advice = "" if checks["linearity"].flagged else " " + _CURVED
                return f"{columns[where[0]]} is nonlinearly related to {columns[where[1]]}.{advice}"
            case "constant variance":
                return UNEQUAL_SPREAD
            case "skew":
                return (
                    "Skewed to the right, and much less so after log(): "
                    f"{listed(columns[j] for j in where)}."
                )
            case "leverage":
                return high_leverage(training, check)
            case "ties":
                value, names = _PILES[where[0]], training.design.responses
                response = names[where[1]] if len(names) > 1 else "the response"
                return (
                    f"{check.size:.0%} of {response} is tied at {value}. Slicing keeps ties "
                    "together, so its directions stay valid; predictions describe the response "
                    "as recorded."
                )
        return (
            f"The conclusion depends on the slice count: with slices={where[0]} the tests give "
            f"dimension {where[1]}, and the clear directions have trace correlation "
            f"{check.size:.2f} with these. Report both, or use cume."
        )

    index = pd.Index(list(checks), name="check")
    table = pd.DataFrame([check[:3] for check in checks.values()], index, Check._fields[:3])
    findings = [words(name, check) for name, check in checks.items() if check.flagged]
    skipped = {name: check.skipped for name, check in checks.items() if check.skipped}
    return Diagnostics(findings, table.assign(skipped=index.isin(skipped)), skipped)
