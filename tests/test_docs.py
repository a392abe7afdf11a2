import doctest
import inspect
import re

import pytest
from doc_pages import PAGES, ROOT, rendered

import sdrmodels as sdr
import sdrmodels.sklearn


def documented():
    """The public functions and classes, and the methods of the results."""
    found = {
        name: getattr(module, name) for module in (sdr, sdr.sklearn) for name in module.__all__
    }
    for kind in (sdr.Results, sdr.ComponentResults):
        found |= {
            one.__qualname__: one
            for name, one in inspect.getmembers(kind, inspect.isfunction)
            if name[0] != "_"
        }
    return found


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_shows_what_its_examples_print(page):
    text = page.read_text(encoding="utf-8")
    assert rendered(page)[0] == text
    for link in re.findall(r"\]\(([\w/.-]+\.(?:md|png))", text):
        assert (page.parent / link).exists()


@pytest.mark.parametrize("name", documented())
def test_docstring_examples(name):
    thing, names = documented()[name], rendered(ROOT / "docs" / "api.md")[1]
    test = doctest.DocTestParser().get_doctest(
        thing.__doc__, names | vars(sdr.sklearn), name, None, 0
    )
    assert test.examples or inspect.isclass(thing)
    assert doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test).failed == 0
