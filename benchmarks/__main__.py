"""Runs the named benchmarks, or all of them, and writes their pages and the index."""

import argparse
import ast
import importlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.page import ROOT, hardware, table
from capture.cores import usable_cores

PAGES = ROOT / "docs" / "benchmarks"
UNTIMED = (
    *("long_replay", "recognition", "cad120", "cad120_spliced", "default_model", "kills"),
    *(
        "crew_accuracy",
        "goals_simulated",
        "fuzzing",
        "long_day",
        "posture",
        "footage",
        "real_motion",
        "delivery",
    ),
)
"""These report no speed, so they may share the machine. The longest come first."""
INTRODUCTION = """\
# Benchmarks

Each page gives its method, its peers and its figures. One command installs the peers in an
environment of their own and rewrites every page, or those that are named:

```sh
./run benchmarks
```

It takes 45 minutes on two cores, and the machine should be otherwise idle. The public data
sets and recordings are not in this repository. `WORKFACE_BENCHMARK_DATA` names the folder that
holds them as `tracks/`, `recordings/` and `footage/`, in [Workface's formats](../formats.md).
"""


def titles() -> dict[str, str]:
    """A benchmark is a module with `measure()`. Its docstring is the page's title and method."""
    found = {}
    for path in sorted(Path(__file__).parent.glob("*.py")):
        module = ast.parse(path.read_text())
        if any(getattr(node, "name", None) == "measure" for node in module.body):
            found[path.stem] = (ast.get_docstring(module) or path.stem).splitlines()[0]
    return found


def write_page(name: str) -> None:
    module = importlib.import_module(f"benchmarks.{name}")
    page = (
        f"# {module.__doc__.strip()}\n\n{module.measure().strip()}\n\n"
        f"Written by `./run benchmarks {name}` on {hardware()}.\n"
    )
    (PAGES / f"{name}.md").write_text(page)
    print(page)


def write_index() -> None:
    rows = [
        [f"[`{name}`]({name}.md)", title]
        for name, title in titles().items()
        if (PAGES / f"{name}.md").exists()
    ]
    (PAGES / "README.md").write_text(f"{INTRODUCTION}\n{table(['page', 'measures'], rows)}\n")


def fails(name: str) -> bool:
    """A process each, so that one benchmark's threads and imports cannot slow the next."""
    return subprocess.run([sys.executable, "-m", "benchmarks", name], check=False).returncode != 0


def main() -> None:
    known, parser = titles(), argparse.ArgumentParser("./run benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    names = parser.parse_args().names or list(known)
    if strangers := [name for name in names if name not in known]:
        parser.error(f"there is no benchmark {strangers[0]}. Choose from {', '.join(known)}.")
    if len(names) == 1:
        write_page(names[0])
        write_index()
        return
    untimed = [name for name in UNTIMED if name in names]
    # One more than the cores, since the longest mostly waits.
    with ThreadPoolExecutor(usable_cores() + 1) as pool:
        failed = [name for name, bad in zip(untimed, pool.map(fails, untimed), strict=True) if bad]
    failed += [name for name in names if name not in untimed and fails(name)]
    if failed:
        sys.exit(f"These failed, and their pages are as they were: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
