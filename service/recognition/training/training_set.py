"""The training set that every method takes, and the result that it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import hmm_core
from service.recognition.appearance import AppearanceModel
from service.recognition.arrays import Flags, Indices
from service.recognition.dataset import UNLABELLED
from service.recognition.emitters import Emitter
from service.recognition.inputs import InputSpace
from service.recognition.training.augmentation import Variation
from service.recognition.training.examples import LabelledRun, Steps, Variations


@dataclass(frozen=True)
class TrainingSet:
    runs: Sequence[LabelledRun]
    activities: tuple[str, ...]
    sided: Flags
    """`[A]`: must not be mirrored."""
    inputs: InputSpace
    rng: np.random.Generator
    effort: float
    variation: Variation

    @cached_property
    def variations(self) -> Variations:
        return Variations(self.runs, self.sided, self.variation, self.rng)

    @cached_property
    def labelled_steps(self) -> int:
        return sum(int((run.steps.activity != UNLABELLED).sum()) for run in self.runs)

    def varied_sample(self, steps: int) -> list[Steps]:
        """Draw augmented excerpts that hold about this many steps in all."""
        sample: list[Steps] = []
        while steps > 0:
            sample.append(self.variations.draw())
            steps -= len(sample[-1].activity)
        return sample


@dataclass(frozen=True)
class Learned:
    inputs: InputSpace
    emitter: Emitter
    chains: Sequence["hmm_core.Chain"]
    explicit_durations: bool
    """Otherwise the chains' own transitions say how long an activity lasts."""
    appearance: AppearanceModel | None = None
    retained: dict[str, float] | None = None
    """As in `Metadata`."""


def even_states(steps: Steps, states: int) -> Indices:
    """`[N]`: target states, with each label divided evenly over its activity's phases."""
    phase = (states * steps.elapsed_s / (steps.elapsed_s + steps.remaining_s)).astype(np.intp)
    state = steps.activity * states + phase.clip(0, states - 1)
    return np.where(steps.activity == UNLABELLED, UNLABELLED, state)
