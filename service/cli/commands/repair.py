"""The `workface repair` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def repair(
    recording: Annotated[Path, Argument(help="A .bag that is cut, unindexed or damaged.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="The new file; NAME.repaired.bag by default.")
    ] = None,
) -> None:
    """Recover what is left of a .bag into a new file. The original is not changed.

    Each damaged chunk costs a frame or two. The start of the file, which describes the camera, must
    have survived. A .db3 cannot be repaired.
    """
    from capture.sources.bag_repair import repair_bag

    output = output or recording.parent / f"{recording.stem}.repaired.bag"
    recovery = repair_bag(recording, output)
    print(f"{output}: {recovery.color_images} colour images over {recovery.duration_s:.1f} s.")
    if recovery.damaged_chunks:
        print(f"Damaged chunks that were left out, whole or in part: {recovery.damaged_chunks}.")
