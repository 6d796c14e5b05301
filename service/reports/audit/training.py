"""Audit answers as training labels."""

from typing import NamedTuple

from service.domain.checks import CANNOT_TELL, NOT_A_WORKER
from service.domain.site import CATEGORIES
from service.reports.trained_marks import instant_key
from service.store import Store
from service.store.annotations import epoch_ms
from service.store.audits import read_audit

REACH_S = 1.0
"""An answer labels this much on either side of its instant."""


class AnswerLabel(NamedTuple):
    """In the source's own seconds, like `start_s`."""

    source: str
    worker: int
    start_s: float
    end_s: float
    activity: str


class AuditLabels(NamedTuple):
    labels: list[AnswerLabel]
    """From the answers that name a worker and an activity. One worker's do not overlap."""
    instants: list[str]
    """For `mark_trained`. Every check counts, since those that give no label are no random few."""


def answer_labels(store: Store) -> AuditLabels:
    with store.reading() as connection:
        checks = read_audit(connection).checks
        epochs = {name: epoch_ms(connection, name) for name in {each.source for each in checks}}
    answers = sorted(
        (
            check.source,
            answer.worker,
            (check.time_ms - epochs[check.source]) / 1000,
            answer.activity,
        )
        for check in checks
        for answer in check.answers
        if answer.worker is not None and answer.activity
        if answer.activity not in (*CATEGORIES, NOT_A_WORKER, CANNOT_TELL)
    )
    labels: list[AnswerLabel] = []
    for source, worker, time_s, activity in answers:
        label = AnswerLabel(source, worker, time_s - REACH_S, time_s + REACH_S, activity)
        if labels and labels[-1][:2] == label[:2] and labels[-1].end_s > label.start_s:
            middle = (labels[-1].end_s + label.start_s) / 2
            labels[-1], label = labels[-1]._replace(end_s=middle), label._replace(start_s=middle)
        labels.append(label)
    instants = [instant_key(each.source, each.time_ms - epochs[each.source]) for each in checks]
    return AuditLabels([each for each in labels if each.start_s < each.end_s], instants)
