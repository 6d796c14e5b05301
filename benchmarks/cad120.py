"""Goals and objects on CAD-120

124 videos of four people, with ten goals and ten activities (Koppula, Gupta and Saxena 2013; boxes
and object states by Zhuo et al. 2019). Each subject in turn is left out of `workface train` and
scored by `workface evaluate`: online, at most 2 s behind, with no segment boundaries given.
`unknown` counts as wrong. The targets are 82% of frames, 90% of goals at the end and 70% half way.

**The input is annotated boxes, not this project's camera or tracking.** Koppula et al. report 63.4%
of frames and 75.0% of goals from their own tracking, which is a harder task, so the figures do not
compare like for like. `harness/cad120_tracks.py` turns the boxes of the head, the hands and all
objects, used or not, into causal evidence. Annotated states are training targets only: an
`object_state` is what is held and whether the microwave is open, for most of a labelled segment.

The evidence and the goal level's settings were chosen by training on s1 and testing on s3, and the
reverse. Those two subjects' figures may therefore flatter. No score on s4 or s5 informed any
setting. Training takes no options.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from benchmarks.page import table
from harness.cad120_tracks import FOLDER, KINDS, SUBJECTS, convert, kind_of
from service.pipeline.goal_evaluation import score_goals
from service.recognition.dataset import Recording, load_recordings
from service.recognition.goals.executions import find_executions
from service.recognition.metrics import Decoding, score
from service.recognition.model import Model, load_model
from service.recognition.recognizer import recognize
from service.recognition.training.goal_level import add_goals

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


def workface(*arguments: object) -> str:
    command = [sys.executable, "-m", "service", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def relabelled(recordings: Sequence[Recording], **columns: str | None) -> list[Recording]:
    return [
        replace(one, labels=tuple(replace(label, **columns) for label in one.labels))
        for one in recordings
    ]


def scored(model: Model, tested: Sequence[Recording], goals: bool = True) -> Figures:
    figures = score_goals([(model, tested)]) if goals else {}
    decodings = [Decoding(x.name, x.labels, recognize(model, x.track), x.track.t) for x in tested]
    return figures | {"accuracy": score(decodings).accuracy}


def blind_to_goals(model: Model) -> Model:
    head = model.goal_arrays["network/head"].copy()
    head[:, len(model.goals.metadata.object_states) :] = 0
    return replace(model, goal_arrays=model.goal_arrays | {"network/head": head})


def without_second_opinion(model: Model) -> Model:
    twin = replace(model)
    vars(twin)["goals"] = replace(model.goals, second_opinion=False)
    return twin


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
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        header, *rows = convert(folder).read_text().splitlines()
        files = {"kept": folder / "kept.csv", "tested": folder / "tested.csv"}
        for part, file in files.items():
            chosen = [row for row in rows if (row.split(",")[1] == subject) == (part == "tested")]
            file.write_text("\n".join([header, *chosen]))
        kept, tested = (load_recordings(folder, file) for file in files.values())
        (folder / "out").mkdir()
        path = folder / "out" / "model.npz"
        workface("train", folder, "--labels", files["kept"], "-o", path)
        options = "--labels", files["tested"], "--model", path, "--format", "json"
        report, model = json.loads(workface("evaluate", folder, *options)), load_model(path)

    assert len(find_executions(tested)) == len(tested), "each video must be scored as one goal"

    def learned_with(**columns: str | None) -> Model:
        with threadpool_limits(1):
            return add_goals(model, relabelled(kept, **columns), lambda share, text: None)

    plain = replace(model, metadata=model.metadata.model_copy(update={"goals": None}))
    seconds = sum(label.end_s - label.start_s for one in tested for label in one.labels)
    return {
        WHOLE: report["goals"] | {"accuracy": report["accuracy"], "seconds": seconds},
        "Object states found by EM, without their labels": scored(
            learned_with(object_state=None), tested
        ),
        "No object chain": scored(learned_with(object_state="any"), tested),
        "No goal level: one goal for all": scored(learned_with(goal="any"), tested, goals=False),
        "No second opinion from the step network": scored(without_second_opinion(model), tested),
        "None of these: the plain model, with its durations": scored(plain, tested),
        "Goals from activities and object states alone": scored(blind_to_goals(model), tested),
        "Baseline: logistic regression on which objects are present": by_objects_present(
            kept, tested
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
            "What each part adds, over all four. Every row shares its fold's activity network, "
            "which reads the same evidence as the object chain does.",
            table(["model", *COLUMNS.values()], variants),
        ]
    )
