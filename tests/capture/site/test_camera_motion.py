"""The camera's motion and the home view, on windows into a random texture."""

import cv2
import numpy as np
import pytest

from capture.site.camera_motion import CameraMotion
from capture.site.flow import Thumbnail, warped
from capture.site.geometry import IMAGE_UP
from capture.site.home_view import HomeView
from capture.sources.frames import Frame, Intrinsics

LENS = Intrinsics(480, 270, 350, 350, 239.5, 134.5)
SIZE = np.array([480, 270])


def scenery(seed):
    random = np.random.default_rng(seed)
    image = np.full((500, 1600, 3), 120, np.uint8)
    for corner, size, grey in zip(
        random.integers(0, (1600, 500), (900, 2)),
        random.integers(8, 50, (900, 2)),
        random.integers(0, 255, 900).tolist(),
        strict=True,
    ):
        cv2.rectangle(image, corner, corner + size, (grey,) * 3, -1)
    return cv2.GaussianBlur(image, (3, 3), 0)


HERE, ELSEWHERE = scenery(0), scenery(1)


def window(x=0, y=0, of=HERE):
    return of[100 + y : 370 + y, 100 + x : 580 + x].copy()


class Watch:
    def __init__(self, corners=None):
        self.camera, self.t, self.cuts = CameraMotion(), 0.0, 0
        self.home = HomeView(np.zeros((0, 2)) if corners is None else corners)

    def see(self, *images):
        for image in images:
            thumbnail = Thumbnail.of(Frame(self.t, image, None, None))
            self.camera.update(self.t, thumbnail, [], LENS, IMAGE_UP)
            self.home.update(self.t, thumbnail, self.camera, LENS)
            self.t, self.cuts = self.t + 0.1, self.cuts + self.camera.cut
        return self

    def shift(self):
        return (warped(self.home.motion, np.array([0.5, 0.5])) - 0.5) * SIZE


def test_a_pan_is_followed_far_beyond_the_first_picture():
    watch = Watch().see(*(window(x) for x in range(0, 801, 16)))
    assert watch.shift() == pytest.approx([-800, 0], abs=8)
    assert watch.camera.yaw < -1.5
    assert not watch.cuts


def test_a_shake_gathers_no_drift():
    jolts = np.random.default_rng(0).integers(-10, 11, (60, 2))
    watch = Watch().see(window(), *(window(*jolt) for jolt in jolts), window(20, 5))
    assert watch.shift() == pytest.approx([-20, -5], abs=0.5)


def test_a_lorry_noise_and_a_cloud_do_not_move_a_fixed_camera():
    watch, random = Watch(), np.random.default_rng(0)
    for k in range(30):
        image = window()
        image[60:, 8 * k : 8 * k + 220] = ELSEWHERE[:210, :220]
        image = image * (1 - 0.01 * k) + random.normal(0, 3, (270, 480, 1))
        watch.see(image.clip(0, 255).astype(np.uint8))
        assert watch.home.motion is None


def test_a_cut_loses_the_home_view_until_it_returns():
    watch = Watch().see(window(), window(), window(of=ELSEWHERE))
    assert (watch.cuts, watch.home.lost) == (1, True)
    assert watch.see(window()).home.motion is None


def test_a_black_first_frame_is_not_the_home_view():
    home = Watch().see(0 * window(), *[window()] * 6).home
    assert home.motion is None
    assert len(home.corners) > 100


def test_a_light_that_is_dimmed_is_no_cut():
    assert not Watch().see(window(), window() // 3, window()).cuts


@pytest.mark.parametrize(
    ("later", "turned"),
    [
        (window(2, 1), False),
        (window() // 2, False),
        (np.hstack([window()[:, :240], window(of=ELSEWHERE)[:, 240:]]), False),
        (window(20), True),
        (window(0, 15), True),
        (window(600), True),
    ],
    ids=["nudged", "dusk", "half rebuilt", "panned", "tilted", "turned away"],
)
def test_a_turn_between_runs_is_told_from_the_corners_alone(later, turned):
    corners = Watch().see(window()).home.corners
    assert Watch(corners).see(later).home.turned == turned
