"""Goals and objects on CAD-120

124 videos of four people, with ten goals and ten activities (Koppula, Gupta and Saxena 2013; boxes
and object states by Zhuo et al. 2019). Each subject in turn is left out of training, and scored by
the code that serves: online, at most 2 s behind, with no segment boundaries given. `unknown` counts
as wrong. Goals change no activity, so the frames are those of the plain model.

**The input is annotated boxes, not this project's camera or tracking.** Koppula et al. report 63.4%
of frames and 75.0% of goals from their own tracking, which is a harder task, so the figures do not
compare like for like. `harness/cad120_tracks.py` turns the boxes of the head, the hands and all
objects, used or not, into causal evidence. Annotated states are training targets only: an
`object_state` is what is held and whether the microwave is open, for most of a labelled segment.

Settings were chosen on the scores of s1 and s3, whose figures may therefore flatter. No score on
s4 or s5 informed any. Training takes no options.
"""

import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.page import table
from benchmarks.recognition_sets import trained
from harness.cad120_tracks import FOLDER, KINDS, SUBJECTS, convert, kind_of
from service.pipeline.goal_evaluation import score_goals
from service.recognition.dataset import Recording, load_recordings
from service.recognition.metrics import Decoding, score
from service.recognition.model import Model
from service.recognition.recognizer import recognize
from service.recognition.training import TrainingOptions

COLUMNS = {
    "accuracy": "frames",
    "goal_at_end": "goal at the end",
    "goal_at_half": "goal half way",
    "goal_events": "goal event",
    "goal_time": "time published with the right goal",
    "object_state": "object state",
}
WHOLE = "The whole model"
Figures = dict[str, float]


@cache
def videos() -> dict[str, list[Recording]]:
    with tempfile.TemporaryDirectory() as folder:
        recordings = load_recordings(Path(folder), convert(Path(folder)))
    return {s: [one for one in recordings if one.labels[0].subject == s] for s in SUBJECTS}


def others(subject: str) -> list[Recording]:
    return [one for other in SUBJECTS if other != subject for one in videos()[other]]


@cache
def model_without(subject: str) -> Model:
    return trained(f"CAD-120 without {subject}", others(subject), TrainingOptions())


def by_objects_present(kept: Sequence[Recording], tested: Sequence[Recording]) -> Figures:
    def counts(recording: Recording) -> list[int]:
        with np.load(FOLDER / f"{recording.name}.npz") as video:
            kinds = [kind_of(name) for name in video["box_names"]]
        return [kinds.count(kind) for kind in (*KINDS, "microwave")]

    def examples(recordings: Sequence[Recording]) -> tuple[list[list[int]], list[str | None]]:
        return [counts(one) for one in recordings], [one.labels[0].goal for one in recordings]

    right = LogisticRegression(max_iter=1000).fit(*examples(kept)).score(*examples(tested))
    return {"goal_at_end": right, "goal_at_half": right}


def hold_out(subject: str) -> dict[str, Figures]:
    model, tested = model_without(subject), videos()[subject]
    decodings = [Decoding(x.name, x.labels, recognize(model, x.track), x.track.t) for x in tested]
    frames = score(decodings)
    return {
        WHOLE: score_goals([(model, tested)])
        | {"accuracy": frames.accuracy, "seconds": frames.seconds},
        "Baseline: logistic regression on which objects are present": by_objects_present(
            others(subject), tested
        ),
    }


def measure() -> str:
    folds = {subject: hold_out(subject) for subject in SUBJECTS}

    def row(title: str, variant: str, subjects: Sequence[str]) -> list[str]:
        cells = [title]
        for column in COLUMNS:
            values = [folds[subject][variant].get(column) for subject in subjects]
            by_time = column in ("accuracy", "goal_time", "object_state")
            weights = [folds[subject][WHOLE]["seconds"] if by_time else 1 for subject in subjects]
            cells.append(
                "" if None in values else f"{100 * np.average(values, weights=weights):.1f}"
            )
        return cells

    subjects = [row("**all four**", WHOLE, SUBJECTS), row("s4 and s5", WHOLE, SUBJECTS[2:])]
    subjects += [row(subject, WHOLE, [subject]) for subject in SUBJECTS]
    variants = [row(variant, variant, SUBJECTS) for variant in folds[SUBJECTS[0]]]
    return "\n\n".join(
        [
            "Per cent right, from annotated boxes. Each subject has 31 videos.",
            table(["left out", *COLUMNS.values()], subjects),
            "Beside a baseline, over all four.",
            table(["model", *COLUMNS.values()], variants),
        ]
    )
