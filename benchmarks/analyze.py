"""Whole `workface analyze` on real video

Ours is the command at its default settings, with appearance on. The peer is a program that only
decodes the same file with OpenCV and gives every frame to PoseLandmarker of `mediapipe` 0.10.32, in
video mode with `num_poses=6`. Each figure is the CPU time of a whole command: start-up, decoding,
threads and child processes. The weights are fetched and the kernels compiled beforehand.

Short clips are repeated without encoding them again, so each repeat begins with a jump. The code
was profiled on the clips marked *; the others were only used to check its accuracy.

For the pace of one long video, three clips of one person each are tiled into one picture of
1280 x 720 at 30 fps, in H.264, and played forwards and backwards for three minutes. The time for
eight hours is worked out from that, not measured. Memory is the peak of all processes together.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import psutil

from benchmarks.page import DATA, table

CLIPS = {
    "recordings/two_standing.mp4": (5, "two stand; moving camera *"),
    "footage/two_point_pylons.mp4": (5, "two stand and point"),
    "footage/two_read_drawing.mp4": (2, "two read a drawing; moving camera"),
    "footage/movers_carry_sofa.mp4": (3, "two carry a sofa; moving camera *"),
    "footage/masons_wall_top.mp4": (3, "two masons and a passer-by; moving camera *"),
    "recordings/overhead_measuring.mp4": (1, "one measures"),
    "recordings/six_visitors.mp4": (1, "six visit in turn"),
}
"""How often each is played, and what it shows."""
TILES = {"behave_move_table.mp4": 7.5, "kneel_reach_under_bed.mp4": 0, "pick_jar_stand_sit.mp4": 0}
"""With the time from which each is played."""
TILE_S, LONG_S = 9, 180
_SAMPLE_S = 0.1


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_mb: float


def cost(*arguments: object) -> Cost:
    def spent_s() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before, started, peak = spent_s(), time.perf_counter(), 0
    command = [sys.executable, "-m", *map(str, arguments)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children())))
        time.sleep(_SAMPLE_S)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(spent_s() - before, time.perf_counter() - started, peak / 1e6)


def run_peer(path: str) -> None:
    from capture.networks.weights import load_weights
    from capture.pose.mediapipe_backend import PoseLandmarker

    landmarker = PoseLandmarker(load_weights(), people=6, video=True)
    video = cv2.VideoCapture(path)
    while (read := video.read())[0]:
        t = video.get(cv2.CAP_PROP_POS_FRAMES) / video.get(cv2.CAP_PROP_FPS)
        landmarker.find(cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB), t)  # type: ignore[arg-type]
    landmarker.close()


def ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *map(str, arguments)], check=True)


def repeated(clip: Path, times: int, folder: Path) -> Path:
    path = folder / f"{clip.stem} x{times}.mp4"
    ffmpeg("-stream_loop", times - 1, "-i", clip, "-an", "-c", "copy", path)
    return path


def tiled(folder: Path) -> Path:
    inputs: list[object] = []
    for name, start_s in TILES.items():
        inputs += ["-ss", start_s, "-t", TILE_S, "-i", DATA / "footage" / name]
    fit = "fps=30,scale=-2:360,pad=640:360,setsar=1"
    graph = "".join(f"[{n}:v]{fit}[tile{n}];" for n in range(len(TILES)))
    graph += "[tile0][tile1][tile2]xstack=3:layout=0_0|w0_0|0_h0:fill=gray,split[forth][copy];"
    graph += "[copy]reverse[back];[forth][back]concat"
    ffmpeg(
        *inputs, "-filter_complex", graph, "-an", "-c:v", "libx264", path := folder / "three.mp4"
    )
    return repeated(path, LONG_S // (2 * TILE_S), folder)


def compare(video: Path, shows: str) -> list[object]:
    header = cv2.VideoCapture(str(video))
    width, height = header.get(cv2.CAP_PROP_FRAME_WIDTH), header.get(cv2.CAP_PROP_FRAME_HEIGHT)
    fps = header.get(cv2.CAP_PROP_FPS)
    ours, peer = cost("service", "analyze", video), cost("benchmarks.analyze", video)
    return [
        shows,
        f"{width:.0f} x {height:.0f}, {fps:.0f} fps",
        f"{header.get(cv2.CAP_PROP_FRAME_COUNT) / fps:.0f} s",
        f"{ours.cpu_s:.1f} s",
        f"{peer.cpu_s:.1f} s",
        f"**{ours.cpu_s / peer.cpu_s:.2f}**",
    ]


def pace(video: Path) -> str:
    results = video.with_suffix(".jsonl")
    long = cost("service", "analyze", video, "-o", results)
    segments = map(json.loads, results.read_text().splitlines())
    factor = LONG_S / long.wall_s
    figures = {
        "workers followed": f"{sum(x['end_s'] - x['start_s'] for x in segments) / LONG_S:.1f}",
        "times real time": f"{factor:.1f}",
        "eight hours take": f"{8 * 60 / factor:.0f} min",
        "cores busy": f"{long.cpu_s / long.wall_s:.2f}",
        "peak memory": f"{long.peak_mb:.0f} MB",
    }
    return table(list(figures), [list(figures.values())])


def measure() -> str:
    cost("service", "analyze", DATA / "footage" / "intel_worker_zone.mp4")
    with tempfile.TemporaryDirectory() as scratch:
        rows = [
            compare(repeated(DATA / name, times, Path(scratch)), shows)
            for name, (times, shows) in CLIPS.items()
        ]
        header = ["video", "format", "length", "ours", "peer", "ours / peer"]
        return f"{table(header, rows)}\n\n{pace(tiled(Path(scratch)))}"


if __name__ == "__main__":
    run_peer(sys.argv[1])
