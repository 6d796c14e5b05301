"""The names of the camera's evidence, apart from its readers so that they are cheap to import."""

LOAD = "load"
"""From 0, empty-handed, to 1, surely holding something."""
LOAD_SIZE = "load_size_m"
"""The side of a square as large as the face that the load turns to the camera."""
HAND_MOTION = "hand_motion"
"""From 0 to 1: how fast the pixels at the hands move against the trunk and the scene."""
APPEARANCES = ("working", "carrying", "walking", "climbing", "resting")
APPEARANCE = tuple(f"appearance:{name}" for name in APPEARANCES)
"""What one picture of the worker shows, as probabilities that add up to 1."""
WORKER_LOOKS = (HAND_MOTION, *APPEARANCE)
"""The evidence that describes the worker and not the scene."""


def station_height(station: str) -> str:
    return f"station:{station}:height_m"


def station_occupied(station: str) -> str:
    return f"station:{station}:occupied"


def station_of(feature: str) -> str | None:
    """The station that a feature describes, if any."""
    kind, _, rest = feature.partition(":")
    return rest.rpartition(":")[0] or None if kind == "station" else None
