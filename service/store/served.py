"""How the service last ran, for the commands that are given its data folder alone."""

from pathlib import Path
from typing import Self

from service.domain.events import Schema
from service.store.database import Store, Transaction

_KEY = "served"


class Served(Schema):
    time_zone: str | None = None
    site_file: Path | None = None
    model: Path | None = None

    @classmethod
    def of(cls, store: Store) -> Self:
        return store.get(_KEY, cls) or cls()

    def note(self, keeper: Store | Transaction) -> None:
        keeper.put(_KEY, self.model_dump(mode="json"))

    @property
    def present_site_file(self) -> Path | None:
        """The site file, if it is still there. The folder may have moved to another machine."""
        return self.site_file if self.site_file and self.site_file.exists() else None
