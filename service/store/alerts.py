"""Finds the alerts that have been raised and not yet cleared."""

from service.domain.events import Alert
from service.store.database import Store
from service.store.rows import OPEN_END_MS, TABLES


def open_alerts(store: Store) -> list[Alert]:
    """Return them oldest first. On a hub, the boxes' are among them."""
    rest = f"FROM alerts WHERE end_ms = {OPEN_END_MS} ORDER BY start_ms"
    with store.reading() as connection:
        return [
            Alert.model_validate(fields) for _, fields in TABLES[Alert].select(connection, rest)
        ]
