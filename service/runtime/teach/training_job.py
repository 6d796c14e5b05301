"""Trains on Teach's labels and scores the result beside the present model.

It runs as a process of its own, at low priority, so that capture goes on undisturbed. Its argument
is a `TrainingRequest`, and it prints a `TrainingState` a line.
"""

import os
import sys
from dataclasses import replace

from capture.errors import InputError
from service.default_model import DEFAULT_MODEL
from service.recognition.dataset import Recording, load_recordings
from service.recognition.evaluation.activities import evaluate
from service.recognition.model import Model, load_model, save_model
from service.recognition.training import train
from service.recognition.training.options import Progress, TrainingOptions, part_of
from service.recognition.training.splits import hold_out
from service.reports.trained_marks import mark_trained
from service.runtime.teach.training_messages import (
    SITE_CHECK,
    SiteCheck,
    SiteScore,
    TrainingRequest,
    TrainingState,
)


def teach(request: TrainingRequest, progress: Progress) -> None:
    base = load_model(request.original or DEFAULT_MODEL) if request.adapt else None
    known = base.activities if base else ()
    recordings = [
        each for files in request.material for each in load_recordings(*files, activities=known)
    ]
    options = TrainingOptions(base=base, pretrained=load_model(DEFAULT_MODEL))
    check = _check(recordings, options, request, part_of(progress, 0, 0.5))
    model = train(recordings, options, part_of(progress, 0.5 if check else 0, 0.99))
    notes = {SITE_CHECK: check.model_dump()} if check else {}
    metadata = model.metadata.model_copy(update={"notes": notes})
    save_model(
        request.output, replace(model, metadata=mark_trained(metadata, request.audit_instants))
    )


def _check(
    recordings: list[Recording],
    options: TrainingOptions,
    request: TrainingRequest,
    progress: Progress,
) -> SiteCheck | None:
    """Scores a model that is trained in the same way, but without the held-out labels."""
    split = hold_out(recordings)
    if split is None:
        return None
    kind, kept, held = split
    trial = train(kept, options, lambda share, _: progress(0.9 * share, "Training a trial model"))
    progress(0.9, "Scoring both models on the held-out labels")
    present = load_model(request.present or DEFAULT_MODEL)

    def score(model: Model) -> tuple[SiteScore, float]:
        scores = evaluate(model, held, max_delay_s=request.max_delay_s)
        figures = SiteScore(
            accuracy=scores.accuracy,
            f1=scores.f1[50],
            misallocated=scores.misallocated,
            recall=scores.recall,
        )
        return figures, scores.seconds

    new, seconds = score(trial)
    seen = set(present.metadata.trained_on.fingerprints)
    return SiteCheck(
        **new.model_dump(),
        split=kind,
        seconds=seconds,
        rival=score(present)[0],
        rival_name=request.present_name,
        rival_saw_tracks=any(recording.fingerprint in seen for recording in held),
    )


def _tell(state: TrainingState) -> None:
    # If the service has gone, this fails, and training ends with it.
    print(state.model_dump_json(), flush=True)


if __name__ == "__main__":
    if sys.platform != "win32":  # there the priority is set by whoever starts the process
        os.nice(15)
    try:
        teach(
            TrainingRequest.model_validate_json(sys.argv[1]),
            lambda share, step: _tell(TrainingState(running=True, share=share, step=step)),
        )
    except InputError as error:
        _tell(TrainingState(error=str(error)))
    else:
        _tell(TrainingState(share=1))
