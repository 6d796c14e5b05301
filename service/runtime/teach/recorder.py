"""Records a few minutes of a running camera's skeletons as track files."""

import re
import threading
import time
from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from capture.errors import InputError
from capture.runtime.messages import WorkerUpdate
from capture.skeleton.tracks import Track, concatenate, write_track
from service.domain.events import Schema, to_ms
from service.runtime.supervision.service import Service
from service.runtime.teach.captured import note_captured

SHORTEST_TRACK_S = 2.0
MOST_SIGHTINGS = 150_000
"""More than ten minutes of a full crew. Only an unpaced replay reaches it."""


class CaptureState(Schema):
    running: bool = False
    left_s: float = 0
    workers: int = 0
    outcome: str | None = None


class TrackRecorder:
    """One capture. It starts at once and ends by itself."""

    def __init__(self, service: Service, folder: Path, source: str, seconds: float) -> None:
        states = {each.name: each.state for each in service.status().sources}
        if source not in service.cameras or states[source] != "running":
            raise InputError(
                f"{source!r} is not running here, so there is nothing to capture. "
                "Open track files from `workface extract` instead."
            )
        self._service, self._folder, self._source = service, folder, source
        self._began = datetime.now(service.site.time_zone)
        self._from_ms = self._frame_ms()
        self._ends = time.monotonic() + seconds
        self._pieces: dict[int, list[Track]] = defaultdict(list)
        self._sightings = 0
        self._outcome: str | None = None
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(seconds,), daemon=True)
        service.add_listener(self._add_sightings)
        self._thread.start()

    @property
    def state(self) -> CaptureState:
        return CaptureState(
            running=self._thread.is_alive(),
            left_s=max(0, self._ends - time.monotonic()),
            workers=len(self._pieces),
            outcome=self._outcome,
        )

    def stop(self) -> None:
        """Saves what there is so far."""
        self._stopped.set()
        self._thread.join()

    def _add_sightings(self, source: str, worker: int, update: WorkerUpdate) -> None:
        with self._lock:
            if source == self._source and not self._stopped.is_set():
                self._pieces[worker].append(update.track)
                self._sightings += len(update.track)
                if self._sightings >= MOST_SIGHTINGS:
                    self._stopped.set()

    def _run(self, seconds: float) -> None:
        self._stopped.wait(seconds)
        with self._lock:
            self._stopped.set()
        self._service.remove_listener(self._add_sightings)
        try:
            saved = self._save()
        except InputError as error:
            self._outcome = str(error)
        else:
            nobody = "Nobody was in view for long enough. Capture again while the crew is at work."
            self._outcome = f"Captured {saved} track{'s' * (saved > 1)}." if saved else nobody

    def _save(self) -> int:
        camera = re.sub(r"\W+", "_", self._source)[:40]
        tracks = {}
        while self._pieces:
            worker, pieces = self._pieces.popitem()
            track = concatenate(pieces)
            if track.t[-1] - track.t[0] >= SHORTEST_TRACK_S:
                name = f"{camera}-{self._began:%Y%m%d-%H%M%S}-w{worker}"
                tracks[name] = replace(track, t=track.t - track.t[0])
        note_captured(self._service.store, list(tracks), self._from_ms, self._frame_ms())
        for name, track in tracks.items():
            write_track(self._folder / f"{name}.npz", track)
        return len(tracks)

    def _frame_ms(self) -> int:
        """By the clock of the source's segments, which for a replay is not the wall's."""
        [moment] = (s.time for s in self._service.status().sources if s.name == self._source)
        assert moment, "a source that has run has a time"
        return to_ms(moment)
