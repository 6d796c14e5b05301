"""What a store's figures rest on: which models, and whether the input was simulated.

It is kept in the store, so that a report made months later still says so.
"""

import hashlib
import sqlite3
from collections.abc import Collection, Iterable, Sequence

from service.domain.events import Schema
from service.recognition.metadata import Metadata
from service.reports.trained_marks import marked_instants
from service.reports.wording import duration, percent
from service.store import SegmentFilter, Store
from service.store.database import read_meta
from service.store.pages import LARGEST_INTEGER, find_segments
from service.store.scope import Scope

NOT_EVALUATED = (
    "The model has not been evaluated on this site's own labels, so its error here is unknown."
)
_UNKNOWN_MODEL = (
    "This store does not say which models made its segments, as on a hub. They may not have "
    "been evaluated on their sites' own labels."
)


class _ModelUse(Schema):
    key: str
    notice: str
    after: int
    """The model made the segments whose `seq` is higher."""
    trained_instants: Sequence[str] = ()


def note_model(store: Store, metadata: Metadata, *, built_in: bool) -> None:
    """Record that the segments stored from now on come from this model."""
    used = store.get("models", list[_ModelUse]) or []
    if not used or used[-1].key != _key(metadata):
        notice = _unchecked_notice(metadata, built_in=built_in)
        after, instants = store.hello().newest_seq, marked_instants(metadata)
        used.append(
            _ModelUse(key=_key(metadata), notice=notice, after=after, trained_instants=instants)
        )
        store.put("models", [each.model_dump() for each in used])


def note_site_check(
    store: Store,
    metadata: Metadata,
    name: str,
    accuracy: float,
    seconds: float,
    shown: Iterable[str],
) -> None:
    """Record the score of the model `name` on this site's labels, which holds for no other site."""
    store.put(
        _key(metadata),
        f"On {duration(seconds)} of this site's own labels, held out from training, {name} was "
        f"right {percent(accuracy)} of the time. {_coverage(metadata, shown)}",
    )


def _coverage(metadata: Metadata, shown: Iterable[str]) -> str:
    checked = sorted(shown)
    others = [activity for activity in metadata.activities if activity not in checked]
    unchecked = f" It says nothing of {', '.join(others)}." if others else ""
    return f"That score covers {', '.join(checked)}.{unchecked}"


def _key(metadata: Metadata) -> str:
    return f"model_check:{hashlib.sha256(metadata.model_dump_json().encode()).hexdigest()}"


def _unchecked_notice(metadata: Metadata, *, built_in: bool) -> str:
    if built_in or metadata.held_out is None:
        return NOT_EVALUATED
    return (
        f"A first, rougher version of the model was right {percent(metadata.held_out.accuracy)} of "
        f"the time on labels held out from its training. "
        f"{_coverage(metadata, metadata.held_out.recall)} "
        "Unless those labels came from here, it has not been evaluated on this site's own labels."
    )


def note_simulated(store: Store, source: str) -> None:
    store.put(f"simulated:{source}", True)


def simulated_among(connection: sqlite3.Connection, sources: Collection[str]) -> list[str]:
    return [source for source in sources if read_meta(connection, f"simulated:{source}", bool)]


def model_notices(connection: sqlite3.Connection, scopes: Sequence[Scope]) -> list[str]:
    """Say how well each model that made the periods' segments has been evaluated."""
    if not (models := _models_in(connection, scopes)):
        return [_UNKNOWN_MODEL]
    notices = [read_meta(connection, each.key, str) or each.notice for each in models]
    # Older stores follow this notice with advice, which has no place in a report.
    notices = [NOT_EVALUATED if each.startswith(NOT_EVALUATED) else each for each in notices]
    if len({each.key for each in models}) > 1:
        notices.insert(0, "The model was changed along the way, which can itself move the shares.")
    return list(dict.fromkeys(notices))


def trained_instants(connection: sqlite3.Connection, scope: Scope) -> set[str]:
    """Return the keys of the audit checks that any of the period's models has learnt from."""
    return {key for model in _models_in(connection, [scope]) for key in model.trained_instants}


def _models_in(connection: sqlite3.Connection, scopes: Sequence[Scope]) -> list[_ModelUse]:
    """Return the models that made the periods' segments, or else the latest."""
    used = read_meta(connection, "models", list[_ModelUse]) or []
    stops = [*(model.after for model in used[1:]), LARGEST_INTEGER]
    filters = [
        SegmentFilter(each.source, zone=each.zone, from_ms=each.from_ms, to_ms=each.to_ms)
        for each in scopes
    ]
    models = [
        model
        for model, stop in zip(used, stops, strict=False)
        if any(
            seq <= stop
            for wanted in filters
            for seq, _ in find_segments(connection, wanted, model.after, 1)
        )
    ]
    return models or used[-1:]
