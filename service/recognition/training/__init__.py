"""Trains a model from labelled recordings.

A pilot model first learns from three quarters of the labels. How it does on the rest sets the
final model's confidence and its threshold for `unknown`. The final model learns from everything,
and then from its own reading of any long stretches that have no labels.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from capture.errors import InputError
from service.recognition.dataset import Recording
from service.recognition.inputs import ALL_COLUMNS, InputSpace
from service.recognition.metadata import HeldOutCheck
from service.recognition.model import Model
from service.recognition.training.adaptation import adapt
from service.recognition.training.calibration import Validation, learn_rejection, validate
from service.recognition.training.classic import learn_discrete, learn_gaussian, learn_pose_bag
from service.recognition.training.description import count_steps, describe, name_activities
from service.recognition.training.examples import sided_activities, unbroken_runs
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
    activities = name_activities(recordings, options.base)
    runs = unbroken_runs(recordings, activities)
    metadata = describe(recordings, runs, activities, options)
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
        if held_runs and count_steps(kept_runs).keys() == count_steps(runs).keys():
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


def _check(validation: Validation) -> HeldOutCheck:
    return HeldOutCheck(
        split=validation.split,
        seconds=round(validation.scores.seconds, 1),
        accuracy=round(validation.scores.accuracy, 3),
        recall={name: round(recall, 3) for name, recall in validation.scores.recall.items()},
    )
