"""Reads tables as people save them: CSV in any dialect or encoding, and Excel workbooks."""

import csv
import io
import itertools
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import datetime, time, timedelta
from pathlib import Path

import charset_normalizer

from capture.errors import InputError
from service.domain.spreadsheet import from_text

MAX_TABLE_BYTES = 64 << 20
_DELIMITERS = ",;\t|"
_HEADER_SEARCH_ROWS = 50
_WORKBOOK_COLUMNS = 200
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
"""What Excel and editors write, likeliest first. Other code pages look alike in a short file."""

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d{1,6}):)?(\d{1,6}):(\d\d?(?:[.,]\d+)?)")
_GROUPED = re.compile(r"[+-]?\d{1,3}(?P<mark>[ ,.'\u2019])\d{3}((?P=mark)\d{3})*([.,]\d+)?")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")

Row = tuple[int, dict[str, str]]
"""A row's number, as a spreadsheet counts it, and its text in each column that was asked for."""


class MissingColumns(InputError):
    """No row near the top of the file is the header that was asked for."""


class TableFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("rb") as file:
                self.content = file.read(MAX_TABLE_BYTES + 1)
        except OSError as error:
            raise InputError(f"Cannot open {path}: {error.strerror}. Check its name.") from None
        if len(self.content) > MAX_TABLE_BYTES:
            raise InputError(f"{path} is over {MAX_TABLE_BYTES >> 20} MiB, the limit for a table.")
        self._sheets = _workbook(path, self.content) if self.content[:4] == b"PK\3\4" else []
        self.text = "" if self._sheets else _text(path, self.content)
        self.preamble: list[list[str]] = []
        """The rows above the header that `rows` last found."""

    def rows(
        self,
        required: Sequence[str],
        optional: Sequence[str] = (),
        aliases: Mapping[str, str] | None = None,
    ) -> list[Row]:
        """The rows that are not blank. An alias stands for its column where that is absent."""
        missing = required
        for delimiter, cells in self._readings():
            try:
                self.preamble = []
                for row in itertools.islice(cells, _HEADER_SEARCH_ROWS):
                    header = _header(row, aliases or {})
                    if not (absent := [name for name in required if name not in header]):
                        columns = self._columns(header, [*required, *optional])
                        return list(self._body(cells, row, columns, delimiter))
                    missing = min(missing, absent, key=len)
                    self.preamble.append(row)
            except csv.Error:
                continue
        raise MissingColumns(
            f"{self.path} has no column named {', '.join(missing)}. It should be CSV or .xlsx, "
            f"with the header {','.join(required)}."
        )

    def _readings(self) -> Iterator[tuple[str | None, Iterator[list[str]]]]:
        """Each sheet of a workbook, or the text split at each delimiter."""
        for sheet in self._sheets:
            yield None, iter(sheet)
        for delimiter in _DELIMITERS if self.text else ():
            lines = io.StringIO(self.text, newline=None)
            yield delimiter, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)

    def _columns(self, header: Sequence[str], wanted: Sequence[str]) -> dict[str, int]:
        for name in wanted:
            if header.count(name) > 1:
                raise InputError(
                    f"{self.path} has two columns named `{name}`. Rename or delete one."
                )
        return {name: header.index(name) for name in wanted if name in header}

    def _body(
        self,
        cells: Iterable[list[str]],
        header: Sequence[str],
        columns: Mapping[str, int],
        delimiter: str | None,
    ) -> Iterator[Row]:
        number = len(self.preamble) + 1
        titles = {name: column_name(header[column]) for name, column in columns.items()}
        try:
            for number, row in enumerate(cells, len(self.preamble) + 2):
                if delimiter and any(cell.strip() for cell in row[len(header) :]):
                    raise InputError(
                        f"{self.path}, row {number} has more cells than the header. "
                        f"Put quotes round any cell that holds {delimiter!r}."
                    )
                raw = {name: row[at].strip() for name, at in columns.items() if at < len(row)}
                if delimiter and any("\n" in cell for cell in raw.values()):
                    raise csv.Error("a cell runs over several lines")
                texts = {name: clean_name(from_text(raw.get(name, ""))) for name in columns}
                # Neither a blank row nor the header again, as where two files were joined.
                if any(text and column_name(text) != titles[x] for x, text in texts.items()):
                    yield number, texts
        except csv.Error as error:
            raise InputError(
                f"{self.path}, near row {number}: {error}. Check its quotes."
            ) from None


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
) -> list[Row]:
    return TableFile(path).rows(required, optional, aliases)


def clean_name(text: str) -> str:
    """One spelling for text that looks the same: composed accents, single plain spaces."""
    visible = text.replace("\u200b", "").replace("\ufeff", "")
    return " ".join(unicodedata.normalize("NFC", visible).split())


def name_key(name: str) -> str:
    """The same for `pick_up` and for `Pick up`, which is how pages and reports show it."""
    return clean_name(name.replace("_", " ")).casefold()


def column_name(cell: str) -> str:
    """`Start (s)`, `start-s` and `START_S` all mean `start_s`."""
    return "_".join(re.findall(r"[^\W_]+", cell.casefold()))


class TimeReader:
    """Reads a table's times. Those that are unambiguous settle what `1,250` means."""

    def __init__(self, texts: Iterable[str]) -> None:
        marks = {
            found[1]
            for text in texts
            if not _AMBIGUOUS.fullmatch(text) and (found := re.search(r"([.,])\d+$", text))
        }
        self._decimal_mark = marks.pop() if len(marks) == 1 else None

    def seconds(self, column: str, text: str) -> float:
        """Raises `ValueError`, with a message for the user."""
        plain, mark = text.replace("\u2212", "-").removesuffix("s").strip(), self._decimal_mark
        if clock := _CLOCK.fullmatch(plain):
            hours, minutes = int(clock[1] or 0), int(clock[2])
            seconds = float(clock[3].replace(",", "."))
            if seconds < 60 and (clock[1] is None or minutes < 60):
                return round(3600 * hours + 60 * minutes + seconds, 9)
        if mark is None and "," in plain and _AMBIGUOUS.fullmatch(plain):
            decimal, whole = plain.replace(",", "."), plain.replace(",", "")
            raise ValueError(
                f"{column} is {text!r}, which could mean {float(decimal):g} or {whole}. "
                "Write times with a point and no thousands separator."
            )
        if (grouped := _GROUPED.fullmatch(plain)) and (
            not _AMBIGUOUS.fullmatch(plain) or mark not in (None, grouped["mark"])
        ):
            plain = plain.replace(grouped["mark"], "")
        if _NUMBER.fullmatch(plain):
            return float(plain.replace(",", "."))
        raise ValueError(f"{column} is {text[:40]!r}. Write seconds (83.5) or mm:ss (1:23.5).")


def _header(cells: Sequence[str], aliases: Mapping[str, str]) -> list[str]:
    names = list(map(column_name, cells))
    for alias, name in aliases.items():
        if name not in names:
            names = [name if each == alias else each for each in names]
    return names


def _text(path: Path, content: bytes) -> str:
    # The usual threshold refuses words as rich in accents as `créée`.
    readings = charset_normalizer.from_bytes(content, threshold=1, cp_isolation=_ENCODINGS)
    if not readings:
        raise InputError(f"{path} is not text that can be read. Save it as .xlsx or CSV UTF-8.")
    return str(min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding)))


def _workbook(path: Path, content: bytes) -> list[list[list[str]]]:
    import openpyxl

    try:
        file = io.BytesIO(content)
        if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_TABLE_BYTES:
            raise ValueError(f"it unpacks to over {MAX_TABLE_BYTES >> 20} MiB")
        with (
            warnings.catch_warnings(action="ignore"),  # about styles that it would not save
            closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            sheets = []
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs declare them wrongly
                rows = sheet.iter_rows(values_only=True)
                sheets.append([list(map(_cell, row[:_WORKBOOK_COLUMNS])) for row in rows])
            return sheets
    except Exception as error:  # zipfile, the XML parser and openpyxl raise a dozen kinds
        raise InputError(
            f"{path} is not a workbook that can be read ({error}). Save it as .xlsx or CSV."
        ) from None


def _cell(value: object) -> str:
    """A time of day or a duration becomes `hh:mm:ss`, as Excel would save it in CSV."""
    if isinstance(value, time):
        return value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    if isinstance(value, datetime):
        return value.isoformat(" ")
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else str(value)
