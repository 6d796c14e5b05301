"""Turns stored chunks back into the messages that capture would send under the present zones."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from capture.runtime.messages import CrewUpdate, Outage, WorkerUpdate
from capture.runtime.outages import NO_PICTURES
from capture.settings import Zone
from capture.site.zones import ZoneFollower
from capture.skeleton.feature_stream import FeatureStream
from capture.skeleton.tracks import Track
from service.runtime.study.chunks import Chunk, joined
from service.runtime.study.sources import SEAM_S, PlacedChunk, follow_zones


class ChunkReplay:
    """Give it a source's chunks in order.

    Someone who comes back out of an exclusion zone keeps their number, since corrections name it.
    """

    def __init__(self, zones: Sequence[Zone]) -> None:
        self.excluded: list[tuple[int, float, float]] = []
        """Who was in an exclusion zone, from and until when. No correction may bring that back."""
        self._inside: dict[int, int] = {}
        """The place in `excluded` of each worker who is in one now."""
        self._zones = zones
        self._followers = defaultdict[int, ZoneFollower](lambda: ZoneFollower(zones))
        self._features: dict[int, FeatureStream] = {}
        self._last_seen: dict[int, float] = {}
        self._leaving: set[int] = set()
        """Workers who left at a chunk's very end, and whom another run may find again."""
        self._run: int | None = None
        self._t = -np.inf
        self._in_outage = False

    def messages(self, chunks: Sequence[PlacedChunk]) -> Iterator[CrewUpdate | Outage]:
        """Replay chunks in as few messages as can be, which is quicker than one by one."""
        read = ((placed, placed.read()) for placed in chunks)
        for _, alike in itertools.groupby(read, lambda pair: (pair[0].run, pair[1].has_floor)):
            places, parts = zip(*alike, strict=True)
            yield from self._messages(replace(places[0], end_s=places[-1].end_s), joined(parts))

    def _messages(self, placed: PlacedChunk, chunk: Chunk) -> Iterator[CrewUpdate | Outage]:
        now = max(self._t, placed.start_s)
        if placed.run.order != self._run:
            self._leaving = set(self._last_seen)
            # As where a clip was removed, or could not be read to its end.
            if is_hole := self._run is not None and now - self._t > SEAM_S:
                yield CrewUpdate(self._t, departed=self._depart(self._leaving))
                yield from [] if self._in_outage else [Outage(self._t, NO_PICTURES)]
            if self._in_outage or is_hole:
                chunk.outages.insert(0, Outage(now, None))
        self._run = placed.run.order
        yield CrewUpdate(now, departed=self._depart(self._leaving - chunk.workers.keys()))
        for outage in chunk.outages:
            self._in_outage = outage.cause is not None
            yield outage
        seen = []
        for worker in chunk.workers:
            for update, ends_visit in self._stretches(worker, chunk):
                if ends_visit:
                    yield CrewUpdate(now, (update,) if update else (), self._end_visits({worker}))
                elif update:
                    seen.append(update)
        self._t = max(now, placed.end_s)
        late = {w for w, t in self._last_seen.items() if t > placed.end_s - SEAM_S}
        self._leaving = late.intersection(chunk.departed)
        yield CrewUpdate(self._t, tuple(seen), self._depart(set(chunk.departed) - late))

    def _stretches(self, worker: int, chunk: Chunk) -> Iterator[tuple[WorkerUpdate | None, bool]]:
        """Give the worker's sightings outside exclusion zones, and mark each entry into one."""
        rows = chunk.workers[worker]
        zones, excluded = follow_zones(self._followers[worker], self._zones, rows, chunk)
        # Consecutive files may overlap by a frame or two.
        first = int(np.searchsorted(rows.track.t, self._last_seen.get(worker, -np.inf), "right"))
        if first == len(rows.track):
            return
        turns = (np.flatnonzero(np.diff(excluded[first:])) + first + 1).tolist()
        for start, stop in itertools.pairwise([first, *turns, len(excluded)]):
            first_s, last_s = rows.track.t[[start, stop - 1]].tolist()
            if excluded[start] and worker not in self._inside:
                self._inside[worker] = len(self.excluded)
                self.excluded.append((worker, self._last_seen.get(worker, first_s), last_s))
            if (place := self._inside.get(worker)) is not None:
                until_s = last_s if excluded[start] else first_s
                self.excluded[place] = (worker, self.excluded[place][1], until_s)
            self._last_seen[worker] = last_s
            if not excluded[start]:
                self._inside.pop(worker, None)
                update = self._update(worker, rows.track[start:stop], zones[start:stop])
                yield update, stop < len(excluded)
            elif worker in self._features:
                yield None, True

    def _update(self, worker: int, track: Track, zones: list[str | None]) -> WorkerUpdate:
        if worker not in self._features:
            self._features[worker] = FeatureStream()
        return WorkerUpdate(worker, track, tuple(zones), self._features[worker].update(track))

    def _end_visits(self, workers: set[int]) -> tuple[int, ...]:
        return tuple(worker for worker in sorted(workers) if self._features.pop(worker, None))

    def _depart(self, workers: set[int]) -> tuple[int, ...]:
        for worker in workers:
            self._followers.pop(worker, None)
            self._last_seen.pop(worker, None)
            self._inside.pop(worker, None)
        return self._end_visits(workers)
