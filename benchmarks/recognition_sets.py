"""The public data sets of the recognition benchmark, split by their usual protocols."""

import csv
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.page import DATA
from service.default_model import DEFAULT_MODEL
from service.recognition.dataset import Recording, load_recordings, trimmed_clips
from service.recognition.model import Model, load_model, save_model
from service.recognition.training import TrainingOptions, train
from service.recognition.training.splits import folds

BACKGROUND = "unlabelled"
CACHE = os.environ.get("WORKFACE_BENCHMARK_CACHE")


class Protocol(NamedTuple):
    name: str
    splits: list[tuple[list[Recording], list[Recording]]]
    clips: bool


def load(name: str, background: str | None = None) -> list[Recording]:
    folder = DATA / "tracks" / name
    return load_recordings(folder, folder / "labels.csv", background)


def odd_subjects_train(
    recordings: list[Recording],
) -> list[tuple[list[Recording], list[Recording]]]:
    return folds(recordings, 2)[1][1:]


@cache
def protocols() -> list[Protocol]:
    with (DATA / "tracks" / "msr_action3d" / "labels.csv").open() as file:
        customary = {row["sequence"] for row in csv.DictReader(file) if row["in_557"] == "1"}
    msr = [clip for clip in load("msr_action3d") if clip.name in customary]
    return [
        Protocol("UW-IOM", folds(load("uw_iom"), 5)[1], False),
        Protocol("UTKinect", odd_subjects_train(load("utkinect", BACKGROUND)), False),
        Protocol("UTKinect clips", odd_subjects_train(trimmed_clips(load("utkinect"))), True),
        Protocol("MSR Action3D clips", odd_subjects_train(msr), True),
        Protocol("HDM05 clips", odd_subjects_train(load("hdm05")), True),
    ]


def options_for(name: str, **changes: Any) -> TrainingOptions:
    """As `workface train` has them, but the default model has learned from UW-IOM's people."""
    pretrained = None if name == "UW-IOM" else load_model(DEFAULT_MODEL)
    return TrainingOptions(**{"pretrained": pretrained} | changes)


def trained(key: str, recordings: list[Recording], options: TrainingOptions) -> Model:
    if CACHE is None:
        return train(recordings, options)
    path = Path(CACHE) / f"{key}.npz"
    if not path.exists():
        save_model(path, train(recordings, options))
    return load_model(path)


def remembered(key: str, compute: Callable[[], list[np.ndarray]]) -> list[np.ndarray]:
    if CACHE is None:
        return compute()
    path = Path(CACHE) / f"{key}.npz"
    if not path.exists():
        np.savez(path, *compute())
    return list(np.load(path).values())
