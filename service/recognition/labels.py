"""Label files, as people save them from spreadsheets."""

import csv
import difflib
import io
import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from capture.errors import InputError
from service.domain.spreadsheet import from_text

MAX_LABEL_BYTES = 64 << 20
MAX_NAME_LENGTH = 100
REQUIRED_COLUMNS = ("sequence", "start_s", "end_s", "activity")
_OPTIONAL_COLUMNS = ("subject", "goal", "object_state")
_NAME_COLUMNS = ("activity", *_OPTIONAL_COLUMNS)
_DELIMITERS = ",;\t|"
_HEADER_SEARCH_LINES = 50
_OVERLAP_TOLERANCE_S = 0.05  # neighbours may share a frame, which then goes to the later one

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d{1,6}):)?(\d{1,6}):(\d\d?(?:[.,]\d+)?)")
_GROUPED = re.compile(r"[+-]?\d{1,3}(?P<mark>[ ,.'\u2019])\d{3}((?P=mark)\d{3})*([.,]\d+)?")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True, slots=True)
class Label:
    sequence: str
    start_s: float
    end_s: float
    activity: str
    subject: str | None = None
    goal: str | None = None
    object_state: str | None = None
    row: int = field(default=0, compare=False)
    """Where it stands in its file, counted as a spreadsheet does."""
    fills_gap: bool = False
    """Nobody wrote it: it gives unlabelled time to the background class."""


def read_labels(path: Path, sequences: Collection[str] | None = None) -> list[Label]:
    """Labels in order of sequence and time. Given `sequences`, every row must name one of them."""
    rows = list(_rows(path))
    if not rows:
        raise InputError(f"{path} has a header but no labels. Add one row for each activity.")
    decimal_mark = _decimal_mark([row[name] for _, row in rows for name in ("start_s", "end_s")])
    known = None if sequences is None else {clean_name(name): name for name in sequences}
    labels = []
    for number, row in rows:
        try:
            labels.append(_label(number, row, decimal_mark, known))
        except ValueError as error:
            raise InputError(f"{path}, row {number}: {error}") from None
    labels.sort(key=lambda label: (label.sequence, label.start_s))
    _end_overlaps(path, labels)
    for column in _NAME_COLUMNS:
        _check_spellings(path, labels, column)
    return labels


def clean_name(text: str) -> str:
    """One spelling for text that looks the same: composed accents, single plain spaces."""
    visible = text.replace("\u200b", "").replace("\ufeff", "")
    return " ".join(unicodedata.normalize("NFC", visible).split())


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    text = _text(path)
    delimiter, header_row, header = _find_header(path, text)
    wanted = [name for name in REQUIRED_COLUMNS + _OPTIONAL_COLUMNS if name in header]
    for name in wanted:
        if header.count(name) > 1:
            raise InputError(f"{path} has two columns named `{name}`. Rename or delete one.")
    columns = {name: header.index(name) for name in wanted}
    number = 0
    try:
        for number, cells in enumerate(_cells(text, delimiter), 1):
            if number <= header_row:
                continue
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(
                    f"{path}, row {number} has more cells than the header. "
                    f"Put quotes round any cell that holds {delimiter!r}."
                )
            cells += [""] * (len(header) - len(cells))
            row = {
                name: clean_name(from_text(cells[column].strip()))
                for name, column in columns.items()
            }
            repeats_header = _header([row[x] for x in REQUIRED_COLUMNS]) == [*REQUIRED_COLUMNS]
            if any(row.values()) and not repeats_header:
                if any("\n" in cells[column].strip() for column in columns.values()):
                    raise csv.Error("a cell runs over several lines")
                yield number, row
    except csv.Error as error:
        raise InputError(f"{path}, near row {number}: {error}. Check its quotes.") from None


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_LABEL_BYTES + 1)
        if len(content) > MAX_LABEL_BYTES:
            raise InputError(f"{path} is over {MAX_LABEL_BYTES >> 20} MiB, the limit for labels.")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}. Name a label file.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None


def _cells(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)


def _header(cells: Sequence[str]) -> list[str]:
    """`Start (s)`, `start-s` and `START_S` all mean `start_s`."""
    names = ["_".join(re.findall(r"[^\W_]+", cell.casefold())) for cell in cells]
    if "sequence" in names:
        return names
    # So that the output of `analyze`, once corrected, is a label file.
    return ["sequence" if name == "source" else name for name in names]


def _find_header(path: Path, text: str) -> tuple[str, int, list[str]]:
    missing: Sequence[str] = REQUIRED_COLUMNS
    for delimiter in _DELIMITERS:
        try:
            top = itertools.islice(_cells(text, delimiter), _HEADER_SEARCH_LINES)
            for number, cells in enumerate(top, 1):
                header = _header(cells)
                absent = [name for name in REQUIRED_COLUMNS if name not in header]
                if not absent:
                    return delimiter, number, header
                missing = min(missing, absent, key=len)
        except csv.Error:
            continue
    raise InputError(
        f"{path} has no column named {', '.join(missing)}. A label file is UTF-8 CSV with "
        f"the header {','.join(REQUIRED_COLUMNS)}."
    )


def _decimal_mark(times: list[str]) -> str | None:
    """The mark that the file's unambiguous times use, which settles what `1,250` means."""
    marks = {
        found[1]
        for time in times
        if not _AMBIGUOUS.fullmatch(time) and (found := re.search(r"([.,])\d+$", time))
    }
    return marks.pop() if len(marks) == 1 else None


def _seconds(column: str, text: str, decimal_mark: str | None) -> float:
    plain = text.replace("\u2212", "-").removesuffix("s").strip()
    if clock := _CLOCK.fullmatch(plain):
        hours, minutes, seconds = int(clock[1] or 0), int(clock[2]), clock[3].replace(",", ".")
        if float(seconds) < 60 and (clock[1] is None or minutes < 60):
            return round(3600 * hours + 60 * minutes + float(seconds), 9)
    if decimal_mark is None and "," in plain and _AMBIGUOUS.fullmatch(plain):
        raise ValueError(
            f"{column} is {text!r}, which could mean {float(plain.replace(',', '.')):g} or "
            f"{plain.replace(',', '')}. Write times with a point and no thousands separator."
        )
    if (grouped := _GROUPED.fullmatch(plain)) and (
        not _AMBIGUOUS.fullmatch(plain) or decimal_mark not in (None, grouped["mark"])
    ):
        plain = plain.replace(grouped["mark"], "")
    if _NUMBER.fullmatch(plain):
        return float(plain.replace(",", "."))
    raise ValueError(f"{column} is {text[:40]!r}. Write seconds (83.5) or mm:ss (1:23.5).")


def _label(
    number: int, row: dict[str, str], decimal_mark: str | None, known: dict[str, str] | None
) -> Label:
    for name in REQUIRED_COLUMNS:
        if not row[name]:
            raise ValueError(f"`{name}` is empty. Fill it in, or delete the row.")
    for name in _NAME_COLUMNS:
        if len(row.get(name, "")) > MAX_NAME_LENGTH:
            raise ValueError(f"`{name}` is over {MAX_NAME_LENGTH} characters. Shorten it.")
    start_s = _seconds("start_s", row["start_s"], decimal_mark)
    end_s = _seconds("end_s", row["end_s"], decimal_mark)
    if end_s <= start_s:
        raise ValueError(
            f"it ends at {row['end_s']}, which is not after its start at {row['start_s']}. "
            "Swap or correct the times."
        )
    sequence = row["sequence"] if known is None else _known_sequence(row["sequence"], known)
    subject, goal, object_state = (row.get(name) or None for name in _OPTIONAL_COLUMNS)
    return Label(sequence, start_s, end_s, row["activity"], subject, goal, object_state, number)


def _known_sequence(name: str, known: dict[str, str]) -> str:
    for stem in (name, name.removesuffix(".npz")):
        if stem in known:
            return known[stem]
    # Spreadsheets drop the leading zeros of a name that looks like a number.
    if len(padded := [stem for stem in known if stem.lstrip("0") == name]) == 1:
        return known[padded[0]]
    close = difflib.get_close_matches(name[:255], known, 1)
    hint = f"Did you mean {close[0]!r}?" if close else "Give a track file's name without .npz."
    raise ValueError(f"there is no track file for the sequence {name[:255]!r}. {hint}")


def _end_overlaps(path: Path, labels: list[Label]) -> None:
    for index, (before, after) in enumerate(itertools.pairwise(labels)):
        if before.sequence != after.sequence or after.start_s >= before.end_s:
            continue
        nested = after.start_s == before.start_s or after.end_s <= before.end_s
        if nested or after.start_s < before.end_s - _OVERLAP_TOLERANCE_S:
            raise InputError(
                f"{path}, row {after.row}: it starts at {after.start_s:g} s and overlaps row "
                f"{before.row}, which ends at {before.end_s:g} s. "
                "A worker does one thing at a time: correct one of them."
            )
        labels[index] = replace(before, end_s=after.start_s)


def _check_spellings(path: Path, labels: list[Label], column: str) -> None:
    """`Walk` beside `walk` would silently become two classes, and one person two subjects."""
    spellings: dict[str, dict[str, int]] = defaultdict(dict)
    for label in labels:
        if name := getattr(label, column):
            spellings[name.casefold()].setdefault(name, label.row)
    for found in spellings.values():
        if len(found) > 1:
            (first, first_row), (second, row) = list(found.items())[:2]
            raise InputError(
                f"{path}, row {row}: the {column} {second!r} differs only in case from "
                f"{first!r} in row {first_row}. Spell them alike, or give them different names."
            )
