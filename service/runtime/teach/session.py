"""Teach's state in a running service: its files, and at most one capture and one training run."""

import contextlib
import threading
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from capture.errors import InputError
from service.domain.files import write_private
from service.recognition.dataset import UNKNOWN
from service.recognition.labels import Label
from service.reports.audit.training import AnswerLabel, AuditLabels, answer_labels
from service.runtime.study.service import StudyService
from service.runtime.study.training_labels import export_tracks, study_labels
from service.runtime.supervision.service import Service
from service.runtime.teach.models import ModelRegistry, goal_activities_beyond
from service.runtime.teach.recorder import CaptureState, TrackRecorder, state_after_restart
from service.runtime.teach.trainer import Trainer
from service.runtime.teach.training_messages import TrainingRequest
from service.runtime.teach.workspace import FOLDER, Workspace, label_file
from service.store import StoreFull
from service.store.study import corrected_activities

_SLOTS_KEY = "teach:activity_slots"


class TeachSession:
    def __init__(self, service: Service) -> None:
        folder = service.data_dir / FOLDER
        self.workspace = Workspace(folder)
        self.models = ModelRegistry(service, folder / "models")
        self.recorder: TrackRecorder | None = None
        self.trainer: Trainer | None = None
        self._service = service
        self._starting = threading.Lock()

    @property
    def capture(self) -> CaptureState:
        return self.recorder.state if self.recorder else state_after_restart(self._service.store)

    def source_labels(self) -> list[Label]:
        """In a study every correction is a label. A live service keeps no tracks for them."""
        study = self._service
        return [x for _, x in study_labels(study)] if isinstance(study, StudyService) else []

    def audit_labels(self) -> AuditLabels:
        is_study = isinstance(self._service, StudyService)
        return answer_labels(self._service.store) if is_study else AuditLabels([], [])

    def activities(self) -> list[str]:
        """The model's activities, then those that only labels and corrections have."""
        with self._service.store.reading() as connection:
            corrected = corrected_activities(connection)
        labelled = (label.activity for label in self.workspace.labels())
        names = dict.fromkeys([*self._service.model.activities, *labelled, *corrected])
        return [name for name in names if name != UNKNOWN]

    def activity_slots(self) -> list[str | None]:
        """Give each activity a place for good, which decides its key and colour. None is free."""
        store, names = self._service.store, self.activities()
        with self._starting:
            saved = store.get(_SLOTS_KEY, list[str]) or []
            slots = saved.copy()
            for name in (name for name in names if name not in saved):
                free = next((n for n, each in enumerate(slots) if each not in names), len(slots))
                slots[free : free + 1] = [name]
            if slots != saved:
                with contextlib.suppress(StoreFull):
                    store.put(_SLOTS_KEY, slots)
        return [name if name in names else None for name in slots]

    def why_not_afresh(self, labelled: Collection[str]) -> str | None:
        if lacking := goal_activities_beyond(self._service.site, labelled):
            return (
                f"The goals use {lacking}, which a model trained on these labels alone would not "
                "know. Label some of each, keep what the original model knows, or change the goals."
            )
        return None

    def start_capture(self, source: str, seconds: float) -> None:
        with self._starting:
            if self.recorder and self.recorder.state.running:
                raise InputError("A capture is already running. Stop it first.")
            folder = self.workspace.tracks_folder
            self.recorder = TrackRecorder(self._service, folder, source, seconds)

    def stop_capture(self) -> None:
        if self.recorder:
            self.recorder.stop()

    def start_training(self, *, adapt: bool, with_audit: bool = False) -> None:
        audit = self.audit_labels() if with_audit else AuditLabels([], [])
        labelled = {label.activity for label in (*self.workspace.labels(), *self.source_labels())}
        labelled |= {answer.activity for answer in audit.labels}
        if len(labelled) < 2:
            raise InputError("Label at least two different activities first.")
        if not adapt and (reason := self.why_not_afresh(labelled)):
            raise InputError(reason)
        service, models = self._service, self.models
        with self._starting:
            if self.trainer and self.trainer.state.running:
                raise InputError("Training is already running. Wait for it, or cancel it.")
            request = TrainingRequest(
                material=self._material(audit.labels),
                audit_instants=audit.instants,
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

    def _material(self, answers: Sequence[AnswerLabel]) -> list[tuple[Path, Path]]:
        workspace, service = self.workspace, self._service
        material = [(workspace.tracks_folder, workspace.labels_path)] if workspace.labels() else []
        if isinstance(service, StudyService):
            folder = service.scratch / "training"
            if labels := export_tracks(service, folder, answers):
                write_private(folder / "labels.csv", label_file(labels))
                material.append((folder, folder / "labels.csv"))
        if not material:
            raise InputError(
                "No label covers time in which its worker was seen. Label some that do."
            )
        return material
