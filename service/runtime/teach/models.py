"""Lists the models that Teach has trained, and switches the service between them."""

import functools
from collections.abc import Collection
from pathlib import Path

from capture.errors import InputError
from service.default_model import DEFAULT_MODEL
from service.domain.events import Schema
from service.domain.site import Site
from service.recognition.metadata import Metadata
from service.recognition.model import load_model
from service.reports.provenance import note_site_check
from service.runtime.supervision.service import Service
from service.runtime.teach.training_messages import SITE_CHECK, SiteCheck

ORIGINAL = 0
"""The number of the model from before any teaching. Taught ones count from 1."""
_ORIGINAL_KEY = "teach:original_model"


class ModelEntry(Schema):
    number: int
    name: str
    in_use: bool
    trained_at: float | None = None
    check: SiteCheck | None = None
    unfit: str | None = None
    """Why it cannot be switched to."""


class ModelRegistry:
    def __init__(self, service: Service, folder: Path) -> None:
        self._service = service
        self._folder = folder.absolute()

    @property
    def original(self) -> Path | None:
        in_use = self._service.model_path
        if self._number_of(in_use) == ORIGINAL:
            return in_use
        return self._service.store.get(_ORIGINAL_KEY, Path)

    @property
    def name_in_use(self) -> str:
        return self._name(self._number_of(self._service.model_path))

    def next_path(self) -> Path:
        return self._folder / f"{max(self._taught(), default=0) + 1}.npz"

    def file(self, number: int) -> Path:
        return self._path(number) or DEFAULT_MODEL

    def listing(self) -> list[ModelEntry]:
        """Newest first."""
        in_use = self._number_of(self._service.model_path)
        taught = [
            ModelEntry(
                number=number,
                name=self._name(number),
                in_use=number == in_use,
                trained_at=path.stat().st_mtime,
                check=_check(path),
                unfit=self._why_unfit(path),
            )
            for number, path in sorted(self._taught().items(), reverse=True)
        ]
        return [
            *taught,
            ModelEntry(
                number=ORIGINAL,
                name=self._name(ORIGINAL),
                in_use=in_use == ORIGINAL,
                unfit=self._why_unfit(self.file(ORIGINAL)),
            ),
        ]

    def switch(self, number: int) -> None:
        if reason := self._why_unfit(self.file(number)):
            raise InputError(reason)
        original = self.original
        self._service.store.put(_ORIGINAL_KEY, original and str(original.absolute()))
        self._service.switch_model(self._path(number))

    def note_scores(self, taught: Path, rival: Metadata) -> None:
        """Store the held-out accuracy of the new model and its rival, for reports to quote."""
        check, store = _check(taught), self._service.store
        if check:
            metadata, name = (
                load_model(taught).metadata,
                f"a trial of {self._name(int(taught.stem))}",
            )
            note_site_check(store, metadata, name, check.accuracy, check.seconds, check.recall)
            if not check.rival_saw_tracks:
                score = check.rival.accuracy, check.seconds, check.rival.recall
                note_site_check(store, rival, check.rival_name, *score)

    def _why_unfit(self, path: Path) -> str | None:
        if not (self._service.site.goals and path.exists()):
            return None
        activities, _ = _facts(path, path.stat().st_mtime_ns)
        if lacking := goal_activities_beyond(self._service.site, activities):
            return (
                f"The goals use {lacking}, which this model does not know. Change those steps "
                "under Goals, and then switch."
            )
        return None

    def _taught(self) -> dict[int, Path]:
        return {
            int(path.stem): path for path in self._folder.glob("*.npz") if path.stem.isdecimal()
        }

    def _number_of(self, path: Path | None) -> int:
        numbers = {each.resolve(): number for number, each in self._taught().items()}
        return numbers.get(path.resolve(), ORIGINAL) if path else ORIGINAL

    def _path(self, number: int) -> Path | None:
        if number == ORIGINAL:
            return self.original
        if path := self._taught().get(number):
            return path
        raise InputError(f"There is no model {number}. Reload the page.")

    def _name(self, number: int) -> str:
        if number != ORIGINAL:
            return f"Model {number}"
        original = self.original
        return original.name if original else "Built-in model"


def goal_activities_beyond(site: Site, known: Collection[str]) -> str:
    """List in words the activities that the site's goals name and that are not `known`."""
    named = {name for goal in site.goals for step in goal.steps for name in step.activity}
    return ", ".join(name.replace("_", " ") for name in sorted(named.difference(known)))


def _check(path: Path) -> SiteCheck | None:
    return _facts(path, path.stat().st_mtime_ns)[1]


@functools.lru_cache(maxsize=1000)
def _facts(path: Path, modified_ns: int) -> tuple[Collection[str], SiteCheck | None]:
    model = load_model(path)
    noted = model.metadata.notes.get(SITE_CHECK)
    return model.activities, SiteCheck.model_validate(noted) if noted else None
