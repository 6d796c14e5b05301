"""A model's description, which its file stores as JSON."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from capture.skeleton.features import FEATURE_VERSION, STEP_S

FORMAT_VERSION = 2
"""Format 1 is read as it is: it only lacks parts that are optional."""
MAX_ACTIVITIES = 200

Method = Literal["hybrid", "bag-of-poses", "discrete", "gaussian"]
Name = Annotated[str, Field(min_length=1)]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class FeatureSettings(_Table):
    version: int = FEATURE_VERSION
    step_s: float = STEP_S
    skeleton: Literal["3d", "2d", "none"] = "3d"
    evidence: tuple[str, ...] = ()


class TrainingData(_Table):
    sequences: int
    subjects: int
    seconds: dict[str, float]
    """Labelled time for each activity."""
    examples: dict[str, int]
    fingerprints: tuple[str, ...]
    """Of the tracks' contents, so that `evaluate` can tell training data."""
    seed: int
    self_labelled_s: int = Field(0, exclude_if=lambda seconds: not seconds)
    """Unlabelled time that it labelled itself, and learned from."""
    adapted: bool = False
    """It was made from another model, whose data is counted here too."""


class HeldOutCheck(_Table):
    """The scores of the pilot model, a quick first fit, on labels held out from it."""

    split: Literal["subject", "sequence", "label"]
    seconds: float
    accuracy: float
    recall: dict[str, float]


class Metadata(_Table):
    format_version: int = FORMAT_VERSION
    method: Method
    activities: tuple[Name, ...] = Field(min_length=1, max_length=MAX_ACTIVITIES)
    features: FeatureSettings
    trained_on: TrainingData
    held_out: HeldOutCheck | None = None
    """None if there were too few labels to keep any back."""
    retained: dict[str, float] | None = Field(None, exclude_if=lambda shares: shares is None)
    """If adapted: for each activity that the labels did not show, the share of the base model's
    own examples that it still recognises."""
    goals: dict[str, JsonValue] | None = None
    notes: dict[str, JsonValue] = {}
