from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from service.cli.output import check_output
from service.cli.store_options import SiteFile

_TIME = "such as 2027-01-04 or '2027-01-04 07:00', by the site's clock"


def report(
    inputs: Annotated[
        list[str] | None,
        Argument(
            metavar="INPUT...",
            help="A service's data folder, or recordings, videos, track files or folders of them. "
            "By default, the data folder that `serve` uses.",
        ),
    ] = None,
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")] = Path(
        "report.html"
    ),
    config: SiteFile = None,
    model: Annotated[Path | None, Option(help="The model that reads recordings.")] = None,
    start: Annotated[str | None, Option("--from", help=f"The period's start, {_TIME}.")] = None,
    end: Annotated[str | None, Option("--to", help="Its end. A bare date means 00:00.")] = None,
    source: Annotated[str | None, Option(help="One camera only.")] = None,
    zone: Annotated[str | None, Option(help="One zone only.")] = None,
    baseline_from: Annotated[
        str | None, Option(help="The start of a period to compare with.")
    ] = None,
    baseline_to: Annotated[str | None, Option(help="The end of that period.")] = None,
) -> None:
    """Write an activity analysis as one self-contained, printable HTML file."""
    import sys
    from contextlib import ExitStack
    from dataclasses import replace
    from datetime import datetime

    from capture.errors import InputError
    from service.config import load_site
    from service.reports.document import report_html
    from service.reports.inputs import check_places, open_study
    from service.reports.scope import selected

    try:
        times = [
            datetime.fromisoformat(text) if text else None
            for text in (start, end, baseline_from, baseline_to)
        ]
    except ValueError:
        raise InputError(f"A period's start and end are times {_TIME}.") from None
    check_output(output, [*(inputs or ()), config, model])
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"A report is HTML. Name the file {output.stem}.html, and print it for a PDF."
        )

    with ExitStack() as cleanup:
        study, errors = open_study(inputs or (), load_site(config), model, cleanup)
        wanted = selected(study.site, times[0], times[1], source, zone)
        baseline = (
            selected(study.site, times[2], times[3], source, zone) if any(times[2:]) else None
        )
        check_places(study.store, wanted)
        page = report_html(replace(study, wanted=wanted, baseline=baseline))
    output.write_text(page, "utf-8")
    print(f"Wrote {output}.", file=sys.stderr)
    if errors:
        raise InputError("\n".join(errors))
