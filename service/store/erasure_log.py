"""The periods that have been erased, in order, so that a hub can erase its copy of them."""

import secrets
import zlib

from pydantic import Field

from service.domain.events import Schema
from service.store.database import Store, read_meta

_KEY, _COUNT = "erasures", "erasure_count"


class Erasure(Schema):
    token: str = Field(max_length=64)
    """Tells the erasures that a copied store inherited from its own."""
    from_ms: int = Field(ge=-(2**62), le=2**62)
    to_ms: int = Field(ge=-(2**62), le=2**62)

    def overlaps(self, start_ms: int, end_ms: int) -> bool:
        return start_ms < self.to_ms and (end_ms > self.from_ms or start_ms == self.from_ms)


def log_erasure(store: Store, from_ms: int, to_ms: int) -> None:
    erasure = Erasure(token=secrets.token_hex(8), from_ms=from_ms, to_ms=to_ms)
    with store.writing() as transaction:
        number = read_meta(transaction.connection, _COUNT, int) or 0
        transaction.put(f"{_KEY}.{number + 1}", erasure.model_dump())
        transaction.put(_COUNT, number + 1)


def erasure_count(store: Store) -> int:
    return store.get(_COUNT, int) or 0


def erasures_after(store: Store, count: int) -> list[Erasure]:
    numbers = range(count + 1, erasure_count(store) + 1)
    return [erasure for n in numbers if (erasure := store.get(f"{_KEY}.{n}", Erasure))]


def history_version(store: Store) -> str:
    """Return a text that changes with each erasure and each change of categories."""
    return f"{erasure_count(store)}-{zlib.crc32(repr(store.mappings).encode()):x}"
