"""The `workface classify` command."""

from pathlib import Path
from typing import Annotated

import typer

from service.cli.options import ModelFile, RowFile, RowFormat
from service.cli.output import check_row_file, write_rows


def classify(
    clips: Annotated[
        list[Path],
        typer.Argument(metavar="CLIP...", help="Track files of one activity each, or folders."),
    ],
    model: ModelFile = None,
    format_: RowFormat = None,
    output: RowFile = None,
) -> None:
    """Name the one activity in each trimmed track."""
    from capture.runtime.startup import load_numba

    load_numba()
    from capture.errors import InputError
    from capture.skeleton.tracks import read_track
    from service.default_model import DEFAULT_MODEL
    from service.recognition.classification import Classified, classify_clip
    from service.recognition.dataset import track_files
    from service.recognition.model import load_model

    paths = [path for clip in clips for path in (track_files(clip) if clip.is_dir() else [clip])]
    check_row_file(output, format_, [*paths, model])
    loaded = load_model(model or DEFAULT_MODEL)
    rows, errors = [], []
    for path in paths:
        try:
            activity, confidence = classify_clip(loaded, read_track(path))
        except InputError as error:
            errors.append(str(error) if str(path) in str(error) else f"{path}: {error}")
            continue
        rows.append(
            Classified(source=path.stem, activity=activity, confidence=round(confidence, 3))
        )
    if rows:
        write_rows(rows, Classified, format_, output)
    if errors:
        others = f" {len(errors) - 1} more clips failed too." if len(errors) > 1 else ""
        raise InputError(errors[0] + others)
