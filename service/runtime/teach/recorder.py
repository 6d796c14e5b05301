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
from service.store import Store

SHORTEST_TRACK_S = 2.0
SAVE_INTERVAL_S = 5.0
"""A crash loses at most this much of a capture."""
_UNFINISHED_KEY = "teach:unfinished_capture"
MOST_SIGHTINGS = 150_000
"""More than ten minutes of a full crew. Only an unpaced replay reaches it."""


class CaptureState(Schema):
    running: bool = False
    left_s: float = 0
    workers: int = 0
    outcome: str | None = None


def state_after_restart(store: Store) -> CaptureState:
    """Tell of a capture that a crash or a power cut ended."""
    kept = store.get(_UNFINISHED_KEY, int)
    if kept is None:
        return CaptureState()
    return CaptureState(
        outcome=f"The last capture was cut short when the service stopped. {_tracks(kept)} kept."
    )


def _tracks(count: int) -> str:
    return f"{count} track{'s' * (count != 1)}"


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
        self._unsaved: set[int] = set()
        self._saved: set[str] = set()
        self._sightings = 0
        self._outcome: str | None = None
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        service.store.put(_UNFINISHED_KEY, 0)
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
                self._unsaved.add(worker)
                self._sightings += len(update.track)
                if self._sightings >= MOST_SIGHTINGS:
                    self._stopped.set()

    def _run(self) -> None:
        try:
            while not self._stopped.is_set():
                left_s = self._ends - time.monotonic()
                if (
                    not self._stopped.wait(min(left_s, SAVE_INTERVAL_S))
                    and left_s <= SAVE_INTERVAL_S
                ):
                    self._stopped.set()
                self._save()
            self._save()
            self._service.store.put(_UNFINISHED_KEY, None)
        except InputError as error:
            self._outcome = f"{error} {_tracks(len(self._saved))} kept."
        else:
            nobody = "Nobody was in view for long enough. Capture again while the crew is at work."
            self._outcome = f"Captured {_tracks(len(self._saved))}." if self._saved else nobody
        finally:
            self._service.remove_listener(self._add_sightings)

    def _save(self) -> None:
        """Write the track of each worker who has been sighted since the last time."""
        camera = re.sub(r"\W+", "_", self._source)[:40]
        with self._lock:
            grown = {worker: concatenate(self._pieces[worker]) for worker in self._unsaved}
            self._pieces.update({worker: [track] for worker, track in grown.items()})
            self._unsaved = set()
        tracks = {
            f"{camera}-{self._began:%Y%m%d-%H%M%S}-w{worker}": replace(
                track, t=track.t - track.t[0]
            )
            for worker, track in grown.items()
            if track.t[-1] - track.t[0] >= SHORTEST_TRACK_S
        }
        if not tracks:
            return
        store = self._service.store
        note_captured(store, list(tracks), self._from_ms, self._frame_ms())
        for name, track in tracks.items():
            write_track(self._folder / f"{name}.npz", track)
            self._saved.add(name)
        store.put(_UNFINISHED_KEY, len(self._saved))

    def _frame_ms(self) -> int:
        """By the clock of the source's segments, which for a replay is not the wall's."""
        [moment] = (s.time for s in self._service.status().sources if s.name == self._source)
        assert moment, "a source that has run has a time"
        return to_ms(moment)
