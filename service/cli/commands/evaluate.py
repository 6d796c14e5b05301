"""The `workface evaluate` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from service.cli import learning_options as shared
from service.cli.options import model_option
from service.cli.output import check_folder


def evaluate(
    folder: shared.Folder,
    labels: shared.Labels,
    model: Annotated[
        Path | None,
        model_option("--model", "Score this model, instead of cross-validating by subject."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Write scores and pictures here."),
    ] = None,
    format_: Annotated[Literal["table", "json"], typer.Option("--format")] = "table",
    folds: Annotated[int, typer.Option(min=2, help="How many groups of subjects.")] = 5,
    max_delay: Annotated[float, typer.Option(help="Seconds until a segment is final.")] = 2.0,
    method: shared.Method = "hybrid",
    base: shared.Base = None,
    background: shared.Background = None,
    uniform_transitions: shared.UniformTransitions = False,
    seed: shared.Seed = 0,
    effort: shared.Effort = 1.0,
    states: shared.States = None,
    codebook: shared.Codebook = None,
    pretrained: shared.Pretrained = True,
) -> None:
    """Score a model on labels with the code that serves, or cross-validate by subject."""
    import json
    import sys

    from capture.errors import InputError
    from capture.files import replace_file
    from service.cli.progress import progress_bar
    from service.recognition.dataset import load_recordings
    from service.recognition.evaluation import activities as evaluation
    from service.recognition.evaluation.summary import describe_scores
    from service.recognition.labels import clean_name
    from service.recognition.model import load_model
    from service.recognition.training.options import TrainingOptions

    options = shared.training_options(
        method, base, uniform_transitions, seed, effort, states, codebook, pretrained, None
    )
    if model and options != TrainingOptions(pretrained=options.pretrained):
        raise InputError("--model scores a finished model. Leave out the options for training.")
    if not max_delay > 0:
        raise InputError(f"--max-delay is {max_delay:g}. Give a number of seconds above 0.")
    loaded = load_model(model) if model else None
    known = loaded or options.base
    recordings = load_recordings(
        folder, labels, background, known.activities if known else (), keep_missed=True
    )
    if output:
        check_folder(output)
    for warning in evaluation.cautions(loaded, options.base, recordings):
        print(f"Warning: {warning}", file=sys.stderr)
    if loaded:
        trained = [evaluation.Fold(loaded, recordings)]
    else:
        with progress_bar() as progress:
            kind, trained = evaluation.train_folds(recordings, options, progress, folds)
        print(f"Cross-validated in {len(trained)} folds, by {kind}.", file=sys.stderr)

    scores = evaluation.score_folds(trained, [clean_name(background or "")], max_delay)
    goals, titled_goals = {}, {}
    if any(fold.model.goals for fold in trained):
        from service.pipeline.goal_evaluation import MEANINGS, score_goals

        goals = score_goals(trained)
        titled_goals = {MEANINGS[name]: share for name, share in goals.items()}
    report = json.dumps(scores.figures() | ({"goals": goals} if goals else {}), indent=2)
    print(report if format_ == "json" else describe_scores(scores, titled_goals))
    if output:
        from service.recognition.evaluation.pictures import draw_confusion, draw_timelines

        replace_file(output / "scores.json", f"{report}\n".encode())
        draw_confusion(scores, output / "confusion.png")
        draw_timelines(scores, output / "timelines.png")
        print(f"Wrote scores.json, confusion.png and timelines.png in {output}.", file=sys.stderr)
    elif format_ == "table":
        print("Add -o DIR for a confusion matrix and timelines as pictures.", file=sys.stderr)
