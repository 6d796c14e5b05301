"""Runs a recogniser for each of a source's workers, and turns its spans into events."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from capture.runtime.messages import CrewUpdate, WorkerUpdate
from capture.skeleton.joints import LEFT_HIP, RIGHT_HIP
from service.domain.events import Current, Segment, Stored, from_ms, segment_id
from service.domain.goal_settings import GoalSettings
from service.recognition.goals.tracker import GoalTracker, ModelParts
from service.recognition.model import Model
from service.recognition.recognizer import Recognizer, Span


@dataclass(slots=True)
class _DecodedVisit:
    number: int
    recognizer: Recognizer
    zones: deque[tuple[float, str | None]] = field(default_factory=deque)
    """When each zone was entered, from the zone of the oldest unpublished segment on."""
    position: tuple[float, float] | None = None
    published_until_s: float | None = None

    def zone_at(self, t: float) -> str | None:
        entered = (zone for since, zone in reversed(self.zones) if since <= t + 1e-6)
        return next(entered, self.zones[0][1])


class Segmenter:
    def __init__(
        self,
        source: str,
        model: Model,
        categorize: Callable[[str, str | None], str],
        *,
        epoch: float | None,
        first_worker: int = 1,
        max_delay_s: float = 2.0,
        goals: Sequence[GoalSettings] | None = None,
    ) -> None:
        """`epoch` is the Unix time at frame time zero; without it events have no wall clock."""
        self._source = source
        self._model = model
        self._categorize = categorize
        self._epoch_ms = None if epoch is None else round(epoch * 1000)
        self._first_worker = first_worker
        self._max_delay_s = max_delay_s
        self._written_goals = goals or ()
        self._goals = self._new_goal_tracker()
        self._visits: dict[int, _DecodedVisit] = {}
        self._t = 0.0

    def number(self, capture_worker: int) -> int:
        return self._first_worker + capture_worker - 1

    def update(self, update: CrewUpdate) -> list[Stored]:
        self._t = update.t
        events: list[Stored] = []
        for worker in update.workers:
            events += self._observe(worker)
        for worker_id in update.departed:
            if visit := self._visits.pop(worker_id, None):
                events += self._close(visit)
        for visit in self._visits.values():
            events += self._publish(visit, visit.recognizer.advance(update.t))
        if self._goals:
            events += self._goals.advance(update.t)
        return events

    def finish(self) -> list[Stored]:
        """Closes everything that is open, at each worker's last sighting."""
        events = [event for visit in self._visits.values() for event in self._close(visit)]
        self._visits.clear()
        return [*events, *self._goals.finish()] if self._goals else events

    def switch_model(self, model: Model) -> list[Stored]:
        """Closes the open segments; the same workers carry on under the new model."""
        visits = dict(self._visits)
        events = self.finish()
        self._model, self._visits = model, visits
        self._goals = self._new_goal_tracker()
        for visit in visits.values():
            visit.recognizer = self._new_recognizer(visit.number)
        return events

    def open_segments(self) -> list[Segment]:
        """The part of each unfinished segment that is already decided."""
        segments = (
            self._segment(visit, span)
            for visit in self._visits.values()
            if (span := visit.recognizer.open)
        )
        return [segment for segment in segments if segment.end_s > segment.start_s]

    def current(self) -> list[Current]:
        return [
            self._current(visit, span)
            for visit in self._visits.values()
            if (span := visit.recognizer.current)
        ]

    def stamp(self, t: float) -> datetime | None:
        if self._epoch_ms is None:
            return None
        return from_ms(self._epoch_ms + round(t * 1000))

    def _new_goal_tracker(self) -> GoalTracker | None:
        model = self._model
        if not self._written_goals and model.goals is None:
            return None
        check = model.metadata.held_out
        accuracy = check.accuracy if check else None
        parts = ModelParts(model.activities, model.state_outcomes, accuracy, model.goals)
        return GoalTracker(self._source, self._written_goals, parts, self._categorize, self.stamp)

    def _new_recognizer(self, number: int) -> Recognizer:
        log = self._goals.arrive(number, self._t) if self._goals else None
        return Recognizer(self._model, self._max_delay_s, log)

    def _observe(self, worker: WorkerUpdate) -> list[Stored]:
        if worker.worker not in self._visits:
            number = self.number(worker.worker)
            self._visits[worker.worker] = _DecodedVisit(number, self._new_recognizer(number))
        visit = self._visits[worker.worker]
        for t, zone in zip(worker.track.t.tolist(), worker.zones, strict=True):
            if not visit.zones:
                visit.zones.append((t, zone))
            elif zone != visit.zones[-1][1]:
                visit.zones.append((t, zone))
                visit.recognizer.cut(t)
        x, _, z = (worker.track.joints[-1, LEFT_HIP] + worker.track.joints[-1, RIGHT_HIP]) / 2
        if np.isfinite(x + z):
            visit.position = round(float(x), 2), round(float(z), 2)
        if self._goals:
            self._goals.observe(visit.number, worker.track)
        events = self._publish(visit, visit.recognizer.update(worker.features))
        if self._goals and (span := visit.recognizer.open):
            self._goals.follow(self._segment(visit, span))
        return events

    def _close(self, visit: _DecodedVisit) -> list[Stored]:
        events = self._publish(visit, visit.recognizer.finish())
        return [*events, *self._goals.depart(visit.number)] if self._goals else events

    def _publish(self, visit: _DecodedVisit, spans: Sequence[Span]) -> list[Stored]:
        events: list[Stored] = []
        for span in spans:
            segment = self._segment(visit, span)
            # Times are published to the millisecond, where a sliver has no length.
            if segment.end_s <= segment.start_s:
                continue
            visit.published_until_s = segment.end_s
            while len(visit.zones) > 1 and visit.zones[1][0] <= span.end_s:
                visit.zones.popleft()
            if self._goals:
                goal, following = self._goals.settle(segment)
                events += [segment.model_copy(update={"goal": goal}), *following]
            else:
                events.append(segment)
        return events

    def _segment(self, visit: _DecodedVisit, span: Span) -> Segment:
        # Only a change of model leaves a hole, of one sighting, which the next segment takes.
        until_s = visit.published_until_s
        start_s = round(span.start_s, 3) if until_s is None else until_s
        end_s, zone = round(span.end_s, 3), visit.zone_at(span.start_s)
        return Segment(
            id=segment_id(self._source, visit.number, start_s),
            source=self._source,
            worker=visit.number,
            activity=span.activity,
            category=self._categorize(span.activity, zone),
            start=self.stamp(start_s),
            end=self.stamp(end_s),
            start_s=start_s,
            end_s=end_s,
            confidence=round(span.confidence, 3),
            zone=zone,
        )

    def _current(self, visit: _DecodedVisit, span: Span) -> Current:
        zone = visit.zones[-1][1]
        doing = visit.number, span.activity, zone, span.start_s
        goals, next_activity = self._goals.live(*doing) if self._goals else ({}, None)
        return Current(
            source=self._source,
            worker=visit.number,
            activity=span.activity,
            category=self._categorize(span.activity, zone),
            confidence=round(span.confidence, 3),
            since=self.stamp(span.start_s),
            since_s=round(span.start_s, 3),
            time=self.stamp(self._t),
            time_s=round(self._t, 3),
            zone=zone,
            position=visit.position,
            goals=goals,
            next_activity=next_activity,
        )
