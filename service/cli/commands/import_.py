from pathlib import Path
from typing import Annotated

import typer


def import_(
    folder: Annotated[Path, typer.Argument(help="OpenPose's JSON files, one for each frame.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder for the track files.")],
    fps: Annotated[float, typer.Option(help="The video's frame rate, which the files lack.")],
) -> None:
    """Turn OpenPose keypoints (BODY_25 or COCO) into a 2D track file for each person."""
    from capture.errors import InputError
    from capture.skeleton.importers.openpose import read_openpose
    from capture.skeleton.tracks import write_track

    tracks = {
        output / f"{video}_worker{number}.npz": track
        for video, people in read_openpose(folder, fps).items()
        for number, track in enumerate(people, 1)
    }
    if not tracks:
        raise InputError(f"Nobody is in view for half a second or more in {folder}.")
    if taken := next((path for path in tracks if path.exists()), None):
        raise InputError(f"{taken} exists, and labels may refer to it. Name another folder.")
    for path, track in tracks.items():
        write_track(path, track)
        print(path)
