"""The `workface weights` command."""

from pathlib import Path
from typing import Annotated

import typer


def weights(
    to: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="A folder to carry to a box that is never online."),
    ] = None,
) -> None:
    """Fetch the pretrained networks and print their folder."""
    from capture.networks.cache import cache_folder
    from capture.networks.catalogue import fill_folder

    print(fill_folder(to or cache_folder()))
