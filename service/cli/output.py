"""Prints rows of results as a table, as JSON, as JSON lines or as CSV."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from capture.errors import InputError
from capture.files import replace_file

if TYPE_CHECKING:
    from pydantic import BaseModel


class Format(StrEnum):
    table = "table"
    json = "json"
    jsonl = "jsonl"
    csv = "csv"


SUFFIX_FORMATS = {
    ".csv": Format.csv,
    ".jsonl": Format.jsonl,
    ".json": Format.json,
    ".txt": Format.table,
    "": Format.table,
}
# In JSON and CSV, but too wide for a terminal.
LEFT_OUT_OF_TABLES = {"id", "start", "end"}


def check_output(path: Path | None, inputs: Iterable[str | Path | None]) -> None:
    """Refuses a bad destination before the long work, not after it."""
    if path is None:
        return
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist. Create it, or name another.")
    if any(given and os.path.realpath(given) == os.path.realpath(path) for given in inputs):
        raise InputError(f"{path} is also an input. Name another file to write.")
    if not path.exists():
        check_folder(path.parent)
    elif not os.access(path, os.W_OK):
        raise InputError(f"{path} is read-only. Name another file to write.")


def check_row_file(
    path: Path | None, format_: Format | None, inputs: Iterable[str | Path | None]
) -> None:
    """Rows must not pass for a workbook, or replace a recording when `-o` lacks its own name."""
    check_output(path, inputs)
    if path is None or path.suffix.lower() in SUFFIX_FORMATS:
        return
    if format_ is None or path.is_file():
        raise InputError(
            f"Results are text, which {path} does not seem to be. Name a .json, .jsonl or .txt "
            f"file, or {path.stem}.csv for a spreadsheet."
        )


def check_folder(folder: Path) -> None:
    """Makes the folder if need be, and tries writing in it."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder to write in.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Nothing can be written in {folder}: {error.strerror}. Name another folder."
        ) from None


def write_rows(
    rows: "Sequence[BaseModel]",
    shape: "type[BaseModel]",
    format_: Format | None,
    path: Path | None = None,
) -> None:
    """Without a format, a file's suffix chooses one."""
    from service.domain.spreadsheet import BYTE_ORDER_MARK, event_csv

    format_ = format_ or SUFFIX_FORMATS[path.suffix.lower() if path else ""]
    if format_ is Format.csv:
        chunks = event_csv(rows, shape)
    elif format_ is Format.json:
        chunks = iter(["[", ",\n".join(row.model_dump_json() for row in rows), "]\n"])
    elif format_ is Format.jsonl:
        chunks = (row.model_dump_json() + "\n" for row in rows)
    else:
        chunks = _table(rows, shape)
    if path is None:
        sys.stdout.writelines(chunks)
        # Now, while Typer can still take a closed pipe quietly.
        sys.stdout.flush()
        return
    text = "".join(chunks)
    # Excel needs the mark to read names in other scripts; programs are better off without.
    mark = BYTE_ORDER_MARK if format_ is Format.csv and not text.isascii() else ""
    try:
        replace_file(path, (mark + text).encode(errors="backslashreplace"))
    except OSError as error:
        kept = " The earlier file is unchanged." * path.is_file()
        raise InputError(
            f"Cannot write {path}: {error.strerror}.{kept} Choose another place."
        ) from None


def _table(rows: "Sequence[BaseModel]", shape: "type[BaseModel]") -> Iterator[str]:
    """Padded by hand: Rich's own table takes a millisecond a row."""
    from rich.cells import cell_len

    if "worker" in shape.model_fields:
        # Events come in the order in which they ended; people read one worker at a time.
        rows = sorted(rows, key=attrgetter("source", "worker", "start_s"))
    columns = []
    for name in shape.model_fields:
        values = [getattr(row, name) for row in rows]
        if name in LEFT_OUT_OF_TABLES or (rows and all(value is None for value in values)):
            continue
        cells = [name, *map(_cell, values)]
        width = max(map(cell_len, cells))
        numeric = bool(rows) and isinstance(values[0], int | float)
        padded = ((cell, " " * (width - cell_len(cell))) for cell in cells)
        columns.append([pad + cell if numeric else cell + pad for cell, pad in padded])
    return ("  ".join(line).rstrip() + "\n" for line in zip(*columns, strict=True))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    text = "" if value is None else str(value)
    return text if text.isprintable() else repr(text)
