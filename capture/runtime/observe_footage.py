"""Passes on a source's frames to be recorded, with its exclusion zones blanked."""

import dataclasses
from collections.abc import Generator
from contextlib import closing

from capture.runtime.job import CaptureJob
from capture.runtime.messages import FrameToRecord, Message, Opened


def observe_footage(job: CaptureJob) -> Generator[Message, None, None]:
    with closing(job.open_source()) as source:
        yield Opened(source.info)
        if not any(zone.exclude for zone in job.camera.zones):
            yield from (FrameToRecord(frame, source.dropped, source.info.notes) for frame in source)
            return
        from capture.pose import open_backend
        from capture.runtime.track_frames import SiteReporter, tracker_for

        with closing(open_backend(job.pose)) as backend:
            tracker = tracker_for(job, backend, live=source.info.live)
            site = SiteReporter(job)
            for frame in source:
                tracker.update(frame)
                yield from site.changes(tracker)
                color, depth = tracker.masked(frame), tracker.masked_depth(frame)
                notes = source.info.notes + (tracker.notes if tracker.blind else ())
                yield FrameToRecord(
                    dataclasses.replace(frame, color=color, depth=depth), source.dropped, notes
                )
