"""Trains a model from labelled recordings.

A pilot model first learns from three quarters of the labels. How it does on the rest sets the
final model's confidence and its threshold for `unknown`. The final model learns from everything,
and then from its own reading of any long stretches that have no labels.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from capture.errors import InputError
from capture.skeleton.features import FLAT, STEP_S
from service.recognition.dataset import UNLABELLED, Recording
from service.recognition.inputs import ALL_COLUMNS, InputSpace, has_skeleton
from service.recognition.metadata import (
    MAX_ACTIVITIES,
    FeatureSettings,
    HeldOutCheck,
    Metadata,
    TrainingData,
)
from service.recognition.model import Model
from service.recognition.training.adaptation import adapt
from service.recognition.training.calibration import Validation, learn_rejection, validate
from service.recognition.training.classic import learn_discrete, learn_gaussian, learn_pose_bag
from service.recognition.training.examples import LabelledRun, sided_activities, unbroken_runs
from service.recognition.training.goal_level import add_goals, keep_goals
from service.recognition.training.hybrid import learn_hybrid
from service.recognition.training.options import Progress, part_of
from service.recognition.training.options import TrainingOptions as TrainingOptions
from service.recognition.training.self_training import pseudo_labelled, unlabelled_stretches
from service.recognition.training.splits import hold_out
from service.recognition.training.structure import build_hmm
from service.recognition.training.training_set import Learned, TrainingSet

_PILOT_SHARE = 0.3
_LEAST_PILOT_EFFORT = 0.3
"""With less, the pilot is too poor to say anything about the final model."""
_CLASSIC = {"bag-of-poses": learn_pose_bag, "discrete": learn_discrete, "gaussian": learn_gaussian}


def train(
    recordings: Sequence[Recording],
    options: TrainingOptions | None = None,
    progress: Progress = lambda share, text: None,
) -> Model:
    """Train a model. The same recordings and options give the same model."""
    options = options or TrainingOptions()
    has_goals = any(label.goal for recording in recordings for label in recording.labels)
    # The matrices are too small to gain from threads, and their number would change the sums.
    with threadpool_limits(1):
        model = _train(recordings, options, part_of(progress, 0, 0.6 if has_goals else 1))
        if has_goals:
            model = add_goals(model, recordings, part_of(progress, 0.6, 1))
        elif options.base is not None:
            model = keep_goals(model, options.base)
    progress(1.0, "Done")
    return model


def _train(recordings: Sequence[Recording], options: TrainingOptions, progress: Progress) -> Model:
    progress(0.0, "Reading the labels")
    activities = _activities(recordings, options.base)
    runs = unbroken_runs(recordings, activities)
    metadata = _metadata(recordings, runs, activities, options)
    if metadata.features.skeleton != "3d":
        options = replace(options, pretrained=None)
    if options.base is not None:
        inputs = options.base.inputs
    else:
        columns = ALL_COLUMNS[:0] if metadata.features.skeleton == "none" else ALL_COLUMNS
        examples = [run.steps.features for run in runs]
        inputs = InputSpace.fit(examples, columns, metadata.features.evidence)
    rng = np.random.default_rng(options.seed)
    sided = sided_activities(runs, activities)
    training_set = TrainingSet(
        runs, activities, sided, inputs, rng, options.effort, options.variation
    )

    people = metadata.trained_on.subjects

    def assemble(
        learned: Learned,
        learned_from: TrainingSet,
        labelled: Sequence[Recording],
        validation: Validation | None,
    ) -> Model:
        base = options.base.rejection if options.base else None
        rejection = learn_rejection(learned, learned_from, validation, people, base)
        hmm = build_hmm(learned, labelled, activities, options)
        described = metadata.model_copy(update={"retained": learned.retained})
        parts = learned.inputs, learned.emitter, hmm, rejection
        return Model(described, *parts, appearance=learned.appearance)

    pilot = validation = None
    if split := hold_out(recordings):
        kind, kept, held = split
        kept_runs, held_runs = unbroken_runs(kept, activities), unbroken_runs(held, activities)
        if held_runs and _steps(kept_runs).keys() == _steps(runs).keys():
            first = replace(training_set, runs=kept_runs, effort=_pilot_effort(options))
            pilot = _learn(first, options, part_of(progress, 0.02, 0.27), None)
            progress(0.27, "Checking on labels that were kept back")
            validation = validate(assemble(pilot, first, kept, None), pilot, kind, held, held_runs)
            metadata = metadata.model_copy(update={"held_out": _check(validation)})
    unlabelled = unlabelled_stretches(recordings, options)
    taught = 0.6 if unlabelled else 0.97
    learned = _learn(
        training_set, options, part_of(progress, 0.3 if validation else 0.02, taught), pilot
    )
    progress(taught, "Learning what is familiar")
    model = assemble(learned, training_set, recordings, validation)
    if not (guessed := pseudo_labelled(model, unlabelled)):
        return model
    seconds = sum(label.end_s - label.start_s for one in guessed for label in one.labels)
    data = metadata.trained_on.model_copy(update={"self_labelled_s": round(seconds)})
    metadata = metadata.model_copy(update={"trained_on": data})
    enlarged = replace(training_set, runs=[*runs, *unbroken_runs(guessed, activities)])
    learned = _learn(enlarged, options, part_of(progress, taught, 0.97), learned)
    return assemble(learned, training_set, [*recordings, *guessed], validation)


def _pilot_effort(options: TrainingOptions) -> float:
    if options.method != "hybrid":
        return options.effort
    return min(options.effort, max(_PILOT_SHARE * options.effort, _LEAST_PILOT_EFFORT))


def _learn(
    training_set: TrainingSet, options: TrainingOptions, progress: Progress, pilot: Learned | None
) -> Learned:
    if options.base is not None:
        if options.method != "hybrid":
            raise InputError("Only the hybrid method adapts a model. Leave out --method or --from.")
        return adapt(options.base, training_set, progress)
    if options.method == "hybrid":
        return learn_hybrid(training_set, options, progress, pilot)
    return _CLASSIC[options.method](training_set, options, progress)


def _activities(recordings: Sequence[Recording], base: Model | None) -> tuple[str, ...]:
    known = base.activities if base else ()
    labelled = {label.activity for recording in recordings for label in recording.labels}
    activities = (*known, *sorted(labelled.difference(known)))
    if not labelled or len(activities) < 2:
        raise InputError(
            "A model needs at least two activities to tell apart. Label another one, name a class "
            "for the unlabelled time with --background, or add to a model with --from."
        )
    spelled = {name.casefold(): name for name in known}
    for name in activities[len(known) :]:
        if name.casefold() in spelled:
            raise InputError(
                f"The labels have {name!r} where the model has {spelled[name.casefold()]!r}. "
                "Spell it as the model does, or give it a different name."
            )
    if len(activities) > MAX_ACTIVITIES:
        raise InputError(
            f"The labels name {len(activities):,} activities, and a model holds at most "
            f"{MAX_ACTIVITIES}. Check the `activity` column, or merge some."
        )
    return activities


def _steps(runs: Sequence[LabelledRun]) -> Counter[int]:
    """Count each activity's labelled steps."""
    steps = Counter(index for run in runs for index in run.steps.activity.tolist())
    del steps[UNLABELLED]
    return steps


def _metadata(
    recordings: Sequence[Recording],
    runs: Sequence[LabelledRun],
    activities: tuple[str, ...],
    options: TrainingOptions,
) -> Metadata:
    labels = [label for recording in recordings for label in recording.labels]
    examples, steps = Counter(label.activity for label in labels), _steps(runs)
    for index, name in enumerate(activities):
        if examples[name] and not steps[index]:
            raise InputError(
                f"The worker is not in sight during any label of {name!r}, so there is nothing to "
                "learn it from. Check those rows' times, or delete them."
            )
    features = FeatureSettings(skeleton=_skeleton_kind(runs), evidence=_known_evidence(recordings))
    before = TrainingData(sequences=0, subjects=0, seconds={}, examples={}, fingerprints=(), seed=0)
    if options.base is not None:
        base = options.base.metadata
        if features.skeleton != base.features.skeleton:
            raise InputError(
                f"These tracks' skeletons ({features.skeleton}) are not of the kind that the model "
                f"was trained on ({base.features.skeleton}). Train without --from."
            )
        features, before = base.features, base.trained_on
    _check_unlabelled(options.unlabelled, features.skeleton)
    tracks = [*recordings, *options.unlabelled]
    trained_on = TrainingData(
        sequences=before.sequences + len(recordings),
        subjects=before.subjects + len({label.subject for label in labels} - {None}),
        seconds={
            name: round(before.seconds.get(name, 0) + steps[index] * STEP_S, 1)
            for index, name in enumerate(activities)
        },
        examples={name: before.examples.get(name, 0) + examples[name] for name in activities},
        fingerprints=(*before.fingerprints, *(one.fingerprint for one in tracks)),
        seed=options.seed,
        adapted=options.base is not None,
    )
    return Metadata(
        method=options.method, activities=activities, features=features, trained_on=trained_on
    )


def _check_unlabelled(recordings: Sequence[Recording], skeleton: str) -> None:
    for one in recordings if skeleton != "none" else ():
        depths = np.abs(one.track.joints[..., 2])
        kind = "3d" if (depths > 0).any() else "2d" if (depths == 0).any() else "none"
        if kind != skeleton:
            raise InputError(
                f"The skeleton of the unlabelled track {one.name} ({kind}) is not of the labelled "
                f"ones' kind ({skeleton}). Move it out of that folder."
            )


def _known_evidence(recordings: Sequence[Recording]) -> tuple[str, ...]:
    """Name the evidence columns that ever hold a value. Others would only disturb the model."""
    names = [
        name
        for track in (recording.track for recording in recordings)
        if track.evidence is not None
        for name, column in zip(track.evidence_names, track.evidence.T, strict=True)
        if not np.isnan(column).all()
    ]
    return tuple(dict.fromkeys(names))


def _skeleton_kind(runs: Sequence[LabelledRun]) -> Literal["3d", "2d", "none"]:
    example: dict[bool, str] = {}
    with_skeleton = 0
    for run in runs:
        values = run.steps.features.values[run.steps.activity != UNLABELLED]
        flat = values[has_skeleton(values), FLAT]
        with_skeleton += len(flat)
        if len(flat):
            example[bool(flat.all())] = run.recording.name
    if with_skeleton < _steps(runs).total() / 2:
        return "none"
    if len(example) == 2:
        raise InputError(
            f"{example[True]} is a 2D track and {example[False]} is a 3D one. "
            "Train a model on each kind."
        )
    return "2d" if True in example else "3d"


def _check(validation: Validation) -> HeldOutCheck:
    return HeldOutCheck(
        split=validation.split,
        seconds=round(validation.scores.seconds, 1),
        accuracy=round(validation.scores.accuracy, 3),
        recall={name: round(recall, 3) for name, recall in validation.scores.recall.items()},
    )
