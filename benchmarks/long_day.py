"""24 hours of workers coming and going

One run of a service recognises a day of scripted tracks as fast as it can: up to three workers at
once, at 15 Hz, on visits of up to ten minutes. The tracks are made inside the service's process, so
there is no capture child here. A subscriber listens throughout, and the status is polled. Each
cell is the median resident size or count, with the peak in brackets. The limit is 500 MB.
"""

import contextlib
import tempfile
import threading
import time
from pathlib import Path

from websockets.exceptions import ConnectionClosed

from benchmarks import scripted_crew
from benchmarks.footprint import footprint, footprint_table
from harness.serving import serve
from service.store import Store
from service.store.check import find_faults

HOURS = 24
SHOWN = ("service, MB", "threads", "open files")


def measure():
    samples, seqs = [], []

    def subscribe():
        with contextlib.suppress(ConnectionClosed), server.stream(after=0, pose=True) as events:
            seqs.extend(event["seq"] for event in events if "seq" in event)

    with tempfile.TemporaryDirectory() as folder:
        with serve(folder, module="benchmarks.long_day") as server:
            subscriber = threading.Thread(target=subscribe)
            subscriber.start()
            while (source := server.sources()[0])["state"] != "finished":
                assert source["error"] is None, server.log
                samples.append(((source["time_s"] or 0) / 3600, footprint(server)))
                time.sleep(0.5)
        subscriber.join()
        with Store(Path(folder)) as store, store.reading() as connection:
            assert (seqs, find_faults(store)) == ([*range(1, store.hello().newest_seq + 1)], [])
            visits, seconds = connection.execute(
                "SELECT max(worker), sum(end_s - start_s) FROM segments"
            ).fetchone()
            size_mb = store.path.stat().st_size / 1e6
    return (
        f"{footprint_table('hours', HOURS, samples, SHOWN)}\n\n"
        f"{visits} visits and {seconds / 3600:.0f} worker-hours "
        f"gave {len(seqs):,} events. The store took {size_mb:.0f} MB, or "
        f"{size_mb / seconds * 3600:.2f} MB a worker-hour."
    )


if __name__ == "__main__":
    scripted_crew.serve_crew(lanes=3, hours=HOURS, step_s=10, speed=0)
