"""Reads what a video file says of itself: its length, its rate and when it was filmed."""

import contextlib
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from pymediainfo import MediaInfo

from capture.sources.media_info import describe_media

_FIRST_CREDIBLE_YEAR = 2001
"""A camera whose clock was never set stamps 1904, 1970 or 2000."""
_SLOW_MOTION_FPS = 100
"""Below this, fewer frames than were asked for mean dim light, not slow motion."""
_TIMECODE_LAG = timedelta(minutes=2)
"""A timecode at 29.97 frames a second falls 86 s behind the clock in a day."""


@dataclass(frozen=True, slots=True)
class VideoHeader:
    is_video: bool = False
    has_times: bool = False
    """Its frames carry timestamps. Those of a bare stream are counted."""
    seekable: bool = False
    """Its timestamps never start again, so that a frame's time needs no earlier frame."""
    fps: float | None = None
    """The rate at which to count frames: a bare stream's, or the true one of slow motion."""
    duration_s: float | None = None
    may_end_sooner: bool = False
    """`duration_s` may be that of the sound."""
    frame_count: int | None = None
    size: tuple[int, int] | None = None
    """Width and height as stored, swapped if it is to be turned upright."""
    created: datetime | None = None
    """Without an offset, it is by the camera's own clock."""
    stamps_end: bool | None = None
    """Whether `created` is when filming ended. None if the file does not show."""

    @property
    def filmed_s(self) -> float | None:
        """How long it took to film, which for slow motion is not how long it plays."""
        if self.fps:
            return self.frame_count / self.fps if self.frame_count else None
        return self.duration_s


def read_video_header(path: Path) -> VideoHeader:
    """Empty for a file that cannot be read, or that is of a kind which MediaInfo does not know."""
    try:
        found = MediaInfo(describe_media(path))
        general, video = found.general_tracks[0], found.video_tracks[0]
    except (SyntaxError, IndexError):
        return VideoHeader()
    width, height = (int(_number(side) or 0) for side in (video.width, video.height))
    size = (height, width) if (_number(video.rotation) or 0) % 180 == 90 else (width, height)
    if general.format in ("AVC", "HEVC"):
        return VideoHeader(is_video=True, fps=_declared_rate(path, general.format), size=size)

    played, filmed = _number(video.frame_rate), _number(video.real_frame_rate)
    retimed = played and filmed and _is_retimed(played, filmed)
    duration_ms, whole_ms = _number(video.duration), _number(general.duration)
    # The Apple tag is the start of filming, even in a copy that was exported later.
    apple = _date(general.comapplequicktimecreationdate)
    dates = map(_date, (general.recorded_date, general.encoded_date, general.mastered_date))
    created = apple or next(filter(None, dates), None)
    if created and any(_shows_time(each, created) for each in found.other_tracks):
        created = created.replace(tzinfo=None)
    # A Pixel names no version, but like other Android phones it states the rate that it filmed at.
    android = general.comandroidversion or (general.format == "MPEG-4" and filmed)
    return VideoHeader(
        is_video=True,
        has_times=True,
        seekable=general.format in ("MPEG-4", "Matroska", "WebM"),
        fps=filmed if retimed else None,
        # A trimmed MP4 holds frames that it does not show.
        duration_s=duration_ms and min(duration_ms, whole_ms or duration_ms) / 1000,
        may_end_sooner=bool(found.audio_tracks)
        and general.format not in ("MPEG-4", "AVI")
        and abs((duration_ms or 0) - (whole_ms or 0)) < 1000,
        frame_count=int(_number(video.frame_count) or 0) or None,
        size=size,
        created=created,
        # Android writes the header, and its time, when recording stops.
        stamps_end=False if apple else True if android else None,
    )


def _is_retimed(played_fps: float, filmed_fps: float) -> bool:
    """Whether it is a time lapse or slow motion."""
    slowed = filmed_fps >= _SLOW_MOTION_FPS and filmed_fps >= 1.5 * played_fps
    return slowed or played_fps >= 1.5 * filmed_fps


def _shows_time(track: Any, created: datetime) -> bool:
    """Whether the track's timecode is that time of day, which is then not UTC but local.

    A GoPro's timecode is its own clock. Older models write that clock where UTC belongs too.
    """
    clock = re.match(r"([01]\d|2[0-3]):([0-5]\d):([0-5]\d)", track.time_code_of_first_frame or "")
    if not clock or created.utcoffset():
        return False
    hour, minute, second = map(int, clock.groups())
    return abs(created - created.replace(hour=hour, minute=minute, second=second)) < _TIMECODE_LAG


def _declared_rate(path: Path, codec: str) -> float | None:
    """From the stream's timing fields, since MediaInfo's own figure for it is an estimate."""
    trace = describe_media(path, trace=True)
    timing = re.search(r"num_units_in_tick: +([1-9]\d*).*\s.*time_scale: +(\d+)", trace)
    # An H.264 frame lasts two ticks.
    fps = int(timing[2]) / int(timing[1]) / (2 if codec == "AVC" else 1) if timing else 0
    return fps if 0 < fps <= 1000 else None


def _number(value: Any) -> float | None:
    with contextlib.suppress(TypeError, ValueError):
        return float(value) if float(value) > 0 else None
    return None


def _date(value: Any) -> datetime | None:
    found = re.search(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)?", str(value))
    with contextlib.suppress(ValueError):
        if found and int(found[0][:4]) >= _FIRST_CREDIBLE_YEAR:
            in_utc = "UTC" in value and not found[2]
            return datetime.fromisoformat(found[0] + "Z" * in_utc)
    return None
