"""Computes a worker's skeletal features from sightings as they arrive."""

import numpy as np
from numpy.typing import NDArray

from capture.skeleton import feature_kernels
from capture.skeleton.features import FEATURE_COUNT, MAX_GAP_S, STEP_S, Features
from capture.skeleton.joints import JOINT_COUNT
from capture.skeleton.tracks import Track


class FeatureStream:
    """One worker's features. They do not depend on how the track is cut into pieces."""

    def __init__(self) -> None:
        self._clock = np.array([-np.inf, 0.0, 0.0])
        self._last_sighting = np.zeros((JOINT_COUNT, 4), np.float32)
        self._memory = np.zeros(feature_kernels.MEMORY_SHAPE)
        self._last_evidence: NDArray[np.float32] | None = None

    def update(self, track: Track) -> Features:
        sightings = np.empty((len(track), JOINT_COUNT, 4), np.float32)
        sightings[..., :3] = track.joints
        sightings[..., 3] = track.confidence
        sighted = np.array(track.t, np.float64)
        gaps = np.minimum(sighted[1:] - sighted[:-1], MAX_GAP_S)
        room = int((gaps.sum() + MAX_GAP_S) / STEP_S) + 3
        t, nearest = np.empty(room), np.empty(room, np.intp)
        poses, fresh = np.empty((room, JOINT_COUNT, 4), np.float32), np.empty(room, np.bool_)
        count = feature_kernels.resample(
            sighted, sightings, self._clock, self._last_sighting, t, poses, nearest, fresh
        )
        values = np.full((count, FEATURE_COUNT), np.nan, np.float32)
        feature_kernels.describe(poses, fresh, self._memory, values)
        evidence = self._evidence(track, nearest[:count])
        return Features(t[:count], values, sighted, evidence, track.evidence_names)

    def _evidence(self, track: Track, nearest: NDArray[np.intp]) -> NDArray[np.float32] | None:
        if track.evidence is None:
            return None
        evidence = track.evidence[nearest].astype(np.float32, copy=False)
        if self._last_evidence is not None:
            evidence[nearest < 0] = self._last_evidence
        if len(track):
            self._last_evidence = track.evidence[-1]
        return evidence
