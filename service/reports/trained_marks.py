"""Marks in a model the audit checks that trained it, so that it is never scored on them."""

import hashlib
from collections.abc import Iterable

from service.recognition.metadata import Metadata

_NOTE = "audit_instants"


def mark_trained(metadata: Metadata, instants: Iterable[str]) -> Metadata:
    """Write into a model's description which checks it has learnt from. They travel with it."""
    marked = sorted({*marked_instants(metadata), *instants})
    return metadata.model_copy(update={"notes": metadata.notes | {_NOTE: marked}})


def marked_instants(metadata: Metadata) -> list[str]:
    marked = metadata.notes.get(_NOTE)
    return list(map(str, marked)) if isinstance(marked, list) else []


def instant_key(source: str, since_epoch_ms: int) -> str:
    """Name an instant without telling whoever gets the model where and when it was."""
    return hashlib.sha256(f"{source}:{since_epoch_ms}".encode()).hexdigest()[:12]
