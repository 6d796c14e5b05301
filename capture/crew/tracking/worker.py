"""Somebody being followed: where they are, where they are going and what they look like."""

import math
from dataclasses import replace

import numpy as np

from capture.crew.detection.clothing import blend_clothing, clothing_difference
from capture.crew.detection.lifting import LiftedPose
from capture.crew.tracking.skeleton_filter import SkeletonFilter
from capture.pose.landmarks import Region
from capture.site.geometry import Array, project, unit
from capture.sources.frames import Frame, Intrinsics

_COAST_S = 1.0
"""A hidden worker is expected to keep going, for about this long."""
_TOP_SPEED = 2.5


class Worker:
    def __init__(self, t: float, body: LiftedPose) -> None:
        self.admitted = False
        """False during probation, while it is uncertain that this is a person."""
        self.resumes: Worker | None = None
        """The lost worker whom this one has just turned out to be."""
        self.first_seen = self.last_seen = self.last_sought = self.last_sensed = t
        self.body = body
        self.origin = self.centre = body.centre
        self.velocity = np.zeros(3)
        self.clothing = body.clothing
        self.sightings = 1
        self.misses = 0
        self.merit = 0.0
        """The evidence so far that this is a person."""
        self.figure = SkeletonFilter()
        self.figure.update(t, body, np.zeros(3))

    def expected_centre(self, t: float) -> Array:
        coasted = _COAST_S * math.tanh((t - self.last_seen) / _COAST_S)
        return self.centre + self.velocity * coasted

    def expected_pixels(self, frame: Frame) -> Array:
        ends = np.array([self.centre, self.expected_centre(frame.t)])
        before, after = project(ends, frame.calibration.color)
        pixels: Array = self.body.pixels + after - before
        return pixels

    def region_at(self, centre: Array, lens: Intrinsics) -> Region:
        before, after = project(np.array([self.centre, centre]), lens)
        region = self.body.region
        return replace(region, x=region.x + after[0] - before[0], y=region.y + after[1] - before[1])

    def strangeness(self, t: float, body: LiftedPose) -> float:
        """How unlikely it is that the body is this worker, as a negative log of sorts."""
        unseen = t - self.last_seen
        if (
            abs(body.centre[0] - self.centre[0])
            > 1.0 + 0.5 * abs(body.centre[2] - self.centre[2]) + 4 * unseen
        ):
            return math.inf
        offset = body.centre - self.expected_centre(t)
        sight = unit(body.centre)
        along = float(offset @ sight)
        across = math.sqrt(max(0.0, float(offset @ offset) - along * along))
        spread = 0.12 + min(0.55 * unseen, 0.6 + 0.2 * unseen)
        # Without depth, distance comes from apparent size and is a guess.
        range_spread = spread + float(body.centre[2]) * (0.15 if body.support is None else 0.015)
        distance = (across / spread) ** 2 + (along / range_spread) ** 2
        if distance > 30:
            return math.inf
        looks = clothing_difference(self.clothing, body.clothing)
        size = math.log(body.scale / self.figure.scale) / 0.15
        return (
            0.5 * distance
            + math.log(spread / 0.15)
            + min(20 * max(0.0, looks - 0.13), 5.0)
            + min(0.5 * size * size, 1.5)
        )

    def see(self, t: float, body: LiftedPose, *, in_the_clear: bool) -> None:
        elapsed = t - self.last_seen
        expected = self.expected_centre(t)
        step = push = body.centre - expected
        if body.support is None:
            # Distance by apparent size is jittery, so it is let in slowly, and without overshoot.
            sight = unit(body.centre)
            along = sight * (step @ sight)
            gain = max(1 - math.exp(-elapsed / 0.3), 1 / (self.sightings + 1))
            step, push = step - along * (1 - gain), step - along * (1 - 0.35 * gain)
        self.figure.update(t, body, self.velocity)
        self.centre = expected + step
        self.velocity = self.velocity * math.exp(-elapsed / 3) + push / (elapsed + 0.25)
        self.velocity *= min(1.0, _TOP_SPEED / (math.sqrt(self.velocity @ self.velocity) + 1e-9))
        self.body = body
        self.last_seen = self.last_sensed = t
        self.sightings += 1
        self.misses = 0
        if in_the_clear:
            self.clothing = blend_clothing(self.clothing, body.clothing)
