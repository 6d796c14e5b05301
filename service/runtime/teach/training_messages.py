"""The messages between the service and its training process."""

from pathlib import Path

from service.domain.events import Schema

SITE_CHECK = "site_check"
"""The key in a taught model's notes that holds its `SiteCheck`."""


class TrainingRequest(Schema):
    material: list[tuple[Path, Path]]
    """Folders of tracks, each with its label file."""
    audit_instants: list[str]
    """Those whose answers are among the labels. The audit never scores the model on them."""
    output: Path
    present: Path | None
    """The model in use. None, here and below, is the built-in one."""
    present_name: str
    original: Path | None
    """The model from before any teaching. Adapting starts from it, since it has seen no label."""
    adapt: bool
    max_delay_s: float


class TrainingState(Schema):
    running: bool = False
    share: float = 0
    step: str = ""
    error: str | None = None


class SiteScore(Schema):
    accuracy: float
    f1: float
    """Of segments, at 50% overlap."""
    misallocated: float
    """The share of time given to the wrong activity's total."""
    recall: dict[str, float]


class SiteCheck(SiteScore):
    """Scores on held-out labels, beside those of the model that was in use at the time."""

    split: str
    seconds: float
    rival: SiteScore
    rival_name: str
    rival_saw_tracks: bool
