import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capture.settings import Zone
from capture.simulator.camera import Camera
from capture.site.geometry import in_image, project, transform
from capture.site.mask import exclusion_mask
from capture.site.zones import ZoneFollower


def box(name, left, right, near=2.0, far=6.0, exclude=False):
    corners = ((left, near), (right, near), (right, far), (left, far))
    return Zone(name=name, polygon=corners, exclude=exclude)


def at(x, z=4.0):
    return np.tile([x, 1.0, z], (13, 1))


def zones_along(zones, xs):
    follower = ZoneFollower(zones)
    return [follower.update(at(x)) for x in xs]


def test_swaying_on_a_border_changes_nothing():
    zones = [box("a", -2, 0), box("b", 0, 2)]
    assert zones_along(zones, [-0.05, 0.1, -0.1, 0.1, 0.2, -0.1]) == list("aaaabb")


def test_entering_and_leaving_take_a_clear_step():
    path = [-1, 0.1, 0.2, -0.1, -0.2]
    assert zones_along([box("a", 0, 2)], path) == [None, None, "a", "a", None]


def test_the_smaller_of_nested_zones_wins():
    zones = [box("bay", -3, 3), box("bench", 0, 1)]
    assert zones_along(zones, [-1, 0.5, 2]) == ["bay", "bench", "bay"]


def test_missing_joints_keep_the_zone_and_missing_hips_do_not_escape_exclusion():
    follower = ZoneFollower([box("a", 0, 2), box("wc", 3, 4, exclude=True)])
    assert follower.update(at(1)) == follower.update(at(np.nan)) == "a"
    hipless = at(3.5)
    hipless[7:9] = np.nan
    assert follower.excludes(hipless)
    assert not follower.excludes(at(2.5))


@given(
    left=st.floats(-4, 3),
    near=st.floats(-3, 7),
    width=st.floats(0.3, 5),
    length=st.floats(0.3, 8),
    tilt=st.floats(-10, 80),
    roll=st.floats(-180, 180),
)
def test_the_mask_covers_whatever_stands_in_the_zone(left, near, width, length, tilt, roll):
    camera = Camera(2.8, tilt, roll, width=212, height=120)
    zone = box("wc", left, left + width, near, near + length, exclude=True)
    lens = camera.calibration.color
    mask = exclusion_mask([zone], camera.camera_to_site, lens)
    low, high = (left - 0.4, 0.05, near - 0.4), (left + width + 0.4, 2.4, near + length + 0.4)
    points = transform(camera.site_to_camera, np.random.default_rng(0).uniform(low, high, (500, 3)))
    pixels = project(points[points[:, 2] > 0.2], lens)
    x, y = pixels[in_image(pixels, lens)].astype(int).T
    assert mask[y, x].all()


def drawn(name, left, right, top=0.5, bottom=1.0, exclude=False):
    corners = ((left, top), (right, top), (right, bottom), (left, bottom))
    return Zone(name=name, polygon=corners, exclude=exclude, on="picture")


def test_zones_on_the_picture_go_by_the_feet_even_where_its_edge_cuts_them_off():
    follower = ZoneFollower([drawn("bay", 0, 0.4), drawn("rest", 0.8, 1, exclude=True)])
    feet = np.array([(0.2, 0.3), (0.2, 1), (0.405, 1), (0.6, 1), (0.9, 0.7), (np.nan, np.nan)])
    names, excluded = follower.follow(np.tile(at(0), (6, 1, 1)), feet)
    assert names == [None, "bay", "bay", None, None, None]
    assert excluded == [False] * 4 + [True] * 2


def test_corners_on_the_picture_must_be_fractions():
    with pytest.raises(ValueError, match="from 0 to 1"):
        drawn("bay", 0, 640)


def test_the_mask_of_a_picture_zone_covers_the_body_and_follows_the_camera():
    lens = Camera(2, 0, width=200, height=100).calibration.color
    zones = [drawn("rest", 0.1, 0.3, 0.6, 0.8, exclude=True)]
    still = exclusion_mask(zones, None, lens)
    assert still[:80, 15:65].all()
    assert not still[90:].any()
    assert not still[:, 75:].any()
    panned = exclusion_mask(zones, None, lens, np.array([[1, 0, 0.5], [0, 1, 0], [0, 0, 1]]))
    assert np.array_equal(panned[:, 112:168], still[:, 12:68])
    assert not panned[:, :100].any()
    assert exclusion_mask(zones, None, lens, np.full((3, 3), np.nan)).all()
