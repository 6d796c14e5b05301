"""Learns a model's doubt: what is familiar, what needs hands, and what its confidence is worth."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from service.recognition.arrays import Doubles, Singles
from service.recognition.classification import classify_clip
from service.recognition.dataset import UNKNOWN, UNLABELLED, Recording, trimmed_clips
from service.recognition.doubt import RAW_ODDS, Doubt, log_odds
from service.recognition.examples import Run, Steps
from service.recognition.lesson import Learned, Lesson, even_states
from service.recognition.metrics import overlaps
from service.recognition.model import Model
from service.recognition.recognizer import recognize
from service.recognition.scoring import drift_m, hands_hidden

PROTOTYPES = 6
_SAMPLE_STEPS = 30_000
_FAMILIAR_SHARE = 0.98
_UNTESTED_MARGIN = 0.1
_STATIONARY_DRIFT_M = 0.25
_MOST_CLIPS = 500


@dataclass(frozen=True)
class Trial:
    """What a pilot model did on labels that it had not learned from."""

    margin: float
    """How much further from the prototypes they lay than its own examples did."""
    span_odds: Doubles
    clip_odds: Doubles
    seconds: dict[str, float]
    right_seconds: dict[str, float]


def embedded(learned: Learned, steps: Steps) -> Singles:
    return learned.emitter.stream().advance(learned.inputs(steps.features), last=True)[1]


def learn_doubt(
    learned: Learned,
    lesson: Lesson,
    always_need_hands: Sequence[str],
    trial: Trial | None,
    base: Doubt | None = None,
) -> Doubt:
    per_activity = len(learned.chains[0].log_start)
    sample = lesson.varied_sample(min(_SAMPLE_STEPS, 1000 + 8 * lesson.labelled_steps))
    states = np.concatenate([even_states(steps, per_activity) for steps in sample])
    embeddings = np.concatenate([embedded(learned, steps) for steps in sample])
    embeddings, states = embeddings[states != UNLABELLED], states[states != UNLABELLED]
    clusters = [
        _cluster(embeddings[states == state] if state in states else embeddings[:1], lesson.rng)
        for state in range(per_activity * len(lesson.activities))
    ]
    prototypes, spread = (np.array(part, np.float32) for part in zip(*clusters, strict=True))

    activity = np.concatenate([run.steps.activity for run in lesson.runs])
    values = np.concatenate([run.steps.features.values for run in lesson.runs])
    hidden, drifting = hands_hidden(values), drift_m(values) > _STATIONARY_DRIFT_M
    rows = [activity == index for index in range(len(lesson.activities))]
    named = np.isin(lesson.activities, always_need_hands) & bool(len(learned.inputs.columns))
    needs_hands = named | np.array([hidden[own].sum() < 0.3 * own.sum() for own in rows])
    stationary = named | np.array([drifting[own].sum() < 0.3 * own.sum() for own in rows])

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
    odds = (trial.span_odds, trial.clip_odds) if trial else (RAW_ODDS, RAW_ODDS)
    doubt = Doubt(prototypes, spread, 0.0, needs_hands, stationary, *odds)
    familiar = float(np.quantile(doubt.log_distances(embeddings), _FAMILIAR_SHARE))
    return replace(doubt, far=familiar + (trial.margin if trial else _UNTESTED_MARGIN))


def _cluster(points: Singles, rng: np.random.Generator) -> tuple[Singles, float]:
    """Centres, the most used first, and the spread about them."""
    from scipy.cluster.vq import kmeans2

    start = points[rng.choice(len(points), PROTOTYPES, replace=len(points) < PROTOTYPES)]
    with warnings.catch_warnings(action="ignore"):  # an empty cluster just keeps its centre
        centres, nearest = kmeans2(points, start, iter=5, minit="matrix")
    order = np.argsort(-np.bincount(nearest, minlength=PROTOTYPES), kind="stable")
    return centres[order], float((points - centres[nearest]).std())


def try_out(
    pilot: Model, learned: Learned, recordings: Sequence[Recording], runs: Sequence[Run]
) -> Trial:
    """`pilot` has the doubt of a model that was never tried out."""
    distances = np.concatenate(
        [
            pilot.doubt.log_distances(embedded(learned, run.steps))[run.steps.label != UNLABELLED]
            for run in runs
        ]
    )
    familiar = pilot.doubt.far - _UNTESTED_MARGIN
    margin = max(float(np.quantile(distances, _FAMILIAR_SHARE)) - familiar, 0.0)
    raw = replace(pilot.doubt, far=familiar + margin, span_odds=RAW_ODDS, clip_odds=RAW_ODDS)
    pilot = replace(pilot, doubt=raw)

    seconds, right = (dict.fromkeys(pilot.activities, 0.0) for _ in range(2))
    spans = []
    for recording in recordings:
        for span, label, shared_s in overlaps(recognize(pilot, recording.track), recording.labels):
            correct = span.activity == label.activity
            seconds[label.activity] += shared_s
            right[label.activity] += shared_s * correct
            if span.activity != UNKNOWN:
                spans.append((span.confidence, correct, min(shared_s, 5.0)))
    clips = []
    examples = trimmed_clips(recordings)
    for clip in examples[:: 1 + len(examples) // _MOST_CLIPS]:
        activity, confidence = classify_clip(pilot, clip.track)
        if activity != UNKNOWN:
            clips.append((confidence, activity == clip.labels[0].activity, 1.0))
    return Trial(margin, _fit_odds(spans), _fit_odds(clips), seconds, right)


def _fit_odds(outcomes: Sequence[tuple[float, bool, float]]) -> Doubles:
    """Platt scaling of (confidence, was right, weight), drawn towards leaving it as it is."""
    from scipy.optimize import minimize

    if not outcomes:
        return RAW_ODDS
    _, right, weight = np.array(outcomes, float).T
    design = np.array([(log_odds(confidence), 1.0) for confidence, _, _ in outcomes])
    stiffness = np.array([2.0, 0.5])

    def cost(odds: Doubles) -> float:
        z = design @ odds
        return float(weight @ (np.logaddexp(0, z) - right * z) + stiffness @ (odds - RAW_ODDS) ** 2)

    return np.asarray(minimize(cost, RAW_ODDS, bounds=[(0.05, 10), (-10, 10)]).x)
