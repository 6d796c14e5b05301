"""A trained model, and reading and writing its file."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import ValidationError

import hmm_core
from capture.errors import InputError
from capture.evidence.names import APPEARANCE
from capture.skeleton.features import FEATURE_VERSION, Features
from capture.skeleton.npz import Arrays, read_arrays, write_arrays
from service.recognition.appearance import AppearanceModel, appearances
from service.recognition.arrays import Flags, Indices, prefixed, under
from service.recognition.dataset import UNKNOWN
from service.recognition.emitters import EMITTERS, Emitter
from service.recognition.goals.level import GoalLevel, read_goal_level
from service.recognition.inputs import InputSpace
from service.recognition.metadata import FORMAT_VERSION, Metadata
from service.recognition.rejection import RejectionModel

MAX_MODEL_BYTES = 128 << 20
"""Unpacked. A model of twenty activities takes about 1 MiB."""


@dataclass(frozen=True, eq=False)
class Model:
    metadata: Metadata
    inputs: InputSpace
    emitter: Emitter
    hmm: "hmm_core.Network"
    """A chain of equally many states for each activity, then a single state for `unknown`."""
    rejection: RejectionModel
    goal_arrays: Arrays = field(default_factory=dict)
    appearance: AppearanceModel | None = None
    """The default model's second expert. Others read appearance like any other evidence."""

    @property
    def activities(self) -> tuple[str, ...]:
        return self.metadata.activities

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The name of each of the HMM's chains."""
        return (*self.activities, UNKNOWN)

    @cached_property
    def state_outcomes(self) -> Indices:
        """For each state, an index into `outcomes`."""
        sizes = [len(chain.log_start) for chain in self.hmm.chains]
        return np.repeat(np.arange(len(sizes)), sizes)

    def blank(self, features: Features) -> Flags:
        """`[N]`: the steps that give this model nothing to go by."""
        blank = self.inputs.blank(features)
        if blank.any() and (self.appearance or APPEARANCE[0] in self.inputs.evidence_names):
            blank &= np.isnan(appearances(features)[:, 0])
        return blank

    @cached_property
    def goals(self) -> GoalLevel | None:
        """The learned goal level, or None."""
        if self.metadata.goals is None:
            return None
        parts = self.goal_arrays, self.inputs, len(self.state_outcomes)
        return read_goal_level(self.metadata, *parts)


def save_model(path: Path | str, model: Model) -> None:
    arrays = {"metadata": np.array(model.metadata.model_dump_json())}
    arrays |= prefixed("inputs", model.inputs.to_arrays())
    arrays |= prefixed("emitter", model.emitter.to_arrays())
    arrays |= prefixed("hmm", model.hmm.to_arrays())
    arrays |= prefixed("doubt", model.rejection.to_arrays())
    if model.appearance:
        arrays |= prefixed("appearance", model.appearance.to_arrays())
    write_arrays(Path(path), arrays | prefixed("extras", model.goal_arrays))


def check_replaceable(path: Path) -> None:
    """Refuse to overwrite a file that is not a model, such as a track or a label file."""
    if path.exists() and path.stat().st_size:
        remedy = "Name another file to write."
        if not read_arrays(path, "model file", remedy, MAX_MODEL_BYTES, ["metadata"]):
            raise InputError(f"{path} exists and is not a model file. {remedy}")


def load_model(path: Path | str) -> Model:
    """Read a model file and check every part of it. Raises InputError if it is damaged."""
    file = Path(path)
    remedy = "`workface train` writes model files."
    arrays = read_arrays(file, "model file", remedy, MAX_MODEL_BYTES)
    try:
        return _checked_model(arrays)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = f"in its metadata, {'.'.join(map(str, problem['loc']))}: {problem['msg']}"
    except (ValueError, RecursionError) as error:
        cause = str(error)
    raise InputError(f"{file} is not a usable model file: {cause}. {remedy}")


def _checked_model(arrays: Arrays) -> Model:
    metadata = _checked_metadata(arrays)
    inputs = InputSpace.from_arrays(under("inputs", arrays), metadata.features.evidence)
    hmm = hmm_core.Network.from_arrays(under("hmm", arrays))
    activities = len(metadata.activities)
    sizes = [len(chain.log_start) for chain in hmm.chains]
    if sizes != [sizes[0]] * activities + [1] or len(set(metadata.activities)) < activities:
        raise ValueError("its states do not match its activities")
    states = sum(sizes) - 1
    emitter = EMITTERS[metadata.method].from_arrays(under("emitter", arrays), inputs.width, states)
    rejection = RejectionModel.from_arrays(under("doubt", arrays), states, emitter.channels)
    stored = under("appearance", arrays)
    appearance = AppearanceModel.from_arrays(stored, activities) if stored else None
    model = Model(metadata, inputs, emitter, hmm, rejection, under("extras", arrays), appearance)
    _ = model.goals  # so that damage there shows now, not at the first sighting
    return model


def _checked_metadata(arrays: Arrays) -> Metadata:
    if "metadata" not in arrays or arrays["metadata"].dtype.kind != "U":
        raise ValueError("it is a track file" if "joints" in arrays else "it has no metadata")
    table = json.loads(arrays["metadata"].item())
    if isinstance(table, dict) and table.get("format_version") not in (1, FORMAT_VERSION):
        raise ValueError(
            f"its format is {table.get('format_version')!r:.20}, and this version of Workface "
            f"reads formats up to {FORMAT_VERSION}. Upgrade Workface or train the model again"
        )
    metadata = Metadata.model_validate(table)
    if metadata.features.version != FEATURE_VERSION:
        raise ValueError("it was trained on another version's features, so train it again")
    return metadata
