"""A summary as text, HTML, LaTeX or CSV, in which the user's names stay as typed."""

import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .._core.pickles import Versioned

if TYPE_CHECKING:
    from .tables import SummaryTable

WIDTH = 80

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
        longest = max(width_of(row[0]) for row in rows)
        spare = max(0, WIDTH - 1 - longest - sum(widths)) // max(len(widths), 1)
        widths = [width + min(spare, 5) for width in widths]
        room = max(WIDTH - 1 - sum(widths), 8)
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


class Summary(Versioned):
    """Prints as text and shows as HTML in a notebook.

    Examples
    --------
    >>> summary = sdr.sir("y ~ x1 + x2 + x3", data).summary()
    >>> summary.as_text().splitlines()[0].strip()
    'Sliced Inverse Regression Results'
    >>> len(summary.tables)
    3
    """

    def __init__(
        self,
        title: str,
        facts: Sequence[tuple[str, str]],
        grids: Sequence[Grid],
        notes: Sequence[str],
    ) -> None:
        self.title, self.notes = title, list(notes)
        self._facts, self._grids = list(facts), [grid for grid in grids if grid.rows]

    @property
    def tables(self) -> list["SummaryTable"]:
        """The parts, as statsmodels `SimpleTable`s."""
        from .tables import SummaryTable

        facts = Grid(self.title, [], [list(fact) for fact in self._facts])
        return [SummaryTable(grid) for grid in (facts, *self._grids)]

    def as_text(self) -> str:
        """Plain text, 80 columns wide."""
        lines = [self.title.center(WIDTH).rstrip(), "=" * WIDTH, *fact_lines(self._facts)]
        for grid in self._grids:
            lines += ["-" * WIDTH, *grid.lines()]
        lines.append("=" * WIDTH)
        for note in self.notes:
            lines += textwrap.wrap(note, WIDTH, subsequent_indent="  ", break_on_hyphens=False)
        return "\n".join(lines)

    def as_html(self) -> str:
        """HTML tables, with the notes as paragraphs."""
        from html import escape

        notes = (
            f'<p class="tex2jax_ignore mathjax_ignore">{escape(note)}</p>' for note in self.notes
        )
        return "\n".join([*(table.as_html() for table in self.tables), *notes])

    def as_latex(self) -> str:
        """LaTeX tabulars, which need the booktabs package."""
        tables = [table.as_latex_tabular() for table in self.tables]
        return "\n\n".join([*tables, *map(latex_text, self.notes)])

    def as_csv(self) -> str:
        """The tables one after another, without the notes."""
        return "\n".join(table.as_csv() for table in self.tables)

    __str__ = __repr__ = as_text
    _repr_html_ = as_html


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
