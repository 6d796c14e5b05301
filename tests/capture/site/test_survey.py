from dataclasses import replace

import numpy as np
import pytest

from capture.settings import MountSettings
from capture.simulator import props
from capture.simulator.body import Body
from capture.simulator.camera import Camera
from capture.simulator.scene import Scene
from capture.simulator.script import Script
from capture.site.cloud import thin
from capture.site.geometry import degrees_between, mounted_frame, transform
from capture.site.survey import Survey

SITE = [*props.room(1), *props.bench((1, 3)), *props.ladder((-1.5, 4)), *props.pallet((0, 5))]


def view(*mount, pan_deg=0.0, extra=(), motions=(), t=0.0, **options):
    camera = Camera(*mount, width=424, height=240, **options)
    return Scene(motions, camera, [*props.placed(SITE, (0, 0), pan_deg), *extra]).render(t)[0]


def watch(survey, frame, start, end):
    cloud = thin(frame.depth, frame.calibration.depth)
    for t in np.arange(start, end, 0.25):
        survey.update(replace(frame, t=t), cloud, vigilant=True)
    return survey


def surveyed(frame, stored=None, walls=None, mount=None):
    return watch(Survey(mount, stored, walls), frame, 0, 1)


def assert_frame(survey, camera):
    found, true = survey.camera_to_site, camera.camera_to_site
    assert degrees_between(found[1, :3], true[1, :3]) < 1
    assert degrees_between(found[2, :3], true[2, :3]) < 1
    assert found[:3, 3] == pytest.approx(true[:3, 3], abs=0.03)


@pytest.mark.parametrize("mount", [(0.7, 0, 0), (1.4, 5, -8), (2.5, 25, 30), (4.5, 65, 3)])
def test_the_floor_is_found_from_any_usual_mount(mount):
    assert_frame(surveyed(view(*mount)), Camera(*mount))


@pytest.mark.parametrize("roll", [90, 180])
def test_an_imu_tells_the_floor_from_the_walls(roll):
    assert_frame(surveyed(view(2, 20, roll, has_imu=True)), Camera(2, 20, roll))


def test_a_standing_worker_tells_the_floor_from_the_walls():
    camera, frame = Camera(2, 20, 90), view(2, 20, 90)
    survey = surveyed(frame)
    joints = Script(Body(), (0, 4)).idle(1).motion().joints[0]
    for _ in range(15):
        survey.witness(transform(camera.site_to_camera, joints), np.ones(13))
    assert_frame(watch(survey, frame, 1, 10), camera)


def test_a_configured_mount_overrides_the_floor():
    mount = MountSettings(height_m=2.4, tilt_deg=20, roll_deg=7)
    assert mounted_frame(mount) == pytest.approx(Camera(2.4, 20, 7).camera_to_site)
    survey = surveyed(view(2, 15, 0), mount=mount)
    assert survey.camera_to_site == pytest.approx(mounted_frame(mount))
    assert survey.is_sure


MOVES = {
    "tilted": lambda: view(2, 19, 0),
    "rolled": lambda: view(2, 15, 8),
    "raised": lambda: view(2.4, 15, 0),
    "turned a little": lambda: view(2, 15, 0, pan_deg=4),
    "turned far": lambda: view(2, 15, 0, pan_deg=35),
}


@pytest.mark.parametrize("move", MOVES)
def test_a_move_is_noticed_and_so_is_the_return(move):
    home = view(2, 15, 0)
    survey = surveyed(home)
    site = survey.camera_to_site
    assert not watch(survey, MOVES[move](), 1, 1.1).is_sure
    assert watch(survey, MOVES[move](), 1.25, 3).moved
    assert watch(survey, home, 3, 4).is_sure
    assert survey.camera_to_site is site


@pytest.mark.parametrize("move", MOVES)
def test_a_move_between_runs_is_noticed(move):
    first = surveyed(view(2, 15, 0))
    assert surveyed(MOVES[move](), first.camera_to_site, first.walls).moved


def test_an_unmoved_camera_keeps_its_stored_frame():
    first = surveyed(view(2, 15, 0))
    later = view(2, 15, 0, extra=props.board((0.5, 2.5)), t=9)
    second = surveyed(later, first.camera_to_site, first.walls)
    assert second.is_sure
    assert np.array_equal(second.camera_to_site, first.camera_to_site)


def test_a_crew_new_boards_and_darkness_are_no_move():
    survey = surveyed(view(2, 15, 0))
    crew = [Script(Body.random(k), (k - 1, 2.2)).idle(1).motion() for k in range(3)]
    busy = view(2, 15, 0, motions=crew, extra=props.board((2, 5)))
    assert watch(survey, busy, 1, 3).is_sure
    home = view(2, 15, 0)
    assert watch(survey, replace(home, color=home.color // 40), 3, 5).is_sure
