"""The `workface erase` command."""

from datetime import datetime
from typing import Annotated

from typer import Option, confirm

from service.cli.options import PERIOD_END, PERIOD_START, DataDir, SiteFile


def erase(
    period_start: Annotated[datetime, PERIOD_START],
    end: Annotated[datetime, PERIOD_END],
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
    data_dir: DataDir = None,
    config: SiteFile = None,
) -> None:
    """Delete for good every event and position of a period, even while the service runs.

    An event that overlaps the period goes whole, and a segment that is still open is never stored.
    A time with no offset is in the time zone of --config, or else in the one that the service last
    ran with.
    """
    from capture.errors import InputError
    from service.domain.events import to_ms
    from service.domain.site_file import load_site, with_served_time_zone
    from service.runtime.study.layout import is_study
    from service.runtime.teach.captured import erase_captured
    from service.store import Store, erasure
    from service.store.served import Served

    site = load_site(config)
    with Store(data_dir or site.data_dir, exclusive=False) as store:
        if is_study(store.path.parent):
            raise InputError(
                f"{store.path.parent} is a study, whose stored tracks would bring the period back. "
                "Remove the recording on its Footage page instead."
            )
        site = with_served_time_zone(site, Served.of(store).time_zone)
        first, last = (to_ms(site.localize(moment)) for moment in (period_start, end))
        if first >= last:
            raise InputError("--to must be later than --from; the period's end is not included.")
        if not yes:
            question = (
                f"Erase {period_start} to {end} (site clock: {site.time_zone}) from {store.path}?"
            )
            confirm(question, abort=True, err=True)
        tracks = erase_captured(store, first, last)
        also = f", and {tracks} of Teach's tracks" if tracks else ""
        print(f"Erased {erasure.erase(store, first, last)} events{also}.")
