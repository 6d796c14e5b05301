"""The service's Prometheus metrics."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from service.domain.events import SourceState, Status
from service.runtime.supervision.broadcast import Broadcast
from service.store import Store
from service.store.work_counters import WorkCounters

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 10)
_OF_EACH_SOURCE = (
    (CounterMetricFamily, "frames", "frames", "Frames processed"),
    (CounterMetricFamily, "dropped_frames", "dropped", "Frames that a live source shed"),
    (CounterMetricFamily, "restarts", "restarts", "Restarts of capture after a failure"),
    (GaugeMetricFamily, "frame_rate_hz", "frame_rate_hz", "Frames a second"),
    (GaugeMetricFamily, "pose_rate_hz", "pose_rate_hz", "Poses a second for each worker"),
)


class Metrics:
    def __init__(self, store: Store, broadcast: Broadcast, status: Callable[[], Status]) -> None:
        self._store, self._broadcast, self._status = store, broadcast, status
        self._work = WorkCounters(store)
        self.registry = CollectorRegistry()
        self._stages = Histogram(
            "workface_stage_seconds",
            "Time in a stage: capture (a second's mean for a frame), recognition (a frame), "
            "store (a commit)",
            ("source", "stage"),
            buckets=_BUCKETS,
            registry=self.registry,
        )
        self._latency = Histogram(
            "workface_frame_latency_seconds",
            "From a frame's arrival until its provisional activities are known",
            ("source",),
            buckets=_BUCKETS,
            registry=self.registry,
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def stage(self, source: str, stage: str, seconds: float) -> None:
        self._stages.labels(source, stage).observe(seconds)

    def latency(self, source: str, seconds: float) -> None:
        self._latency.labels(source).observe(seconds)

    def collect(self) -> Iterator[Metric]:
        store, status = self._store, self._status()
        sources = status.sources
        for kind, name, field, meaning in _OF_EACH_SOURCE:
            family = kind(f"workface_{name}", meaning, labels=["source"])
            for source in sources:
                family.add_metric([source.name], getattr(source, field))
            yield family
        workers = GaugeMetricFamily("workface_workers", "Workers in view", labels=["source"])
        states = GaugeMetricFamily(
            "workface_source_state",
            "1 for the state that a source is in",
            labels=["source", "state"],
        )
        for source in sources:
            workers.add_metric([source.name], len(source.workers))
            for state in get_args(SourceState):
                states.add_metric([source.name, state], source.state == state)
        yield from (workers, states, *self._work_done(), *_links_and_alerts(status))
        yield CounterMetricFamily("workface_events", "Events stored", store.hello().newest_seq)
        for name, meaning, value in (
            ("subscribers", "Open subscriptions to the stream", self._broadcast.subscribers),
            ("store_writable", "0 while events cannot be stored", status.store_error is None),
            ("store_bytes", "The size of the store", store.path.stat().st_size),
            ("disk_free_bytes", "Room on the store's disk", shutil.disk_usage(store.path).free),
        ):
            yield GaugeMetricFamily(f"workface_{name}", meaning, value)

    def _work_done(self) -> Iterator[Metric]:
        seconds, cycles = self._work.read()
        for name, meaning, labels, counts in (
            (
                "activity_seconds",
                "Workers' time in view, as it is stored. The zone is empty outside every zone",
                ("source", "category", "zone"),
                seconds,
            ),
            ("cycles", "Completed runs of a goal", ("source", "goal"), cycles),
        ):
            family = CounterMetricFamily(f"workface_{name}", meaning, labels=labels)
            for key, count in counts.items():
                family.add_metric(key, count)
            yield family


def _links_and_alerts(status: Status) -> Iterator[Metric]:
    up = GaugeMetricFamily("workface_link_up", "0 while a link cannot be used", labels=["link"])
    sent = GaugeMetricFamily("workface_link_sent_seq", "The last event sent", labels=["link"])
    for link in status.links:
        up.add_metric([link.name], link.error is None)
        if link.sent_seq is not None:
            sent.add_metric([link.name], link.sent_seq)
    alerts = GaugeMetricFamily("workface_alerts", "Open alerts", labels=["source", "rule"])
    for key, count in Counter((alert.source, alert.rule) for alert in status.alerts).items():
        alerts.add_metric(key, count)
    yield from (up, sent, alerts)
