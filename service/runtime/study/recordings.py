"""What a study remembers of each of its files."""

from typing import Literal

from pydantic import ConfigDict, Field

from capture.sources.frames import SourceInfo
from service.domain.events import Schema

PictureBox = tuple[float, float, float, float]
Matrix = list[list[float]]


class CaptureRun(Schema):
    """One unbroken run of capture over a recording. A restart begins another."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    order: int
    """Counts the study's runs. Workers are numbered in this order, so no number ever changes."""
    start_s: float
    chunk_ends: tuple[float, ...] = ()
    workers: int = 0
    """The highest worker number so far."""
    first_boxes: dict[int, PictureBox] = Field(default_factory=dict)
    last_boxes: dict[int, PictureBox] = Field(default_factory=dict)
    """Who was where at the run's two ends, to recognise them in the neighbouring run."""
    last_motion: Matrix | None = None
    camera_to_site: Matrix | None = None
    removed: bool = False
    """Its chunks are deleted."""
    fingerprint: Matrix | None = None

    @property
    def end_s(self) -> float:
        return self.chunk_ends[-1] if self.chunk_ends else self.start_s


class StudyRecording(Schema):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    id: str
    """A hash of the content, so that a file may be renamed."""
    name: str
    """The path within the study's folder."""
    stamp: tuple[int, int, str]
    """The file's size and time of change, and the site's time zone, when it was last read."""
    head: str
    """A hash of the first bytes, which recognises a file that has grown."""
    start_ms: int
    dated_by: Literal["file", "user", "guess"]
    duration_s: float | None = None
    size_px: tuple[int, int] | None = None
    fps: float | None = None
    """As a person gave it, for a bare stream that has no times of its own."""
    camera: str = ""
    """Differs between files that are known to be of different cameras."""

    source: str = ""
    offset_s: float = 0.0
    """Where its first frame lies on its source's clock."""

    info: SourceInfo | None = None
    aspect: float | None = None
    runs: tuple[CaptureRun, ...] = ()
    finished: bool = False
    error: str | None = None
    notes: tuple[str, ...] = ()
    has_file: bool = True
    has_pictures: bool = True
    removed: bool = False
    """Only its runs' records remain, so that the rest of its source keeps its numbers."""

    @property
    def stored_runs(self) -> list[CaptureRun]:
        return [run for run in self.runs if not run.removed]

    @property
    def analysed_s(self) -> float:
        return max((run.end_s for run in self.stored_runs), default=0.0)

    @property
    def is_pending(self) -> bool:
        return self.has_file and not (self.finished or self.error or self.removed)

    @property
    def has_chunks(self) -> bool:
        return bool(self.stored_runs)
