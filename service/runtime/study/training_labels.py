"""Writes a study's corrections as track files and a label file, for Teach to train on."""

import math
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from capture.skeleton.tracks import write_track
from service.domain.site import CATEGORIES
from service.recognition.dataset import UNKNOWN
from service.recognition.labels import Label, clean_name
from service.reports.audit.training import AnswerLabel
from service.runtime.study.service import StudyService
from service.store.overlay import labelled

WINDOW_S = 300
"""Visits are cut into tracks of this length, so that only those with labels need be read."""


def study_labels(study: StudyService) -> Iterator[tuple[int, Label]]:
    """Give each stretch that a person has labelled, with its worker. Its sequence is its source."""
    for name, source in study.library.sources().items():
        with study.store.reading() as connection:
            pieces = labelled(connection, name)
        for piece in pieces:
            if piece.activity not in (UNKNOWN, *CATEGORIES):
                start_s, end_s = (
                    (ms - source.epoch_ms) / 1000 for ms in (piece.start_ms, piece.end_ms)
                )
                yield piece.worker, Label(name, start_s, end_s, clean_name(piece.activity))


def export_tracks(
    study: StudyService, folder: Path, answers: Sequence[AnswerLabel] = ()
) -> list[Label]:
    """Write the labelled workers' tracks into an emptied folder, and return their labels.

    An audit's answer counts where no correction speaks.
    """
    shutil.rmtree(folder, ignore_errors=True)
    windows: defaultdict[tuple[str, int], list[tuple[int, Label]]] = defaultdict(list)
    corrected = list(study_labels(study))
    answered = [
        (each.worker, Label(each.source, each.start_s, each.end_s, each.activity))
        for each in answers
        if not any(
            (x.sequence, worker) == each[:2] and x.start_s < each.end_s and x.end_s > each.start_s
            for worker, x in corrected
        )
    ]
    for worker, label in (*corrected, *answered):
        for n in range(math.floor(label.start_s / WINDOW_S), math.ceil(label.end_s / WINDOW_S)):
            windows[label.sequence, n].append((worker, label))
    sources, cameras = study.library.sources(), study.cameras
    numbers, labels = {name: n for n, name in enumerate(sources)}, []
    for (name, n), inside in (each for each in windows.items() if each[0][0] in sources):
        span = n * WINDOW_S, (n + 1) * WINDOW_S
        crew = study.pictures.sightings(sources[name], cameras[name].zones, *span)
        for worker, label in (each for each in inside if each[0] in crew):
            track, subject = crew[worker].track, f"source{numbers[name]}-worker{worker}"
            seen = track.between(label.start_s, label.end_s).t
            if len(seen) < 2:
                continue
            if not (path := folder / f"{subject}-{n}.npz").exists():
                write_track(path, track)
            start_s, end_s = max(label.start_s, track.t[0]), min(label.end_s, track.t[-1])
            labels.append(Label(path.stem, float(start_s), float(end_s), label.activity, subject))
    return labels
