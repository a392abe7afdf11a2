"""Cells, grids and their plain text, in which the user's names stay as typed."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

WIDTH = 80
_LEAST_LABEL = 8  # the room that labels always get

_LATEX_WORDS = {
    "\\": "backslash",
    "^": "asciicircum",
    "~": "asciitilde",
    "<": "less",
    ">": "greater",
    "|": "bar",
    "`": "asciigrave",
}
_LATEX = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {character: f"\\text{word}{{}}" for character, word in _LATEX_WORDS.items()}
    | {"\n": " "}
)


@dataclass(frozen=True)
class Grid:
    """Formatted cells. The first column holds the labels."""

    title: str
    header: list[str]
    rows: list[list[str]]

    def lines(self) -> list[str]:
        rows = [[" ".join(cell.splitlines()) for cell in row] for row in [self.header, *self.rows]]
        widths = [max(map(width_of, column)) + 2 for column in list(zip(*rows, strict=True))[1:]]
        longest = max(_LEAST_LABEL, *(width_of(row[0]) for row in rows))
        spare = max(0, WIDTH - 1 - longest - sum(widths)) // max(len(widths), 1)
        widths = [width + min(spare, 5) for width in widths]
        room = max(WIDTH - 1 - sum(widths), _LEAST_LABEL)
        lines = [" " + self.title] if self.title else []
        for label, *cells in rows:
            if width_of(label) > room:
                lines.append(" " + label)
                label = ""
            line = " " + label + " " * (room - width_of(label))
            for cell, width in zip(cells, widths, strict=True):
                line += " " * (width - width_of(cell)) + cell
            lines.append(line.rstrip())
        return [line for line in lines if line]


def width_of(text: str) -> int:
    """In terminal cells: two for a Chinese character, none for a combining mark."""
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    marks = sum(unicodedata.category(character) in ("Mn", "Me") for character in text)
    return len(text) + wide - marks


def latex_text(text: str) -> str:
    return text.translate(_LATEX).replace("--", "-{}-")


def number(value: float, decimals: int = 3) -> str:
    if value != value:
        return ""
    if value and not 0.1**decimals <= abs(value) < 1e6:
        return f"{value:.2e}"
    return f"{value:.{decimals}f}"


def pvalue_text(value: float) -> str:
    if value != value:
        return ""
    return "<0.001" if value < 0.0005 else f"{value:.3f}"


def fact_lines(facts: Sequence[Sequence[str]]) -> list[str]:
    """Two facts a line, where they fit."""

    def cell(fact: Sequence[str], width: int) -> str:
        return fact[0] + " " * max(1, width - width_of(fact[0] + fact[1])) + fact[1]

    lines = []
    for k in range(0, len(facts), 2):
        pair = facts[k : k + 2]
        line = cell(pair[0], 34)
        if len(pair) == 2:
            line += "   " + cell(pair[1], WIDTH - 3 - width_of(line))
        if width_of(line) <= WIDTH:
            lines.append(line)
        else:
            lines += [cell(fact, 34) for fact in pair]
    return lines
