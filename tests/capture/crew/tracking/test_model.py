"""The parts of the tracker's model, each by itself."""

import numpy as np
import pytest

from capture.crew.tracking.association import assign
from capture.crew.tracking.kalman import PositionFilter
from capture.crew.tracking.odometer import Odometer
from capture.sources.frames import Intrinsics

LENS = Intrinsics(640, 360, 460, 460, 319.5, 179.5)


def test_assignment_is_optimal_where_the_greedy_choice_is_not():
    assert assign(np.array([[1.0, 2.0], [2.0, 8.0]]), gate=9) == {0: 1, 1: 0}


def test_nothing_is_assigned_beyond_the_gate_nor_displaced_to_make_room():
    assert assign(np.array([[0.0, 8.0], [8.0, np.inf]]), gate=9) == {0: 0}
    assert assign(np.zeros((0, 2)), gate=9) == {}


def walked(seconds=2.0):
    position = PositionFilter(0, np.array([0.0, 0.0, 4.0]), "depth")
    for t in np.arange(0.1, seconds + 0.01, 0.1):
        position.predict(t)
        position.update(np.array([t, 0.0, 4.0]), "depth")
    return position


def test_a_hidden_walker_is_expected_ahead_and_ever_less_surely():
    position = walked()
    position.predict(2.5)
    ahead, behind = np.array([2.4, 0, 4]), np.array([1.5, 0, 4])
    soon = position.surprise(ahead, "depth")
    assert soon < position.surprise(behind, "depth") - 2
    position.predict(10)
    assert position.position[0] < 4
    assert position.surprise(position.position, "depth") > soon


def test_prediction_does_not_depend_on_the_frame_rate():
    at_once, in_steps, probe = walked(), walked(), np.array([3.5, 0.2, 4.5])
    at_once.predict(3)
    for t in np.linspace(2.05, 3, 20):
        in_steps.predict(t)
    assert in_steps.surprise(probe, "pose") == pytest.approx(at_once.surprise(probe, "pose"))


def travel(distances, growths):
    odometer, total = Odometer(0), np.zeros(3)
    for k, (distance, growth) in enumerate(zip(distances, growths, strict=True)):
        if k:
            odometer.predict(k / 15, LENS, None, growth)
        total += odometer.advance(
            np.array([0, 0, distance]), posed=True, sharp=True, measured_range=False
        )
    return total[2]


def test_distance_changes_only_as_far_as_size_and_flow_agree():
    away = np.linspace(4, 7, 45)
    assert travel(away, np.roll(away, 1) / away) == pytest.approx(2.6, abs=0.3)
    stoops = np.repeat([4, 5, 5], 15) + np.random.default_rng(0).normal(0, 0.2, 45)
    assert abs(travel(stoops, np.ones(45))) < 0.15
