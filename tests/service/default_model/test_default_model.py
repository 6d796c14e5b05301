from dataclasses import replace

import numpy as np
import pytest

from capture.evidence.names import APPEARANCE, APPEARANCES
from capture.runtime.job import CaptureJob
from capture.runtime.observe import observe
from capture.settings import CameraSettings, PoseSettings
from capture.simulator.body import Body
from capture.simulator.crews import ALL_TASKS, random_shift
from capture.simulator.script import Script
from capture.skeleton import joints as body
from capture.skeleton.feature_stream import FeatureStream
from capture.skeleton.tracks import Track
from service.default_model import DEFAULT_MODEL, public, rendered, trials
from service.default_model.corpus import corpus
from service.default_model.errors import ErrorBank
from service.recognition.dataset import Recording
from service.recognition.labels import Label
from service.recognition.model import load_model
from service.recognition.recognizer import recognize
from service.recognition.scoring import Scorer, score_run
from service.recognition.training import TrainingOptions, train

ACTIVITIES = {
    *("overhead_work", "tool_work", "low_work", "pick_up", "put_down", "carry", "walk", "idle"),
    "climb",
}
WRISTS = [body.LEFT_WRIST, body.RIGHT_WRIST]


@pytest.fixture(scope="module")
def model():
    return load_model(DEFAULT_MODEL)


def seen(motion, hidden=()):
    joints = motion.joints.astype(np.float32)
    confidence = np.ones(joints.shape[:2], np.float32)
    confidence[:, hidden] = 0
    return Track(motion.t, joints, confidence)[::2]


def seconds_of(spans, *activities):
    return sum(span.end_s - span.start_s for span in spans if span.activity in activities)


@pytest.mark.parametrize("hidden", [[], list(range(body.LEFT_KNEE, body.JOINT_COUNT))])
def test_it_knows_every_activity_from_the_skeleton_alone(model, hidden):
    motion = random_shift(2_000_000, 2500, tasks=replace(ALL_TASKS, pastimes=(None,))).motion()
    spans = recognize(model, seen(motion, hidden))
    which = np.searchsorted([span.end_s for span in spans], motion.t).clip(max=len(spans) - 1)
    found = np.array([span.activity for span in spans])[which]
    assert set(model.activities) == ACTIVITIES
    for activity in ACTIVITIES:
        assert (found[motion.activity == activity] == activity).mean() > 0.7, activity


def test_ten_minutes_of_standing_or_sawing_are_one_segment(model):
    standing = Script(Body(), (0, 4)).wait_until(600)
    sawing = Script(Body(), (0, 4)).work("tool_work", 600, "saw", "lean")
    for script, activity in ((standing, "idle"), (sawing, "tool_work")):
        spans = recognize(model, seen(script.motion())[30:])
        assert [span.activity for span in spans] == [activity]


def looking(track, appearance):
    """With pictures that are fairly sure of this."""
    scores = np.float32([0.92 if name == appearance else 0.02 for name in APPEARANCES])
    return replace(track, evidence=np.tile(scores, (len(track), 1)), evidence_names=APPEARANCE)


def without_skeleton(track):
    joints = np.full_like(track.joints, np.nan)
    joints[:, trials.HIPS] = track.joints[:, trials.HIPS].mean(axis=1, keepdims=True) * (1, 0, 1)
    return replace(track, joints=joints, confidence=0 * track.confidence)


def longest(spans):
    return max(spans, key=lambda span: span.end_s - span.start_s).activity


def test_the_picture_answers_for_a_worker_whose_hands_are_hidden(model):
    for seed in range(4):
        script = Script(Body.random(seed), (0, 4), seed=seed).work("tool_work", 20, "torch", "lean")
        track = seen(script.motion(), WRISTS)
        assert longest(recognize(model, looking(track, "working"))) == "tool_work"
        assert longest(recognize(model, looking(track, "resting"))) == "idle"


@pytest.mark.parametrize(
    ("walks", "appearance", "activities"),
    [
        (False, "working", {"tool_work", "low_work", "overhead_work"}),
        (False, "resting", {"idle"}),
        (False, "walking", {"idle"}),
        (True, "resting", {"walk"}),
        (True, "carrying", {"carry"}),
    ],
)
def test_a_worker_without_a_skeleton_is_judged_by_picture_and_pace(
    model, walks, appearance, activities
):
    script = Script(Body(), (0, 4))
    script = script.walk_to((9, 4), speed=1) if walks else script.idle(9)
    track = without_skeleton(seen(script.motion()))
    assert longest(recognize(model, looking(track, appearance))) in activities
    assert longest(recognize(model, track)) == "unknown"


def test_pictures_count_the_same_however_a_track_is_fed(model):
    track, random = seen(random_shift(3, 12).motion()), np.random.default_rng(0)
    scores = np.float32(random.dirichlet(np.ones(len(APPEARANCE)), len(track)))
    scores[:20] = scores[70:110] = np.nan
    features = FeatureStream().update(replace(track, evidence=scores, evidence_names=APPEARANCE))
    scorer = Scorer(model)
    one_by_one = [scorer.update(features.between(row, row + 1)) for row in range(len(track))]
    assert np.array_equal(np.concatenate([*one_by_one, scorer.peek()]), score_run(model, features))


def taught(activity, act, seeds, appearance):
    for seed in seeds:
        track = looking(
            seen(act(Script(Body.random(seed), (0, 4), seed=seed)).motion()), appearance
        )
        yield Recording(f"{activity}{seed}", track, (Label(f"{activity}{seed}", 1, 12, activity),))


def test_adapting_keeps_an_activity_that_the_labels_never_show(model):
    def stand(script):
        return script.idle(12)

    adapted = train(
        list(taught("tool_work", stand, range(3), "resting")), TrainingOptions(base=model)
    )
    assert min(adapted.metadata.retained.values()) >= 0.9 and "idle" in adapted.metadata.retained
    for other in taught("idle", stand, range(10, 14), "resting"):
        assert longest(recognize(adapted, other.track)) == "idle"


def test_a_new_activity_may_be_a_finer_name_for_work(model):
    def saw(script):
        return script.work("tool_work", 12, "saw", "lean")

    adapted = train(list(taught("sawing", saw, range(3), "working")), TrainingOptions(base=model))
    for other in taught("sawing", saw, range(10, 13), "working"):
        assert longest(recognize(adapted, other.track)) == "sawing"


def test_a_worker_whose_hand_shows_now_and_then_is_idle(model):
    for seed in range(6):
        track = seen(Script(Body.random(seed), (0, 4), seed=seed).idle(30).motion(), WRISTS)
        track.confidence[track.t % 2 < 0.6, body.LEFT_WRIST] = 1
        assert seconds_of(recognize(model, track), "idle") > 25


def footage(model, path):
    job = CaptureJob(CameraSettings(source=str(path)), PoseSettings(threads=1, rate_hz=10))
    return [recognize(model, track) for track in trials.captured_tracks(observe(job)).values()]


def test_real_workers_who_stand_still_neither_work_nor_walk(model, shared_data):
    workers = footage(model, shared_data / "recordings" / "two_standing.mp4")
    assert len(workers) == 2
    for spans in workers:
        assert {span.activity for span in spans} <= {"idle", "unknown"}


def test_real_overhead_work_is_found(model, shared_data):
    # One worker: at this rate, the network is tempted to take his hard hat for a second.
    (spans,) = footage(model, shared_data / "recordings" / "overhead_measuring.mp4")
    assert 2 < seconds_of(spans, "overhead_work") < 5


def test_a_rendered_trial_is_labelled_with_its_own_worker_and_cached(tmp_path):
    scene = trials.scripted_trial(0, 3, "whole", 10)
    captured = rendered.capture_trial(("trial", lambda: scene), tmp_path)
    assert len(captured) == 2
    for one in captured:
        assert np.median(np.linalg.norm(one.recording.track.joints - one.truth, axis=2)) < 0.15
    assert len(rendered.capture_trial(("trial", pytest.fail), tmp_path)) == 2


@pytest.fixture(scope="module")
def lenders():
    """As if capture put every left wrist 10 cm too high, and saw neither hand."""
    motion = random_shift(1, 600, tasks=ALL_TASKS).motion()
    track = seen(motion, WRISTS)
    track.joints[:, body.LEFT_WRIST, 1] += 0.1
    recording = Recording("lender", track, trials.labels_of(motion, "lender"))
    return [trials.Captured(recording, motion.joints[::2], depth) for depth in (True, False)]


def test_clean_motion_borrows_the_errors_of_captured_motion(lenders):
    motion = random_shift(2, 60).motion()
    disturbed = ErrorBank(lenders).disturb("new", motion, True, np.random.default_rng(0))
    track = disturbed.recording.track
    errors = track.joints - disturbed.truth
    assert (np.diff(track.t) > 0).all() and not track.confidence[:, WRISTS].any()
    assert errors[:, WRISTS, 1].sum(axis=1) == pytest.approx(0.1, abs=1e-3)
    assert np.abs(errors[:, body.HEAD]).max() < 1e-3


def test_the_corpus_holds_video_without_skeletons_and_at_low_rates(lenders):
    tracks = [x.track for x in corpus(lenders[1:] * 12, [], [], [], seeds=range(0))]
    assert any(np.isnan(x.joints[:, body.HEAD]).any() for x in tracks)
    assert any(np.median(np.diff(x.t)) > 0.15 for x in tracks)


def test_the_public_sets_map_to_default_activities_and_keep_people_back(shared_data):
    for read, kept_back in ((public.uw_iom, 3), (public.cmu_mocap, 18)):
        recordings = read(shared_data / "tracks")
        assert {label.activity for x in recordings for label in x.labels} <= ACTIVITIES
        assert sum(map(public.is_held_out, recordings)) == kept_back
