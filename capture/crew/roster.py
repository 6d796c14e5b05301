"""Who is who: gives each body to a worker, admits newcomers and ends visits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from capture.crew.body import TRUNK, Body
from capture.crew.clothing import clothing_difference
from capture.crew.leads import Lead
from capture.crew.worker import Worker
from capture.frames import Intrinsics
from capture.site.geometry import project

HIDDEN_S = 5.0
"""A visit ends when the worker has been hidden this long. More risks joining two people."""
LEFT_VIEW_S = 1.5
"""The same for a worker who was last seen walking out of the image."""
LONGEST_UNSEEN_S = 60.0
"""The same while depth still shows a body where the worker was."""
_STRANGER = 7.5
_ADMISSION_MERIT = 4.0
_PROBATION_S = 1.5


@dataclass(frozen=True, slots=True)
class Look:
    """A body, and why the network looked there."""

    body: Body
    sought: Worker | Lead


class Roster:
    def __init__(self) -> None:
        self.workers: list[Worker] = []
        """Those on probation too."""
        self._admitted = 0

    def update(self, t: float, looks: Sequence[Look]) -> list[Worker]:
        """Returns the workers who were seen."""
        looks = _distinct(t, [look for look in looks if _is_person(look)])
        pairs = sorted(
            (cost, i, k)
            for i, look in enumerate(looks)
            for k, worker in enumerate(self.workers)
            if (cost := _cost(t, look, worker)) < _STRANGER
        )
        owners: dict[int, Worker] = {}
        for _, i, k in pairs:
            if i not in owners and self.workers[k] not in owners.values():
                owners[i] = self.workers[k]
        for worker in self.workers:
            worker.misses += worker not in owners.values()
        seen = []
        for i, look in enumerate(looks):
            clear = not any(_overlap(look.body, other.body) for other in looks if other is not look)
            if i in owners:
                worker = owners[i]
                worker.see(t, look.body, in_the_clear=clear)
            elif _merit(look) > 0:
                worker = Worker(t, look.body)
                self.workers.append(worker)
            else:
                continue
            if worker.number is None:
                worker.merit += _merit(look)
                if worker.merit >= _ADMISSION_MERIT and t - worker.first_seen >= 0.25:
                    self._admit(worker)
            seen.append(worker)
        return seen

    def dismiss(self, t: float, lens: Intrinsics) -> list[Worker]:
        """Removes and returns those whose visit, or probation, is over."""
        gone = [worker for worker in self.workers if _is_gone(t, worker, lens)]
        self.workers = [worker for worker in self.workers if worker not in gone]
        return gone

    def _admit(self, newcomer: Worker) -> None:
        """A newcomer who looks like someone just lost, and could have got here, is that worker."""

        def unlikeness(lost: Worker) -> float:
            unseen = newcomer.first_seen - lost.last_seen
            distance = float(np.linalg.norm((newcomer.origin - lost.centre)[:2]))
            if newcomer.body.support is not None:
                distance = float(np.linalg.norm(newcomer.origin - lost.centre))
            if unseen < -0.15 or distance > 0.9 + 1.8 * max(unseen, 0):
                return math.inf
            return clothing_difference(lost.clothing, newcomer.clothing) + 0.03 * distance

        lost = [worker for worker in self.workers if worker.number is not None and worker.misses]
        likeliest = min(lost, key=unlikeness, default=None)
        if likeliest is not None and unlikeness(likeliest) < 0.3:
            newcomer.number, likeliest.number = likeliest.number, None
            likeliest.first_seen = -math.inf
        else:
            self._admitted += 1
            newcomer.number = self._admitted


def _is_person(look: Look) -> bool:
    body = look.body
    if body.score < 0.5 or body.framed.sum() < 3 or body.region.size < 24:
        return False
    return body.support is None or (0.55 < body.scale < 1.6 and body.support > 0.3)


def _merit(look: Look) -> float:
    """One sighting's evidence that a newcomer is a person; negative if it speaks against."""
    body = look.body
    merit = 1.0 if body.score > 0.95 else 0.4 if body.score > 0.8 else -0.3
    if body.framed[TRUNK].sum() < 2:
        return -0.3
    if body.support is not None and not (body.support > 0.55 and 0.7 < body.scale < 1.4):
        return -0.3
    return merit


def _cost(t: float, look: Look, worker: Worker) -> float:
    return (
        worker.strangeness(t, look.body) - (look.sought is worker) + 1.5 * (worker.number is None)
    )


def _distinct(t: float, looks: list[Look]) -> list[Look]:
    """Of several looks that found one body, keeps the one that was meant for it."""

    def rank(look: Look) -> float:
        if isinstance(look.sought, Lead):
            return 6.0 - look.body.score
        return min(_cost(t, look, look.sought), 8.0) + 2.0 * (look.sought.misses > 0)

    kept: list[Look] = []
    for look in sorted(looks, key=rank):
        if not any(_same_body(look.body, other.body) for other in kept):
            kept.append(look)
    return kept


def _apart_m(first: Body, second: Body) -> float:
    """Between the heads and trunks as the camera sees them, whichever way each faces."""
    offsets = first.rays[:, :2] - second.rays[:, :2]
    spine = np.array([offsets[0], (offsets[1] + offsets[2]) / 2, (offsets[7] + offsets[8]) / 2])
    return float(np.sqrt((spine**2).sum(axis=1)).mean() * min(first.centre[2], second.centre[2]))


def _same_body(first: Body, second: Body) -> bool:
    apart = _apart_m(first, second)
    if first.support is None or second.support is None:
        return apart < 0.25
    return apart < 0.1 or (apart < 0.33 and abs(first.centre[2] - second.centre[2]) < 0.35)


def _overlap(body: Body, other: Body) -> bool:
    return other.centre[2] < body.centre[2] + 0.3 and _apart_m(body, other) < 0.45


def _is_gone(t: float, worker: Worker, lens: Intrinsics) -> bool:
    if worker.number is None:
        return worker.misses > 2 or worker.merit < -0.5 or t - worker.first_seen > _PROBATION_S
    if not worker.misses:
        return False
    x, y = project(worker.expected_centre(t), lens)
    margin = 0.15 * lens.fx / max(worker.centre[2], 0.5)
    if not (margin < x < lens.width - margin and 0 < y < lens.height):
        return t - worker.last_sensed > LEFT_VIEW_S or t - worker.last_seen > HIDDEN_S
    return t - worker.last_sensed > HIDDEN_S or t - worker.last_seen > LONGEST_UNSEEN_S
