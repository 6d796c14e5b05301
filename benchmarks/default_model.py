"""The default model on simulated trials and on recorded people that it was not trained on

Simulated trials have seeds on which nothing was trained or tuned. Each is written to a
`.bag` at 15 fps and read back through the SDK, the networks, the tracker and the recogniser,
at most 2 s behind. Two workers at 3.2 to 5.8 m face any way, under a camera 1.3 to 3 m high.
Recall is by time. `unknown`, and time when a worker is not tracked, count as wrong. The wider
scripts add carts, ladders, long tools, slow walks, talk and phones.

The scripts come from the generator that wrote most of the training data, so they measure how well
capture's errors are overcome, not how well real trades are covered: [real footage](footage.md)
measures that. Simulated workers hold no tools, so in pictures their work often looks like rest.
CMU's `idle` and `tool_work` are other trials of two people who are in training.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.page import DATA, table
from capture.runtime.job import CaptureJob
from capture.runtime.observe import observe
from capture.settings import CameraSettings, PoseSettings
from capture.simulator.crews import ALL_TASKS
from capture.simulator.recording import write_recording
from capture.simulator.scene import Scene
from capture.skeleton.tracks import Track
from service.default_model import DEFAULT_MODEL, public, trials
from service.domain.site_file import load_site
from service.recognition.dataset import UNKNOWN, Recording
from service.recognition.labels import Label
from service.recognition.model import Model, load_model
from service.recognition.recognizer import Span, recognize

FIRST_SEED = 1_000_000
TRIALS = {"whole": 12, "barrier": 1, "video": 1}
TRIAL_S, FPS, STEP_S = 60.0, 15, 0.1
WIDER_SEEDS = range(3_000_000, 3_000_004)


class Step(NamedTuple):
    true: str
    found: str


Steps = list[Step]


def capture(path: Path) -> list[Track]:
    job = CaptureJob(CameraSettings(source=str(path)), PoseSettings(threads=1))
    return list(trials.captured_tracks(observe(job)).values())


def from_bag(scene: Scene) -> list[Track]:
    with TemporaryDirectory() as folder:
        bag = Path(folder, "trial.bag")
        write_recording(scene, bag)
        return capture(bag)


def paired(labels: Iterable[Label], spans: Sequence[Span]) -> Iterator[Step]:
    for label in labels:
        for t in np.arange(label.start_s + STEP_S / 2, label.end_s, STEP_S):
            found = (span.activity for span in spans if span.start_s <= t < span.end_s)
            yield Step(label.activity, next(found, UNKNOWN))


def through_bags(model: Model, scenes: Iterable[Scene]) -> Steps:
    steps: Steps = []
    for scene in scenes:
        tracks = from_bag(scene)
        for motion in scene.motions:
            own = [track for track in tracks if trials.identify(track, scene)[0] is motion]
            spans = [span for track in own for span in recognize(model, track)]
            steps += paired(trials.labels_of(motion, ""), spans)
    return steps


def as_tracks(model: Model, recordings: Iterable[Recording]) -> Steps:
    return [step for x in recordings for step in paired(x.labels, recognize(model, x.track))]


def recall_table(activities: Sequence[str], columns: dict[str, Steps]) -> str:
    def cell(steps: Steps, wanted: Sequence[str]) -> str:
        right = [true == found for true, found in steps if true in wanted]
        return f"{100 * np.mean(right):.1f} ({len(right) * STEP_S:.0f} s)" if right else ""

    rows = [[f"`{x}`", *(cell(steps, [x]) for steps in columns.values())] for x in activities]
    rows.append(["all", *(cell(steps, activities) for steps in columns.values())])
    return table(["recall, %", *columns], rows)


def share_table(steps: Steps) -> str:
    site = load_site(None)
    true, found = np.array([[site.categorize(x, None) for x in step] for step in steps]).T
    shares = [
        (x, 100 * np.mean(true == x), 100 * np.mean(found == x)) for x in np.union1d(true, found)
    ]
    rows = [[f"`{x}`", f"{a:.1f}", f"{b:.1f}", f"{b - a:+.1f}"] for x, a, b in shares]
    return table(["category", "true share, %", "recognised, %", "error, points"], rows)


def measure() -> str:
    model = load_model(DEFAULT_MODEL)
    cmu_mocap, uw_iom = (
        list(filter(public.is_held_out, read(DATA / "tracks")))
        for read in (public.cmu_mocap, public.uw_iom)
    )
    seeds = iter(range(FIRST_SEED, 2 * FIRST_SEED))
    scripted = {
        view: through_bags(
            model, (trials.scripted_trial(next(seeds), TRIAL_S, view, FPS) for _ in range(count))
        )
        for view, count in TRIALS.items()
    }
    wider = (trials.scripted_trial(seed, TRIAL_S, "whole", FPS, ALL_TASKS) for seed in WIDER_SEEDS)
    views = {
        "colour and depth": scripted["whole"],
        "the same, wider scripts": through_bags(model, wider),
        "legs hidden": scripted["barrier"],
        "no depth": scripted["video"],
    }
    people = {
        "CMU, rendered to `.bag`": through_bags(
            model, (trials.recorded_trial(next(seeds), x, FPS) for x in cmu_mocap)
        ),
        "CMU, as tracks": as_tracks(model, cmu_mocap),
        "UW-IOM, as tracks": as_tracks(model, uw_iom),
    }
    return "\n\n".join(
        [
            "## Held-out scripts\n\nThe target is 85% for each class with colour and depth.",
            recall_table(model.activities, views),
            "With colour and depth, each category's share should be within 5 points.",
            share_table(scripted["whole"]),
            "## Held-out people and trials",
            recall_table(model.activities, people),
        ]
    )
