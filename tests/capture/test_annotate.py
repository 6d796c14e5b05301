import numpy as np
import pytest

from capture.annotate import blur_head, draw, draw_clock
from capture.crew import Sighting


def sighting(worker, x, confidence=1.0):
    pixels = np.column_stack([x + 15 * (np.arange(13) % 2), 60 + 10 * np.arange(13)])
    return Sighting(worker, 0.0, np.zeros((13, 3)), np.full(13, confidence), pixels, None)


def ink(sightings, labels=None):
    blank = np.zeros((240, 320, 3), np.uint8)
    drawn = draw(blank, sightings, labels or {})
    assert not blank.any()
    return drawn.any(axis=2)


def test_only_a_workers_latest_sighting_is_drawn():
    drawn = ink([sighting(1, 40), sighting(1, 240)])
    assert drawn[:, 200:].any()
    assert not drawn[:, :200].any()


def test_estimated_limbs_are_fainter_than_seen_ones():
    assert ink([sighting(1, 100, 0.2)]).sum() < ink([sighting(1, 100)]).sum()


def test_a_label_stays_in_the_image_when_the_worker_does_not():
    assert ink([sighting(1, 1e9)], {1: "1 carry"}).any()


@pytest.mark.parametrize("known", ["skeleton", "all but the head", "box"])
def test_a_head_is_blurred_whatever_is_known_of_the_worker(known):
    noise = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
    pixels = np.column_stack(
        [np.full(13, 160.0), [40, *np.repeat([65, 90, 110, 120, 170, 215], 2)]]
    )
    confidence = np.full(13, known != "box", float)
    confidence[0] = known == "skeleton"
    pixels[confidence == 0] = np.nan
    image = noise.copy()
    blur_head(image, pixels, confidence, np.array([0.4, 0.1, 0.6, 0.95]))
    assert image[26:56, 146:174].std() < 15
    assert (image[110:] == noise[110:]).all()


def test_the_clock_is_drawn_in_the_corner():
    early, late = np.zeros((2, 240, 320, 3), np.uint8)
    draw_clock(early, 59.94)
    draw_clock(late, 59.96)
    assert (early != late)[:30, :80].any() and not late[30:].any()
