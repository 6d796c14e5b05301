"""Trains the default model, with the settings in which it differs from a site's own."""

from collections.abc import Sequence
from dataclasses import replace

from service.recognition.dataset import Recording
from service.recognition.ensemble import Ensemble
from service.recognition.model import Model
from service.recognition.training import train
from service.recognition.training.augmentation import Variation
from service.recognition.training.hybrid import SCORE_WEIGHT
from service.recognition.training.options import Progress, TrainingOptions

# The scripts' order and lengths say nothing about any real site's.
OPTIONS = TrainingOptions(
    effort=3.0,
    networks=1,
    self_training=False,
    uniform_transitions=True,
    broad_durations=True,
    # Less than usual, because the tracks already carry capture's errors.
    variation=Variation(limb=0.08, offset_m=0.008, jitter_m=0.004),
)
STRANGER_MARGIN = 0.1
"""Real people lie further from the prototypes than held-out scripts do, and are not `unknown`."""
IDLE_HANDICAP = 1.0
"""In log odds. Real work holds stiller than the scripts' does, and a picture tips the balance."""


def fit(
    recordings: Sequence[Recording], progress: Progress, options: TrainingOptions = OPTIONS
) -> Model:
    model = train(recordings, options, progress)
    rejection = replace(model.rejection, far=model.rejection.far + STRANGER_MARGIN)
    # Training's own check splits copies of the same motions, so it would flatter the model.
    metadata = model.metadata.model_copy(update={"held_out": None})
    return replace(model, rejection=rejection, metadata=metadata, emitter=_slow_to_say_idle(model))


def _slow_to_say_idle(model: Model) -> Ensemble:
    assert isinstance(model.emitter, Ensemble)
    head = model.emitter.head
    idle = model.state_outcomes[:-1] == model.activities.index("idle")
    head[-1, idle] -= SCORE_WEIGHT * IDLE_HANDICAP
    return model.emitter.with_head(head)
