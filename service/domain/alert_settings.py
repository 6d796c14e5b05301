"""The `[[alerts]]` tables of a site file."""

from collections.abc import Collection, Sequence
from typing import Annotated, Self

from pydantic import Field, model_validator

from capture.settings import Settings
from service.domain.events import AlertKind

_Name = Annotated[str, Field(min_length=1, max_length=100)]
_KEYS_OF: dict[AlertKind, set[str]] = {
    "waiting": {"zone", "workers"},
    "overrun": {"goal"},
    "empty": {"station", "zone"},
    "silent": set(),
}


class AlertRule(Settings):
    name: _Name
    kind: AlertKind
    minutes: float = Field(gt=0, le=1440)
    """How long the trouble must last before the alert is raised."""
    source: _Name | None = None
    """One camera, or on a hub one box. By default, each of them."""
    zone: _Name | None = None
    station: _Name | None = None
    goal: _Name | None = None
    workers: int | None = Field(default=None, ge=1, le=100)
    """How many must wait at once; two by default."""

    @model_validator(mode="after")
    def _keys_suit_the_kind(self) -> Self:
        given = {key for key in ("zone", "station", "goal", "workers") if getattr(self, key)}
        for key in sorted(given - _KEYS_OF[self.kind]):
            raise ValueError(f"alert {self.name!r} is of kind {self.kind}, which takes no `{key}`")
        if self.kind == "overrun" and not given:
            raise ValueError(f"alert {self.name!r} needs the `goal` whose cycles it times")
        if self.kind == "empty" and len(given) != 1:
            raise ValueError(f"alert {self.name!r} needs either a `station` or a `zone`")
        return self

    @property
    def fewest_waiting(self) -> int:
        return self.workers or 2

    def describe(self, source: str) -> str:
        """Word the trouble for an alert's message."""
        place = f"in {self.zone}" if self.zone else f"in view of {source}"
        trouble = {
            "waiting": f"{self.fewest_waiting} or more waiting {place}",
            "overrun": f"A cycle of {self.goal} running",
            "empty": f"The station {self.station} empty" if self.station else f"Nobody {place}",
            "silent": f"Nothing from {source}",
        }[self.kind]
        return f"{trouble} for over {self.minutes:g} min."


def check_alert_names(rules: Sequence[AlertRule], **known: Collection[str]) -> None:
    """Raise ValueError for a repeated or misspelt name, which would make a rule that never fires.

    Each keyword is a key of a rule, with the names that it may take.
    """
    for place, rule in enumerate(rules):
        if any(other.name == rule.name for other in rules[:place]):
            raise ValueError(f"two alerts are named {rule.name!r}; rename one")
        for key, names in known.items():
            if (name := getattr(rule, key)) is not None and name not in names:
                remedy = f"choose from {', '.join(sorted(names))}" if names else "define it"
                raise ValueError(f"alert {rule.name!r} names the unknown {key} {name!r}; {remedy}")
