"""Real clips with work-sampling observations, and what a model makes of each observed person."""

import csv
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from capture.runtime.job import CaptureJob
from capture.runtime.observe import observe
from capture.settings import CameraSettings, PoseSettings
from capture.skeleton.tracks import Track
from service.default_model.trials import captured_tracks
from service.domain.site import DEFAULT_CATEGORIES
from service.recognition.model import Model
from service.recognition.recognizer import recognize

CATEGORIES = ("direct_work", "material_handling", "travel", "waiting")
SIGHTED_WITHIN_S = 0.3


@dataclass(frozen=True)
class ObservedPerson:
    """One person at one instant."""

    clip: str
    source: str
    t: float
    category: str
    """One of `CATEGORIES`, or `unclear`."""
    track: Track | None
    """Of the worker who was matched to them, if any."""


@dataclass(frozen=True)
class Verdict:
    observation: ObservedPerson
    category: str | None
    """None if the person was missed or `unknown`."""
    confidence: float

    @property
    def right(self) -> bool:
        return self.category == self.observation.category


def clip_tracks(path: Path, cache: Path) -> list[Track]:
    """Read from the folder `cache` if they are there."""
    stored = cache / f"{path.name}.pickle"
    if not stored.exists():
        job = CaptureJob(CameraSettings(source=str(path)), PoseSettings(threads=1))
        stored.write_bytes(pickle.dumps(list(captured_tracks(observe(job)).values())))
    tracks: list[Track] = pickle.loads(stored.read_bytes())
    return tracks


def observations(folder: Path, cache: Path) -> Iterator[ObservedPerson]:
    """`folder` holds the clips, `clips.csv` and `observations.csv`."""
    sources = {row["clip"]: row["source"] for row in _rows(folder / "clips.csv")}
    rows = sorted(_rows(folder / "observations.csv"), key=_instant)
    tracks = {x: clip_tracks(next(folder.rglob(x)), cache) for x in {row["clip"] for row in rows}}
    for (clip, t), group in groupby(rows, _instant):
        people = [row for row in group if row["category"] != "ignore"]
        boxes = [[float(row[x]) for x in ("left", "top", "right", "bottom")] for row in people]
        matches = _match(boxes, t, tracks[clip])
        for number, row in enumerate(people):
            yield ObservedPerson(clip, sources[clip], t, row["category"], matches.get(number))


def judge(model: Model, observed: Sequence[ObservedPerson]) -> list[Verdict]:
    """A verdict on each observation that has a category."""
    tracks = {id(one.track): one.track for one in observed if one.track is not None}
    spans = {key: recognize(model, track) for key, track in tracks.items()}
    verdicts = []
    for one in (one for one in observed if one.category in CATEGORIES):
        own = spans.get(id(one.track), [])
        span = min(own, key=lambda x: max(x.start_s - one.t, one.t - x.end_s), default=None)
        category = DEFAULT_CATEGORIES.get(span.activity) if span else None
        verdicts.append(Verdict(one, category, span.confidence if span else 0.0))
    return verdicts


def _match(boxes: list[list[float]], t: float, tracks: Sequence[Track]) -> dict[int, Track]:
    """One to one: a worker's box must have its centre inside the person's."""
    apart = 1e3
    costs = np.full((len(boxes), len(tracks)), apart)
    for column, track in enumerate(tracks):
        row = np.abs(track.t - t).argmin()
        if track.box is not None and abs(track.t[row] - t) <= SIGHTED_WITHIN_S:
            centre = track.box[row].reshape(2, 2).mean(axis=0)
            for number, (low, high) in enumerate(np.reshape(boxes, (-1, 2, 2))):
                if ((low <= centre) & (centre <= high)).all():
                    costs[number, column] = np.linalg.norm(centre - (low + high) / 2)
    pairs = zip(*linear_sum_assignment(costs), strict=True)
    return {number: tracks[column] for number, column in pairs if costs[number, column] < apart}


def _instant(row: dict[str, str]) -> tuple[str, float]:
    return row["clip"], float(row["t"])


def _rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))
