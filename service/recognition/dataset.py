"""Loads track files and joins them with their labels."""

import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from capture.errors import InputError
from capture.skeleton.features import MAX_GAP_S
from capture.skeleton.tracks import Track, read_track
from service.recognition.labels import Label, clean_name, read_labels

UNKNOWN = "unknown"
UNLABELLED = -1
LONGEST_GAP_IN_GOAL_S = 30.0


@dataclass(frozen=True, slots=True)
class Recording:
    name: str
    track: Track
    labels: tuple[Label, ...]
    """In time order, without overlaps."""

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
    folder: Path, labels_path: Path, background: str | None = None
) -> list[Recording]:
    """Load the sequences that the labels name. `background` is a class for unlabelled time.

    A row that says `unknown` leaves its time unlabelled.
    """
    files = {path.stem: path for path in track_files(folder)}
    recordings = []
    labels = [x for x in read_labels(labels_path, files) if x.activity.casefold() != UNKNOWN]
    if not labels:
        raise InputError(f"Every row of {labels_path} is `{UNKNOWN}`. Name the activities.")
    for name, group in itertools.groupby(labels, key=lambda label: label.sequence):
        recording = Recording(name, read_track(files[name]), tuple(group))
        first, last = recording.track.t[[0, -1]]
        for label in recording.labels:
            if label.start_s > last + MAX_GAP_S or label.end_s < first - MAX_GAP_S:
                raise InputError(
                    f"{labels_path}, row {label.row}: {label.start_s:g} to {label.end_s:g} s lies "
                    f"outside {name}, which runs from {first:g} to {last:g} s. "
                    "Give times in the track's own seconds."
                )
        recordings.append(with_background(recording, background) if background else recording)
    return recordings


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
