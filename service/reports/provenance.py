"""What a store's figures rest on: which models, and whether the input was simulated.

It is kept in the store, so that a report made months later still says so.
"""

import json
import sqlite3
from collections.abc import Collection, Sequence
from dataclasses import asdict

from service.recognition.metadata import Metadata
from service.reports.scope import Scope
from service.reports.wording import duration, percent
from service.store import SegmentFilter, Store
from service.store.pages import LARGEST_INTEGER, find_segments

SITE_CHECK = "site_check"
"""The key in a model's notes under which Teach leaves its `accuracy` over `seconds` held out."""
NOT_EVALUATED = (
    "The model has not been evaluated on this site's own labels, so its error here is unknown. "
    "Label a few minutes under Teach to measure it."
)
_UNKNOWN_MODEL = (
    "This store does not say which models made its segments, as on a hub. They may not have "
    "been evaluated on their sites' own labels."
)


def model_notice(metadata: Metadata, *, built_in: bool) -> str:
    match metadata.notes.get(SITE_CHECK):
        case {"accuracy": float(accuracy), "seconds": float(seconds)}:
            return (
                f"The model was taught on this site. On {duration(seconds)} of labels held out "
                f"from training, it was right {percent(accuracy)} of the time."
            )
    if built_in or metadata.held_out is None:
        return NOT_EVALUATED
    return (
        f"The model was right {percent(metadata.held_out.accuracy)} of the time on labels held out "
        "from its training. Unless those came from here, it has not been evaluated on this "
        "site's own labels."
    )


def note_model(store: Store, metadata: Metadata, *, built_in: bool) -> None:
    """The segments stored from now on come from this model."""
    notice = model_notice(metadata, built_in=built_in)
    used = store.get("models") or []
    if not used or used[-1]["notice"] != notice:
        store.put("models", [*used, {"after": store.hello().newest_seq, "notice": notice}])


def note_simulated(store: Store, source: str) -> None:
    store.put(f"simulated:{source}", True)


def simulated_among(connection: sqlite3.Connection, sources: Collection[str]) -> list[str]:
    query = "SELECT 1 FROM meta WHERE key = 'simulated:' || ?"
    return [source for source in sources if connection.execute(query, (source,)).fetchone()]


def model_notices(connection: sqlite3.Connection, scopes: Sequence[Scope]) -> list[str]:
    """One for each model whose segments fall in the periods."""
    row = connection.execute("SELECT value FROM meta WHERE key = 'models'").fetchone()
    if row is None:
        return [_UNKNOWN_MODEL]
    used = json.loads(row[0])
    stops = [*(model["after"] for model in used[1:]), LARGEST_INTEGER]
    filters = [SegmentFilter(**asdict(scope)) for scope in scopes]
    notices = [
        model["notice"]
        for model, stop in zip(used, stops, strict=True)
        if any(
            seq <= stop
            for wanted in filters
            for seq, _ in find_segments(connection, wanted, model["after"], 1)
        )
    ]
    if len(notices) > 1:
        notices.insert(0, "The model was changed along the way, which can itself move the shares.")
    return list(dict.fromkeys(notices)) or [used[-1]["notice"]]
