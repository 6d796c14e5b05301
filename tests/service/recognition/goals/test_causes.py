"""A cause's probability against how often it is the true one, in simulated work."""

import numpy as np
import pytest

from service.recognition.goals.causes import Causes
from service.recognition.goals.normal import Normal

STACK = "station:boards:occupied"


def scene(rng, cause=None):
    """The stack is empty in a tenth of normal cycles too."""
    lux = rng.normal(300, 20) + (
        rng.choice([-1, 1]) * rng.uniform(40, 250) if cause == "lux" else 0
    )
    return {STACK: float(cause != STACK and rng.random() > 0.1), "lux": lux, "dust": rng.normal()}


@pytest.mark.parametrize("shares", [(0.05, 0.0, 0.95), (0.3, 0.3, 0.4), (0.8, 0.05, 0.15)])
def test_causes_are_right_as_often_as_they_say(shares):
    rng, normal, causes = np.random.default_rng(0), Normal(), Causes()
    told = []
    for truth in rng.choice(np.array([STACK, "lux", None]), 1500, p=shares):
        for _ in range(5):
            normal.add_scene("hang", "get", scene(rng))
        cause = causes.attribute(scene(rng, truth), normal.scene("hang", "get"), ["boards"])
        told.append((cause.feature is None, cause.probability, cause.feature == truth))
    hidden, stated, right = np.array(told).T
    for rows in (hidden == 0, hidden == 1):
        assert stated[rows].mean() == pytest.approx(
            right[rows].mean(), abs=0.1 + rows.sum() ** -0.5
        )


def test_where_everything_is_unusual_no_one_feature_is_blamed():
    normal = {f"feature {n}": (50, 0.0, 1.0) for n in range(40)}
    assert Causes().attribute(dict.fromkeys(normal, 9.0), normal, []).feature is None
    one_odd = dict.fromkeys(normal, 0.0) | {"feature 3": 9.0}
    assert Causes().attribute(one_odd, normal, []).feature == "feature 3"
