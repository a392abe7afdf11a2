"""Runs the examples in the manual. As a script, rewrites their output and pictures.

A `text` block straight after an example is what it prints, and a picture what it draws.
"""

import contextlib
import io
import re
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(
    r"(?P<start>```(?:python\n(?P<code>.*?)"
    r"|sh\npip install \. && python -c '(?P<line>[^\n]*)'\n)```\n)"
    r"(?:\n```text\n(?P<output>.*?)```\n)?(?P<picture>\n!\[[^]]*\]\((?P<path>[^)]*)\))?",
    re.DOTALL,
)


def rendered(page, save=False):
    """The page with its examples' present output, and the names that they define."""
    from matplotlib import pyplot

    names = {"__name__": "example"}

    def run(match):
        printed, layout = io.StringIO(), ("display.width", 100, "display.max_columns", 20)
        with contextlib.redirect_stdout(printed), pd.option_context(*layout):
            exec(match["code"] or match["line"], names)
        if match["picture"]:
            assert pyplot.get_fignums()
            if save:
                pyplot.savefig(page.parent / match["path"], dpi=80)
        pyplot.close("all")
        text = re.sub(r" +\n", "\n", printed.getvalue())
        return (
            match["start"] + (f"\n```text\n{text}```\n" if text else "") + (match["picture"] or "")
        )

    return EXAMPLE.sub(run, page.read_text(encoding="utf-8")), names


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(rendered(page, save=True)[0], encoding="utf-8")
