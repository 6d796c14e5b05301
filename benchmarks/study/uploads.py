"""Times each upload over loopback, on usual input and on ten times as much."""

import tempfile
import time
from pathlib import Path

import numpy as np

from harness.serving import serve, write_crew_track
from harness.studies import MORNING, write_clip


def time_uploads(scale):
    """Wall milliseconds until each is taken in. The clips are being analysed meanwhile."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, pictures = Path(scratch), np.random.default_rng(0)

        def clip(number):
            images = pictures.integers(0, 255, (2, 48, 64, 3), np.uint8)
            return write_clip(folder / f"{number}.mp4", images, 1, MORNING + 2 * number)

        clips, video = [clip(n) for n in range(20 * scale)], clip(-9000)
        with video.open("ab") as file:  # a box that players skip
            file.write((50_000_000 * scale).to_bytes(4) + b"free")
            file.truncate(file.tell() - 8 + 50_000_000 * scale)
        track = write_crew_track(folder / "day.npz", 2880 * scale)
        rows = (f"day,{5 * n},{5 * n + 5},activity{n % 7}" for n in range(500 * scale))
        (labels := folder / "labels.csv").write_text(
            "\n".join(["sequence,start_s,end_s,activity", *rows])
        )
        with serve(folder / "study", command="study") as server:

            def put(route, *paths):
                began = time.perf_counter()
                for path in paths:
                    with path.open("rb") as file:
                        query = {"name": path.name.removesuffix(".npz")}
                        answer = server.http.put(f"/api/v1/{route}", params=query, content=file)
                    assert answer.is_success, answer.text
                return 1000 * (time.perf_counter() - began)

            return {
                "A track of 48 minutes, to Teach": put("teach/track", track),
                "500 labels of that track": put("teach/labels.csv", labels),
                "A video of 50 MB": put("study/footage", video),
                "20 consecutive clips": put("study/footage", *clips),
            }
