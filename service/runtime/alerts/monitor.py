"""Times each rule's trouble at each source, and stores an alert when it is raised and cleared."""

import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from service.domain.alert_settings import AlertRule
from service.domain.events import Alert, SourceStatus, from_ms, to_ms
from service.runtime.alerts.conditions import Readings
from service.store import Store, StoreFull
from service.store.alerts import open_alerts

GRACE_S = 10.0
"""A break in the trouble up to this long does not end it, since recognition flickers."""
UNWATCHED_MS = 300_000
"""Trouble that has not been seen for this long, as with a dead camera, is taken to be over."""
_SAVE_INTERVAL_S = 5.0
_KEY = "alert_timers"


class _Timer(BaseModel):
    rule: AlertRule
    source: str
    start_ms: int
    last_ms: int
    """When the trouble was last seen."""
    held_s: float = 0.0
    """Counts only time that was watched, so neither an outage nor a clock step adds to it."""
    lapsed_s: float = 0.0
    raised: Alert | None = None


class AlertMonitor:
    """Any thread may call it. Its timers are stored with the alerts, and so outlast a restart."""

    def __init__(self, store: Store) -> None:
        self.open = tuple(open_alerts(store))
        """Raised and not yet cleared, as of the last `save`. On a hub, the boxes' too."""
        self._store = store
        self._lock = threading.RLock()
        self._timers = {(t.source, t.rule): t for t in store.get(_KEY, list[_Timer]) or ()}
        self._waiting: list[Alert] = []
        self._saved_at, self._saved_any = time.monotonic(), bool(self._timers)

    def observe(self, source: str, now_ms: int, readings: Readings, step_s: float = 1.0) -> None:
        """Advance a source's timers by the `step_s` that the readings stand for."""
        with self._lock:
            for rule, lasted_s in readings.items():
                timer = self._timers.get((source, rule))
                if timer and rule.kind != "silent" and now_ms - timer.last_ms > UNWATCHED_MS:
                    self._end(timer)
                    timer = None
                if lasted_s is not None:
                    start_ms = now_ms - round(1000 * lasted_s)
                    timer = timer or _Timer(rule=rule, source=source, start_ms=start_ms, last_ms=0)
                    self._hold(timer, now_ms, max(lasted_s, timer.held_s + step_s))
                elif timer:
                    timer.lapsed_s += step_s
                    if timer.lapsed_s > GRACE_S:
                        self._end(timer)
            if self._waiting and self._store.error is None:
                self.save()

    def report(self, source: str, rule: AlertRule, start_ms: int, end_ms: int) -> None:
        """Raise and clear an alert at once, for trouble that shows only when it is over."""
        with self._lock:
            raised = _raised(rule, source, start_ms)
            self._waiting += [raised, _cleared(raised, end_ms)]

    def watch_sources(
        self,
        rules: Sequence[AlertRule],
        sources: Sequence[SourceStatus],
        now_ms: int,
        step_s: float,
    ) -> None:
        """Time silent cameras and boxes, and end what has lost its rule or its source."""
        silent = dict(_silence(sources))
        watched = {source.name: source for source in sources if source.state != "finished"}
        with self._lock:
            for timer in list(self._timers.values()):
                source = watched.get(timer.source)
                if timer.rule.kind == "silent":
                    silent.setdefault(timer.source, False)
                elif not source or (
                    source.live
                    and source.state != "running"
                    and now_ms - timer.last_ms > UNWATCHED_MS
                ):
                    self._end(timer)
                    continue
                if timer.rule not in rules:
                    self._end(timer)
            for name, is_silent in silent.items():
                names = (None, name, name.partition("/")[0])
                own = (rule for rule in rules if rule.kind == "silent" and rule.source in names)
                self.observe(name, now_ms, dict.fromkeys(own, 0.0 if is_silent else None), step_s)
            self.save(only_if_due=True)

    def save(self, *, only_if_due: bool = False) -> None:
        """Store waiting alerts and the timers together. On a full disk they go on waiting."""
        with self._lock, contextlib.suppress(StoreFull):
            due = not only_if_due or time.monotonic() - self._saved_at >= _SAVE_INTERVAL_S
            if self._waiting or (due and (self._timers or self._saved_any)):
                with self._store.writing() as transaction:
                    transaction.append(self._waiting)
                    transaction.put(
                        _KEY, [t.model_dump(mode="json") for t in self._timers.values()]
                    )
                self._waiting = []
                self._saved_at, self._saved_any = time.monotonic(), bool(self._timers)
            self.open = tuple(open_alerts(self._store))
            stored = {alert.id: alert for alert in self.open}
            for key, timer in list(self._timers.items()):
                if timer.raised and timer.raised.id not in stored:  # its period was erased
                    del self._timers[key]
                elif timer.raised:  # its date may have been put right
                    timer.raised = stored[timer.raised.id]

    def _hold(self, timer: _Timer, now_ms: int, held_s: float) -> None:
        timer.last_ms, timer.held_s, timer.lapsed_s = now_ms, held_s, 0.0
        if timer.start_ms > now_ms:  # it began under a clock that was ahead
            timer.start_ms = now_ms - round(1000 * held_s)
        self._timers[timer.source, timer.rule] = timer
        if timer.raised is None and held_s > 60 * timer.rule.minutes:
            timer.raised = _raised(timer.rule, timer.source, timer.start_ms)
            self._waiting.append(timer.raised)

    def _end(self, timer: _Timer) -> None:
        del self._timers[timer.source, timer.rule]
        if timer.raised:
            self._waiting.append(_cleared(timer.raised, timer.last_ms))


def _raised(rule: AlertRule, source: str, start_ms: int) -> Alert:
    return Alert(
        # Not led by the source, so that a hub's own differ from those that its boxes send.
        id=f"alert:{source}:{rule.name}:{start_ms}",
        source=source,
        rule=rule.name,
        kind=rule.kind,
        state="raised",
        start=from_ms(start_ms),
        end=None,
        message=rule.describe(source),
    )


def _cleared(raised: Alert, end_ms: int) -> Alert:
    end = from_ms(max(end_ms, to_ms(raised.start)) if raised.start else end_ms)
    return raised.model_copy(update={"id": f"{raised.id}:cleared", "state": "cleared", "end": end})


def _silence(sources: Sequence[SourceStatus]) -> Iterator[tuple[str, bool]]:
    """Tell for each live camera whether it is silent. A wholly silent box is one entry."""
    boxes: defaultdict[str, dict[str, bool]] = defaultdict(dict)
    for source in sources:
        if source.live:
            boxes[source.name.partition("/")[0]][source.name] = source.state != "running"
    for box, cameras in boxes.items():
        whole = all(cameras.values())
        yield from ((name, silent and not whole) for name, silent in cameras.items())
        yield box, whole
