"""The options that `train` and `evaluate` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from capture.errors import InputError
from service.cli.options import model_option

if TYPE_CHECKING:
    from service.recognition.training.options import TrainingOptions

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder of track files.")]
Labels = Annotated[Path, typer.Option(help="CSV with sequence, start_s, end_s and activity.")]
Method = Annotated[
    Literal["hybrid", "bag-of-poses", "discrete", "gaussian"], typer.Option(help="How to learn.")
]
Base = Annotated[Path | None, model_option("--from", "Adapt this model, or add activities to it.")]
Background = Annotated[
    str | None, typer.Option(metavar="NAME", help="Make unlabelled time a class of this name.")
]
UniformTransitions = Annotated[
    bool,
    typer.Option("--uniform-transitions", help="Do not learn the order of the activities."),
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same model.")]
Effort = Annotated[float, typer.Option(help="A factor on the amount of training.")]
States = Annotated[
    int | None, typer.Option(help="States of each activity, for discrete and gaussian. Default 5.")
]
Codebook = Annotated[
    int | None,
    typer.Option(help="Poses for bag-of-poses (default 128), or symbols for discrete (32)."),
]
Pretrained = Annotated[
    bool, typer.Option(help="Start from what the default model knows of how people move.")
]
Unlabelled = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Also learn from these tracks, which need no labels."),
]


def training_options(
    method: Method,
    base: Path | None,
    uniform_transitions: bool,
    seed: int,
    effort: float,
    states: int | None,
    codebook: int | None,
    pretrained: bool,
    unlabelled: Path | None,
) -> "TrainingOptions":
    from capture.skeleton.tracks import read_track
    from service.default_model import DEFAULT_MODEL
    from service.recognition.dataset import Recording, track_files
    from service.recognition.model import load_model
    from service.recognition.training.options import TrainingOptions

    if not 0 < effort <= 100:
        raise InputError(f"--effort is {effort:g}. Give more than 0 and at most 100.")
    paths = track_files(unlabelled) if unlabelled else []
    return TrainingOptions(
        method,
        seed,
        load_model(base) if base else None,
        effort,
        uniform_transitions,
        states=states,
        codebook=codebook,
        pretrained=load_model(DEFAULT_MODEL) if pretrained else None,
        unlabelled=tuple(Recording(path.stem, read_track(path), ()) for path in paths),
    )
