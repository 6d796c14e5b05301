"""The classic methods: a left-right HMM for each gesture, and the bag of poses."""

import warnings
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

import hmm_core
from capture.skeleton import features as layout
from capture.skeleton import joints as body
from hmm_core.emissions.clusters import find_centres
from service.recognition.arrays import Indices, Singles
from service.recognition.dataset import UNLABELLED
from service.recognition.emitters import Mixtures, PoseBag, Symbols, nearest_matrix
from service.recognition.network import affine
from service.recognition.training.examples import Steps
from service.recognition.training.options import Progress, TrainingOptions
from service.recognition.training.training_set import Learned, TrainingSet

_STATES = 5
_ITERATIONS = 6
_MOST_VARIED_STEPS = 30_000
_COMPONENTS = 24
_SYMBOLS = 32
_STREAM_COMPONENTS = 4
_POSES = 128
_MOST_SUPPORT_STEPS = 15_000
_RESTART = -6.0


def learn_gaussian(
    training_set: TrainingSet, options: TrainingOptions, progress: Progress
) -> Learned:
    examples, inputs = _examples(training_set)
    projection = _stream_axes(training_set, inputs)
    projected = [affine(x, projection) for x in inputs]
    # With few examples, each Gaussian borrows its breadth from all the motion that was seen.
    variance = np.concatenate(projected).var(axis=0, dtype=float) + 1e-6
    priors = hmm_core.Priors(counts=1.0, variance_frames=20.0, variance=variance)
    models = _fit_each(
        training_set,
        examples,
        projected,
        options.states or _STATES,
        progress,
        emissions="diagonal",
        components=3,
        priors=priors,
    )
    weights, means, variances = (
        np.concatenate([getattr(model.emissions, name) for model in models])
        for name in ("weights", "means", "covariances")
    )
    emitter = Mixtures(projection, 0.15, hmm_core.GaussianMixture(weights, means, variances))
    return Learned(
        training_set.inputs, emitter, [_repeatable(model.chain) for model in models], False
    )


def learn_discrete(
    training_set: TrainingSet, options: TrainingOptions, progress: Progress
) -> Learned:
    examples, inputs = _examples(training_set)
    projection = _stream_axes(training_set, inputs)
    projected = [affine(x, projection) for x in inputs]
    streams = np.arange(projection.shape[1]).reshape(-1, _STREAM_COMPONENTS).tolist()
    symbols = options.codebook or _SYMBOLS
    quantizer = hmm_core.Quantizer.fit(
        np.concatenate(projected), symbols, streams, training_set.rng
    )
    codes, priors = [quantizer.encode(x) for x in projected], hmm_core.Priors(counts=2.0)
    models = _fit_each(
        training_set,
        examples,
        codes,
        options.states or _STATES,
        progress,
        emissions="discrete",
        n_symbols=symbols,
        priors=priors,
    )
    tables = [cast(hmm_core.Discrete, model.emissions).probabilities for model in models]
    emitter = Symbols(projection, 0.2, quantizer, hmm_core.Discrete(np.concatenate(tables, axis=1)))
    return Learned(
        training_set.inputs, emitter, [_repeatable(model.chain) for model in models], False
    )


def learn_pose_bag(
    training_set: TrainingSet, options: TrainingOptions, progress: Progress
) -> Learned:
    from sklearn.svm import LinearSVC

    progress(0.0, "Finding typical poses")
    examples, inputs = _examples(training_set)
    projection = _principal_axes(inputs, _motion_columns(training_set), _COMPONENTS)
    poses = affine(np.concatenate(inputs), projection).astype(float)
    centres = find_centres(poses, options.codebook or _POSES, training_set.rng)
    nearest = nearest_matrix(centres.astype(np.float32))
    codebook = projection @ nearest[:-1]
    codebook[-1] += nearest[-1]

    progress(0.3, "Training the support-vector machine")
    machine = np.zeros((2 * codebook.shape[1] + 1, len(training_set.activities)), np.float32)
    bag = PoseBag(codebook, machine)
    histograms = np.concatenate([bag.stream().advance(x, last=True)[1] for x in inputs])
    activity = np.concatenate([steps.activity for steps in examples])
    rows = training_set.rng.permutation(np.flatnonzero(activity != UNLABELLED))
    firsts = rows[np.unique(activity[rows], return_index=True)[1]]
    rows = np.union1d(rows[:_MOST_SUPPORT_STEPS], firsts)
    with warnings.catch_warnings(action="ignore"):  # a loose optimum classifies as well
        svm = LinearSVC(
            C=0.1, dual=True, tol=0.01, random_state=int(training_set.rng.integers(2**31))
        )
        svm.fit(histograms[rows], activity[rows])
    weights = np.vstack([svm.coef_.T, svm.intercept_])
    machine[:, svm.classes_] = 1.2 * (
        np.hstack([-weights, weights]) if len(svm.coef_) == 1 else weights
    )
    return Learned(
        training_set.inputs, bag, [hmm_core.Chain.ordered(1)] * len(training_set.activities), True
    )


def _examples(training_set: TrainingSet) -> tuple[list[Steps], list[Singles]]:
    """Return the recorded examples, and augmented copies of them."""
    varied = min(20 * training_set.labelled_steps, _MOST_VARIED_STEPS) * min(
        training_set.effort, 1.0
    )
    examples = [run.steps for run in training_set.runs] + training_set.varied_sample(int(varied))
    return examples, [training_set.inputs(steps.features) for steps in examples]


def _fit_each(
    training_set: TrainingSet,
    examples: Sequence[Steps],
    observations: Sequence[NDArray[Any]],
    states: int,
    progress: Progress,
    **kind: Any,
) -> list["hmm_core.HMM"]:
    """Fit a left-right HMM to each activity's examples, by Baum-Welch."""
    gestures: list[list[NDArray[Any]]] = [[] for _ in training_set.activities]
    for steps, observed in zip(examples, observations, strict=True):
        for activity, rows in steps.segments():
            # A gesture too quick to visit every state is slowed down.
            gestures[activity].append(observed[rows].repeat(-(-states // len(observed[rows])), 0))
    models = []
    for index, name in enumerate(training_set.activities):
        progress(index / len(gestures), f"Fitting {name}")
        fitted = hmm_core.fit(
            gestures[index],
            hmm_core.Chain.left_right(states, 0.7),
            restarts=1,
            seed=training_set.rng,
            iterations=_ITERATIONS,
            tolerance=None,
            **kind,
        )
        models.append(fitted.model)
    return models


def _repeatable(chain: "hmm_core.Chain") -> "hmm_core.Chain":
    """Let a gesture follow itself, so that two repeats are one span."""
    moves = chain.log_transitions.copy()
    if len(moves) > 1:
        moves[-1, 0] = chain.log_end[-1]
    np.fill_diagonal(moves, np.maximum(moves.diagonal(), _RESTART))
    return hmm_core.Chain(chain.log_start, moves, chain.log_end)


def _motion_columns(training_set: TrainingSet) -> Indices:
    """The inputs that say what the body does, and any evidence."""
    space = training_set.inputs
    wanted = np.r_[
        layout.DIRECTIONS, layout.VELOCITIES, layout.TRAVEL, layout.SPEEDS, layout.DISTANCES
    ]
    evidence = len(space.columns) + np.arange(len(space.evidence_names))
    return np.concatenate([np.flatnonzero(np.isin(space.columns, wanted)), evidence])


def _stream_axes(training_set: TrainingSet, inputs: Sequence[Singles]) -> Singles:
    """A few principal axes for each stream: the posture and the motion of each part of the body."""
    space = training_set.inputs
    parts = (
        [body.LEFT_ELBOW, body.LEFT_WRIST],
        [body.RIGHT_ELBOW, body.RIGHT_WRIST],
        [body.HEAD, body.LEFT_SHOULDER, body.RIGHT_SHOULDER],
        [body.LEFT_KNEE, body.RIGHT_KNEE, body.LEFT_ANKLE, body.RIGHT_ANKLE],
    )
    groups = [
        np.r_[block].reshape(-1, 3)[joints]
        for block in (layout.POSITIONS, layout.VELOCITIES)
        for joints in parts
    ] + [np.r_[layout.TRAVEL], np.r_[layout.DISTANCES]]
    streams = [np.flatnonzero(np.isin(space.columns, group)) for group in groups]
    evidence = len(space.columns) + np.arange(len(space.evidence_names))
    streams += np.array_split(evidence, min(1 + len(evidence) // _STREAM_COMPONENTS, 16))
    return np.hstack(
        [_principal_axes(inputs, own, _STREAM_COMPONENTS) for own in streams if len(own)]
    )


def _principal_axes(inputs: Sequence[Singles], columns: Indices, count: int) -> Singles:
    """`[D + 1, count]`, for `affine`. Where there are fewer columns, the last axes are zero."""
    values = np.concatenate([x[:, columns] for x in inputs])
    _, vectors = np.linalg.eigh(np.atleast_2d(np.cov(values.T)))
    axes = vectors[:, ::-1][:, :count]
    projection = np.zeros((inputs[0].shape[1] + 1, count), np.float32)
    projection[columns, : axes.shape[1]] = axes
    return projection
