"""Works out when a video started, since some cameras stamp it with the time at which it ended."""

import re
from datetime import tzinfo
from pathlib import Path

from capture.sources.video_header import VideoHeader

_TIME_IN_NAME = re.compile(r"20\d\d\D?\d\d\D?\d\d\D{0,4}\d\d\D?(\d\d)\D?(\d\d)")
ZONE_STEP_S = 900
"""Time zones differ by multiples of this, so a name in local time can be compared with UTC."""
_AGREE_S = 3.0


def stamps_end(path: Path, header: VideoHeader) -> bool | None:
    """A time in the file's name is its start, so it shows which end the header's time is."""
    named = _TIME_IN_NAME.search(path.stem)
    if named and header.created and header.filmed_s:
        ahead = 60 * (header.created.minute - int(named[1])) + header.created.second - int(named[2])
        as_start, as_end = (
            (ahead - length + _AGREE_S) % ZONE_STEP_S <= 2 * _AGREE_S
            for length in (0, header.filmed_s)
        )
        if as_start != as_end:
            return as_end
    return header.stamps_end


def start_time(path: Path, header: VideoHeader, time_zone: tzinfo | None = None) -> float | None:
    """Unix time of the first frame. A time with no offset needs `time_zone`."""
    created = header.created
    if created is None or not (zone := created.tzinfo or time_zone):
        return None
    length = header.filmed_s or 0.0
    return created.replace(tzinfo=zone).timestamp() - (length if stamps_end(path, header) else 0)
