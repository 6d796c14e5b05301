"""Labelled steps to learn from: as they were recorded, or an endless supply of variations."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from capture.features import (
    DIRECTIONS,
    MAX_GAP_S,
    TIME_TOLERANCE_S,
    TRAVEL,
    Features,
    FeatureStream,
)
from capture.tracks import Track
from service.recognition.arrays import Doubles, Flags, Indices
from service.recognition.augmentation import Variation, mirrored, varied
from service.recognition.dataset import UNLABELLED, Recording
from service.recognition.inputs import has_skeleton

_SIDE_WORD = re.compile(r"(?<![a-z])(?i:left|right)(?![a-z])|(?<=[a-z])(Left|Right)(?![a-z])")


@dataclass(frozen=True, slots=True)
class Steps:
    """An unbroken run of steps. Every array is `[N]`."""

    features: Features
    label: Indices
    """An index into the recording's labels, or `UNLABELLED`."""
    activity: Indices
    """An index into the activities, or `UNLABELLED`."""
    elapsed_s: Doubles
    """Since the label began."""
    remaining_s: Doubles

    def segments(self) -> Iterator[tuple[int, slice]]:
        """The activity and the rows of each label."""
        edges = np.flatnonzero(np.diff(self.label, prepend=-2, append=-2))
        for start, stop in itertools.pairwise(edges):
            if self.activity[start] != UNLABELLED:
                yield int(self.activity[start]), slice(start, stop)


class Run:
    """A stretch of a recording in which the worker is never hidden."""

    def __init__(self, recording: Recording, activities: Sequence[str]) -> None:
        self.recording = recording
        labels = recording.labels
        self._starts = np.array([*(label.start_s for label in labels), 0.0])
        self._ends = np.array([*(label.end_s for label in labels), np.inf])
        self._activities = np.array([*(activities.index(x.activity) for x in labels), UNLABELLED])
        features = FeatureStream().update(recording.track)
        self.steps = self.labelled(features, features.t)

    def labelled(self, features: Features, t: Doubles) -> Steps:
        """`t` gives each step's time in the recording."""
        nudged = t + 1e-6  # 0.1 * 3 must fall in a label that starts at 0.3
        label = np.searchsorted(self._starts[:-1], nudged) - 1
        label[nudged >= self._ends[label]] = UNLABELLED
        blank = ~has_skeleton(features.values)
        if features.evidence is not None:
            blank &= np.isnan(features.evidence).all(axis=1)
        label[blank] = UNLABELLED
        elapsed, remaining = nudged - self._starts[label], self._ends[label] - nudged
        return Steps(features, label, self._activities[label], elapsed, remaining)


def unbroken_runs(recordings: Sequence[Recording], activities: Sequence[str]) -> list[Run]:
    """Those that hold at least one labelled step."""
    runs = []
    for recording in recordings:
        t = recording.track.t
        starts = np.array([label.start_s for label in recording.labels])
        ends = np.array([label.end_s for label in recording.labels])
        edges = [0, *(np.flatnonzero(np.diff(t) > MAX_GAP_S + TIME_TOLERANCE_S) + 1), len(t)]
        for first, stop in itertools.pairwise(edges):
            near = slice(np.searchsorted(ends, t[first]), np.searchsorted(starts, t[stop - 1] + 1))
            if labels := recording.labels[near]:
                piece = replace(recording, track=recording.track[first:stop], labels=labels)
                runs.append(Run(piece, activities))
    return [run for run in runs if (run.steps.activity != UNLABELLED).any()]


def sided_activities(runs: Sequence[Run], activities: Sequence[str]) -> Flags:
    """`[A]`: those that a mirror would turn into another activity, by their name or their look."""
    plain = _average_motion([run.steps for run in runs], len(activities))
    mirrors = [FeatureStream().update(mirrored(run.recording.track)) for run in runs]
    flipped = _average_motion(
        [replace(run.steps, features=mirror) for run, mirror in zip(runs, mirrors, strict=True)],
        len(activities),
    )
    apart = np.array([np.linalg.norm(plain - one, axis=1) for one in plain])
    apart_in_mirror = np.array([np.linalg.norm(plain - one, axis=1) for one in flipped])
    by_look = (apart_in_mirror < 0.5 * apart).any(axis=1)
    return np.asarray(by_look | [bool(_SIDE_WORD.search(name)) for name in activities])


def _average_motion(runs: Sequence[Steps], activities: int) -> Doubles:
    """Each activity's mean posture and travel in its first, second and last third."""
    columns = np.r_[DIRECTIONS, TRAVEL]
    totals, counts = np.zeros((activities, 3, len(columns))), np.zeros((activities, 3, 1))
    for steps in runs:
        rows = steps.activity != UNLABELLED
        third = (3 * steps.elapsed_s / (steps.elapsed_s + steps.remaining_s))[rows].astype(int)
        cell = steps.activity[rows], third.clip(0, 2)
        np.add.at(totals, cell, np.nan_to_num(steps.features.values[rows][:, columns]))
        np.add.at(counts, cell, 1)
    return (totals / counts.clip(1)).reshape(activities, -1)


class Variations:
    """Draws stretches round labelled steps, and varies them. Rare activities come more often."""

    def __init__(
        self,
        runs: Sequence[Run],
        sided: Flags,
        variation: Variation,
        rng: np.random.Generator,
        stretch_s: float = 16.0,
        mirror_share: float = 0.5,
        balance: float = 0.3,
    ) -> None:
        self._runs, self._variation, self._rng = runs, variation, rng
        self._sided = np.append(sided, False)
        self._stretch_s, self._mirror_share = stretch_s, mirror_share
        activity = np.concatenate([run.steps.activity for run in runs])
        lengths = [len(run.steps.activity) for run in runs]
        labelled = activity != UNLABELLED
        self._run = np.repeat(np.arange(len(runs)), lengths)[labelled]
        self._t = np.concatenate([run.steps.features.t for run in runs])[labelled]
        # A long stretch brings many steps at once, so each of them must start one less often.
        reach = np.minimum([np.ptp(run.steps.features.t) + 0.1 for run in runs], stretch_s)
        weight = np.bincount(activity[labelled])[activity[labelled]] ** -balance / reach[self._run]
        self._odds = np.cumsum(weight)

    def draw(self) -> Steps:
        rng = self._rng
        pick = np.searchsorted(self._odds, rng.random() * self._odds[-1])
        run = self._runs[self._run[pick]]
        track = run.recording.track
        if track.t[-1] - track.t[0] > self._stretch_s:
            start = self._t[pick] - rng.random() * self._stretch_s
            stretch = track.between(start, start + self._stretch_s)
            track = stretch if len(stretch) else track.between(start - 1, start + self._stretch_s)
        return self.vary(run, track)

    def vary(self, run: Run, track: Track) -> Steps:
        """One variation of some of a run's sightings."""
        rng, recorded_t = self._rng, track.t
        rows = slice(*np.searchsorted(run.steps.features.t, [track.t[0] - 0.1, track.t[-1] + 0.1]))
        if rng.random() < self._mirror_share and not self._sided[run.steps.activity[rows]].any():
            track = mirrored(track)
        track = varied(track, self._variation, rng)
        features = FeatureStream().update(track)
        return run.labelled(features, np.interp(features.t, track.t, recorded_t))
