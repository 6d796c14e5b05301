from dataclasses import replace

import numpy as np
import pytest

from capture.pose import open_backend
from capture.pose.regions import region_around
from capture.settings import PoseSettings
from capture.simulator import props
from capture.simulator.body import Body
from capture.simulator.camera import Camera
from capture.simulator.crews import scripted_crew
from capture.simulator.props import Box
from capture.simulator.scene import Scene
from capture.simulator.script import Script
from capture.skeleton import joints as sk

LEVEL = Camera(height_m=1.2, tilt_deg=0)


def standing(at=(0, 3.5), facing_deg=180, seed=0):
    return Script(Body.random(seed), at, facing_deg, seed).wait_until(1).motion()


def wall(z):
    return Box((0, 0, z + 0.5), (40, 40, 1))


def site_points(frame, camera):
    """Depth pixels in the site frame, by nothing but the calibration that the frame carries."""
    depth, lens = frame.calibration.depth, frame.calibration.depth.intrinsics
    v, u = np.nonzero(frame.depth)
    z = frame.depth[v, u] * depth.unit_m
    points = np.stack([(u - lens.cx) / lens.fx * z, (v - lens.cy) / lens.fy * z, z, 1 + 0 * z])
    return (camera.camera_to_site @ depth.to_color @ points)[:3].T


def test_a_moment_looks_the_same_in_any_order_and_differs_by_seed():
    scene = scripted_crew(3, 2, 6)
    first, _ = scene.render(4.0)
    scene.render(0.5)
    for again in (scene.render(4.0)[0], scripted_crew(3, 2, 6).render(4.0)[0]):
        assert np.array_equal(first.color, again.color)
        assert np.array_equal(first.depth, again.depth)
    assert not np.array_equal(first.color, scripted_crew(4, 2, 6).render(4.0)[0].color)


@pytest.mark.parametrize(
    ("height_m", "tilt_deg", "roll_deg"), [(1, 0, 0), (3, 40, -8), (4, 90, 90)]
)
def test_the_floor_is_at_zero_for_any_mounting(height_m, tilt_deg, roll_deg):
    camera = Camera(height_m, tilt_deg, roll_deg, depth_size=(424, 240), depth_noise_m=0)
    frame, _ = Scene([], camera, [Box((0, -0.5, 0), (30, 1, 30))]).render(0)
    assert frame.depth.shape == (240, 424)
    assert np.abs(site_points(frame, camera)[:, 1]).max() < 0.002


def test_the_camera_looks_down_with_positive_tilt_and_x_is_to_its_left():
    camera = Camera(2, 30, has_imu=True)
    lens = camera.calibration.color
    on_axis, left = camera.project(np.array([[0, 0, 2 * 3**0.5], [1, 0, 2 * 3**0.5]]))
    assert on_axis == pytest.approx([lens.cx, lens.cy, 4])
    assert left[0] < lens.cx
    assert Scene([], camera).render(0)[0].up == pytest.approx([0, -(3**0.5) / 2, -0.5])


@pytest.mark.parametrize("range_m", [2, 4, 6])
def test_depth_noise_is_3_mm_times_the_range_squared(range_m):
    frame, _ = Scene([], LEVEL, [wall(range_m)]).render(0)
    error = site_points(frame, LEVEL)[:, 2] - range_m
    assert error.std() == pytest.approx(0.003 * range_m**2, rel=0.05)
    assert abs(error.mean()) < 0.002


def test_holes_lie_along_edges():
    frame, _ = Scene([], LEVEL, [wall(5), Box((-10, 0, 2), (20, 20, 0.02))]).render(0)
    holes = (frame.depth[2:-2, 4:-4] == 0).mean(axis=0)
    assert holes.max() > 0.6
    assert holes.argmax() + 4 == pytest.approx(frame.calibration.depth.intrinsics.cx, abs=8)
    assert np.median(holes) < 0.01


def test_visibility_tells_props_and_the_frame_from_the_body_itself():
    def truth(motion, *boxes):
        return Scene([motion], LEVEL, [*props.room(), *boxes]).render(0.5)[1][0]

    assert truth(standing()).visible.all()
    side_on = truth(standing(facing_deg=90))
    assert side_on.exposed.all()
    assert side_on.visible[sk.LEFT_SHOULDER] and not side_on.visible[sk.RIGHT_SHOULDER]
    behind_board = truth(standing(), *props.board((0, 3.0), size=(1.2, 0.75)))
    assert behind_board.exposed[: sk.LEFT_WRIST].all()
    assert not behind_board.exposed[sk.LEFT_KNEE :].any()
    assert not truth(standing(at=(4.5, 3.5))).exposed.any()
    assert not truth(standing(at=(0, -1.5))).exposed.any()


def test_a_worker_hides_another_and_is_on_site_only_for_their_motion():
    scene = Scene([standing((0, 5)), standing((0, 3), seed=1).delayed(0.5)], LEVEL)
    (alone,) = scene.render(0.2)[1]
    far, near = scene.render(0.8)[1]
    assert alone.exposed[sk.LEFT_HIP] and not far.exposed[sk.LEFT_HIP]
    assert (far.worker, near.worker) == (1, 2)


def test_a_stack_shrinks_when_it_is_told_to():
    camera = Camera(3, 45, depth_noise_m=0)
    things = [*props.room(), *props.stack((0, 3), [(0, 0.5), (1, 0.2), (2, 0)], base_m=0)]
    scene = Scene([], camera, things)
    for t, height in [(2.5, 0), (0.5, 0.5), (1.5, 0.2)]:
        x, y, z = site_points(scene.render(t)[0], camera).T
        assert y[(np.abs(x) < 0.3) & (np.abs(z - 3) < 0.3)] == pytest.approx(height, abs=0.003)


def test_a_camera_without_depth_gives_none():
    frame, _ = Scene([standing()], replace(LEVEL, has_depth=False)).render(0)
    assert frame.depth is None and frame.calibration.depth is None


def test_the_pose_network_finds_the_body_from_every_side():
    backend = open_backend(PoseSettings(threads=1))
    for seed, facing_deg in enumerate(range(0, 360, 45)):
        frame, (truth,) = Scene([standing((0, 3.5), facing_deg, seed)], LEVEL).render(0.5)
        hips = truth.pixels[[sk.LEFT_HIP, sk.RIGHT_HIP]].mean(axis=0)
        region = region_around(hips, hips + 1.2 * (truth.pixels[sk.HEAD] - hips))
        (found,) = backend.estimate(frame.color, [region])
        pixels = found.pixels[[11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28], :2]
        error_m = (
            np.linalg.norm(pixels - truth.pixels[1:], axis=1) * 3.5 / frame.calibration.color.fx
        )
        assert found.score > 0.9
        assert error_m[truth.visible[1:]].mean() < 0.08, facing_deg
    backend.close()
