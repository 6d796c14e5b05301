"""The `workface report` command."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from service.cli.options import (
    PERIOD_END,
    PERIOD_START,
    DataDir,
    Fps,
    ModelFile,
    SiteFile,
    Start,
    time_option,
)
from service.cli.output import check_output

if TYPE_CHECKING:
    from service.reports.shapes import AuditFigures


def report(
    inputs: Annotated[
        list[str] | None,
        Argument(
            metavar="INPUT...",
            help="A service's data folder, or recordings, videos, track files or folders of them. "
            "By default, the data folder that `serve` uses.",
        ),
    ] = None,
    output: Annotated[
        Path, Option("--output", "-o", help="An .html report, or a .json summary.")
    ] = Path("report.html"),
    audit: Annotated[
        Path | None, Option(metavar="SHEET", help="A sheet from `workface audit`, filled in.")
    ] = None,
    labels: Annotated[
        Path | None,
        Option(metavar="FILE", help="Labels, which override the model where they speak."),
    ] = None,
    quantity: Annotated[
        list[str] | None,
        Option(
            metavar="'N UNIT'", help="What was put in place, such as '42 m2 of board'. Repeatable."
        ),
    ] = None,
    config: SiteFile = None,
    data_dir: DataDir = None,
    model: ModelFile = None,
    start: Start = None,
    fps: Fps = None,
    period_from: Annotated[datetime | None, PERIOD_START] = None,
    period_to: Annotated[datetime | None, PERIOD_END] = None,
    source: Annotated[str | None, Option(help="One camera only.")] = None,
    zone: Annotated[str | None, Option(help="One zone only.")] = None,
    baseline_from: Annotated[
        datetime | None, time_option("--baseline-from", "The start of a period to compare with.")
    ] = None,
    baseline_to: Annotated[
        datetime | None, time_option("--baseline-to", "The end of that period.")
    ] = None,
) -> None:
    """Write an activity analysis as one self-contained, printable HTML file, or as JSON.

    A data folder may be in use, and remembers its service's site file; --config names another. A
    recording with no clock starts at 00:00 on the day that its file was saved, unless --start dates
    it.
    """
    import sys
    from contextlib import ExitStack
    from dataclasses import replace

    from capture.errors import InputError
    from capture.files import replace_file
    from service.domain.site_file import load_site
    from service.recognition.labels import read_labels
    from service.reports.audit.sheet import filled_table
    from service.reports.document import report_html, summary_of
    from service.reports.periods import selected, selected_baseline
    from service.reports.productivity import parse_quantity
    from service.runtime.report_inputs import (
        check_selection,
        emptiness_notes,
        open_inputs,
        with_files,
    )

    if inputs and data_dir:
        raise InputError("A data folder must be the only input. Leave out --data-dir or the rest.")
    check_output(output, [*(inputs or ()), config, model, audit, labels])
    as_json = output.suffix.lower() == ".json"
    if not as_json and output.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"A report is HTML. Name the file {output.stem}.html, and print it for a PDF; or "
            f"{output.stem}.json for the figures."
        )
    if as_json and (quantity or baseline_from or baseline_to):
        raise InputError(
            "A .json summary holds no quantities and no comparison. Name an .html file."
        )
    # Before the long work, not after it.
    quantities = [parse_quantity(each) for each in quantity or ()]
    if audit:
        filled_table(audit)
    if labels:
        read_labels(labels)

    with ExitStack() as cleanup:
        request, errors = open_inputs(
            inputs or (), data_dir, load_site(config), model, cleanup, start=start, fps=fps
        )
        wanted = selected(request.site, period_from, period_to, source, zone)
        baseline = selected_baseline(request.site, baseline_from, baseline_to, wanted)
        check_selection(request.store, wanted, request.site)
        request = replace(request, wanted=wanted, baseline=baseline, quantities=quantities)
        request, notes = with_files(request, audit, labels)
        if not inputs:
            notes += emptiness_notes(request.store)
        summary = summary_of(request) if as_json or audit else None
        text = (
            summary.model_dump_json(indent=2) + "\n"
            if summary and as_json
            else report_html(request)
        )
    replace_file(output, text.encode())
    if summary and summary.audit:
        notes += _audit_notes(summary.audit)
    elif audit:
        notes.append(
            f"No answer of {audit} in this period names an activity, so nothing is audited."
        )
    print(*notes, f"Wrote {output}.", sep="\n", file=sys.stderr)
    if errors:
        raise InputError("\n".join(errors))


def _audit_notes(audit: "AuditFigures") -> list[str]:
    from service.reports.wording import percent, percent_range

    work = audit.categories["direct_work"]
    rate = f"Direct work is {percent(work.share)} ({percent_range(work)})"
    more = f" About {audit.answers_needed} more give 5 points." if audit.answers_needed else ""
    notes = [f"{rate}, by {audit.answers} answers.{more}"]
    if audit.covered_share < 0.995:
        notes.append(
            f"The checks cover only {percent(audit.covered_share)} of the time, so the "
            "intervals allow anything in the rest. Fill in rows from all of the input."
        )
    return notes
