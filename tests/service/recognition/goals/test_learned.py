"""Goals that are learned from a `goal` column, through the commands that a user runs."""

import json
from dataclasses import replace

import numpy as np
import pytest

from capture.errors import InputError
from capture.runtime.messages import CrewUpdate, WorkerUpdate
from capture.skeleton.feature_stream import FeatureStream
from capture.skeleton.npz import write_arrays
from capture.skeleton.tracks import Track, write_track
from service.domain.events import Deviation, Goal, Segment
from service.pipeline.goal_evaluation import replay, score_goals
from service.pipeline.segmenter import Segmenter
from service.recognition.dataset import Recording, with_background
from service.recognition.goals.executions import find_executions, find_fillers
from service.recognition.labels import Label
from service.recognition.model import load_model, save_model
from service.recognition.training import TrainingOptions, train
from tests.service.recognition.goals.shifts import written

ACTIVITIES = ("get", "lift", "screw", "smooth", "go", "dig")
STEPS = {"hang": "get lift screw", "tape": "get lift smooth", "fetch": "go dig go"}


def recording(name, *parts, seed=0):
    """`parts` are goals, or (goal, steps). The evidence shows each activity through noise."""
    rng, labels = np.random.default_rng(seed), []
    for goal, steps in (part if isinstance(part, tuple) else (part, STEPS[part]) for part in parts):
        for activity in steps.split():
            start_s = labels[-1].end_s if labels else 0.0
            labels.append(Label(name, start_s, start_s + rng.uniform(2, 3), activity, goal=goal))
    t = np.arange(0, labels[-1].end_s, 0.1)
    shown = np.array([ACTIVITIES.index(label.activity) for label in labels])
    evidence = np.eye(6)[shown[np.searchsorted([label.end_s for label in labels], t)]]
    evidence = (evidence + rng.normal(0, 0.15, evidence.shape)).astype(np.float32)
    joints = np.full((len(t), 13, 3), np.nan, np.float32)
    track = Track(t, joints, np.zeros((len(t), 13), np.float32), evidence, ACTIVITIES)
    return Recording(name, track, tuple(labels))


def executions_in(one):
    return find_executions([one], find_fillers([one]))


INTERRUPTED = (("hang", "get lift"), "fetch", ("hang", "screw"))
DAY = ("hang", "hang", "hang", "hang", "tape", "tape", "tape", "tape")


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    days = [DAY, (*INTERRUPTED, "tape"), (*DAY[::-1], *INTERRUPTED), ("tape", *INTERRUPTED), DAY]
    recordings = [recording(f"day{n}", *day, seed=n) for n, day in enumerate(days)]
    path = tmp_path_factory.mktemp("goals") / "model.npz"
    save_model(path, train(recordings, TrainingOptions(effort=0.2)))
    return path


def executions(*parts):
    found = executions_in(recording("a", *parts))
    return [(each.goal, each.parent, " ".join(each.activities)) for each in found]


def test_rows_of_one_goal_are_cut_into_cycles_only_if_they_repeat():
    hang = ("hang", None, STEPS["hang"])
    assert executions("hang", "hang", "hang", ("hang", "get")) == [
        *[hang] * 3,
        ("hang", None, "get"),
    ]
    varied = "get lift screw get smooth lift dig get screw"
    assert executions(("hang", varied)) == [("hang", None, varied)]


def test_a_goal_that_carries_on_was_interrupted_and_one_that_starts_again_was_not():
    assert [each[:2] for each in executions(*INTERRUPTED)] == [("hang", None), ("fetch", "hang")]
    assert [each[1] for each in executions("hang", "tape", "hang", "tape", "hang")] == [None] * 5


def test_a_background_class_does_not_break_goals_at_the_gaps_between_rows():
    day = recording("a", *DAY, *INTERRUPTED)
    rows = (replace(x, end_s=x.end_s - 0.4 * (n % 4 < 2)) for n, x in enumerate(day.labels))
    day = replace(day, labels=tuple(rows))
    filled = with_background(day, "other")
    plain, found = ([replace(x, recording=day) for x in executions_in(r)] for r in (day, filled))
    assert len(found) == 10
    assert found == plain
    assert (filled.labels[1].activity, filled.labels[1].goal) == ("other", "hang")


def test_analyze_prints_switches_and_a_sub_goal(model_file, workface, tmp_path):
    day = recording("new", "tape", "hang", *INTERRUPTED, "tape", seed=99)
    write_track(tmp_path / "new.npz", day.track)
    options = "--model", model_file, "--events", "goal", "--format", "jsonl"
    done = workface("analyze", tmp_path / "new.npz", *options)
    goals = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(goal["goal"], goal["parent"], goal["completed"]) for goal in goals] == [
        ("tape", None, True),
        ("hang", None, True),
        ("fetch", "hang", True),
        ("hang", None, True),
        ("tape", None, True),
    ], done.stderr
    assert goals[3]["start_s"] == pytest.approx(day.labels[6].start_s, abs=0.6)
    assert goals[3]["end_s"] == pytest.approx(day.labels[11].end_s, abs=0.6)


def test_events_do_not_depend_on_how_the_track_arrives(model_file):
    model, track = load_model(model_file), recording("new", *INTERRUPTED, "tape", seed=98).track
    track = track[(track.t < 13) | (track.t > 15) & (np.abs(track.t - 20) > 0.35)]
    whole, in_pieces = replay(model, track).events, replay(model, track, track.t[::3]).events
    assert whole == in_pieces
    assert {type(event) for event in whole} == {Segment, Goal}


def deviations(model, *parts):
    events = replay(model, recording("new", *parts, seed=97).track).events
    return [(e.goal, e.kind, e.activity) for e in events if isinstance(e, Deviation)]


@pytest.mark.parametrize(
    ("steps", "kind", "activity"),
    [
        ("get screw", "skipped", "lift"),
        ("get lift dig screw", "added", "dig"),
        ("lift get screw", "out_of_order", "get"),
        ("get lift lift lift lift lift screw", "too_long", "lift"),
    ],
)
def test_each_kind_of_deviation_is_told_before_the_work_ends(model_file, steps, kind, activity):
    model, day = load_model(model_file), ("tape", ("hang", steps), *DAY[:6])
    assert deviations(model, *day) == [("hang", kind, activity)]
    track = recording("new", *day, seed=97).track
    events = replay(model, track).events
    assert events == replay(model, track, track.t[::7]).events
    told = next(n for n, event in enumerate(events) if isinstance(event, Deviation))
    assert max(e.end_s for e in events[:told] if isinstance(e, Segment)) < events[told].end_s + 20


def test_normal_work_and_hidden_steps_raise_no_alarm(model_file):
    model, day = load_model(model_file), recording("new", *DAY, *INTERRUPTED, *DAY, seed=95)
    hidden, blank = (
        (day.track.t > x.start_s) & (day.track.t < x.end_s) for x in day.labels[4:11:6]
    )
    day.track.evidence[blank] = np.nan
    assert not [e for e in replay(model, day.track[~hidden]).events if isinstance(e, Deviation)]


def serving(model, track, *goals):
    segmenter = Segmenter("", model, lambda *_: "unclassified", epoch=None, goals=written(*goals))
    worker = WorkerUpdate(1, track, (None,) * len(track), FeatureStream().update(track))
    return segmenter, segmenter.update(CrewUpdate(float(track.t[-1]), (worker,)))


def served(model, track, *goals):
    segmenter, events = serving(model, track, *goals)
    return events + segmenter.finish()


def test_the_normal_way_to_a_written_goal_is_no_deviation_from_a_learned_one(model_file):
    patch, slip = "get lift dig screw", ("tape", "get lift go smooth")
    track = recording("new", "hang", ("patch", patch), "tape", slip, "hang").track
    model = load_model(model_file)
    assert [e.goal for e in served(model, track) if isinstance(e, Deviation)] == ["hang", "tape"]
    events = served(model, track, {"name": "patch", "steps": patch.split()})
    assert "patch" in [e.goal for e in events if isinstance(e, Goal)]
    assert [(e.goal, e.kind) for e in events if isinstance(e, Deviation)] == [("tape", "added")]


def test_a_cause_that_keeps_coming_back_is_not_learned_as_normal(model_file):
    day = recording("new", *["hang"] * 6, *[("hang", "get lift dig screw"), "tape"] * 12, seed=91)
    stocked = np.float32(day.track.t < day.labels[18].start_s)[:, None]
    track = replace(
        day.track,
        evidence=np.hstack([day.track.evidence, stocked]),
        evidence_names=(*ACTIVITIES, "station:bin:occupied"),
    )
    found = [e for e in served(load_model(model_file), track) if isinstance(e, Deviation)]
    assert [e.cause for e in found] == ["station:bin:occupied"] * 12
    assert found[-1].probability > 0.95


def test_goals_change_no_segment(model_file):
    model, track = load_model(model_file), recording("new", *INTERRUPTED, "tape", seed=90).track
    plain = replace(model, metadata=model.metadata.model_copy(update={"goals": None}))
    segments = [e for e in replay(model, track).events if isinstance(e, Segment)]
    assert [e.model_copy(update={"goal": None}) for e in segments] == replay(plain, track).events


def test_a_filler_turns_up_in_any_gap_and_a_step_has_its_places():
    def fillers(*days):
        return find_fillers([recording(str(n), ("job", day)) for n, day in enumerate(days)])

    days = "get go lift screw go dig", "get lift go screw go dig", "get go lift go screw dig"
    assert fillers(*days) == ("go",)
    assert fillers(*["get go lift screw go dig smooth go get lift"] * 3) == ()


ORDERS = "get lift screw dig", "get screw lift dig", "get lift dig screw", "lift get screw dig"


def with_rests(name, orders, seed, rest_share):
    rng = np.random.default_rng(seed)

    def rested(order):
        return "".join(x if x != " " or rng.random() > rest_share else " go " for x in order)

    return recording(name, *((order, rested(order)) for order in orders), seed=seed)


def test_routines_that_differ_only_in_order_are_told_with_and_without_their_filler():
    examples = [with_rests(f"{n}", [order], n, 0.7) for n, order in enumerate(ORDERS * 3)]
    model = train(examples, TrainingOptions(effort=0.2))
    assert model.goals.metadata.fillers == ("go",)
    for seed, rest_share in enumerate([0.0, 0.5, 1.0], 50):
        for orders in (ORDERS, *zip(ORDERS)):
            events = replay(model, with_rests("new", orders, seed, rest_share).track).events
            told = [e.goal if isinstance(e, Goal) else e for e in events if type(e) is not Segment]
            assert told == list(orders)


def test_a_misread_step_costs_neither_the_goal_nor_an_alarm(model_file):
    for steps in ("dig lift smooth", "get dig screw"):
        track = recording("new", "hang", ("any", steps), "tape", seed=89).track
        events = replay(load_model(model_file), track).events
        wanted = "tape" if "smooth" in steps else "hang"
        assert [e.goal for e in events if isinstance(e, Goal)] == ["hang", wanted, "tape"]
        assert "skipped" not in [e.kind for e in events if isinstance(e, Deviation)]


def test_a_gap_in_the_labels_is_learned_as_a_pause():
    def with_gaps(seed):
        day = recording(f"day{seed}", *[("hang", "get go lift go screw"), "tape"] * 2, seed=seed)
        return replace(day, labels=tuple(x for x in day.labels if x.activity != "go"))

    model = train(list(map(with_gaps, range(3))), TrainingOptions(effort=0.2))
    events = replay(model, with_gaps(9).track).events
    told = [e.goal if isinstance(e, Goal) else e for e in events if type(e) is not Segment]
    assert model.goals.metadata.pauses and told == ["hang", "tape"] * 2


def test_an_adapted_model_keeps_its_goals_and_gains_an_activity(model_file, tmp_path):
    training_set = recording("site", *DAY, seed=94)
    extra = recording("rest", ("", "go get go lift go"), seed=93)
    extra.track.evidence[:, 4] *= -1
    recordings = [
        replace(
            one,
            labels=tuple(
                replace(x, goal=None, activity=x.activity.replace("go", "rest")) for x in one.labels
            ),
        )
        for one in (training_set, extra)
    ]
    options = TrainingOptions(base=load_model(model_file), effort=0.2)
    save_model(tmp_path / "adapted.npz", train(recordings, options))
    model = load_model(tmp_path / "adapted.npz")
    assert score_goals([(model, [recording("new", "hang", "tape", seed=92)])])["goal_events"] == 1
    events = replay(model, extra.track).events
    assert "rest" in [event.activity for event in events if isinstance(event, Segment)]


def test_scores_tell_the_right_goals_from_the_wrong(model_file):
    model, day = load_model(model_file), recording("new", "hang", "tape", "hang", "tape", seed=96)
    right = score_goals([(model, [day])])
    assert right["goal_at_end"] == right["goal_events"] == 1
    swap = {"hang": "tape", "tape": "hang"}
    wrong = replace(day, labels=tuple(replace(x, goal=swap[x.goal]) for x in day.labels))
    assert score_goals([(model, [wrong])])["goal_at_end"] == 0


DAMAGE = {
    "missing step": lambda routines: routines[0].update(first={"99": 1.0}),
    "two of one name": lambda routines: routines[2].update(name=routines[1]["name"]),
    "not learned": lambda routines: routines[0].update(essential=None),
    "endless steps": lambda routines: [
        step.update(usual_s=1e30) for routine in routines for step in routine["steps"]
    ],
}


@pytest.mark.parametrize("damage", ["table", *DAMAGE])
def test_a_damaged_goal_level_is_refused_on_loading(model_file, tmp_path, damage):
    arrays = dict(np.load(model_file))
    if damage == "table":
        arrays["extras/log_object"] = arrays["extras/log_object"][:, :1]
    else:
        metadata = json.loads(arrays["metadata"].item())
        DAMAGE[damage](metadata["goals"]["routines"])
        arrays["metadata"] = np.array(json.dumps(metadata))
    write_arrays(tmp_path / "damaged.npz", arrays)
    with pytest.raises(InputError, match="not a usable model file"):
        load_model(tmp_path / "damaged.npz")
