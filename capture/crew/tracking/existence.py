"""The log-likelihood ratio that a track is a person in view, which decides its birth and death.

Each piece of evidence adds to one score, as in Wald's sequential test (the "track score" of
Blackman and Popoli). A track is confirmed when the score reaches `CONFIRM`, and ends at `DELETE`.
"""

import math

from capture.crew.detection.lifting import TRUNK, LiftedPose

CONFIRM = 3.0
"""More keeps out more things that look like people, and confirms people later."""
DELETE = -2.0
CEILING = 8.0
"""However long a worker was seen, the score stays below this, so that a visit can end."""

NEUTRAL_DETECTION = 0.75
"""The detector's score that speaks neither for a person nor against one."""
DETECTION_CHANCE = {"clear": 0.85, "obscured": 0.3}
"""That the detector finds a person who is there: in the clear, or else small or overlapped."""
NEUTRAL_SHARPNESS = {"depth": 0.47, "pose": 0.62}
"""The same for a pose's heat maps: if depth finds a body of human size there, and if none."""
_PER_SHARPNESS = {"depth": 6.0, "pose": 2.0}

LIFETIMES_S = {"leaving": 1.5, "half out": 3.5, "hidden": 8.0, "in depth": 60.0, "tentative": 3.0}
"""How long the score of someone unseen takes from `CEILING` to `DELETE`, by where they were last.

More bridges longer occlusions, and risks joining two people.
"""

_SUREST_DETECTION = 0.997
_HUMAN_SCALES = (0.72, 1.45)


def of_detection(score: float) -> float:
    return _logit(min(score, _SUREST_DETECTION)) - _logit(NEUTRAL_DETECTION)


def of_missed_detection(*, obscured: bool) -> float:
    return math.log(1 - DETECTION_CHANCE["obscured" if obscured else "clear"])


def of_pose(body: LiftedPose) -> float:
    """A pose that lacks a head, a trunk or a solid body of human size says nothing."""
    if body.framed[TRUNK].sum() < 2 or body.visibility[:3].max() < 0.7:
        return 0.0
    if body.support is not None:
        solid = body.support + body.covered > 0.6 and not body.flat
        if not (solid and _HUMAN_SCALES[0] < body.scale < _HUMAN_SCALES[1]):
            return 0.0
    kind = body.ranged_by
    return max(0.0, _PER_SHARPNESS[kind] * (body.sharpness - NEUTRAL_SHARPNESS[kind]))


def of_absence(elapsed_s: float, whereabouts: str) -> float:
    return (DELETE - CEILING) * elapsed_s / LIFETIMES_S[whereabouts]


def _logit(probability: float) -> float:
    return math.log(probability / (1 - probability))
