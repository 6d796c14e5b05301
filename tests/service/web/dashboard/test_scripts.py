"""Lints the page's JavaScript."""

import json
import os
import subprocess

from deno import find_deno_bin

from harness.paths import ROOT


def test_the_scripts_pass_the_linter_and_use_only_names_that_exist(page):
    command = [find_deno_bin(), "lint", "--json", "--rules-include=no-undef", ROOT / "service"]
    quiet = os.environ | {"DENO_NO_UPDATE_CHECK": "1"}
    report = json.loads(subprocess.run(command, env=quiet, capture_output=True).stdout)

    def is_a_browser_global(finding):
        """The linter knows only its own runtime's globals, so the browser is asked."""
        name = finding["message"].split()[0]
        exists = name == "Plotly" or page.evaluate("(name) => name in window", name)
        return finding["code"] == "no-undef" and exists

    assert report["checked_files"]
    assert not report["errors"] + [
        f"{each['filename']}:{each['range']['start']['line']}: {each['message']}"
        for each in report["diagnostics"]
        if not is_a_browser_global(each)
    ]
