"""Deviations, switches and sub-goals on spliced CAD-120

**These sequences are constructed.** They are the [CAD-120](cad120.md) track files, whose evidence
comes from annotated boxes, cut at their labelled steps and joined again. Each subject in turn is
held out. The model is trained on the other three, and its goal level also on a third of the
switches and sub-goals that their videos give. It never sees a deviation. Settings were chosen as
that page says.

Each held-out video gives one sequence of each kind that it allows, from its own subject's takes:

| kind | construction |
|---|---|
| control | One step is replaced by the same step from another take. |
| switch | A video of another goal follows. |
| sub-goal | A video of `picking_objects` is put between two steps. |
| skipped | A step that occurs once is cut out. |
| added | A step that the subject never does for this goal is put in. |
| out of order | Two neighbouring steps, one of which occurs once, are swapped. |
| too long | One step is played five times as slowly. |

The first three kinds are normal, and any `deviation` event on them is a false alarm. A deviation is
found if an event comes within 2 s of it. "Served" is the whole path from evidence to events. "Given
the steps" hands the true segments and their true goals to the goal tracker, to show what is lost to
errors of recognition; it is no result of the product. The targets, as served, are 90% found and
false alarms on at most 5% of normal sequences.
"""

import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.cad120_tracks import SUBJECTS, convert
from benchmarks.page import table
from benchmarks.splices import DEVIATIONS, SUB_GOAL, Splice, splices
from service.events import Deviation, Goal, Segment, Stored
from service.goals.evaluation import replay
from service.goals.tracker import GoalTracker
from service.goals.training import add_goals
from service.recognition.dataset import Recording, load_recordings
from service.recognition.model import Model
from service.recognition.training import train

NORMAL = ("control", "switch", "sub_goal")
PATHS = ("served", "given the steps")
NEAR_S = 2.0


def of_subject(recordings: Sequence[Recording], subject: str) -> list[Recording]:
    return [recording for recording in recordings if recording.labels[0].subject == subject]


def training_set(recordings: Sequence[Recording]) -> list[Recording]:
    made = [
        splice.recording
        for subject in SUBJECTS
        for splice in splices(of_subject(recordings, subject), seed=1)
        if splice.kind in ("switch", "sub_goal")
    ]
    return [*recordings, *made[::3]]


def given_the_steps(model: Model, recording: Recording) -> list[Stored]:
    tracker, events = GoalTracker("", (), model.goals, lambda t: None), []
    blank = {"id": "", "source": "", "worker": 1, "category": "", "start": None, "end": None}
    for label in recording.labels:
        times = {"start_s": label.start_s, "end_s": label.end_s}
        segment = Segment(**blank, **times, activity=label.activity, confidence=1.0)
        hints = {name: float(name == label.goal) for name in model.goals.metadata.names}
        events += tracker.settle(segment, hints)[1]
    return [*events, *tracker.finish()]


def outcomes(splice: Splice, events: Sequence[Stored]) -> dict[str, bool]:
    first, last = splice.altered_s
    alarms = [event for event in events if isinstance(event, Deviation)]
    near = [e for e in alarms if e.start_s <= last + NEAR_S and e.end_s >= first - NEAR_S]
    told = [(event.goal, event.parent) for event in events if isinstance(event, Goal)]
    labelled = list(dict.fromkeys(label.goal for label in splice.recording.labels))
    expected = [(goal, None) for goal in labelled]
    if splice.kind == "sub_goal":
        expected = [(SUB_GOAL, labelled[0]), (labelled[0], None)]
    if splice.kind in NORMAL:
        return {"count": True, "alarm": bool(alarms), "right": told == expected}
    return {"count": True, "alarm": bool(near), "right": splice.kind in [e.kind for e in near]}


def tally(model: Model, tested: Sequence[Recording]) -> Counter:
    counts = Counter()
    for splice in splices(tested, seed=2):
        served = replay(model, splice.recording.track).events
        for path, events in zip(
            PATHS, (served, given_the_steps(model, splice.recording)), strict=True
        ):
            for name, happened in outcomes(splice, events).items():
                counts[path, splice.kind, name] += happened
    return counts


def hold_out(subject: str) -> Counter:
    with tempfile.TemporaryDirectory() as folder:
        recordings = load_recordings(Path(folder), convert(Path(folder)))
    kept = [recording for recording in recordings if recording.labels[0].subject != subject]
    with threadpool_limits(1):
        model = add_goals(train(kept), training_set(kept), lambda share, text: None)
    return tally(model, of_subject(recordings, subject))


def rows(counts: Counter, groups: dict[str, Sequence[str]]) -> list[list[object]]:
    def total(path: str, kinds: Sequence[str], name: str) -> int:
        return sum(counts[path, kind, name] for kind in kinds)

    return [
        [
            title,
            count := total(PATHS[0], kinds, "count"),
            *(f"{total(p, kinds, name) / count:.0%}" for p in PATHS for name in ("alarm", "right")),
        ]
        for title, kinds in groups.items()
    ]


def measure() -> str:
    by_subject = {subject: hold_out(subject) for subject in SUBJECTS}
    counts, untouched = sum(by_subject.values(), Counter()), by_subject["s4"] + by_subject["s5"]
    parts = []
    for kinds, headings in (
        (DEVIATIONS, ("found", "with the right kind")),
        (NORMAL, ("false alarm", "exactly the right goal events")),
    ):
        groups = {kind.replace("_", " "): [kind] for kind in kinds} | {"**all**": kinds}
        header = ["kind", "sequences", *(f"{p}: {name}" for p in PATHS for name in headings)]
        parts.append(
            table(header, rows(counts, groups) + rows(untouched, {"s4 and s5 alone": kinds}))
        )
    return "\n\n".join(parts)
