"""Reading and writing recordings

CPU time of all threads for each frame, the best of three passes, with nothing done to the frames.
The peer is the SDK's own `rs.pipeline`, not in real time, with one copy of each image.
"Colour images" counts the distinct ones delivered. The simulated recording is 848 x 480 with
sensor noise and an IMU, and its `.db3` is the SDK's conversion of it.
"""

import itertools
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.page import DATA, table
from capture.settings import CameraSettings
from capture.sources import open_source
from capture.sources.bag_repair import repair_bag
from capture.sources.bag_writer import BagWriter
from capture.sources.sdk import new_context, rs

SIMULATED_FRAMES = 90


def read_with_workface(path: Path) -> int:
    with closing(open_source(CameraSettings(source=str(path)))) as source:
        return sum(1 for _ in source)


def read_with_pipeline(path: Path) -> int:
    config, pipeline, stamps = rs.config(), rs.pipeline(new_context()), set()
    config.enable_device_from_file(str(path), repeat_playback=False)
    pipeline.start(config).get_device().as_playback().set_real_time(False)
    while (result := pipeline.try_wait_for_frames(500))[0]:
        color, depth = result[1].get_color_frame(), result[1].get_depth_frame()
        np.array(color.get_data()), np.array(depth.get_data())
        stamps.add(color.timestamp)
    pipeline.stop()
    return len(stamps)


def cost(read, path: Path) -> tuple[str, str]:
    passes = []
    for _ in range(3):
        started = time.process_time()
        count = read(path)
        passes.append((1000 * (time.process_time() - started) / max(count, 1), count))
    counts = sorted({count for _, count in passes})
    return f"{min(passes)[0]:.1f}", " or ".join(map(str, counts))


def measure() -> str:
    with tempfile.TemporaryDirectory() as folder:
        bag, db3 = Path(folder, "simulated.bag"), Path(folder, "simulated.db3")
        with closing(open_source(CameraSettings(source="demo"))) as demo:
            frames = list(itertools.islice(demo, SIMULATED_FRAMES))
        started = time.process_time()
        with BagWriter(bag, frames[0].calibration, 30, simulated=True) as writer:
            for frame in frames:
                writer.write(frame)
        write_ms = 1000 * (time.process_time() - started) / len(frames)
        megabytes = bag.stat().st_size / 1e6
        started = time.process_time()
        repair_bag(bag, Path(folder, "repaired.bag"))
        repair_rate = megabytes / (time.process_time() - started)
        new_context().convert_bag_to_db3(str(bag), str(db3))
        recordings = {
            DATA / "recordings" / "two_people.bag": 40,
            bag: len(frames),
            db3: len(frames),
        }
        rows = [
            (path.name, count, *cost(read_with_workface, path), *cost(read_with_pipeline, path))
            for path, count in recordings.items()
        ]
    header = ["Recording", "In the file", "Workface, ms", "Colour images"]
    return (
        table([*header, "`rs.pipeline`, ms", "Colour images"], rows)
        + f"\n\nWriting the simulated `.bag` takes {write_ms:.1f} ms a frame, and at 30 fps fills "
        f"{megabytes / len(frames) * 30 * 3.6:.0f} GB an hour. Repair copies {repair_rate:.0f} MB "
        "a second of CPU."
    )
