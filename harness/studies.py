"""Makes a study's recordings with stored tracks, so that no pose network need run."""

import tempfile
from pathlib import Path
from zoneinfo import ZoneInfo

import cv2
import numpy as np

from capture.runtime.job import CaptureJob
from capture.runtime.messages import CrewUpdate, Opened, Picture, WorkerUpdate
from capture.settings import CameraSettings
from capture.site.zones import feet_of
from capture.skeleton.tracks import Track, read_track
from capture.sources.frames import Intrinsics, SourceInfo
from harness.serving import write_crew_track
from service.runtime.study.library import Library
from service.runtime.study.run_writer import RunWriter

MORNING = 1_799_049_600
LENS = Intrinsics(160, 90, 100.0, 100.0, 80.0, 45.0)
_SINCE_1904 = 2_082_844_800


def write_clip(path, images, fps, started_at=None):
    """An .mp4 of RGB images, whose header says when it was made."""
    writer = None
    for image in images:
        codec, size = cv2.VideoWriter.fourcc(*"mp4v"), image.shape[1::-1]
        writer = writer or cv2.VideoWriter(str(path), codec, fps, size)
        writer.write(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    writer.release()
    if started_at is not None:
        content = bytearray(path.read_bytes())
        created = content.rindex(b"mvhd") + 8
        content[created : created + 8] = (started_at + _SINCE_1904).to_bytes(4) * 2
        path.write_bytes(content)
    return path


def clock_picture(t):
    """Its lower half is as bright as twice the time in seconds, and its upper half is chequered."""
    image = np.full((LENS.height, LENS.width, 3), round(2 * t) % 256, np.uint8)
    rows, columns = np.indices((LENS.height // 2, LENS.width))
    image[: LENS.height // 2] = 255 * ((rows // 2 + columns // 2) % 2)[..., None]
    return image


def standing_at(across, seconds, seed=0, start_s=0.0):
    """A scripted worker, whose place in the picture is `across(t)` of its width."""
    with tempfile.TemporaryDirectory() as folder:
        path = write_crew_track(Path(folder, "a.npz"), seconds, seed=seed, start_s=start_s)
        track = read_track(path)
    x = np.broadcast_to(across(track.t), track.t.shape)
    box = np.stack([x - 0.08, 0 * x + 0.1, x + 0.08, 0 * x + 0.9], 1).astype(np.float32)
    return Track(track.t, track.joints, track.confidence, box=box, feet=feet_of(box))


def _pixels(track):
    sideways = track.joints[..., 0] - track.joints[..., :1, 0]
    x = track.feet[:, :1] + 0.2 * sideways
    return np.stack([x, 0.9 - 0.42 * track.joints[..., 1]], 2).astype(np.float32)


def add_analysed(folder, name, seconds, crew, started_at=MORNING, picture=clock_picture):
    """Put a cheap video into a study's folder, and store `crew`'s tracks as its analysis."""
    noise = np.random.default_rng(list(name.encode())).integers(0, 255, (48, 64, 3), np.uint8)
    write_clip(folder / name, (noise for _ in range(seconds)), 1, started_at)
    library = Library(folder, lambda _: False)
    library.scan(ZoneInfo("UTC"), settled=True)
    [recording] = (each for each in library.recordings() if each.name == name)
    writer = RunWriter(library, recording, CaptureJob(CameraSettings(source=name)))
    writer.add(Opened(SourceInfo(live=False, has_depth=False, duration_s=seconds)))
    stays = {n: track.t[[0, -1]].tolist() for n, track in enumerate(crew, 1)}
    for second in range(seconds):
        present = [n for n, (first, last) in stays.items() if first < second + 1 and last >= second]
        pieces = {n: crew[n - 1].between(second, second + 0.999) for n in present}
        seen = [WorkerUpdate(n, p, (), None, _pixels(p)) for n, p in pieces.items() if len(p)]
        left = [n for n in present if stays[n][1] < second + 1]
        writer.add(CrewUpdate(second, tuple(seen), tuple(left)))
        for t in second + np.arange(10) / 10:
            writer.add(Picture(t, picture(t), (), LENS))
    writer.t = seconds
    writer.finish()
    return library.recording(recording.id)
