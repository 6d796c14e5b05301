"""Runs capture over several inputs at once, for the commands that do not serve."""

import os
import sys
import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from capture.errors import InputError
from capture.job import CaptureJob
from capture.messages import CaptureStatus, CrewUpdate, Message, Opened
from capture.observe import is_track_file, observe
from capture.process import CaptureProcess
from capture.sources import is_live, source_name
from service.config import Site

Result = TypeVar("Result")
Consumer = Callable[[CaptureJob, Iterator[Message]], Result]

INPUT_SUFFIXES = {".bag", ".db3", ".npz", ".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm"}
# Long enough for the first run's kernels to compile on a small box.
HUNG_AFTER_S = 180.0


@dataclass(frozen=True, slots=True)
class Outcome(Generic[Result]):
    """What the good inputs gave, in their order, so that one bad file does not lose the rest."""

    results: list[Result]
    errors: list[str]

    def raise_errors(self) -> None:
        if self.errors:
            raise InputError("\n".join(self.errors))


def plan_jobs(inputs: Sequence[str], site: Site, *, images: bool = False) -> list[CaptureJob]:
    """A job for each input, or for each recording in a folder, under a name of its own."""
    sources = list(dict.fromkeys(source for given in inputs for source in _expand(given)))
    pose = site.pose
    if pose.threads is None and len(sources) > 1:
        pose = pose.model_copy(update={"threads": max(1, (os.cpu_count() or 1) // len(sources))})
    uses: Counter[str] = Counter()
    jobs = []
    for source in sources:
        camera = site.camera_for(source)
        name = source_name(camera)
        uses[name] += 1
        if uses[name] > 1:
            camera = camera.model_copy(update={"name": f"{name} ({uses[name]})"})
        jobs.append(CaptureJob(camera, pose, images=images))
    return jobs


def run_jobs(jobs: Sequence[CaptureJob], consume: Consumer[Result]) -> Outcome[Result]:
    """Ctrl-C ends every input where it is, which is how a live camera's run is ended."""
    interrupted = threading.Event()
    live = sum(is_live(job.camera) for job in jobs)
    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    )
    overall = progress.add_task("All inputs", total=len(jobs), visible=len(jobs) > 1)

    outcome: Outcome[Result] = Outcome([], [])

    def run(job: CaptureJob) -> Result:
        with closing(_followed(job, progress, interrupted, outcome.errors)) as messages:
            result = consume(job, messages)
        progress.advance(overall)
        return result

    with progress, ThreadPoolExecutor((os.cpu_count() or 1) + live) as pool:
        futures = [pool.submit(run, job) for job in jobs]
        try:
            wait(futures)
        except KeyboardInterrupt:
            interrupted.set()
            pool.shutdown(cancel_futures=True)
    for future in futures:
        try:
            outcome.results.extend(() if future.cancelled() else (future.result(),))
        except InputError as error:
            outcome.errors.append(str(error))
    if interrupted.is_set() and live < len(jobs):
        outcome.errors.append("Interrupted: the results cover only what had been read.")
    return outcome


def _expand(given: str) -> list[str]:
    if not Path(given).is_dir():
        return [given]
    found = sorted(
        str(path) for path in Path(given).iterdir() if path.suffix.lower() in INPUT_SUFFIXES
    )
    if not found:
        raise InputError(f"The folder {given} holds no .bag, .db3, video or track file.")
    return found


def _messages(job: CaptureJob) -> Generator[Message, None, None]:
    if is_track_file(job.camera.source):
        # No native reader is involved, so there is no crash to guard against.
        yield from observe(job)
        return
    with CaptureProcess(job) as process:
        yield from process.messages(HUNG_AFTER_S)


def _followed(
    job: CaptureJob, progress: Progress, interrupted: threading.Event, late_errors: list[str]
) -> Generator[Message, None, None]:
    """The job's messages, with its progress and its notes shown on standard error.

    A fault part-way ends the messages as if the input had ended, so that its results are kept.
    """
    name = source_name(job.camera)
    task = progress.add_task(name, total=None)
    told: set[str] = set()
    reached_s = None
    try:
        with closing(_messages(job)) as messages:
            for message in messages:
                if interrupted.is_set():
                    return
                if isinstance(message, Opened):
                    progress.update(task, total=message.info.duration_s)
                elif isinstance(message, CrewUpdate):
                    reached_s = message.t
                    progress.update(task, completed=reached_s)
                elif isinstance(message, CaptureStatus):
                    for note in message.notes:
                        if note not in told:
                            told.add(note)
                            progress.console.out(f"{name}: {note}", highlight=False)
                yield message
    except InputError as error:
        if reached_s is None:
            raise
        late_errors.append(f"{error} The results cover its first {reached_s:.1f} s.")
    finally:
        progress.remove_task(task)
