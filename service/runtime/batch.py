"""Runs capture over several inputs at once, for the commands that do not serve."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count, repeat
from pathlib import Path
from typing import Generic, TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from capture.cores import usable_cores
from capture.errors import InputError
from capture.runtime.job import CaptureJob
from capture.runtime.messages import CaptureStatus, CrewUpdate, Message, Opened
from capture.runtime.pool import CapturePool
from capture.settings import CameraSettings
from capture.sources import is_live, source_name
from service.domain.site import Site
from service.domain.site_file import load_site, with_saved_site
from service.runtime.stored_place import with_stored_place

Result = TypeVar("Result")
Consumer = Callable[[CaptureJob, Iterator[Message]], Result]

INPUT_SUFFIXES = {".bag", ".db3", ".npz", ".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".mts"}
_POLL_S = 0.5


@dataclass(frozen=True, slots=True)
class Outcome(Generic[Result]):
    """What the good inputs gave, in their order, so that one bad file does not lose the rest."""

    results: list[Result]
    errors: list[str]

    def raise_errors(self) -> None:
        if self.errors:
            raise InputError("\n".join(self.errors))


def site_for(inputs: Sequence[str], config: Path | None) -> Site:
    """As in `serve`, the zones that were drawn in the dashboard hold for a live camera."""
    site = load_site(config)
    if any(is_live(CameraSettings(source=given)) for given in inputs):
        return with_saved_site(site, site.data_dir)
    return site


def plan_jobs(inputs: Sequence[str], site: Site, *, images: bool = False) -> list[CaptureJob]:
    """A job for each input, or for each recording in a folder, under a name of its own."""
    spellings: dict[str, str] = {}
    for source in (source for given in inputs for source in _expand(given)):
        spellings.setdefault(os.path.realpath(source), source)
    sources = list(spellings.values())
    pose = site.pose
    if pose.threads is None and len(sources) > 1:
        pose = pose.model_copy(update={"threads": max(1, usable_cores() // len(sources))})
    cameras = _named_apart([site.camera_for(source) for source in sources])
    jobs = (CaptureJob(camera, pose, images=images) for camera in cameras)
    return [with_stored_place(job, site.data_dir) for job in jobs]


def _named_apart(cameras: Sequence[CameraSettings]) -> Iterator[CameraSettings]:
    """A second `bay` becomes `bay (2)`, unless a file is called that."""
    taken = set(map(source_name, cameras))
    spare: dict[str, Iterator[str]] = {}
    for camera in cameras:
        name = source_name(camera)
        if name in spare:
            free = next(each for each in spare[name] if each not in taken)
            camera = camera.model_copy(update={"name": free})
        else:
            spare[name] = map("{} ({})".format, repeat(name), count(2))
        yield camera


def run_jobs(jobs: Sequence[CaptureJob], consume: Consumer[Result]) -> Outcome[Result]:
    with CapturePool(jobs) as pool:
        return run_pool(pool, consume)


def run_pool(captures: CapturePool, consume: Consumer[Result]) -> Outcome[Result]:
    """Ctrl-C or SIGTERM ends every input where it is, which is how a camera's run is ended."""
    jobs, interrupted = captures.jobs, threading.Event()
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
        with closing(_followed(job, captures, progress, interrupted, outcome.errors)) as messages:
            result = consume(job, messages)
        progress.advance(overall)
        return result

    with _set_by_signals(interrupted), progress, ThreadPoolExecutor(captures.size) as pool:
        futures = [pool.submit(run, job) for job in jobs]
        while wait(futures, _POLL_S).not_done and not interrupted.is_set():
            pass
        pool.shutdown(cancel_futures=True)
    for future in futures:
        try:
            outcome.results.extend(() if future.cancelled() else (future.result(),))
        except InputError as error:
            outcome.errors.append(str(error))
    if interrupted.is_set() and not all(is_live(job.camera) for job in jobs):
        outcome.errors.append("Interrupted: the results cover only what had been read.")
    return outcome


@contextmanager
def _set_by_signals(flag: threading.Event) -> Iterator[None]:
    """A flag, not an exception, so that a second Ctrl-C cannot cost the results either."""
    before = {n: signal.signal(n, lambda *_: flag.set()) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _expand(given: str) -> list[str]:
    # Unlike Path.is_dir it never raises, which would quote an address with its password.
    if not os.path.isdir(given):
        return [given]
    # A Mac leaves a hidden ._NAME beside each file that it copies to a stick.
    shown = (path for path in Path(given).iterdir() if not path.name.startswith("."))
    found = sorted(str(path) for path in shown if path.suffix.lower() in INPUT_SUFFIXES)
    if not found:
        raise InputError(f"The folder {given} holds no .bag, .db3, video or track file.")
    return found


def _followed(
    job: CaptureJob,
    captures: CapturePool,
    progress: Progress,
    interrupted: threading.Event,
    late_errors: list[str],
) -> Generator[Message, None, None]:
    """The job's messages, with its progress and its notes shown on standard error.

    A fault part-way ends the messages as if the input had ended, so that its results are kept.
    """
    name = source_name(job.camera)
    task = progress.add_task(name, total=None)
    told: set[str] = set()
    first_s = reached_s = None
    try:
        with closing(captures.messages(job, interrupted)) as messages:
            for message in messages:
                if interrupted.is_set():
                    return
                if isinstance(message, Opened):
                    progress.update(task, total=message.info.duration_s)
                elif isinstance(message, CrewUpdate):
                    first_s = message.t if first_s is None else first_s
                    reached_s = message.t - first_s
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
        late_errors.append(f"The results cover the first {reached_s:.1f} s of {name}. {error}")
    finally:
        progress.remove_task(task)
