"""Turns a label file into corrections that hold for one report."""

import re
import sqlite3
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path

from capture.errors import InputError
from service.domain.checks import CANNOT_TELL, NOT_A_WORKER
from service.domain.corrections import Edit
from service.domain.events import from_ms
from service.recognition.labels import Label, check_within, read_labels
from service.reports.audit.sheet import all_footage
from service.reports.audit.vocabulary import Vocabulary, find_source
from service.store.annotations import epoch_ms
from service.store.categories import category_of
from service.store.corrections import seen_together, visit_spans


def label_edits(
    connection: sqlite3.Connection, path: Path, vocabulary: Vocabulary
) -> tuple[list[Edit], list[str]]:
    """Return the labels as edits, and notes for the user."""
    footage = {each.source: each for each in all_footage(connection)}
    visits = cache(lambda source: visit_spans(connection, source))
    epochs = cache(lambda source: epoch_ms(connection, source))
    place = cache(lambda sequence: _place(sequence, footage))
    labels = read_labels(path)
    edits, foreign, unmapped, untracked, unplaced = [], set(), set(), set(), []
    for label in labels:
        source, worker = place(label.sequence)
        activity = vocabulary.find(label.activity) or label.activity
        if source is None:
            foreign.add(label.sequence)
            continue
        if activity == CANNOT_TELL:
            continue
        epoch, (_, first, last) = epochs(source), footage[source]
        check_within(path, label, (first - epoch) / 1000, (last - epoch) / 1000)
        start, end = (epoch + round(s * 1000) for s in (label.start_s, label.end_s))
        start, end = max(start, first), min(end, last)
        if (worker := label.worker if worker is None else worker) is None:
            stretches = _in_view(path, label, start, end, visits(source))
            if not stretches:
                unplaced.append(label.row)
        else:
            if worker not in visits(source):
                untracked.add(f"worker {worker} of {source}")
            stretches = [(start, end, worker)] if start < end else []
        false = activity == NOT_A_WORKER
        if not false and category_of(connection, source, activity, None) == "unclassified":
            unmapped.add(activity)
        edits += [
            Edit(
                kind="drop" if false else "relabel",
                source=source,
                workers=(number,),
                start=from_ms(a),
                end=from_ms(b),
                activity=None if false else activity,
            )
            for a, b, number in stretches
        ]
    if foreign == {label.sequence for label in labels}:
        raise InputError(
            f"{path} has no label for these inputs: it names {_some(foreign)}, and they are "
            f"called {_some(footage)}."
        )
    notes = [f"The labels of {_some(foreign)} are left out: no input is so called."] * bool(foreign)
    if unplaced:
        notes.append(
            f"Nobody was tracked during {len(unplaced)} of the labels, first in row {unplaced[0]}, "
            "so they are left out. Give them a `worker` to count that time."
        )
    if untracked:
        notes.append(f"The tracker has no {_some(untracked)}, so those labels add time in view.")
    if unmapped := unmapped - {"unclassified"}:
        notes.append(f"No category is set for {_some(unmapped)}, so that time is unclassified.")
    return edits, notes


def _place(sequence: str, sources: Collection[str]) -> tuple[str | None, int | None]:
    """Find a sequence's source, and its worker if it is named as `extract` names a track."""
    if source := find_source(sequence, sources):
        return source, None
    track = re.fullmatch(r"(.+)_worker(\d{1,15})(?:\.npz)?", sequence)
    return (find_source(track[1], sources), int(track[2])) if track else (None, None)


def _in_view(
    path: Path, label: Label, start_ms: int, end_ms: int, visits: Mapping[int, tuple[int, int]]
) -> list[tuple[int, int, int]]:
    """Give a label that names no worker to whoever is alone in view."""
    cut = {worker: (max(start_ms, a), min(end_ms, b)) for worker, (a, b) in visits.items()}
    spans = {worker: (a, b) for worker, (a, b) in cut.items() if a < b}
    if both := seen_together(spans):
        raise InputError(
            f"{path}, row {label.row}: workers {both[0]} and {both[1]} of {label.sequence} are "
            "both in view then. Give the number in a `worker` column; `workface analyze` "
            "lists them."
        )
    return [(*span, worker) for worker, span in spans.items()]


def _some(names: Collection[str]) -> str:
    return ", ".join(sorted(names)[:5]) + (" and others" if len(names) > 5 else "")
