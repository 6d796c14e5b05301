"""The Audit view's questions, its answers, and the figures that they give."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import StreamingResponse
from pydantic import AwareDatetime, Field

from capture.errors import InputError
from service.domain.checks import Answer, Footage
from service.domain.corrections import WorkerNumber
from service.domain.events import Schema, to_ms
from service.reports.audit.figures import audit_figures
from service.reports.audit.questions import Question, next_questions, question_at
from service.reports.audit.sheet import checks_csv
from service.reports.shapes import AuditFigures
from service.runtime.supervision.service import Service
from service.store import audits
from service.store.annotations import recorded_footage
from service.store.scope import make_scope
from service.web.api.dependencies import ADMIN, Id, Running, Wanted
from service.web.api.downloads import CSV, csv_download

router = APIRouter(prefix="/api/v1", tags=["audit"])

_NOT_FOUND: dict[int | str, dict[str, object]] = {404: {"description": "It is not there"}}


class AuditChoices(Schema):
    activities: dict[str, str]
    """What a checker may answer besides a category, each with its category."""
    recordings: list[str]
    """The sources whose footage can be watched."""
    cameras: list[str]
    """The sources that are running now."""


class NewCheck(Schema):
    """The answers to a question. A worker who is in view and left out counts as no worker."""

    round: WorkerNumber
    source: str
    time: AwareDatetime
    answers: list[Answer] = Field(max_length=200)


class SavedCheck(Schema):
    id: int


@router.get("/audit")
def figures(service: Running, wanted: Wanted) -> AuditFigures | None:
    """The audited shares, as in the summary. Null until a check names a category."""
    with service.store.reading() as connection:
        return audit_figures(connection, make_scope(connection, wanted))


@router.get("/audit/choices", dependencies=[ADMIN])
def choices(service: Running) -> AuditChoices:
    names = [
        name for name in (*service.model.activities, *service.site.categories) if name != "unknown"
    ]
    return AuditChoices(
        activities={name: service.site.categorize(name) for name in names},
        recordings=[each.source for each in _watchable(service)],
        cameras=[
            each.name
            for each in service.status().sources
            if each.state == "running" and not service.has_footage(each.name)
        ],
    )


@router.post("/audit/questions", dependencies=[ADMIN])
def questions(
    service: Running, wanted: Wanted, count: Annotated[int, Query(ge=1, le=100)] = 3
) -> list[Question]:
    """The next random instants of the footage. They stay the same until they are answered."""
    with service.store.reading() as connection:
        scope = make_scope(connection, wanted)
    return next_questions(service.store, scope, _watchable(service), count)


@router.post("/audit/now", dependencies=[ADMIN])
def question_now(
    service: Running,
    source: str,
    round_: Annotated[WorkerNumber | None, Query(alias="round")] = None,
) -> Question:
    """This instant of a running camera. Without `round` it only starts one: ask at random times."""
    running = (each for each in service.status().sources if each.state == "running")
    now = next((to_ms(each.time) for each in running if each.name == source and each.time), None)
    if now is None:
        raise InputError(f"{source} is not running, so there is nothing to check. See Live.")
    with service.store.writing() as transaction:
        connection = transaction.connection
        if round_ is None or not audits.extend_round(connection, round_, source, now + 1):
            round_ = audits.add_round(connection, [Footage(source, now, now + 1)])
    return question_at(service.store, round_, source, now)


@router.put("/audit/checks", dependencies=[ADMIN])
def save_check(service: Running, check: NewCheck) -> SavedCheck:
    """Stores an instant's answers, in place of any that it had."""
    with service.store.writing() as transaction:
        number = audits.save_check(
            transaction.connection, check.round, check.source, to_ms(check.time), check.answers
        )
    if number is None:
        raise InputError("That instant was not drawn, or its time has changed. Reload the page.")
    return SavedCheck(id=number)


@router.delete(
    "/audit/checks/{number}", dependencies=[ADMIN], status_code=204, responses=_NOT_FOUND
)
def take_back(service: Running, number: Id) -> None:
    with service.store.writing() as transaction:
        if not audits.delete_check(transaction.connection, number):
            raise HTTPException(404, "That check has been taken back already.")


@router.get("/export/audit.csv", response_class=StreamingResponse, responses=CSV)
def exported(service: Running, wanted: Wanted) -> StreamingResponse:
    """The period's answers, as a sheet that `workface report --audit` reads.

    Read back, they all weigh the same, even if some footage was checked more densely.
    """
    start, end = wanted.from_ms or 0, wanted.to_ms or 2**62
    with service.store.reading() as connection:
        checks = [
            check
            for check in audits.read_audit(connection).checks
            if wanted.source in (None, check.source) and start <= check.time_ms < end
        ]
        return csv_download("audit.csv", checks_csv(connection, checks))


def _watchable(service: Service) -> list[Footage]:
    with service.store.reading() as connection:
        return [each for each in recorded_footage(connection) if service.has_footage(each.source)]
