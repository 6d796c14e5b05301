"""Runs capture over a study's recordings, one at a time, and stores its output in chunks."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from capture.errors import InputError, describe_os_error
from capture.networks.catalogue import prepare_networks
from capture.runtime.job import CaptureJob
from capture.runtime.messages import (
    FrameToRecord,
    Message,
)
from capture.runtime.observe import is_track_file
from capture.runtime.process import CaptureProcess
from service.runtime.study.chunks import (
    PICTURE_HZ,
    PICTURE_PX,
    PictureFile,
    read_chunk,
)
from service.runtime.study.library import Library
from service.runtime.study.recordings import Matrix, StudyRecording
from service.runtime.study.run_writer import RunWriter
from service.runtime.study.sources import chunk_path

log = logging.getLogger(__name__)

_IDLE_S = 0.2
_WARM_UP_S = 3.0


class Analyser:
    """`job_for` gives a recording's settings, and `on_progress` follows each stored chunk."""

    def __init__(
        self,
        library: Library,
        job_for: Callable[[StudyRecording], CaptureJob],
        on_progress: Callable[[], None],
    ) -> None:
        self.current: str | None = None
        """The id of the recording in hand."""
        self.position_s = 0.0
        self.speed: float | None = None
        """Seconds of it analysed in a second."""
        self._library, self._job_for, self._on_progress = library, job_for, on_progress
        self._child: CaptureProcess | None = None
        self._interrupt = threading.Event()
        self._barred: list[str] = []
        self._turn = threading.Condition()

    def run(self, stopping: threading.Event) -> None:
        try:
            while not stopping.is_set():
                if not self._take_next(stopping):
                    self._end_child()
                    stopping.wait(_IDLE_S)
        finally:
            self._end_child()

    def interrupt(self) -> None:
        self._interrupt.set()

    @contextlib.contextmanager
    def keeping_off(self, recording_id: str) -> Iterator[None]:
        """Make capture let go of a recording, for as long as its files are being deleted."""
        with self._turn:
            self._barred.append(recording_id)
            if self.current == recording_id:
                self.interrupt()
            self._turn.wait_for(lambda: self.current != recording_id)
        try:
            yield
        finally:
            with self._turn:
                self._barred.remove(recording_id)

    def _take_next(self, stopping: threading.Event) -> bool:
        with self._turn:
            free = (each for each in self._library.recordings() if each.id not in self._barred)
            waiting = filter(_needs_capture, free)
            if (recording := next(waiting, None)) is None:
                return False
            self.current, self.speed, self.position_s = recording.id, None, 0.0
            self._interrupt.clear()
        try:
            if stopping.is_set():
                return False
            if recording.has_pictures:
                self._analyse(recording)
            else:
                self._restore_pictures(recording)
        except (InputError, OSError) as error:
            self._end_child()
            message = describe_os_error(error) if isinstance(error, OSError) else str(error)
            log.error("%s", message)
            self._library.fail(recording.id, message)
        finally:
            if self._interrupt.is_set():
                self._end_child()
            with self._turn:
                self.current = None
                self._turn.notify_all()
            self._on_progress()
        return True

    def _messages(self, job: CaptureJob) -> Iterator[Message]:
        if self._child is None:
            self._child = CaptureProcess(job)
        else:
            self._child.begin(job)
        return self._child.messages(until=self._interrupt)

    def _end_child(self) -> None:
        if child := self._child:
            self._child = None
            child.stop()

    def _analyse(self, recording: StudyRecording) -> None:
        if is_track_file(recording.name):  # it cannot be sought in, and is quickly read again
            recording = recording.model_copy(update={"runs": ()})
        else:
            # Here, since a long download in the child would be taken for a hang.
            prepare_networks(self._job_for(recording).pose)
        before = recording.stored_runs
        job = replace(self._job_for(recording), images=True, image_limit=(PICTURE_PX, PICTURE_HZ))
        if before:
            site, fingerprint = _array(before[-1].camera_to_site), _array(before[-1].fingerprint)
            job = replace(
                job, from_s=before[-1].end_s, camera_to_site=site, fingerprint=fingerprint
            )
        writer = RunWriter(self._library, recording, job)
        began: tuple[float, float] | None = None
        with contextlib.closing(writer):
            for message in self._messages(job):
                if writer.add(message):
                    self._on_progress()
                self.position_s = writer.t
                # The first seconds go on starting up, and would spoil the estimate.
                if began is None and writer.t > job.from_s + _WARM_UP_S:
                    began = time.monotonic(), writer.t
                elif began and writer.t > began[1] + _WARM_UP_S:
                    self.speed = (writer.t - began[1]) / (time.monotonic() - began[0] + 1e-6)
            if not self._interrupt.is_set():
                writer.finish()

    def _restore_pictures(self, recording: StudyRecording) -> None:
        """Copy the pictures again, for a file that was taken out of the folder and put back."""
        messages = self._messages(replace(self._job_for(recording), purpose="footage"))
        frames = (message.frame for message in messages if isinstance(message, FrameToRecord))
        for run in recording.stored_runs:
            for index in range(len(run.chunk_ends)):
                path = chunk_path(self._library.chunks_folder, recording.id, run, index)
                with contextlib.closing(PictureFile(path)) as pictures:
                    for t in read_chunk(path).picture_t:
                        if frame := next((each for each in frames if each.t > t - 1e-3), None):
                            pictures.add(frame.color)
        self._end_child()
        if not self._interrupt.is_set():
            self._library.change(recording.id, has_pictures=True)


def _needs_capture(recording: StudyRecording) -> bool:
    lacks_pictures = recording.has_file and not (recording.has_pictures or recording.error)
    return recording.is_pending or lacks_pictures


def _array(matrix: Matrix | None) -> NDArray[np.float64] | None:
    return np.array(matrix) if matrix else None
