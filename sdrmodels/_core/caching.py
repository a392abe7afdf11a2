"""What is computed on first use, and left out of pickles."""

from collections.abc import Callable, Hashable
from functools import cached_property, wraps
from typing import Any, Self, cast

_PREFIX = "_remembered_"


def remembered[F: Callable[..., Any]](method: F) -> F:
    """Like `cached_property`, for a method of a `Cached` class with hashable arguments."""
    name = _PREFIX + method.__name__

    @wraps(method)
    def recall(self: Cached, *args: Hashable) -> Any:
        known = vars(self).setdefault(name, {})
        if args not in known:
            known[args] = method(self, *args)
        return known[args]

    return cast(F, recall)


class Cached:
    @remembered
    def once[T](self, build: Callable[[Self], T]) -> T:
        """`build(self)`, made once. So each of a fit's tests keeps what it has worked out."""
        return build(self)

    def __getstate__(self) -> dict[str, Any]:
        def is_cache(name: str) -> bool:
            lazy = isinstance(getattr(type(self), name, None), cached_property)
            return lazy or name.startswith(_PREFIX)

        return {name: value for name, value in vars(self).items() if not is_cache(name)}


def keeping_last[A, T](compute: Callable[[A], T]) -> Callable[[A], T]:
    """Each pass over a small sample is handed the same block, whose result is then made once."""
    last: list[tuple[A, T]] = []

    def recall(argument: A) -> T:
        for known, result in last[:]:
            if known is argument:
                return result
        last[:] = [(argument, result := compute(argument))]
        return result

    return recall
