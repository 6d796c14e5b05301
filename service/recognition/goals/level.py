"""The learned goal level: the factored HMM that decodes in place of the plain one.

The manipulations are the states that the activity network scores. A second, smaller network reads
the object state and whatever in the scene speaks for a goal.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from capture.skeleton.features import Features
from capture.skeleton.npz import Arrays
from hmm_core import Decisions, log
from hmm_core.factored import FactoredFilter, FactoredHMM, OnlineFactoredViterbi
from service.recognition.arrays import Doubles, Indices, checked, log_softmax, prefixed, under
from service.recognition.goals.alignment import Aligner, Standard
from service.recognition.goals.alignment_graph import (
    MOST_STATES,
    PHASES,
    AlignmentGraph,
    most_states,
    network_outputs,
)
from service.recognition.goals.normal import SceneMoments
from service.recognition.goals.routines import Routine
from service.recognition.goals.second_opinion import SecondOpinion
from service.recognition.inputs import InputSpace
from service.recognition.metadata import Metadata
from service.recognition.network import NetworkStream, TemporalNetwork

# Neighbouring steps see much the same scene, so each counts for less than a whole observation.
OBJECT_WEIGHT = 0.3
GOAL_WEIGHT = 0.1
_BLOCK = 64
"""Steps decoded at once; each needs a score for every joint state."""


class GoalMetadata(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    names: tuple[str, ...] = Field(min_length=1)
    """The goal chain's states. An empty name stands for time that serves no goal."""
    activities: tuple[str, ...] = Field(min_length=1)
    """Those that the step network knows. An adapted model may have more."""
    object_states: tuple[str, ...] = Field(min_length=1)
    routines: tuple[Routine, ...] = Field(min_length=1)
    normal_scenes: SceneMoments

    @model_validator(mode="after")
    def _can_be_followed(self) -> Self:
        names = {routine.name for routine in self.routines if not routine.is_written}
        if len(names) < len(self.routines):
            raise ValueError("each goal needs one learned routine")
        if any(not routine.interrupts.keys() <= names for routine in self.routines):
            raise ValueError("a sub-goal interrupts a goal that has no routine")
        if most_states(self.routines) > MOST_STATES:
            raise ValueError("its routines are too large")
        return self


@dataclass(frozen=True, eq=False)
class GoalLevel:
    metadata: GoalMetadata
    hmm: FactoredHMM
    network: TemporalNetwork
    """Causal. Its outputs are the object states, then the goals."""
    inputs: InputSpace
    outcomes: Indices
    """The activity of each manipulation."""
    standard: Standard
    second_opinion: bool = False

    def decoder(self, max_lag: int) -> "GoalDecoder":
        return GoalDecoder(self, max_lag)

    def aligner(self, worker: int) -> Aligner:
        return Aligner(self.standard, worker)

    def scene_scores(self, stream: NetworkStream, features: Features) -> tuple[Doubles, Doubles]:
        """Log-likelihoods of the object states and of the goals."""
        logits = stream.advance(self.inputs(features))[0].astype(float)
        logits[self.inputs.blank(features)] = 0.0
        objects, goals = np.hsplit(logits, [len(self.metadata.object_states)])
        return OBJECT_WEIGHT * log_softmax(objects), GOAL_WEIGHT * log_softmax(goals)

    def to_arrays(self) -> Arrays:
        tables = {field.name: getattr(self.hmm, field.name) for field in fields(self.hmm)}
        tables |= prefixed("network", self.network.to_arrays())
        return tables | prefixed("steps", self.standard.network.to_arrays())


def read_goal_level(
    model: Metadata, arrays: Arrays, inputs: InputSpace, outcomes: Indices, look_ahead: int
) -> GoalLevel:
    """Build the goal level from a model file's parts. Raises ValueError if they are damaged."""
    metadata = GoalMetadata.model_validate(model.goals)
    g, o, h = len(metadata.names), len(metadata.object_states), len(outcomes)
    shapes = (g, o, h), (g, g), (g, o, h, h), (h, o, o)
    tables = (
        checked(arrays, field.name, np.float64, *shape)
        for field, shape in zip(fields(FactoredHMM), shapes, strict=True)
    )
    network = TemporalNetwork.from_arrays(under("network", arrays), inputs.width, o + g)
    if network.look_ahead:
        raise ValueError("its goal network looks ahead")
    outputs = network_outputs(metadata.routines, metadata.activities)
    steps = TemporalNetwork.from_arrays(under("steps", arrays), inputs.width, outputs)
    standard = Standard(AlignmentGraph(metadata.routines, metadata.activities), steps, inputs)
    parts = FactoredHMM(*tables), network, inputs, outcomes, standard
    # Both networks must score the same states at the same moment, from the same labels.
    second_opinion = (
        steps.look_ahead == look_ahead
        and h == PHASES * len(model.activities) + 1
        and not model.trained_on.adapted
    )
    return GoalLevel(metadata, *parts, second_opinion)


class GoalDecoder:
    """Decides activities within the lag, while the goal stays a matter of probability."""

    def __init__(self, level: GoalLevel, max_lag: int) -> None:
        self._level = level
        labels = level.outcomes[level.hmm.chains[2]]
        self._viterbi = OnlineFactoredViterbi(level.hmm, max_lag, labels=labels)
        self._filter = FactoredFilter(level.hmm)
        self._begin_run()
        goals, objects, _ = level.hmm.shape
        self._waiting = np.empty((0, objects)), np.empty((0, goals))
        self._recent_goals = self._filter.belief.sum(axis=(1, 2))[None]

    def see(self, features: Features) -> None:
        """Takes each step before `update` takes its scores."""
        if self._second:
            self._second.see(features)
        objects, goals = self._level.scene_scores(self._stream, features)
        self._waiting = np.vstack([self._waiting[0], objects]), np.vstack([self._waiting[1], goals])

    def update(self, scores: Doubles) -> Decisions:
        count = len(scores)
        if self._second:
            scores = self._second.mixed(scores)
            self._second.forget(count)
        frames = scores, self._waiting[0][:count], self._waiting[1][:count]
        self._waiting = self._waiting[0][count:], self._waiting[1][count:]
        still_needed = self._viterbi.frames - self._viterbi.decided + 1
        goals = self._filter.update(*frames)[0]
        self._recent_goals = np.vstack([self._recent_goals[-still_needed:], goals])
        blocks = (slice(first, first + _BLOCK) for first in range(0, max(count, 1), _BLOCK))
        joint = (self._level.hmm.joint_frames(*(f[rows] for f in frames)) for rows in blocks)
        first_frames, *columns = zip(*map(self._viterbi.update, joint), strict=True)
        return Decisions(first_frames[0], *map(np.concatenate, columns))

    def peek(self, scores: Doubles) -> Decisions:
        scores = self._second.mixed(scores) if self._second else scores
        return self._viterbi.peek(self._level.hmm.joint_frames(scores, *self._waiting))

    def flush(self) -> Decisions:
        """Ends a run of steps. The belief about the goal carries over to the next."""
        self._begin_run()
        return self._viterbi.flush()

    def _begin_run(self) -> None:
        self._stream = NetworkStream(self._level.network)
        self._second = SecondOpinion(self._level.standard) if self._level.second_opinion else None

    def goals_at(self, step: int) -> dict[str, float]:
        """Given the steps up to this one, which is no older than the last that was decided."""
        ahead = step + 1 - self._filter.frames
        shares = self._recent_goals[min(ahead - 1, -1)]
        if ahead > 0:
            # The activity network is still looking ahead, but the scene is known already.
            shares = np.exp(log_softmax(log(shares) + self._waiting[1][:ahead].sum(axis=0)))
        return dict(zip(self._level.metadata.names, shares.tolist(), strict=True))
