"""Input of any size for the commands."""

import contextlib
import csv
import dataclasses
import itertools
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.page import DATA
from benchmarks.stores import DAY, cached_store
from capture.settings import CameraSettings
from capture.skeleton.joints import JOINT_NAMES
from capture.skeleton.tracks import read_track, write_track
from capture.sources import open_source
from capture.sources.bag_writer import BagWriter
from harness.serving import write_crew_track

FPS = 6
_LABELS_A_VIDEO = 100
_ARM, _LEG = ("Arm", "ForeArm", "Hand"), ("UpLeg", "Leg", "Foot")
_OUR_JOINTS = dict(zip([3, 4, 8, 5, 9, 6, 10, 12, 16, 13, 17, 14, 18], JOINT_NAMES, strict=True))
_KINECT_NAMES = [_OUR_JOINTS.get(n, f"other{n}") for n in range(25)]
ZONES = """
[[cameras]]
source = "{}"
zones = [
    {{ name = "wall", polygon = [[-3, 5], [3, 5], [3, 7], [-3, 7]] }},
    {{ name = "store", polygon = [[1, 3], [3, 3], [3, 5], [1, 5]] }},
    {{ name = "rest", polygon = [[-1, 1], [1, 1], [1, 2.2], [-1, 2.2]], exclude = true }},
]
"""


class Inputs:
    """Each is made at its first use."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        for name in ("bag", "track", "zones", "clips", "lessons", "filled_sheet"):
            setattr(self, name, cache(getattr(self, name)))

    def bag(self, seconds: int) -> Path:
        camera = CameraSettings(source=str(DATA / "recordings" / "two_people.bag"))
        with contextlib.closing(open_source(camera)) as source:
            frames = list(source)
        path, endless = self._folder / f"{seconds}.bag", itertools.cycle(frames + frames[-2:0:-1])
        with BagWriter(path, frames[0].calibration, FPS) as writer:
            for number, frame in zip(range(seconds * FPS), endless, strict=False):
                writer.write(dataclasses.replace(frame, t=number / FPS))
        return path

    def track(self, minutes: int) -> Path:
        return write_crew_track(self._folder / f"{minutes}.npz", 60 * minutes)

    def zones(self, minutes: int) -> Path:
        (path := self._folder / f"{minutes}.toml").write_text(ZONES.format(self.track(minutes)))
        return path

    def clips(self, count: int) -> Path:
        (folder := self._folder / f"clips{count}").mkdir()
        for number in range(count):
            write_crew_track(folder / f"{number}.npz", 30, seed=number)
        return folder

    def lessons(self, classes: int) -> tuple[object, ...]:
        """Three people each hold the wrists in each class's own place for 8 s."""
        (folder := self._folder / f"lessons{classes}").mkdir()
        rows = ["sequence,subject,start_s,end_s,activity"]
        places = np.random.default_rng(0).uniform(-0.3, 0.3, (classes, 2, 3))
        for person in range(3):
            path = write_crew_track(folder / f"{person}.npz", 8 * classes, seed=person)
            track, order = read_track(path), np.random.default_rng(person).permutation(classes)
            track.joints[:, 5:7] += places[order[(track.t // 8).astype(int)]]
            write_track(path, track)
            rows += [f"{person},{person},{8 * n},{8 * n + 8},c{c}" for n, c in enumerate(order)]
        (folder / "labels.csv").write_text("\n".join(rows))
        return folder, "--labels", folder / "labels.csv"

    def model(self, classes: int) -> Path:
        return self._folder / f"model{classes}.npz"

    def openpose(self, frames: int) -> Path:
        (folder := self._folder / f"openpose{frames}").mkdir()
        for number, people in enumerate(_swaying(frames, 25)):
            listed = [{"pose_keypoints_2d": one} for one in people]
            path = folder / f"video_{number:012}_keypoints.json"
            path.write_text(json.dumps({"people": listed}))
        return folder

    def coco(self, frames: int) -> Path:
        found = [
            {"image_id": f"{number}.jpg", "keypoints": one}
            for number, people in enumerate(_swaying(frames, 17))
            for one in people
        ]
        (path := self._folder / f"coco{frames}.json").write_text(json.dumps(found))
        return path

    def ntu(self, frames: int) -> Path:
        lines = [str(frames)]
        for joints in self._kinect_joints(frames):
            rows = (" ".join(map(str, joint)) + " 0 0 0 0 0 0 0 0 2" for joint in joints.tolist())
            lines += ["1", "7 0 0 0 0 0 0 0 0 2", "25", *rows]
        (path := self._folder / f"ntu{frames}.skeleton").write_text("\n".join(lines))
        return path

    def azure(self, frames: int) -> Path:
        listed = [
            {"timestamp_usec": 33_333 * n, "bodies": [{"body_id": 1, "joint_positions": joints}]}
            for n, joints in enumerate(self._kinect_joints(frames).tolist())
        ]
        path = self._folder / f"azure{frames}.json"
        path.write_text(json.dumps({"joint_names": _KINECT_NAMES, "frames": listed}))
        return path

    def kinect_csv(self, frames: int) -> Path:
        header = ",".join(f"{name}_{axis}" for name in _KINECT_NAMES for axis in "XYZ")
        path, rows = self._folder / f"kinect{frames}.csv", self._kinect_joints(frames)
        np.savetxt(path, rows.reshape(frames, -1), "%.4f", ",", header=header, comments="")
        return path

    def _kinect_joints(self, frames: int) -> np.ndarray:
        joints = np.ones((frames, 25, 3))
        joints[:, list(_OUR_JOINTS)] = read_track(self.track(48)).joints[:frames]
        return joints.round(4)

    def bvh(self, frames: int) -> Path:
        def joint(name: str, offset: str, below: str) -> str:
            turns = "CHANNELS 3 Zrotation Xrotation Yrotation"
            return f"JOINT {name}\n{{\nOFFSET {offset}\n{turns}\n{below}}}\n"

        limbs = joint("Head", "0 65 0", "")
        for side, x in (("Left", 1), ("Right", -1)):
            for bones, start, length in ((_ARM, f"{18 * x} 50 0", 28), (_LEG, f"{9 * x} 0 0", 43)):
                down, (upper, lower, end) = f"0 -{length} 0", (side + bone for bone in bones)
                limbs += joint(upper, start, joint(lower, down, joint(end, down, "")))
        limbs += "".join(joint(f"Finger{n}", "0 1 0", "") for n in range(40))
        tree = joint("Hips", "0 90 0", limbs).replace("JOINT", "ROOT", 1)
        angles = np.random.default_rng(0).normal(0, 3, (frames, 3 * tree.count("CHANNELS")))
        header = f"HIERARCHY\n{tree}MOTION\nFrames: {frames}\nFrame Time: 0.0333"
        np.savetxt(
            path := self._folder / f"{frames}.bvh", angles, "%.3f", header=header, comments=""
        )
        return path

    def elan(self, count: int) -> Path:
        """A label every 5 s, and a goal every 20."""
        slots = (
            f'<TIME_SLOT TIME_SLOT_ID="{n}" TIME_VALUE="{5000 * n}"/>' for n in range(count + 1)
        )
        tiers = ""
        for tier, step in (("activity", 1), ("goal", 4)):
            spans = (
                f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="{tier}{n}" TIME_SLOT_REF1="{n}"'
                f' TIME_SLOT_REF2="{n + step}"><ANNOTATION_VALUE>{tier}{n % 7}</ANNOTATION_VALUE>'
                "</ALIGNABLE_ANNOTATION></ANNOTATION>"
                for n in range(0, count, step)
            )
            tiers += f'<TIER TIER_ID="{tier}">{"".join(spans)}</TIER>'
        document = f"<ANNOTATION_DOCUMENT><TIME_ORDER>{''.join(slots)}</TIME_ORDER>{tiers}"
        (path := self._folder / f"{count}.eaf").write_text(f"{document}</ANNOTATION_DOCUMENT>")
        return path

    def boris(self, count: int) -> Path:
        """One observation, which plays its videos one after another."""
        videos = dict.fromkeys((video for video, _, _ in _tagged(count)), 5 * _LABELS_A_VIDEO)
        events = [
            [5 * (n + is_end), "", activity, "", ""]
            for n, (_, _, activity) in enumerate(_tagged(count))
            for is_end in (0, 1)
        ]
        day = {"file": {"1": [*videos]}, "media_info": {"length": videos}, "events": events}
        kinds = {code: {"code": code, "type": "State event"} for _, _, code in _tagged(count)}
        path = self._folder / f"{count}.boris"
        path.write_text(json.dumps({"behaviors_conf": kinds, "observations": {"day": day}}))
        return path

    def boris_export(self, count: int) -> Path:
        rows = (f"{video}\t{name}\tSTATE\t{t}\t{t + 5}" for video, t, name in _tagged(count))
        header = "Observation id\tBehavior\tBehavior type\tStart (s)\tStop (s)"
        (path := self._folder / f"{count}.tsv").write_text("\n".join([header, *rows]))
        return path

    def label_studio(self, count: int) -> Path:
        tasks = []
        for video, own in itertools.groupby(_tagged(count), lambda label: label[0]):
            values = ({"start": t, "end": t + 5, "labels": [name]} for _, t, name in own)
            done = {"result": [{"value": value} for value in values]}
            tasks.append({"data": {"video": video}, "annotations": [done]})
        (path := self._folder / f"studio{count}.json").write_text(json.dumps(tasks))
        return path

    def sheet(self, minutes: int) -> Path:
        return self._folder / f"sheet{minutes}.csv"

    def filled_sheet(self, minutes: int) -> Path:
        """What `audit` wrote to `sheet`, with random answers."""
        with self.sheet(minutes).open() as file:
            rows, random = list(csv.DictReader(file)), np.random.default_rng(0)
        with (path := self._folder / f"filled{minutes}.csv").open("w") as file:
            (writer := csv.DictWriter(file, list(rows[0]))).writeheader()
            for row in rows:
                answer = random.choice(["walk", "idle", "tool_work"]) if row["worker"] else ""
                writer.writerow(row | {"activity": answer})
        return path

    def labels(self, minutes: int) -> Path:
        """Two corrections a minute."""
        rows = (f"{minutes},{t},{t + 7},idle" for t in range(0, 60 * minutes, 30))
        path = self._folder / f"labels{minutes}.csv"
        path.write_text("\n".join(["sequence,start_s,end_s,activity", *rows]))
        return path

    def store(self, days: int) -> Path:
        return cached_store(dataclasses.replace(DAY, days=days))

    def backup(self, days: int) -> Path:
        return self._folder / f"backup{days}"


def _tagged(count: int) -> Iterator[tuple[str, int, str]]:
    """The video, start and activity of labels of 5 s."""
    for n in range(count):
        yield f"clip{n // _LABELS_A_VIDEO}.mp4", 5 * (n % _LABELS_A_VIDEO), f"activity{n % 7}"


def _swaying(frames: int, joints: int) -> Iterator[list[list[float]]]:
    """Four people's keypoints in each frame."""
    body = np.random.default_rng(0).uniform((0, 0, 0.5), (100, 300, 1), (joints, 3))
    for number in range(frames):
        people = (body + np.array([300 * n + number % 20, 0, 0]) for n in range(4))
        yield [one.round(3).ravel().tolist() for one in people]
