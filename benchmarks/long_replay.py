"""30 minutes of a looped recording

`workface serve --loop` replays `two_people.bag` through the SDK and the pose network at a quarter
of its speed, while a subscriber takes every event and the status is polled. Each pass has a capture
child of its own. Each cell is the median resident size or count, with the peak in brackets. The sum
with capture counts the libraries that both processes map twice, and the next column once, which is
what the box needs. The limit is 500 MB.
"""

import time

from benchmarks.footprint import footprint, footprint_table
from benchmarks.page import DATA
from harness.serving import serve

MINUTES = 30


def measure():
    samples, started = [], time.monotonic()
    with (
        serve(DATA / "recordings" / "two_people.bag", "--loop", "--speed", 0.25) as server,
        server.stream(after=0, pose=True) as events,
    ):
        for event in events:
            if (minutes := (time.monotonic() - started) / 60) > MINUTES:
                break
            if event["type"] == "status" and (not samples or minutes - samples[-1][0] > 0.05):
                samples.append((minutes, footprint(server)))
                (source,) = server.sources()
        workers = {segment["worker"] for segment in server.segments()}
    return (
        f"{footprint_table('minutes', MINUTES, samples)}\n\n{source['frames']:,} frames gave "
        f"{len(workers)} visits, with {source['restarts']} restarts."
    )
