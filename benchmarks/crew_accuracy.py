"""Finding, tracking and placing a crew

Simulated crews move by `cmu_mocap` recordings, in front of an 848 x 480 camera at 30 fps with depth
noise of 3 mm times the square of the range and holes at edges. The tracker runs at its default
settings, through the real pose network. Every scene draws new bodies, clothes, props and a camera
1.3 to 2.8 m high, tilted and rolled. None of these seeds was used for tuning.

- **At work**: three or four workers at 2 to 6 m, facing evenly all ways, among ladders, benches and
  pallets. They are there from the first frame.
- **Crossing**: three pace to and fro in lanes 0.9 m apart, before and behind a fourth and, in half
  of the scenes, a board.

A worker is half visible when 7 of the 13 joints are in the image and behind nothing but the
worker's own body, and tracked when a sighting of that very moment puts the trunk within 0.5 m. The
first frames count too. A false worker matches nobody for a second. A switch is any change of a
worker's number, and a crossing is two workers changing places in the image. Joint error is the
absolute 3D distance in the site frame that the tracker found, with no alignment. A joint is hidden
when anything covers it, the worker's own body included, or it is out of frame.

The real recordings have no true joints, so only their visits are counted.
"""

from collections import defaultdict
from contextlib import closing

import numpy as np

from benchmarks.crews import Score, crossing_crew, working_crew
from benchmarks.page import DATA, table
from capture.crew import CrewTracker
from capture.pose import open_backend
from capture.pose.landmarks import PoseBackend
from capture.settings import CameraSettings, PoseSettings
from capture.simulator.scene import Scene
from capture.site.geometry import degrees_between
from capture.sources import open_source

WORKING_SEEDS = range(4000, 4014)
CROSSING_SEEDS = range(5000, 5010)
SECONDS = 8
POSE = PoseSettings(threads=1)
RATE_HZ = POSE.rate_for(depth=True)
PEOPLE = {
    "two_people.bag": 2,
    "empty_office.bag": 0,
    "empty_office.db3": 0,
    "six_visitors.mp4": 6,
    "overhead_measuring.mp4": 1,
    "two_standing.mp4": 2,
}


def follow(scene: Scene, backend: PoseBackend, *scores: Score) -> tuple[float, float]:
    """Adds the scene to the scores, and returns the floor's error in degrees and metres."""
    tracker = CrewTracker(CameraSettings(source="simulated"), POSE, backend, live=False)
    truths, sightings = {}, []
    # At 15 Hz the tracker uses every other frame, so the rest need not be rendered.
    for t in np.arange(SECONDS * RATE_HZ) / RATE_HZ:
        frame, truths[t] = scene.render(t)
        sightings += tracker.update(frame).sightings
    for score in scores:
        score.add(truths, sightings)
    found, true = tracker.camera_to_site[1], scene.camera.camera_to_site[1]
    return degrees_between(found[:3], true[:3]), abs(found[3] - true[3])


def column(score: Score) -> dict[str, str]:
    counts = score.counts
    errors, visible, marked = map(np.array, (score.errors, score.visible, score.marked_seen))
    return {
        "Moments of a half-visible worker": f"{counts['in view']:,}",
        "of which tracked": f"{counts['tracked'] / counts['in view']:.1%}",
        "Sightings that match nobody": f"{counts['strays'] / counts['sightings']:.2%}",
        "False workers": str(counts["false workers"]),
        "Id switches / crossings": f"{counts['switches']} / {counts['crossings']}",
        "Mean error, visible joints": f"{100 * np.nanmean(errors[visible]):.1f} cm",
        "Mean error, hidden joints": f"{100 * np.nanmean(errors[~visible]):.1f} cm",
        "Joints of a sighting with a position": f"{np.isfinite(errors).mean():.1%}",
        "Visible joints marked as seen": f"{marked[visible].mean():.0%}",
        "Hidden joints marked as hidden": f"{1 - marked[~visible].mean():.0%}",
    }


def visits(name: str, backend: PoseBackend) -> list[object]:
    camera = CameraSettings(source=str(DATA / "recordings" / name))
    tracker = CrewTracker(camera, POSE, backend, live=False)
    seen = defaultdict(list)
    with closing(open_source(camera)) as source:
        for frame in source:
            for sighting in tracker.update(frame).sightings:
                seen[sighting.worker].append(sighting.t)
    spans = ", ".join(f"{times[0]:.1f}-{times[-1]:.1f}" for times in seen.values())
    gaps = [np.diff(times).max() for times in seen.values()]
    return [f"`{name}`", PEOPLE[name], len(seen), spans, f"{max(gaps):.2f} s" if gaps else ""]


def measure() -> str:
    working, crossing, both = Score(), Score(), Score()
    with closing(open_backend(POSE)) as backend:
        floors = [
            follow(working_crew(seed, 3 + seed % 2, SECONDS), backend, working, both)
            for seed in WORKING_SEEDS
        ]
        floors += [
            follow(crossing_crew(seed, SECONDS), backend, crossing, both) for seed in CROSSING_SEEDS
        ]
        real = [visits(name, backend) for name in PEOPLE]
    columns = [column(score) for score in (working, crossing, both)]
    degrees, metres = np.max(floors, axis=0)
    return "\n\n".join(
        [
            table(
                ["Simulated", "At work", "Crossing", "All"],
                [[name, *(figures[name] for figures in columns)] for name in columns[0]],
            ),
            f"In the worst of the {len(floors)} scenes the floor is off by {degrees:.2f} degrees, "
            f"and in the worst by height, {100 * metres:.1f} cm. The simulated floor is perfectly "
            "flat and its noise has no bias, so a real camera will do worse.",
            table(["Real recording", "People", "Workers", "Visits, s", "Longest gap"], real),
        ]
    )
