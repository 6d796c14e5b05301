"""A model's learned goals: their routines, the scene network and the factored HMM."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from capture.skeleton.npz import Arrays
from hmm_core.factored import FactoredHMM
from service.recognition.arrays import checked, prefixed, under
from service.recognition.goals.graph import MOST_STATES, most_states
from service.recognition.goals.normal import SceneMoments
from service.recognition.goals.routines import Routine
from service.recognition.inputs import InputSpace
from service.recognition.metadata import Metadata
from service.recognition.network import TemporalNetwork


class GoalMetadata(BaseModel):
    """Model format 1 lacks the fields that have a default."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    names: tuple[str, ...] = Field(min_length=1)
    """The goal chain's states. An empty name stands for time that serves no goal."""
    object_states: tuple[str, ...] = Field(min_length=1)
    routines: tuple[Routine, ...] = Field(min_length=1)
    normal_scenes: SceneMoments
    fillers: tuple[str, ...] = ()
    """Activities that come and go between steps, and are no steps themselves."""
    pauses: bool = False
    """Whether the labels left gaps within goals, so that the scene network learned to see those."""
    other_work: float = Field(0.1, gt=0, lt=1)
    """The share of the labelled pieces of work that served no goal."""
    scene_weight: float = Field(0.15, ge=0, le=1)
    """What a tick of the scene network's view of the goal is worth, as found on held-out labels."""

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

    @property
    def outputs(self) -> tuple[int, int, int]:
        """How many the scene network has for object states, for goals, and for work or a pause."""
        return len(self.object_states), len(self.names), 2 * self.pauses


@dataclass(frozen=True, eq=False)
class GoalLevel:
    metadata: GoalMetadata
    hmm: FactoredHMM
    network: TemporalNetwork
    """The scene network, which does not look ahead."""
    inputs: InputSpace

    def to_arrays(self) -> Arrays:
        tables = {field.name: getattr(self.hmm, field.name) for field in fields(self.hmm)}
        return tables | prefixed("network", self.network.to_arrays())


def read_goal_level(model: Metadata, arrays: Arrays, inputs: InputSpace, states: int) -> GoalLevel:
    """Build the goal level from a model file's parts. Raises ValueError if they are damaged."""
    metadata = GoalMetadata.model_validate(model.goals)
    used = {name for each in metadata.routines for step in each.steps for name in step.activities}
    if not used.union(metadata.fillers).issubset(model.activities):
        raise ValueError("a routine has an activity that the model lacks")
    g, o, h = len(metadata.names), len(metadata.object_states), states
    shapes = (g, o, h), (g, g), (g, o, h, h), (h, o, o)
    tables = (
        checked(arrays, field.name, np.float64, *shape)
        for field, shape in zip(fields(FactoredHMM), shapes, strict=True)
    )
    outputs = sum(metadata.outputs)
    network = TemporalNetwork.from_arrays(under("network", arrays), inputs.width, outputs)
    if network.look_ahead:
        raise ValueError("its scene network looks ahead")
    return GoalLevel(metadata, FactoredHMM(*tables), network, inputs)
