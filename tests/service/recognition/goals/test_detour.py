"""The simulated detour: rendered depth and true joints in, an explained deviation out."""

from dataclasses import replace

import numpy as np
import pytest

from capture.crew import Sighting
from capture.evidence.depth import DepthReader
from capture.runtime.messages import CrewUpdate, WorkerUpdate
from capture.simulator.drywall import detour_scene
from capture.simulator.scene import Scene
from capture.site.zones import ZoneFollower
from capture.skeleton.feature_stream import FeatureStream
from capture.skeleton.tracks import Track
from service.cli.commands.demo import GOALS
from service.default_model import DEFAULT_MODEL
from service.domain.events import Deviation, Goal
from service.domain.site import Site
from service.pipeline.segmenter import Segmenter
from service.recognition.model import load_model
from tests.service.recognition.goals.shifts import written


@pytest.mark.parametrize(("empty", "cause"), [(True, "station:boards:occupied"), (False, None)])
def test_the_same_detour_has_a_cause_only_if_the_stack_is_empty(empty, cause):
    scene, settings = detour_scene(empty)
    camera = replace(scene.camera, width=320, height=180)
    small = Scene(scene.motions, camera, scene.props)
    reader, zones, stream = DepthReader(settings), ZoneFollower(settings.zones), FeatureStream()
    segmenter = Segmenter(
        "x", load_model(DEFAULT_MODEL), Site().categorize, epoch=None, goals=written(*GOALS)
    )
    events = []
    for t in np.arange(0, scene.duration_s, 0.1).tolist():
        frame, (truth,) = small.render(t)
        joints, seen = truth.joints.astype(np.float32), np.ones(13, np.float32)
        sighting = Sighting(1, t, joints, seen, truth.pixels, zones.update(joints))
        evidence = reader.read(frame, camera.camera_to_site, [sighting])
        piece = Track(np.array([t]), joints[None], seen[None], evidence, reader.names)
        worker = WorkerUpdate(1, piece, (sighting.zone,), stream.update(piece))
        events += segmenter.update(CrewUpdate(t, (worker,)))
    events += segmenter.finish()
    assert [(e.goal, e.completed) for e in events if isinstance(e, Goal)] == [
        ("hang_board", True)
    ] * 2
    assert [(e.kind, e.cause) for e in events if isinstance(e, Deviation)] == [("added", cause)]
