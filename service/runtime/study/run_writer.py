"""Cuts one run of capture into chunks."""

import numpy as np

from capture.runtime.job import CaptureJob
from capture.runtime.messages import (
    CaptureStatus,
    CrewUpdate,
    Message,
    Opened,
    Outage,
    Picture,
    SiteFrameFound,
)
from service.runtime.study.chunks import (
    Chunk,
    ChunkBuilder,
)
from service.runtime.study.library import Library
from service.runtime.study.recordings import CaptureRun, PictureBox, StudyRecording
from service.runtime.study.sources import SEAM_S, chunk_path

CHUNK_S = 10.0
"""Results appear this often, and a crash costs at most this much of a recording."""


class RunWriter:
    """Notes each chunk in the library once it is on the disk."""

    def __init__(self, library: Library, recording: StudyRecording, job: CaptureJob) -> None:
        self.t = job.from_s
        self._library, self._id = library, recording.id
        self._earlier = recording.runs
        self._run: CaptureRun | None = None
        self._builder: ChunkBuilder | None = None
        self._site = job.camera_to_site, job.fingerprint
        self._facts: dict[str, object] = {}
        self._last_seen: dict[int, tuple[float, PictureBox]] = {}

    def add(self, message: Message) -> bool:
        """Take a message, and tell whether a chunk was stored."""
        stored = False
        match message:
            case Opened(info):
                self._facts["info"] = info
            case CaptureStatus(notes=notes):
                self._facts["notes"] = notes
            case SiteFrameFound(camera_to_site, fingerprint):
                self._site = camera_to_site, fingerprint
            case Picture() if self._builder:
                self._builder.add_picture(message)
                self._facts.setdefault("aspect", message.lens.width / message.lens.height)
            case Outage(t=t):
                self._building(t).add_outage(message)
            case CrewUpdate(t=t):
                # At a frame that belongs to the next chunk, which is where a restart carries on.
                if self._run and t > self.t and t - self._run.end_s >= CHUNK_S:
                    self._store(t)
                    stored = True
                self.t = t
                self._building(t).add_update(message)
        return stored

    def finish(self) -> None:
        self._facts["finished"] = True
        self._store(self.t)

    def close(self) -> None:
        if self._builder:
            self._builder.pictures.close()

    def _building(self, t: float) -> ChunkBuilder:
        self._run = self._run or CaptureRun(order=self._library.next_run_order(), start_s=t)
        if self._builder is None:
            folder, index = self._library.chunks_folder, len(self._run.chunk_ends)
            self._builder = ChunkBuilder(chunk_path(folder, self._id, self._run, index))
        return self._builder

    def _store(self, end_s: float) -> None:
        if self._run and self._builder:
            chunk, self._builder = self._builder.write(self._site[0]), None
            self._run = self._extended(self._run, chunk, end_s)
            self._facts["runs"] = (*self._earlier, self._run)
        self._library.change(self._id, **self._facts)

    def _extended(self, run: CaptureRun, chunk: Chunk, end_s: float) -> CaptureRun:
        first_boxes = dict(run.first_boxes)
        for worker, rows in chunk.workers.items():
            t, box = rows.track.t, rows.track.box
            if box is not None and np.isfinite(box[[0, -1]]).all():
                self._last_seen[worker] = float(t[-1]), tuple(box[-1].tolist())
                if t[0] - run.start_s <= SEAM_S:
                    first_boxes.setdefault(worker, tuple(box[0].tolist()))
        self._last_seen = {w: s for w, s in self._last_seen.items() if end_s - s[0] < SEAM_S}
        site, fingerprint = (None if array is None else array.tolist() for array in self._site)
        changes = {
            "chunk_ends": (*run.chunk_ends, end_s),
            "workers": max([run.workers, *chunk.workers]),
            "first_boxes": first_boxes,
            "last_boxes": {worker: box for worker, (_, box) in self._last_seen.items()},
            "last_motion": chunk.motion[-1].tolist() if len(chunk.motion) else run.last_motion,
            "camera_to_site": site,
            "fingerprint": fingerprint,
        }
        return run.model_copy(update=changes)
