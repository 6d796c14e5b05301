"""Trains the default model, with the settings in which it differs from a site's own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

import hmm_core
from service.recognition.dataset import Recording
from service.recognition.model import Model
from service.recognition.training import train
from service.recognition.training.augmentation import Variation
from service.recognition.training.options import Progress, TrainingOptions

# The scripts' order and lengths say nothing about any real site's.
OPTIONS = TrainingOptions(
    effort=4.0,
    uniform_transitions=True,
    broad_durations=True,
    # Less than usual, because the tracks already carry capture's errors.
    variation=Variation(limb=0.08, offset_m=0.008, jitter_m=0.004),
)
NEED_HANDS = ("idle", "carry", "tool_work")
"""A still worker must show a hand to be given these. The rest show in the posture."""
STRANGER_MARGIN = 0.1
"""Real people lie further from the prototypes than held-out scripts do, and are not `unknown`."""
START_ODDS = {"walk": 4.0, "idle": 4.0, "carry": 0.3}
"""Against 1 for the rest. Clasped hands look like a load until the worker has stood a while."""


def fit(
    recordings: Sequence[Recording], progress: Progress, options: TrainingOptions = OPTIONS
) -> Model:
    model = train(recordings, options, progress)
    needs_hands = np.isin(model.activities, NEED_HANDS)
    rejection = replace(
        model.rejection, needs_hands=needs_hands, far=model.rejection.far + STRANGER_MARGIN
    )
    # Training's own check splits copies of the same motions, so it would flatter the model.
    metadata = model.metadata.model_copy(update={"held_out": None})
    return replace(model, rejection=rejection, metadata=metadata, hmm=_with_usual_starts(model))


def _with_usual_starts(model: Model) -> hmm_core.Network:
    """A visit's first second has no context, so without this a near tie would decide it."""
    hmm = model.hmm
    odds = np.array([START_ODDS.get(outcome, 1.0) for outcome in model.outcomes])
    log_start = np.log(odds / odds.sum())
    return hmm_core.Network(
        hmm.chains, log_start, hmm.log_grammar, hmm.durations, hmm.duration_weight
    )
