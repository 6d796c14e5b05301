from pathlib import Path
from typing import Annotated

import typer


def weights(
    to: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="A folder to carry to a box that is never online."),
    ] = None,
) -> None:
    """Fetch the pose networks and print their folder."""
    from capture.networks.cache import cache_folder
    from capture.networks.weights import fetch_weights

    print(fetch_weights(to or cache_folder()))
