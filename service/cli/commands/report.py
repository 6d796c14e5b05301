from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from service.cli.options import PERIOD_END, PERIOD_START, DataDir, ModelFile, SiteFile, time_option
from service.cli.output import check_output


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
    data_dir: DataDir = None,
    model: ModelFile = None,
    start: Annotated[datetime | None, PERIOD_START] = None,
    end: Annotated[datetime | None, PERIOD_END] = None,
    source: Annotated[str | None, Option(help="One camera only.")] = None,
    zone: Annotated[str | None, Option(help="One zone only.")] = None,
    baseline_from: Annotated[
        datetime | None, time_option("--baseline-from", "The start of a period to compare with.")
    ] = None,
    baseline_to: Annotated[
        datetime | None, time_option("--baseline-to", "The end of that period.")
    ] = None,
) -> None:
    """Write an activity analysis as one self-contained, printable HTML file."""
    import sys
    from contextlib import ExitStack
    from dataclasses import replace

    from capture.errors import InputError
    from service.domain.site_file import load_site
    from service.reports.document import report_html
    from service.reports.periods import selected
    from service.runtime.report_inputs import check_selection, open_inputs

    if inputs and data_dir:
        raise InputError("A data folder must be the only input. Leave out --data-dir or the rest.")
    check_output(output, [*(inputs or ()), config, model])
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"A report is HTML. Name the file {output.stem}.html, and print it for a PDF."
        )

    with ExitStack() as cleanup:
        request, errors = open_inputs(inputs or (), data_dir, load_site(config), model, cleanup)
        wanted = selected(request.site, start, end, source, zone)
        baseline = (
            selected(request.site, baseline_from, baseline_to, source, zone)
            if baseline_from or baseline_to
            else None
        )
        check_selection(request.store, wanted, request.site)
        page = report_html(replace(request, wanted=wanted, baseline=baseline))
    output.write_text(page, "utf-8")
    print(f"Wrote {output}.", file=sys.stderr)
    if errors:
        raise InputError("\n".join(errors))
