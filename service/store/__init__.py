"""Everything that the service remembers, in one SQLite file."""

from service.store.access import StoreFull
from service.store.database import Store, Transaction
from service.store.pages import SegmentFilter

__all__ = ["SegmentFilter", "Store", "StoreFull", "Transaction"]
