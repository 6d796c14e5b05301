"""Each command on usual input and on ten times as much

Seconds are CPU time with start-up and warm caches, of the command and its capture processes
together. Memory is the peak of their summed resident sizes. Recordings repeat the frames of
`two_people.bag`. All else is scripted, since only its size matters here; stores are made as for
[the API](routes.md). Training runs at a tenth of its usual effort.
"""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.commands.inputs import Inputs
from benchmarks.page import command_cost, table
from benchmarks.stores import period


def jobs(made: Inputs) -> Iterator[tuple[str, str, int, Callable[[int], tuple[object, ...]]]]:
    """The command, what is counted, the usual count, and the arguments for a count."""
    bag, track, days = "s of `.bag`", "min of track", "days stored"
    out, rated, labels = ("-o", "out"), ("--fps", 30, "-o", "out"), ("-o", "out.csv")

    def drawing(minutes: int) -> tuple[object, ...]:
        return made.track(minutes), "--count", 4 * minutes, "-o", made.sheet(minutes)

    def audited(minutes: int) -> tuple[object, ...]:
        return made.filled_sheet(minutes), made.track(minutes), "--labels", made.labels(minutes)

    def erasing(count: int) -> tuple[object, ...]:
        ends = (f"--{end}={time}" for end, time in period(count, count).items())
        return made.backup(70), "--yes", *ends

    yield "analyze", bag, 2, lambda n: (made.bag(n),)
    yield "record", bag, 2, lambda n: (made.bag(n), *out)
    yield "repair", bag, 2, lambda n: (made.bag(n), *out)
    yield "analyze --config", f"{track}, 3 zones", 48, lambda n: (made.zones(n), made.track(n))
    yield "analyze", "tracks of 30 s", 40, lambda n: (made.clips(n),)
    yield "audit", f"{track}, 4 checks each", 48, drawing
    yield "report --audit", f"{track}, 2 labels each", 48, audited
    yield "import", "OpenPose frames of 4 people", 1800, lambda n: (made.openpose(n), *rated)
    yield "import", "COCO frames of 4 people", 1800, lambda n: (made.coco(n), *rated)
    yield "import", "NTU frames", 1800, lambda n: (made.ntu(n), *out)
    yield "import", "BVH frames of 54 joints", 1800, lambda n: (made.bvh(n), *out)
    yield "import", "Azure Kinect frames", 1800, lambda n: (made.azure(n), *out)
    yield "import", "CSV rows of Kinect joints", 1800, lambda n: (made.kinect_csv(n), *rated)
    yield "import", "ELAN labels", 2000, lambda n: (made.elan(n), *labels)
    yield "import", "labels in a BORIS project", 2000, lambda n: (made.boris(n), *labels)
    yield "import", "labels in a BORIS export", 2000, lambda n: (made.boris_export(n), *labels)
    yield "import", "Label Studio labels", 2000, lambda n: (made.label_studio(n), *labels)
    yield "import", "CSV labels", 2000, lambda n: (made.labels(n // 2), *labels)
    yield "train", "classes", 4, lambda n: (*made.lessons(n), "-o", made.model(n), "--effort", 0.1)
    yield "evaluate --model", "classes", 4, lambda n: (made.model(n), *made.lessons(n))
    yield "report", days, 7, lambda n: (made.store(n),)
    yield "check --data-dir", days, 7, lambda n: (made.store(n),)
    yield "backup --data-dir", days, 7, lambda n: (made.store(n), "-o", made.backup(n))
    yield "erase --data-dir", "days erased", 3, erasing


def measure() -> str:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        made = Inputs(Path(folder))
        command_cost("analyze", made.bag(1))
        for command, counted, usual, arguments in jobs(made):
            costs = [
                command_cost(*command.split(), *arguments(count)) for count in (usual, 10 * usual)
            ]
            cells = [f"{seconds:.1f} s, {memory:.0f} MB" for seconds, memory in costs]
            rows.append(
                [f"`{command.removesuffix(' --data-dir')}`", f"{usual:,} {counted}", *cells]
            )
    return table(["command", "usual input", "usual", "ten times"], rows)
