"""Cameras and recordings, all opened as a `FrameSource`."""

from capture.sources.address import is_live, redact, source_name
from capture.sources.opening import open_source
from capture.sources.stream import SourceLost

__all__ = ["SourceLost", "is_live", "open_source", "redact", "source_name"]
