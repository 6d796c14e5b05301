"""What a running source needs of the service that holds it."""

from typing import Protocol

from capture.errors import InputError
from capture.runtime.messages import WorkerUpdate
from service.domain.site import Site
from service.recognition.model import Model
from service.runtime.alerts.monitor import AlertMonitor
from service.runtime.supervision.broadcast import Broadcast
from service.runtime.supervision.metrics import Metrics
from service.store import Store


class SourceContext(Protocol):
    site: Site
    alerts: AlertMonitor
    model: Model
    store: Store
    broadcast: Broadcast
    metrics: Metrics

    def publish_status(self) -> None: ...

    def tell_listeners(self, source: str, worker: int, update: WorkerUpdate) -> None: ...

    def abandon(self, source: str, error: InputError) -> None: ...

    def give_up(self, error: InputError) -> None: ...
