"""The service of a study. Its sources are the recordings in a folder, and it has no camera."""

import logging
import shutil
import threading
from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path

from capture.errors import InputError
from capture.runtime.job import CaptureJob
from capture.settings import CameraSettings
from capture.site.zones import ZoneFollower
from capture.sources import source_name
from service.domain.events import SourceState, SourceStatus, Status, from_ms
from service.domain.site import Site
from service.reports.provenance import note_model
from service.runtime.study.analyser import Analyser
from service.runtime.study.chunks import blanked, pictures_path, read_chunk, write_chunk
from service.runtime.study.figures import FigureMaker
from service.runtime.study.library import Library
from service.runtime.study.pictures import PictureReader
from service.runtime.study.recordings import StudyRecording
from service.runtime.study.sources import StudySource, follow_zones
from service.runtime.supervision.service import Service
from service.store import Store, StoreFull, annotations

log = logging.getLogger(__name__)

SCAN_S = 1.0


class StudyService(Service):
    """A change of model, zones, goals or start time returns once the figures are redone."""

    def __init__(
        self, site: Site, store: Store, start: datetime | None = None, fps: float | None = None
    ) -> None:
        """`start` and `fps` are for the recordings in the folder that lack their own."""
        self._given_start, self._given_fps = start, fps
        self.library = Library(store.path.parent, self._is_pinned)
        self.pictures = PictureReader()
        self._wake = threading.Event()
        self.analyser = Analyser(self.library, self._job_for, self._wake.set)
        self._figuring = threading.Lock()
        self._figures = FigureMaker(store)
        super().__init__(site, store, model_path=site.model)
        loops = {"analyser": lambda: self.analyser.run(self.stopping), "folder": self._keep_up}
        self._threads = [
            threading.Thread(target=self._or_give_up, args=(loop,), name=name)
            for name, loop in loops.items()
        ]
        self.scratch = self.library.chunks_folder / "scratch"
        """For uploads that are not whole yet, and tracks to train on. Emptied at each start."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(parents=True)

    @property
    def cameras(self) -> dict[str, CameraSettings]:
        return {name: self.saved_camera(name, self.site) for name in self.library.sources()}

    def saved_camera(self, name: str, site: Site) -> CameraSettings:
        """Zones drawn on one source are its own. A lone camera from elsewhere applies to all."""
        sources = self.library.sources()
        file = self.library.folder / (sources[name].recordings[0].name if name in sources else name)
        tables = {source_name(camera): camera for camera in site.cameras}
        is_general = len(tables) == 1 and not tables.keys() & self._drawn_on(site)
        table = tables.get(name) or (site.cameras[0] if is_general else CameraSettings(source=""))
        return table.model_copy(update={"source": str(file), "name": name})

    def start(self) -> None:
        super().start()
        if self.site.path is None:
            super().change_site({"name": self.library.folder.name[:100]})
        self._scan(settled=True)
        if self._given_start:
            self.library.date_undated(self.site.localize(self._given_start).timestamp())
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        super().stop()
        self.analyser.interrupt()
        self._wake.set()
        for thread in self._threads:
            if thread.is_alive():
                thread.join()
        self.pictures.forget()

    def status(self) -> Status:
        sources = tuple(map(self._status_of, self.library.sources().values()))
        return super().status().model_copy(update={"sources": sources})

    def is_figured(self, source: StudySource) -> bool:
        """Tell whether the store holds a source's figures, by the present model and settings."""
        camera = self.saved_camera(source.name, self.site)
        return self._figures.is_current(source, camera, self.site, self.model)

    def figures_version(self, source: str) -> str | None:
        return self._figures.versions.get(source)

    def preview(self, source: str) -> bytes | None:
        """The first picture, which is the one that zones are drawn on."""
        found = self.library.sources().get(source)
        chunk = next((c for c in found.chunks if c.run.has_pictures), None) if found else None
        if not (found and chunk):
            return None
        picture = self.pictures.picture(found, self.cameras[source].zones, chunk.start_s)
        return picture.jpeg if picture else None

    def has_footage(self, source: str) -> bool:
        found = self.library.sources().get(source)
        return found is not None and found.has_pictures

    def still(self, source: str, time_ms: int, worker: int | None = None) -> bytes | None:
        if (found := self.library.sources().get(source)) is None:
            return None
        t = (time_ms - found.epoch_ms) / 1000
        return self.pictures.still(found, self.cameras[source].zones, t, worker)

    def switch_model(self, path: Path | None) -> None:
        super().switch_model(path)
        self.redo_figures()

    def change_site(self, changes: Mapping[str, object], camera: str | None = None) -> None:
        with self.editing:
            if camera is not None:
                changes = {"cameras": self._camera_tables(camera, changes)}
            super().change_site(changes)
        if "time_zone" in changes:
            self._scan(settled=True)
        self.redo_figures()

    def take_in(self, upload: Path) -> None:
        """Move a whole upload into the folder, under a name that is free."""
        taken = self.library.folder / upload.name
        names = (taken.with_stem(f"{taken.stem} {n}") if n > 1 else taken for n in range(1, 10_000))
        upload.rename(next(path for path in names if not path.exists()))
        self._scan(settled=True)

    def set_start(self, recording_id: str, start_ms: int) -> None:
        self.library.set_start(recording_id, start_ms)
        self.redo_figures()

    def delete_footage(self, recording_id: str) -> None:
        """Delete a recording's file and pictures. Its tracks, and so its figures, stay."""
        with self.analyser.keeping_off(recording_id):
            self._delete_file(self.library.recording(recording_id))
            self._forget_pictures(recording_id)

    def remove(self, recording_id: str) -> None:
        """Delete a recording with its figures, corrections, audit answers and quantities."""
        with self._figuring, self.analyser.keeping_off(recording_id):
            gone = self.library.recording(recording_id)
            from_ms = self.library.sources()[gone.source].epoch_ms + round(gone.offset_s * 1000)
            to_ms = from_ms + round(gone.analysed_s * 1000)
            self._delete_file(gone)
            with self.store.writing() as transaction:
                connection = transaction.connection
                annotations.erase_quantities(connection, from_ms, to_ms, source=gone.source)
            self.pictures.forget()
            self.library.remove(recording_id)
        self.redo_figures()
        with self.store.writing() as transaction:
            annotations.erase_period(transaction.connection, from_ms, to_ms, source=gone.source)

    def redo_figures(self) -> None:
        """Bring every source's figures up to date."""
        with self._figuring:
            sources, site, model = self.library.sources(), self.site, self.model
            note_model(self.store, model.metadata, built_in=self.model_path is None)
            self._figures.keep_only({name for name, each in sources.items() if each.chunks})
            for name, source in sources.items():
                camera = self.saved_camera(name, site)
                self._figures.update(source, camera, site, model, self.stopping)

    def _keep_up(self) -> None:
        while not self.stopping.is_set():
            self._wake.clear()
            try:
                self._scan()
                self.redo_figures()
            except (StoreFull, OSError) as error:
                log.error("%s Trying again.", error)
                self.stopping.wait(10 * SCAN_S)
            self._wake.wait(SCAN_S)

    def _or_give_up(self, loop: Callable[[], None]) -> None:
        try:
            loop()
        except InputError as error:
            self.give_up(error)
        except Exception as error:
            log.exception("The study's analysis failed.")
            self.give_up(InputError(f"Stopped by {error!r}; see the log above."))

    def _scan(self, *, settled: bool = False) -> None:
        for gone in self.library.scan(self.site.time_zone, settled=settled):
            with self.analyser.keeping_off(gone.id):
                self._forget_pictures(gone.id)

    def _delete_file(self, recording: StudyRecording) -> None:
        copies = [name for name, (_, of) in self.library.copies.items() if of == recording.id]
        for name in (recording.name, *copies) if recording.has_file else ():
            (self.library.folder / name).unlink(missing_ok=True)

    def _forget_pictures(self, recording_id: str) -> None:
        """No picture may outlive its footage, and no skeleton of someone who is excluded."""
        recording = next((r for r in self.library.recordings() if r.id == recording_id), None)
        if recording is None:
            return
        if not recording.has_chunks:
            self.library.remove(recording_id)
            return
        self.pictures.forget()
        folder = self.library.chunks_folder / recording_id
        for path in folder.glob(pictures_path(Path("*")).name):
            path.unlink()
        zones = [zone for zone in self.cameras[recording.source].zones if zone.exclude]
        self.library.change(recording_id, has_file=False, has_pictures=False, error=None)
        chunks = self.library.sources()[recording.source].chunks if zones else ()
        for placed in (each for each in chunks if each.path.parent == folder):
            shown, stored = placed.read(), read_chunk(placed.path)
            for worker, rows in stored.workers.items():
                own = shown.workers[placed.run.number(worker)]
                excluded = follow_zones(ZoneFollower(zones), zones, own, shown)[1]
                stored.workers[worker] = blanked(rows, excluded)
            write_chunk(placed.path, stored)
        self.pictures.forget()

    def _job_for(self, recording: StudyRecording) -> CaptureJob:
        """Without zones, so that they can be changed later and workers keep their numbers."""
        source = str(self.library.folder / recording.name)
        camera = self.saved_camera(recording.source, self.site)
        fps = recording.fps or camera.fps or (None if recording.duration_s else self._given_fps)
        changes = {"source": source, "zones": (), "fps": fps}
        return CaptureJob(camera.model_copy(update=changes), self.site.pose)

    def _is_pinned(self, source: str) -> bool:
        with self.store.reading() as connection:
            is_annotated = annotations.has_any(connection, source)
        return is_annotated or any(source_name(c) == source and c.zones for c in self.site.cameras)

    def _drawn_on(self, site: Site) -> set[str]:
        """The cameras of a site file whose source is a file in this study's folder."""
        folder = self.library.folder
        return {source_name(c) for c in site.cameras if Path(c.source).is_relative_to(folder)}

    def _camera_tables(self, name: str, changes: Mapping[str, object]) -> list[dict[str, object]]:
        """Return the site file's cameras, with one source's changed."""
        site, folder = self.saved_site(), self.library.folder
        cameras = {source_name(camera): camera for camera in site.cameras}
        # Sources that share a lone camera's zones need tables of their own once there are two.
        sharing = {n: c for n in self.library.sources() if (c := self.saved_camera(n, site)).zones}
        cameras = sharing | {name: self.saved_camera(name, site)} | cameras
        tables = []
        for each, camera in cameras.items():
            table = camera.model_dump(exclude_defaults=True)
            # Relative, so that the folder can be moved.
            if Path(camera.source).is_relative_to(folder):
                table["source"] = f"./{Path(camera.source).relative_to(folder).as_posix()}"
            tables.append(table | dict(changes) if each == name else table)
        return tables

    def _status_of(self, source: StudySource) -> SourceStatus:
        recordings, last = source.recordings, source.recordings[-1]
        error = next((each.error for each in recordings if each.error), None)
        state: SourceState = "running"
        if source.is_complete and self.is_figured(source):
            state = "failed" if error else "finished"
        time_s = source.chunks[-1].end_s if source.chunks else None
        return SourceStatus(
            name=source.name,
            state=state,
            live=False,
            simulated=bool(source.info and source.info.simulated),
            has_depth=source.info.has_depth if source.info else None,
            time=None if time_s is None else from_ms(source.epoch_ms + round(time_s * 1000)),
            time_s=time_s,
            duration_s=last.duration_s and last.offset_s + last.duration_s,
            notes=tuple(dict.fromkeys(note for each in recordings for note in each.notes)),
            error=error,
        )
