"""What expires or is erased beside the events."""

from harness.stored_events import MONDAY_MS, segment
from service.domain.events import from_ms
from service.reports.productivity import Quantity, change_quantities, read_quantities
from service.store import Store
from service.store.erasure import erase, expire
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


def test_erasing_takes_the_quantities_that_lose_labour_and_no_others(tmp_path):
    def quantity(first_s, last_s, source=None):
        start, end = (from_ms(MONDAY_MS + 1000 * t) for t in (first_s, last_s))
        return Quantity(amount=40, unit="blocks", start=start, end=end, source=source)

    def left_after_erasing(first_s, last_s, box=None):
        erase(store, MONDAY_MS + 1000 * first_s, MONDAY_MS + 1000 * last_s, box)
        with store.reading() as connection:
            return read_quantities(connection)

    both_days, first_day, of_b = quantity(0, 300), quantity(0, 200), quantity(0, 300, "b/cam")
    with Store(tmp_path, durable=False) as store:
        store.append(segment(t, t + 100, source=s) for t in (0, 200) for s in ("a/cam", "b/cam"))
        for each in (both_days, first_day, of_b, quantity(120, 130)):
            change_quantities(store, each, keep=True)
        assert left_after_erasing(100, 200) == [both_days, first_day, of_b]  # nobody worked then
        assert left_after_erasing(200, 250, box="a") == [first_day, of_b]
        assert left_after_erasing(290, 400) == [first_day]

        store.append(
            [segment(500, 600, zone="wall"), segment(600, 700), segment(700, 800, zone="gate")]
        )
        at_the_wall = quantity(500, 800).model_copy(update={"zone": "wall"})
        change_quantities(store, at_the_wall, keep=True)
        assert left_after_erasing(600, 800) == [first_day, at_the_wall]
        assert left_after_erasing(550, 560) == [first_day]
