"""Loads track files and joins them with their labels."""

import functools
import hashlib
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from capture.errors import InputError
from capture.skeleton.features import MAX_GAP_S
from capture.skeleton.tracks import Track, read_track
from service.recognition.labels import (
    Label,
    check_within,
    clean_name,
    read_labels,
    without_overlaps,
)

UNKNOWN = "unknown"
UNLABELLED = -1
LONGEST_GAP_IN_GOAL_S = 30.0
_FRAME_SLACK_S = 0.25
_MISSED_REACH_S = 600.0
"""A label further from its track than this, and than five of its lengths, has wrong times."""
_VIDEO_TRACK = re.compile(r"(.+)_worker(\d{1,9})")
"""How `extract` and `import` name their files."""


@dataclass(frozen=True, slots=True)
class Recording:
    name: str
    track: Track
    labels: tuple[Label, ...]
    """In time order, without overlaps."""
    missed: tuple[Label, ...] = ()
    """Labelled time before the track starts or after it ends, which a score counts as wrong."""

    @property
    def fingerprint(self) -> str:
        """A hash of the track's content, so that a renamed copy still counts as training data."""
        digest = hashlib.sha256(self.track.t.tobytes() + self.track.joints.tobytes())
        if self.track.evidence is not None:
            digest.update(self.track.evidence.tobytes())
        return digest.hexdigest()[:16]


def track_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the folder that holds the track files.")
    if not (paths := sorted(folder.glob("[!.]*.[nN][pP][zZ]"))):
        raise InputError(f"{folder} holds no track files (.npz). `workface extract` writes them.")
    return paths


def load_recordings(
    folder: Path,
    labels_path: Path,
    background: str | None = None,
    activities: Collection[str] = (),
    *,
    keep_missed: bool = False,
) -> list[Recording]:
    """Load the sequences that the labels name. `background` is a class for unlabelled time.

    A row that says `unknown` leaves its time unlabelled. Labels take the spelling of `activities`.
    With `keep_missed`, labelled time outside the tracks is neither refused nor dropped.
    """
    files = {path.stem: path for path in track_files(folder)}
    track_of = functools.cache(lambda name: read_track(files[name]))
    labels = labels_of_tracks(labels_path, files, track_of, activities, keep_missed=keep_missed)
    if not (labels := [x for x in labels if x.activity.casefold() != UNKNOWN]):
        raise InputError(f"Every row of {labels_path} is `{UNKNOWN}`. Name the activities.")
    recordings = [
        Recording(name, track_of(name), tuple(group))
        for name, group in itertools.groupby(labels, key=lambda label: label.sequence)
    ]
    recordings = list(map(_with_missed_apart, recordings)) if keep_missed else recordings
    return [with_background(x, background) if background and x.labels else x for x in recordings]


def _with_missed_apart(recording: Recording) -> Recording:
    """Cut the labels at the track's ends. One that runs over by a frame or two stays whole."""
    first_s, last_s = recording.track.t[[0, -1]].tolist()
    seen, missed = [], []
    for label in recording.labels:
        if label.start_s < first_s - _FRAME_SLACK_S:
            missed.append(replace(label, end_s=min(label.end_s, first_s)))
            label = replace(label, start_s=first_s)
        if label.end_s > last_s + _FRAME_SLACK_S:
            missed.append(replace(label, start_s=max(label.start_s, last_s + 1e-3)))
            label = replace(label, end_s=last_s + 1e-3)
        if label.start_s < label.end_s:
            seen.append(label)
    return replace(recording, labels=tuple(seen), missed=tuple(missed))


def labels_of_tracks(
    path: Path,
    names: Collection[str],
    track_of: Callable[[str], Track],
    activities: Collection[str] = (),
    *,
    keep_missed: bool = False,
) -> list[Label]:
    """A file's labels, each within one of the named tracks. A row may name the tracks' video."""
    videos: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for name in names:
        if (found := _VIDEO_TRACK.fullmatch(name)) and found[1] not in names:
            videos[found[1]][int(found[2])] = name

    @functools.cache
    def span_of(name: str) -> tuple[float, float]:
        t = track_of(name).t
        return float(t[0]), float(t[-1])

    labels = []
    for label in read_labels(path, [*names, *videos], activities):
        if workers := videos.get(label.sequence):
            visits = {n: (x, *span_of(x)) for n, x in workers.items()}
            labels += _on_tracks(path, label, visits, keep_missed)
            continue
        if label.activity.casefold() != UNKNOWN:
            _check_reach(path, label, *span_of(label.sequence), keep_missed)
        labels.append(replace(label, worker=None))
    return without_overlaps(path, labels)


def _check_reach(
    path: Path, label: Label, first_s: float, last_s: float, keep_missed: bool
) -> None:
    """Refuse a label outside its track. One that was only missed is still on the same clock."""
    reach_s = max(_MISSED_REACH_S, 5 * (last_s - first_s))
    if not (keep_missed and first_s - reach_s <= label.start_s and label.end_s <= last_s + reach_s):
        check_within(path, label, first_s, last_s)


def _on_tracks(
    path: Path, label: Label, visits: Mapping[int, tuple[str, float, float]], keep_missed: bool
) -> list[Label]:
    """A video's label goes to its worker, or to whoever is alone in view at the time."""
    where = f"{path}, row {label.row}"
    if label.worker is not None:
        if label.worker not in visits:
            raise InputError(
                f"{where}: {label.sequence} has no track of worker {label.worker}. "
                f"Choose from {', '.join(map(str, sorted(visits)))}."
            )
        visits = {label.worker: visits[label.worker]}
    last_s = max(last for _, _, last in visits.values())
    first_s = min(0.0, *(first for _, first, _ in visits.values()))
    _check_reach(path, label, first_s, last_s, keep_missed)
    pieces = [
        replace(
            label,
            sequence=name,
            start_s=max(label.start_s, first_s),
            end_s=min(label.end_s, last_s),
            worker=None,
        )
        for name, first_s, last_s in sorted(visits.values(), key=lambda visit: visit[1])
        if max(label.start_s, first_s) < min(label.end_s, last_s)
    ]
    for one, other in itertools.combinations(pieces, 2):
        if min(one.end_s, other.end_s) - other.start_s > MAX_GAP_S:
            raise InputError(
                f"{where}: {one.sequence} and {other.sequence} are both in view at "
                f"{other.start_s:g} s. Give the worker's number, in a `worker` column or as the "
                "tier or subject `worker 1`; `workface analyze --annotate` shows the numbers."
            )
    if not keep_missed:
        return pieces
    # The time in which nobody was tracked goes to the track before it, or else to the nearest.
    nearest = min(visits.values(), key=lambda x: max(x[1] - label.end_s, label.start_s - x[2]))
    pieces = pieces or [replace(label, sequence=nearest[0], worker=None)]
    ends = [max(a.end_s, b.start_s) for a, b in itertools.pairwise(pieces)] + [label.end_s]
    pieces[0] = replace(pieces[0], start_s=label.start_s)
    return [replace(piece, end_s=end_s) for piece, end_s in zip(pieces, ends, strict=True)]


def with_background(recording: Recording, activity: str) -> Recording:
    """Labels all the unlabelled time as `activity`. A short gap within a goal serves that goal."""
    labels: list[Label] = []
    cursor = float(recording.track.t[0])
    subject = recording.labels[0].subject
    filler = Label(recording.name, 0, 0, clean_name(activity), subject, fills_gap=True)
    for label in recording.labels:
        if label.start_s > cursor + 0.01:
            short = label.start_s - cursor <= LONGEST_GAP_IN_GOAL_S
            goal = label.goal if short and labels and labels[-1].goal == label.goal else None
            labels.append(replace(filler, start_s=cursor, end_s=label.start_s, goal=goal))
        labels.append(label)
        cursor, filler = label.end_s, replace(filler, subject=label.subject)
    if (last := float(recording.track.t[-1])) > cursor + 0.01:
        labels.append(replace(filler, start_s=cursor, end_s=last + 1e-3))
    return replace(recording, labels=tuple(labels))


def trimmed_clips(recordings: Sequence[Recording]) -> list[Recording]:
    """Cut each label out as a recording of its own."""
    clips = [
        Recording(recording.name, recording.track.between(label.start_s, label.end_s), (label,))
        for recording in recordings
        for label in recording.labels
    ]
    return [clip for clip in clips if len(clip.track)]
