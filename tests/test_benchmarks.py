"""The benchmarks take too long to run here, but they must at least load."""

import importlib
import pkgutil

import pytest

import benchmarks

PEERS = {"dynamax", "jax", "librosa", "pomegranate", "torch"}
"""Only `./run benchmarks` installs these."""


@pytest.mark.parametrize("name", [each.name for each in pkgutil.iter_modules(benchmarks.__path__)])
def test_a_benchmark_imports(name):
    try:
        importlib.import_module(f"benchmarks.{name}")
    except ModuleNotFoundError as error:
        if error.name not in PEERS:
            raise
        pytest.skip(f"needs {error.name}")
