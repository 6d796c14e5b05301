"""Fits the rejection model and the confidence calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hmm_core.emissions.clusters import find_centres, nearest
from service.recognition.arrays import Doubles, Singles
from service.recognition.classification import classify_clip
from service.recognition.dataset import UNKNOWN, UNLABELLED, Recording, trimmed_clips
from service.recognition.metrics import Decoding, Scores, labelled_frames, score
from service.recognition.model import Model
from service.recognition.recognizer import recognize
from service.recognition.rejection import RAW_ODDS, RejectionModel, log_odds
from service.recognition.scoring import drift_m, hands_hidden
from service.recognition.training.examples import LabelledRun, Steps
from service.recognition.training.training_set import Learned, TrainingSet, even_states

PROTOTYPES = 6
_SAMPLE_STEPS = 30_000
_HELD_OUT_FAMILIAR = 0.95
_MARGIN = 0.48
"""In log distance, beyond nine tenths of the varied examples. Less finds more of the motion that
was never taught, and more often gives up on a new person's way of doing what was."""
_EVIDENCE_MARGIN = 0.7
"""The prototypes come from evidence as it was recorded, so the examples lie closer together."""
_LEAST_DISTANCE = 0.68
"""As a share of the embeddings' whole spread, so that tidy examples do not make a model fussy."""
_STATIONARY_DRIFT_M = 0.25
_AT_REST = "idle"
"""It says that the hands were seen at rest, so it needs them whatever the labels show."""
_MOST_CLIPS = 500


@dataclass(frozen=True)
class Validation:
    """A pilot model's results on held-out labels."""

    leeway: float
    """How much further from the prototypes they lay than it would have allowed."""
    span_odds: Doubles
    clip_odds: Doubles
    scores: Scores


def embedded(learned: Learned, steps: Steps) -> Singles:
    return learned.emitter.stream().advance(learned.inputs(steps.features), last=True)[1]


def learn_rejection(
    learned: Learned,
    training_set: TrainingSet,
    validation: Validation | None,
    base: RejectionModel | None = None,
) -> RejectionModel:
    per_activity = len(learned.chains[0].log_start)
    sample = training_set.varied_sample(min(_SAMPLE_STEPS, 1000 + 8 * training_set.labelled_steps))
    states = np.concatenate([even_states(steps, per_activity) for steps in sample])
    embeddings = np.concatenate([embedded(learned, steps) for steps in sample])
    embeddings, states = embeddings[states != UNLABELLED], states[states != UNLABELLED]
    clusters = [
        _cluster(
            embeddings[states == state] if state in states else embeddings[:1], training_set.rng
        )
        for state in range(per_activity * len(training_set.activities))
    ]
    prototypes, spread = (np.array(part, np.float32) for part in zip(*clusters, strict=True))

    activity = np.concatenate([run.steps.activity for run in training_set.runs])
    values = np.concatenate([run.steps.features.values for run in training_set.runs])
    hidden, drifting = hands_hidden(values), drift_m(values) > _STATIONARY_DRIFT_M
    rows = [activity == index for index in range(len(training_set.activities))]
    named = np.isin(training_set.activities, _AT_REST) & bool(len(learned.inputs.columns))
    needs_hands = named | np.array([hidden[own].sum() < 0.5 * own.sum() for own in rows])
    in_place = np.array([drifting[own].sum() < 0.3 * own.sum() for own in rows])
    stationary = named | (in_place & [hidden[own].sum() < 0.03 * own.sum() for own in rows])

    if base is not None:
        kept = np.where(np.isin(np.arange(len(base.spread)), states), PROTOTYPES // 2, PROTOTYPES)
        for state, count in enumerate(kept):
            prototypes[state, -count:] = base.prototypes[state, :count]
        spread[: len(base.spread)] = base.spread
        for index, (hands, still) in enumerate(zip(base.needs_hands, base.stationary, strict=True)):
            if not rows[index].any():
                needs_hands[index], stationary[index] = hands, still
        return replace(
            base,
            prototypes=prototypes,
            spread=spread,
            needs_hands=needs_hands,
            stationary=stationary,
        )
    odds = (validation.span_odds, validation.clip_odds) if validation else (RAW_ODDS, RAW_ODDS)
    rejection = RejectionModel(prototypes, spread, 0.0, needs_hands, stationary, *odds)
    margin = _MARGIN if len(learned.inputs.columns) else _EVIDENCE_MARGIN
    far = max(
        np.quantile(rejection.log_distances(embeddings), 0.9) + margin,
        np.log(_LEAST_DISTANCE * np.linalg.norm(embeddings.std(axis=0)) + 1e-6),
    )
    return replace(rejection, far=float(far) + (validation.leeway if validation else 0.0))


def _cluster(points: Singles, rng: np.random.Generator) -> tuple[Singles, float]:
    """Prototypes, and the spread about them."""
    exact = points.astype(float)
    centres = find_centres(exact, PROTOTYPES, rng)
    spread = float((exact - centres[nearest(exact, centres)]).std())
    return np.resize(centres, (PROTOTYPES, points.shape[1])).astype(np.float32), spread


def validate(
    pilot: Model, learned: Learned, recordings: Sequence[Recording], runs: Sequence[LabelledRun]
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
    leeway = max(float(np.quantile(distances, _HELD_OUT_FAMILIAR)) - pilot.rejection.far, 0.0)
    far = pilot.rejection.far + leeway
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
    span_odds, clip_odds = _fit_odds(np.vstack(spans)), _fit_odds(np.reshape(clips, (-1, 3)))
    return Validation(leeway, span_odds, clip_odds, score(decodings))


def _fit_odds(outcomes: Doubles) -> Doubles:
    """Platt scaling of rows (confidence, was right, weight), regularised towards the identity."""
    from scipy.optimize import minimize

    confidence, right, weight = outcomes.T
    design = np.column_stack([[log_odds(one) for one in confidence], np.ones(len(right))])
    stiffness = np.array([2.0, 0.5])

    def cost(odds: Doubles) -> float:
        z = design @ odds
        return float(weight @ (np.logaddexp(0, z) - right * z) + stiffness @ (odds - RAW_ODDS) ** 2)

    return np.asarray(minimize(cost, RAW_ODDS, bounds=[(0.05, 10), (-10, 10)]).x)
