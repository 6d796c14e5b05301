"""Label files: who did what, and when."""

import difflib
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from capture.errors import InputError
from service.domain.label_formats import REQUIRED_COLUMNS, label_rows
from service.domain.site import DEFAULT_CATEGORIES
from service.domain.tables import TableFile, TimeReader, name_key
from service.domain.tables import clean_name as clean_name

MAX_NAME_LENGTH = 100
_NAME_COLUMNS = ("activity", "subject", "goal", "object_state")
_OVERLAP_TOLERANCE_S = 0.05  # neighbours may share a frame, which then goes to the later one
_OVERRUN_S = (5.0, 30.0)
"""A row may run past its track by half the track's length, within these limits."""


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
    worker: int | None = None
    """Which of a video's workers it is about."""


def read_labels(
    path: Path,
    sequences: Collection[str] | None = None,
    activities: Collection[str] = (),
    *,
    fps: float | None = None,
) -> list[Label]:
    """Labels in order of sequence, worker and time. Given `sequences`, each row must name one.

    An activity takes the spelling that it has in `activities`, such as a model's, or else among
    the built-in ones. `fps` is for Label Studio's frame numbers.
    """
    rows = label_rows(TableFile(path), fps)
    if not rows:
        raise InputError(f"{path} holds no labels. Add one row for each activity.")
    clock = TimeReader(row[name] for _, row in rows for name in ("start_s", "end_s"))
    known = None if sequences is None else {clean_name(name): name for name in sequences}
    spelt = {
        column: _spellings([row.get(column, "") for _, row in rows], preferred)
        for column, preferred in (("activity", [*activities, *DEFAULT_CATEGORIES]), ("goal", []))
    }
    labels = []
    for number, row in rows:
        row |= {column: spellings[row.get(column, "")] for column, spellings in spelt.items()}
        try:
            labels.append(_label(number, row, clock, known))
        except ValueError as error:
            raise InputError(f"{path}, row {number}: {error}") from None
    for column in ("subject", "object_state"):
        _check_case(path, labels, column)
    return without_overlaps(path, labels)


def without_overlaps(path: Path, labels: Iterable[Label]) -> list[Label]:
    """Sorts labels, and gives a frame that two of them share to the later one."""
    ordered = sorted(labels, key=lambda label: (label.sequence, label.worker or 0, label.start_s))
    for index, (before, after) in enumerate(itertools.pairwise(ordered)):
        same = before.sequence == after.sequence and before.worker == after.worker
        if not same or after.start_s >= before.end_s:
            continue
        nested = after.start_s == before.start_s or after.end_s <= before.end_s
        if nested or after.start_s < before.end_s - _OVERLAP_TOLERANCE_S:
            remedy = (
                "A worker does one thing at a time: correct one of them."
                if before.subject == after.subject
                else "If they are two people in a video, give the number of each as `worker`."
            )
            raise InputError(
                f"{path}, row {after.row}: it starts at {after.start_s:g} s and overlaps row "
                f"{before.row}, which ends at {before.end_s:g} s. {remedy}"
            )
        ordered[index] = replace(before, end_s=after.start_s)
    return ordered


def check_within(path: Path, label: Label, first_s: float, last_s: float) -> None:
    """Refuses a label that lies outside its track or video, or runs far past it."""
    slack_s = min(max((last_s - first_s) / 2, _OVERRUN_S[0]), _OVERRUN_S[1])
    outside = label.start_s > last_s + 1 or label.end_s < first_s - 1
    if not outside and label.end_s <= last_s + slack_s:
        return
    remedy = "Give times in its own seconds."
    if label.end_s % 60 == 0 and label.end_s / 60 <= last_s + slack_s:
        minutes, seconds = divmod(int(label.end_s) // 60, 60)
        remedy = (
            f"A spreadsheet takes a typed {minutes}:{seconds:02} for hours and minutes. "
            f"If that was meant as minutes and seconds, write {label.end_s / 60:g}."
        )
    raise InputError(
        f"{path}, row {label.row}: {label.start_s:g} to {label.end_s:g} s "
        f"{'lies outside' if outside else 'runs far past'} {label.sequence}, which runs from "
        f"{first_s:g} to {last_s:g} s. {remedy}"
    )


def _spellings(names: Collection[str], preferred: Collection[str]) -> dict[str, str]:
    """One spelling for names that pages show alike, or else they would become several classes."""
    # Of a file's own spellings, `fit_bracket` is the name and `Fit bracket` how it is shown.
    own = sorted(set(names), key=lambda name: (not name.islower(), " " in name, name))
    chosen = {name_key(name): name for name in reversed([*preferred, *own])}
    exact = set(preferred) - DEFAULT_CATEGORIES.keys()
    return {name: name if name in exact else chosen[name_key(name)] for name in own}


def _label(
    number: int, row: Mapping[str, str], clock: TimeReader, known: Mapping[str, str] | None
) -> Label:
    for name in REQUIRED_COLUMNS:
        if not row[name]:
            raise ValueError(f"`{name}` is empty. Fill it in, or delete the row.")
    for name in _NAME_COLUMNS:
        if len(row.get(name, "")) > MAX_NAME_LENGTH:
            raise ValueError(f"`{name}` is over {MAX_NAME_LENGTH} characters. Shorten it.")
    start_s, end_s = (clock.seconds(name, row[name]) for name in ("start_s", "end_s"))
    if end_s <= start_s:
        raise ValueError(
            f"it ends at {row['end_s']}, which is not after its start at {row['start_s']}. "
            "Swap or correct the times."
        )
    sequence = row["sequence"] if known is None else _known_sequence(row["sequence"], known)
    subject, goal, state = (row.get(name) or None for name in _NAME_COLUMNS[1:])
    digits = name_key(row.get("worker", "")).removeprefix("worker").removesuffix(".0").strip()
    worker = int(digits) if digits.isdecimal() and len(digits) < 10 else None
    return Label(
        sequence, start_s, end_s, row["activity"], subject, goal, state, number, worker=worker
    )


def _known_sequence(name: str, known: Mapping[str, str]) -> str:
    """A file may be named with its suffix, and with the folders that held it."""
    file_name = name.replace("\\", "/").rpartition("/")[2]
    stem, _, suffix = file_name.rpartition(".")
    for spelling in (name, file_name, *([] if suffix.isdecimal() and len(suffix) != 3 else [stem])):
        if spelling in known:
            return known[spelling]
    # Spreadsheets drop the leading zeros of a name that looks like a number.
    if len(padded := [each for each in known if each.lstrip("0") == name]) == 1:
        return known[padded[0]]
    close = difflib.get_close_matches(name[:255], known, 1)
    hint = f"Did you mean {close[0]!r}?" if close else "Give the name of a track or of its video."
    raise ValueError(f"there is no track file or video called {name[:255]!r}. {hint}")


def _check_case(path: Path, labels: Iterable[Label], column: str) -> None:
    """`Ana` beside `ana` would silently make two subjects of one person."""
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
