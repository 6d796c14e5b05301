"""Dates recordings, and finds those that follow one another and so are one camera's."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import tzinfo
from pathlib import Path

from capture.errors import InputError
from capture.runtime.job import CaptureJob
from capture.runtime.messages import Opened
from capture.runtime.observe import is_track_file
from capture.runtime.process import CaptureProcess
from capture.settings import CameraSettings
from capture.sources.folders import natural_order
from capture.sources.joined import FilePart
from capture.sources.video_dates import ZONE_STEP_S, stamps_end, start_time
from capture.sources.video_header import VideoHeader, read_video_header

STAMP_ERROR_S = 2.0
"""Cameras stamp whole seconds, so a file may seem to start this far from where another ended."""
LONGEST_PAUSE_S = 5.0
"""Between one file's end and the next one's start, while a recorder changes files."""
_GOPRO_CHAPTER = re.compile(r"G(?:OPR|P\d\d|[HX]\d\d)(\d{4})", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class RecordingInfo:
    path: Path
    started_at: float | None = None
    """Unix time of the first frame."""
    duration_s: float | None = None
    size: tuple[int, int] | None = None
    """Width and height. None for a track file, or a file that cannot be read."""
    fps: float | None = None
    """The rate that was given for it, if that applies to this file."""
    may_stamp_end: bool = False
    """Nothing in the file shows whether its time is that of its start or of its end."""
    camera: Hashable = None
    """Recordings that differ in this are known to be of different cameras."""

    @property
    def view(self) -> Hashable:
        """What the files of one camera share."""
        return (
            self.path.absolute().parent,
            self.path.suffix.lower(),
            self.size,
            self.fps,
            self.camera,
        )


def describe_recordings(
    paths: Sequence[Path],
    time_zone: tzinfo,
    fps: float | None = None,
    *,
    headers_only: bool = False,
) -> list[RecordingInfo]:
    """What each file says of itself. Of a bad file nothing is known; reading it names the fault.

    `fps` goes to the videos that have no rate, or to all of them if each has one. Files other
    than ordinary videos are opened in a child process, unless `headers_only`.
    """
    headers = {
        path: read_video_header(path) if _may_be_video(path) else VideoHeader() for path in paths
    }
    videos = [path for path in paths if _may_be_video(path)]
    rateless = [path for path in videos if not (headers[path].has_times or headers[path].fps)]
    retimed = set(rateless or videos)
    described = [
        _from_header(path, headers[path], time_zone, fps if path in retimed else None)
        for path in paths
    ]
    return described if headers_only else _opened(described)


def dated_together(recordings: Sequence[RecordingInfo]) -> list[RecordingInfo]:
    """Correct each file's own date by what its neighbours show of their camera's habits."""
    return _with_chapters_in_turn(_with_end_stamps_found(recordings))


def with_start(recordings: Sequence[RecordingInfo], start: float) -> list[RecordingInfo]:
    """Undated files of one camera follow one another from `start`, in the order of their names.

    If every file has a date, the camera's clock was wrong: the earliest is moved to `start`, and
    the others with it.
    """
    dates = [each.started_at for each in recordings if each.started_at is not None]
    if len(dates) == len(recordings):
        shift = start - min(dates, default=start)
        return [
            replace(each, started_at=date + shift)
            for each, date in zip(recordings, dates, strict=True)
        ]
    undated = [each for each in recordings if each.started_at is None]
    changed = (_in_turn(group, start) for group in _by_view(undated))
    return _updated(recordings, itertools.chain(*changed))


def follows(first: RecordingInfo, second: RecordingInfo) -> bool:
    """Whether `second` is of the same view, and starts where `first` ends."""
    if first.started_at is None or second.started_at is None or not first.duration_s:
        return False
    pause = second.started_at - first.started_at - first.duration_s
    return (
        first.started_at < second.started_at
        and -STAMP_ERROR_S <= pause <= LONGEST_PAUSE_S
        and first.size is not None
        and first.view == second.view
    )


def join_recordings(recordings: Sequence[RecordingInfo]) -> list[list[RecordingInfo]]:
    """Each camera's files in order of time. Of cameras that change files together, each keeps
    those with the names most like its own."""
    links = [
        (first, second)
        for group in _by_view(recordings)
        for first, second in _candidate_pairs(group)
        if follows(first, second)
    ]
    links.sort(key=lambda pair: -_likeness(pair[0].path.stem, pair[1].path.stem))
    following: dict[RecordingInfo, RecordingInfo] = {}
    later: set[RecordingInfo] = set()
    for first, second in links:
        if first not in following and second not in later:
            following[first] = second
            later.add(second)
    chains = [[each] for each in recordings if each not in later]
    for chain in chains:
        while chain[-1] in following:
            chain.append(following[chain[-1]])
    return chains


def parts_of(chain: Sequence[RecordingInfo]) -> tuple[FilePart, ...]:
    """A file starts where the last one ended, unless its date shows a pause."""
    parts: list[FilePart] = []
    end_s = 0.0
    for each in chain:
        dated_s = (each.started_at or 0) - (chain[0].started_at or 0)
        offset_s = round(dated_s if dated_s > end_s + STAMP_ERROR_S else end_s, 6)
        parts.append(FilePart(str(each.path), offset_s))
        end_s = offset_s + (each.duration_s or 0)
    return tuple(parts)


def _may_be_video(path: Path) -> bool:
    return os.path.isfile(path) and path.suffix.lower() not in (".npz", ".bag", ".db3")


def _from_header(path: Path, header: VideoHeader, zone: tzinfo, fps: float | None) -> RecordingInfo:
    header = replace(header, fps=fps or header.fps)
    return RecordingInfo(
        path,
        start_time(path, header, zone),
        header.filmed_s,
        header.size,
        fps,
        may_stamp_end=stamps_end(path, header) is None,
    )


def _opened(recordings: Iterable[RecordingInfo]) -> list[RecordingInfo]:
    """Asks capture about those whose header told no length, such as RealSense recordings."""
    described, child = [], None
    with ExitStack() as children:
        for each in recordings:
            if each.duration_s is None and not is_track_file(str(each.path)):
                camera = CameraSettings(source=str(each.path.absolute()), fps=each.fps)
                job = CaptureJob(camera, purpose="description")
                try:
                    if child and child.is_idle:
                        child.begin(job)
                    else:
                        children.close()
                        child = children.enter_context(CaptureProcess(job))
                    (info,) = (m.info for m in child.messages() if isinstance(m, Opened))
                except InputError:
                    each = replace(each, size=None)
                else:
                    start = each.started_at or info.started_at
                    each = replace(
                        each,
                        started_at=start,
                        duration_s=info.duration_s,
                        size=info.size,
                        may_stamp_end=False,
                    )
            described.append(each)
    return described


def _with_end_stamps_found(recordings: Sequence[RecordingInfo]) -> list[RecordingInfo]:
    """Files of unequal lengths meet only if their times are taken for the right end."""
    unsure = [each for each in recordings if each.may_stamp_end and each.started_at]
    changed: list[RecordingInfo] = []
    for group in _by_view(unsure):
        stamped = sorted((each.started_at or 0, each.duration_s or 0) for each in group)
        if any(
            abs(a_s - b_s) > STAMP_ERROR_S for (_, a_s), (_, b_s) in itertools.pairwise(stamped)
        ):
            moved = [
                replace(each, started_at=(each.started_at or 0) - (each.duration_s or 0))
                for each in group
            ]
            changed += moved if _meetings(moved) > _meetings(group) else []
    return _updated(recordings, changed)


def _meetings(recordings: Sequence[RecordingInfo]) -> int:
    """How many files start where another ends."""
    return sum(
        abs((b.started_at or 0) - (a.started_at or 0) - (a.duration_s or 0)) <= STAMP_ERROR_S
        for a, b in _candidate_pairs(recordings)
    )


def _with_chapters_in_turn(recordings: Sequence[RecordingInfo]) -> list[RecordingInfo]:
    """A GoPro cuts a long take into chapters, and may stamp each with the start of the first."""
    takes: defaultdict[Hashable, list[RecordingInfo]] = defaultdict(list)
    for each in sorted(recordings, key=lambda each: natural_order(each.path)):
        if each.started_at and (chapter := _GOPRO_CHAPTER.fullmatch(each.path.stem)):
            # Only the first one's timecode shows whether that stamp is UTC or local time.
            takes[each.view, chapter[1], each.started_at % ZONE_STEP_S].append(each)
    changed = (_in_turn(chapters, chapters[0].started_at or 0) for chapters in takes.values())
    return _updated(recordings, itertools.chain(*changed))


def _in_turn(recordings: Iterable[RecordingInfo], start: float) -> Iterable[RecordingInfo]:
    for each in sorted(recordings, key=lambda each: natural_order(each.path)):
        yield replace(each, started_at=start)
        start += each.duration_s or 0


def _candidate_pairs(
    recordings: Sequence[RecordingInfo],
) -> Iterable[tuple[RecordingInfo, RecordingInfo]]:
    """Each dated file, with those that start after it but not long after its end."""
    dated = [each for each in recordings if each.started_at is not None]
    dated.sort(key=lambda each: each.started_at or 0)
    for index, first in enumerate(dated):
        latest = (first.started_at or 0) + (first.duration_s or 0) + LONGEST_PAUSE_S
        for other in range(index + 1, len(dated)):
            if (dated[other].started_at or 0) > latest:
                break
            yield first, dated[other]


def _likeness(first: str, second: str) -> int:
    """A camera's name stands at the start or the end of its files' names."""
    shared = os.path.commonprefix
    return len(shared([first, second])) + len(shared([first[::-1], second[::-1]]))


def _by_view(recordings: Iterable[RecordingInfo]) -> Iterable[list[RecordingInfo]]:
    groups: defaultdict[Hashable, list[RecordingInfo]] = defaultdict(list)
    for each in recordings:
        groups[each.view].append(each)
    return groups.values()


def _updated(
    recordings: Iterable[RecordingInfo], changed: Iterable[RecordingInfo]
) -> list[RecordingInfo]:
    by_path = {each.path: each for each in changed}
    return [by_path.get(each.path, each) for each in recordings]
