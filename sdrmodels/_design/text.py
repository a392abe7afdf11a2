"""Text that should not be the levels of a factor, and why."""

import re

from .._core.errors import SDRError
from .._core.matrix import Array
from .columns import Labels, label_of

_NUMBER_LIKE = re.compile(r"[\s<>=~$€£¥(+\-−]*[.,]?\d[\d.,'\s]*([eE][+-]?\d+)?[\s%$€£¥)-]*")
_PLAIN_NUMBER = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*")
_WITH_UNIT = re.compile(r"\s*-?\d[\d.,]*\s*[^\d\s]{1,8}")
# A bound or a range, such as "<=20", "20-50", "5+" or "10 to 19".
_INTERVAL = re.compile(r"\s*[<>≤≥].*\d.*|.*\d\s*\+\s*|.*\d[%\s]*([-–]|to)[\s$€£¥]*\d.*")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = r"\d{1,4}[-/]\d\d?[-/]\d{1,4}|\d\d?\.\d\d?\.\d{2,4}|\d{4}[-/]\d\d"
_DATE = re.compile(
    rf"\s*({_DAY}|\d\d?:\d\d|(\d\d?[- ]?)?{_MONTH}[-.,\d ]+)([T :][-+:.\d ]*[a-z]{{0,3}})?\s*",
    re.IGNORECASE,
)
_ARRAY = re.compile(r"\[[-+\d\s.,naife]+\]")
_NO_VALUE = {"n/a", "na", "nan", "null", "#n/a", "-", "--", ".", "?", "missing", "n.a.", "nd"}
# Up to this many values such as "10 mg" or "<20" are doses or bins; more are measurements.
_FEW_LEVELS = 15


def check_levels(labels: Labels, counts: Array, name: object, most: int, advice: str) -> None:
    """Refuse what `check_text` does, and more than `most` levels or one for every two rows."""
    check_text(labels, name)
    levels, n = len(counts), int(counts.sum())
    if levels > most or 3 < levels == n or levels > max(20, n / 2):
        _check_dates(list(map(label_of, labels.levels[:1000])), name)
        raise SDRError(
            f"{name} has {levels:,} different values in {n:,} rows, such as "
            f"{label_of(labels.levels[0])!r}; the limit is {most:,}, and one for every two rows. "
            f"{advice}"
        )


def check_text(labels: Labels, name: object) -> None:
    """Refuse text that is probably numbers, or one level typed in two ways."""
    if labels.declared:
        return
    levels = labels.levels
    if (
        levels
        and all(_ARRAY.fullmatch(level) for level in levels[:20])
        and len(levels) > _FEW_LEVELS
    ):
        raise SDRError(
            f"{name} holds arrays as text, such as {levels[0][:30]!r}. For a matrix, convert them. "
            "Dask makes such text unless its option dataframe.convert-string is False."
        )
    step = len(levels) // 1000 + 1
    sampled = [level for level in levels[::step] if level.strip().lower() not in _NO_VALUE]
    if are_numbers(sampled):
        _check_dates(sampled, name)
        raise _numbers_as_text([*levels, *labels.dropped], name)
    spellings: dict[str, str] = {}
    for level in levels:
        if spellings.setdefault(level.strip(), level) != level:
            raise SDRError(
                f"{name} has the levels {spellings[level.strip()]!r} and {level!r}, which differ "
                f"only in spaces. Strip them, or write C({name}) if they are distinct."
            )


def are_numbers(levels: list[str]) -> bool:
    if len(levels) <= _FEW_LEVELS and _are_bins(levels):
        return False
    if 2 * sum(bool(_NUMBER_LIKE.fullmatch(level)) for level in levels) > len(levels):
        return True
    one_unit = len({level[-1] for level in levels}) == 1 and all(map(_WITH_UNIT.fullmatch, levels))
    return one_unit and len(levels) > _FEW_LEVELS


def _are_bins(levels: list[str]) -> bool:
    """Mostly intervals, or counts with an open top. One "<0.5" among numbers is a measurement."""
    intervals = [level for level in levels if _INTERVAL.fullmatch(level)]
    counts = all(level.isdigit() for level in levels if level not in intervals)
    open_top = len(intervals) == 1 and bool(re.search(r"[>≥+]", intervals[0]))
    return 2 * len(intervals) >= len(levels) or (counts and open_top)


def _numbers_as_text(values: list[str], name: object) -> SDRError:
    """Blame a value that is no number at all, or else one in a form that pandas did not read."""
    stray = [value for value in values if not _NUMBER_LIKE.fullmatch(value)]
    odd = stray or [value for value in values if not _PLAIN_NUMBER.fullmatch(value)]
    cause, options = ".", "decimal=, thousands= and na_values="
    if 0 < 2 * len(stray) < len(values):
        cause = ", which is not a number. Is it a row of units, a total, or a missing value?"
        options = "skiprows= and na_values="
    return SDRError(
        f"{name} holds numbers as text, such as {(odd or values)[0]!r}{cause} Convert it (see "
        f"{options} of pandas.read_csv), or write C({name}) if it is a factor."
    )


def _check_dates(levels: list[str], name: object) -> None:
    dates = [level for level in levels if _DATE.fullmatch(level)]
    if 2 * len(dates) > len(levels):
        raise SDRError(
            f"{name} holds dates or times as text, such as {dates[0]!r}. Convert it with "
            "pandas.to_datetime and then to a number, such as days since the start, or leave it "
            "out."
        )
