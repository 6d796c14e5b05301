import numpy as np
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
