"""The evidence of rendered scenes, read at the true joints."""

from dataclasses import replace
from math import inf

import numpy as np
import pytest

from capture.crew import Sighting
from capture.evidence.depth import DepthReader
from capture.settings import CameraSettings, Station
from capture.simulator import props
from capture.simulator.body import Body
from capture.simulator.camera import Camera
from capture.simulator.scene import Scene
from capture.simulator.script import Script

CAMERA = Camera(height_m=2.2, tilt_deg=18, width=424, height=240)
SQUARE = ((0.6, 3.2), (1.4, 3.2), (1.4, 3.8), (0.6, 3.8))
SITE = CameraSettings(
    source="x",
    stations=(Station(name="a:b", polygon=SQUARE, empty_height_m=props.PALLET_HEIGHT_M),),
)


def sighting(truth, t, confidence=1.0):
    joints = truth.joints.astype(np.float32)
    return Sighting(truth.worker, t, joints, np.full(13, confidence), truth.pixels, None)


def read(scene, times):
    """Each sighting's true activity and its evidence."""
    reader, activities, rows = DepthReader(SITE), [], []
    for t in times:
        frame, truths = scene.render(t)
        activities += [truth.activity for truth in truths]
        rows += [*reader.read(frame, CAMERA.camera_to_site, [sighting(one, t) for one in truths])]
    return np.array(activities), dict(zip(reader.names, np.transpose(rows), strict=True))


def test_a_load_tells_carrying_from_walking_and_a_panel_is_larger_than_a_box():
    sizes = {}
    for grip in ("box", "panel"):
        script = Script(Body(1.78), (1.2, 5.2), 200, seed=1).walk_to((-0.6, 4.8), facing_deg=180)
        script.pick_up(grip, 0.8).walk_to((-0.4, 3.0))
        scene = Scene([script.motion()], CAMERA, props.room(0))
        activities, evidence = read(scene, np.arange(0, script.t, 0.25))
        assert evidence["load"][activities == "walk"].mean() < 0.1
        assert evidence["load"][activities == "carry"].mean() > 0.9
        sizes[grip] = np.median(evidence["load_size_m"][activities == "carry"])
    assert 0.12 < sizes["box"] < 0.5 < sizes["panel"] < 1.7


def test_a_bench_under_the_hands_is_no_load():
    script = Script(Body(1.78), (0.0, 4.0), 180, seed=1).work("tool_work", 10, "plane", "lean")
    scene = Scene([script.motion()], CAMERA, [*props.room(0), *props.bench((0.0, 3.4), 0)])
    assert read(scene, np.arange(0, 10, 0.4))[1]["load"][15:].max() < 0.5


def test_a_stack_is_measured_as_it_runs_out_and_a_passer_by_does_not_refill_it():
    passer = Script(Body(1.78), (-1.0, 4.5), 90, seed=1).idle(6).walk_to((1.0, 2.7), (2.0, 3.0))
    things = [*props.pallet((1.0, 3.5)), *props.stack((1.0, 3.5), [(-inf, 0.4), (2.0, 0.0)])]
    times = np.arange(0, passer.t, 0.35)
    evidence = read(Scene([passer.motion()], CAMERA, [*props.room(0), *things]), times)[1]
    assert evidence["station:a:b:height_m"][times < 2] == pytest.approx(0.4, abs=0.04)
    assert (evidence["station:a:b:occupied"][times < 2] == 1).all()
    assert (evidence["station:a:b:occupied"][times > 4] < 0.5).all()


def test_what_the_camera_cannot_tell_is_not_known():
    scene = Scene(
        [Script(Body(1.78), (0.0, 4.0), 0, seed=1).idle(2).motion()], CAMERA, props.room(0)
    )
    frame, (truth,) = scene.render(1.0)
    site, seen = CAMERA.camera_to_site, sighting(truth, 1.0)

    def load(frame, site, seen):
        return DepthReader(SITE).read(frame, site, [seen])[0, 0]

    assert load(frame, site, seen) == 0
    assert np.isnan(load(replace(frame, depth=None), site, seen))
    assert np.isnan(load(frame, None, seen))
    assert np.isnan(load(frame, site, sighting(truth, 0.5)))
    assert np.isnan(load(frame, site, sighting(truth, 1.0, confidence=0.1)))
    assert np.isnan(load(frame, site, replace(seen, joints=seen.joints * np.nan)))
