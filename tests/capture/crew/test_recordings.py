"""The tracker on real people."""

from contextlib import closing
from itertools import islice

import numpy as np
import pytest

from capture.settings import CameraSettings
from capture.skeleton.joints import HEAD
from capture.sources import open_source


@pytest.fixture
def replay(run, shared_data):
    def play(name, count=None, **options):
        camera = CameraSettings(source=str(shared_data / "recordings" / name))
        with closing(open_source(camera)) as source:
            return run(**options).feed(islice(source, count))

    return play


def test_two_people_are_at_their_stated_distances(replay):
    visits = replay("two_people.bag").visits.values()
    trunks = sorted(np.nanmedian([s.joints[[1, 2, 7, 8], 2] for s in visit]) for visit in visits)
    assert trunks == pytest.approx([2.2, 2.4], abs=0.15)
    assert [len(visit) for visit in visits] == [40, 40]


@pytest.mark.parametrize("name", ["empty_office.bag", "empty_office.db3"])
def test_an_empty_office_holds_nobody(replay, name):
    assert not replay(name).visits


@pytest.mark.parametrize(
    ("name", "people"), [("two_standing.mp4", 2), ("overhead_measuring.mp4", 1)]
)
def test_workers_seen_from_the_thighs_up_stand_upright(replay, name, people):
    visits = replay(name, count=150).visits.values()
    assert len(visits) == people
    assert all(
        1.3 < s.joints[HEAD, 1] < 1.8 for visit in visits for s in visit if s.confidence.any()
    )
