"""Names the activity in a trimmed clip that holds exactly one."""

import itertools

import numpy as np
from pydantic import BaseModel

import hmm_core
from capture.skeleton.feature_stream import FeatureStream
from capture.skeleton.tracks import Track
from service.recognition.arrays import log_softmax
from service.recognition.dataset import UNKNOWN
from service.recognition.model import Model
from service.recognition.rejection import calibrated
from service.recognition.scoring import score_run

_SHARPNESS = 4.0
_CLEARLY_UNKNOWN = 1.4


class Classified(BaseModel):
    source: str
    activity: str
    confidence: float


def classify_clip(model: Model, track: Track) -> tuple[str, float]:
    """Return the activity whose HMM explains the clip best, and the chance that this is right."""
    features = FeatureStream().update(track)
    scores = score_run(model, features)[~model.blank(features)]
    if not len(scores) or np.median(scores[:, -1] - scores[:, :-1].max(axis=1)) > _CLEARLY_UNKNOWN:
        return UNKNOWN, 0.0
    if model.metadata.method == "hybrid":
        # The network remembers, so the later a step, the more of the clip it has seen.
        scores *= np.linspace(0, 2, len(scores) + 2)[1:-1, None]
    edges = np.searchsorted(model.state_outcomes, np.arange(len(model.outcomes)))
    fits = np.array(
        [
            # A clip may be cut off early, so it need not reach the chain's end.
            hmm_core.viterbi(chain.log_start, chain.log_transitions, scores[:, a:b]).log_probability
            for chain, (a, b) in zip(model.hmm.chains, itertools.pairwise(edges), strict=False)
        ]
    )
    shares = np.exp(log_softmax(_SHARPNESS * fits / len(scores)))
    activity = model.activities[int(shares.argmax())]
    confidence = calibrated(float(shares.max()), model.rejection.clip_odds)
    return activity, 0.0 if activity == UNKNOWN else confidence
