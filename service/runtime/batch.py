"""Runs capture over several inputs at once, for the commands that do not serve."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count, repeat
from pathlib import Path
from typing import Generic, TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from capture.cores import usable_cores
from capture.errors import InputError
from capture.runtime.job import CaptureJob
from capture.runtime.messages import CaptureStatus, CrewUpdate, Message, Opened, Outage
from capture.runtime.pool import CapturePool
from capture.settings import CameraSettings
from capture.sources import is_live, source_name
from capture.sources.folders import list_folder
from service.domain.site import Site
from service.domain.site_file import load_site, with_saved_site
from service.runtime.stored_place import with_stored_place
from service.runtime.timing import timed_jobs

Result = TypeVar("Result")
Consumer = Callable[[CaptureJob, Iterator[Message]], Result]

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


def plan_jobs(
    inputs: Sequence[str],
    site: Site,
    *,
    images: bool = False,
    start: datetime | None = None,
    fps: float | None = None,
    join: bool = True,
) -> list[CaptureJob]:
    """A job for each input, or for each recording in a folder, under a name of its own.

    With `join`, files that follow one another are one job, named after the first.
    """
    spellings: dict[str, str] = {}
    for source in (source for given in inputs for source in _expand(given)):
        spellings.setdefault(os.path.realpath(source), source)
    cameras = [site.camera_for(source) for source in spellings.values()]
    jobs = timed_jobs(cameras, site.time_zone, start, fps, join=join)
    pose = site.pose
    if pose.threads is None and len(jobs) > 1:
        pose = pose.model_copy(update={"threads": max(1, usable_cores() // len(jobs))})
    named = zip(jobs, _named_apart([job.camera for job in jobs]), strict=True)
    jobs = [replace(job, camera=camera, pose=pose, images=images) for job, camera in named]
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
    found, skipped = list_folder(Path(given))
    if skipped:
        names = ", ".join(path.name + "/" * path.is_dir() for path in skipped)
        print(f"Skipped in {given}, as not recordings: {names}.", file=sys.stderr)
    if not found:
        raise InputError(f"The folder {given} holds no .bag, .db3, video or track file.")
    return list(map(str, found))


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
    remarks = _Remarks(lambda line: progress.console.out(f"{name}: {line}", highlight=False))
    if later := [f"{Path(part.path).name} from {part.offset_s:.2f} s" for part in job.parts[1:]]:
        remarks.say(f"Read as one camera with the files that follow it: {', '.join(later)}.")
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
                remarks.read(message)
                yield message
    except InputError as error:
        if reached_s is None:
            raise
        late_errors.append(f"The results cover the first {reached_s:.1f} s of {name}. {error}")
    finally:
        remarks.end_outage()
        progress.remove_task(task)


class _Remarks:
    """Says each of a source's notes once, and each gap in it, with its cause the first time."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._said: set[str] = set()
        self._outage: Outage | None = None
        self._t = 0.0

    def read(self, message: Message) -> None:
        if isinstance(message, CaptureStatus):
            for note in message.notes:
                self.say(note)
        elif isinstance(message, CrewUpdate):
            self._t = message.t
        elif isinstance(message, Outage):
            self._t = message.t
            self.end_outage()
            self._outage = message

    def say(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            self._show(line)

    def end_outage(self) -> None:
        outage, self._outage = self._outage, None
        if outage and outage.cause:
            cause = "" if outage.cause in self._said else f" {outage.cause}"
            self._said.add(outage.cause)
            self._show(f"Gap from {outage.t:.1f} to {self._t:.1f} s.{cause}")
