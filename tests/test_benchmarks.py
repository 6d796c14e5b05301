"""The benchmarks take too long to run here, but they must at least load."""

import importlib
import re

import pytest

from harness.paths import ROOT

MODULES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in (ROOT / "benchmarks").rglob("*.py")
)
PEERS = {"dynamax", "jax", "librosa", "pomegranate", "torch"}
"""Only `./run benchmarks` installs these."""


@pytest.mark.parametrize("name", MODULES)
def test_a_benchmark_imports(name):
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name not in PEERS:
            raise
        pytest.skip(f"needs {error.name}")


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [("tests", "benchmarks"), ("benchmarks", "tests"), ("harness", "tests|benchmarks")],
)
def test_tests_and_benchmarks_share_code_only_through_the_harness(folder, forbidden):
    use = re.compile(rf"""^\s*(from|import) ({forbidden})\b|["']({forbidden})/""", re.MULTILINE)
    files = (ROOT / folder).rglob("*.py")
    assert [path for path in files if use.search(path.read_text())] == []
