"""Text that reads the same but is stored differently."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from .errors import warn


def composed(label: Any) -> Any:
    """Text in Unicode's composed form, in which an accented letter has one spelling."""
    return unicodedata.normalize("NFC", label) if isinstance(label, str) else label


def one_spelling(labels: Iterable[Any]) -> dict[Any, Any]:
    """By composed form: the data's own spelling, or the composed one if they have several."""
    found: dict[Any, Any] = {}
    for label in labels:
        key = composed(label)
        if found.setdefault(key, label) != label:
            found[key] = key
    return found


def warn_of_twins(levels: Sequence[Any], name: object, advice: str = "") -> None:
    """Levels such as 'Tea' and 'tea' are more often one than two, as 'AA' and 'Aa' are."""
    seen: dict[str, str] = {}
    for level in levels:
        if isinstance(level, str):
            key = " ".join(unicodedata.normalize("NFKC", level).casefold().split())
            if seen.setdefault(key, level) != level:
                warn(
                    f"{name} has the levels {seen[key]!r} and {level!r}, which differ only in case "
                    f"or spacing. They are kept apart: recode them if they are one.{advice}"
                )
                return
