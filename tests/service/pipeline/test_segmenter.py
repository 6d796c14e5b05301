from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capture.runtime.messages import CrewUpdate, WorkerUpdate
from capture.skeleton.feature_stream import FeatureStream
from capture.skeleton.tracks import read_track
from harness.serving import write_crew_track
from service.default_model import DEFAULT_MODEL
from service.pipeline.segmenter import Segmenter
from service.recognition.model import load_model

RATE_HZ = 15


@pytest.fixture(scope="module")
def model():
    return load_model(DEFAULT_MODEL)


@pytest.fixture(scope="module")
def track(tmp_path_factory):
    return read_track(write_crew_track(tmp_path_factory.mktemp("track") / "visit.npz", 20))


def new_segmenter(model, **options):
    return Segmenter("north", model, lambda activity, zone: "travel", **{"epoch": None} | options)


def updates(track, frames_each=1, borders=()):
    """Zones are numbered, and change at each time in `borders`."""
    features, sent = FeatureStream(), 0
    last = round(track.t[-1] * RATE_HZ)
    for frame in [*range(0, last, frames_each), last]:
        t = frame / RATE_HZ
        upto = int(np.searchsorted(track.t, t + 1e-9))
        piece, sent = track[sent:upto], upto
        zones = tuple(str(zone) for zone in np.searchsorted(borders, piece.t))
        workers = (WorkerUpdate(1, piece, zones, features.update(piece)),) if len(piece) else ()
        yield CrewUpdate(t, workers)


def run(segmenter, crew_updates):
    return [
        each for update in crew_updates for each in segmenter.update(update)
    ] + segmenter.finish()


def assert_tiles(segments, track):
    assert segments[0].start_s == track.t[0]
    assert segments[-1].end_s == round(track.t[-1], 3)
    assert all(one.end_s == following.start_s for one, following in pairwise(segments))
    assert len({segment.id for segment in segments}) == len(segments)


@settings(max_examples=15)
@given(st.integers(2, 400), st.lists(st.floats(0.1, 19), max_size=4).map(sorted))
def test_segments_tile_the_visit_by_zone_however_it_arrives(model, track, frames_each, borders):
    segments = run(new_segmenter(model), updates(track, 1, borders))
    assert segments == run(new_segmenter(model), updates(track, frames_each, borders))
    assert_tiles(segments, track)
    for segment in segments:
        inside = track.between(segment.start_s + 1e-3, segment.end_s - 1e-3).t
        assert {str(zone) for zone in np.searchsorted(borders, inside)} <= {segment.zone}


def test_every_segment_is_out_within_two_seconds_of_its_end(model, track):
    segmenter = new_segmenter(model)
    delays = [
        update.t - segment.end_s
        for update in updates(track, borders=[2.5, 9.7, 13])
        for segment in segmenter.update(update)
    ]
    assert len(delays) >= 6
    assert max(delays) <= 2


def test_hidden_time_is_unknown(model, track):
    before = int(np.diff(track.t).argmax())
    (hidden,) = [
        segment
        for segment in run(new_segmenter(model), updates(track))
        if segment.start_s <= track.t[before] + 1e-3 and segment.end_s >= track.t[before + 1] - 1e-3
    ]
    assert hidden.activity == "unknown"


def test_a_change_of_model_leaves_no_hole(model, track):
    segmenter, crew_updates = new_segmenter(model), list(updates(track))
    segments = [each for update in crew_updates[:90] for each in segmenter.update(update)]
    segments += segmenter.switch_model(model)
    assert_tiles(segments + run(segmenter, crew_updates[90:]), track)


def test_workers_are_renumbered_and_times_follow_the_wall_clock(model, track):
    segmenter = new_segmenter(model, epoch=1_800_000_000.25, first_worker=41)
    first = run(segmenter, updates(track, 100))[0].model_dump(mode="json")
    assert (first["worker"], first["start"]) == (41, "2027-01-15T08:00:00.250Z")
