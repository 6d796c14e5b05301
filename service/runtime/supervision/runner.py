"""Keeps one source running: starts its child, watches it, and restarts it with back-off."""

import contextlib
import logging
import threading
import time
from dataclasses import dataclass

from capture.errors import InputError
from capture.runtime.job import CaptureJob
from capture.runtime.messages import (
    CaptureStatus,
    CrewUpdate,
    Message,
    Opened,
    Outage,
    Preview,
    SiteFrameFound,
)
from capture.runtime.process import CaptureFailed, CaptureProcess
from capture.settings import CameraSettings
from capture.sources.frames import SourceInfo
from service.domain.events import Current, SourceState, SourceStatus, from_ms
from service.reports.provenance import note_simulated
from service.runtime.overlap.doubles import note_source
from service.runtime.supervision.context import SourceContext
from service.runtime.supervision.plan import PlannedSource
from service.runtime.supervision.preview import PreviewSlot
from service.runtime.supervision.replay_history import ReplayHistory
from service.runtime.supervision.restarts import RunEnding, run_with_restarts
from service.runtime.supervision.run import ServedRun
from service.runtime.supervision.write_buffer import RETRY_S, WriteBuffer
from service.store import StoreFull
from service.store.reserve import release_reserve

log = logging.getLogger(__name__)

POLL_S = 0.1
STALLED_S = 4.0
HUNG_S = 15.0
"""Silence after which a child is killed. It doubles with each failure, for a slow box's sake."""
OPENING_S = 120.0
"""The same before the first frame, which may wait for weights and for kernels to compile."""
COMPILING_SLOWNESS = 30
"""Silence counts this much less while a kernel compiles, as when a first run first sees someone."""
LONGEST_BACK_OFF_S = 30.0
STEADY_S = 10.0
"""A run that lasted this long starts the back-off afresh."""
MOST_FRUITLESS_RUNS = 5
"""A recording that crashes capture this often, with no headway, is given up."""


@dataclass(slots=True)
class _ChildState:
    """What is known of the capture process that is running now."""

    info: SourceInfo | None = None
    run: ServedRun | None = None
    report: CaptureStatus | None = None
    early_outages: tuple[Outage, ...] = ()
    """Those that came before the first crew update."""
    made_headway: bool = False
    first_s: float = 0.0
    frames_for_s: float = 0.0


class SourceRunner:
    def __init__(self, service: SourceContext, planned: PlannedSource) -> None:
        self.camera = planned.camera
        self.history = planned.history
        self.preview = PreviewSlot()
        self._has_had_frames = False
        self._service = service
        self._planned = planned
        self._first_child = planned.child
        self._buffer = WriteBuffer(service.store, self.history, service.metrics)
        self._child = _ChildState()
        self._status = SourceStatus(
            name=self.history.name, state="starting", live=self.history.live
        )
        self._time_s: tuple[float, int] | None = None
        self._interrupt = threading.Event()
        self._stopping = False
        self._log = logging.LoggerAdapter(log, {"source": self.history.name})
        self._thread = threading.Thread(
            target=self._supervise_or_give_up, name=f"source {self.history.name}"
        )

    def start(self) -> None:
        self._thread.start()

    def ask_to_stop(self) -> None:
        self._stopping = True
        self._interrupt.set()

    def join(self) -> None:
        if self._thread.is_alive():
            self._thread.join()

    def reconfigure(self, camera: CameraSettings) -> None:
        self.camera = camera
        self._interrupt.set()

    @property
    def store_error(self) -> str | None:
        return self._buffer.error

    def workers(self) -> list[Current]:
        run = self._child.run
        return run.current if run else []

    def status(self) -> SourceStatus:
        run = self._child.run
        latest: dict[str, object] = {"workers": tuple(sorted(run.in_view)) if run else ()}
        if self._time_s:
            latest |= {"time_s": round(self._time_s[0], 3), "time": from_ms(self._time_s[1])}
        return self._status.model_copy(update=latest)

    def _supervise_or_give_up(self) -> None:
        """End the service on an unforeseen error, so that it never looks well and does nothing."""
        try:
            run_with_restarts(self, self._interrupt, LONGEST_BACK_OFF_S)
        except Exception as error:
            self._log.exception("Supervision failed.")
            self._service.give_up(InputError(f"Stopped by {error!r}. Try `workface check`."))

    def run_once(self, failures: int) -> RunEnding | None:
        if failures:
            self._change(self._status.state, restarts=self._status.restarts + 1)
        child, self._first_child = self._first_child or self._next_job(), None
        if child is None:
            if self._buffer.error:
                self._flush_until_stored()
            if not self._stopping:
                self._change("finished")
                self._log.info("The recording is stored to its end. Still serving.")
            return None
        failure = self._follow_to_its_end(child, failures)
        lasted = self._child.frames_for_s > STEADY_S or not self.history.live
        return RunEnding(failure, steady=lasted and self._child.made_headway)

    def _next_job(self) -> CaptureJob | None:
        self._interrupt.clear()
        return None if self._stopping else self.history.plan(self.camera, self._service.site.pose)

    def _follow_to_its_end(
        self, child: CaptureProcess | CaptureJob, failures: int
    ) -> InputError | None:
        self._child, failure, ended = _ChildState(), None, False
        try:
            with child if isinstance(child, CaptureProcess) else CaptureProcess(child) as process:
                self._follow(process, failures)
        except EOFError:
            ended = True
            failure = InputError("The camera stopped.") if self.history.live else None
        except InputError as error:
            failure = error
        except Exception as error:
            self._log.exception("Recognition failed.")
            failure = CaptureFailed(f"Recognition failed ({error!r}).", crashed=True)
            # Its state cannot be trusted; the last checkpoint stands for it.
            self._child.run, self._buffer.open_segments = None, None
        self._settle(failure, ended=ended)
        return failure

    def _follow(self, process: CaptureProcess, failures: int) -> None:
        """Handle messages until interrupted. Silence counts in polls, so a slow disk adds none."""
        silent_s, previewing = 0.0, False
        slowness = 1 / min(1.0, self._planned.speed or 1.0)
        while not self._interrupt.is_set():
            if self.preview.is_wanted() != previewing:
                previewing = not previewing
                process.set_preview(previewing)
            message = process.receive(0)
            if self._child.run or self._buffer.error:
                self._buffer.flush_if_due(more_coming=message is not None)
            if self._buffer.is_full:
                self._flush_until_stored()
            if message := message or process.receive(POLL_S):
                self._handle(message)
                if isinstance(message, CrewUpdate) or not self.history.live:
                    silent_s = 0.0
                continue
            silent_s += POLL_S / (COMPILING_SLOWNESS if process.is_compiling else slowness)
            if silent_s > (HUNG_S if self._child.run else OPENING_S) * 2 ** min(failures, 3):
                raise CaptureFailed(f"Capture hung for {silent_s:.0f} s.", crashed=True)
            if silent_s > STALLED_S and self._status.state == "running":
                self._change("stalled")

    def _handle(self, message: Message) -> None:
        child, status = self._child, self._status
        if child.run and not isinstance(message, CrewUpdate):
            child.run.note(message)
        match message:
            case CrewUpdate():
                self._recognize(message)
            case Opened(info):
                child.info = info
                with contextlib.suppress(StoreFull):
                    note_source(self._service.store, self.camera, info)
                    if info.simulated:
                        note_simulated(self._service.store, status.name)
                self._change(
                    status.state,
                    simulated=info.simulated,
                    has_depth=info.has_depth,
                    duration_s=info.duration_s,
                    notes=info.notes,
                )
            case CaptureStatus():
                frames, dropped = (
                    (child.report.frames, child.report.dropped) if child.report else (0, 0)
                )
                child.report = message
                self._change(
                    status.state,
                    frames=status.frames + message.frames - frames,
                    dropped=status.dropped + message.dropped - dropped,
                    frame_rate_hz=round(message.frame_rate_hz, 1),
                    pose_rate_hz=round(message.pose_rate_hz, 1),
                    notes=message.notes,
                )
                self._service.metrics.stage(status.name, "capture", message.frame_cost_s)
            # A recording that is named after a camera does not replace the camera's own frame.
            case SiteFrameFound(camera_to_site, fingerprint) if (
                self.history.live or self.history.record.seen_until_ms is None
            ):
                record = self.history.record
                record.camera_to_site, record.fingerprint = camera_to_site, fingerprint
            case Outage() if child.run is None:
                child.early_outages += (message,)
            case Preview(jpeg):
                self.preview.offer(jpeg)

    def _recognize(self, update: CrewUpdate) -> None:
        child, started = self._child, time.monotonic()
        if child.run is None:
            assert child.info is not None
            child.first_s = update.t
            self.history.begin(update, child.info.started_at)
            child.run = ServedRun(
                self._service, self.camera, self.history, self._buffer, child.info
            )
            for outage in child.early_outages:
                child.run.note(outage)
        in_view = child.run.in_view
        child.run.update(update)
        child.made_headway |= self.history.is_news(update.t)
        child.frames_for_s = update.t - child.first_s
        self._time_s = update.t, self.history.time_ms(update.t)
        self._service.metrics.stage(self.history.name, "recognition", time.monotonic() - started)
        if update.arrived:
            self._service.metrics.latency(self.history.name, time.monotonic() - update.arrived)
        self._has_had_frames = True
        # A camera that shows nothing usable is as good as stopped.
        error = child.run.blackout_cause if self.history.live else None
        state: SourceState = "stalled" if error else "running"
        if (state, error) != (self._status.state, self._status.error):
            self._change(state, error=error)
        elif child.run.in_view != in_view:
            self._service.publish_status()

    def _settle(self, failure: InputError | None, *, ended: bool) -> None:
        """Stores what the run leaves behind."""
        history, run = self.history, self._child.run
        self._child.run = None
        # A recording that is tried again brings its open segments again, whole.
        if run and (history.live or not _is_crash(failure)):
            run.finish()
        elif history.live:
            self._buffer.close_checkpoint()
        if isinstance(history, ReplayHistory):
            if ended:
                history.finish()
            if self._planned.loop and not failure:
                history.rewind()
        elif run or failure:
            stop = "The service was stopped." if self._stopping else "The settings were changed."
            history.record.outage = history.record.outage or (str(failure) if failure else stop)
        if history.live and run:
            self._buffer.open_segments = list  # its segments are closed, if not yet stored
        if self._has_had_frames or ended or history.record.seen_until_ms is not None:
            # A camera must not wait for the disk: what it sees meanwhile would be lost.
            if history.live and not self._stopping:
                self._buffer.flush()
            else:
                self._flush_until_stored()
        if self._buffer.error is None:
            self._buffer.open_segments = None

    def should_retry(self, failure: InputError, failures: int) -> bool:
        message = str(failure)
        repeated = message == self._status.error
        may_be_chance = _is_crash(failure) and failures < MOST_FRUITLESS_RUNS
        retry = self.history.live or may_be_chance
        if not (self._has_had_frames or self._planned.waits or may_be_chance):
            self._change("failed", error=message)
            self._service.abandon(self.history.name, InputError(message))
            return False
        self._change("stalled" if retry and not self.history.live else "failed", error=message)
        if not repeated:
            self._log.error("%s%s", message, " Trying again." if retry else "")
        if not retry:
            self._buffer.close_checkpoint()
            self._flush_until_stored()
        return retry

    def _flush_until_stored(self) -> None:
        while not self._buffer.flush():
            if self._stopping:
                release_reserve(self._service.store)
                if not self._buffer.flush():
                    self._log.error("Stopping with events that could not be stored.")
                return
            time.sleep(RETRY_S)

    def _change(self, state: SourceState, **fields: object) -> None:
        before = self._status.state
        if state not in ("running", before):
            fields |= {"frame_rate_hz": 0.0, "pose_rate_hz": 0.0}
        self._status = self._status.model_copy(update={"state": state, **fields})
        if state == before:
            return
        self._service.publish_status()
        if state == "running" and before != "starting":
            self._log.info("Frames are arriving again.")


def _is_crash(failure: InputError | None) -> bool:
    return isinstance(failure, CaptureFailed) and failure.crashed
