"""The `workface import` command."""

import re
from pathlib import Path
from typing import Annotated

import typer

from capture.errors import InputError
from service.cli.options import Fps, SiteFile, Start


def import_(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...",
            help="OpenPose, COCO-17, Kinect, NTU or BVH files, or folders of them; "
            "or labels from ELAN, BORIS or Label Studio.",
        ),
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="A folder for the track files, or a .csv for labels."),
    ],
    fps: Fps = None,
    size: Annotated[
        str | None,
        typer.Option(metavar="WxH", help="The image size, for keypoints that are fractions of it."),
    ] = None,
    start: Start = None,
    config: SiteFile = None,
) -> None:
    """Turn other tools' skeletons into a track file for each person, or their labels into CSV.

    Existing files are never overwritten. A bad file is named, the others are kept, and the exit
    code is 1. A file may have 256 MiB, and an OpenPose frame 8 MiB and 200 people.

    In 2D, people are followed by their track_id, or else by their motion, and scaled to roughly
    metres. A body that is listed in two halves is joined, and a joint at the origin is missing.
    Someone who is lost for 2 s starts a new track, and one seen for under 0.5 s is dropped. Frames
    over 1 s apart are refused.

    In 3D, the unit is metres, centimetres, millimetres or inches, whichever gives human limbs;
    otherwise the body is scaled to an adult's. A camera's tilt is found from the moments at which
    the person stands straight, and the floor is put under the ankles.
    """
    from service.domain.site_file import load_site
    from service.runtime.importing import import_labels, import_tracks

    if output.suffix.lower() == ".csv":
        import_labels(inputs, output, fps)
        return
    sides = re.fullmatch(r"\s*([1-9]\d{0,5})\s*[xX\u00d7,: ]\s*([1-9]\d{0,5})\s*", size or "")
    if size and not sides:
        raise InputError(f"--size cannot be {size!r}. Give the width and height, as in 1920x1080.")
    if start and not start.tzinfo:
        start = start.replace(tzinfo=load_site(config).time_zone)
    image_size = (int(sides[1]), int(sides[2])) if sides else None
    import_tracks(inputs, output, fps, image_size, start.timestamp() if start else 0.0)
