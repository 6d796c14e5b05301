"""`workface record`: writes what a capture process reads, and outlasts a lost camera.

The files are written here, so they stay whole when the camera's driver hangs or crashes.
"""

import sys
import threading
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace

from capture.errors import InputError
from capture.networks.catalogue import prepare_networks
from capture.runtime.job import CaptureJob
from capture.runtime.messages import FrameToRecord, Message, Opened, SiteFrameFound
from capture.runtime.process import CaptureFailed, CaptureProcess
from capture.sources import is_live
from capture.sources.recorder import RollingRecorder
from service.runtime.supervision.restarts import RunEnding, run_with_restarts

_LONGEST_BACK_OFF_S = 2.0


def record_camera(
    job: CaptureJob, recorder: RollingRecorder, duration_s: float, stop: threading.Event
) -> None:
    """Record until `duration_s` are written, the source ends or `stop` is set."""
    if any(zone.exclude for zone in job.camera.zones):
        prepare_networks(job.pose.model_copy(update={"appearance_hz": 0}))
    session = _RecordingSession(replace(job, purpose="footage"), recorder, duration_s, stop)
    run_with_restarts(session, stop, _LONGEST_BACK_OFF_S)
    if session.dropped:
        session.say(f"{session.dropped} frames were shed: the disk or processor is too slow.")


class _RecordingSession:
    """What carries over from one opening of the camera to the next."""

    def __init__(
        self, job: CaptureJob, recorder: RollingRecorder, duration_s: float, stop: threading.Event
    ) -> None:
        self.job = job
        """With the camera's place, since a replugging is when cameras get knocked."""
        self.dropped = 0
        self._recorder, self._left_s, self._stop = recorder, duration_s, stop
        self._said: set[str] = set()

    def run_once(self, failures: int) -> RunEnding | None:
        if self._stop.is_set():
            return None
        try:
            with CaptureProcess(self.job) as process, closing(self._recorder):
                self._record(process.messages(until=self._stop))
        except CaptureFailed as failure:
            return RunEnding(failure)
        return None

    def should_retry(self, failure: InputError, failures: int) -> bool:
        if not (self._recorder.paths and is_live(self.job.camera)):
            raise failure
        self.say(f"{failure} Waiting for it to come back.")
        return True

    def _record(self, messages: Iterable[Message]) -> None:
        left_s, dropped = self._left_s, self.dropped
        for message in messages:
            match message:
                case Opened(info):
                    self._said.clear()
                    self.say("Recording. Ctrl-C stops it.")
                case SiteFrameFound(placed, fingerprint):
                    self.job = replace(self.job, camera_to_site=placed, fingerprint=fingerprint)
                case FrameToRecord(frame, shed, notes):
                    self._left_s, self.dropped = left_s - frame.t, dropped + shed
                    if self._left_s <= 1e-4:
                        return
                    self.say(*notes)
                    self._recorder.write(frame, info)

    def say(self, *lines: str) -> None:
        for line in lines:
            if line not in self._said:
                self._said.add(line)
                print(line, file=sys.stderr)
