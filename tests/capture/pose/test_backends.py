from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capture.networks.litert_graph import streamlined
from capture.networks.weights import load_weights
from capture.pose import open_backend
from capture.pose.landmarker import Landmarker
from capture.pose.landmarks import Region
from capture.pose.regions import crop, to_image
from capture.settings import PoseSettings
from capture.simulator.body import Body
from capture.simulator.camera import Camera
from capture.simulator.scene import Scene
from capture.simulator.script import Script

BODY_LANDMARKS = [11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28]


@pytest.fixture(scope="module")
def backend():
    with closing(open_backend(PoseSettings(threads=2))) as opened:
        yield opened


@pytest.fixture(scope="module")
def worker():
    """A simulated worker facing a rolled camera: the image, and the true joints' pixels."""
    motion = Script(Body.random(1), (0.3, 2.8), 180, 1).idle(2).motion()
    frame, (truth,) = Scene([motion], Camera(height_m=1.4, tilt_deg=8, roll_deg=12)).render(1.0)
    return frame.color, truth.pixels[1:]


def error_px(body, true_pixels):
    return np.linalg.norm(body.pixels[BODY_LANDMARKS, :2] - true_pixels, axis=1).mean()


def test_a_detected_worker_is_posed_and_followed(backend, worker):
    image, true_pixels = worker
    (body,) = backend.estimate(image, backend.detect(image))
    (followed,) = backend.estimate(image, [body.next_region])
    assert min(body.score, followed.score) > 0.9
    assert error_px(followed, true_pixels) < 10


def test_threads_keep_the_order_and_the_results(backend, worker):
    image, _ = worker
    regions = [*backend.detect(image), Region(60, 60, 100)] * 3
    together = backend.estimate(image, regions)
    assert [body.score > 0.5 for body in together] == [True, False] * 3
    for region, body in zip(regions, together, strict=True):
        assert np.array_equal(backend.estimate(image, [region])[0].pixels, body.pixels)


def test_streamlining_keeps_the_landmarks(backend, worker):
    image, _ = worker
    (region,) = backend.detect(image)
    network = load_weights().landmarks
    whole = Landmarker(network).estimate(image, region)
    lean = Landmarker(streamlined(network)).estimate(image, region)
    assert error_px(lean, whole.pixels[BODY_LANDMARKS, :2]) < 0.5
    assert np.abs(lean.world - whole.world).mean() < 0.01


def test_our_loop_agrees_with_mediapipe(backend, worker):
    pytest.importorskip("mediapipe")
    from capture.pose.mediapipe_backend import PoseLandmarker

    image, true_pixels = worker
    (ours,) = backend.estimate(image, backend.detect(image))
    with closing(PoseLandmarker(load_weights(), people=1, video=False)) as landmarker:
        (theirs,) = landmarker.find(image)
    assert error_px(ours, theirs.pixels[BODY_LANDMARKS, :2]) < 1
    assert np.abs(ours.world - theirs.world).mean() < 0.01

    with closing(open_backend(PoseSettings(backend="mediapipe"))) as second:
        body, nobody = second.estimate(image, [*second.detect(image), Region(60, 60, 100)])
    assert error_px(body, true_pixels) < 10
    assert nobody.score < 0.5


@given(st.floats(-3.1, 3.1), st.floats(100, 200), st.integers(60, 140), st.integers(60, 140))
def test_a_point_in_a_crop_maps_back_to_its_pixel(angle, size, x, y):
    image = np.zeros((200, 200, 3), np.uint8)
    image[y - 1 : y + 2, x - 1 : x + 2] = 255
    region = Region(100, 100, size * 1.3, angle)
    weights = crop(image, region, 256, 0)[..., 0].astype(float)
    rows, columns = np.indices(weights.shape)
    centre = np.array([(columns * weights).sum(), (rows * weights).sum()]) / weights.sum()
    np.testing.assert_allclose(to_image(centre / 256, region), (x, y), atol=0.2)
