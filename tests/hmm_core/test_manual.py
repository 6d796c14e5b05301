import doctest
import re
import subprocess
import sys
from pathlib import Path

import hmm_core
from hmm_core import decoding, online

MANUAL = Path(__file__).parents[2] / "docs" / "hmm_core.md"


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "\n".join(re.findall(r"```pycon\n(.*?)```", MANUAL.read_text(), re.DOTALL))
    examples = doctest.DocTestParser().get_doctest(text, {}, MANUAL.name, None, 0)
    results = [doctest.DocTestRunner().run(examples), *map(doctest.testmod, [decoding, online])]
    assert all(result.attempted and not result.failed for result in results)


def test_every_public_name_exists_and_is_in_the_manual():
    text = MANUAL.read_text()
    for name in hmm_core.__all__:
        assert getattr(hmm_core, name).__name__ == name
        assert re.search(rf"\b{name}\b", text), name


def test_importing_the_package_loads_no_compiler():
    program = "import sys, hmm_core; assert not {'numba', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True, cwd=MANUAL.parents[1])
