"""Teach's state in a running service: its files, and at most one capture and one training run."""

import threading
from functools import partial

from capture.errors import InputError
from service.recognition.dataset import UNKNOWN
from service.runtime.supervision.service import Service
from service.runtime.teach.models import ModelRegistry
from service.runtime.teach.recorder import TrackRecorder
from service.runtime.teach.trainer import Trainer
from service.runtime.teach.training_messages import TrainingRequest
from service.runtime.teach.workspace import FOLDER, Workspace


class TeachSession:
    def __init__(self, service: Service) -> None:
        folder = service.data_dir / FOLDER
        self.workspace = Workspace(folder)
        self.models = ModelRegistry(service, folder / "models")
        self.recorder: TrackRecorder | None = None
        self.trainer: Trainer | None = None
        self._service = service
        self._starting = threading.Lock()

    def activities(self) -> list[str]:
        """The model's activities, then those that only the labels have."""
        labelled = (label.activity for label in self.workspace.labels())
        names = dict.fromkeys([*self._service.model.activities, *labelled])
        return [name for name in names if name != UNKNOWN]

    def start_capture(self, source: str, seconds: float) -> None:
        with self._starting:
            if self.recorder and self.recorder.state.running:
                raise InputError("A capture is already running. Stop it first.")
            folder = self.workspace.tracks_folder
            self.recorder = TrackRecorder(self._service, folder, source, seconds)

    def stop_capture(self) -> None:
        if self.recorder:
            self.recorder.stop()

    def start_training(self, *, adapt: bool) -> None:
        if len({label.activity for label in self.workspace.labels()}) < 2:
            raise InputError("Label at least two different activities first.")
        service, models = self._service, self.models
        with self._starting:
            if self.trainer and self.trainer.state.running:
                raise InputError("Training is already running. Wait for it, or cancel it.")
            request = TrainingRequest(
                tracks=self.workspace.tracks_folder,
                labels=self.workspace.labels_path,
                output=models.next_path(),
                present=service.model_path,
                present_name=models.name_in_use,
                original=models.original,
                adapt=adapt,
                max_delay_s=service.site.max_delay_s,
            )
            note_scores = partial(models.note_scores, request.output, service.model.metadata)
            self.trainer = Trainer(request, note_scores)

    def cancel_training(self) -> None:
        if self.trainer:
            self.trainer.stop()
