"""What expires beside the events."""

from harness.stored_events import MONDAY_MS
from service.domain.events import from_ms
from service.reports.productivity import Quantity, change_quantities, read_quantities
from service.store import Store
from service.store.erasure import expire
from service.store.rollup import DAY_MS


def test_a_quantity_goes_once_the_labour_behind_it_begins_to_expire(tmp_path):
    mondays = [from_ms(MONDAY_MS + 7 * week * DAY_MS) for week in range(3)]
    first, second = (
        Quantity(amount=40, unit="m² of board", start=mondays[n], end=mondays[n + 1])
        for n in range(2)
    )
    with Store(tmp_path, durable=False) as store:
        for quantity in (first, second):
            change_quantities(store, quantity, keep=True)
        expire(store, 30, MONDAY_MS + 33 * DAY_MS)
        with store.reading() as connection:
            assert read_quantities(connection) == [second]
