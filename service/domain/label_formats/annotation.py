"""One labelled stretch from another tool, and the row of a label file that it becomes."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from service.domain.tables import Row, clean_name

WORKER_NAME = re.compile(r"(?:.*worker\W?_?)?(\d{1,6})", re.IGNORECASE)


class Annotation(NamedTuple):
    video: str
    start_s: float
    end_s: float
    activity: str
    who: str = ""
    """A person's name, or a worker's number as in `worker 2`."""
    goal: str = ""
    row: int = 0


def annotation_rows(annotations: Iterable[Annotation]) -> list[Row]:
    rows = []
    for number, each in enumerate(annotations, 1):
        worker = WORKER_NAME.fullmatch(each.who)
        texts = {
            "sequence": re.split(r"[/\\]", each.video)[-1],
            "start_s": f"{each.start_s:.4f}",
            "end_s": f"{each.end_s:.4f}",
            "activity": each.activity,
            "subject": "" if worker else each.who,
            "worker": worker[1] if worker else "",
            "goal": each.goal,
        }
        rows.append((each.row or number, {name: clean_name(x) for name, x in texts.items()}))
    return rows
