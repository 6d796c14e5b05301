"""The options by which a command finds the service's data folder."""

from pathlib import Path
from typing import Annotated

from typer import Option

SiteFile = Annotated[Path | None, Option(help="The site file.", envvar="WORKFACE_CONFIG")]
DataDir = Annotated[
    Path | None, Option(help="The service's data folder. By default, the one that `serve` uses.")
]
