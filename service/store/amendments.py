"""The erasures and re-datings of a store, in order, so that a hub can repeat them on its copy."""

import secrets
import zlib
from typing import Annotated, cast

from pydantic import Field

from service.domain.events import Schema
from service.store.database import Store, Transaction, read_meta

_KEY, _COUNT, _LATEST_REDATING = "erasures", "erasure_count", "latest_redating"
_Ms = Annotated[int, Field(ge=-(2**62), le=2**62)]


class Erasure(Schema):
    token: str = Field(max_length=64)
    """Tells the erasures that a copied store inherited from its own."""
    from_ms: _Ms
    to_ms: _Ms

    def overlaps(self, start_ms: int, end_ms: int) -> bool:
        return start_ms < self.to_ms and (end_ms > self.from_ms or start_ms == self.from_ms)


class Redated(Schema):
    """It shares no field with an `Erasure`, so that an older hub cannot take it for one."""

    source: str
    period_ms: tuple[_Ms, _Ms]
    by_ms: int = Field(ge=-(2**50), le=2**50)
    gap_id: str | None = None


Amendment = Erasure | Redated


def log_erasure(transaction: Transaction, from_ms: int, to_ms: int) -> None:
    _log(transaction, Erasure(token=secrets.token_hex(8), from_ms=from_ms, to_ms=to_ms))


def log_redating(transaction: Transaction, redated: Redated) -> None:
    transaction.put(_LATEST_REDATING, _log(transaction, redated))


def _log(transaction: Transaction, amendment: Amendment) -> int:
    number = (read_meta(transaction.connection, _COUNT, int) or 0) + 1
    transaction.put(f"{_KEY}.{number}", amendment.model_dump())
    transaction.put(_COUNT, number)
    return number


def amendment_count(store: Store) -> int:
    return store.get(_COUNT, int) or 0


def latest_redating(store: Store) -> int:
    """Return its number among the amendments, or zero."""
    return store.get(_LATEST_REDATING, int) or 0


def amendments_after(store: Store, count: int) -> list[Amendment]:
    numbers = range(count + 1, amendment_count(store) + 1)
    shape = cast(type[Amendment], Amendment)
    return [each for n in numbers if (each := store.get(f"{_KEY}.{n}", shape))]


def history_version(store: Store) -> str:
    """Return a text that changes with each amendment and each change of categories."""
    return f"{amendment_count(store)}-{zlib.crc32(repr(store.mappings).encode()):x}"
