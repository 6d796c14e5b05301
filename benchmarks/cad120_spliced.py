"""Deviations, switches and sub-goals on spliced CAD-120

**These sequences are constructed.** They are the [CAD-120](cad120.md) track files, whose evidence
comes from annotated boxes, cut at their labelled steps and joined again. Each subject in turn is
held out. The model is trained on the other three, and its goal level also on a third of the
switches and sub-goals that their videos give. It is never told of a deviation, but its second
network learns from their steps cut apart, shuffled and sometimes slowed, much as those below are.
Every setting was chosen on the scores of s1 and s3. No score on s4 or s5 informed any.

Each held-out video gives one sequence of each kind that it allows, from its own subject's takes:

| kind | construction |
|---|---|
| control | One step is replaced by the same step from another take. |
| switch | A video of another goal follows. |
| sub-goal | A video of `picking_objects` is put between two steps. |
| skipped | A step that occurs once is cut out. |
| added | A step that the subject never does for this goal is put in. |
| out of order | Two neighbouring steps, one of which occurs once, are swapped. |
| too long | Each row of a step's evidence is repeated five times; speeds in it stay the same. |

A video's first and last steps are never altered. The first three kinds are normal, and any
`deviation` event on them is a false alarm. A deviation is found if an event of any kind names a
time within 2 s of it, however late it comes. The whole path from evidence to events is run.

A cut leaves a jump in the evidence, in normal sequences too. That helps to place the edges of
steps, and real deviations give no such help. The evidence is computed before cutting, so columns
with a memory, such as what has been moved so far, still follow the original video. No constructed
deviation has a cause in the scene. In [another test](goal_order.md) every boundary is a cut.
"""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from threadpoolctl import threadpool_limits

from benchmarks.cad120 import model_without, others, videos
from benchmarks.page import table
from benchmarks.splices import DEVIATIONS, SUB_GOAL, Splice, splices
from harness.cad120_tracks import SUBJECTS
from service.domain.events import Deviation, Goal, Segment, Stored
from service.pipeline.goal_evaluation import replay
from service.recognition.dataset import Recording
from service.recognition.model import Model
from service.recognition.training.goal_level import add_goals

NORMAL = ("control", "switch", "sub_goal")
NEAR_S = 2.0
Outcomes = defaultdict[tuple[str, str], list[float]]
"""By kind of sequence and name of outcome."""


def outcomes(splice: Splice, events: Sequence[Stored]) -> Iterator[tuple[str, float]]:
    if splice.kind in NORMAL:
        told = [(event.goal, event.parent) for event in events if isinstance(event, Goal)]
        labelled = list(dict.fromkeys(label.goal for label in splice.recording.labels))
        expected = [(goal, None) for goal in labelled]
        if splice.kind == "sub_goal":
            expected = [(SUB_GOAL, labelled[0]), (labelled[0], None)]
        yield "false alarm", any(isinstance(event, Deviation) for event in events)
        yield "exactly the right goal events", told == expected
        return
    first, last = splice.altered_s
    alarms = [event for event in events if isinstance(event, Deviation)]
    near = [e for e in alarms if e.start_s <= last + NEAR_S and e.end_s >= first - NEAR_S]
    yield "found", bool(near)
    yield "with the right kind", splice.kind in [event.kind for event in near]
    yield "with the right goal", splice.recording.labels[0].goal in [event.goal for event in near]
    for event in near[:1]:
        before = events[: events.index(event)]
        yield "delay", max((e.end_s for e in before if isinstance(e, Segment)), default=0) - last
        yield "blamed", event.cause is not None


def tally(model: Model, tested: Sequence[Recording]) -> Outcomes:
    results: Outcomes = defaultdict(list)
    for splice in splices(tested, seed=2):
        for name, value in outcomes(splice, replay(model, splice.recording.track).events):
            results[splice.kind, name].append(value)
    return results


def model_for_splices(subject: str) -> Model:
    made = [
        splice.recording
        for other in SUBJECTS
        for splice in (splices(videos()[other], seed=1) if other != subject else ())
        if splice.kind in ("switch", "sub_goal")
    ]
    with threadpool_limits(1):
        return add_goals(model_without(subject), [*others(subject), *made[::3]], lambda *_: None)


def report(by_subject: dict[str, Outcomes]) -> str:
    def values(kinds: Sequence[str], name: str, subjects: Sequence[str] = SUBJECTS) -> list[float]:
        return [x for s in subjects for kind in kinds for x in by_subject[s][kind, name]]

    def section(kinds: Sequence[str], names: Sequence[str]) -> str:
        groups = [(kind.replace("_", " "), [kind], SUBJECTS) for kind in kinds]
        groups += [("**all**", kinds, SUBJECTS), ("s4 and s5 alone", kinds, SUBJECTS[2:])]
        rows = [
            [
                title,
                len(values(chosen, names[0], subjects)),
                *(f"{statistics.fmean(values(chosen, name, subjects)):.1%}" for name in names),
            ]
            for title, chosen, subjects in groups
        ]
        return table(["kind", "sequences", *names], rows)

    return "\n\n".join(
        [
            section(DEVIATIONS, ("found", "with the right kind", "with the right goal")),
            "Of those found, half were published with a segment that ended within "
            f"{statistics.median(values(DEVIATIONS, 'delay')):.1f} s of the deviation's end, and "
            f"{statistics.fmean(values(DEVIATIONS, 'blamed')):.0%} were put down to a feature of "
            "the scene.",
            section(NORMAL, ("false alarm", "exactly the right goal events")),
        ]
    )


def measure() -> str:
    return report(
        {subject: tally(model_for_splices(subject), videos()[subject]) for subject in SUBJECTS}
    )
