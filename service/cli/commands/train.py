"""The `workface train` command."""

from pathlib import Path
from typing import Annotated

import typer

from service.cli import learning_options as shared
from service.cli.output import check_output


def train(
    folder: shared.Folder,
    labels: shared.Labels,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    method: shared.Method = "hybrid",
    base: shared.Base = None,
    background: shared.Background = None,
    uniform_transitions: shared.UniformTransitions = False,
    seed: shared.Seed = 0,
    effort: shared.Effort = 1.0,
    states: shared.States = None,
    codebook: shared.Codebook = None,
    pretrained: shared.Pretrained = True,
    unlabelled: shared.Unlabelled = None,
) -> None:
    """Learn a model from the sequences that the labels name."""
    import sys

    from service.cli.progress import progress_bar
    from service.recognition import training
    from service.recognition.dataset import load_recordings
    from service.recognition.evaluation.summary import describe_training
    from service.recognition.model import check_replaceable, save_model

    options = shared.training_options(
        method, base, uniform_transitions, seed, effort, states, codebook, pretrained, unlabelled
    )
    taught = options.base.activities if options.base else ()
    recordings = load_recordings(folder, labels, background, taught)
    check_output(output, [labels, base])
    check_replaceable(output)
    with progress_bar() as progress:
        model = training.train(recordings, options, progress)
    save_model(output, model)
    print(describe_training(model.metadata, options.base.metadata if options.base else None))
    print(f"Wrote {output}.", file=sys.stderr)
