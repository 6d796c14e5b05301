"""A deviation before its cause is known."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

FindingKind = Literal["skipped", "added", "out_of_order", "too_long"]
EDGE_S = 1.0
"""How far apart the alignment and the segments may put the same edge of a step."""


class DeviationFinding(NamedTuple):
    kind: FindingKind
    routine: int
    step: int
    """The step that was due."""
    activity: str
    worker: int
    start_s: float
    end_s: float
    evidence: Mapping[str, float]
    """The scene as it began."""
    clause: str


def too_long_clause(activity: str, seconds: float, usual_s: float | None, longest_s: float) -> str:
    norm = f"the usual {usual_s:.1f}" if usual_s else f"at most {longest_s:g}"
    return f"took {seconds:.1f} s over {activity} instead of {norm} s"
