"""Runs the named benchmarks, or all of them, and writes their pages and the index."""

import argparse
import ast
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.page import ROOT, hardware, table
from capture.cores import usable_cores

HERE, PAGES = Path(__file__).parent, ROOT / "docs" / "benchmarks"
UNTIMED = (
    *("default_model", "recognition", "cad120", "cad120_spliced", "endurance", "crew_accuracy"),
    *("few_labels", "goal_order", "footage", "goals_simulated", "posture", "audit", "real_motion"),
)
"""These report no speed, so they may share the machine. The longest come first."""
INTRODUCTION = """\
# Benchmarks

`./run benchmarks` installs the peers in an environment of their own and rewrites every page, or
those that are named. Pages of speed come first and need an idle machine; the others then share it.
`WORKFACE_BENCHMARK_DATA` names the folder of public `tracks/`, `recordings/` and `footage/`, in
[Workface's formats](../formats.md), which are not in this repository. If
`WORKFACE_BENCHMARK_CACHE` names a folder, trained models are kept there and not trained again.
"""
_MEASURE = """
import importlib, pathlib, sys
figures = importlib.import_module(sys.argv[1]).measure()
pathlib.Path(sys.argv[2]).write_text(figures.strip())
"""


def parsed(module: str) -> ast.Module:
    path = HERE.joinpath(*module.split("."))
    return ast.parse(
        (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text()
    )


def sections(name: str) -> list[str]:
    """A page is a module with `measure()`, or a package that lists such modules in `SECTIONS`.

    Each one's docstring is its title and method.
    """
    for node in parsed(name).body:
        match node:
            case ast.FunctionDef(name="measure"):
                return [name]
            case ast.Assign(targets=[ast.Name(id="SECTIONS")]):
                return [f"{name}.{each}" for each in ast.literal_eval(node.value)]
    return []


def all_pages() -> list[str]:
    paths = (*HERE.glob("[!_]*.py"), *(each.parent for each in HERE.glob("*/__init__.py")))
    return sorted(path.stem for path in paths if sections(path.stem))


def measure(module: str) -> tuple[str, float] | None:
    """Return the figures and the seconds taken. A process each, so that none slows the next."""
    started = time.monotonic()
    with tempfile.NamedTemporaryFile("r") as figures:
        command = [sys.executable, "-c", _MEASURE, f"benchmarks.{module}", figures.name]
        if subprocess.run(command, check=False).returncode:
            return None
        seconds, text = time.monotonic() - started, figures.read()
    print(f"{module}, {seconds:.0f} s:\n\n{text}\n", flush=True)
    return text, seconds


def write_pages(names: list[str], at_once: int) -> list[str]:
    """Return the names of those that failed."""
    failed = []
    with ThreadPoolExecutor(at_once) as pool:
        jobs = {name: {m: pool.submit(measure, m) for m in sections(name)} for name in names}
        for name, running in jobs.items():
            results = {module: job.result() for module, job in running.items()}
            if not all(results.values()):
                failed.append(name)
                continue
            parts = [f"# {ast.get_docstring(parsed(name))}"]
            for module, (figures, _) in results.items():
                parts += [f"## {ast.get_docstring(parsed(module))}"] * (module != name) + [figures]
            seconds = sum(taken for _, taken in results.values())
            parts.append(
                f"Written by `./run benchmarks {name}` in {seconds:.0f} s on {hardware()}."
            )
            (PAGES / f"{name}.md").write_text("\n\n".join(parts) + "\n")
    return failed


def write_index() -> None:
    rows = [
        [f"[`{name}`]({name}.md)", ast.get_docstring(parsed(name)).splitlines()[0]]
        for name in all_pages()
        if (PAGES / f"{name}.md").exists()
    ]
    (PAGES / "README.md").write_text(f"{INTRODUCTION}\n{table(['page', 'measures'], rows)}\n")


def main() -> None:
    known, parser = all_pages(), argparse.ArgumentParser("./run benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    parser.add_argument("--speed", action="store_true", help="only the pages of speed")
    arguments = parser.parse_args()
    names = arguments.names or known
    if strangers := [name for name in names if name not in known]:
        parser.error(f"there is no benchmark {strangers[0]}. Choose from {', '.join(known)}.")
    failed = write_pages([name for name in names if name not in UNTIMED], 1)
    if not arguments.speed:
        # One more than the cores, since some mostly wait.
        failed += write_pages([name for name in UNTIMED if name in names], usable_cores() + 1)
    write_index()
    if failed:
        sys.exit(f"These failed, and their pages are as they were: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
