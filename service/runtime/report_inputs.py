"""Opens what `workface report` was given: a data folder, or recordings."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from capture.errors import InputError
from capture.runtime.startup import load_numba
from capture.sources import source_name
from service.domain.site import DEFAULT_CATEGORIES, Site
from service.domain.site_file import load_site, with_saved_site, with_served_time_zone
from service.reports.audit.sheet import read_sheet
from service.reports.audit.vocabulary import Vocabulary
from service.reports.document import ReportRequest
from service.reports.labelling import label_edits
from service.reports.provenance import note_model
from service.reports.site_clock import SiteClock
from service.runtime.overlap.doubles import mark_doubles
from service.store import SegmentFilter, Store, StoreFull
from service.store.categories import OWN, CategoryMapping
from service.store.database import FILE_NAME
from service.store.scope import make_scope, recorded_activities, recorded_places, recorded_span
from service.store.scratch import scratch_folder
from service.store.served import Served


def open_inputs(
    inputs: Sequence[str],
    data_dir: Path | None,
    site: Site,
    model: Path | None,
    cleanup: ExitStack,
    *,
    start: datetime | None = None,
    fps: float | None = None,
) -> tuple[ReportRequest, list[str]]:
    """Return a request for all the input, and why any of several recordings could not be read."""
    paths = [path.parent if path.name == FILE_NAME else path for path in map(Path, inputs)]
    stores = [path for path in paths if (path / FILE_NAME).is_file()]
    folders = stores if paths else [data_dir or site.data_dir]
    if not folders:
        return _from_recordings(inputs, site, model or site.model, cleanup, start, fps)
    if len(paths) > 1:
        raise InputError(f"{folders[0]} is a data folder, which must be the only input.")
    for option, given in (("--model", model), ("--start", start), ("--fps", fps)):
        if given:
            raise InputError(f"A data folder's segments are already decoded. Leave out {option}.")
    store = cleanup.enter_context(Store(folders[0], for_reading=True))
    served = Served.of(store)
    if site.path:
        store.use_mappings(store.mappings | {OWN: CategoryMapping.of(site)})
    elif served.present_site_file:
        site = load_site(served.present_site_file)
    else:
        site = with_saved_site(site, folders[0])
    remarks = []
    try:
        mark_doubles(store)
    except StoreFull:
        remarks.append(
            "The store could not be written, so in the last minutes before that, a worker whom "
            "two cameras saw may count twice."
        )
    site = with_served_time_zone(site, served.time_zone)
    cameras = {source_name(camera): camera for camera in site.cameras}
    return ReportRequest(store, site, cameras, SegmentFilter(), remarks=remarks), []


def with_files(
    request: ReportRequest, sheet: Path | None, labels: Path | None
) -> tuple[ReportRequest, list[str]]:
    """Add an audit sheet and a label file to a request. Also return notes for the user."""
    if not (sheet or labels):
        return request, []
    site, notes = request.site, list[str]()
    by_zone = (name for table in site.zone_categories.values() for name in table)
    with request.store.reading() as connection:
        known = [*DEFAULT_CATEGORIES, *site.categories, *by_zone, *recorded_activities(connection)]
        if labels:
            edits, notes = label_edits(connection, labels, Vocabulary(known))
            known += filter(None, (edit.activity for edit in edits))
            request = replace(request, labels=edits)
        if sheet:
            record, more = read_sheet(connection, sheet, Vocabulary(known))
            request, notes = replace(request, audit=record), notes + more
    return request, notes


def check_selection(store: Store, wanted: SegmentFilter, site: Site) -> None:
    """Refuse a misspelt name or a wrong year, which would give a report of nobody."""
    with store.reading() as connection:
        sources, zones = recorded_places(connection, wanted.source)
        span, scope = recorded_span(connection, wanted.source), make_scope(connection, wanted)
    for kind, name, known in (("camera", wanted.source, sources), ("zone", wanted.zone, zones)):
        if name is not None and name not in known:
            others = f"Choose from {', '.join(known)}." if known else "Leave out the option."
            raise InputError(f"Nobody was seen in a {kind} called {name!r}. {others}")
    if span and not (span[0] < scope.to_ms and scope.from_ms < span[1]):
        first, last = (f"{SiteClock(site).local(ms):%Y-%m-%d %H:%M}" for ms in span)
        raise InputError(f"Nobody was seen in that period. Choose one between {first} and {last}.")


def emptiness_notes(store: Store) -> list[str]:
    """Someone who forgets to name their study must not take an empty report for its result."""
    with store.reading() as connection:
        if recorded_span(connection, None):
            return []
    return [f"Nobody has been seen in {store.path.parent}. Name a study's folder, or recordings."]


def _from_recordings(
    inputs: Sequence[str],
    site: Site,
    model_path: Path | None,
    cleanup: ExitStack,
    start: datetime | None,
    fps: float | None,
) -> tuple[ReportRequest, list[str]]:
    load_numba()
    from service.default_model import DEFAULT_MODEL
    from service.pipeline.site_model import load_model_for
    from service.runtime.batch import plan_jobs
    from service.runtime.report_recordings import store_recordings

    jobs, model = plan_jobs(inputs, site, start=start, fps=fps), load_model_for(site, model_path)
    folder = cleanup.enter_context(scratch_folder("workface-report-"))
    store = cleanup.enter_context(Store(folder, durable=False))
    store.save_mappings({OWN: CategoryMapping.of(site)})
    note_model(store, model.metadata, built_in=model_path in (None, DEFAULT_MODEL))
    outcome = store_recordings(store, jobs, site, model)
    if not outcome.results:
        outcome.raise_errors()
    mark_doubles(store)
    remarks = ["Not all of the input could be read."] if outcome.errors else []
    if clockless := list(filter(None, outcome.results)):
        which = clockless[0] if len(clockless) == 1 else f"{len(clockless)} of the inputs"
        remarks.append(f"There is no clock in {which}, so times there count from 00:00.")
        site = site.model_copy(update={"shifts": ()})
    cameras = {source_name(job.camera): job.camera for job in jobs}
    return ReportRequest(store, site, cameras, SegmentFilter(), remarks=remarks), outcome.errors
