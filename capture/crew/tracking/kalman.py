"""A Kalman filter for the middle of a worker's trunk, in camera coordinates.

The velocity is an Ornstein-Uhlenbeck process: it wanders about zero and forgets itself, so a hidden
worker is expected to keep going for a moment, and then to be anywhere near.
"""

import math

import numpy as np

from capture.site.geometry import Array, unit

USUAL_SPEED = np.array([0.9, 0.35, 0.9])
"""Metres a second, across, down and away. More follows sharp turns, and confuses neighbours."""
VELOCITY_MEMORY_S = 1.5
ACROSS_ERROR_M = 0.08
"""The error of a measured trunk across the line of sight."""
RANGE_ERRORS = {"depth": 0.02, "pose": 0.15, "box": 0.5}
"""Its further error along that line as a share of the range, by what the range came from."""
_OUTLIER_SIGMAS = 2.5


class PositionFilter:
    def __init__(self, t: float, position: Array, ranged_by: str) -> None:
        self._t = t
        self.position, self.velocity = position, np.zeros(3)
        self._covariance = np.diag(np.concatenate([np.zeros(3), USUAL_SPEED**2]))
        self._covariance[:3, :3] = _noise(position, ranged_by)

    def predict(self, t: float) -> None:
        elapsed, self._t = t - self._t, t
        memory = VELOCITY_MEMORY_S
        kept = math.exp(-elapsed / memory)
        coasted = memory * (1 - kept)
        self.position, self.velocity = self.position + coasted * self.velocity, kept * self.velocity
        wander = memory * (2 * elapsed - coasted * (3 - kept))
        process = [[wander, coasted * (1 - kept)], [coasted * (1 - kept), 1 - kept**2]]
        motion = _for_each_axis([[1, coasted], [0, kept]], np.ones(3))
        self._covariance = motion @ self._covariance @ motion.T
        self._covariance += _for_each_axis(process, USUAL_SPEED**2)

    def update(self, measured: Array, ranged_by: str) -> None:
        spread = self._covariance[:3, :3] + _noise(measured, ranged_by)
        gain = np.linalg.solve(spread, self._covariance[:3]).T
        change = gain @ (measured - self.position)
        self.position, self.velocity = self.position + change[:3], self.velocity + change[3:]
        self._covariance = self._covariance - gain @ self._covariance[:3]

    def surprise(self, measured: Array, ranged_by: str) -> float:
        """Return a measurement's negative log-likelihood, from zero for a perfect prediction."""
        noise, miss = _noise(measured, ranged_by), measured - self.position
        spread = self._covariance[:3, :3] + noise
        sigmas = math.sqrt(miss @ np.linalg.solve(spread, miss))
        # Huber's loss, since the pose of a half-hidden body errs far more often than a Gaussian.
        near = min(sigmas, _OUTLIER_SIGMAS)
        vagueness = math.log(np.linalg.det(spread) / np.linalg.det(noise))
        return near * (sigmas - near / 2) + vagueness / 2


def _noise(position: Array, ranged_by: str) -> Array:
    along = unit(position) * RANGE_ERRORS[ranged_by] * position[2]
    return np.asarray(ACROSS_ERROR_M**2 * np.eye(3) + along[:, None] * along)


def _for_each_axis(block: list[list[float]], weights: Array) -> Array:
    """As `np.kron(block, np.diag(weights))`, in a fifth of the time."""
    return np.reshape(np.array(block)[:, None, :, None] * np.diag(weights)[:, None], (6, 6))
