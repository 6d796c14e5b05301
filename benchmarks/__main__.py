"""Runs the named benchmarks, or all that have a page, one after another."""

import importlib
import subprocess
import sys

from benchmarks.page import ROOT, hardware

PAGES = ROOT / "docs" / "benchmarks"


def write_page(name: str) -> None:
    """A benchmark's docstring is the page's title and method; `measure()` gives its figures."""
    module = importlib.import_module(f"benchmarks.{name}")
    page = (
        f"# {(module.__doc__ or name).strip()}\n\n{module.measure().strip()}\n\n"
        f"Written by `python -m benchmarks {name}` on {hardware()}.\n"
    )
    (PAGES / f"{name}.md").write_text(page)
    print(page)


def main(names: list[str]) -> None:
    if len(names) == 1:
        write_page(names[0])
        return
    # A process each, so that one benchmark's threads and imports cannot slow the next.
    for name in names or sorted(page.stem for page in PAGES.glob("*.md")):
        subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
