"""A pickle records the version that wrote it, and no other version loads it.

Pickles name `check_version` by this module's path, so neither may be renamed.
"""

import sys
from typing import Any, Self

from .errors import SDRError

UNRECORDED = "0.2.0 or earlier"


def _version() -> str:
    return str(sys.modules["sdrmodels"].__version__)


def check_version(written_by: str) -> None:
    if written_by != _version():
        raise SDRError(
            f"This pickle was written by sdrmodels {written_by}, and this is {_version()}. A "
            "pickle is for the version that wrote it: fit again, or install that version."
        )


class Stamp:
    """Unpickles as a check of the version, before what follows it in the pickle is read."""

    def __reduce__(self) -> tuple[Any, ...]:
        return check_version, (_version(),)


def _blank(stamp: None, kind: type) -> Any:
    return object.__new__(kind)


class Versioned:
    """A base for what users keep. Its constructor must take arguments."""

    def __new__(cls, *args: Any, **options: Any) -> Self:
        # Only a pickle without a stamp makes one from nothing.
        if not args and not options:
            check_version(UNRECORDED)
        return super().__new__(cls)

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank, (Stamp(), type(self)), self.__getstate__()
