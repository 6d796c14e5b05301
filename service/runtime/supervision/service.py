"""The running service, as routes and tasks see it."""

import contextlib
import logging
import threading
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from capture.errors import InputError
from capture.runtime.messages import WorkerUpdate
from capture.settings import CameraSettings
from service.default_model import DEFAULT_MODEL
from service.domain.events import Current, LinkStatus, SourceStatus, Status
from service.domain.site import Site
from service.domain.site_file import SAVED_SITE, load_site
from service.pipeline.site_model import check_fit, load_model_for
from service.recognition.model import Model
from service.reports.provenance import note_model
from service.runtime.alerts.monitor import AlertMonitor
from service.runtime.supervision.broadcast import Broadcast
from service.runtime.supervision.metrics import Metrics
from service.runtime.supervision.plan import PlannedSource
from service.runtime.supervision.runner import SourceRunner
from service.store import Store, StoreFull
from service.store.access import not_writable
from service.store.amendments import history_version
from service.store.categories import OWN, CategoryMapping
from service.store.reserve import keep_reserve
from service.store.served import Served

log = logging.getLogger(__name__)

Listener = Callable[[str, int, WorkerUpdate], None]
Task = Callable[["Service"], Awaitable[None]]
"""A coroutine that runs beside the web server for as long as the service does."""


class Service:
    def __init__(
        self,
        site: Site,
        store: Store,
        sources: Sequence[PlannedSource] = (),
        *,
        model_path: Path | None = None,
        throw_away: bool = False,
    ) -> None:
        self.site = site
        self.store = store
        self.data_dir = store.path.parent
        self.throw_away = throw_away
        self.model_path = None if model_path == DEFAULT_MODEL else model_path
        self.model = load_model_for(self.site, model_path)
        self.alerts = AlertMonitor(store)
        self.broadcast = Broadcast(store)
        self.metrics = Metrics(store, self.broadcast, self.status)
        self.remote_sources: dict[str, SourceStatus] = {}
        self.remote_workers: dict[str, list[Current]] = {}
        """A hub's view of its boxes."""
        self.links: list[Callable[[], LinkStatus]] = []
        """Each publisher adds the way to ask for its state."""
        self.fatal: InputError | None = None
        """Why the service must end: a source could not be opened."""
        self.stopping = threading.Event()
        self._listeners: tuple[Listener, ...] = ()
        self.editing = threading.RLock()
        """Held from reading the site to saving a change to it."""
        self._abandoned: set[str] = set()
        self._runners = {each.history.name: SourceRunner(self, each) for each in sources}

    @property
    def cameras(self) -> dict[str, CameraSettings]:
        return {name: runner.camera for name, runner in self._runners.items()}

    @property
    def store_error(self) -> str | None:
        """Why the store, or any one source's write to it, last failed."""
        errors = (self.store.error, *(runner.store_error for runner in self._runners.values()))
        return next(filter(None, errors), None)

    def start(self) -> None:
        self._note_model()
        self._note_site()
        for runner in self._runners.values():
            runner.start()
        if any(runner.history.live for runner in self._runners.values()):
            keep_reserve(self.store)

    def stop(self) -> None:
        """Closes and stores the open segments, and ends every child."""
        self.stopping.set()
        for runner in self._runners.values():
            runner.ask_to_stop()
        for runner in self._runners.values():
            runner.join()
        self.alerts.save()

    def abandon(self, source: str, error: InputError) -> None:
        """Go on without a source that cannot be opened, unless no other is left."""
        self._abandoned.add(source)
        if self._abandoned >= self._runners.keys():
            self.give_up(error)
        else:
            log.error("%s The other sources go on.", error, extra={"source": source})

    def check_alerts(self, now_ms: int, elapsed_s: float) -> None:
        """Time what no frame can: silent sources, and rules or sources that are gone."""
        self.alerts.watch_sources(self.site.alerts, self.status().sources, now_ms, elapsed_s)

    def give_up(self, error: InputError) -> None:
        self.fatal = self.fatal or error

    def status(self) -> Status:
        own = (runner.status() for runner in self._runners.values())
        return Status(
            sources=(*own, *self.remote_sources.values()),
            store_error=self.store_error,
            alerts=self.alerts.open,
            links=tuple(link() for link in self.links),
            history_version=history_version(self.store),
        )

    def publish_status(self) -> None:
        if self.broadcast.subscribers:
            self.broadcast.publish([self.status()])

    def is_healthy(self) -> bool:
        """Tell whether the store and this service's own sources work. A hub's boxes don't count."""
        states = {runner.status().state for runner in self._runners.values()}
        return self.store_error is None and not states & {"stalled", "failed"}

    def workers(self) -> list[Current]:
        own = (runner.workers() for runner in self._runners.values())
        return [worker for crew in (*own, *self.remote_workers.values()) for worker in crew]

    def preview(self, source: str) -> bytes | None:
        runner = self._runners.get(source)
        return runner.preview.ask() if runner and runner.status().state == "running" else None

    def has_footage(self, source: str) -> bool:
        """Only a study keeps any."""
        return False

    def still(self, source: str, time_ms: int, worker: int | None = None) -> bytes | None:
        """Return a JPEG of a moment, with heads blurred and one worker marked, if there is one."""
        return None

    def add_listener(self, listener: Listener) -> None:
        """Call `listener` with every sighting. It runs on the source's thread, so keep it quick."""
        with self.editing:
            self._listeners += (listener,)

    def remove_listener(self, listener: Listener) -> None:
        with self.editing:
            self._listeners = tuple(each for each in self._listeners if each != listener)

    def tell_listeners(self, source: str, worker: int, update: WorkerUpdate) -> None:
        for listener in self._listeners:
            try:
                listener(source, worker, update)
            except Exception:
                log.exception("A listener to live tracks failed, and is dropped.")
                self.remove_listener(listener)

    def switch_model(self, path: Path | None) -> None:
        """Close open segments, and go on with another model. None is the default model."""
        path = path and path.absolute()
        model = load_model_for(self.site, path)
        with self.editing:
            # A model in a throw-away folder will be gone at the next start.
            if not self.throw_away:
                # Relative, so that a backup finds its own copy of the model.
                folder = self._site_file.absolute().parent
                beside = path and path.is_relative_to(folder) and path.relative_to(folder)
                self._save_site({"model": beside or path}, None, model)
            self.model, self.model_path = model, path
            self._note_model()
            self._note_site()
        log.info("Now using %s.", path or "the default model")

    def saved_site(self) -> Site:
        """Return the site as its file has it now, with any edits made by hand."""
        return load_site(self._site_file) if self._site_file.exists() else self.site

    def saved_camera(self, name: str, site: Site) -> CameraSettings:
        """Return the settings that a site gives to one of this service's sources."""
        running = self.cameras[name]
        return site.camera_behind(running) or running

    def change_site(self, changes: Mapping[str, object], camera: str | None = None) -> None:
        """Saves top-level keys, or a camera's, and applies them. A changed camera is reopened."""
        self._save_site(changes, camera, self.model)

    def _save_site(self, changes: Mapping[str, object], camera: str | None, model: Model) -> None:
        from service.domain.site_editing import change_site

        if camera is not None and camera not in self._runners:
            raise InputError(f"No camera is called {camera!r}.")
        with self.editing:
            path = self._site_file
            running = None if camera is None else self._runners[camera].camera
            try:
                # A site that does not fit its model would stop the next start.
                check = partial(check_fit, model=model)
                self.site = change_site(self.site, path, changes, running, check)
            except OSError as error:
                raise not_writable(path, error.strerror) from None
            self._note_site()
            for runner in self._runners.values():
                if saved := self.site.camera_behind(runner.camera):
                    identity = runner.camera.model_dump(include={"source", "name", "start", "fps"})
                    if (updated := saved.model_copy(update=identity)) != runner.camera:
                        runner.reconfigure(updated)

    @property
    def _site_file(self) -> Path:
        return self.site.path or self.data_dir / SAVED_SITE

    def _note_site(self) -> None:
        """Record the categories, time zone and files in use, for other readers of the store."""
        with contextlib.suppress(StoreFull):
            self.store.save_mappings({OWN: CategoryMapping.of(self.site)})
            site_file, model = (
                path and path.absolute() for path in (self.site.path, self.model_path)
            )
            served = Served(time_zone=self.site.time_zone.key, site_file=site_file, model=model)
            if served != Served.of(self.store):
                served.note(self.store)

    def _note_model(self) -> None:
        # On a full disk the service must still come up, to report it.
        with contextlib.suppress(StoreFull):
            if self._runners:
                note_model(self.store, self.model.metadata, built_in=self.model_path is None)
