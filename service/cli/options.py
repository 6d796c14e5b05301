"""Options that several commands take, so that each is spelt and explained in one way."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from capture.errors import InputError
from service.cli.output import Format

_TIME = "such as 2027-01-04 or '2027-01-04 08:30'; with no offset, by the site's clock."


def model_option(name: str, meaning: str) -> Any:
    def locate(path: Path | None) -> Path | None:
        if path != Path("default"):
            return path
        from service.default_model import DEFAULT_MODEL

        return DEFAULT_MODEL

    text = f"{meaning} `default` names the built-in one."
    return Option(name, metavar="MODEL", callback=locate, help=text)


def time_option(name: str, meaning: str) -> Any:
    def parse(text: str) -> datetime:
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            raise InputError(f"{name} cannot be {text!r}. Give a time {_TIME}") from None

    return Option(name, metavar="TIME", parser=parse, help=meaning)


PERIOD_START = time_option("--from", f"The period's start, {_TIME}")
PERIOD_END = time_option("--to", "Its end, which is not included. A bare date means 00:00.")

Start = Annotated[
    datetime | None,
    time_option("--start", f"When a recording began, if it has no date or a wrong one: {_TIME}"),
]


def _check_fps(fps: float | None) -> float | None:
    if fps is not None and not 0.001 <= fps <= 1000:
        raise InputError(f"A frame rate of {fps:g} is not possible. Give the video's own rate.")
    return fps


Fps = Annotated[
    float | None,
    Option(
        metavar="N",
        callback=_check_fps,
        help="The frames a second at which it was filmed, if it has no rate or a wrong one.",
    ),
]
SiteFile = Annotated[
    Path | None, Option(metavar="FILE", help="The site file.", envvar="WORKFACE_CONFIG")
]
DataDir = Annotated[
    Path | None,
    Option(metavar="DIR", help="The service's data folder. By default, the one that `serve` uses."),
]
ModelFile = Annotated[Path | None, model_option("--model", "A model from `workface train`.")]
Host = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="127.0.0.1 by default. Beyond it, tokens and TLS are on."),
]
Port = Annotated[
    int | None, Option(metavar="N", min=0, max=65535, help="8000 by default; 0 takes a free one.")
]
RowFormat = Annotated[
    Format | None, Option("--format", help="By default, as the output's suffix says, or a table.")
]
RowFile = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="A .csv, .json, .jsonl or .txt file to write."),
]
