import itertools
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capture.errors import InputError
from capture.skeleton.feature_stream import FeatureStream
from capture.skeleton.joints import LEFT_KNEE, LEFT_WRIST
from harness.gestures import act, shift
from service.recognition.evaluation.activities import evaluate
from service.recognition.recognizer import Recognizer, recognize

SCRIPT = [("idle", 3), ("walk", 3), ("hammer", 4), ("bend", 3)]
TRACK = act(SCRIPT, seed=9).track


def names(spans):
    return [span.activity for span in spans]


def hidden(track, joints):
    confidence = track.confidence.copy()
    confidence[:, joints] = 0.1
    return replace(track, confidence=confidence)


def test_a_new_person_is_followed_closely(model):
    spans = recognize(model, TRACK)
    assert names(spans) == ["idle", "walk", "hammer", "bend"]
    np.testing.assert_allclose([span.end_s for span in spans], [3, 6, 10, 13], atol=0.3)
    assert all(0.7 < span.confidence <= 1 for span in spans)


@settings(max_examples=20)
@given(
    st.lists(st.tuples(st.integers(1, 190), st.integers(1, 25)), max_size=5),
    st.sets(st.integers(1, 190), max_size=3),
    st.sampled_from([1.3, 2.0, 5.0]),
)
def test_spans_tile_the_visit_in_time_however_it_is_fed(model, pauses, zone_changes, delay):
    seen = np.ones(len(TRACK), bool)
    for first, length in pauses:
        seen[first : first + length] = False
    cuts = [float(TRACK.t[row]) for row in sorted(zone_changes) if seen[row]]
    whole = Recognizer(model, delay)
    for t in cuts:
        whole.cut(t)
    expected = whole.update(FeatureStream().update(TRACK[seen])) + whole.finish()

    stream, live, spans = FeatureStream(), Recognizer(model, delay), []
    for row, now in enumerate(TRACK.t.tolist()):
        if now in cuts:
            live.cut(now)
        final = live.update(stream.update(TRACK[row : row + 1])) if seen[row] else []
        final += live.advance(now)
        assert all(now - span.end_s <= delay for span in final)
        spans += final
        if row % 7 == 0 and live.current:
            assert live.current.end_s == TRACK.t[: row + 1][seen[: row + 1]][-1]
    spans += live.finish()

    assert spans == expected
    assert (spans[0].start_s, spans[-1].end_s) == (0, TRACK.t[seen][-1])
    assert all(a.start_s < a.end_s == b.start_s for a, b in itertools.pairwise(spans))
    assert set(cuts) <= {span.end_s for span in spans}


def test_hidden_time_is_unknown_and_a_blink_is_not(model):
    track = act([("hammer", 10)], seed=9).track
    assert names(recognize(model, track[np.r_[:60, 70:150]])) == ["hammer"]
    before, gap, after = recognize(model, track[np.r_[:60, 90:150]])
    assert (before.activity, gap.activity, after.activity) == ("hammer", "unknown", "hammer")
    assert (gap.start_s, gap.end_s, gap.confidence) == (track.t[59], track.t[90], 0)
    track.joints[60:100] = np.nan
    assert names(recognize(model, track)) == ["hammer", "unknown", "hammer"]


def test_the_provisional_activity_does_not_wait_for_the_delay(model):
    recognizer = Recognizer(model)
    assert recognizer.current is None
    assert recognizer.update(FeatureStream().update(TRACK.between(0, 3.7))) == []
    assert (recognizer.open.activity, recognizer.current.activity) == ("idle", "walk")


def test_a_single_sighting_has_no_length(model):
    assert recognize(model, TRACK[:1]) == []


def test_hidden_legs_and_a_hidden_hand_are_ordinary(model):
    assert names(recognize(model, hidden(TRACK, slice(LEFT_KNEE, None)))) == [x for x, _ in SCRIPT]
    standing = act([("idle", 6), ("walk", 4)], seed=9).track
    assert names(recognize(model, hidden(standing, [LEFT_WRIST]))) == ["idle", "walk"]


def test_motion_unlike_anything_learned_is_unknown(model):
    spans = recognize(model, act([("walk", 3), ("flap", 8), ("walk", 3)], seed=9).track)
    assert sum(span.end_s - span.start_s for span in spans if span.activity == "unknown") > 6


@pytest.mark.parametrize("gesture", ["idle", "hammer"])
def test_ten_minutes_of_one_thing_are_one_span(model, gesture):
    assert names(recognize(model, act([(gesture, 600)], seed=9).track)) == [gesture]


def test_memory_does_not_grow_with_the_visit(model):
    features, recognizer, sizes = (
        FeatureStream().update(shift(9, rounds=20).track),
        Recognizer(model),
        [],
    )
    for first in (0, 900, 1800):
        recognizer.update(features.between(first, first + 900))
        state = {k: v for k, v in vars(recognizer).items() if k in ("_scorer", "_unsettled")}
        sizes.append(len(pickle.dumps(state)))
    assert max(sizes) - min(sizes) < 200


@pytest.mark.parametrize("rate_hz", [5, 10, 30])
def test_other_frame_rates_do_as_well(model, rate_hz):
    scores = evaluate(model, [shift(9, rounds=2, rate_hz=rate_hz)])
    assert scores.accuracy > 0.93 and scores.longest_delay_s <= 2


def test_a_2d_track_is_not_decoded_by_a_3d_model(model):
    with pytest.raises(InputError, match="skeleton is 2D"):
        recognize(model, replace(TRACK, joints=TRACK.joints * np.float32([1, 1, 0])))
