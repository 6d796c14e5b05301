import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hmm_core
from hmm_core import factored

MANUAL = Path(__file__).parents[2] / "docs" / "hmm_core.md"


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "\n".join(re.findall(r"```pycon\n(.*?)```", MANUAL.read_text(), re.DOTALL))
    examples = doctest.DocTestParser().get_doctest(text, {}, MANUAL.name, None, 0)
    result = doctest.DocTestRunner().run(examples)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("package", [hmm_core, factored])
def test_every_public_function_and_model_has_an_example_that_runs(package):
    for name in package.__all__:
        public = getattr(package, name)
        if inspect.isclass(public) and (
            issubclass(public, tuple | Exception) or inspect.isabstract(public)
        ):
            continue
        names = {each: getattr(p, each) for p in (hmm_core, factored) for each in p.__all__}
        runner = doctest.DocTestRunner()
        for example in doctest.DocTestFinder().find(public, globs=names | {"np": np}):
            runner.run(example)
        assert runner.tries and not runner.failures, name


def test_every_public_name_exists_and_is_in_the_manual():
    text = MANUAL.read_text()
    for name in hmm_core.__all__:
        assert getattr(hmm_core, name).__name__ == name
        assert re.search(rf"\b{name}\b", text), name


def test_importing_the_package_loads_no_compiler():
    program = "import sys, hmm_core; assert not {'numba', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True, cwd=MANUAL.parents[1])
