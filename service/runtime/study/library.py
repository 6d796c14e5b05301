"""A study's recordings: finding them in its folder, grouping them into sources, deleting them."""

import hashlib
import itertools
import shutil
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from capture.errors import InputError
from capture.runtime.recordings import (
    RecordingInfo,
    dated_together,
    describe_recordings,
    join_recordings,
    parts_of,
    with_start,
)
from capture.settings import CameraSettings
from capture.sources import source_name
from service.domain.files import write_private
from service.runtime.study.layout import ANALYSIS_FOLDER, recording_files
from service.runtime.study.recordings import StudyRecording
from service.runtime.study.sources import StudySource
from service.runtime.supervision.replay_history import content_key

_RECORD = "recording.json"
_HEAD_BYTES = 1 << 16
_Stamp = tuple[int, int, str]


class Library:
    """`is_pinned` tells whether people's work names a source, which must then stay as it is."""

    def __init__(self, folder: Path, is_pinned: Callable[[str], bool]) -> None:
        self.folder = folder
        self.chunks_folder = folder / ANALYSIS_FOLDER
        self.lock = threading.RLock()
        self.copies: dict[str, tuple[_Stamp, str]] = {}
        """Files that repeat a recording, with its id. They are not counted."""
        self._is_pinned = is_pinned
        self._unsettled: dict[str, _Stamp] = {}
        self._described: dict[tuple[str, _Stamp], RecordingInfo] = {}
        self._sources: dict[str, StudySource] = {}
        self._scanning = threading.Lock()
        self._recordings = {
            record.parent.name: _read_record(record)
            for record in self.chunks_folder.glob(f"*/{_RECORD}")
        }

    def recordings(self) -> list[StudyRecording]:
        """In order of time."""
        with self.lock:
            return _in_order(each for each in self._recordings.values() if not each.removed)

    def recording(self, recording_id: str) -> StudyRecording:
        recording = self._recordings.get(recording_id)
        if recording is None or recording.removed:
            raise InputError("That recording is no longer in the study. Reload the page.")
        return recording

    def sources(self) -> dict[str, StudySource]:
        with self.lock:
            names = dict.fromkeys(each.source for each in self.recordings())
            for name in names.keys() - self._sources.keys():
                self._sources[name] = StudySource(self.chunks_folder, self._of_source(name))
            return {name: self._sources[name] for name in names}

    def next_run_order(self) -> int:
        with self.lock:
            runs = (run for each in self._recordings.values() for run in each.runs)
            return 1 + max((run.order for run in runs), default=0)

    def change(self, recording_id: str, **changes: object) -> None:
        with self.lock:
            if recording := self._recordings.get(recording_id):
                changed = recording.model_copy(update=changes)
                if changed != recording:
                    self._save(changed)

    def fail(self, recording_id: str, error: str) -> None:
        """Not saved: the disk may be the cause, and the next start should try again anyway."""
        with self.lock:
            if recording := self._recordings.get(recording_id):
                self._remember(recording.model_copy(update={"error": error}))

    def scan(self, time_zone: ZoneInfo, *, settled: bool = False) -> list[StudyRecording]:
        """Take in new and changed files, and return the recordings whose file has gone.

        Unless files are known to be `settled`, each must look the same in two scans running, since
        it may still be being copied.
        """
        with self._scanning:
            files = {name: (*stamp, time_zone.key) for name, stamp in recording_files(self.folder)}
            known = {each.name: each.stamp for each in self.recordings() if each.has_file}
            self.copies = {
                name: (stamp, original)
                for name, (stamp, original) in self.copies.items()
                if files.get(name) == stamp and self._has_file(original, files)
            }
            known |= {name: stamp for name, (stamp, _) in self.copies.items()}
            fresh = {name: stamp for name, stamp in files.items() if known.get(name) != stamp}
            ready = [name for name in fresh if settled or self._unsettled.get(name) == fresh[name]]
            self._unsettled = {name: fresh[name] for name in fresh.keys() - ready}
            if ready:
                self._take_in(ready, files, time_zone)
            # A file that is not settled yet may be a missing one under a new name.
            if self._unsettled:
                return []
            return [r for r in self.recordings() if r.has_file and files.get(r.name) != r.stamp]

    def set_start(self, recording_id: str, start_ms: int) -> None:
        """Move a recording in time, and with it those that follow it in its source."""
        with self.lock:
            moved = self.recording(recording_id)
            chain = self._of_source(moved.source)
            if moved == self.sources()[moved.source].recordings[0]:
                following = chain
            elif self._is_pinned(moved.source):
                raise InputError(
                    f"{moved.name} continues {moved.source}, which has corrections or zones, so it "
                    "cannot be moved by itself. Set the start of the first clip to move them all."
                )
            else:
                following = [each for each in chain if each.offset_s >= moved.offset_s]
            shift_ms = start_ms - moved.start_ms
            for each in following:
                self.change(each.id, start_ms=each.start_ms + shift_ms, dated_by="user")
            self._group()

    def date_undated(self, start: float) -> None:
        """Make the undated recordings of each camera follow one another from a Unix time."""
        with self.lock:
            undated = [each for each in self.recordings() if each.dated_by == "guess"]
            dated = with_start(list(map(self._info, undated)), start)
            for each, info in zip(undated, dated, strict=True):
                self.change(each.id, start_ms=round((info.started_at or 0) * 1000), dated_by="user")
            self._group()

    def remove(self, recording_id: str) -> None:
        """Forget a recording and delete its chunks. Its file is the caller's to delete."""
        with self.lock:
            recording = self._recordings[recording_id]
            runs = tuple(run.model_copy(update={"removed": True}) for run in recording.runs)
            self.change(recording_id, removed=True, has_file=False, runs=runs, finished=False)
            for path in (self.chunks_folder / recording_id).iterdir():
                if path.name != _RECORD and path.is_file():
                    path.unlink()
            chain = self._of_source(recording.source)
            for each in chain if all(each.removed for each in chain) else ():
                shutil.rmtree(self.chunks_folder / self._recordings.pop(each.id).id)

    def _of_source(self, name: str) -> list[StudyRecording]:
        return _in_order(each for each in self._recordings.values() if each.source == name)

    def _has_file(self, recording_id: str, files: dict[str, _Stamp]) -> bool:
        recording = self._recordings.get(recording_id)
        return recording is not None and recording.has_file and recording.name in files

    def _take_in(self, names: list[str], files: dict[str, _Stamp], time_zone: ZoneInfo) -> None:
        # A video's neighbours can show that its camera stamps the end, so they are dated together.
        dated = {
            each.name: each.id
            for each in self.recordings()
            if each.dated_by == "file" and files.get(each.name) == each.stamp
            if Path(each.name).suffix.lower() not in (".bag", ".db3")
        }
        # Clips arrive one by one, so what the earlier ones said of themselves is kept.
        keys = [(name, files[name]) for name in (*names, *dated)]
        unread = [key for key in keys if key[0] not in dated or key not in self._described]
        read = describe_recordings([self.folder / name for name, _ in unread], time_zone)
        infos = self._described | dict(zip(unread, read, strict=True))
        self._described = {key: infos[key] for key in keys}
        together = dated_together([infos[key] for key in keys])
        described = dict(zip((*names, *dated), together, strict=True))
        found = []
        for name in names:
            try:
                found.append(_new_recording(name, files[name], described[name]))
            except OSError:
                self._unsettled[name] = files[name]  # Windows locks a file while copying it
        with self.lock:
            for name, recording_id in dated.items():
                known, start = self._recordings.get(recording_id), described[name].started_at
                if known and start and known.dated_by == "file":
                    self.change(recording_id, start_ms=round(start * 1000))
            for recording in found:
                self._add(recording, files)
            self._group()

    def _add(self, new: StudyRecording, files: dict[str, _Stamp]) -> None:
        for old in self.recordings():
            has_grown = old.head == new.head or not old.has_chunks
            if old.name == new.name and old.id != new.id and old.has_file and has_grown:
                self.remove(old.id)
        if (known := self._recordings.get(new.id)) is None:
            self._save(new)
        elif known.name != new.name and known.has_file and known.name in files:
            self.copies[new.name] = new.stamp, known.id
        else:
            changes = new.model_dump(include={"name", "stamp", "has_file", "removed"})
            if known.dated_by == "file":
                changes["start_ms"] = new.start_ms
            if known.removed:
                changes["has_pictures"] = True
            self.change(known.id, **changes)

    def _group(self) -> None:
        """Give each recording its source: that of the clip which it follows, or one of its own."""
        pinned = {
            name
            for name in {each.source for each in self._recordings.values()}
            if name and (self._is_pinned(name) or any(r.removed for r in self._of_source(name)))
        }
        tails = [self._of_source(name)[-1] for name in pinned]
        free = [each for each in self.recordings() if each.source not in pinned]
        members = {self._info(each): each for each in (*tails, *free)}
        taken, used = {each.source for each in self._recordings.values()}, set(pinned)
        for whole in join_recordings(list(members)):
            # A pinned source can be added to, but can itself follow nothing.
            cuts = [n for n, info in enumerate(whole) if n and members[info].source in pinned]
            for start, stop in itertools.pairwise([0, *cuts, len(whole)]):
                chain = whole[start:stop]
                name, base_s = members[chain[0]].source, members[chain[0]].offset_s
                if name not in pinned:
                    if not name or base_s or name in used:
                        name = _free_name(members[chain[0]].name, taken | used)
                    used.add(name)
                    base_s = 0.0
                for info, part in zip(chain, parts_of(chain), strict=True):
                    self.change(members[info].id, source=name, offset_s=base_s + part.offset_s)

    def _info(self, recording: StudyRecording) -> RecordingInfo:
        path = self.folder / recording.name
        return RecordingInfo(
            # With the id, since the name of a deleted file may be taken again.
            path.with_stem(f"{path.stem} {recording.id}"),
            None if recording.dated_by == "guess" else recording.start_ms / 1000,
            recording.duration_s,
            recording.size_px,
            camera=recording.camera,
        )

    def _save(self, recording: StudyRecording) -> None:
        content = recording.model_dump_json(exclude={"error"}).encode()
        write_private(self.chunks_folder / recording.id / _RECORD, content)
        self._remember(recording)

    def _remember(self, recording: StudyRecording) -> None:
        before = self._recordings.get(recording.id, recording)
        self._recordings[recording.id] = recording
        for name in (before.source, recording.source):
            self._sources.pop(name, None)


def _in_order(recordings: Iterable[StudyRecording]) -> list[StudyRecording]:
    return sorted(recordings, key=lambda each: (each.start_ms, each.name))


def _read_record(path: Path) -> StudyRecording:
    try:
        return StudyRecording.model_validate_json(path.read_bytes())
    except ValidationError:
        raise InputError(
            f"{path} is damaged. Delete its folder, and that recording is analysed again."
        ) from None


def _new_recording(name: str, stamp: _Stamp, info: RecordingInfo) -> StudyRecording:
    path = info.path
    with path.open("rb") as file:
        head = hashlib.sha256(file.read(_HEAD_BYTES)).hexdigest()
    # A camera closes its file when it stops, and most ways of copying keep that time.
    guess = round(stamp[1] / 1e9 - (info.duration_s or 0))
    return StudyRecording(
        id=content_key(path)[:16],
        name=name,
        stamp=stamp,
        head=head,
        start_ms=round(1000 * (guess if info.started_at is None else info.started_at)),
        dated_by="guess" if info.started_at is None else "file",
        duration_s=info.duration_s,
        size_px=info.size,
        camera=repr(info.camera),
    )


def _free_name(file_name: str, taken: set[str]) -> str:
    stem = source_name(CameraSettings(source=f"./{file_name}"))
    names = itertools.chain([stem], (f"{stem} {n}" for n in itertools.count(2)))
    return next(name for name in names if name not in taken)
