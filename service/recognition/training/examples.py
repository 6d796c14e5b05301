"""Training examples: labelled steps as recorded, or an endless supply of augmented ones."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from capture.skeleton.feature_stream import FeatureStream
from capture.skeleton.features import (
    DIRECTIONS,
    MAX_GAP_S,
    SPEED,
    TIME_TOLERANCE_S,
    TRAVEL,
    Features,
)
from capture.skeleton.tracks import Track, concatenate
from service.recognition.arrays import Doubles, Flags, Indices
from service.recognition.dataset import UNLABELLED, Recording
from service.recognition.inputs import has_skeleton
from service.recognition.training.augmentation import (
    JOIN_S,
    Variation,
    contorted,
    following,
    mirrored,
    varied,
)

_STRETCH_S = 24.0
_JOINED_SHARE = 0.25
_JOINED_COUNT = 4
_JOINED_S = (2.0, 10.0)
_NONSENSE_S = 4.0
_MIRROR_SHARE = 0.25
_BALANCE = 0.3
"""At 0 activities are drawn by their share of the time, and at 1 all alike."""
_SIDE_WORD = re.compile(r"(?<![a-z])(?i:left|right)(?![a-z])|(?<=[a-z])(Left|Right)(?![a-z])")


@dataclass(frozen=True, slots=True)
class Steps:
    """The features and labels of consecutive steps. Every array is `[N]`."""

    features: Features
    label: Indices
    """An index into the recording's labels, or `UNLABELLED`."""
    activity: Indices
    """An index into the activities, or `UNLABELLED`."""
    elapsed_s: Doubles
    """Since the label began."""
    remaining_s: Doubles

    @classmethod
    def of(
        cls, features: Features, label: Indices, activity: Indices, elapsed: Doubles, left: Doubles
    ) -> "Steps":
        """Build the steps, dropping the label wherever no skeleton is seen."""
        blank = np.isnan(features.values[:, SPEED]) & ~has_skeleton(features.values)
        if features.evidence is not None:
            blank &= np.isnan(features.evidence).all(axis=1)
        label[blank] = activity[blank] = UNLABELLED
        return cls(features, label, activity, elapsed, left)

    def segments(self) -> Iterator[tuple[int, slice]]:
        """The activity and the rows of each label."""
        changes = (np.diff(self.label) != 0) | (np.diff(self.activity) != 0)
        for start, stop in itertools.pairwise([0, *np.flatnonzero(changes) + 1, len(self.label)]):
            if self.activity[start] != UNLABELLED:
                yield int(self.activity[start]), slice(start, stop)


def _between_frames(edges: Sequence[float], t: Doubles) -> Doubles:
    """People label frames, so a change lies halfway between the frames on either side of it.

    Taking a label's start literally would teach the model to be half a frame late.
    """
    times = np.array(edges) - TIME_TOLERANCE_S
    after = np.searchsorted(t, times)
    halfway = (t[after - 1] + t[after.clip(max=len(t) - 1)]) / 2
    return np.asarray(np.where((after > 0) & (after < len(t)), halfway, times))


class LabelledRun:
    """A stretch of a recording in which the worker is never hidden."""

    def __init__(self, recording: Recording, activities: Sequence[str]) -> None:
        self.recording = recording
        labels = recording.labels
        t = recording.track.t
        self._starts = np.append(_between_frames([label.start_s for label in labels], t), 0.0)
        self._ends = np.append(_between_frames([label.end_s for label in labels], t), np.inf)
        self._activities = np.array([*(activities.index(x.activity) for x in labels), UNLABELLED])
        features = FeatureStream().update(recording.track)
        self.steps = self.labelled(features, features.t)
        self.shows_a_change = len({label.activity for label in labels}) > 1

    def labelled(self, features: Features, t: Doubles) -> Steps:
        """`t` gives each step's time in the recording."""
        return Steps.of(features, *self.labelled_times(t))

    def labelled_times(self, t: Doubles) -> tuple[Indices, Indices, Doubles, Doubles]:
        label = np.searchsorted(self._starts[:-1], t, "right") - 1
        label[t >= self._ends[label]] = UNLABELLED
        return label, self._activities[label], t - self._starts[label], self._ends[label] - t


def unbroken_runs(recordings: Sequence[Recording], activities: Sequence[str]) -> list[LabelledRun]:
    """Split recordings where the worker is hidden, and keep the runs that have a labelled step."""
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
                runs.append(LabelledRun(piece, activities))
    return [run for run in runs if (run.steps.activity != UNLABELLED).any()]


def sided_activities(runs: Sequence[LabelledRun], activities: Sequence[str]) -> Flags:
    """`[A]`: True for activities that mirroring would turn into another, by name or by look."""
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
    return np.asarray(totals / counts.clip(1)).reshape(activities, -1)


def varied_features(
    track: Track, variation: Variation, rng: np.random.Generator
) -> tuple[Features, Doubles]:
    """Return the features of an augmented track, and each step's time in the original."""
    changed = varied(track, variation, rng)
    features = FeatureStream().update(changed)
    return features, np.interp(features.t, changed.t, track.t)


class Variations:
    """Samples augmented excerpts around labelled steps. Rare activities are oversampled."""

    def __init__(
        self,
        runs: Sequence[LabelledRun],
        sided: Flags,
        variation: Variation,
        rng: np.random.Generator,
    ) -> None:
        self._runs, self._variation, self._rng = runs, variation, rng
        self._sided = np.append(sided, False)
        activity = np.concatenate([run.steps.activity for run in runs])
        lengths = [len(run.steps.activity) for run in runs]
        labelled = activity != UNLABELLED
        self._run = np.repeat(np.arange(len(runs)), lengths)[labelled]
        self._t = np.concatenate([run.steps.features.t for run in runs])[labelled]
        # A long stretch brings many steps at once, so each of them must start one less often.
        reach = np.minimum([np.ptp(run.steps.features.t) + 0.1 for run in runs], _STRETCH_S)
        weight = np.bincount(activity[labelled])[activity[labelled]] ** -_BALANCE / reach[self._run]
        self._odds = np.cumsum(weight)

    def draw(self) -> Steps:
        run, track = self._stretch(_STRETCH_S)
        if not run.shows_a_change and self._rng.random() < _JOINED_SHARE:
            return self._draw_joined()
        return run.labelled(*varied_features(track, self._variation, self._rng))

    def _draw_joined(self) -> Steps:
        """Join several excerpts, so that even trimmed clips teach changes of activity."""
        stretches = [self._stretch(self._rng.uniform(*_JOINED_S)) for _ in range(_JOINED_COUNT)]
        pieces = list(itertools.accumulate((track for _, track in stretches), following))
        features, t = varied_features(concatenate(pieces), self._variation, self._rng)
        times = np.split(t, np.searchsorted(t, [one.t[0] - JOIN_S / 2 for one in pieces[1:]]))
        parts = [
            run.labelled_times((own - piece.t[0] + source.t[0]).clip(source.t[0], source.t[-1]))
            for (run, source), piece, own in zip(stretches, pieces, times, strict=True)
        ]
        return Steps.of(features, *map(np.concatenate, zip(*parts, strict=True)))

    def draw_nonsense(self) -> tuple[Features, Flags]:
        """Draw an excerpt that turns into random motion, and flag the steps at which it has."""
        track = self._stretch(_NONSENSE_S)[1]
        first = max(0, int(self._rng.integers(-len(track) // 4, len(track) // 2 + 1)))
        track = varied(contorted(track, first, self._rng), self._variation, self._rng)
        features = FeatureStream().update(track)
        return features, (features.t > track.t[first]) & has_skeleton(features.values)

    def _stretch(self, seconds: float) -> tuple[LabelledRun, Track]:
        pick = np.searchsorted(self._odds, self._rng.random() * self._odds[-1])
        run = self._runs[self._run[pick]]
        track = run.recording.track
        if track.t[-1] - track.t[0] > seconds:
            start = self._t[pick] - self._rng.random() * seconds
            stretch = track.between(start, start + seconds)
            track = stretch if len(stretch) else track.between(start - MAX_GAP_S, start + seconds)
        rows = slice(*np.searchsorted(run.steps.features.t, [track.t[0] - 0.1, track.t[-1] + 0.1]))
        if self._rng.random() < _MIRROR_SHARE and not self._sided[run.steps.activity[rows]].any():
            track = mirrored(track)
        return run, track
