"""Teach's tracks and labels: an ordinary folder of track files and an ordinary label file."""

import functools
import tempfile
import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import TypeVar

from capture.errors import InputError
from capture.skeleton.tracks import Track, read_track
from service.domain.files import write_private
from service.domain.spreadsheet import BYTE_ORDER_MARK, table_csv
from service.recognition.dataset import labels_of_tracks
from service.recognition.labels import Label, clean_name, read_labels

FOLDER = "teach"
"""In the data folder."""
MAX_TRACKS = 1000
MAX_NAME_BYTES = 200
_COLUMNS = ("sequence", "start_s", "end_s", "activity", "subject", "goal", "object_state")
_IN_ORDER = attrgetter("sequence", "start_s")

Read = TypeVar("Read")


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.tracks_folder = folder / "tracks"
        self.labels_path = folder / "labels.csv"
        self._editing = threading.Lock()
        self._cached_labels: tuple[tuple[int, ...], list[Label]] = (), []
        """The label file's `_version` and content, since a long session's takes long to read."""

    def track_paths(self) -> dict[str, Path]:
        return {path.stem: path for path in sorted(self.tracks_folder.glob("*.npz"))}

    def track_path(self, name: str) -> Path:
        if path := self.track_paths().get(name):
            return path
        raise InputError(f"There is no track called {name!r}. Reload the page.")

    def track(self, name: str) -> Track:
        path = self.track_path(name)
        return _track(path, path.stat().st_mtime_ns)

    def lengths_s(self) -> dict[str, float]:
        paths = self.track_paths()
        return {name: _length_s(path, path.stat().st_mtime_ns) for name, path in paths.items()}

    def add_track(self, given_name: str, content: bytes) -> str:
        name = clean_name(given_name)
        usable = name.isprintable() and Path(name).name == name and not name.startswith(".")
        if not usable or not 0 < len(name.encode()) <= MAX_NAME_BYTES:
            raise InputError("That cannot be a track's name. Rename the file.")
        _read_bytes(f"{name}.npz", content, read_track)
        with self._editing:
            paths = self.track_paths()
            if name in paths and paths[name].read_bytes() != content:
                raise InputError(f"Another track is already called {name!r}. Rename the file.")
            if len(paths) >= MAX_TRACKS:
                raise InputError(f"Teach holds {MAX_TRACKS} tracks at most. Delete some.")
            write_private(self.tracks_folder / f"{name}.npz", content)
        return name

    def delete_track(self, name: str) -> None:
        with self._editing:
            path = self.track_path(name)
            self._replace({name}, [])
            path.unlink()

    def labels(self) -> list[Label]:
        cached, version = self._cached_labels, _version(self.labels_path)
        if cached[0] != version:
            cached = self._cached_labels = version, read_labels(self.labels_path) if version else []
        return cached[1]

    def add_labels(self, content: bytes, activities: Collection[str] = ()) -> None:
        """A label file's rows take the place of the labels of the tracks that they name."""
        with self._editing:
            known = self.track_paths()
            added = _read_bytes(
                "The label file",
                content,
                lambda path: labels_of_tracks(path, known, self.track, activities),
            )
            self._replace({label.sequence for label in added}, added)

    def relabel(self, name: str, start_s: float, end_s: float, new: Sequence[Label]) -> list[Label]:
        """Replaces one stretch of a track's labels, so that two pages can work on one track."""
        with self._editing:
            self.track_path(name)
            own = [label for label in self.labels() if label.sequence == name]
            # Training splits by subject, and a track is one person.
            subject = own[0].subject if own else None
            kept = [
                *(replace(each, end_s=min(each.end_s, start_s)) for each in own),
                *(replace(each, start_s=max(each.start_s, end_s)) for each in own),
                *(replace(each, subject=subject) for each in new),
            ]
            own = _joined(label for label in kept if label.end_s > label.start_s)
            self._replace({name}, own)
        return own

    def _replace(self, tracks: Collection[str], new: Sequence[Label]) -> None:
        labels = [label for label in self.labels() if label.sequence not in tracks]
        if new:
            # Through the reader, which refuses what it could not read back, and mends spellings.
            spelt = list(dict.fromkeys(label.activity for label in labels))
            others = {(e.subject, e.object_state): e for e in labels}.values()
            content = label_file([*new, *others])
            checked = _read_bytes(
                "The label file", content, functools.partial(read_labels, activities=spelt)
            )
            beside = {label.sequence for label in others}
            labels += [label for label in checked if label.sequence not in beside]
        if not labels:
            self.labels_path.unlink(missing_ok=True)
            return
        write_private(self.labels_path, label_file(labels))
        self._cached_labels = _version(self.labels_path), sorted(labels, key=_IN_ORDER)


def _version(path: Path) -> tuple[int, ...]:
    """Empty if there is no such file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return ()
    return status.st_ino, status.st_mtime_ns, status.st_size


def label_file(labels: Iterable[Label]) -> bytes:
    rows = map(attrgetter(*_COLUMNS), sorted(labels, key=_IN_ORDER))
    return (BYTE_ORDER_MARK + "".join(table_csv(_COLUMNS, rows))).encode()


def _joined(labels: Iterable[Label]) -> list[Label]:
    """Neighbours that say the same are one stay, or training would learn too short a duration."""
    joined: list[Label] = []
    for label in sorted(labels, key=lambda each: each.start_s):
        last = joined[-1] if joined else None
        if last and replace(last, start_s=last.end_s, end_s=label.end_s) == label:
            joined[-1] = replace(last, end_s=label.end_s)
        else:
            joined.append(label)
    return joined


def _read_bytes(shown_name: str, content: bytes, read: Callable[[Path], Read]) -> Read:
    """Runs a file's own reader on bytes, so that nothing is kept that it would refuse."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "upload")
        path.write_bytes(content)
        try:
            return read(path)
        except InputError as error:
            raise InputError(str(error).replace(str(path), shown_name)) from None


@functools.lru_cache(maxsize=1)
def _track(path: Path, modified_ns: int) -> Track:
    return read_track(path)


@functools.lru_cache(maxsize=2 * MAX_TRACKS)
def _length_s(path: Path, modified_ns: int) -> float:
    t = read_track(path).t
    return float(t[-1] - t[0])
