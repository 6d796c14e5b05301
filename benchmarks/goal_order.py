"""Routines that differ only in order, with a filler that comes and goes

**These sequences are constructed** from trimmed Kinect clips of MSR Action3D (Li et al. 2010) and
UTKinect (Xia et al. 2012). Each set gives six routines of five steps: `ABCDE`, `ACBDE`, `ABCED`,
`BADCE`, `FGABC` and `FGBAC`. MSR's steps are seven arm gestures that are easily confused. Every
step is a clip of its own, blended into the next, so a normal sequence has as many cuts as a
deviant one, and they give nothing away. Six joins in ten hold a labelled `rest` of 0.3 to 1.2 s.

`train` gets **three examples of each routine**, one from each of subjects 1, 3 and 5. Settings were
chosen on subjects 7 and 9. The figures are from the five even subjects. A sequence is right if its
goal events are exactly its routines, in order. For "true steps" the skeleton is replaced by
evidence that shows the label, except that a rest under 0.6 s shows the step before it.
So few examples leave much to chance, so each figure is the mean of three trainings, with seeds 0
to 2. The last column is the range of "all right" among them.

A deviant sequence lies between two normal routines, and has an inner step left out, an eighth
activity added, two steps swapped into an order that no routine has, or a step slowed five times.
It is found if a deviation is reported within 2 s of it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from benchmarks.page import table
from benchmarks.recognition_sets import load, options_for, trained
from capture.skeleton.tracks import Track, concatenate
from service.domain.events import Deviation, Goal, Stored
from service.pipeline.goal_evaluation import replay
from service.recognition.dataset import Recording, trimmed_clips
from service.recognition.labels import Label
from service.recognition.metrics import Decoding, score
from service.recognition.model import Model
from service.recognition.recognizer import recognize
from service.recognition.training.augmentation import following

ROUTINES = ("ABCDE", "ACBDE", "ABCED", "BADCE", "FGABC", "FGBAC")
# H is no step of those. It is taught in a routine of its own, so that it can be added to them.
OTHER_ROUTINE = "HGH"
STEPS = {
    "msr_action3d": "high_arm_wave hammer draw_x forward_punch draw_circle high_throw "
    "hand_catch bend",
    "utkinect": "pickUp throw push pull clapHands sitDown standUp waveHands",
}
TRAINING, DEVELOPMENT, TEST = (1, 3, 5), (7, 9), (2, 4, 6, 8, 10)
NORMAL = ("alone", "between rests", "three in a row")
DEVIANT = ("skipped", "added", "out_of_order", "too_long")
FRAME_S = 1 / 15


class Trial(NamedTuple):
    kind: str
    recording: Recording
    goals: list[str]
    altered_s: tuple[float, float] = (0.0, 0.0)


class Performer:
    """Joins one subject's clips."""

    def __init__(self, clips: Sequence[Recording], names: Sequence[str], subject: int) -> None:
        self.subject, self.rng = f"s{subject:02}", np.random.default_rng(subject)
        own = [x for x in clips if x.labels[0].subject == self.subject]
        whole = [x for x in own if np.isfinite(x.track.joints[[0, -1]]).all()]
        self.takes = {
            letter: [x.track for x in whole if x.labels[0].activity == name]
            for letter, name in zip("ABCDEFGH", names, strict=True)
        }

    def can_do(self, steps: str) -> bool:
        return all(self.takes[letter.upper()] for letter in steps)

    def perform(self, parts: Sequence[tuple[str, str]], rests_outside: bool = False) -> Recording:
        """`parts` are goals and their steps. A small letter is a step done five times slower."""
        name, rng = f"{self.subject}-{self.rng.integers(10**9)}", self.rng
        pieces: list[tuple[str, str | None, Track]] = []
        for goal, steps in parts:
            for letter in steps:
                takes = self.takes[letter.upper()]
                clip = _resampled(takes[rng.integers(len(takes))], 5 if letter.islower() else 1)
                if pieces:
                    clip = following(pieces[-1][2], clip)
                    resting = rng.random() < 0.6
                    join = self._blend(
                        pieces[-1][2], clip, rng.uniform(0.3, 1.2) if resting else 0.2
                    )
                    pieces.append(("rest" if resting else pieces[-1][0], pieces[-1][1], join))
                pieces.append((letter.upper(), goal, clip))
        if rests_outside:
            first, last = pieces[0][2][:1], pieces[-1][2][-1:]
            pieces.insert(0, ("rest", None, self._blend(first, first, 2.0)))
            pieces.append(("rest", None, self._blend(last, last, 2.0)))
        labels: list[Label] = []
        for activity, goal, piece in pieces:
            start_s = labels[-1].end_s if labels else 0.0
            if labels and labels[-1].activity == activity and labels[-1].goal == goal:
                labels[-1] = replace(labels[-1], end_s=start_s + len(piece) * FRAME_S)
            else:
                end_s = start_s + len(piece) * FRAME_S
                labels.append(
                    Label(name, start_s, end_s, activity, subject=self.subject, goal=goal)
                )
        track = concatenate([piece for _, _, piece in pieces])
        return Recording(name, replace(track, t=np.arange(len(track)) * FRAME_S), tuple(labels))

    def _blend(self, before: Track, after: Track, seconds: float) -> Track:
        count = round(seconds / FRAME_S)
        share = np.linspace(0, 1, count + 2)[1:-1, None, None]
        joints = (1 - share) * before.joints[-1] + share * after.joints[0]
        joints += self.rng.normal(0, 0.004, joints.shape)
        return replace(before[np.full(count, len(before) - 1)], joints=joints.astype(np.float32))

    def trials(self) -> Iterator[Trial]:
        possible = [routine for routine in ROUTINES if self.can_do(routine)]
        for routine in possible:
            for kind in (*NORMAL, *NORMAL[:2]):
                goals = [routine]
                if kind == NORMAL[2]:
                    goals += self.rng.choice(possible, 2).tolist()
                recording = self.perform([(goal, goal) for goal in goals], kind == NORMAL[1])
                yield Trial(kind, recording, goals)
            for kind in DEVIANT:
                steps, at, count = _altered(routine, kind, self.rng)
                before, after = self.rng.choice(possible, 2).tolist()
                if self.can_do(steps):
                    recording = self.perform([(before, before), (routine, steps), (after, after)])
                    done = [label for label in recording.labels if label.activity != "rest"]
                    period = done[5 + at].start_s, done[5 + at + count - 1].end_s
                    yield Trial(kind, recording, [before, routine, after], tuple(sorted(period)))


def _altered(steps: str, kind: str, rng: np.random.Generator) -> tuple[str, int, int]:
    """The new steps, the first that is altered, and how many are."""
    at = int(rng.integers(1, 4))
    if kind == "skipped":
        return steps[:at] + steps[at + 1 :], at, 0
    if kind == "added":
        return steps[:at] + "H" + steps[at:], at, 1
    if kind == "too_long":
        return steps[:at] + steps[at].lower() + steps[at + 1 :], at, 1
    swapped = steps[:at] + steps[at + 1] + steps[at] + steps[at + 2 :]
    return _altered(steps, kind, rng) if swapped in ROUTINES else (swapped, at, 2)


def _resampled(track: Track, slowness: int) -> Track:
    times = np.arange(track.t[0], track.t[-1] + 1e-6, FRAME_S / slowness)
    rows = np.append(np.searchsorted(track.t, times[:-1] - 1e-6), len(track) - 1)
    return replace(track[rows], t=np.arange(len(rows)) * FRAME_S)


def true_steps(recording: Recording) -> Recording:
    names, track = (*"ABCDEFGH", "rest"), recording.track
    shown = [names.index(label.activity) for label in recording.labels]
    for number, label in enumerate(recording.labels):
        if label.activity == "rest" and label.end_s - label.start_s < 0.6:
            shown[number] = shown[number - 1]
    rows = np.searchsorted([label.end_s for label in recording.labels[:-1]], track.t + 1e-6)
    evidence = np.eye(len(names), dtype=np.float32)[np.array(shown)[rows]]
    nobody = np.full_like(track.joints, np.nan), np.zeros_like(track.confidence)
    return replace(recording, track=Track(track.t, *nobody, evidence, names))


def data(name: str, tested: Sequence[int]) -> tuple[list[Recording], list[Trial]]:
    clips, names = trimmed_clips(load(name)), STEPS[name].split()
    examples = [
        performer.perform([(routine, routine)], rests_outside=routine == OTHER_ROUTINE)
        for performer in (Performer(clips, names, subject) for subject in TRAINING)
        for routine in (*ROUTINES, OTHER_ROUTINE)
        if performer.can_do(routine)
    ]
    return examples, [x for subject in tested for x in Performer(clips, names, subject).trials()]


def outcomes(trial: Trial, events: Sequence[Stored]) -> Iterator[tuple[str, bool]]:
    alarms = [event for event in events if isinstance(event, Deviation)]
    if trial.kind in NORMAL:
        yield trial.kind, [event.goal for event in events if isinstance(event, Goal)] == trial.goals
        yield "false alarm", bool(alarms)
    else:
        first, last = trial.altered_s
        yield trial.kind, any(x.start_s <= last + 2 and x.end_s >= first - 2 for x in alarms)


def figures(model: Model, trials: Sequence[Trial]) -> dict[str, float]:
    results = defaultdict(list)
    for trial in trials:
        for name, value in outcomes(trial, replay(model, trial.recording.track).events):
            results[name].append(value)
    normal = [trial.recording for trial in trials if trial.kind in NORMAL]
    decodings = [Decoding(x.name, x.labels, recognize(model, x.track), x.track.t) for x in normal]
    return {
        "frames": score(decodings).accuracy,
        **{kind: fmean(results[kind]) for kind in NORMAL},
        "all right": fmean(x for kind in NORMAL for x in results[kind]),
        "deviations found": fmean(x for kind in DEVIANT for x in results[kind]),
        "false alarm": fmean(results["false alarm"]),
    }


def measure() -> str:
    rows = []
    for name, title in (("msr_action3d", "MSR Action3D"), ("utkinect", "UTKinect")):
        examples, trials = data(name, TEST)
        variants = [(f"{title}, recognised", examples, trials)]
        if not rows:
            perfect = [trial._replace(recording=true_steps(trial.recording)) for trial in trials]
            variants.insert(0, ("true steps", list(map(true_steps, examples)), perfect))
        for row, taught, tested in variants:
            seeded = (replace(options_for(name), seed=seed) for seed in range(3))
            runs = [figures(trained(f"order {row} {x.seed}", taught, x), tested) for x in seeded]
            means = {figure: fmean(run[figure] for run in runs) for figure in runs[0]}
            right = [run["all right"] for run in runs]
            counts = [sum(x.kind in kinds for x in tested) for kinds in (NORMAL, DEVIANT)]
            cells = [*(f"{x:.1%}" for x in means.values()), f"{min(right):.0%} to {max(right):.0%}"]
            rows.append([row, "{} + {}".format(*counts), *cells])
    return table(["steps", "normal + deviant", *means, "range"], rows)
