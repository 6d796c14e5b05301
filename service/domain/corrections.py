"""A person's corrections to what the model published."""

from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, StringConstraints, model_validator

from service.domain.events import Schema, Timestamp

WorkerNumber = Annotated[int, Field(ge=0, lt=2**63)]
TypedName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


class Edit(Schema):
    """One change to the workers of one source. Where edits disagree, the later one holds.

    - `relabel` gives a stretch an `activity`, even where the tracker saw nobody. With none, it
      gives the stretch back to the model.
    - `drop` removes a false worker: a stretch, or with no times the whole visit.
    - `join` makes visits that do not overlap one worker, who keeps the lowest number.
    - `role` names the workers' trade, or with none clears it.
    """

    kind: Literal["relabel", "drop", "join", "role"]
    source: str
    workers: tuple[WorkerNumber, ...] = Field(min_length=1, max_length=10_000)
    start: Annotated[Timestamp, AwareDatetime] | None = None
    end: Annotated[Timestamp, AwareDatetime] | None = None
    activity: TypedName | None = None
    role: TypedName | None = None

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        if self.start or self.end or self.kind == "relabel":
            if self.kind in ("join", "role"):
                raise ValueError(f"a {self.kind} holds for whole visits; leave out the times")
            if not (self.start and self.end and self.start < self.end):
                raise ValueError("give a start, and an end that is later")
        if (self.activity and self.kind != "relabel") or (self.role and self.kind != "role"):
            raise ValueError("only a relabel takes an activity, and only a role takes a role")
        if self.kind == "join" and len(set(self.workers)) < 2:
            raise ValueError("a join needs two workers or more")
        return self


class NewCorrection(Schema):
    """Edits that are made, and undone, together."""

    edits: tuple[Edit, ...] = Field(min_length=1, max_length=10_000)


class Correction(NewCorrection):
    id: int
    made: Timestamp
