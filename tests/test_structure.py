"""The layers, the imports and the extras."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import sdrmodels as sdr
from sdrmodels._fits.base import Fit

ROOT = Path(sdr.__file__).parent
# Each may import from those before it.
ON_ARRAYS = [
    *("_core", "_smoothing", "_responses", "_sampling"),
    *("_fits", "_hypotheses", "_inference", "_methods"),
]
MAY_IMPORT = {layer: set(ON_ARRAYS[:k]) for k, layer in enumerate(ON_ARRAYS)} | {
    "_design": {"_core"},
    "_report": {"_core"},
    "_results": {*ON_ARRAYS, "_design", "_report"},
    "_api": {*ON_ARRAYS, "_design", "_results"},
    "sklearn": set(ON_ARRAYS),
}
MODULES = {path.relative_to(ROOT).with_suffix("").parts: path for path in ROOT.rglob("*.py")}


def imported(module):
    """The package's modules and the libraries that it imports, even lazily or only for types."""
    own, libraries = set(), set()
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = (*module[: -node.level], *(node.module or "").split("."))
            base = tuple(filter(None, base))
            for alias in node.names:
                candidates = (*base, alias.name), base, (*base, "__init__")
                own.add(next(one for one in candidates if one in MODULES))
        elif isinstance(node, ast.ImportFrom | ast.Import):
            names = [node.module] if hasattr(node, "module") else [one.name for one in node.names]
            libraries.update(name.split(".")[0] for name in names)
    return own, libraries


def test_every_folder_is_a_layer():
    assert {module[0] for module in MODULES if len(module) > 1} == set(MAY_IMPORT)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_from_those_below(layer):
    own, libraries = zip(*(imported(one) for one in MODULES if one[0] == layer), strict=True)
    layers, libraries = {module[0] for module in set().union(*own)}, set().union(*libraries)
    assert layers - {layer} <= MAY_IMPORT[layer]
    assert "sdrmodels" not in libraries
    assert ("formulaic" in libraries) == (layer == "_design")
    assert "pandas" not in libraries or layer not in ON_ARRAYS


def test_no_import_cycle():
    graph = {module: imported(module)[0] for module in MODULES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_fits_are_shallow_and_results_is_one_class():
    def depth(kind):
        return 1 + max(map(depth, kind.__subclasses__()), default=0)

    assert depth(Fit) <= 3
    assert {name for name in dir(sdr.Results) if name[0] != "_"} <= vars(sdr.Results).keys()


def test_only_the_kinds_of_response_ask_which_kind_it_is():
    asking = {
        module[0]
        for module, path in MODULES.items()
        if module[0] in ON_ARRAYS and "layout.classes" in path.read_text(encoding="utf-8")
    }
    assert asking == {"_responses"}


def run(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_nothing_slow_is_imported_at_start():
    loaded = set(run("import sys, sdrmodels; print(*sys.modules)").stdout.split())
    assert "sdrmodels" in loaded
    assert not loaded & {"scipy.stats", "statsmodels", "matplotlib", "sklearn", "dask", "tqdm"}


@pytest.mark.parametrize(
    ("module", "call", "extra"),
    [
        ("sklearn", "import sdrmodels.sklearn", "sklearn"),
        ("sklearn", "sdr.sparse_sir('y ~ x', data)", "sklearn"),
        ("matplotlib", "sdr.sir('y ~ x', data).plot()", "plot"),
    ],
)
def test_a_missing_extra_is_named(module, call, extra):
    setup = (
        f"import sys; sys.modules['{module}'] = None; import sdrmodels as sdr; data = "
        "dict(x=range(50), y=range(50))"
    )
    message = run(f"{setup}; {call}").stderr.splitlines()[-1]
    assert message.startswith("ImportError")
    assert f"'{extra}' extra" in message
