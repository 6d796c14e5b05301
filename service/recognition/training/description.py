"""Checks that labelled recordings can be learned from, and describes them for the model file."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np

from capture.errors import InputError
from capture.skeleton.feature_stream import FeatureStream
from capture.skeleton.features import FLAT, STEP_S
from service.recognition.arrays import Singles
from service.recognition.dataset import UNLABELLED, Recording
from service.recognition.inputs import has_skeleton
from service.recognition.metadata import MAX_ACTIVITIES, FeatureSettings, Metadata, TrainingData
from service.recognition.model import Model
from service.recognition.training.examples import LabelledRun
from service.recognition.training.options import TrainingOptions

_Kind = Literal["3d", "2d", "none"]


def name_activities(recordings: Sequence[Recording], base: Model | None) -> tuple[str, ...]:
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


def count_steps(runs: Sequence[LabelledRun]) -> Counter[int]:
    """Count each activity's labelled steps."""
    steps = Counter(index for run in runs for index in run.steps.activity.tolist())
    del steps[UNLABELLED]
    return steps


def describe(
    recordings: Sequence[Recording],
    runs: Sequence[LabelledRun],
    activities: tuple[str, ...],
    options: TrainingOptions,
) -> Metadata:
    labels = [label for recording in recordings for label in recording.labels]
    examples, steps = Counter(label.activity for label in labels), count_steps(runs)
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
        if (kind := _kind(FeatureStream().update(one.track).values)) != skeleton:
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


def _kind(values: Singles) -> _Kind:
    flat = values[has_skeleton(values), FLAT]
    return "none" if not len(flat) else "2d" if flat.all() else "3d"


def _skeleton_kind(runs: Sequence[LabelledRun]) -> _Kind:
    labelled = [run.steps.features.values[run.steps.activity != UNLABELLED] for run in runs]
    if sum(has_skeleton(values).sum() for values in labelled) < count_steps(runs).total() / 2:
        return "none"
    example = {_kind(x): run.recording.name for x, run in zip(labelled, runs, strict=True)}
    if "2d" in example and "3d" in example:
        raise InputError(
            f"{example['2d']} is a 2D track and {example['3d']} is a 3D one. "
            "Train a model on each kind."
        )
    return "2d" if "2d" in example else "3d"
