"""The layers, the imports and the extras."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import sdrmodels as sdr

ROOT = Path(sdr.__file__).parent
MAY_IMPORT = {
    "_core": set(),
    "_methods": {"_core"},
    "_inference": {"_core", "_methods"},
    "_design": {"_core"},
    "_report": {"_core"},
    "_results": {"_core", "_methods", "_inference", "_design", "_report"},
    "_api": {"_core", "_methods", "_inference", "_design", "_results"},
    "sklearn": {"_core", "_methods", "_inference"},
}


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_from_those_below(layer):
    layers, libraries = set(), set()
    for path in (ROOT / layer).glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level != 1:
                (layers if node.level else libraries).add(node.module.split(".")[0])
            elif isinstance(node, ast.Import):
                libraries.update(alias.name.split(".")[0] for alias in node.names)
    assert layers <= MAY_IMPORT[layer]
    assert ("formulaic" in libraries) == (layer == "_design")
    assert "pandas" not in libraries or layer not in ("_core", "_methods", "_inference")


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
