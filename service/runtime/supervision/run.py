"""One run of capture in the service: stores its events, and publishes the provisional ones."""

import math
import time
from collections.abc import Sequence

from capture.runtime.messages import CrewUpdate, Message, WorkerUpdate
from capture.settings import CameraSettings
from capture.sources.frames import SourceInfo
from service.domain.alert_settings import AlertRule
from service.domain.events import Current, Pose, Segment, Stored, from_ms
from service.pipeline.analysis import Pipeline
from service.runtime.alerts.conditions import ConditionReader
from service.runtime.supervision.context import SourceContext
from service.runtime.supervision.history import History
from service.runtime.supervision.write_buffer import WriteBuffer

CURRENT_REFRESH_S = 0.5
"""A changed activity is published at once, and an unchanged one this often."""
POSE_INTERVAL_S = 0.03


class ServedRun:
    def __init__(
        self,
        service: SourceContext,
        camera: CameraSettings,
        history: History,
        buffer: WriteBuffer,
        info: SourceInfo,
    ) -> None:
        self.in_view: frozenset[int] = frozenset()
        self.current: list[Current] = []
        self._service = service
        self._camera = camera
        self._history = history
        self._buffer = buffer
        self._model = service.model
        self._pipeline = Pipeline(
            history.name,
            info,
            service.site,
            self._model,
            epoch=history.epoch_ms / 1000,
            first_worker=history.first_worker,
        )
        self._segmenter = self._pipeline.segmenter
        self._conditions: ConditionReader | None = None
        self._refreshed = self._posed = 0.0
        self._poses: dict[int, WorkerUpdate] = {}
        buffer.open_segments = self._open_segments

    @property
    def blackout_cause(self) -> str | None:
        return self._pipeline.blackout.cause if self._pipeline.blackout else None

    def note(self, message: Message) -> None:
        """Take in a message that is no crew update."""
        self._buffer.add(self._history.close(self._pipeline.feed(message).events))

    def update(self, update: CrewUpdate) -> None:
        if self._service.model is not self._model:
            self._model = self._service.model
            self._buffer.add(self._history.close(self._segmenter.switch_model(self._model)))
        self._pipeline.site = self._service.site
        found = self._pipeline.feed(update)
        seen = {self._segmenter.number(worker.worker): worker for worker in update.workers}
        departed = set(map(self._segmenter.number, update.departed))
        self.in_view = self.in_view.union(seen) - departed
        empty, blackout = not self.in_view, self._pipeline.blackout
        self._buffer.add(*self._history.follow(update, found, empty=empty, blackout=blackout))
        self._check_alerts(update, found.events)
        if self._history.is_news(update.t):
            self._publish_current(changed=bool(seen or departed))
            self._publish_poses(seen)
            for number, worker in seen.items():
                self._service.tell_listeners(self._history.name, number, worker)

    def finish(self) -> None:
        events = self._pipeline.finish()
        self._buffer.add(self._history.close(events))
        self._report_overruns(self._service.site.process_alerts_for(self._camera), events)

    def _check_alerts(self, update: CrewUpdate, events: list[Stored]) -> None:
        site, history = self._service.site, self._history
        if not (rules := site.alerts and site.process_alerts_for(self._camera)):
            self._conditions = None
            return
        reader = self._conditions or ConditionReader(self._segmenter, site.max_delay_s)
        self._conditions = reader
        for second, readings in reader.read(site, rules, update, events):
            if history.is_news(second + reader.lag_s) and not self._pipeline.blackout:
                self._service.alerts.observe(history.name, history.time_ms(second), readings)
        self._report_overruns(rules, events)

    def _report_overruns(self, rules: Sequence[AlertRule], events: list[Stored]) -> None:
        history, reader = self._history, self._conditions
        for rule, goal in reader.missed_overruns(rules, events) if reader else ():
            if history.admit([goal]):
                start_ms, end_ms = history.time_ms(goal.start_s), history.time_ms(goal.end_s)
                self._service.alerts.report(history.name, rule, start_ms, end_ms)

    def _open_segments(self) -> list[Segment]:
        return self._history.admit(self._segmenter.open_segments())

    def _publish_current(self, *, changed: bool) -> None:
        now = time.monotonic()
        due = now - self._refreshed >= CURRENT_REFRESH_S
        if not (changed or due):
            return
        before = {(each.worker, each.activity, each.zone) for each in self.current}
        self.current = [self._on_the_clock(each) for each in self._segmenter.current()]
        if due:
            self._refreshed, before = now, set()
        self._service.broadcast.publish(
            [each for each in self.current if (each.worker, each.activity, each.zone) not in before]
        )

    def _on_the_clock(self, current: Current) -> Current:
        if not self._history.live:
            return current
        since, now = (from_ms(self._history.time_ms(t)) for t in (current.since_s, current.time_s))
        return current.model_copy(update={"since": since, "time": now})

    def _publish_poses(self, seen: dict[int, WorkerUpdate]) -> None:
        self._poses.update(seen)
        if (now := time.monotonic()) - self._posed < POSE_INTERVAL_S:
            return
        if self._service.broadcast.pose_subscribers:
            self._service.broadcast.publish(
                [self._pose(*latest) for latest in self._poses.items() if latest[0] in self.in_view]
            )
        self._posed, self._poses = now, {}

    def _pose(self, number: int, worker: WorkerUpdate) -> Pose:
        t = float(worker.track.t[-1])
        joints = worker.track.joints[-1].astype(float).round(3).tolist()
        return Pose(
            source=self._history.name,
            worker=number,
            time=from_ms(self._history.time_ms(t)),
            time_s=round(t, 3),
            joints=[joint if math.isfinite(sum(joint)) else None for joint in joints],
            confidence=worker.track.confidence[-1].astype(float).round(2).tolist(),
            zone=worker.zones[-1],
        )
