"""What the methods on powers of the response share."""

from ..._core.errors import check_count

MAX_POWERS = 8


def check_moments(moments: int) -> None:
    check_count("moments", moments, 1, MAX_POWERS)


def moment_subspace(moments: int) -> str:
    if moments == 1:
        return "the central mean subspace"
    return f"the subspace of the first {moments} conditional moments"
