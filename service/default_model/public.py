"""The two public sets, with their labels turned into the default activities."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from service.recognition.dataset import Recording, load_recordings
from service.recognition.labels import Label

HELD_OUT_UW_IOM = ("s05", "s14", "s20")
HELD_OUT_CMU_WALKERS = ("08", "12")
HELD_OUT_CMU_TRIALS = ("62_02", "62_04", "62_07", "13_16")

# A shorter pause in UW-IOM is the arm on its way from one shelf to the next.
SHORTEST_PAUSE_S = 1.5
CMU_WHOLE_TRIALS = {"walk": "walk", "run": "walk", "stand_laugh": "idle"}
CMU_MIDDLES = {"coil_rope": "tool_work", "handle_box": "tool_work"}
# These trials begin and end with a few seconds of stepping up to the task.
CMU_MARGIN_S = 3.5


def is_held_out(recording: Recording) -> bool:
    by_person = recording.labels[0].subject in (*HELD_OUT_UW_IOM, *HELD_OUT_CMU_WALKERS)
    return by_person or recording.name in HELD_OUT_CMU_TRIALS


def uw_iom(tracks: Path) -> list[Recording]:
    folder = tracks / "uw_iom"
    recordings = []
    for recording in load_recordings(folder, folder / "labels.csv"):
        labels: list[Label] = []
        for label, following in zip(recording.labels, [*recording.labels[1:], None], strict=True):
            if (activity := _uw_iom_activity(label, following)) is None:
                continue
            if labels and labels[-1].activity == activity and labels[-1].end_s >= label.start_s:
                labels[-1] = replace(labels[-1], end_s=label.end_s)
            else:
                labels.append(replace(label, activity=activity))
        recordings.append(replace(recording, labels=tuple(labels)))
    return recordings


def _uw_iom_activity(label: Label, following: Label | None) -> str | None:
    _, motion, manipulation, _ = label.activity.split("_")
    if manipulation != "none":
        return {"place": "put_down", "hold": "carry"}.get(manipulation, "pick_up")
    if motion == "bend":
        return "pick_up" if following and "pick-up" in following.activity else "put_down"
    if motion == "walk":
        return "walk"
    return "idle" if label.end_s - label.start_s >= SHORTEST_PAUSE_S else None


def cmu_mocap(tracks: Path) -> list[Recording]:
    folder = tracks / "cmu_mocap"
    labels: defaultdict[str, list[Label]] = defaultdict(list)
    for recording in load_recordings(folder, folder / "tool_use.csv"):
        labels[recording.name] += [replace(x, activity="tool_work") for x in recording.labels]
    trials = load_recordings(folder, folder / "trials.csv")
    for trial in trials:
        (whole,) = trial.labels
        if activity := CMU_WHOLE_TRIALS.get(whole.activity):
            labels[trial.name].append(replace(whole, activity=activity))
        elif activity := CMU_MIDDLES.get(whole.activity):
            start_s, end_s = whole.start_s + CMU_MARGIN_S, whole.end_s - CMU_MARGIN_S
            labels[trial.name].append(Label(trial.name, start_s, end_s, activity, whole.subject))
    return [replace(x, labels=tuple(labels[x.name])) for x in trials if labels[x.name]]
