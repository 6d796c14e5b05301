"""The `workface analyze` command."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from service.cli.options import Fps, ModelFile, RowFile, RowFormat, SiteFile, Start
from service.cli.output import check_output, check_row_file, write_rows


class EventKind(StrEnum):
    segment = "segment"
    goal = "goal"
    deviation = "deviation"
    gap = "gap"


def analyze(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT...",
            help="Recordings, videos, track files, folders of them, or realsense until Ctrl-C.",
        ),
    ],
    model: ModelFile = None,
    config: SiteFile = None,
    format_: RowFormat = None,
    output: RowFile = None,
    events: Annotated[EventKind, typer.Option(help="Which events to print.")] = EventKind.segment,
    annotate: Annotated[
        Path | None,
        typer.Option(metavar="OUT.webm", help="Also write a video with skeletons and labels."),
    ] = None,
    blur: Annotated[bool, typer.Option(help="Blur the heads in that video.")] = True,
    start: Start = None,
    fps: Fps = None,
) -> None:
    """Print the segments that `serve` would publish, as fast as the machine allows.

    A folder's other files and its subfolders are named and skipped. A file that is named twice is
    read once, and a second file called bay becomes the source "bay (2)". A bad input is named, the
    other results are kept, and the exit code is 1. Ctrl-C or SIGTERM keeps the results so far.

    Several inputs are read at once, and one video uses several cores. The results are the same on
    any number of them.

    Zones come from --config. A camera also gets those that were drawn in the dashboard. In a track
    file, a worker who comes out of an exclusion zone, or is unseen for over an hour, gets a new
    number.

    An annotated video is at most 960 pixels wide, with exclusion zones blanked. Someone who is
    never tracked is not blurred, so watch it before you share it. Browsers play .webm and .mkv
    (VP8) and .mp4 (VP9, several times slower to write), but not .mov or .avi.
    """
    import sys
    from collections.abc import Iterator

    from capture.errors import InputError
    from capture.runtime.job import CaptureJob
    from capture.runtime.messages import Message
    from capture.runtime.observe import is_track_file
    from capture.runtime.pool import CapturePool
    from capture.runtime.startup import load_numba
    from service.runtime.batch import plan_jobs, run_pool, site_for

    site = site_for(inputs, config)
    jobs = plan_jobs(inputs, site, images=annotate is not None, start=start, fps=fps)
    sources = [part.path for job in jobs for part in job.files]
    check_row_file(output, format_, [*sources, model, config, annotate])
    check_output(annotate, [*sources, model, config])
    if annotate and (len(jobs) > 1 or is_track_file(sources[0])):
        raise InputError("--annotate draws on one recording or video. Give exactly one.")
    if annotate and annotate.suffix.lower() not in (".webm", ".mp4", ".mov", ".mkv", ".avi"):
        raise InputError(f"--annotate names the video to write. Try {annotate.stem}.webm.")
    if annotate and annotate.exists():
        raise InputError(f"{annotate} exists, and --annotate would write over it. Name a new file.")
    video_faults: list[str] = []

    def consume(job: CaptureJob, messages: Iterator[Message]) -> "list[Stored]":
        if annotate is None:
            return analyze_source(job, messages, site, loaded).events
        from service.pipeline.annotated_video import AnnotatedVideo

        with AnnotatedVideo(annotate, site.max_delay_s, blur=blur) as video:
            found = analyze_source(job, messages, site, loaded, watch=video.watch)
        video_faults.extend(filter(None, [video.fault]))
        return found.events

    with CapturePool(jobs) as captures:
        # Capture is starting meanwhile.
        load_numba()
        from service.domain.events import Deviation, Gap, Goal, Segment, Stored
        from service.pipeline.analysis import analyze_source, load_kernels
        from service.pipeline.site_model import load_model_for

        loaded = load_model_for(site, model or site.model)
        if (
            events in (EventKind.goal, EventKind.deviation)
            and not site.goals
            and loaded.goals is None
        ):
            raise InputError(
                f"There can be no {events}s, since neither the site file nor the model has goals. "
                "Write them in the file that --config names, or train with a `goal` column."
            )
        if not all(map(is_track_file, sources)):
            load_kernels(loaded, site)
        outcome = run_pool(captures, consume)
    outcome.errors.extend(video_faults)
    shapes: dict[str, type[Stored]] = {
        "segment": Segment,
        "goal": Goal,
        "deviation": Deviation,
        "gap": Gap,
    }
    rows = [event for found in outcome.results for event in found if type(event) is shapes[events]]
    if outcome.results:
        write_rows(rows, shapes[events], format_, output)
        if not rows:
            print(f"No {events}s were found.", file=sys.stderr)
    outcome.raise_errors()
