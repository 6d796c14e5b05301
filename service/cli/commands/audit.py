"""The `workface audit` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from service.cli.options import Fps, ModelFile, SiteFile, Start
from service.cli.output import check_output


def audit(
    inputs: Annotated[
        list[str],
        Argument(
            metavar="INPUT...",
            help="Recordings, videos, track files or folders of them, or one data folder.",
        ),
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="SHEET.csv", help="The sheet to write.")
    ] = Path("audit.csv"),
    count: Annotated[
        int, Option(metavar="N", min=1, max=20_000, help="How many instants to draw.")
    ] = 200,
    seed: Annotated[
        int | None, Option(metavar="S", min=0, help="The same seed draws the same instants.")
    ] = None,
    config: SiteFile = None,
    model: ModelFile = None,
    start: Start = None,
    fps: Fps = None,
) -> None:
    """Draw random instants for a person to check, which `report --audit` turns into true shares."""
    import sys
    from contextlib import ExitStack

    from capture.errors import InputError
    from capture.files import replace_file
    from service.domain.site_file import load_site
    from service.domain.spreadsheet import BYTE_ORDER_MARK
    from service.reports.audit.sheet import draw_sheet, holds_answers
    from service.runtime.report_inputs import open_inputs

    check_output(output, [*inputs, config, model])
    if output.suffix.lower() != ".csv":
        raise InputError(f"A sheet is CSV, which any spreadsheet opens. Name it {output.stem}.csv.")
    if output.exists() and holds_answers(output):
        raise InputError(f"{output} holds answers, which would be lost. Name a new file.")

    with ExitStack() as cleanup:
        request, errors = open_inputs(
            inputs, None, load_site(config), model, cleanup, start=start, fps=fps
        )
        with request.store.reading() as connection:
            sheet = "".join(draw_sheet(connection, count, seed))
    replace_file(output, (sheet if sheet.isascii() else BYTE_ORDER_MARK + sheet).encode())
    print(
        f"Wrote {count} instants to {output}. From the top down, watch each and fill in the "
        "worker's activity or category, 'not a worker' or 'cannot tell'. Add a row with no worker "
        f"for anyone who is missing. Then run `workface report` with --audit {output}.",
        file=sys.stderr,
    )
    if errors:
        raise InputError("\n".join(errors))
