"""Varied stretches of labelled work, for the goal level's two networks to learn from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from capture.skeleton.features import MAX_GAP_S
from service.recognition.arrays import Doubles
from service.recognition.dataset import UNLABELLED
from service.recognition.training.augmentation import Variation
from service.recognition.training.examples import LabelledRun, Steps, varied_features

_BATCH_STEPS = 1024


class Excerpt(NamedTuple):
    run: int
    steps: Steps
    recorded_t: Doubles
    """Each step's time in the recording."""


class ExcerptSampler:
    def __init__(self, runs: Sequence[LabelledRun], rng: np.random.Generator) -> None:
        self._runs, self._rng = runs, rng
        labelled = [run.steps.activity != UNLABELLED for run in runs]
        times = [run.steps.features.t[rows] for run, rows in zip(runs, labelled, strict=True)]
        self._run = np.repeat(np.arange(len(runs)), list(map(len, times)))
        self._t = np.concatenate(times)
        self.labelled_steps = len(self._t)
        goals = [
            np.array([label.goal or "" for label in run.recording.labels])[run.steps.label[rows]]
            for run, rows in zip(runs, labelled, strict=True)
        ]
        _, goal, steps = np.unique(np.concatenate(goals), return_inverse=True, return_counts=True)
        # Goals are to be told apart, not ranked by how long they take.
        self._odds = np.cumsum(steps[goal] ** -0.5)

    def batch(self, seconds: float) -> list[Excerpt]:
        batch = [self._draw(seconds)]
        while sum(len(each.recorded_t) for each in batch) < _BATCH_STEPS:
            batch.append(self._draw(seconds))
        return batch

    def _draw(self, seconds: float) -> Excerpt:
        pick = np.searchsorted(self._odds, self._rng.random() * self._odds[-1])
        run, start_s = self._runs[self._run[pick]], self._t[pick] - self._rng.random() * seconds
        track = run.recording.track.between(start_s - MAX_GAP_S, start_s + seconds + MAX_GAP_S)
        features, recorded_t = varied_features(track, Variation(), self._rng)
        return Excerpt(self._run[pick], run.labelled(features, recorded_t), recorded_t)
