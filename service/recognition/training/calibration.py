"""Fits the rejection model and the confidence calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hmm_core.emissions.clusters import find_centres
from service.recognition.arrays import Doubles, Singles
from service.recognition.classification import classify_clip
from service.recognition.dataset import UNKNOWN, UNLABELLED, Recording, trimmed_clips
from service.recognition.ensemble import Ensemble
from service.recognition.metrics import Decoding, Scores, labelled_frames, score
from service.recognition.model import Model
from service.recognition.recognizer import recognize
from service.recognition.rejection import EXEMPLARS, RAW_ODDS, RejectionModel, log_odds
from service.recognition.training.examples import LabelledRun, Steps
from service.recognition.training.splits import Kind
from service.recognition.training.training_set import Learned, TrainingSet, even_states

PROTOTYPES = 6
_SAMPLE_STEPS = 30_000
_HELD_OUT_FAMILIAR = 0.95
_MARGIN = 0.48
"""In log distance, beyond nine tenths of the varied examples. Less finds more of the motion that
was never taught, and more often gives up on a new person's way of doing what was."""
_EVIDENCE_MARGIN = 0.7
"""The prototypes come from evidence as it was recorded, so the examples lie closer together."""
_STRANGER_MARGIN, _FEWEST_PEOPLE = 0.7, 3
"""Divided by the number of people labelled: the fewer, the less the next one is like any."""
_LEAST_DISTANCE = 0.68
"""As a share of the embeddings' whole spread, so that tidy examples do not make a model fussy."""
_MOST_CLIPS = 500


@dataclass(frozen=True)
class Validation:
    """A pilot model's results on held-out labels."""

    split: Kind
    excess: float
    """How much further from the prototypes they lay than its own examples would have allowed."""
    span_odds: Doubles
    clip_odds: Doubles
    scores: Scores


def embedded(learned: Learned, steps: Steps) -> Singles:
    return learned.emitter.stream().advance(learned.inputs(steps.features), last=True)[1]


def learn_rejection(
    learned: Learned,
    training_set: TrainingSet,
    validation: Validation | None,
    people: int,
    base: RejectionModel | None = None,
) -> RejectionModel:
    per_activity = len(learned.chains[0].log_start)
    sample = training_set.varied_sample(min(_SAMPLE_STEPS, 1000 + 8 * training_set.labelled_steps))
    states = np.concatenate([even_states(steps, per_activity) for steps in sample])
    embeddings = np.concatenate([embedded(learned, steps) for steps in sample])
    embeddings, states = embeddings[states != UNLABELLED], states[states != UNLABELLED]
    rng = training_set.rng
    groups = [
        embeddings[states == state] if state in states else embeddings[:1]
        for state in range(per_activity * len(training_set.activities))
    ]
    # A second network is taught on blends of activities, so little looks far from it.
    first = learned.emitter.members[0] if isinstance(learned.emitter, Ensemble) else learned.emitter
    prototypes = np.array([_prototypes(group[:, : first.channels], rng) for group in groups])
    exemplars = np.array([rng.choice(x, EXEMPLARS, len(x) < EXEMPLARS) for x in groups])

    if base is not None:
        for state in range(len(base.prototypes)):
            # A state that the site has shown keeps half of what it had, and any other keeps all.
            kept = slice(None, None, 2 if state in states else 1)
            prototypes[state, kept] = np.resize(base.prototypes[state], prototypes.shape[1:])[kept]
            exemplars[state, kept] = base.exemplars[state, kept]
        return replace(base, prototypes=prototypes, exemplars=exemplars)
    odds = (validation.span_odds, validation.clip_odds) if validation else (RAW_ODDS, RAW_ODDS)
    rejection = RejectionModel(prototypes, exemplars, 0.0, *odds)
    margin = _MARGIN if len(learned.inputs.columns) else _EVIDENCE_MARGIN
    spread = np.linalg.norm(embeddings[:, : first.channels].std(axis=0))
    far = max(
        np.quantile(rejection.log_distances(embeddings), 0.9) + margin,
        np.log(_LEAST_DISTANCE * spread + 1e-6),
    )
    return replace(rejection, far=float(far) + _leeway(validation, people))


def _leeway(validation: Validation | None, people: int) -> float:
    """How much further a new person may lie. Held-out people tell, but a few tell only roughly."""
    margin = _STRANGER_MARGIN / max(people, _FEWEST_PEOPLE)
    if validation is None:
        return margin
    if validation.split == "subject":
        return max(validation.excess + margin, 0.0)
    return max(validation.excess, margin)


def _prototypes(points: Singles, rng: np.random.Generator) -> Singles:
    centres = find_centres(points.astype(float), PROTOTYPES, rng)
    return np.resize(centres, (PROTOTYPES, points.shape[1])).astype(np.float32)


def validate(
    pilot: Model,
    learned: Learned,
    split: Kind,
    recordings: Sequence[Recording],
    runs: Sequence[LabelledRun],
) -> Validation:
    """Score a pilot model, not yet calibrated, on held-out recordings."""
    distances = np.concatenate(
        [
            pilot.rejection.log_distances(embedded(learned, run.steps))[
                run.steps.label != UNLABELLED
            ]
            for run in runs
        ]
    )
    familiar = float(np.quantile(distances, _HELD_OUT_FAMILIAR))
    # The pilot's threshold already has the leeway of a model that was never checked.
    excess = familiar - pilot.rejection.far + _leeway(None, pilot.metadata.trained_on.subjects)
    far = max(pilot.rejection.far, familiar)
    pilot = replace(
        pilot, rejection=replace(pilot.rejection, far=far, span_odds=RAW_ODDS, clip_odds=RAW_ODDS)
    )

    decodings = [
        Decoding(one.name, one.labels, recognize(pilot, one.track), one.track.t)
        for one in recordings
    ]
    spans = []
    for frames in map(labelled_frames, decodings):
        claimed = frames.said != UNKNOWN
        right = (frames.said == frames.truth)[claimed]
        spans.append(np.column_stack([frames.confidence[claimed], right, frames.seconds[claimed]]))
    clips = []
    examples = trimmed_clips(recordings)
    for clip in examples[:: 1 + len(examples) // _MOST_CLIPS]:
        activity, confidence = classify_clip(pilot, clip.track)
        if activity != UNKNOWN:
            clips.append((confidence, activity == clip.labels[0].activity, 1.0))
    span_odds, clip_odds = fit_odds(np.vstack(spans)), fit_odds(np.reshape(clips, (-1, 3)))
    return Validation(split, excess, span_odds, clip_odds, score(decodings))


def fit_odds(outcomes: Doubles) -> Doubles:
    """Platt scaling of rows (confidence, was right, weight), regularised towards the identity."""
    from scipy.optimize import minimize

    confidence, right, weight = outcomes.T
    design = np.column_stack([[log_odds(one) for one in confidence], np.ones(len(right))])
    stiffness = np.array([2.0, 0.5])

    def cost(odds: Doubles) -> float:
        z = design @ odds
        return float(weight @ (np.logaddexp(0, z) - right * z) + stiffness @ (odds - RAW_ODDS) ** 2)

    return np.asarray(minimize(cost, RAW_ODDS, bounds=[(0.05, 10), (-10, 10)]).x)
